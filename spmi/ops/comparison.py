"""What asmdiffs, tpdiff and metricdiff share: a report as their result."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.diff import gates
from spmi.diff.replay import Failure
from spmi.diff.report import text
from spmi.diff.report.files import write_reports
from spmi.diff.report.model import CollectionReport, ComparedJit, Report, Source, Totals
from spmi.ops.result import INLINE, UNLISTED, Result
from spmi.support.outputs import Outputs
from spmi.support.records import pick


@attrs.frozen
class ComparedCollection:
    name: str
    sources: Sequence[Source]
    totals: Totals = attrs.field(metadata=INLINE)
    unsure: int | None  # beats the totals' own, where that is not known


@attrs.frozen
class MetricSums:
    base: float
    diff: float


@attrs.frozen(kw_only=True)
class Compared(Result):
    report: Report = attrs.field(metadata=UNLISTED)
    verdict: str
    totals: Totals = attrs.field(metadata=INLINE)
    unsure: int | None
    missed_percent: float
    missed_calls: Mapping[str, int]
    failures: Sequence[Failure]
    base_jit: ComparedJit
    diff_jit: ComparedJit
    collections: Sequence[ComparedCollection]
    metrics: Mapping[str, MetricSums]
    command: str
    advice: Sequence[str]
    reports: Mapping[str, Path]


def publish_report(report: Report, outputs: Outputs) -> Compared:
    """Writes its files."""
    totals = report.totals()
    return Compared(
        report=report,
        verdict=text.verdict(report),
        totals=totals,
        unsure=totals.unsure if report.marks_checked else None,
        missed_percent=totals.missed_percent,
        missed_calls=report.missed_calls,
        failures=report.failures,
        base_jit=report.base,
        diff_jit=report.diff,
        collections=list(map(_summary, report.collections)),
        metrics={name: pick(MetricSums, metric) for name, metric in report.metrics.items()},
        command=report.command,
        advice=report.advice,
        reports=write_reports(report, outputs),
        failure=gates.failure(report),
    )


def _summary(collection: CollectionReport) -> ComparedCollection:
    totals = collection.totals()
    unsure = totals.unsure if collection.marks_checked else None
    return ComparedCollection(collection.name, collection.sources, totals, unsure)
