"""Keeps in the cache what was made from one revision, for as long as all else is the same too."""

import contextlib
import functools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import attrs

from spmi import __version__
from spmi.support import records
from spmi.support.errors import SpmiError
from spmi.support.files import state_of
from spmi.support.footprints import Footprint, stable
from spmi.support.locations import Cache, data_folder

Kept = TypeVar("Kept", bound=attrs.AttrsInstance)

_FORMAT_VERSION = 1  # the key has spmi's own files, so no other release reads these
_FOOTPRINT, _RECORD = "footprint.json", "record.json"


@attrs.frozen(slots=False)
class Shelf:
    cache: Cache
    name: str  # of the revision, for the user
    revision: str  # stands for the content of `layout`
    layout: Path  # where that lies for now
    is_fresh: bool = False  # nothing is taken from it
    _footprints: list[Footprint] = attrs.Factory(list)  # of all that was made or found so far

    def find(self, key: object, kind: type[Kept]) -> tuple[Path, Kept] | None:
        """The folder of the newest entry that fits, and its record."""
        folders = [] if self.is_fresh else self._folder.glob(f"{self._digest(key)}-*")
        for folder in map(self.cache.claim, sorted(folders, reverse=True)):
            with contextlib.suppress(SpmiError, OSError):
                footprint = _read(folder / _FOOTPRINT, Footprint)
                if footprint.is_unchanged() and self.cache.receipts.covers(folder):
                    self._footprints.append(footprint)
                    return folder, _read(folder / _RECORD, kind)
        return None

    def note(self, footprint: Footprint | None) -> None:
        """What is put from now on rests on this too. With None, nothing more can be kept."""
        unknown = Footprint({"": "not even the name of every input is known"}, {}, {})
        self._footprints.append(footprint.only(self.is_outside) if footprint else unknown)

    def put(
        self, key: object, record: attrs.AttrsInstance, fill: Callable[[Path], object] = Path.exists
    ) -> None:
        """A fault here costs only time."""
        footprint = Footprint.of(self._footprints)
        if not footprint.is_unchanged():
            return

        def build(folder: Path) -> None:
            folder.chmod(0o700)
            fill(folder)
            for name, each in ((_FOOTPRINT, footprint), (_RECORD, record)):
                (folder / name).write_text(records.to_json(each, _FORMAT_VERSION), encoding="utf-8")

        name = f"{self._digest(key)}-{time.time_ns():016x}"
        with contextlib.suppress(OSError):
            self.cache.build_once(self._folder / name, build)

    @property
    def _folder(self) -> Path:
        return self.cache.root / "revisions"

    def _digest(self, key: object) -> str:
        return records.digest([self._surroundings, self.revision, key])[:24]

    @functools.cached_property
    def _surroundings(self) -> str:
        """Any variable can steer a build or a program."""
        folders = (Path(__file__).parents[1], data_folder("payloads"))
        files = (path for folder in folders for path in sorted(folder.rglob("*.*")))
        own = [state_of(path) for path in files if path.parent.name != "__pycache__"]
        return records.digest([__version__, own, stable(os.environ)])

    def is_outside(self, path: str | Path) -> bool:
        return not Path(os.path.realpath(path)).is_relative_to(self.layout.resolve())


def _read(path: Path, kind: type[Kept]) -> Kept:
    return records.from_json(kind, records.read(path), _FORMAT_VERSION, "", "")
