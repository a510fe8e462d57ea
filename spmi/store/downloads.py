"""Downloaded collections. An entry in the cache is named by its content, and checked on use."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.mch.collection import CollectionFile
from spmi.store.catalog import Published
from spmi.store.interface import Blob
from spmi.store.packing import Packing, PackingError, stated_size, unpack
from spmi.support import records
from spmi.support.console import log, progress, size
from spmi.support.errors import DamagedError, InputError, SpmiError
from spmi.support.files import StagedFile, replace, scratch_directory, sha256_of, write_file
from spmi.support.known_hashes import remembered_sha256
from spmi.support.locations import Cache
from spmi.support.locks import locked
from spmi.support.platforms import Target
from spmi.support.records import UNLISTED

FORMAT_VERSION = 1
FOLDER = "collections"  # superpmi.py may share the cache, and mch/ is its own
_ENTRY = "entry.json"


@attrs.frozen
class Origin:
    """A store and a version that have an entry's bytes."""

    store: str
    version: int | None
    used: float  # when it was last asked for


@attrs.frozen(kw_only=True)
class Entry:
    name: str
    version: int | None
    store: str
    jit_ee_version: str
    platform: str
    engine: str
    contexts: int
    sha256: Mapping[str, str]  # by suffix
    other_origins: Sequence[Origin] = attrs.field(default=(), metadata=UNLISTED)

    def origins(self, used: float) -> list[Origin]:
        """`used` is the time of its folder. `store` and `version` are those that were last used."""
        return [Origin(self.store, self.version, used), *self.other_origins]


def folder_name(target: Target) -> str:
    return f"{target.guid}.{target.os}.{target.arch}"


def entries(cache: Cache) -> Iterator[tuple[Path, Entry]]:
    for folder in sorted((cache.root / FOLDER).glob("*/*/[0-9a-f]*")):
        if entry := _read_entry(folder):
            yield folder, entry


def by_last_use(cache: Cache) -> list[tuple[Path, Entry, Origin]]:
    """Each entry once for each of its origins. The latest comes last."""
    found = [
        (folder, entry, origin)
        for folder, entry in entries(cache)
        for origin in entry.origins(_last_use(folder))
    ]
    return sorted(found, key=lambda each: each[2].used)


def files_of(folder: Path) -> list[Path]:
    """Those that a download puts there."""
    entry = _read_entry(folder)
    names = [f"{entry.name}{suffix}" for suffix in entry.sha256] if entry else []
    return [folder / name for name in (_ENTRY, *names)]


def fetch(published: Published, cache: Cache, *, force: bool = False) -> Path:
    """The path of the collection, downloaded unless the cache has exactly these bytes."""
    target, record = published.target, published.record
    if record:
        identity = [file.sha256 for file in record.files.values()]
    else:
        identity = [published.store.location]
        identity += [f"{blob.name} {blob.tag}" for blob in published.blobs.values()]
    key = _short_hash("\n".join(identity))
    folder = cache.root / FOLDER / folder_name(target) / published.name / key
    file = folder / f"{published.name}.mch"
    stated = {suffix: each.sha256 for suffix, each in record.files.items()} if record else None
    used = _last_use(folder)  # before this use is noted
    with locked(cache.add(folder)):
        earlier = _read_entry(folder)
        if force or not is_intact(file, cache, stated):
            _download(published, folder, cache)
        if earlier:
            _note_origin(published, folder, earlier.origins(used))
    return file


def _last_use(folder: Path) -> float:
    try:
        return folder.stat().st_mtime
    except FileNotFoundError:
        return 0


def _note_origin(published: Published, folder: Path, known: Sequence[Origin]) -> None:
    """With its store out of reach, this is how a collection is found."""
    store, version = published.store.location, published.version
    others = [each for each in known if (each.store, each.version) != (store, version)]
    if others and (entry := _read_entry(folder)):
        noted = attrs.evolve(entry, store=store, version=version, other_origins=others)
        if noted.origins(0) != entry.origins(0):
            with contextlib.suppress(OSError):  # the cache may be read-only
                write_file(folder / _ENTRY, records.to_json(noted, FORMAT_VERSION))


def _read_entry(folder: Path) -> Entry | None:
    try:
        return records.from_json(Entry, (folder / _ENTRY).read_bytes(), FORMAT_VERSION, "", "")
    except (OSError, SpmiError):
        return None


def is_intact(file: Path, cache: Cache, stated: Mapping[str, str] | None = None) -> bool:
    """`stated` has the store's hashes, by suffix. A file is read only if it may have changed."""
    entry = _read_entry(file.parent)
    if entry is None:
        return False
    expected = stated or entry.sha256
    for suffix in {".mch", *expected}:
        path = file.with_name(file.stem + suffix)
        if not path.is_file() or remembered_sha256(cache, path) != expected.get(suffix):
            log.warning("%s is damaged in the cache", path)
            return False
    return True


def _download(published: Published, folder: Path, cache: Cache) -> None:
    record = published.record
    if record and set(record.files) != set(published.blobs):
        raise _damaged(published, "some of its data is missing")
    parts = {suffix: cache.add(_part(folder, blob)) for suffix, blob in published.blobs.items()}
    needed = sum(blob.size - _size(parts[suffix]) for suffix, blob in published.blobs.items())
    expanded = sum(file.size for file in record.files.values()) if record else 0
    _check_space(folder, needed + expanded)
    log.info("Downloading %s (%s) from %s", published.label, size(needed), published.store.location)
    with scratch_directory(folder.parent) as scratch:
        new = scratch / "new"
        digests = {suffix: _obtain(published, suffix, part, new) for suffix, part in parts.items()}
        entry = Entry(
            name=published.name,
            version=published.version,
            store=published.store.location,
            jit_ee_version=published.target.guid,
            platform=published.target.platform,
            engine=published.engine,
            contexts=record.contexts if record else _count_checked_contexts(published, new),
            sha256=digests,
        )
        write_file(new / _ENTRY, records.to_json(entry, FORMAT_VERSION))
        _put_in_place(new, folder)
    for part in parts.values():
        part.unlink()
        cache.receipts.forget(part)


def _put_in_place(new: Path, folder: Path) -> None:
    if not folder.exists():
        replace(new, folder)
        return
    # Another process may be replaying these very bytes, so no file is ever absent.
    for file in sorted(new.iterdir(), key=lambda file: file.name == _ENTRY):
        replace(file, folder / file.name)


def _count_checked_contexts(published: Published, folder: Path) -> int:
    """Upstream's files come with no checksum, so the framing is all there is to check."""
    path = folder / f"{published.name}.mch"
    try:
        collection = CollectionFile.open(path)
        collection.verify()
    except (DamagedError, InputError) as error:
        raise _damaged(published, error.message.replace(str(path), path.name)) from None
    if collection.bounds[-1] != path.stat().st_size:
        raise _damaged(published, "it is cut short")
    return len(collection)


def _obtain(published: Published, suffix: str, part: Path, folder: Path) -> str:
    resumed = part.exists()
    _transfer(published, published.blobs[suffix], part)
    try:
        return _expand(published, suffix, part, folder / f"{published.name}{suffix}")
    except PackingError as error:
        part.unlink()
        if resumed:  # the damage may have been in what was here already
            return _obtain(published, suffix, part, folder)
        raise _damaged(published, f"{published.name}{suffix}: {error}") from None


def _transfer(published: Published, blob: Blob, part: Path) -> None:
    """What has arrived stays in `part`, so a cut download goes on from there."""
    start = _size(part)
    try:
        with part.open("ab") as file, progress(published.name, blob.size - start, "B") as advance:
            for chunk in published.store.stream(blob, start):
                file.write(chunk)
                file.flush()
                advance(len(chunk))
    except OSError as error:
        raise OSError(error.errno, error.strerror, error.filename or str(part)) from None


def _expand(published: Published, suffix: str, part: Path, target: Path) -> str:
    stated = published.record.files[suffix] if published.record else None
    packing: Packing = "zip" if published.blobs[suffix].name.endswith(".zip") else "raw"
    if stated:
        if sha256_of(part) != stated.packed_sha256:
            raise PackingError("its SHA-256 is not the published one")
        packing, length = stated.packing, stated.size
    else:
        length = stated_size(part, packing, target.name)
        _check_space(part, length)
    digest = hashlib.sha256()
    with StagedFile(target) as file:
        for chunk in unpack(part, packing, target.name, length):
            digest.update(chunk)
            file.write(chunk)
        if stated and digest.hexdigest() != stated.sha256:
            raise PackingError("it does not expand to the published SHA-256")
        file.commit()
    return digest.hexdigest()


def folder_of_part(part: Path) -> Path:
    """That of the collection whose download it is."""
    return part.with_name(part.name.partition(".")[0])


def _part(folder: Path, blob: Blob) -> Path:
    key = _short_hash(f"{blob.name} {blob.tag}")
    return folder.with_name(f"{folder.name}.{key}.part")


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _check_space(beside: Path, needed: int) -> None:
    if (free := shutil.disk_usage(beside.parent).free) < needed:
        raise SpmiError(
            f"the download needs {size(needed)} in {beside.parent}, and {size(free)} is free",
            "Run `spmi cache --prune`, or move the cache with -spmi_location.",
        )


def _damaged(published: Published, cause: str) -> DamagedError:
    return DamagedError(
        f"{published.label} is damaged in {published.store.location}: {cause}",
        "Choose an earlier version with -filter NAME@N, or publish it again with --force.",
    )
