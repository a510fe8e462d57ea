"""Finds the names of upstream's contexts, which do not state their own.

`mcs -dumpMap` gives up at the first context that lacks an answer. A replay knows the other names,
as a current JIT reports them.
"""

import functools
from collections.abc import Callable, Iterator, Sequence

from spmi.engines.core_root.mcs import Mcs
from spmi.engines.replay_types import Compilation
from spmi.mch.collection import CollectionFile
from spmi.mch.header import ContextInfo
from spmi.support.console import count, log
from spmi.support.errors import SpmiError


class Names:
    """The describer of one collection."""

    def __init__(
        self, collection: CollectionFile, mcs: Mcs, replay: Callable[[Sequence[int]], None]
    ) -> None:
        self._collection = collection
        self._mcs = mcs
        self._replay = replay
        self._reported: dict[int, str] = {}  # empty where a replay gave no name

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

    def remember(self, row: Sequence[Compilation], name: str) -> None:
        """Keeps the names that a report may ask for, so that they need no second replay."""
        number = row[0].number
        is_notable = any(side.status != "succeeded" or side.code_digest for side in row)
        if is_notable or number in self._reported:
            self._reported[number] = name or self._reported.get(number, "")

    def __call__(self, numbers: Sequence[int]) -> Iterator[ContextInfo]:
        unknown = [n for n in numbers if n not in self._listed and n not in self._reported]
        if unknown:
            self._ask_the_jit(unknown)
        for number in numbers:
            yield self._listed.get(number) or ContextInfo(number, self._reported[number] or None)

    def _ask_the_jit(self, numbers: Sequence[int]) -> None:
        self._reported |= dict.fromkeys(numbers, "")
        try:
            self._replay(sorted(set(numbers)))
        except SpmiError as error:
            log.warning("the JIT cannot name them either: %s", error.message)
