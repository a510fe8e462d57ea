"""Reports for a terminal."""

import itertools
import re
from collections.abc import Iterable, Iterator

from spmi.compare.changes import Change
from spmi.compare.model import Report
from spmi.compare.throughput import throughput, unlike_builds
from spmi.compare.totals import GROUPS
from spmi.report import summary, text, times
from spmi.report.causes import NOISE_TITLE, change_lines, more_causes, noise_lines, summaries
from spmi.support.console import printable, table

_PARAMETERS = re.compile(r"\([^()]*\)(?=[^()]*$)")
_METHODS_SHOWN = 5
_NOISE_SHOWN = 3


def render(report: Report) -> str:
    sections = [_labelled(summary.subject_rows(report))]
    if report.kind == "tpdiff":
        sections += _throughput_table(report)
    elif report.kind == "asmdiffs":
        sections += _first_screen(report)
        sections += _size_tables(report) if report.totals().diffs else []
    if report.shown_metrics:
        rows = text.metric_rows(report, report.shown_metrics)
        sections.append(table([text.METRIC_TITLES, *rows]))
    if report.missed_calls:
        sections.append(text.missed_calls(report))
    for title, names in text.name_lists(report).items():
        sections.append(_listed(title, map(_short, names), _METHODS_SHOWN))
    if report.noise_methods:
        sections.append(_listed(NOISE_TITLE, map(printable, noise_lines(report)), _NOISE_SHOWN))
    sections.append(_labelled(text.provenance(report)))
    if report.remedy:
        sections.append(f"{report.remedy}\n  {text.advice(report)}".rstrip())
    return "\n\n".join(filter(None, [*sections, f"Repeat: {report.command}"]))


def _labelled(rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"{label}: {printable(words)}" for label, words in rows)


def _first_screen(report: Report) -> Iterator[str]:
    yield "\n  ".join([text.outcome_line(report), *text.caveats(report)])
    lines = []
    causes = summaries(report)
    shown = causes[: summary.CAUSES_SHOWN]
    for each in shown:
        lines += [f"  {each.sentence}", *(f"    {effect}" for effect in each.effects)]
    if len(causes) > len(shown):
        lines.append(f"  and {more_causes(report, shown)}")
    yield "\n".join(map(printable, ["Causes:", *lines] if lines else []))
    yield "\n".join(map(printable, summary.other_lines(report)))
    yield "\n".join(map(printable, times.time_lines(report)))
    if moves := times.moved_rows(report)[: times.MOVES_SHOWN]:
        rows = [
            f"  {base:>10} -> {diff:>10}  {code:<12}  {_short(name)}"
            for name, code, base, diff in moves
        ]
        yield "\n".join([f"{times.MOVED_TITLE}:", *rows, f"  {times.NO_BENCHMARK}"])
    if benchmarks := times.benchmark_rows(report)[: times.BENCHMARKS_SHOWN]:
        yield table([times.BENCHMARK_TITLES, *benchmarks])


def _listed(title: str, lines: Iterable[str], limit: int) -> str:
    first = list(itertools.islice(lines, limit + 1))
    shown = [*first[:limit], "and more"] if len(first) > limit else first
    return "\n  ".join([f"{title}:", *shown])


def _size_tables(report: Report) -> Iterator[str]:
    rows: list[list[object]] = [["Collection", "", *text.SIZE_TITLES, "Change"]]
    for name, group, totals in text.size_groups(report):
        rows.append([name, group, *text.size_figures(totals), text.signed_bytes(totals)])
    yield table(rows)
    if counts := text.count_totals(report):
        yield counts
    first = text.leaders(report)
    if first:
        yield "\n".join(
            [f"{text.leaders_title(report)}:", *(_method_lines(report, m) for m in first)]
        )
    methods = [method for method in report.changes if not method.is_folded]
    methods = [method for method in methods if all(method is not each for each in first)]
    methods.sort(key=lambda method: -abs(method.delta))
    rankings = {
        "regressions, in bytes": [method for method in methods if method.delta > 0],
        "improvements, in bytes": [method for method in methods if method.delta < 0],
    }
    lead = "Other large" if first else "Largest"
    rankings = {f"{lead} {title}:": ranked for title, ranked in rankings.items()}
    rankings["Changed, with the same size:"] = [method for method in methods if method.delta == 0]
    for title, ranked in rankings.items():
        if ranked:
            yield "\n".join([title, *(_method_lines(report, m) for m in ranked[:_METHODS_SHOWN])])


def _method_lines(report: Report, method: Change) -> str:
    share = f"{times.share_of_samples(report, method):>6} " if report.samples else ""
    change = f"  {share}{method.delta:>+8,} {method.percent:>+8.1f}%  #{method.context:<6} "
    tier = "" if method.tier in ("FullOpts", None) else f" [{method.tier}]"
    reasons = (" " * len(change) + f"  {printable(cause)}" for cause in change_lines(method))
    time = f", {times.time_of(report, method)}" if times.time_of(report, method) else ""
    place = f" ({method.file.rpartition('/')[2]}:{method.line})" if method.file else ""
    return "\n".join([change + _short(method.name) + tier + printable(place) + time, *reasons])


def _short(name: str) -> str:
    """A long name loses its signature first, and then its start."""
    name = printable(name)
    if len(name) > 90:
        name = _PARAMETERS.sub("(...)", name)
    if len(name) > 90:
        name = "..." + name[-87:]
    return name


def _throughput_table(report: Report) -> Iterator[str]:
    rows: list[list[object]] = [["Collection", "", "Base", "Diff", "Change", ""]]
    for collection in report.collections:
        for group in GROUPS:
            if measured := throughput(report, [collection], group):
                mark = "significant" if measured.significant else ""
                costs = [text.cost_text(report, cost) for cost in (measured.base, measured.diff)]
                rows.append([collection.name, group, *costs, text.signed_change(measured), mark])
    if len(rows) > 1:
        yield table(rows)
    if moves := text.cost_rows(report):
        yield table([text.COST_TITLES, *((_short(name), *rest) for name, *rest in moves)])
    yield "\n".join(map(printable, unlike_builds(report)))
