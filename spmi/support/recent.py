"""A cache in memory that is bounded by the size of its values, and not by their number."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class RecentValues(Generic[Value]):
    def __init__(self, size_of: Callable[[Value], int], limit: int) -> None:
        self._size_of = size_of
        self._room = limit
        self._values: dict[Hashable, Value] = {}  # the last used comes last
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key in self._values:
                self._values[key] = self._values.pop(key)
                return self._values[key]
        value = make()
        with self._lock:
            if key not in self._values:
                self._room -= self._size_of(value)
                while self._room < 0 and self._values:
                    self._room += self._size_of(self._values.pop(next(iter(self._values))))
            return self._values.setdefault(key, value)
