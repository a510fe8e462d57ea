"""The sampled time of the two sides, in the words that all forms share."""

from collections.abc import Iterator, Sequence

from spmi.compare.changes import Change
from spmi.compare.hot_paths import changed_path
from spmi.compare.model import Report
from spmi.compare.times import BenchmarkTime, Times
from spmi.mch.source_names import short_name
from spmi.support.console import count, percent

MOVED_TITLE = "Where time moved"
MOVED_TITLES = ("Method", "Code", "Base", "Diff")
MOVES_SHOWN = 10
BENCHMARKS_TITLE = "Heat of each benchmark"
BENCHMARK_TITLES = ("Benchmark", "Time in changed code", "Hottest change")
BENCHMARKS_SHOWN = 20
_OUTSIDE = {
    "precompiled": "precompiled code and stubs",
    "runtime": "the runtime and its GC",
    "native": "other native code",
    "unkept": "contexts that were left out",
}
NO_BENCHMARK = "These are samples of one run of each side. For a benchmark, use `spmi bench`."
_BY_NAME = "The profile is matched by name, so overloads, instantiations and tiers share a figure."


def time_lines(report: Report) -> list[str]:
    """The totals, what they include, and what is missing from them."""
    lines = [] if report.samples is None or report.is_ranked_by_own_samples else [_BY_NAME]
    cpu_ms, outside = report.cpu_ms, report.cpu_ms_outside
    if cpu_ms and outside and any(cpu_ms):
        lines.append(f"CPU time without the JIT: {both_times(cpu_ms)}{_total_move(report)}")
        if any(outside):
            lines.append(f"Of that, not compared: {both_times(outside)}, in {_places(report)}")
    return lines + [f"Some time is missing: {gap}." for gap in report.gaps]


def headline(report: Report) -> str:
    """Empty unless the whole time has moved."""
    base, diff = report.cpu_ms or (None, None)
    if base is None or diff is None or not report.has_total_moved:
        return ""
    return (
        f"the CPU time {'fell' if diff < base else 'rose'} from {base:,.0f} to {milliseconds(diff)}"
    )


def _total_move(report: Report) -> str:
    base, diff = report.cpu_ms or (None, None)
    if base is None or diff is None or any(times.gaps for times in report.times):
        return ""
    if any(times.compares_shares for times in report.times):
        return ", in runs of a fixed duration, so only shares are compared"
    if not report.has_total_moved:
        return ", which one run of each side cannot tell apart"
    ratio = max(base, diff) / max(1, min(base, diff))
    return f", {ratio:.1f} times as {'fast' if diff < base else 'slow'}"


def _places(report: Report) -> str:
    totals = dict.fromkeys(_OUTSIDE, 0.0)
    for side in (side for times in report.times for side in times.sides if side):
        for place in totals:
            totals[place] += side.outside.get(place, 0)
    whole = sum(totals.values())
    ranked = sorted(totals.items(), key=lambda entry: -entry[1])
    shares = ((_OUTSIDE[place], 100 * time / whole) for place, time in ranked if time)
    return ", ".join(f"{place} ({share:.0f}%)" for place, share in shares if share >= 0.5)


def moved_rows(report: Report) -> list[tuple[str, ...]]:
    """The largest move first. Code that was not compared has rows too."""
    moves = [move for times in report.times for move in _moves(times)]
    return [row for _, row in sorted(moves, key=lambda move: -abs(move[0]))]


def _moves(times: Times) -> Iterator[tuple[float, tuple[str, ...]]]:
    base, diff = times.sides
    if not (base and diff):
        return

    def cells(cpu_ms: Sequence[float]) -> list[str]:
        if not times.compares_shares:
            return list(map(milliseconds, cpu_ms))
        return [
            f"{100 * ms / side.total:.1f}%" for ms, side in zip(cpu_ms, (base, diff), strict=True)
        ]

    for moved, method in times.moved_methods():
        yield moved, (method.name, method.code, *cells(method.cpu_ms))
    for place, name in _OUTSIDE.items():
        cpu_ms = [side.outside.get(place, 0) for side in (base, diff)]
        if moved := times.move(*cpu_ms):
            yield moved, (name, "not compared", *cells(cpu_ms))


def benchmark_rows(report: Report) -> list[tuple[str, ...]]:
    """Those that spend most in changed code come first."""

    def shares(benchmark: BenchmarkTime) -> str:
        sides = zip(benchmark.changed_ms, benchmark.cpu_ms, strict=True)
        return " -> ".join(f"{100 * changed / whole:.0f}%" for changed, whole in sides if whole)

    return [
        (each.name, shares(each) or "no samples", short_name(each.hottest or ""))
        for each in report.benchmarks
    ]


def milliseconds(time: float) -> str:
    return f"{time:,.0f} ms"


def both_times(cpu_ms: Sequence[float | None]) -> str:
    base, diff = cpu_ms
    if base is None:
        return f"{milliseconds(diff or 0)} in the diff"
    return milliseconds(base) if diff is None else f"{base:,.0f} -> {milliseconds(diff)}"


def time_of(report: Report, change: Change) -> str:
    if not (change.cpu_ms and change.samples and report.cpu_ms):
        return ""
    (base, diff), (base_total, diff_total) = change.cpu_ms, report.cpu_ms
    if not (base_total and diff_total and any(times.compares_shares for times in report.times)):
        return both_times(change.cpu_ms)
    return f"{100 * (base or 0) / base_total:.1f}% -> {100 * (diff or 0) / diff_total:.1f}%"


def share_of_samples(report: Report, change: Change) -> str:
    has_share = change.samples and report.samples
    return f"{percent(change.samples or 0, report.samples or 0):.1f}%" if has_share else ""


def path_line(change: Change) -> str:
    path = changed_path(change)
    blocks = f"{change.changed_samples or 0:,} of its {count(change.placed_samples, 'sample')}"
    lines = {
        "hot": f"the changed instructions are hot: their blocks have {blocks}",
        "warm": f"the blocks with changed instructions have {blocks}",
        "cold": f"the changed instructions lie on a cold path, with {blocks}",
    }
    return lines[path] if path else ""
