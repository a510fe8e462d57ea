"""Hashes and writes a large file in a thread of its own, while the caller makes more of it."""

import collections
import hashlib
from concurrent.futures import Future, ThreadPoolExecutor

from spmi.support.files import StagedFile

_BLOCK_BYTES = 2 << 20
_BLOCKS_WAITING = 16
_BYTES_BETWEEN_SYNCS = 16 << 20


class WriteBehind:
    """An error in writing is raised by a later `write`, or by `finish`."""

    def __init__(self, file: StagedFile) -> None:
        self._file = file
        self._sha256 = hashlib.sha256()
        self._unsynced = 0
        self._block = bytearray()
        self._waiting: collections.deque[Future[None]] = collections.deque()
        self._thread = ThreadPoolExecutor(1)

    def write(self, data: bytes) -> None:
        self._block += data
        if len(self._block) >= _BLOCK_BYTES:
            self._hand_over()

    def finish(self) -> str:
        """Returns the SHA-256 of all that was written."""
        self._hand_over()
        while self._waiting:
            self._waiting.popleft().result()
        return self._sha256.hexdigest()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _hand_over(self) -> None:
        self._waiting.append(self._thread.submit(self._store, self._block))
        self._block = bytearray()
        if len(self._waiting) > _BLOCKS_WAITING:
            self._waiting.popleft().result()

    def _store(self, block: bytearray) -> None:
        self._sha256.update(block)
        self._file.write(block)
        self._unsynced += len(block)
        if self._unsynced >= _BYTES_BETWEEN_SYNCS:  # or the caller would wait for all at the end
            self._unsynced = 0
            self._file.sync()
