"""`tpdiff`: what the JIT itself costs, on the contexts that both sides compile."""

import time
from array import array
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs

from spmi.compare.flow import count_only
from spmi.compare.model import CollectionReport, Cost, MethodCost
from spmi.compare.one_recording import replayed_pairs
from spmi.compare.pairs import Pair
from spmi.compare.sides import Comparison
from spmi.compare.throughput import METERS
from spmi.compare.totals import GROUPS, group_of
from spmi.engines.replay_types import Jit
from spmi.engines.replayer import LocalReplayer
from spmi.mch.names import public_name
from spmi.support.console import log, progress
from spmi.support.errors import UnavailableError

Round = dict[str, tuple[int, int]]  # the costs of the base and the diff, for each group
Contexts = Mapping[str, Sequence[int]]  # by group
_ROUNDS_SECONDS = 15
_METHODS_RANKED = 20  # each way
_KEPT_BETWEEN_CUTS = 10_000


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
    log.info("Measuring %s", METERS[meter].description)
    counted = [_count(replayer, comparison, meter) for comparison in comparisons]
    fewest, most = repeat or METERS[meter].rounds[0], repeat or METERS[meter].rounds[-1]
    deadline = time.monotonic() + _ROUNDS_SECONDS
    first = len(counted[0].rounds)
    with progress("Rounds", fewest - first, " rounds") as advance:
        for done in range(first, most):
            if done >= fewest and time.monotonic() > deadline:
                break
            for comparison, each in zip(comparisons, counted, strict=True):
                each.rounds.append(_measure(replayer, comparison, each.compared, meter))
            advance(1)
    return [attrs.evolve(each.report, costs=_costs(each.rounds)) for each in counted]


class _Counted(NamedTuple):
    report: CollectionReport
    compared: Contexts  # those that both sides compile
    rounds: list[Round]


def _count(replayer: LocalReplayer, comparison: Comparison, meter: str) -> _Counted:
    """With a meter that counts each context, this is the first round too."""
    is_metered = METERS[meter].counts_each_context
    compared = {group: array("q") for group in GROUPS}
    totals: Round = {}
    costs: list[MethodCost] = []

    def noted(pair: Pair) -> Pair:
        if pair.kind not in ("same", "changed"):
            return pair
        group = group_of(pair.sides[0].tier)
        compared[group].append(pair.context)
        if is_metered:
            base, diff = (each.measured_cost() for each in pair.sides)
            base_total, diff_total = totals.get(group, (0, 0))
            totals[group] = base_total + base, diff_total + diff
            costs.append(MethodCost(context=pair.context, base=base, diff=diff))
        if len(costs) == _KEPT_BETWEEN_CUTS:
            costs[:] = _extremes(costs)
        return pair

    if is_metered:
        sides = comparison.sides.map(
            lambda side: attrs.evolve(side, setup=attrs.evolve(side.setup, meter=meter))
        )
        comparison = attrs.evolve(comparison, sides=sides)
    report = count_only(comparison, map(noted, replayed_pairs(replayer, comparison)))
    ranked = sorted(_extremes(costs), key=lambda each: each.context)
    infos = comparison.sides.base.collection.describe([each.context for each in ranked])
    named = [
        attrs.evolve(each, name=public_name(info) or f"context {each.context}")
        for each, info in zip(ranked, infos, strict=True)
    ]
    report = attrs.evolve(report, method_costs=named)
    return _Counted(report, compared, [totals] if is_metered else [])


def _extremes(costs: Sequence[MethodCost]) -> list[MethodCost]:
    ordered = sorted(costs, key=lambda each: (each.delta, each.context))
    fell = [each for each in ordered[:_METHODS_RANKED] if each.delta < 0]
    return fell + [each for each in ordered[-_METHODS_RANKED:] if each.delta > 0]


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
