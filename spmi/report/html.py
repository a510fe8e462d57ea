"""The asmdiffs report as one page that needs nothing else."""

import base64
import itertools
import json
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence

from spmi.compare.changes import Change
from spmi.compare.model import Report
from spmi.compare.totals import BUCKET_EDGES
from spmi.listing.align import CONTEXT_LINES, HOT_PERCENT
from spmi.listing.lines import Line
from spmi.mch.source_names import short_name
from spmi.profiles.packed import gzipped
from spmi.report import causes, summary, text, times
from spmi.report.code_diff import place_text

# In the order in which report.js unpacks them.
_METHOD_FIELDS = operator.attrgetter(
    "context", "diff_context", "name", "assembly", "tier", "base_bytes", "diff_bytes",
    "approximate", "samples", "cpu_ms", "file", "line", "is_folded",
)  # fmt: skip
_CHANGES_IN_A_BLOCK = 100  # the page unpacks a block when one of its listings is opened


def render(report: Report) -> str:
    import jinja2  # slow to import, and absent from Helix work items

    loader = jinja2.PackageLoader("spmi.report", "assets")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    summaries = causes.summaries(report)
    listed = [change for change in report.changes if change.base_listing]
    data = {
        "collections": [collection.name for collection in report.collections],
        "commands": [collection.listing_commands for collection in report.collections],
        "methods": list(_methods(report, listed, summaries)),
        "blockSize": _CHANGES_IN_A_BLOCK,
        "contextLines": CONTEXT_LINES,
        "hotPercent": HOT_PERCENT,
        "diffs": report.totals().diffs,
        "samples": report.samples,
        "timedSides": [time is not None for time in report.cpu_ms or (None, None)],
    }
    starts = range(0, len(listed), _CHANGES_IN_A_BLOCK)
    blocks = (_packed(listed[start : start + _CHANGES_IN_A_BLOCK]) for start in starts)
    words = {"text": text, "causes": causes, "summary": summary, "times": times}
    page = environment.get_template("report.html")
    return page.render(
        words, report=report, summaries=summaries, data=data, blocks=blocks, bars=_bars(report)
    )


def _methods(
    report: Report, listed: Sequence[Change], summaries: Sequence[causes.CauseSummary]
) -> Iterator[list[object]]:
    ranks = {id(method): rank for rank, method in enumerate(report.changes)}
    positions = {id(method): at for at, method in enumerate(listed)}
    numbers = {
        (cause.kind, cause.subject): at
        for at, each in enumerate(summaries)
        for cause in each.causes
    }
    slower = {each.name for each in report.time_moved if each.cpu_ms[1] > each.cpu_ms[0]}
    for order, collection in enumerate(report.collections):
        for method in collection.methods:
            own = [numbers.get((cause.kind, cause.subject)) for cause in method.causes]
            about = [order, ranks[id(method)], positions.get(id(method)), short_name(method.name)]
            is_regression = method.delta > 0 or method.name in slower
            yield [*about, causes.change_lines(method), own, is_regression, *_METHOD_FIELDS(method)]


def _packed(changes: Sequence[Change]) -> str:
    """Most texts come many times, so a line is its number in one table of them."""
    texts: dict[str, int] = defaultdict(lambda: len(texts))

    def line(each: Line) -> object:
        if not (each.share or each.place):
            return texts[each.text]
        place = texts[place_text(each.place)] if each.place else None
        return [texts[each.text], place, round(each.share, 1)]

    def stretches(change: Change) -> Iterator[list[object]]:
        for stretch in change.aligned():
            base, diff = [*map(line, stretch.base)], [*map(line, stretch.diff)]
            yield [stretch.kind, base] if base == diff else [stretch.kind, base, diff]

    listings = [list(stretches(change)) for change in changes]
    data = json.dumps([list(texts), listings], separators=(",", ":")).encode()
    return base64.b64encode(gzipped(data)).decode()


def _bars(report: Report) -> list[tuple[int, str, str]]:
    spans = [f"{low}-{high}%" for low, high in itertools.pairwise((0, *BUCKET_EDGES))]
    spans.append(f"{BUCKET_EDGES[-1]}%+")
    labels = [*reversed(spans), "same", *spans]
    kinds = ["smaller"] * len(spans) + ["same"] + ["larger"] * len(spans)
    histograms = [collection.histogram for collection in report.collections]
    counts = [sum(column) for column in zip(*histograms, strict=True)]
    return list(zip(counts, labels, kinds, strict=True)) if any(counts) else []
