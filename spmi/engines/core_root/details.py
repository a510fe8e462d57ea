"""Reads the -details file of `superpmi`. Columns move between versions, so it goes by name."""

import csv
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
    """Raises KeyError or ValueError where the file lacks a column or is cut short."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file)
        titles = next(rows, [])
        columns = {title.lower(): at for at, title in enumerate(titles)}
        prefixes, parser = ("Base ", "Diff ") if sides == 2 else ("",), _MetricsParser()
        readers = [_SideReader(titles, prefix, parser) for prefix in prefixes]
        optional = (
            columns.get(each, _BLANK) for each in ("method full name", "tier name", "minopts")
        )
        shared = operator.itemgetter(columns["context"], *optional)
        for row in filter(None, rows):
            if len(row) != len(titles):
                raise ValueError("a row is cut short")
            row.append("")
            number, name, tier_name, minopts = shared(row)
            tier = _tier(tier_name, is_unoptimized=minopts == "True")
            yield tuple([each.compilation(row, int(number), name, tier, why) for each in readers])


def _tier(name: str, *, is_unoptimized: bool) -> str:
    tier = _TIERS.get(name)
    if tier and (tier in UNOPTIMIZED_TIERS) == is_unoptimized:
        return tier
    return "MinOpts" if is_unoptimized else "FullOpts"


class _SideReader:
    """Where one side's cells are. There are millions of rows, with 70 metrics for each side."""

    def __init__(self, titles: Sequence[str], prefix: str, parser: "_MetricsParser") -> None:
        self._parser = parser
        own = {
            title.removeprefix(prefix): at
            for at, title in enumerate(titles)
            if title.startswith(prefix)
        }
        lower = {title.lower(): at for title, at in own.items()}
        metrics = {title: at for title, at in own.items() if title.lower() not in _NOT_METRICS}
        has_diff = list(map(str.lower, titles)).index("has diff") if prefix == "Diff " else _BLANK
        size = own.get("ActualCodeBytes", _BLANK)
        self._names = tuple(map(sys.intern, metrics))
        self._metrics: Callable[[list[str]], tuple[str, ...]]
        self._metrics = operator.itemgetter(*metrics.values(), _BLANK, _BLANK)  # so, a tuple
        self._facts = operator.itemgetter(
            lower["result"],
            size,
            lower.get("size", _BLANK),
            lower.get("instructions", _BLANK),
            has_diff,
        )

    def compilation(
        self, row: list[str], number: int, name: str, tier: str, why: Explanations
    ) -> Compilation:
        result, reported_size, size, instructions, has_diff = self._facts(row)
        status = _STATUSES[result]
        return Compilation(
            number,
            status,
            "" if status == "succeeded" else detail_of(number, status, why),
            tier,
            identical=None,
            code_bytes=int(reported_size or 0) or int(size or 0),
            code_digest=has_diff == "True",
            cost=int(instructions or 0),
            metrics=self._parser.parse(self._names, self._metrics(row)),
            name=name,
        )


class _MetricsParser:
    """The diff's cells are mostly the base's, which came just before."""

    _cells: tuple[str, ...] = ()
    _values = MetricValues((), ())

    def parse(self, names: tuple[str, ...], cells: tuple[str, ...]) -> MetricValues:
        if cells != self._cells or names != self._values.names:
            self._cells, self._values = cells, MetricValues(names, list(map(_number, cells[:-2])))
        return self._values


class _Numbers(dict[str, float]):
    """Most cells hold one of a few small numbers, and a look-up is quicker than `float`."""

    def __missing__(self, text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            return 0
        return number if math.isfinite(number) else 0


_number = _Numbers({str(each): float(each) for each in range(4096)}).__getitem__
