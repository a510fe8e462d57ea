"""One value for each side of a comparison."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

Value = TypeVar("Value")
Other = TypeVar("Other")


class Both(NamedTuple, Generic[Value]):
    base: Value
    diff: Value

    def map(self, function: Callable[[Value], Other]) -> "Both[Other]":
        return Both(function(self.base), function(self.diff))

    def named(self) -> dict[str, Value]:
        return self._asdict()
