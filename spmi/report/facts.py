"""A report as the keys that --json prints, and that the API's `Diffs` has."""

from typing import Any

import attrs

from spmi.compare import verdict
from spmi.compare.changes import Change
from spmi.compare.hot_paths import changed_path
from spmi.compare.model import CollectionReport, Report
from spmi.compare.throughput import METERS, throughput, unlike_builds
from spmi.report import text

_OF_A_CHANGE = (
    "context", "name", "assembly", "tier", "base_bytes", "diff_bytes", "il_changed", "samples",
    "causes", "inlined", "called", "counts", "why", "cpu_ms", "file", "line", "loop_counts",
)  # fmt: skip
_OF_COST = {False: "same", True: "different"}  # by whether the change is significant
_OF_A_CAUSE = ("kind", "subject", "changes", "bytes", "samples", "file", "line")


def render(report: Report, top: int) -> dict[str, Any]:
    """`top` is the length of its lists of methods."""
    facts = {
        "verdict": text.verdict(report),
        **_totals(report),
        "missed_percent": report.totals().missed_percent,
        "missed_calls": report.missed_calls,
        "failures": report.failures,
        "base_jit": report.base,
        "diff_jit": report.diff,
        "collections": [
            {"name": each.name, "sources": each.sources, **_totals(each)}
            for each in report.collections
        ],
        "metrics": {name: {"base": m.base, "diff": m.diff} for name, m in report.metrics.items()},
        "command": report.command,
        "advice": report.advice,
    }
    if report.kind == "asmdiffs":
        return facts | _of_code(report, top)
    return facts | _of_cost(report) if report.kind == "tpdiff" else facts


def _totals(of: Report | CollectionReport) -> dict[str, Any]:
    totals = attrs.asdict(of.totals())
    return totals if of.marks_checked else totals | {"unsure": None}


def _of_code(report: Report, top: int) -> dict[str, Any]:
    changes = report.changes[:top]
    added, removed = report.lone_methods("added")[:top], report.lone_methods("removed")[:top]
    return {
        "subject": report.subject,
        "outcome": verdict.outcome(report),
        "reasons": [doubt.reason for doubt in verdict.doubts(report)],
        "remedy": report.remedy or None,
        "changes": list(map(_of_a_change, changes)),
        "added": [method.name for method in added],
        "removed": [method.name for method in removed],
        "added_methods": added,
        "removed_methods": removed,
        "renamed": report.renamed[:top],
        "edited_not_run": report.edited_not_run[:top],
        "causes": [
            {key: getattr(each, key) for key in _OF_A_CAUSE} for each in report.causes[:top]
        ],
        "noise": report.noise,
        "noise_methods": report.noise_methods[:top],
        "unpaired_collections": report.unpaired_collections,
        "samples": report.samples,
        "changed_samples": report.changed_samples,
        "cpu_ms": report.cpu_ms,
        "cpu_ms_outside": report.cpu_ms_outside,
        "time_moved": report.time_moved[:top],
        "benchmarks": report.benchmarks,
        "unsampled": report.gaps,
        "counts": report.counts,
    }


def _of_a_change(change: Change) -> dict[str, Any]:
    own = {key: getattr(change, key) for key in _OF_A_CHANGE}
    return own | {"changed_path": changed_path(change)}


def _of_cost(report: Report) -> dict[str, Any]:
    measured = throughput(report, report.collections)
    change, reasons = measured and measured.change, unlike_builds(report)
    return {
        "metric": METERS[report.meter or ""].metric,
        "measured_with": report.meter,
        "base": measured and measured.base,
        "diff": measured and measured.diff,
        "percent": change and change.percent,
        "interval": change and (change.low, change.high),
        "significant": measured and measured.significant,
        "outcome": "inconclusive" if reasons or not measured else _OF_COST[measured.significant],
        "reasons": reasons,
        "remedy": report.remedy or None,
        "changes": report.method_costs,
    }
