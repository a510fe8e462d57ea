"""Outcomes in a file, for the cache and for the way back from a worker.

The file is a series of frames, each a pickled list behind its size and its CRC-32. An empty frame
ends it. Only the release that wrote a file reads it, so it needs no version of its own.
"""

import pickle
import struct
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

from spmi.support.errors import DamagedError
from spmi.support.files import StagedFile

_FRONT = struct.Struct("<II")
_ITEMS_IN_A_FRAME = 512


class OutcomeWriter:
    def __init__(self, file: StagedFile) -> None:
        self._file = file
        self._items: list[object] = []

    def add(self, item: object) -> None:
        self._items.append(item)
        if len(self._items) == _ITEMS_IN_A_FRAME:
            self._write_frame()

    def commit(self) -> None:
        if self._items:
            self._write_frame()
        self._write_frame()
        self._file.commit()

    def _write_frame(self) -> None:
        body = pickle.dumps(self._items, pickle.HIGHEST_PROTOCOL)
        self._file.write(_FRONT.pack(len(body), zlib.crc32(body)) + body)
        self._items = []


def read_outcomes(path: Path) -> Generator[Any, None, None]:
    with path.open("rb") as file:
        remaining = path.stat().st_size
        while len(front := file.read(_FRONT.size)) == _FRONT.size:
            size, checksum = _FRONT.unpack(front)
            body = file.read(min(size, remaining))
            if not body or zlib.crc32(body) != checksum:
                break
            items = pickle.loads(body)
            if not items:
                return
            yield from items
    raise DamagedError(f"{path} is damaged", "Run the command again.")
