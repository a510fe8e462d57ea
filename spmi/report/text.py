"""The sentences and figures that all forms of a report share."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from spmi.compare.changes import Change
from spmi.compare.model import ComparedJit, ComparedRecording, LoneMethod, Report
from spmi.compare.throughput import METERS, Throughput, throughput, unlike_builds
from spmi.compare.totals import Totals
from spmi.compare.verdict import doubts, outcome
from spmi.dotnet.settings import selects_instruction_set
from spmi.report import summary, times
from spmi.support.console import count, percent, some
from spmi.support.stats import CONFIDENCE

METRIC_TITLES = ("Metric", "Base", "Diff", "Change", "Geomean over diffs")
COST_TITLES = ("Method", "Base instructions", "Diff instructions", "Change")
SIZE_TITLES = ("Compared", "Missed", "Smaller", "Larger", "Same size", "Base bytes")
SAME_INSTRUCTIONS = "Only GC, unwind or EH information, or a constant, differs."
_LEADERS_SHOWN = 10
_UNCHECKED_MARKS = (
    "Upstream's recordings do not show inlining marks, so a change to what can be inlined may hide."
)


def verdict(report: Report) -> str:
    """One line, which always says how much could not be compared."""
    totals = report.totals()
    if not (totals.compared or totals.unsure or totals.noisy):
        result = "Nothing compared"
    elif report.kind == "tpdiff":
        result = _throughput_verdict(report)
    elif report.kind == "metricdiff":
        result = f"{len(report.shown_metrics)} of {count(len(report.metrics), 'metric')} changed"
    else:
        result = _code_verdict(report)
    line = f"{result}; {coverage(totals, report.totals('FullOpts'))}"
    idle = dict.fromkeys([*report.base.unread_options, *report.diff.unread_options])
    if unread := [name for name in idle if not selects_instruction_set(name)]:
        line += f"; {some(unread)} had no effect"
    # The JIT can heed one of these in part, so it may have caused diffs.
    if of_the_runtime := list(filter(selects_instruction_set, idle)):
        line += f"; no replay can show {some(of_the_runtime)}"
    return line


def _code_verdict(report: Report) -> str:
    totals = report.totals()
    diffs = f"{count(totals.diffs, 'diff')}, {signed_bytes(totals)}"
    if report.samples:
        share = percent(report.changed_samples or 0, report.samples)
        diffs += f", holding {share:.1f}% of the samples"
    result = _code_result(report, diffs)
    return f"{result}, and {moved}" if (moved := times.headline(report)) else result


def _code_result(report: Report, diffs: str) -> str:
    totals = report.totals()
    if outcome(report) == "inconclusive":
        return f"Inconclusive, with {diffs}" if totals.diffs else "Inconclusive"
    if outcome(report) == "different" and not totals.diffs:
        return "Methods were added or removed"
    return diffs if totals.diffs else "No diffs"


def outcome_line(report: Report) -> str:
    return f"Outcome: {outcome(report)}"


def caveats(report: Report) -> list[str]:
    reasons = [doubt.reason for doubt in doubts(report)]
    sources = (source for collection in report.collections for source in collection.sources)
    overridden = dict.fromkeys(f"{each}." for source in sources for each in source.overridden)
    reasons += [each for each in overridden if not any(said.endswith(each) for said in reasons)]
    if restless := sum(pairing.restless for pairing in report.pairings):
        reasons.append(
            f"The noise has {count(restless, 'context')} in which only profiles of .NET's own "
            "code shifted. Every run does that, and the change may have had a part."
        )
    return reasons if report.marks_checked else [*reasons, _UNCHECKED_MARKS]


def advice(report: Report) -> str:
    return " && ".join(report.advice)


def name_lists(report: Report) -> dict[str, list[str]]:
    """Methods that are not among the diffs, under their titles."""
    unsure = [each.name for collection in report.collections for each in collection.unsure]
    missed = [each.name for collection in report.collections for each in collection.misses]
    lone = summary.lone_methods(report).items()
    lists = {
        **{title: list(map(_lone, methods)) for title, methods in lone},
        "Renamed, with the same code": report.renamed,
        "Edited, but not run": report.edited_not_run,
        "Missed": [name for name in missed if name],
        "Unsure": unsure,
    }
    return {title: names for title, names in lists.items() if names}


def _lone(method: LoneMethod) -> str:
    return ", ".join(filter(None, [method.name, summary.figures([method])]))


def _throughput_verdict(report: Report) -> str:
    measured = throughput(report, report.collections)
    if measured is None:
        return "Too little work to measure"
    if unlike_builds(report):
        return f"Inconclusive, as the JITs were built differently: {signed_change(measured)}"
    if not measured.significant:
        return f"No significant change: {signed_change(measured)}"
    direction = "slower" if measured.change.percent > 0 else "faster"
    return f"The JIT is {direction}: {signed_change(measured)}"


def signed_change(measured: Throughput) -> str:
    change = measured.change
    interval = f" ({CONFIDENCE}% interval {change.low:+.2f}% to {change.high:+.2f}%)"
    return f"{change.percent:+.2f}%" + (interval if change.low < change.high else "")


def signed_bytes(totals: Totals) -> str:
    return f"{totals.delta:+,} bytes ({totals.percent:+.2f}%)"


def coverage(totals: Totals, optimized: Totals) -> str:
    text = f"{totals.compared:,} of {count(totals.contexts, 'context')} compared"
    if totals.approximate:
        text += f" ({totals.approximate:,} approximate)"
    text += f", {totals.missed:,} missed ({totals.missed_percent:.2f}%)"
    if optimized.missed and optimized.contexts < totals.contexts:
        text += f" or {optimized.missed_percent:.2f}% of the optimized ones"
    others = {
        "FAILED": totals.failed,
        "unsure": totals.unsure,
        "only in the base": totals.only_in_base,
        "only in the diff": totals.only_in_diff,
        "ambiguous": totals.ambiguous,
        "set aside as noise": totals.noisy,
    }
    for label, number in others.items():
        if number:
            text += f", {number:,} {label}"
    return text


def missed_calls(report: Report) -> str:
    calls = some(f"{call} ({number:,})" for call, number in report.missed_calls.items())
    return f"Calls with no recorded answer: {calls}"


def failures(report: Report, limit: int) -> str:
    return "\n".join(failure.describe() for failure in report.failures[:limit])


def provenance(report: Report, shown: Callable[[str], str] = str) -> Iterator[tuple[str, str]]:
    """Labelled facts that say exactly what was compared. Each path is as it is `shown`."""
    yield "Base JIT", _side(report.base, shown)
    yield "Diff JIT", _side(report.diff, shown)
    for collection in report.collections:
        if len(collection.sources) == 1:
            yield "Collection", _source(collection.sources[0], shown)
        else:
            for label, source in zip(("Base", "Diff", "Control"), collection.sources, strict=False):
                yield f"{label} collection", _source(source, shown)
    if report.meter:
        costs = [cost for collection in report.collections for cost in collection.costs.values()]
        rounds = max((len(cost.base) for cost in costs), default=0)
        yield "Measured", f"{METERS[report.meter].description} ({count(rounds, 'round')})"


def _side(side: ComparedJit, shown: Callable[[str], str]) -> str:
    return f"{shown(side.jit)} (sha256 {side.sha256[:12]}){_options(' with', side.options)}"


def _source(source: ComparedRecording, shown: Callable[[str], str]) -> str:
    facts = [f"sha256 {source.sha256[:12]}"]
    if source.runtime:
        facts.append(f".NET {source.runtime}")
    if source.jit_ee_version:
        facts.append(f"JIT-EE {source.jit_ee_version}")
    if source.replayed_by:
        facts.append(f"JIT {source.replayed_by[:12]}")
    if source.partial:
        facts.append("PARTIAL")
    options = _options(" recorded with", source.jit_options)
    return f"{shown(source.path)} ({', '.join(facts)}){options}"


def _options(lead: str, options: Mapping[str, str]) -> str:
    settings = " ".join(f"{name}={value}" for name, value in options.items())
    return f"{lead} {settings}" if options else ""


def metric_rows(report: Report, names: Iterable[str]) -> Iterator[tuple[str, ...]]:
    metrics = report.metrics
    for name in names:
        metric = metrics[name]
        sums = (f"{value:,.2f}".removesuffix(".00") for value in (metric.base, metric.diff))
        yield name, *sums, f"{metric.percent:+.3f}%", f"{metric.geomean_percent:+.3f}%"


def size_groups(report: Report) -> Iterator[tuple[str, str, Totals]]:
    for collection in report.collections:
        for group, totals in collection.groups.items():
            if totals.contexts:
                yield collection.name, group, totals


def size_figures(totals: Totals) -> list[int]:
    changes = [totals.improvements, totals.regressions, totals.same_size]
    return [totals.compared, totals.missed, *changes, totals.base_bytes]


def leaders(report: Report) -> list[Change]:
    """Those that a profile or a count puts first."""
    first = report.changes[:_LEADERS_SHOWN]
    return [change for change in first if change.leads(report.ranking_count)]


def leaders_title(report: Report) -> str:
    if report.ranking_count:
        return f"Largest changes in {report.ranking_count.replace('_', ' ')}"
    return "Hottest changes, by share of the samples"


def count_totals(report: Report) -> str:
    counted = sum(method.counts is not None for method in report.changes)
    diffs = report.totals().diffs
    scope = "the diffs" if counted == diffs else f"{counted:,} of the {diffs:,} diffs"
    sums = [f"{name.replace('_', ' ')} {a:,} -> {b:,}" for name, (a, b) in report.counts.items()]
    return f"In {scope}: {', '.join(sums)}" if sums else ""


def cost_rows(report: Report) -> list[tuple[str, int, int, str]]:
    costs = report.method_costs[:_LEADERS_SHOWN]
    return [(each.name, each.base, each.diff, f"{each.delta:+,}") for each in costs]


def cost_text(report: Report, cost: int) -> str:
    return f"{cost / 1e6:,.1f} ms" if report.meter == "time" else f"{cost:,}"
