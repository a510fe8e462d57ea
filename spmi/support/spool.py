"""Holds more records than fit in memory, in temporary files that have no name."""

import collections
import os
import pickle
import tempfile
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import IO, Generic, TypeVar

Item = TypeVar("Item")
_IN_MEMORY = 32 << 20
_ITEMS_IN_A_BLOCK = 32  # they are quicker to pickle together
_BUCKETS = 1024  # each is read into memory whole


class _Blocks(Generic[Item]):
    """A list of items, in a file that other lists may share."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q")
        self._last: list[Item] = []

    def __len__(self) -> int:
        return len(self._offsets) * _ITEMS_IN_A_BLOCK + len(self._last)

    def add(self, item: Item) -> None:
        self._last.append(item)
        if len(self._last) == _ITEMS_IN_A_BLOCK:
            self._offsets.append(self._file.seek(0, os.SEEK_END))
            pickle.dump(self._last, self._file)
            self._last = []

    def __iter__(self) -> Iterator[Item]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield from pickle.load(self._file)
        yield from self._last


class Spool(_Blocks[Item]):
    """A list that can be added to, and read as often as needed."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        super().__init__(tempfile.SpooledTemporaryFile(_IN_MEMORY))  # noqa: SIM115
        for item in items:
            self.add(item)

    def close(self) -> None:
        self._file.close()


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> Iterator[list[Item]]:
    """The items with equal keys, in their order. The groups come in no particular one."""
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        buckets = [_Blocks[Item](file) for _ in range(_BUCKETS)]
        for item in items:
            buckets[hash(key(item)) % _BUCKETS].add(item)
        while buckets:
            groups = collections.defaultdict(list)
            for item in buckets.pop():
                groups[key(item)].append(item)
            yield from groups.values()
