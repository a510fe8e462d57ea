"""A collection on disk: an .mch file, with its index and manifest where it has them."""

from __future__ import annotations

import hashlib
import itertools
import operator
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from spmi.mch.formats import format_of
from spmi.mch.formats.interface import ContextFormat
from spmi.mch.framing import ContextFile, Flavor
from spmi.mch.header import ContextInfo
from spmi.mch.index import index_path, read_offsets
from spmi.mch.manifest import Manifest, manifest_path, read_manifest
from spmi.support.console import log
from spmi.support.errors import DamagedError, InputError
from spmi.support.files import is_temporary, sha256_of

SUFFIXES = (".mch", ".mc")
SALVAGE = "`spmi merge-mch --allow_partial` saves what is left of it."
_FRONT_BYTES = 512  # enough for most headers
_REPLACE = "Copy or collect it again."


@attrs.frozen
class CollectionFile:
    """Contexts are numbered from 1, as in upstream's tools."""

    path: Path
    flavor: Flavor
    bounds: array[int] = attrs.field(repr=False)  # each context's offset, then the last one's end
    manifest: Manifest | None = None
    describer: Callable[[Sequence[int]], Iterator[ContextInfo]] | None = None  # an engine's
    is_indexed: bool = False
    _hashes: list[str] = attrs.field(factory=list, eq=False, repr=False)  # the file's, once known

    @classmethod
    def open(cls, path: Path, sha256: str | None = None) -> CollectionFile:
        """`sha256` is the file's, if that has been checked."""
        with ContextFile(path) as file:
            manifest = read_manifest(path)
            if manifest is not None and manifest.size != file.size:
                raise DamagedError(
                    f"{path} has {file.size:,} bytes, and its manifest says {manifest.size:,}",
                    f"{_REPLACE} {SALVAGE}",
                )
            indexed = _indexed_bounds(file, manifest)
            bounds = indexed or _scanned_bounds(file)
            assert file.flavor is not None
            hashes = [sha256] if sha256 else []
            return cls(path, file.flavor, bounds, manifest, is_indexed=bool(indexed), hashes=hashes)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".mch")

    @property
    def guid(self) -> str | None:
        stated = self.manifest.jit_ee_version if self.manifest else None
        return self.flavor.guid or stated

    @property
    def numbers(self) -> range:
        return range(1, len(self.bounds))

    @property
    def sha256(self) -> str:
        """Of the file as it is, whatever its manifest says."""
        if not self._hashes:
            self._hashes.append(sha256_of(self.path))
        return self._hashes[0]

    @property
    def is_hashed(self) -> bool:
        """`sha256` then costs nothing."""
        return bool(self._hashes)

    def set_sha256(self, sha256: str) -> None:
        self._hashes[:] = [sha256]

    @property
    def stated_sha256(self) -> str:
        """Its manifest's, which takes no reading, or else the file's."""
        return self.manifest.sha256 if self.manifest else self.sha256

    def size_of(self, number: int) -> int:
        return self.bounds[number] - self.bounds[number - 1]

    def read(self, numbers: Iterable[int]) -> Iterator[bytes]:
        """Whole contexts, each checked."""
        with ContextFile(self.path) as file:
            for number in numbers:
                start, end = self.bounds[number - 1], self.bounds[number]
                if file.whole_until(start) != end:
                    raise self._damaged(number)
                yield file.data[start:end]

    def verify(self) -> None:
        """Checks every context, and the manifest's SHA-256."""
        for _ in self._read_all():
            pass

    def checked_sha256(self) -> str:
        digest = hashlib.sha256()
        for _ in self._read_hashing(digest):
            pass
        return digest.hexdigest()

    def check_manifest(self) -> None:
        """Raises if it describes other bytes. A damaged context is left for its reader to name."""
        if self.manifest is None or self.manifest.sha256 == self.sha256:
            return
        try:
            for _ in self.read(self.numbers):
                pass
        except DamagedError:
            return
        raise self._foreign_manifest()

    def _read_all(self) -> Iterator[bytes]:
        return self._read_hashing(hashlib.sha256()) if self.manifest else self.read(self.numbers)

    def _read_hashing(self, digest: hashlib._Hash) -> Iterator[bytes]:
        """The SHA-256 is checked in the same pass, as the file may not fit in the page cache."""
        for context in self.read(self.numbers):
            digest.update(context)
            yield context
        if self.manifest and self.manifest.sha256 != digest.hexdigest():
            raise self._foreign_manifest()

    def _foreign_manifest(self) -> DamagedError:
        return DamagedError(
            f"{self.path} does not have its manifest's SHA-256",
            f"Either it is damaged, or {manifest_path(self.path)} is another collection's. "
            "Copy or collect both again.",
        )

    def describe(self, numbers: Sequence[int] | None = None) -> Iterator[ContextInfo]:
        """What the contexts say of themselves. Upstream's give only their options away."""
        numbers = self.numbers if numbers is None else numbers
        if self.describer:
            return self.describer(numbers)
        if self.flavor.has_names:
            return self._describe_fronts(numbers)
        return self.check_and_describe(numbers)

    def check_and_describe(self, numbers: Sequence[int]) -> Iterator[ContextInfo]:
        """This reads the contexts whole, and asks no engine."""
        contexts = self._read_all() if numbers == self.numbers else self.read(numbers)
        for number, context in zip(numbers, contexts, strict=True):
            yield format_of(context).describe(context, number)

    def _describe_fronts(self, numbers: Sequence[int]) -> Iterator[ContextInfo]:
        for number, context_format, front in self.fronts(numbers):
            if front is None:
                raise self._damaged(number)
            yield context_format.describe(front, number)

    def fronts(self, numbers: Iterable[int]) -> Iterator[tuple[int, ContextFormat, bytes | None]]:
        """Enough of each context to describe it, or None if it is damaged. No sum is checked."""
        with self.path.open("rb", buffering=0) as file:
            for number in numbers:
                start, end = self.bounds[number - 1], self.bounds[number]
                file.seek(start)
                front = file.read(min(_FRONT_BYTES, end - start))
                context_format = format_of(front)
                size = context_format.front_size(front)
                if size is None or size > end - start:
                    yield number, context_format, None
                    continue
                if size > len(front):
                    front += file.read(size - len(front))
                yield number, context_format, front

    def _damaged(self, number: int) -> DamagedError:
        where = f"{self.path}, offset {self.bounds[number - 1]}"
        return DamagedError(f"{where}: context {number} is damaged", f"{_REPLACE} {SALVAGE}")


def _indexed_bounds(file: ContextFile, manifest: Manifest | None) -> array[int] | None:
    """Nothing ties an index to its data, so it is trusted only where it fits."""
    path = index_path(file.path)
    if bounds := read_offsets(path):
        count = len(bounds)
        bounds.append(file.size)
        rises = all(map(operator.lt, bounds, itertools.islice(bounds, 1, None)))
        if bounds[0] == 0 and rises and (manifest is None or manifest.contexts == count):
            samples = (0, (count - 1) // 2, count - 1)
            if all(file.whole_until(bounds[at]) == bounds[at + 1] for at in samples):
                return bounds
    if path.exists():
        log.warning("%s does not fit its collection, and is ignored", path)
    return None


def _scanned_bounds(file: ContextFile) -> array[int]:
    bounds = array("q", [0])
    bounds.extend(end for _, end in file.scan())
    if len(bounds) == 1:
        raise InputError(
            f"there is no whole context in {file.damage[0].describe()}",
            "Name a file that `spmi collect` or superpmi wrote.",
        )
    for damage in file.damage:
        if not damage.is_normal or index_path(file.path).exists():
            raise DamagedError(damage.describe(), SALVAGE)
        log.warning("%s", damage.describe())
    return bounds


def default_name(name: str, kind: str, partition: int | None, platform: Sequence[str]) -> str:
    """Upstream's. The platform is the system, the architecture and the configuration."""
    if partition is not None:
        kind = f"{kind}.{partition}"
    return ".".join([name, kind, *platform, "mch"])


def find_collections(paths: Sequence[Path]) -> list[Path]:
    """Files as they are, and the .mch and .mc files below folders."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = [path]
        if path.is_dir():
            named = (file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
            files = sorted(file for file in named if not is_temporary(file.relative_to(path)))
            if not files:
                raise InputError(f"{path} holds no .mch or .mc file", "Check the folder.")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())
