"""Counts what is the same, what differs, and what could not be compared."""

from __future__ import annotations

import collections
import heapq
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import attrs

from spmi.diff.marks import Waiting
from spmi.diff.replay import Failure, check_error_limit, failure
from spmi.diff.report.model import GROUPS, Metric, OpenMarks, Pairing, Totals
from spmi.diff.sides import Pair
from spmi.engines.replay_types import Outcome
from spmi.mch.header import UNOPTIMIZED_TIERS

EXAMPLES_KEPT = 200
_UNKNOWN = -1


class Changed(NamedTuple):
    context: int
    diff_context: int
    base_bytes: int
    diff_bytes: int
    approximate: int
    score: int  # the change in the metric that ranks, in millionths
    edited: int

    @property
    def delta(self) -> int:
        return self.diff_bytes - self.base_bytes

    @property
    def il_changed(self) -> bool | None:
        return None if self.edited == _UNKNOWN else bool(self.edited)


class Examples:
    """Keeps the contexts with the lowest numbers, in whatever order they come."""

    def __init__(self) -> None:
        self._notes: dict[int, str] = {}

    def add(self, number: int, note: str) -> None:
        self._notes[number] = note
        if len(self._notes) > 8 * EXAMPLES_KEPT:
            self._notes = self.first()

    def first(self) -> dict[int, str]:
        return dict(heapq.nsmallest(EXAMPLES_KEPT, self._notes.items()))


@attrs.define
class Comparison:
    pair: Pair
    ranking: str | None = None  # a metric
    metrics: dict[str, Metric] = attrs.Factory(lambda: collections.defaultdict(Metric))
    groups: dict[str, Totals] = attrs.Factory(lambda: {group: Totals() for group in GROUPS})
    compared: dict[str, array[int]] = attrs.Factory(lambda: {group: array("q") for group in GROUPS})
    missed_calls: Counter[str] = attrs.Factory(Counter)
    misses: Examples = attrs.Factory(Examples)  # each with its call
    unsure: Examples = attrs.Factory(Examples)
    open_marks: OpenMarks | None = None
    failures: list[Failure] = attrs.Factory(list)
    marks_checked: bool = False
    pairing: Pairing | None = None
    _changes: array[int] = attrs.Factory(lambda: array("q"))  # flat, as there can be millions

    def changes(self) -> Iterator[Changed]:
        size = len(Changed._fields)
        for start in range(0, len(self._changes), size):
            yield Changed(*self._changes[start : start + size])

    def count(self, tier: str | None) -> Totals:
        """Counts one more context, and returns the totals of its group."""
        totals = self.groups[group_of(tier)]
        totals.contexts += 1
        return totals

    def add_unsure(self, base: Outcome) -> None:
        self.count(base.tier).unsure += 1
        self.unsure.add(base.number, "")

    def take_back(self, contexts: Iterable[Waiting]) -> None:
        """They were counted as compared, and have turned out to be unsure."""
        taken = set()
        for context in contexts:
            set_apart(context, self.groups, self.metrics)
            self.unsure.add(context.number, "")
            taken.add(context.number)
        for group, numbers in self.compared.items():
            self.compared[group] = array("q", (each for each in numbers if each not in taken))

    def add(self, base: Outcome, diff: Outcome, il_changed: bool | None = False) -> None:
        tier = base.tier or diff.tier
        totals = self.count(tier)
        if base.status == diff.status == "succeeded":
            self.compared[group_of(tier)].append(base.number)
            self._add_compared(totals, base, diff, il_changed)
        elif "failed" in (base.status, diff.status):
            totals.failed += 1
            for side, outcome in ((self.pair.base, base), (self.pair.diff, diff)):
                if outcome.status == "failed":
                    self.failures.append(failure(side.collection, outcome, side.setup))
            check_error_limit(self.failures, self.pair.base.setup)
        else:
            totals.missed += 1
            totals.missed_by_base += base.status == "missed"
            totals.missed_by_diff += diff.status == "missed"
            call = diff.detail if diff.status == "missed" else base.detail
            self.missed_calls[call] += 1
            self.misses.add(base.number, call)

    def _add_compared(
        self, totals: Totals, base: Outcome, diff: Outcome, il_changed: bool | None
    ) -> None:
        approximate = base.approximate or diff.approximate
        differs = not are_alike(base, diff)
        delta = diff.code_bytes - base.code_bytes if differs else 0
        totals.compared += 1
        totals.approximate += approximate
        totals.base_bytes += base.code_bytes
        totals.diff_bytes += base.code_bytes + delta
        before, after = _metrics(base), _metrics(diff)
        for name, value in before.items():
            self.metrics[name].add(value, after.get(name, 0), differs)
        if differs:
            totals.diffs += 1
            totals.improvements += delta < 0
            totals.regressions += delta > 0
            totals.bytes_saved += max(0, -delta)
            totals.bytes_added += max(0, delta)
            ranking = self.ranking or ""
            score = round(1e6 * (after.get(ranking, 0) - before.get(ranking, 0)))
            edited = _UNKNOWN if il_changed is None else il_changed
            sizes = (base.code_bytes, diff.code_bytes)
            self._changes.extend((base.number, diff.number, *sizes, approximate, score, edited))


def set_apart(
    context: Waiting, groups: Mapping[str, Totals], metrics: Mapping[str, Metric]
) -> None:
    """It was counted as compared, and has turned out to be unsure."""
    totals = groups[group_of(context.tier)]
    totals.unsure += 1
    totals.compared -= 1
    totals.approximate -= context.approximate
    totals.base_bytes -= context.code_bytes
    totals.diff_bytes -= context.code_bytes
    for name, size in _sizes(context).items():
        if size:
            metrics[name].add(-size, -size, differs=False)


def are_alike(base: Outcome, diff: Outcome) -> bool:
    return base.status == diff.status == "succeeded" and base.code_digest == diff.code_digest


def _metrics(outcome: Outcome) -> Mapping[str, float]:
    """A release JIT reports none, but its sizes are known, and get a Checked JIT's names."""
    return _sizes(outcome) if outcome.metrics is None else outcome.metrics


def _sizes(outcome: Outcome | Waiting) -> Mapping[str, float]:
    return {
        "ActualCodeBytes": outcome.code_bytes,
        "ReadOnlyDataBytes": outcome.data_bytes,
        "GCInfoBytes": outcome.gc_bytes,
    }


def group_of(tier: str | None) -> str:
    return "MinOpts" if tier in UNOPTIMIZED_TIERS else "FullOpts"
