"""Reads the -details file of `superpmi`. Columns move between versions, so it goes by name."""

import csv
import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from spmi.engines.core_root.results import Explanations, detail_of
from spmi.engines.replay_types import Compilation, MetricValues, Status
from spmi.mch.header import UNOPTIMIZED_TIERS

_STATUSES: Mapping[str, Status] = {"Success": "succeeded", "Miss": "missed", "Error": "failed"}
_TIERS = {
    "Tier0": "Tier0",
    "Tier1": "Tier1",
    "Tier1-OSR": "OSR",
    "Instrumented Tier0": "InstrumentedTier0",
    "Instrumented Tier1": "InstrumentedTier1",
}
_NOT_METRICS = {
    "context", "context size", "method full name", "tier name", "minopts", "result",
    "instructions", "size",
}  # fmt: skip
_BLANK = -1  # the column that stands for any which the file lacks


def read_details(path: Path, why: Explanations, sides: int) -> Iterator[tuple[Compilation, ...]]:
    """Raises KeyError, ValueError or csv.Error where the file lacks a column or is damaged."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
        rows = _rows(file)
        titles = next(rows, [])
        columns = {title.lower(): at for at, title in enumerate(titles)}
        optional = (
            columns.get(each, _BLANK) for each in ("method full name", "tier name", "minopts")
        )
        shared = operator.itemgetter(columns["context"], *optional)
        base = _SideColumns(titles, "Base " if sides == 2 else "")
        diff = _SideColumns(titles, "Diff ") if sides == 2 else None
        has_diff = columns["has diff"] if diff else _BLANK
        have_same_metrics = diff is not None and diff.names == base.names
        for row in rows:
            if len(row) != len(titles):
                raise ValueError("a row is cut short")
            row.append("")
            context, name, tier_name, minopts = shared(row)
            number, tier = int(context), _tier(tier_name, minopts)
            facts, cells = base.facts(row), base.metrics(row)
            metrics = MetricValues(base.names, _numbers(cells))
            first = _compilation(number, name, tier, facts, metrics, why)
            if diff is None:
                yield (first,)
                continue
            # In nearly every row, the diff's cells are the base's.
            second, own_facts, own_cells = first, diff.facts(row), diff.metrics(row)
            if own_cells != cells or not have_same_metrics:
                metrics = MetricValues(diff.names, _numbers(own_cells))
            if own_facts != facts or metrics is not first.metrics:
                second = _compilation(number, name, tier, own_facts, metrics, why)
            yield first, second._replace(code_digest=1) if row[has_diff] == "True" else second


def _compilation(
    number: int,
    name: str,
    tier: str,
    facts: Sequence[str],
    metrics: MetricValues,
    why: Explanations,
) -> Compilation:
    result, reported_size, size, instructions = facts
    status = _STATUSES[result]
    return Compilation(
        number,
        status,
        "" if status == "succeeded" else detail_of(number, status, why),
        tier,
        identical=None,
        code_bytes=int(reported_size or 0) or int(size or 0),
        cost=int(instructions or 0),
        metrics=metrics,
        name=name,
    )


def _rows(lines: Iterator[str]) -> Iterator[list[str]]:
    """As `csv.reader` gives them, which is slower and limits a cell's length."""
    for line in lines:
        before, quote, rest = line.rstrip("\r\n").partition('"')
        quoted, _, after = rest.partition('"')
        if not quote:
            if before:
                yield before.split(",")
        elif before.endswith(",") and after.startswith(",") and '"' not in after:
            row = (before + after).split(",")
            row[before.count(",")] = quoted
            yield row
        else:
            yield next(csv.reader(itertools.chain([line], lines)))


@functools.lru_cache(maxsize=64)
def _tier(name: str, minopts: str) -> str:
    tier, is_unoptimized = _TIERS.get(name), minopts == "True"
    if tier and (tier in UNOPTIMIZED_TIERS) == is_unoptimized:
        return tier
    return "MinOpts" if is_unoptimized else "FullOpts"


class _SideColumns:
    """Where one side's cells are. There are millions of rows, with 70 metrics for each side."""

    def __init__(self, titles: Sequence[str], prefix: str) -> None:
        own = {
            title.removeprefix(prefix): at
            for at, title in enumerate(titles)
            if title.startswith(prefix)
        }
        lower = {title.lower(): at for title, at in own.items()}
        metrics = {title: at for title, at in own.items() if title.lower() not in _NOT_METRICS}
        self.names = tuple(map(sys.intern, metrics))
        self.metrics = _getter(list(metrics.values()))
        self.facts = operator.itemgetter(
            lower["result"],
            own.get("ActualCodeBytes", _BLANK),
            lower.get("size", _BLANK),
            lower.get("instructions", _BLANK),
        )


def _getter(columns: Sequence[int]) -> Callable[[list[str]], Sequence[str]]:
    """superpmi spaces a side's metrics evenly, and a slice is the quickest way to them."""
    if not columns:
        return lambda row: ()
    step = columns[1] - columns[0] if len(columns) > 1 else 1
    if step > 0 and columns == list(range(columns[0], columns[-1] + 1, step)):
        return operator.itemgetter(slice(columns[0], columns[-1] + 1, step))
    return operator.itemgetter(*columns)


class _Floats(dict[str, float]):
    """Most cells hold one of a few small numbers, and a look-up is quicker than `float`."""

    __missing__ = staticmethod(float)


_float = _Floats({"": 0.0} | {str(each): float(each) for each in range(4096)}).__getitem__


def _numbers(cells: Sequence[str]) -> list[float]:
    try:
        numbers = list(map(_float, cells))
        if math.isfinite(sum(numbers)):
            return numbers
    except ValueError:
        pass
    return list(map(_finite_or_zero, cells))


def _finite_or_zero(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        return 0
    return number if math.isfinite(number) else 0
