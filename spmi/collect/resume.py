"""Keeps finished work across an interruption, for a rerun under the same conditions alone."""

import contextlib
import functools
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import attrs

from spmi import __version__
from spmi.engines.recording_types import Lookups
from spmi.support import records
from spmi.support.console import log
from spmi.support.errors import SpmiError, UnavailableError
from spmi.support.files import sha256_of, write_file
from spmi.support.footprints import Footprint, entries
from spmi.support.locks import locked
from spmi.workloads.payload import Payload

FORMAT_VERSION = 1
_BEGAN = "began"
_NO_LOOKUPS = Lookups()
Kept = TypeVar("Kept", bound=attrs.AttrsInstance)


@attrs.frozen
class _Done:
    sizes: Mapping[str, int]
    receipt: str
    footprint: Footprint


class Journal:
    """A folder for each piece of work, named by everything that went into it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._earlier: dict[str, list[Path]] = {}
        for marker in folder.glob("*-*-*/done.json"):
            self._earlier.setdefault(marker.parent.name.split("-")[1], []).append(marker)

    def find(self, key: str, kind: type[Kept]) -> tuple[Path, Kept] | None:
        for marker in self._earlier.get(key, ()):
            with contextlib.suppress(SpmiError, OSError):
                done = records.from_json(_Done, marker.read_bytes(), FORMAT_VERSION, "", "")
                sizes = {name: (marker.parent / name).stat().st_size for name in done.sizes}
                if sizes == done.sizes and done.footprint.is_unchanged():
                    kept = records.from_json(kind, done.receipt, FORMAT_VERSION, "", "")
                    return marker.parent, kept
        return None

    def begin(self, key: str, order: int) -> Path:
        """Always a new folder: a killed run's workload may still be writing to its own."""
        folder = Path(tempfile.mkdtemp(prefix=f"{order:04}-{key}-", dir=self.folder))
        (folder / _BEGAN).touch()  # files are dated by a clock of their own
        return folder

    def complete(
        self,
        folder: Path,
        kept: attrs.AttrsInstance,
        read: Sequence[Path] = (),
        lookups: Lookups = _NO_LOOKUPS,
    ) -> Footprint | None:
        """Work is not kept if a file that it read changed meanwhile, or if one came too late."""
        footprint = Footprint.take(read, lookups.listed, [*lookups.found, *lookups.absent])
        start = began(folder)
        if any(_changed_at(path) >= start for path in read) or _has_missed(lookups, start):
            return None
        sizes = {path.name: path.stat().st_size for path in folder.iterdir() if path.is_file()}
        text = records.to_json(kept, FORMAT_VERSION, indent=None)
        done = _Done(sizes, text, footprint)
        write_file(folder / "done.json", records.to_json(done, FORMAT_VERSION))
        return footprint

    def drop_unfinished(self) -> None:
        for folder in self.folder.iterdir():
            if not (folder / "done.json").exists():
                shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def journal(folder: Path, *, fresh: bool, keep: bool) -> Iterator[Journal]:
    """That of the runs that write one collection. It outlives only a run that was cut off."""
    with locked(folder, tidy=True):
        if fresh:
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        if keep:
            log.info("The recordings are kept in %s", folder)
        opened = Journal(folder)
        opened.drop_unfinished()
        try:
            yield opened
        except (KeyboardInterrupt, UnavailableError):
            opened.drop_unfinished()
            keep = keep or any(folder.iterdir())
            raise
        finally:
            if not keep:
                shutil.rmtree(folder, ignore_errors=True)


def began(folder: Path) -> int:
    """When the work in this folder of a journal did, by the clock of files."""
    return (folder / _BEGAN).stat().st_ctime_ns


def _changed_at(path: Path) -> int:
    try:
        status = path.stat()
    except OSError:  # a temporary file
        return 0
    return status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns


def _has_missed(lookups: Lookups, began: int) -> bool:
    """Whether another process may have added something where the work had looked already."""
    changed = [folder for folder in lookups.listed if _changed_at(folder) >= began]
    listed = [folder / name for folder in changed for name in entries(folder)]
    # A subfolder is dated anew by whatever happens in it, so its date does not tell that it is new.
    files = [path for path in listed if not os.path.isdir(path)]
    new = [path for path in (*files, *lookups.absent) if _changed_at(path) >= began]
    return bool(new) and not {*map(os.path.realpath, new)} <= {*map(os.path.realpath, lookups.made)}


def installation_state(folder: Path) -> list[tuple[str, int, int]]:
    """That of a runtime, which a JIT developer rebuilds in place. New links leave it equal."""
    statuses = {path.name: path.stat() for path in folder.iterdir() if path.is_file()}
    return sorted((name, each.st_size, each.st_mtime_ns) for name, each in statuses.items())


def digest(*parts: object) -> str:
    return records.digest([__version__, *parts])[:16]


class Fingerprints:
    """Of payloads, as they are before they run. `scratch` has another name in every run."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = str(scratch)
        self._sha256 = functools.cache(sha256_of)

    def of(self, payload: Payload) -> str:
        files = sorted(filter(Path.is_file, listed_inputs(payload)), key=str)
        inputs = [(str(path), self._sha256(path)) for path in files]
        fields = attrs.asdict(attrs.evolve(payload, weight=None))
        described = json.dumps([fields, inputs], default=str)
        return digest(described.replace(json.dumps(self._scratch)[1:-1], ""))


def listed_inputs(payload: Payload) -> set[Path]:
    """Its declared files, any file that its command names, and what is beside such a program."""
    names = [*payload.files, *payload.unlisted]
    places = [*payload.built, *(payload.directory / name for name in names)]
    found = {file for place in places for file in (place, *place.rglob("*"))}
    commands = [*payload.command, *payload.service.load]
    words = {piece for word in commands for piece in (word, *re.split(r"""[\s"'=@;]+""", word))}
    for path in (payload.directory / word for word in words):
        if os.path.isfile(path):
            found.add(path)
            assembly = path.with_name(path.name.removesuffix(".exe") + ".dll")
            if path.suffix == ".dll" or assembly.is_file():
                for pattern in ("*.dll", "*.runtimeconfig.json", "*.deps.json"):
                    found.update(path.parent.glob(pattern))
    return found
