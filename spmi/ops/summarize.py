"""`summarize`: one report from the JSON reports of several runs."""

import contextlib
import glob
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import attrs

from spmi.compare import gates
from spmi.compare.migration import migrate
from spmi.compare.model import PART_FORMAT_VERSION, Report, Subject, own_samples
from spmi.compare.parts import whole_report
from spmi.compare.verdict import Outcome, outcome
from spmi.ops.diffs import Compared
from spmi.ops.replay import ReplayResult, join_replays
from spmi.ops.result import Result
from spmi.ops.workspace import Workspace
from spmi.replay.counts import ReplayPart
from spmi.replay.partition import in_order
from spmi.report import markdown, text
from spmi.report.files import report_files
from spmi.report.listing_files import ListingFiles
from spmi.support import records
from spmi.support.console import some
from spmi.support.errors import DamagedError, InputError, UsageError
from spmi.support.outputs import Outputs, output_files, output_folder

_HINT = "Name the JSON reports that spmi wrote. Those of superpmi.py cannot be read."


@attrs.frozen(kw_only=True)
class SummarizeRequest:
    kind: str
    summaries: Sequence[Path]
    output: Path | None = None
    output_dir: Path | None = None
    overwrite: bool = False
    fail_on_diffs: bool = False


@attrs.frozen(kw_only=True)
class Summarized(Result):
    verdict: str
    outcome: Outcome | None  # for asmdiffs
    reports: Mapping[str, Path]


def summarize(
    workspace: Workspace, request: SummarizeRequest
) -> Summarized | Compared | ReplayResult:
    """The partitions of one piece of work give the result of the whole."""
    paths = [path for pattern in request.summaries for path in _matches(pattern)]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a report is named twice, and would count twice", "Name each once.")
    if request.fail_on_diffs and request.kind != "asmdiffs":
        raise UsageError("--fail_on_diffs is for asmdiffs", "Leave it out.")
    if request.kind == "replay":
        if request.output or request.output_dir:
            raise UsageError("the result of a replay is only printed", "Leave out the output.")
        return _whole_replay(paths)
    reports = {path: _read(path) for path in paths}
    for path, report in reports.items():
        if report.kind != request.kind:
            raise InputError(f"{path} is a report of {report.kind}", "Check -summary_type.")
    if any(report.part for report in reports.values()):
        return _whole_diff(workspace, request, reports)

    joined, folder = _join(reports), request.output_dir or workspace.cache.root
    long = request.output or folder / f"overall_{request.kind}_summary.md"
    short = folder / f"overall_{request.kind}_short_summary.md"
    with _outputs(folder, request) as outputs, _long_summary(long, request) as long_outputs:
        outputs.check([short.absolute()])
        long_outputs.write(long.absolute(), markdown.render(joined))
        outputs.write(short.absolute(), markdown.render(joined, short=True))
    failure = gates.failure(attrs.evolve(joined, max_missed_percent=None))
    if request.fail_on_diffs:
        failure = failure or gates.unless_same(joined)
    return Summarized(
        verdict=text.verdict(joined),
        outcome=outcome(joined) if joined.kind == "asmdiffs" else None,
        reports={"markdown": long, "short_markdown": short},
        failure=failure,
    )


def _matches(pattern: Path) -> list[Path]:
    """No shell of Windows expands a pattern."""
    if pattern.exists():
        return [pattern]
    return sorted(map(Path, glob.glob(str(pattern)))) or [pattern]


@contextlib.contextmanager
def _agreeing(what: object) -> Iterator[None]:
    """Each field of a report has its type, but they must also fit one another."""
    try:
        yield
    except (
        ArithmeticError,
        RecursionError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        AssertionError,
        zlib.error,
    ):
        raise DamagedError(f"{what} is damaged: its parts do not agree", _HINT) from None


def _whole_replay(paths: Sequence[Path]) -> ReplayResult:
    hint = "Name the replay_summary.json of each `spmi replay -partition_index`."
    version = ReplayPart.FORMAT_VERSION
    parts = {
        path: records.from_json(ReplayPart, records.read(path), version, str(path), hint)
        for path in paths
    }
    ordered = in_order([(part.of, path) for path, part in parts.items()])
    with _agreeing("a partition's report"):
        return join_replays([parts[path] for path in ordered])


def _whole_diff(
    workspace: Workspace, request: SummarizeRequest, reports: Mapping[Path, Report]
) -> Compared:
    shares, top, tag, must_be_same = [], 0, "", request.fail_on_diffs
    for path, report in reports.items():
        if report.part is None:
            raise InputError(
                f"{path} is the report of a whole run, and others are of partitions",
                "Join the partitions first, with -output_dir, and then name that report.",
            )
        shares.append((report.part.of, path))
        top, tag = report.part.choice.top, report.part.tag
        must_be_same = must_be_same or report.part.must_be_same
    parts = [reports[path] for path in in_order(shares)]
    folder = request.output_dir or workspace.cache.new_folder("reports", "asmdiffs")
    with _outputs(folder, request) as outputs, contextlib.ExitStack() as stack:
        outputs.check(report_files("asmdiffs", outputs.folder).values())
        if long := request.output:
            long_outputs = stack.enter_context(_long_summary(long, request))
        files = ListingFiles(outputs, tag)
        for collection in parts[0].collections:
            files.check(collection.name)
        with _agreeing("a partition's report"):
            if all(each.pairs for part in parts for each in part.collections):
                whole, tops = whole_report(parts, outputs.folder)
                for collection, changes in zip(whole.collections, tops, strict=True):
                    files.write_listings(collection.name, changes)
            else:
                whole = _sum_of_shares(parts)
            result = Compared.write(whole, outputs, top, must_be_same=must_be_same)
        if long:
            long_outputs.write(long.absolute(), markdown.render(whole))
    return result


def _sum_of_shares(parts: Sequence[Report]) -> Report:
    """Format version 3 has no pairs."""
    shares = [attrs.evolve(each, pairs=None) for part in parts for each in part.collections]
    return attrs.evolve(parts[0], collections=shares, part=None, is_sum_of_shares=True, remedy="")


def _outputs(folder: Path, request: SummarizeRequest) -> AbstractContextManager[Outputs]:
    return output_folder(folder, "summarize", overwrite=request.overwrite)


def _long_summary(path: Path, request: SummarizeRequest) -> AbstractContextManager[Outputs]:
    return output_files([path], "summarize", overwrite=request.overwrite)


def _join(by_path: Mapping[Path, Report]) -> Report:
    paths, reports = list(by_path), list(by_path.values())
    for path, report in by_path.items():
        if _conditions(report) != _conditions(reports[0]):
            raise InputError(
                f"{paths[0]} compared {_conditions(reports[0])}, but {path} {_conditions(report)}",
                "Summarize them separately.",
            )
    collections = [collection for report in reports for collection in report.collections]
    samples = reports[0].samples if len(reports) == 1 else None  # two may have one -profile
    if all(report.is_ranked_by_own_samples for report in reports):
        samples = own_samples(collections)
    return attrs.evolve(
        reports[0],
        collections=collections,
        subject=_joined_subject([report.subject for report in reports if report.subject]),
        shown_metrics=list(dict.fromkeys(name for r in reports for name in r.shown_metrics)),
        command="\n".join(report.command for report in reports),
        unpaired_collections=[name for r in reports for name in r.unpaired_collections],
        remedy=" ".join(dict.fromkeys(report.remedy for report in reports)).strip(),
        samples=samples,
        is_sum_of_shares=any(report.is_sum_of_shares for report in reports),
        advice=[command for report in reports for command in report.advice],
    )


def _joined_subject(subjects: Sequence[Subject]) -> Subject | None:
    parts = zip(*map(attrs.astuple, subjects), strict=True)
    words = [some(dict.fromkeys(part)) for part in parts]
    return Subject(base=words[0], diff=words[1], workload=words[2]) if words else None


def _read(path: Path) -> Report:
    with _agreeing(path):
        stored = records.read(path)
        report = records.from_json(Report, stored, PART_FORMAT_VERSION, str(path), _HINT, migrate)
        for short in (False, True):
            markdown.render(report, short=short)
        text.verdict(report)
    return report


def _conditions(report: Report) -> str:
    sides = (f"{side.sha256[:12]} {dict(side.options)}" for side in (report.base, report.diff))
    return " against ".join(sides) + (f" by {report.meter}" if report.meter else "")
