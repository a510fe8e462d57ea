"""Which changes a report lists, and which of those get a listing. `Change.rank` is their order."""

import heapq
import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

import attrs

from spmi.compare.changes import Change, Ranking

# Gives changes their explanations and counts, and with True their listings too.
Explain = Callable[[Sequence[Change], bool], Iterable[Change]]
Extreme = Callable[[Change], float]  # the lowest goes first, if it is below zero

# Beyond the first, a reviewer looks at the largest changes both ways, in bytes and in percent, and
# at the smallest methods, which are the easiest to read.
_EXTREMES: Sequence[Extreme] = (
    lambda change: -change.delta,
    lambda change: change.delta,
    lambda change: -change.delta / max(1, change.base_bytes),
    lambda change: change.delta / max(1, change.base_bytes),
    lambda change: -1 / (1 + change.base_bytes),
)
_BY_METRIC: Sequence[Extreme] = (lambda change: -change.score, lambda change: change.score)


class Chosen(NamedTuple):
    changes: Sequence[Change]  # in the order of `Change.rank`
    top: Sequence[Change]  # those whose listings go into files too, in the order of their numbers


def shortlist(ranking: Ranking, changes: Sequence[Change]) -> list[Change]:
    """All of these that `choose` could take, whatever others are added to them."""
    extremes = _extremes(ranking, changes, ranking.top)
    return _distinct(itertools.chain(_first(ranking, changes), *extremes))


def choose(
    ranking: Ranking, changes: Sequence[Change], explain: Explain, *, is_partition: bool = False
) -> Chosen:
    first = _first(ranking, changes)
    if ranking.count:
        first = list(explain(first, False))
        changes = _distinct([*changes, *first])
    leading = [change for change in first if change.leads(ranking.count)]
    leading = sorted(leading, key=lambda change: change.rank(ranking.count))[: ranking.top]
    if is_partition:
        others = list(itertools.chain(*_extremes(ranking, changes, ranking.top)))
    else:
        room = ranking.top - len(leading)
        in_turn = itertools.chain(*itertools.zip_longest(*_extremes(ranking, changes, room)))
        others = _distinct(filter(None, in_turn))[:room]
    top = _distinct([*leading, *others])
    chosen = sorted(_distinct([*first, *top]), key=_order)
    wanted = sorted(
        _distinct([*top, *chosen[: max(ranking.top, ranking.listed)]]),
        key=lambda change: change.context,
    )
    listed = {change.context: change for change in explain(wanted, True)}
    return Chosen(
        changes=[listed.get(change.context, change) for change in chosen],
        top=[listed[context] for context in sorted(change.context for change in top)],
    )


def choose_for_the_whole(
    ranking: Ranking, changes: Sequence[Change], explain: Explain, restless: Container[int]
) -> Chosen:
    """A partition takes all that could be chosen, whether or not the restless are set aside."""
    steady = [change for change in changes if change.context not in restless]
    others = [change for change in changes if change.context in restless]
    first, second = (choose(ranking, each, explain, is_partition=True) for each in (steady, others))
    return Chosen(
        changes=sorted([*first.changes, *second.changes], key=_order),
        top=sorted([*first.top, *second.top], key=lambda change: change.context),
    )


def without_listings(change: Change) -> Change:
    change = attrs.evolve(change, base_heat=(), diff_heat=(), base_places=(), diff_places=())
    return attrs.evolve(change, base_listing=None, diff_listing=None, places=())


def _order(change: Change) -> tuple[int, ...]:
    return *change.rank(None), change.context


def _first(ranking: Ranking, changes: Sequence[Change]) -> list[Change]:
    return heapq.nsmallest(ranking.limit, changes, key=_order)


def _extremes(ranking: Ranking, changes: Sequence[Change], length: int) -> list[list[Change]]:
    def lowest(extreme: Extreme) -> list[Change]:
        qualified = (change for change in changes if extreme(change) < 0)
        return heapq.nsmallest(length, qualified, key=lambda each: (extreme(each), each.context))

    extremes = [*_BY_METRIC, *_EXTREMES] if ranking.metric else _EXTREMES
    return [lowest(extreme) for extreme in extremes]


def _distinct(changes: Iterable[Change]) -> list[Change]:
    """Each is in its first place, and in its last form."""
    return list({change.context: change for change in changes}.values())
