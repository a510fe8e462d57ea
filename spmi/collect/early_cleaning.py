"""Cleans while the payloads record and their files are merged, in the time that those leave."""

import contextlib
import threading
import time
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from spmi.engines.replay_types import ReplaySetup
from spmi.engines.replayer import LocalReplayer
from spmi.mch.collection import CollectionFile
from spmi.mch.framing import ContextFile
from spmi.mch.header import ContextInfo
from spmi.support.console import log
from spmi.support.errors import SpmiError

_PAUSE = 0.25  # seconds


@attrs.define
class _Folder:
    path: Path
    is_growing: bool = True
    read_until: dict[Path, int] = attrs.Factory(dict)  # by recording


class EarlyCleaner:
    """It only notes what is fit. Whatever fails, or is not reached, is left to the `Cleaner`."""

    def __init__(self, replayer: LocalReplayer, setup: ReplaySetup) -> None:
        self._replayer = replayer
        self._setup = setup
        self._folders: list[_Folder] = []
        self._fit: dict[bytes | None, int | None] = {}  # a checksum for each dedup key
        self._is_closed = threading.Event()
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()

    @contextlib.contextmanager
    def following(self, directory: Path) -> Iterator[None]:
        """While recordings are written there."""
        folder = _Folder(directory)
        self._folders.append(folder)
        try:
            yield
        finally:
            folder.is_growing = False

    def close(self) -> None:
        self._is_closed.set()
        self._thread.join()

    def unchecked(self, collection: CollectionFile) -> Sequence[int]:
        self.close()
        if not self._fit:
            return collection.numbers
        return [info.number for info in collection.describe() if not self._is_fit(info)]

    def _is_fit(self, info: ContextInfo) -> bool:
        """Its duplicates have its key, and other answers."""
        return self._fit.get(info.key) == info.checksum

    def _follow(self) -> None:
        """It lets the news gather, as each look at them starts a replayer."""
        next_look = time.monotonic() + _PAUSE
        try:
            while not self._is_closed.wait(next_look - time.monotonic()):
                next_look = time.monotonic() + _PAUSE
                for news in self._news():
                    self._clean(news)
                    if self._is_closed.is_set():
                        return
        except (SpmiError, OSError) as error:
            log.debug("cleaning waits for the merge: %s", error)

    def _news(self) -> Iterator[CollectionFile]:
        for folder in list(self._folders):
            if not folder.is_growing:
                self._folders.remove(folder)
            for path in sorted(folder.path.glob("*.mc")):  # as in a merge, where the first wins
                if news := _contexts_from(path, folder.read_until.get(path, 0)):
                    folder.read_until[path] = news.bounds[-1]
                    yield news

    def _clean(self, news: CollectionFile) -> None:
        fresh = [info for info in news.describe() if info.key not in self._fit]
        replay = self._replayer.replay(news, [info.number for info in fresh], self._setup)
        with contextlib.closing(replay) as compilations:
            for info, compilation in zip(fresh, compilations, strict=True):
                if compilation.identical:
                    self._fit[info.key] = info.checksum
                if self._is_closed.is_set():
                    return


def _contexts_from(path: Path, start: int) -> CollectionFile | None:
    """The whole ones so far. None in a format that cannot tell a context from its duplicates."""
    bounds = array("q", [start])
    with ContextFile(path) as file:
        while end := file.whole_until(bounds[-1]):
            bounds.append(end)
            if not (file.flavor and file.flavor.has_checksums):
                return None
    return CollectionFile(path, file.flavor, bounds) if file.flavor else None
