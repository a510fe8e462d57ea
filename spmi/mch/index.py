"""NAME.mch.mct: upstream's table of contents, which gives each context's offset."""

from __future__ import annotations

import struct
import sys
from array import array
from collections.abc import Iterable
from pathlib import Path

from spmi.files import StagedFile

_TAG = b"INDX"
_ENTRY = struct.Struct("<qi33s3x")
_WORDS_PER_ENTRY = _ENTRY.size // 8
NO_HASH = bytes(16)


def index_path(collection: Path) -> Path:
    return collection.with_name(collection.name + ".mct")


class IndexWriter:
    def __init__(self, file: StagedFile) -> None:
        self._file = file
        self.count = 0
        file.write(_TAG + bytes(4))

    def add(self, offset: int, key: bytes) -> None:
        self.count += 1
        self._file.write(_ENTRY.pack(offset, self.count, key.hex().upper().encode()))

    def finish(self) -> None:
        self._file.write(_TAG)
        self._file.seek(len(_TAG))
        self._file.write(self.count.to_bytes(4, "little"))
        self._file.close()


def write_index(path: Path, offsets: Iterable[int]) -> None:
    with StagedFile(path, durable=False) as file:
        index = IndexWriter(file)
        for offset in offsets:
            index.add(offset, NO_HASH)
        index.finish()
        file.commit()


def read_offsets(path: Path) -> array[int] | None:
    """The offsets in an index, or None if there is no well-formed one."""
    offsets = array("q")
    try:
        file = path.open("rb")
    except OSError:
        return None
    with file:
        front = file.read(8)
        remaining = int.from_bytes(front[4:], "little") * _ENTRY.size
        if front[:4] != _TAG or path.stat().st_size != remaining + 12:
            return None
        while remaining:
            block = file.read(min(remaining, 16384 * _ENTRY.size))
            offsets += array("q", block)[::_WORDS_PER_ENTRY]
            remaining -= len(block)
        if file.read() != _TAG:
            return None
    if sys.byteorder == "big":
        offsets.byteswap()
    return offsets
