"""Reports for a pull request, with the sections that readers of upstream's know."""

import itertools
from collections.abc import Iterator, Sequence

from spmi.compare.changes import Change
from spmi.compare.model import CollectionReport, Report
from spmi.compare.throughput import throughput, unlike_builds
from spmi.compare.totals import GROUPS, Totals
from spmi.report import causes, paths, summary, text, times
from spmi.report.code_diff import unified
from spmi.support import markup
from spmi.support.console import count
from spmi.support.markup import code, details, escape, fenced, table

_SECTIONS = ("Overall", *GROUPS)
_EXAMPLES = 6  # of each collection
_EXAMPLES_TRIED = 100  # far more than fit
_EXAMPLE_LINES = 250
_NAMES_SHOWN = 20
_CAUSES_LISTED = 30
_SIZE_TITLES = ("Diffs", "Improvements", "Regressions", "Same size", "Bytes saved", "Bytes added")
_TROUBLE_TITLES = ("Approximate", "Missed by base", "Missed by diff", "Unsure", "Failed")
_CUT = "Some parts were left out to fit in one comment. The JSON report has everything."


def render(report: Report, *, short: bool = False) -> str:
    blocks = list(filter(None, _lead(report)))
    if report.kind == "tpdiff":
        blocks += _throughput_sections(report)
    elif report.kind == "asmdiffs" and report.totals().diffs:
        blocks += _leaders(report)
        blocks += _size_sections(report)
    names = report.shown_metrics
    if report.kind == "metricdiff" and not short:
        names = list(report.metrics)
    if names:
        rows = ((escape(name), *figures) for name, *figures in text.metric_rows(report, names))
        blocks.append(table(text.METRIC_TITLES, rows))
    last = [_setup(report)] if short else [_details(report), _setup(report)]
    if report.kind == "asmdiffs" and report.totals().diffs and not (short or report.part):
        room = markup.COMMENT_LIMIT - sum(map(markup.room_for, blocks + last))
        blocks.append(_examples(report, room - 1000))
    return markup.within_limit([*blocks, *last], _CUT)


def _lead(report: Report) -> Iterator[str]:
    yield "\n".join(f"- {label}: {escape(words)}" for label, words in summary.subject_rows(report))
    yield f"**{escape(text.verdict(report))}**"
    if report.kind == "asmdiffs":
        reasons = [f"- {escape(paths.in_words(reason))}" for reason in text.caveats(report)]
        yield "\n".join([text.outcome_line(report), *reasons])
        yield from _causes(report)
        yield "\n".join(f"- {escape(line)}" for line in summary.other_lines(report))
        yield from _times(report)
    yield _bullets(list(map(escape, unlike_builds(report))))
    if report.missed_calls:
        yield escape(text.missed_calls(report))
    if report.remedy:
        yield escape(paths.in_words(report.remedy))
    if report.advice:
        yield fenced(" && ".join(map(paths.in_commands, report.advice)), "sh")
    for title, names in text.name_lists(report).items():
        yield details(title, _bullets(list(map(code, names[: _NAMES_SHOWN + 1]))))
    if report.noise_methods:
        yield details(causes.NOISE_TITLE, _bullets(list(map(code, causes.noise_lines(report)))))
    if report.failures:
        yield details("Failed compilations", fenced(paths.in_words(text.failures(report, 10))))


def _causes(report: Report) -> Iterator[str]:
    items = []
    summaries = causes.summaries(report)
    for each in summaries[:_CAUSES_LISTED]:
        sentence = escape(each.before) + (each.name and code(each.name)) + escape(each.after)
        effects = f"\n  - {escape('; '.join(each.effects))}" if each.effects else ""
        items.append(f"- {sentence}{effects}")
    if items:
        yield "\n".join(["Causes:", *items[: summary.CAUSES_SHOWN]])
    if len(summaries) > _CAUSES_LISTED:
        items.append("- and more")
    if rest := items[summary.CAUSES_SHOWN :]:
        yield details(
            causes.more_causes(report, summaries[: summary.CAUSES_SHOWN]), "\n".join(rest)
        )


def _times(report: Report) -> Iterator[str]:
    if lines := times.time_lines(report):
        yield _bullets(list(map(escape, lines)))
    if moves := times.moved_rows(report)[: times.MOVES_SHOWN]:
        yield f"{times.MOVED_TITLE}:"
        yield table(times.MOVED_TITLES, [(escape(name), *rest) for name, *rest in moves])
        yield times.NO_BENCHMARK
    if benchmarks := times.benchmark_rows(report)[: times.BENCHMARKS_SHOWN]:
        yield table(times.BENCHMARK_TITLES, [list(map(escape, row)) for row in benchmarks])


def _bullets(items: Sequence[str]) -> str:
    shown = [*items[:_NAMES_SHOWN], "and more"] if len(items) > _NAMES_SHOWN else items
    return "\n".join(f"- {item}" for item in shown)


def _leaders(report: Report) -> Iterator[str]:
    rows = []
    for method in text.leaders(report):
        why = escape("; ".join(causes.change_lines(method)))
        heat = filter(None, [times.share_of_samples(report, method), times.time_of(report, method)])
        share = escape(", ".join(heat))
        rows.append((escape(method.name), method.tier or "", share, f"{method.delta:+,}", why))
    if rows:
        yield f"{text.leaders_title(report)}:"
        yield table(("Method", "Tier", "Samples", "Bytes", "Why"), rows)
    if counts := text.count_totals(report):
        yield escape(counts)


def _size_sections(report: Report) -> Iterator[str]:
    for group in _SECTIONS:
        rows = []
        for collection in report.collections:
            totals = collection.totals(group)
            if totals.diffs:
                change = f"{totals.delta:+,}", f"{totals.percent:+.2f}%"
                rows.append((escape(collection.name), totals.base_bytes, *change))
        titles = ("Collection", "Base size (bytes)", "Diff size (bytes)", "Change")
        body = table(titles, rows) if rows else "None of these differ."
        yield details(f"{group} ({report.totals(group).delta:+,} bytes)", body)


def _throughput_sections(report: Report) -> Iterator[str]:
    for group in _SECTIONS:
        rows = []
        for collection in report.collections:
            if measured := throughput(report, [collection], group):
                change = text.signed_change(measured)
                if measured.significant:
                    change = f"**{change}**"
                costs = (text.cost_text(report, cost) for cost in (measured.base, measured.diff))
                rows.append((escape(collection.name), *costs, change))
        if whole := throughput(report, report.collections, group):
            mark = "" if whole.significant else ", not significant"
            titles = ("Collection", "Base", "Diff", "PDIFF")
            yield details(f"{group} ({whole.change.percent:+.2f}%{mark})", table(titles, rows))
    if moves := [(escape(name), *rest) for name, *rest in text.cost_rows(report)]:
        yield details("Methods whose cost moved most", table(text.COST_TITLES, moves))


def _examples(report: Report, room: int) -> str:
    """Each collection gets its best example before any gets its second."""
    chosen = [_choose_examples(report, collection) for collection in report.collections]
    places = [(rank, order) for order, each in enumerate(chosen) for rank in range(len(each))]
    kept: list[list[str]] = [[] for _ in report.collections]
    for rank, order in sorted(places)[:_EXAMPLES_TRIED]:
        block = _example(report.collections[order], chosen[order][rank])
        if markup.room_for(block) <= room:
            kept[order].append(block)
            room -= markup.room_for(block)
    if not any(kept):
        return "No example fits here."
    return details("Example diffs", *itertools.chain(*kept))


def _choose_examples(report: Report, collection: CollectionReport) -> list[Change]:
    listed = [change for change in collection.methods if all(change.listings)]
    return sorted(listed, key=lambda change: change.rank(report.ranking_count))[:_EXAMPLES]


def _example(collection: CollectionReport, method: Change) -> str:
    lines = list(unified(method))
    if len(lines) > _EXAMPLE_LINES:
        lines[_EXAMPLE_LINES:] = [f"... and {count(len(lines) - _EXAMPLE_LINES, 'more line')}"]
    place = method.file and f"{method.file}:{method.line}"
    facts = [place, collection.name, f"context {method.context}", method.tier]
    if method.approximate:
        facts.append("approximate")
    title = f"{method.delta:+,} ({method.percent:+.2f}%) {code(method.name)}"
    body = fenced("\n".join(lines), "diff") if lines else text.SAME_INSTRUCTIONS
    about = [", ".join(fact for fact in facts if fact), *causes.change_lines(method)]
    return details(title, escape("; ".join(about)), body)


def _details(report: Report) -> str:
    size_rows, context_rows = [], []
    for collection in report.collections:
        name, totals = escape(collection.name), collection.totals()
        size_rows.append(_size_row(name, totals))
        compared = [collection.totals(group).compared for group in _SECTIONS]
        unknown = [totals.missed_by_base, totals.missed_by_diff, totals.unsure, totals.failed]
        context_rows.append([name, *compared, totals.approximate, *unknown])
    contexts = table(("Collection", "Compared", *GROUPS, *_TROUBLE_TITLES), context_rows)
    if report.kind != "asmdiffs":
        return details("Details", contexts)
    if len(size_rows) > 1:
        size_rows.append(_size_row("Total", report.totals()))
    return details("Details", table(("Collection", *_SIZE_TITLES), size_rows), contexts)


def _size_row(name: str, totals: Totals) -> list[object]:
    changes = [totals.improvements, totals.regressions, totals.same_size]
    return [name, totals.diffs, *changes, totals.bytes_saved, totals.bytes_added]


def _setup(report: Report) -> str:
    facts = "\n".join(
        f"- {label}: {code(fact)}" for label, fact in text.provenance(report, paths.file_of)
    )
    return details("What was compared", facts, fenced(paths.in_commands(report.command), "sh"))
