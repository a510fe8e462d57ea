"""`tpdiff`: what the JIT itself costs, on the contexts that both sides compile."""

import time
from collections.abc import Sequence

import attrs

from spmi.diff import describe
from spmi.diff.compare import compare
from spmi.diff.report.model import CollectionReport, Cost
from spmi.diff.report.throughput import METERS
from spmi.diff.sides import Pair
from spmi.diff.tally import Comparison
from spmi.engines.interface import Engine
from spmi.engines.replay_types import Jit
from spmi.support.console import log, progress
from spmi.support.errors import UnavailableError

Round = dict[str, tuple[int, int]]  # the costs of the base and the diff, for each group
_ROUNDS_SECONDS = 15


def choose_meter(engine: Engine, jit: Jit, wanted: str | None) -> str:
    available = engine.meters(jit)
    if wanted is not None and wanted not in available:
        advice = "Install valgrind, or use" if wanted == "valgrind" else "Use"
        raise UnavailableError(
            f"this machine cannot measure with {wanted}", f"{advice} -measure {available[0]}."
        )
    return wanted or available[0]


def compare_cost(
    engine: Engine, pairs: Sequence[Pair], meter: str, repeat: int | None
) -> list[CollectionReport]:
    named = describe.by_unique_name(pairs)
    comparisons = {name: compare(engine, pair) for name, pair in named.items()}
    log.info("Measuring %s", METERS[meter].description)
    fewest, most = repeat or METERS[meter].rounds[0], repeat or METERS[meter].rounds[-1]
    deadline = time.monotonic() + _ROUNDS_SECONDS
    rounds: dict[str, list[Round]] = {name: [] for name in comparisons}
    with progress("Rounds", fewest, " rounds") as advance:
        for done in range(most):
            if done >= fewest and time.monotonic() > deadline:
                break
            for name, comparison in comparisons.items():
                rounds[name].append(_measure(engine, comparison, meter))
            advance(1)
    return [
        attrs.evolve(describe.collection_report(name, comparison), costs=_costs(rounds[name]))
        for name, comparison in comparisons.items()
    ]


def _costs(rounds: Sequence[Round]) -> dict[str, Cost]:
    costs = {}
    for group in rounds[0]:
        base, diff = zip(*(each[group] for each in rounds), strict=True)
        costs[group] = Cost(base=base, diff=diff)
    return costs


def _measure(engine: Engine, comparison: Comparison, meter: str) -> Round:
    """Every round has new processes, so that their memory layout is part of the noise."""
    base = attrs.evolve(comparison.pair.base.setup, meter=meter)
    diff = attrs.evolve(comparison.pair.diff.setup, meter=meter)
    return {
        group: engine.cost(comparison.pair.base.collection, numbers, base, diff)
        for group, numbers in comparison.compared.items()
        if numbers
    }
