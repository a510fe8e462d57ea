"""`asmdiffs`, `tpdiff` and `metricdiff`: how the code, the JIT's cost and its metrics change."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect.types import type_files
from spmi.diff import describe, gates
from spmi.diff.asmdiffs import Details, compare_code
from spmi.diff.compare import compare
from spmi.diff.heat import Heat
from spmi.diff.listing_files import ListingFiles
from spmi.diff.partition import Partition, Share, deciding_facts
from spmi.diff.remedy import Adviser
from spmi.diff.replay import save_failures
from spmi.diff.report import verdict
from spmi.diff.report.model import Inlined, Part, Report
from spmi.diff.report.throughput import METERS, throughput
from spmi.diff.sides import Pair, Side
from spmi.diff.tpdiff import choose_meter, compare_cost
from spmi.engines.interface import Engine
from spmi.engines.replay_types import ReplaySetup
from spmi.engines.request import CheckedJitRequest
from spmi.ops.comparison import Compared, publish_report
from spmi.ops.result import INLINE, Result
from spmi.ops.sides import ComparisonRequest, Sides, find_sides
from spmi.ops.spread import Spread
from spmi.ops.workspace import Workspace
from spmi.profiles.heat import read_heat
from spmi.support.defaults import DEFAULT_TOP
from spmi.support.errors import SpmiError
from spmi.support.locations import file_name
from spmi.support.outputs import NumberedFiles, Outputs
from spmi.support.records import pick

_JOIN = "Join the reports of all partitions with `spmi summarize`."


@attrs.frozen(kw_only=True)
class AsmdiffsRequest(ComparisonRequest):
    fail_on_diffs: bool = False
    top: int = DEFAULT_TOP
    produce_repro: bool = False
    show_values: bool = False
    metrics: Sequence[str] = ()
    tag: str = ""
    profile: Path | None = None
    remedy: str | None = None  # the caller's, for where there is no command to advise
    checked: CheckedJitRequest = attrs.Factory(CheckedJitRequest)
    spread: Spread = attrs.Factory(Spread)


@attrs.frozen(kw_only=True)
class Change:
    context: int
    name: str
    assembly: str | None
    tier: str | None
    base_bytes: int
    diff_bytes: int
    il_changed: bool | None
    samples: int | None
    inlined: Inlined | None
    counts: Mapping[str, Sequence[int]] | None
    why: Sequence[str]


@attrs.frozen(kw_only=True)
class ComparedCode(Result):
    outcome: verdict.Outcome
    reasons: Sequence[str]  # for what the comparison could not see
    remedy: str | None
    compared: Compared = attrs.field(metadata=INLINE)
    changes: Sequence[Change]
    added: Sequence[str]
    removed: Sequence[str]
    noise: int | None
    unpaired_collections: Sequence[str]
    samples: int | None
    changed_samples: int | None
    counts: Mapping[str, Sequence[int]]


def asmdiffs(
    workspace: Workspace, request: AsmdiffsRequest, outputs: Outputs | None = None
) -> ComparedCode:
    """Diffs and misses are results. A failed compilation, or nothing compared, is a failure.

    A caller that has the output folder open already passes its `outputs`.
    """
    heat = read_heat(request.profile) if request.profile else None
    sides = find_sides(workspace, request, "Checked")
    with contextlib.nullcontext(outputs) if outputs else sides.outputs("asmdiffs") as opened:
        return _asmdiffs(sides, request, heat, opened)


def _asmdiffs(
    sides: Sides, request: AsmdiffsRequest, heat: Heat | None, outputs: Outputs
) -> ComparedCode:
    checked = request.checked
    partition = request.spread.partition
    for_code = [_for_code(sides.engine, checked, pair, partition) for pair in sides.pairs]
    pairs = describe.by_unique_name(for_code)
    folder = outputs.folder
    tag = file_name(request.tag) if request.tag else ""
    details = Details(
        files=ListingFiles(outputs, tag, request.produce_repro),
        top=0 if checked.diff_with_release else request.top,
        metrics=request.metrics,
        dumps=checked.diff_jit_dump,
        shows_values=request.show_values,
        heat=heat,
    )
    for name in pairs:
        details.files.check(name)
    profiled = ["-profile", str(request.profile.absolute())] if request.profile else []
    shown = ["--show_values"] if request.show_values else []
    report = _empty_report(sides, "asmdiffs", *checked.flags, *profiled, *shown)
    with request.spread.replayer(sides.engine) as replayer:
        report = compare_code(sides.engine, replayer, pairs, details, report)
    must_be_same = request.fail_on_diffs or checked.diff_with_release
    if partition:
        choice = details.choice(sides.engine, len(pairs))
        facts = [*_facts_of_sides(pairs.values()), attrs.asdict(choice), checked.flags]
        facts += [report.max_missed_percent, report.samples, details.metrics, tag]
        facts.append(request.show_values)
        part = Part(
            of=Share.of(partition, *facts),
            choice=choice,
            must_be_same=must_be_same,
            tag=tag,
            folder=str(folder),
        )
        report = attrs.evolve(report, part=part)
    flags = [*sides.flags, *checked.flags, *profiled, *shown]
    if request.fail_on_diffs:
        flags.append("--fail_on_diffs")
    remedy = Adviser(report, pairs, folder, flags, type_files()).remedy()
    report = attrs.evolve(report, remedy=remedy.sentence, advice=remedy.commands)
    if remedy.sentence and not remedy.commands and request.remedy is not None:
        report = attrs.evolve(report, remedy=request.remedy)
    if report.part:
        part = attrs.evolve(report.part, remedy=report.remedy, advice=report.advice)
        report = attrs.evolve(report, part=part, remedy=_JOIN, advice=())
        must_be_same = False
    return publish_code_report(report, outputs, request.top, must_be_same=must_be_same)


def _facts_of_sides(pairs: Iterable[Pair]) -> Iterator[object]:
    for pair in pairs:
        for side in filter(None, [pair.base, pair.diff, pair.control]):
            yield deciding_facts(side.collection, side.numbers, side.setup)


def publish_code_report(
    report: Report, outputs: Outputs, top: int, *, must_be_same: bool
) -> ComparedCode:
    compared = publish_report(report, outputs)
    failure = compared.failure
    if must_be_same:
        failure = failure or gates.unless_same(report)
    return ComparedCode(
        outcome=verdict.outcome(report),
        reasons=[doubt.reason for doubt in verdict.doubts(report)],
        remedy=report.remedy or None,
        compared=compared,
        changes=[pick(Change, method) for method in report.methods[:top]],
        added=report.added[:top],
        removed=report.removed[:top],
        noise=report.noise,
        unpaired_collections=report.unpaired_collections,
        samples=report.samples,
        changed_samples=report.changed_samples,
        counts=report.counts,
        failure=failure,
    )


def _for_code(
    engine: Engine, checked: CheckedJitRequest, pair: Pair, partition: Partition | None
) -> Pair:
    def with_setup(side: Side, setup: ReplaySetup) -> Side:
        return attrs.evolve(side, setup=setup, partition=partition)

    base, diff = engine.for_asmdiffs(checked, pair.base.setup, pair.diff.setup)
    control = pair.control
    if control:
        control = with_setup(control, attrs.evolve(control.setup, implied=base.implied))
    return Pair(with_setup(pair.base, base), with_setup(pair.diff, diff), control)


def _empty_report(sides: Sides, kind: describe.Kind, *flags: str) -> Report:
    report = describe.empty_report(kind, sides.pairs, sides.command(kind).add(*flags))
    limit = sides.request.max_missed_percent
    return attrs.evolve(report, max_missed_percent=limit, unpaired_collections=sides.unpaired)


@attrs.frozen(kw_only=True)
class TpdiffRequest(ComparisonRequest):
    produce_repro: bool = False
    measure: str | None = None
    repeat: int | None = None


@attrs.frozen(kw_only=True)
class ComparedCost(Result):
    compared: Compared = attrs.field(metadata=INLINE)
    metric: str
    measured_with: str
    base: int | None = None
    diff: int | None = None
    percent: float | None = None
    interval: tuple[float, float] | None = None
    significant: bool | None = None


def tpdiff(workspace: Workspace, request: TpdiffRequest) -> ComparedCost:
    sides = find_sides(workspace, request, "Release")
    meter = choose_meter(sides.engine, sides.pairs[0].base.setup.jit, request.measure)
    report = _empty_report(sides, "tpdiff", "-measure", meter)
    with sides.outputs("tpdiff") as outputs:
        repros = _repro_folders(sides, outputs) if request.produce_repro else []
        collections = compare_cost(sides.engine, sides.pairs, meter, request.repeat)
        report = attrs.evolve(report, collections=collections, meter=meter)
        _save_failures(sides, report, repros)
        compared = publish_report(report, outputs)
    result = ComparedCost(compared=compared, metric=METERS[meter].metric, measured_with=meter)
    measured = throughput(report, collections)
    if measured is None:
        nothing = SpmiError("nothing was measured", "Select more contexts.")
        return attrs.evolve(result, failure=compared.failure or nothing)
    return attrs.evolve(
        result,
        base=measured.base,
        diff=measured.diff,
        percent=measured.change.percent,
        interval=(measured.change.low, measured.change.high),
        significant=measured.significant,
        failure=compared.failure,
    )


@attrs.frozen(kw_only=True)
class MetricdiffRequest(ComparisonRequest):
    produce_repro: bool = False


def metricdiff(workspace: Workspace, request: MetricdiffRequest) -> Compared:
    sides = find_sides(workspace, request, "Release")
    report = _empty_report(sides, "metricdiff")
    with sides.outputs("metricdiff") as outputs:
        repros = _repro_folders(sides, outputs) if request.produce_repro else []
        collections = [
            describe.collection_report(name, compare(sides.engine, pair))
            for name, pair in describe.by_unique_name(sides.pairs).items()
        ]
        report = attrs.evolve(report, collections=collections)
        _save_failures(sides, report, repros)
        moved = [name for name, metric in report.metrics.items() if metric.base != metric.diff]
        return publish_report(attrs.evolve(report, shown_metrics=moved), outputs)


def _repro_folders(sides: Sides, outputs: Outputs) -> list[NumberedFiles]:
    folders = [outputs.numbered(f"repro.{name}") for name in describe.by_unique_name(sides.pairs)]
    for folder in folders:
        folder.check()
    return folders


def _save_failures(sides: Sides, report: Report, folders: Sequence[NumberedFiles]) -> None:
    """Nothing is saved if there are no folders."""
    for pair, each, folder in zip(sides.pairs, report.collections, folders, strict=False):
        folder.clear()
        setups = [pair.base.setup, pair.diff.setup]
        save_failures(sides.engine, pair.base.collection, each.failures, setups, folder)
