"""`tpdiff`: what the JIT itself costs, on the contexts that both sides compile."""

import time
from array import array
from collections.abc import Mapping, Sequence

import attrs

from spmi.compare.flow import count_only
from spmi.compare.model import CollectionReport, Cost
from spmi.compare.one_recording import replayed_pairs
from spmi.compare.pairs import Pair
from spmi.compare.sides import Comparison
from spmi.compare.throughput import METERS
from spmi.compare.totals import GROUPS, group_of
from spmi.engines.replay_types import Jit
from spmi.engines.replayer import LocalReplayer
from spmi.support.console import log, progress
from spmi.support.errors import UnavailableError

Round = dict[str, tuple[int, int]]  # the costs of the base and the diff, for each group
Contexts = Mapping[str, Sequence[int]]  # by group
_ROUNDS_SECONDS = 15


def choose_meter(replayer: LocalReplayer, jit: Jit, wanted: str | None) -> str:
    available = replayer.meters(jit)
    if wanted is not None and wanted not in available:
        advice = "Install valgrind, or use" if wanted == "valgrind" else "Use"
        raise UnavailableError(
            f"this machine cannot measure with {wanted}", f"{advice} -measure {available[0]}."
        )
    return wanted or available[0]


def compare_cost(
    replayer: LocalReplayer, comparisons: Sequence[Comparison], meter: str, repeat: int | None
) -> list[CollectionReport]:
    counted = [_count(replayer, comparison) for comparison in comparisons]
    log.info("Measuring %s", METERS[meter].description)
    fewest, most = repeat or METERS[meter].rounds[0], repeat or METERS[meter].rounds[-1]
    deadline = time.monotonic() + _ROUNDS_SECONDS
    rounds: list[list[Round]] = [[] for _ in comparisons]
    with progress("Rounds", fewest, " rounds") as advance:
        for done in range(most):
            if done >= fewest and time.monotonic() > deadline:
                break
            for comparison, (_, compared), taken in zip(comparisons, counted, rounds, strict=True):
                taken.append(_measure(replayer, comparison, compared, meter))
            advance(1)
    return [
        attrs.evolve(report, costs=_costs(taken))
        for (report, _), taken in zip(counted, rounds, strict=True)
    ]


def _count(replayer: LocalReplayer, comparison: Comparison) -> tuple[CollectionReport, Contexts]:
    """Also returns the contexts that both sides compile."""
    compared = {group: array("q") for group in GROUPS}

    def noted(pair: Pair) -> Pair:
        if pair.kind in ("same", "changed"):
            compared[group_of(pair.sides[0].tier)].append(pair.context)
        return pair

    return count_only(comparison, map(noted, replayed_pairs(replayer, comparison))), compared


def _costs(rounds: Sequence[Round]) -> dict[str, Cost]:
    costs = {}
    for group in rounds[0]:
        base, diff = zip(*(each[group] for each in rounds), strict=True)
        costs[group] = Cost(base=base, diff=diff)
    return costs


def _measure(
    replayer: LocalReplayer, comparison: Comparison, compared: Contexts, meter: str
) -> Round:
    """Every round has new processes, so that their memory layout is part of the noise."""
    base, diff = (attrs.evolve(setup, meter=meter) for setup in comparison.setups)
    collection = comparison.sides.base.collection
    return {
        group: replayer.cost(collection, numbers, base, diff)
        for group, numbers in compared.items()
        if numbers
    }
