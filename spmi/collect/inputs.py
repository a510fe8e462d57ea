"""A digest of all that a payload took in beside its assemblies, the same in any folder.

A path that it looked for in vain is left out. Where the other side has it, that side found it.
"""

import functools
import hashlib
import hmac
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from spmi.collect.assemblies import is_assembly, is_shared_framework
from spmi.engines.recording_types import Recorded
from spmi.support import records
from spmi.support.footprints import entries
from spmi.support.known_hashes import remembered_sha256
from spmi.support.locations import as_folder
from spmi.workloads.payload import Payload
from spmi.workloads.source import Stage

_SIDE, _STAGE = "<side>", "<stage>"
_OF_THE_BUILD = (".pdb", ".deps.json")
_LARGEST_TEXT = 1 << 20  # a larger file is not searched for the path of its folder


class _UnseenInputError(Exception):
    """What a file held when it was read cannot be told any more."""


def sealed(key: bytes | None, digests: Sequence[str | None]) -> str | None:
    """With no key, nobody can test a guess at a secret that the payloads took in."""
    if key is None or None in digests:
        return None
    return hmac.new(key, records.digest(digests).encode(), "sha256").hexdigest()


@attrs.frozen(slots=False)
class PayloadInputs:
    side: Path
    stage: Stage
    unrelated: Sequence[Path]  # folders of .NET, of the system and of spmi
    began: int  # by the clock of files

    def digest(self, payload: Payload, recorded: Recorded, load: Recorded | None) -> str | None:
        """`load` is what the payload's load left behind."""
        runs = [recorded, load] if load else [recorded]
        made = {os.path.realpath(path) for run in runs for path in run.lookups.made}
        named = _named_files(payload.command, payload.directory)
        try:
            for path in (path for run in runs for path in run.overwritten):
                if self._inner_name(path):
                    raise _UnseenInputError
            files = self._files(recorded, named, made)
            facts = [
                self._described(payload),
                sorted({self._file(path) for path in files if not is_assembly(path)}),
                sorted(self._lookups(recorded, made)),
                load and self._of_load(payload, load, recorded, made),
            ]
        except (_UnseenInputError, OSError):
            return None
        return records.digest(facts)

    def _described(self, payload: Payload) -> object:
        """A load's files go by content, as one side may have them from the other's folder."""
        service, relative = payload.service, self._relative
        load = [
            os.path.basename(word) if os.path.isfile(payload.directory / word) else relative(word)
            for word in service.load
        ]
        cases = [
            [each.name, [*map(relative, each.arguments)], self._variables(each.env.items())]
            for each in payload.cases
        ]
        return [
            [payload.name, payload.driver, relative(str(payload.directory)), cases],
            [*map(relative, payload.command)],
            self._variables(payload.env.items()),
            [service.ready, service.duration, load, payload.exit_codes, payload.timeout],
        ]

    def _variables(self, items: Iterable[tuple[str, str]]) -> dict[str, str]:
        return {name: self._relative(value) for name, value in items}

    def _of_load(
        self, payload: Payload, load: Recorded, server: Recorded, made: set[str]
    ) -> object:
        """Its assemblies count too, as no manifest has them."""
        served = {os.path.realpath(path) for path in server.read or ()}
        named = _named_files(payload.service.load, payload.directory)
        files = {
            (path.name, self._content(path))
            for path in self._files(load, named, made)
            if not (is_assembly(path) and os.path.realpath(path) in served)
        }
        # An interpreter lists the folder of its script.
        listed = set(load.lookups.listed) - {path.parent for path in named}
        return sorted(files), sorted(self._listings(listed, made))

    def _files(self, run: Recorded, named: Iterable[Path], made: set[str]) -> Iterator[Path]:
        """A file outside the folder counts too, as each side may be led to another."""
        native = filter(self._inner_name, run.native)
        for path in {*(run.read or ()), *native, *named}:
            if not self._is_input(path, made):
                continue
            is_inner = self._inner_name(path)
            if path.exists() and not self._has_changed(path):
                yield path
            elif is_inner:
                raise _UnseenInputError

    def _lookups(self, run: Recorded, made: set[str]) -> Iterator[tuple[str, str]]:
        yield from self._listings(run.lookups.listed, made)
        names = set()
        for path in run.lookups.found:
            name = self._inner_name(path)
            if name and self._is_input(path, made) and not is_assembly(path):
                names.add((name, self._size(path)))
        yield from names

    def _listings(self, folders: Iterable[Path], made: set[str]) -> set[tuple[str, str]]:
        listings = set()
        for folder in folders:
            if (name := self._inner_name(folder)) and self._is_input(folder, made):
                paths = (folder / entry for entry in entries(folder))
                kept = [path.name for path in paths if self._is_input(path, made)]
                listings.add((f"{name}/*", "/".join(kept)))
        return listings

    def _is_input(self, path: Path, made: set[str]) -> bool:
        real = os.path.realpath(path)
        if path.name.endswith(_OF_THE_BUILD) or real in made or is_shared_framework(Path(real)):
            return False
        return not as_folder(path).startswith(self._unrelated)

    def _has_changed(self, path: Path) -> bool:
        """A new link changes one of its times alone, and so does a date in the future."""
        status = path.stat()
        return min(status.st_ctime_ns, status.st_mtime_ns) >= self.began

    def _file(self, path: Path) -> tuple[str, str]:
        return self._inner_name(path) or path.name, self._content(path)

    def _content(self, path: Path) -> str:
        """A build writes its folder's path into some files."""
        if path.stat().st_size > _LARGEST_TEXT:
            return remembered_sha256(self.stage.cache, path)
        return hashlib.sha256(self._relative_content(path)).hexdigest()

    def _size(self, path: Path) -> str:
        try:
            status = path.stat()
        except OSError:
            return "gone"
        if not stat.S_ISREG(status.st_mode):
            return "no file"
        is_searched = status.st_size <= _LARGEST_TEXT and path.suffix == ".json"
        return str(len(self._relative_content(path)) if is_searched else status.st_size)

    def _relative_content(self, path: Path) -> bytes:
        return os.fsencode(self._relative(os.fsdecode(path.read_bytes())))

    def _inner_name(self, path: Path) -> str | None:
        """None outside the side's folder, its copy, and what spmi has staged."""
        name = self._relative(str(path))
        return name if name.startswith((_SIDE, _STAGE)) else None

    def _relative(self, text: str) -> str:
        text = self.stage.builds.original_text(text)
        for pattern, name in self._roots:
            text = pattern.sub(name, text)
        return text

    @functools.cached_property
    def _roots(self) -> list[tuple[re.Pattern[str], str]]:
        """spmi's own come first, as they may lie in the side's folder."""
        own = (self.stage.folder, *self.stage.builds.folders)
        folders = [*((folder, _STAGE) for folder in own), (self.side, _SIDE)]
        return [
            (re.compile(re.escape(spelling) + r"(?![\w.-])"), name)
            for folder, name in folders
            for spelling in dict.fromkeys([os.path.realpath(folder), str(folder)])
        ]

    @functools.cached_property
    def _unrelated(self) -> tuple[str, ...]:
        """A side may itself lie in such a folder."""
        side = as_folder(self.side)
        starts = map(as_folder, self.unrelated)
        return tuple(start for start in starts if not side.startswith(start))


def _named_files(command: Sequence[str], directory: Path) -> list[Path]:
    """A program that is linked statically has no loader to note what it reads."""
    return [directory / word for word in command if os.path.isfile(directory / word)]
