"""`tpdiff`: what the JIT itself costs, on the contexts that both sides compile."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterable, Sequence

import attrs

from spmi.console import log, progress
from spmi.diff import describe
from spmi.diff.compare import Arm, Comparison, compare
from spmi.diff.report import CollectionReport, Cost, Report, Throughput
from spmi.engines.interface import Engine
from spmi.errors import UnavailableError
from spmi.stats import paired_change


@attrs.frozen
class Meter:
    metric: str
    description: str
    rounds: range  # how many, as time allows
    floor: float  # in percent: a smaller change is never significant


# Two copies of one JIT can differ by some tenths of a percent in time, round after round, because
# of where their pages lie. No interval sees that, hence the floor.
METERS = {
    "counters": Meter(
        "instructions", "instructions in the JIT, by hardware counters", range(3, 4), 0.01
    ),
    "valgrind": Meter("instructions", "instructions in the JIT, by valgrind", range(1, 2), 0.01),
    "pin": Meter("instructions", "instructions in the JIT, by Pin", range(1, 2), 0.01),
    "time": Meter("cpu_time_ns", "CPU time, in interleaved rounds", range(5, 21), 1.0),
}
_ROUNDS_SECONDS = 15


def choose_meter(engine: Engine, arm: Arm, wanted: str | None) -> str:
    available = engine.meters(arm.how.jit)
    if wanted is not None and wanted not in available:
        raise UnavailableError(
            f"this machine cannot measure with {wanted}",
            ("Install valgrind, or use" if wanted == "valgrind" else "Use")
            + f" -measure {available[0]}.",
        )
    return wanted or available[0]


def tpdiff(
    engine: Engine, pairs: Sequence[tuple[Arm, Arm]], meter: str, repeat: int | None, command: str
) -> Report:
    base, diff = (describe.side(arm.how) for arm in pairs[0])
    comparisons = [compare(engine, *pair) for pair in pairs]
    log.info("Measuring %s", METERS[meter].description)
    allowed = range(repeat, repeat + 1) if repeat else METERS[meter].rounds
    deadline = time.monotonic() + _ROUNDS_SECONDS
    rounds: list[list[dict[str, tuple[int, int]]]] = []
    with progress("Rounds", allowed[0], " rounds") as advance:
        while len(rounds) < allowed[0] or (
            len(rounds) < allowed[-1] and time.monotonic() < deadline
        ):
            rounds.append([_measure(engine, comparison, meter) for comparison in comparisons])
            advance(1)

    collections = []
    names = describe.unique_names([arm.collection for arm, _ in pairs])
    for name, comparison, measured in zip(
        names, comparisons, zip(*rounds, strict=True), strict=True
    ):
        costs = {
            group: Cost(base=[r[group][0] for r in measured], diff=[r[group][1] for r in measured])
            for group in measured[0]
        }
        collections.append(attrs.evolve(describe.collection_report(name, comparison), costs=costs))
    return Report(
        kind="tpdiff", base=base, diff=diff, command=command, collections=collections, meter=meter
    )


def _measure(engine: Engine, comparison: Comparison, meter: str) -> dict[str, tuple[int, int]]:
    """Every round has new processes, so that their memory layout is part of the noise."""
    base, diff = (attrs.evolve(arm.how, meter=meter) for arm in (comparison.base, comparison.diff))
    return {
        group: engine.cost(comparison.base.collection, numbers, base, diff)
        for group, numbers in comparison.compared.items()
        if numbers
    }


def throughput(
    report: Report, collections: Iterable[CollectionReport], group: str = "Overall"
) -> Throughput | None:
    """None where nothing was measured."""
    costs = [
        cost for c in collections for name, cost in c.costs.items() if group in (name, "Overall")
    ]
    base = [sum(values) for values in zip(*(cost.base for cost in costs), strict=False)]
    diff = [sum(values) for values in zip(*(cost.diff for cost in costs), strict=False)]
    if not base or not all(base + diff):
        return None
    change = paired_change(base, diff)
    significant = change.exceeds(METERS[report.meter or ""].floor)
    return Throughput(
        round(statistics.fmean(base)), round(statistics.fmean(diff)), change, significant
    )
