"""NAME.mch.mct: upstream's table of contents, which gives each context's offset."""

from __future__ import annotations

import itertools
import operator
import struct
import sys
from array import array
from collections.abc import Iterable
from pathlib import Path

from spmi.mch import companions
from spmi.support.files import StagedFile

_MARK = b"INDX"
# The last field is the digits' NUL, and a tag in upstream's padding.
_ENTRY = struct.Struct("<qi32sI")
NO_HASH = bytes(16)


def index_path(collection: Path) -> Path:
    return companions.find(collection, companions.INDEX)


def is_index(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MARK)) == _MARK


class IndexWriter:
    def __init__(self, file: StagedFile) -> None:
        self._file = file
        self.count = 0
        file.write(_MARK + bytes(4))

    def add(self, offset: int, key: bytes, tag: int = 0) -> None:
        self.count += 1
        self._file.write(_ENTRY.pack(offset, self.count, key.hex().upper().encode(), tag << 8))

    def finish(self) -> None:
        self._file.write(_MARK)
        self._file.seek(len(_MARK))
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
    return _read_column(path, "q", 0)


def read_tags(path: Path) -> array[int] | None:
    column = _read_column(path, "I", -1)
    return None if column is None else array("I", map(operator.rshift, column, itertools.repeat(8)))


def _read_column(path: Path, code: str, position: int) -> array[int] | None:
    """One word of each entry, where words have the array type `code`."""
    column = array(code)
    words = _ENTRY.size // column.itemsize
    try:
        file = path.open("rb")
    except OSError:
        return None
    with file:
        front = file.read(8)
        remaining = int.from_bytes(front[4:], "little") * _ENTRY.size
        if front[:4] != _MARK or path.stat().st_size != remaining + 12:
            return None
        while remaining:
            block = file.read(min(remaining, 16384 * _ENTRY.size))
            column += array(code, block)[position % words :: words]
            remaining -= len(block)
        if file.read() != _MARK:
            return None
    if sys.byteorder == "big":
        column.byteswap()
    return column
