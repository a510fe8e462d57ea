"""Compilations in a file, for the cache and for the way back from a worker.

The file is a series of frames, each a pickled list behind its size and a CRC-32. That runs on from
the file's label through all frames, so none can be lost, moved or taken from another file. An
empty frame ends it. Only the release that wrote a file reads it, so it needs no version.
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


class CompilationWriter:
    def __init__(self, file: StagedFile, label: str = "") -> None:
        self._file = file
        self._checksum = zlib.crc32(label.encode())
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
        self._checksum = zlib.crc32(body, self._checksum)
        self._file.write(_FRONT.pack(len(body), self._checksum) + body)
        self._items = []


def read_compilations(path: Path, label: str = "") -> Generator[Any, None, None]:
    expected = zlib.crc32(label.encode())
    with path.open("rb") as file:
        remaining = path.stat().st_size
        while len(front := file.read(_FRONT.size)) == _FRONT.size:
            size, checksum = _FRONT.unpack(front)
            body = file.read(min(size, remaining))
            expected = zlib.crc32(body, expected)
            if not body or checksum != expected:
                break
            items = pickle.loads(body)
            if not items:
                return
            yield from items
    raise DamagedError(f"{path} is damaged", "Run the command again.")
