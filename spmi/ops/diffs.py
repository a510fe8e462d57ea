"""`asmdiffs`, `tpdiff` and `metricdiff`: how the code, the JIT's cost and its metrics change."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import attrs

from spmi.collect.types import type_files
from spmi.compare import gates
from spmi.compare.advice import Adviser
from spmi.compare.changes import Ranking
from spmi.compare.cost import choose_meter, compare_cost
from spmi.compare.flow import CodeComparer, count_only
from spmi.compare.model import CollectionReport, PartOfWork, Report, Subject, own_samples
from spmi.compare.named_profile import NamedProfile
from spmi.compare.one_recording import replayed_pairs
from spmi.compare.sides import Comparison
from spmi.compare.throughput import BUILD_ALIKE, throughput, unlike_builds
from spmi.engines.jit_builds import build_of
from spmi.engines.request import CheckedJitRequest
from spmi.listing.x64_counts import COUNTS
from spmi.ops.result import Result, plain
from spmi.ops.sides import ComparisonRequest, Found, ReportRequest, find_sides
from spmi.ops.spread import Spread
from spmi.ops.workspace import Workspace
from spmi.replay.failures import save_failures
from spmi.replay.partition import Partition, PartitionId, deciding_facts
from spmi.report import facts
from spmi.report.files import write_reports
from spmi.report.listing_files import ListingFiles
from spmi.support.both import Both
from spmi.support.console import log
from spmi.support.defaults import DEFAULT_TOP
from spmi.support.errors import SpmiError, suggest
from spmi.support.locations import file_name
from spmi.support.outputs import Outputs

CHANGES_LISTED = 20_000  # over all collections; the totals always cover everything
_LISTINGS_OF_COMPARE = 5000
_JOIN = "Join the reports of all partitions with `spmi summarize`."


@attrs.frozen(kw_only=True)
class Compared(Result):
    report: Report
    reports: dict[str, Path]  # its files, by their forms
    top: int  # how many methods its facts list

    @classmethod
    def write(
        cls, report: Report, outputs: Outputs, top: int = 0, *, must_be_same: bool = False
    ) -> Self:
        failure = gates.failure(report) or (gates.unless_same(report) if must_be_same else None)
        return cls(report=report, reports=write_reports(report, outputs), top=top, failure=failure)

    def facts(self) -> dict[str, Any]:
        return dict(plain({**facts.render(self.report, self.top), "reports": self.reports}))


@attrs.frozen(kw_only=True)
class CodeReportRequest(ReportRequest):
    fail_on_diffs: bool = False
    top: int = DEFAULT_TOP
    show_values: bool = False
    metrics: Sequence[str] = ()  # to show; the first also ranks
    tag: str = ""
    profile: Path | None = None

    @property
    def flags(self) -> list[str]:
        """Those that a second look needs too."""
        flags = ["-profile", str(self.profile.absolute())] if self.profile else []
        return [*flags, "--show_values"] if self.show_values else flags


@attrs.frozen(kw_only=True)
class AsmdiffsRequest:
    compared: ComparisonRequest
    report: CodeReportRequest = attrs.Factory(CodeReportRequest)
    checked: CheckedJitRequest = attrs.Factory(CheckedJitRequest)
    spread: Spread = attrs.Factory(Spread)


@attrs.frozen(kw_only=True)
class OfCompare:
    """What `compare` adds to the diff of the recordings that it has made."""

    outputs: Outputs  # these are open already
    subject: Subject
    last_remedy: str | None  # for where no command can be advised


def asmdiffs(
    workspace: Workspace, request: AsmdiffsRequest, of_compare: OfCompare | None = None
) -> Compared:
    """Diffs and misses are results. A failed compilation, or nothing compared, is a failure."""
    wanted, checked, partition = request.report, request.checked, request.spread.partition
    profile = NamedProfile.read(wanted.profile) if wanted.profile else None
    found = find_sides(workspace, request.compared, wanted, "Checked")
    report = found.empty_report("asmdiffs", *checked.flags, *wanted.flags)
    comparisons = [_for_code(found, checked, each, partition) for each in found.comparisons]
    ranking = Ranking(
        top=0 if checked.diff_with_release else wanted.top,
        limit=CHANGES_LISTED // len(comparisons),
        listed=_LISTINGS_OF_COMPARE if of_compare and wanted.top else 0,
        metric=next(iter(wanted.metrics), None),
    )
    tag = file_name(wanted.tag) if wanted.tag else ""
    with contextlib.ExitStack() as stack:
        outputs = (
            of_compare.outputs if of_compare else stack.enter_context(found.outputs("asmdiffs"))
        )
        files = ListingFiles(outputs, tag, wanted.produce_repro)
        for comparison in comparisons:
            files.check(comparison.name)
        comparer = CodeComparer(
            lister=found.engine.replayer,
            replayer=stack.enter_context(request.spread.replayer(found.engine)),
            ranking=ranking,
            profile=profile,
            shows_values=wanted.show_values,
        )
        collections = [_compare_code(comparer, each, files, checked) for each in comparisons]
        report = attrs.evolve(
            report,
            subject=of_compare.subject if of_compare else report.subject,
            collections=collections,
            shown_metrics=_shown_metrics(wanted.metrics, collections),
            samples=profile.leaves.total() if profile else own_samples(collections),
            is_ranked_by_own_samples=profile is None,
            ranking_count=ranking.count,
        )
        must_be_same = wanted.fail_on_diffs or checked.diff_with_release
        if partition:
            part = PartOfWork(
                of=_share(partition, comparisons, request, ranking, report),
                choice=ranking,
                must_be_same=must_be_same,
                tag=tag,
                folder=str(outputs.folder),
            )
            report, must_be_same = attrs.evolve(report, part=part), False
        flags = [*found.flags, *checked.flags, *wanted.flags]
        flags += ["--fail_on_diffs"] if wanted.fail_on_diffs else []
        adviser = Adviser(report, comparisons, outputs.folder, flags, type_files())
        report = _advised(report, adviser, of_compare.last_remedy if of_compare else None)
        return Compared.write(report, outputs, wanted.top, must_be_same=must_be_same)


def _for_code(
    found: Found, checked: CheckedJitRequest, comparison: Comparison, partition: Partition | None
) -> Comparison:
    setups = found.engine.replayer.for_asmdiffs(checked, comparison.setups)
    sides = (
        attrs.evolve(side, setup=setup)
        for side, setup in zip(comparison.sides, setups, strict=True)
    )
    control = comparison.control
    if control:
        setup = attrs.evolve(control.setup, implied=setups.base.implied)
        control = attrs.evolve(control, setup=setup)
    return attrs.evolve(comparison, sides=Both(*sides), control=control, partition=partition)


def _compare_code(
    comparer: CodeComparer, comparison: Comparison, files: ListingFiles, checked: CheckedJitRequest
) -> CollectionReport:
    report, top = comparer.compare(comparison)
    files.write_listings(comparison.name, top)
    if checked.diff_jit_dump:
        files.write_dumps(comparison.name, comparer.dumps(comparison, top))
    files.write_repros(comparer.lister, comparison, report, top)
    return report


def _shown_metrics(wanted: Sequence[str], collections: Sequence[CollectionReport]) -> list[str]:
    reported = {name for collection in collections for name in collection.metrics}
    changes = [change for collection in collections for change in collection.methods]
    has_counts = not changes or any(change.counts for change in changes)
    known = {*reported, *COUNTS} if has_counts else reported
    for name in wanted:
        if name not in known:
            log.warning("the JIT reports no metric %s. %s", name, suggest(name, known))
    return [name for name in wanted or ["PerfScore"] if name in reported]


def _share(
    partition: Partition,
    comparisons: Sequence[Comparison],
    request: AsmdiffsRequest,
    ranking: Ranking,
    report: Report,
) -> PartitionId:
    sides = (side for each in comparisons for side in (*each.sides, each.control) if side)
    replays = [deciding_facts(side.collection, side.numbers, side.setup) for side in sides]
    wanted = request.report
    shown = [wanted.max_missed_percent, wanted.metrics, wanted.tag, wanted.show_values]
    return PartitionId.of(
        partition, replays, attrs.asdict(ranking), request.checked.flags, shown, report.samples
    )


def _advised(report: Report, adviser: Adviser, last_remedy: str | None) -> Report:
    sentence, commands = adviser.remedy()
    if sentence and not commands and last_remedy is not None:
        sentence = last_remedy
    if report.part is None:
        return attrs.evolve(report, remedy=sentence, advice=commands)
    part = attrs.evolve(report.part, remedy=sentence, advice=commands)
    return attrs.evolve(report, part=part, remedy=_JOIN)


@attrs.frozen(kw_only=True)
class MetricdiffRequest:
    compared: ComparisonRequest
    report: ReportRequest


@attrs.frozen(kw_only=True)
class TpdiffRequest(MetricdiffRequest):
    measure: str | None = None
    repeat: int | None = None


def tpdiff(workspace: Workspace, request: TpdiffRequest) -> Compared:
    found = find_sides(workspace, request.compared, request.report, "Release")
    meter = choose_meter(
        found.engine.replayer, found.comparisons[0].setups.base.jit, request.measure
    )
    report = _with_jit_builds(found.empty_report("tpdiff", "-measure", meter), request.compared)
    with found.outputs("tpdiff") as outputs:
        collections = compare_cost(found.engine.replayer, found.comparisons, meter, request.repeat)
        report = attrs.evolve(report, collections=collections, meter=meter)
        result = _with_repros(found, report, outputs)
    if result.failure or throughput(report, collections):
        return result
    return attrs.evolve(result, failure=SpmiError("nothing was measured", "Select more contexts."))


def _with_jit_builds(report: Report, request: ComparisonRequest) -> Report:
    """One file is built like itself, and two releases are meant as they were shipped."""
    has_runtimes = any(side.runtime for side in request.sides)
    are_releases = has_runtimes and not any(side.jit_path for side in request.sides)
    if are_releases or report.base.sha256 == report.diff.sha256:
        return report
    base, diff = (
        attrs.evolve(side, **build_of(Path(side.jit))._asdict())
        for side in (report.base, report.diff)
    )
    report = attrs.evolve(report, base=base, diff=diff)
    for reason in unlike_builds(report):
        log.warning("%s", reason)
    return attrs.evolve(report, remedy=BUILD_ALIKE) if unlike_builds(report) else report


def metricdiff(workspace: Workspace, request: MetricdiffRequest) -> Compared:
    found = find_sides(workspace, request.compared, request.report, "Release")
    report = found.empty_report("metricdiff")
    with found.outputs("metricdiff") as outputs:
        counted = [
            count_only(each, replayed_pairs(found.engine.replayer, each))
            for each in found.comparisons
        ]
        report = attrs.evolve(report, collections=counted)
        moved = [name for name, metric in report.metrics.items() if metric.base != metric.diff]
        return _with_repros(found, attrs.evolve(report, shown_metrics=moved), outputs)


def _with_repros(found: Found, report: Report, outputs: Outputs) -> Compared:
    for comparison, counted in zip(found.comparisons, report.collections, strict=True):
        if found.report.produce_repro:
            folder = outputs.numbered(f"repro.{comparison.name}")
            folder.clear()
            collection = comparison.sides.base.collection
            save_failures(
                found.engine.replayer, collection, counted.failures, comparison.setups, folder
            )
    return Compared.write(report, outputs)
