"""Finds the names of upstream's contexts, which do not state their own.

A current JIT reports them in a replay. For many contexts `mcs -dumpMap` is quicker, but it reads
the whole collection, and gives up at the first context that lacks an answer.
"""

import functools
from collections.abc import Callable, Iterator, Sequence

from spmi.engines.core_root.mcs import Mcs
from spmi.engines.replay_types import Compilation
from spmi.mch.collection import CollectionFile
from spmi.mch.header import ContextInfo
from spmi.support.console import count, log
from spmi.support.errors import SpmiError

_FEW = 500  # contexts, which are quick to replay


class Names:
    """The describer of one collection."""

    def __init__(
        self, collection: CollectionFile, mcs: Mcs, replay: Callable[[Sequence[int]], None]
    ) -> None:
        self._collection = collection
        self._mcs = mcs
        self._replay = replay
        self._reported: dict[int, ContextInfo] = {}  # with no name where a replay gave none
        self._does_the_jit_name = False

    @functools.cached_property
    def _listed(self) -> dict[int, ContextInfo]:
        """What mcs says, which may be about only the first contexts."""
        infos, ending = self._mcs.describe(self._collection)
        if unlisted := len(self._collection) - len(infos):
            log.warning(
                "mcs -dumpMap %s, and left out %s of %s. "
                "Those have the names that the JIT reports, or else only their numbers",
                ending.describe(),
                count(unlisted, "context"),
                self._collection.path,
            )
        return infos

    def remember(self, row: Sequence[Compilation]) -> None:
        """Keeps the names that a report may ask for, so that they need no second replay."""
        first = row[0]
        self._does_the_jit_name |= bool(first.name)
        is_notable = any(side.status != "succeeded" or side.code_digest for side in row)
        if first.name and (is_notable or first.number in self._reported):
            self._reported[first.number] = ContextInfo(first.number, first.name, tier=first.tier)
        elif is_notable:
            self._reported.setdefault(first.number, ContextInfo(first.number, None))

    def __call__(self, numbers: Sequence[int]) -> Iterator[ContextInfo]:
        unknown = [number for number in numbers if number not in self._reported]
        if self._does_the_jit_name and len(unknown) <= _FEW:
            self._ask_the_jit(unknown)
            if all(self._reported[number].name for number in numbers):
                return (self._reported[number] for number in numbers)
        self._ask_the_jit([n for n in numbers if n not in self._listed and n not in self._reported])
        return (self._listed.get(number) or self._reported[number] for number in numbers)

    def _ask_the_jit(self, numbers: Sequence[int]) -> None:
        self._reported |= {number: ContextInfo(number, None) for number in numbers}
        try:
            if numbers:
                self._replay(sorted(set(numbers)))
        except SpmiError as error:
            log.warning("the JIT cannot name them either: %s", error.message)
