"""The asmdiffs report as one page that needs nothing else."""

import itertools
import operator

from spmi.compare.model import Change, Report
from spmi.compare.totals import BUCKET_EDGES
from spmi.listing.align import CONTEXT_LINES
from spmi.report import causes, text, times

# In the order in which report.js unpacks them.
_METHOD_FIELDS = operator.attrgetter(
    "context", "diff_context", "name", "assembly", "tier", "base_bytes", "diff_bytes",
    "approximate", "samples", "cpu_ms",
)  # fmt: skip


def render(report: Report) -> str:
    import jinja2  # slow to import, and absent from Helix work items

    loader = jinja2.PackageLoader("spmi.report", "assets")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    # A change is aligned when its turn comes, as the lines of all would take 100 MB.
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": _runs}
    ranks = {id(method): rank for rank, method in enumerate(report.changes)}
    methods = [
        [order, ranks[id(method)], causes.change_lines(method), method, *_METHOD_FIELDS(method)]
        for order, collection in enumerate(report.collections)
        for method in collection.methods
    ]
    data = {
        "collections": [collection.name for collection in report.collections],
        "commands": [collection.listing_commands for collection in report.collections],
        "methods": methods,
        "contextLines": CONTEXT_LINES,
        "diffs": report.totals().diffs,
        "samples": report.samples,
        "timedSides": [time is not None for time in report.cpu_ms or (None, None)],
    }
    spans = [f"{low}-{high}%" for low, high in itertools.pairwise((0, *BUCKET_EDGES))]
    spans.append(f"{BUCKET_EDGES[-1]}%+")
    labels = [*reversed(spans), "same", *spans]
    kinds = ["smaller"] * len(spans) + ["same"] + ["larger"] * len(spans)
    histograms = [collection.histogram for collection in report.collections]
    counts = [sum(column) for column in zip(*histograms, strict=True)]
    bars = list(zip(counts, labels, kinds, strict=True)) if any(counts) else []
    page = environment.get_template("report.html")
    return page.render(report=report, text=text, causes=causes, times=times, data=data, bars=bars)


def _runs(change: Change) -> list[list[object]] | None:
    """Most lines are on both sides, and come once."""
    if not change.base_listing:
        return None
    return [[*run[:2]] if run.base == run.diff else [*run] for run in change.aligned()]
