"""What the rounds of a tpdiff add up to, and whether a change is significant."""

import statistics
import sys
from collections.abc import Iterable, Sequence

import attrs

from spmi.compare.model import CollectionReport, Report
from spmi.support.stats import RelativeChange, paired_change


@attrs.frozen
class Meter:
    metric: str
    description: str
    rounds: range  # how many, as time allows
    floor: float  # in percent: a smaller change is never significant
    counts_each_context: bool = False  # exactly enough to rank single methods


_CLOCK = "elapsed" if sys.platform == "win32" else "CPU"

# Two copies of one JIT can differ by some tenths of a percent in time, round after round, because
# of where their pages lie. No interval sees that, hence the floor.
METERS = {
    "counters": Meter(
        "instructions", "instructions in the JIT, by hardware counters", range(3, 4), 0.01, True
    ),
    "valgrind": Meter("instructions", "instructions in the JIT, by valgrind", range(1, 2), 0.01),
    "pin": Meter("instructions", "instructions in the JIT, by Pin", range(1, 2), 0.01, True),
    "time": Meter("cpu_time_ns", f"{_CLOCK} time, in interleaved rounds", range(5, 21), 1.0),
}


@attrs.frozen
class Throughput:
    """The mean cost of a round on both sides, and how sure the change is."""

    base: int
    diff: int
    change: RelativeChange
    significant: bool


BUILD_ALIKE = (
    "Build both JITs with one compiler, in Release, and with -p:NoPgoOptimize=true. "
    "Then pass -base_jit_path."
)


def unlike_builds(report: Report) -> list[str]:
    """Why a change in cost may be that of the C++ build, and not that of the JIT's source."""
    base, diff = report.base, report.diff
    reasons = [
        f"The {name} JIT was built with native PGO, which does not fit changed source."
        for name, side in (("base", base), ("diff", diff))
        if side.has_native_pgo
    ]
    if base.compiler and diff.compiler and base.compiler != diff.compiler:
        reasons.append(f"The base was built by {base.compiler}, and the diff by {diff.compiler}.")
    return reasons


def throughput(
    report: Report, collections: Iterable[CollectionReport], group: str = "Overall"
) -> Throughput | None:
    """None where nothing was measured."""
    costs = [
        cost
        for collection in collections
        for name, cost in collection.costs.items()
        if group in (name, "Overall")
    ]
    base = _round_totals([cost.base for cost in costs])
    diff = _round_totals([cost.diff for cost in costs])
    if not base or not all(base + diff):
        return None
    change = paired_change(base, diff)
    significant = change.exceeds(METERS[report.meter or ""].floor) and not unlike_builds(report)
    base_mean, diff_mean = round(statistics.fmean(base)), round(statistics.fmean(diff))
    return Throughput(base_mean, diff_mean, change, significant)


def _round_totals(series: list[Sequence[int]]) -> list[int]:
    """Only the rounds that every series has."""
    return [sum(round_costs) for round_costs in zip(*series, strict=False)]
