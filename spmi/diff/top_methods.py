"""Which changed methods a report lists, and which of those get a listing.

The rules work alike on a comparison's changes and on the methods of partitions' reports.
"""

import heapq
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from spmi.diff.report.model import Choice


class Change(Protocol):
    @property
    def context(self) -> int: ...
    @property
    def base_bytes(self) -> int: ...
    @property
    def delta(self) -> int: ...
    @property
    def score(self) -> int: ...


AnyChange = TypeVar("AnyChange", bound=Change)
Ranking = Callable[[Change], float | None]
ListingCounts = Mapping[str, Sequence[int]]

# What a reviewer looks at: the largest changes both ways, in bytes and in percent, and the
# smallest methods, which are the easiest to read. Lower ranks first, and None does not qualify.
_RANKINGS: Sequence[Ranking] = (
    lambda change: -change.delta if change.delta > 0 else None,
    lambda change: change.delta if change.delta < 0 else None,
    lambda change: -change.delta / max(1, change.base_bytes) if change.delta > 0 else None,
    lambda change: change.delta / change.base_bytes if change.delta < 0 else None,
    lambda change: change.base_bytes,
)
_BY_METRIC: Sequence[Ranking] = (
    lambda change: -change.score if change.score > 0 else None,
    lambda change: change.score if change.score < 0 else None,
)


class Chosen(NamedTuple, Generic[AnyChange]):
    methods: Sequence[AnyChange]  # the hottest and then the largest first
    top: Sequence[AnyChange]  # those whose listings go into files too
    listed: Sequence[AnyChange]  # all that get a listing, in the order of their numbers


class Chooser(Generic[AnyChange]):
    def __init__(
        self,
        choice: Choice,
        changes: Callable[[], Iterable[AnyChange]],
        samples: Mapping[int, int],  # by context
    ) -> None:
        self._choice = choice
        self._changes = changes
        self._samples = samples
        self.important = heapq.nsmallest(choice.limit, changes(), key=self._importance)

    def choose(
        self, counts: Mapping[int, ListingCounts | None], *, for_a_part: bool
    ) -> Chosen[AnyChange]:
        """`counts` are those of `important`, if one ranks.

        A partition takes every method that could be chosen for the whole.
        """
        wanted = self._choice.top
        first = self._first(counts)
        if for_a_part:
            ranked = list(itertools.chain(*self._rankings(wanted)))
        else:
            in_turn = itertools.chain(*itertools.zip_longest(*self._rankings(wanted - len(first))))
            ranked = _distinct(filter(None, in_turn))[: max(0, wanted - len(first))]
        top = _distinct([*first[:wanted], *ranked])
        methods = sorted(_distinct([*self.important, *top]), key=self._importance)
        listed = _distinct([*top, *methods[:wanted]]) if self._choice.explains else top
        return Chosen(methods, top, sorted(listed, key=lambda change: change.context))

    def _importance(self, change: Change) -> tuple[int, int, int]:
        return -self._samples.get(change.context, 0), -abs(change.delta), change.context

    def _first(self, counts: Mapping[int, ListingCounts | None]) -> list[AnyChange]:
        """Those in which the count moved, the farthest first, or else those with samples."""
        name = self._choice.count
        if name is None:
            return [change for change in self.important if change.context in self._samples]

        def moved(change: Change) -> int:
            base, diff = (counts[change.context] or {}).get(name, (0, 0))
            return abs(diff - base)

        return sorted(filter(moved, self.important), key=moved, reverse=True)

    def _rankings(self, length: int) -> list[list[AnyChange]]:
        def best(rank: Ranking) -> list[AnyChange]:
            qualified = (change for change in self._changes() if rank(change) is not None)
            return heapq.nsmallest(length, qualified, key=lambda each: (rank(each), each.context))

        rankings = [*_BY_METRIC, *_RANKINGS] if self._choice.has_metric else _RANKINGS
        return [best(rank) for rank in rankings] if length > 0 else []


def _distinct(changes: Iterable[AnyChange]) -> list[AnyChange]:
    return list({change.context: change for change in changes}.values())
