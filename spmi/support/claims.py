"""What running processes use in the cache, so that a prune leaves it alone.

Each process lists its paths in a file of its own, and holds that file's lock until it ends. A list
whose lock is free is that of a process that was killed.
"""

import atexit
import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from spmi.support.locks import locked, locked_if_free

_FOLDER = "in-use"


class _OwnList:
    def __init__(self, folder: Path) -> None:
        from filelock import FileLock

        folder.mkdir(exist_ok=True)
        self.path = folder / f"{uuid.uuid4().hex}.jsonl"
        self.names: set[str] = set()
        self._owner = os.getpid()
        self._lock = FileLock(f"{self.path}.lock", thread_local=False)
        self._lock.acquire()
        atexit.register(self._close)

    @property
    def is_usable(self) -> bool:
        """It is not after a fork, or once the cache has been deleted."""
        return self._owner == os.getpid() and self.path.exists()

    def add(self, name: str) -> None:
        if name not in self.names:
            with self.path.open("a", encoding="ascii") as file:
                file.write(json.dumps(name) + "\n")
            self.names.add(name)

    def _close(self) -> None:
        if self._owner == os.getpid():
            with contextlib.suppress(KeyboardInterrupt):  # spmi is exiting already
                self._lock.release()
                _remove_list(self.path)


_own_lists: dict[Path, _OwnList] = {}  # by the cache's root


def claim(root: Path, path: Path) -> None:
    """Keeps `path` until this process ends. Claim it first, and then see whether it exists."""
    root, path = Path(os.path.realpath(root)), Path(os.path.realpath(path))
    if not path.is_relative_to(root):
        return
    # A cache that is read-only or full can still be read.
    with contextlib.suppress(OSError), locked(root / _FOLDER):
        if root not in _own_lists or not _own_lists[root].is_usable:
            _own_lists[root] = _OwnList(root / _FOLDER)
        _own_lists[root].add(path.relative_to(root).as_posix())


@contextlib.contextmanager
def frozen_claims(root: Path) -> Iterator[list[Path]]:
    """Yields the real paths that are in use. Nobody can claim another meanwhile."""
    root = Path(os.path.realpath(root))
    with locked(root / _FOLDER):
        claimed = []
        for path in (root / _FOLDER).glob("[0-9a-f]" * 32 + ".jsonl"):
            with locked_if_free(path) as is_abandoned:
                if is_abandoned:
                    _remove_list(path)
                    continue
            # Its process may have just ended, or have run out of space within a line.
            with contextlib.suppress(FileNotFoundError, ValueError):
                for line in path.read_text(encoding="ascii").splitlines():
                    claimed.append(root / json.loads(line))
        yield claimed


def _remove_list(path: Path) -> None:
    for file in (path, Path(f"{path}.lock")):
        with contextlib.suppress(OSError):
            file.unlink()
