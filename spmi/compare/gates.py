"""When a comparison counts as a failure. Diffs and misses by themselves are results."""

from spmi.compare import verdict
from spmi.compare.model import Report
from spmi.replay.failures import failure_error
from spmi.support.console import count
from spmi.support.errors import SpmiError

_CURE = "Record the workload again, with the changed JIT as a shadow (-shadow_jit_path)."


def failure(report: Report) -> SpmiError | None:
    totals, limit = report.totals(), report.max_missed_percent
    if report.failures:
        return failure_error(report.failures)
    if report.part:  # the other limits hold for the whole
        return None
    if not (totals.compared or totals.unsure or totals.noisy):
        return SpmiError(
            "nothing compared",
            _cure(report) if totals.missed else "Record one workload under one type on both sides.",
        )
    for group, noun in verdict.MISS_RATES.items():
        share = report.totals(group).missed_percent
        if limit is not None and share > limit:
            problem = f"{share:.2f}% of the {noun} missed, and the limit is {limit:g}%"
            return SpmiError(problem, _cure(report))
    return None


def unless_same(report: Report) -> SpmiError | None:
    outcome = verdict.outcome(report)
    if outcome == "different":
        totals = report.totals()
        problem = f"the code differs in {count(totals.diffs or totals.unpaired, 'context')}"
        return SpmiError(problem, "See the reports.")
    if outcome == "inconclusive":
        reasons = " ".join(doubt.reason for doubt in verdict.doubts(report))
        return SpmiError("it is not known that the code is the same", reasons)
    return None


def _cure(report: Report) -> str:
    return "The report says how to settle it." if report.remedy else _CURE
