"""Holds more records than fit in memory, in temporary files that have no name."""

import contextlib
import itertools
import operator
import pickle
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")
_IN_MEMORY = 32 << 20
_ITEMS_IN_A_BLOCK = 256


class Spool(Generic[Item]):
    """Add all items first, and then read them as often as needed."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._blocks = 0
        self._last: list[Item] = []  # items are quicker to pickle together

    def __len__(self) -> int:
        return self._blocks * _ITEMS_IN_A_BLOCK + len(self._last)

    def add(self, item: Item) -> None:
        self._last.append(item)
        if len(self._last) == _ITEMS_IN_A_BLOCK:
            pickle.dump(self._last, self._file)
            self._blocks += 1
            self._last = []

    def __iter__(self) -> Iterator[Item]:
        self._file.seek(0)
        for _ in range(self._blocks):
            yield from pickle.load(self._file)
        yield from self._last

    def close(self) -> None:
        self._file.close()


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> Iterator[list[Item]]:
    """The items with equal keys, in their order. The groups come in no particular one."""
    import sqlite3  # slow to import

    with contextlib.closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE items (key INTEGER, item BLOB)")
        database.execute("CREATE INDEX by_key ON items (key)")
        rows = ((hash(key(item)), pickle.dumps(item)) for item in items)
        try:
            database.executemany("INSERT INTO items VALUES (?, ?)", rows)
            in_order = database.execute("SELECT key, item FROM items ORDER BY key, rowid")
            for _, group in itertools.groupby(in_order, operator.itemgetter(0)):
                yield [pickle.loads(item) for _, item in group]
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot use a temporary file: {error}") from None
