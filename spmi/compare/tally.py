"""Counts each pair once, and keeps the few that a report names."""

import collections
import heapq
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Self

import attrs

from spmi.compare import rank
from spmi.compare.heat import SampleShare
from spmi.compare.model import (
    BUCKETS,
    GROUPS,
    Change,
    CollectionReport,
    Metric,
    Miss,
    Ranking,
    Totals,
    Unsure,
    bucket,
    group_of,
)
from spmi.compare.pairs import Pair
from spmi.replay.failures import commonest_first

EXAMPLES_KEPT = 200
NAMES_KEPT = 20_000
_KEPT_BETWEEN_CUTS = 20_000


@attrs.define
class Tally:
    """The order of the pairs makes no difference, and its memory does not grow with them."""

    ranking: Ranking
    samples: Mapping[int, SampleShare] | None = None  # by context, if there is a profile
    _groups: dict[str, Totals] = attrs.Factory(lambda: {group: Totals() for group in GROUPS})
    _metrics: dict[str, Metric] = attrs.Factory(lambda: collections.defaultdict(Metric))
    _histogram: list[int] = attrs.Factory(lambda: [0] * BUCKETS)
    _missed_calls: Counter[str] = attrs.Factory(Counter)
    _misses: list[Miss] = attrs.Factory(list)
    _unsure: list[Unsure] = attrs.Factory(list)
    _added: set[str] = attrs.Factory(set)
    _removed: set[str] = attrs.Factory(set)
    _edits: int = 0
    _changes: list[Change] = attrs.Factory(list)
    _uncut: int = 0  # how many were kept since the last cut

    def add_all(self, pairs: Iterable[Pair]) -> Self:
        for pair in pairs:
            self._add(pair)
        return self

    def report(self, about: CollectionReport) -> CollectionReport:
        """`about`, with the counts, and with every change that the ranking could choose."""
        self._cut()
        pairing = about.pairing and attrs.evolve(
            about.pairing,
            added=sorted(self._added),
            removed=sorted(self._removed),
            edits=self._edits,
        )
        metrics = sorted(self._metrics.items())
        return attrs.evolve(
            about,
            groups=self._groups,
            metrics={name: metric for name, metric in metrics if metric.base or metric.diff},
            histogram=self._histogram,
            missed_calls=commonest_first(self._missed_calls),
            misses=self._misses,
            unsure=self._unsure,
            pairing=pairing,
            methods=self._changes,
        )

    def _add(self, pair: Pair) -> None:
        base, diff = pair.sides
        self._groups[group_of(base.tier or diff.tier)].add(pair)
        self._edits += pair.is_edit
        if pair.kind in ("same", "changed"):
            after = diff.all_metrics
            for name, value in base.all_metrics.items():
                self._metrics[name].add(value, after.get(name, 0), pair.kind == "changed")
        if pair.kind != "same":
            self._keep(pair)

    def _keep(self, pair: Pair) -> None:
        base, diff = pair.sides
        if pair.kind == "changed":
            self._histogram[bucket(base.code_bytes, diff.code_bytes)] += 1
            share = None if self.samples is None else self.samples.get(base.number, SampleShare())
            self._changes.append(Change.of(pair, self.ranking.metric, share))
        elif pair.kind == "missed":
            call = diff.detail if diff.status == "missed" else base.detail
            self._missed_calls[call] += 1
            self._misses.append(Miss(context=base.number, name=pair.method.name, call=call))
        elif pair.kind == "unsure":
            self._unsure.append(Unsure(context=base.number, name=pair.method.name))
        elif pair.kind == "unpaired" and pair.lacks == "method":
            (self._removed if pair.base else self._added).add(pair.method.name)
        self._uncut += 1
        if self._uncut == _KEPT_BETWEEN_CUTS:
            self._cut()

    def _cut(self) -> None:
        self._uncut = 0
        self._changes = rank.shortlist(self.ranking, self._changes)
        self._misses = heapq.nsmallest(EXAMPLES_KEPT, self._misses, lambda each: each.context)
        self._unsure = heapq.nsmallest(EXAMPLES_KEPT, self._unsure, lambda each: each.context)
        self._added = set(heapq.nsmallest(NAMES_KEPT, self._added))
        self._removed = set(heapq.nsmallest(NAMES_KEPT, self._removed))
