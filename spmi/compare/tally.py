"""Counts each pair once, and keeps the few that a report names."""

import collections
import heapq
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import attrs

from spmi.compare import rank
from spmi.compare.changes import Change, ListedCause, Ranking
from spmi.compare.heat import Weigh
from spmi.compare.model import CollectionReport, Miss, NoisyMethod, Unsure
from spmi.compare.pairs import Cause, Pair
from spmi.compare.totals import (
    BUCKETS,
    GROUPS,
    CauseTotal,
    MetricSums,
    Totals,
    bucket,
    group_of,
    summed_causes,
)
from spmi.mch.names import uninstantiated
from spmi.replay.failures import commonest_first

EXAMPLES_KEPT = 200
NAMES_KEPT = 20_000
_KEPT_BETWEEN_CUTS = 20_000


@attrs.define
class _Sums:
    changes: int = 0
    bytes: int = 0
    samples: int = 0
    folded: int = 0
    folded_bytes: int = 0
    shared: int = 0
    shared_bytes: int = 0


class _Size(NamedTuple):
    is_optimized: bool
    bytes: int


@attrs.define
class Tally:
    """The order of the pairs makes no difference, and only its causes grow with them."""

    ranking: Ranking
    weigh: Weigh | None = None  # if there are samples
    _groups: dict[str, Totals] = attrs.Factory(lambda: {group: Totals() for group in GROUPS})
    _metrics: MetricSums = attrs.Factory(MetricSums)
    _histogram: list[int] = attrs.Factory(lambda: [0] * BUCKETS)
    _missed_calls: Counter[str] = attrs.Factory(Counter)
    _misses: list[Miss] = attrs.Factory(list)
    _unsure: list[Unsure] = attrs.Factory(list)
    _added: dict[str, _Size] = attrs.Factory(dict)
    _removed: dict[str, _Size] = attrs.Factory(dict)
    _perhaps_in_both: set[str] = attrs.Factory(set)
    _restless: int = 0
    _renamed: set[str] = attrs.Factory(set)
    _noise: list[Pair] = attrs.Factory(list)
    _causes: dict[Cause, _Sums] = attrs.Factory(lambda: collections.defaultdict(_Sums))
    _changes: list[Change] = attrs.Factory(list)
    _restless_changes: list[Change] = attrs.Factory(list)  # the whole may yet set these aside
    _uncut: int = 0  # how many were kept since the last cut

    def add_all(self, pairs: Iterable[Pair]) -> None:
        for pair in pairs:
            self._add(pair)

    def report(self, about: CollectionReport) -> CollectionReport:
        """`about`, with the counts, and with every change that the ranking could choose."""
        self._cut()
        pairing = about.pairing and attrs.evolve(
            about.pairing,
            added=sorted(self._added),
            removed=sorted(self._removed),
            added_bytes={name: size.bytes for name, size in self._added.items()},
            removed_bytes={name: size.bytes for name, size in self._removed.items()},
            perhaps_in_both=sorted(self._perhaps_in_both),
            restless=self._restless,
            renamed=sorted(self._renamed),
            noise_methods=list(map(_noisy_method, self._noise)),
        )
        return attrs.evolve(
            about,
            groups=self._groups,
            metrics=self._metrics.by_name(),
            histogram=self._histogram,
            missed_calls=commonest_first(self._missed_calls),
            misses=self._misses,
            unsure=self._unsure,
            pairing=pairing,
            methods=[*self._changes, *self._restless_changes],
            causes=summed_causes(map(self._total, self._causes))[:NAMES_KEPT],
        )

    @property
    def restless(self) -> set[int]:
        """The contexts of those among the report's changes."""
        return {change.context for change in self._restless_changes}

    def _total(self, cause: Cause) -> CauseTotal:
        total = CauseTotal(**cause._asdict(), **attrs.asdict(self._causes[cause]))
        return total if self.weigh else attrs.evolve(total, samples=None)

    def _add(self, pair: Pair) -> None:
        base, diff = pair.sides
        self._groups[group_of(base.tier or diff.tier)].add(pair)
        if pair.kind in ("same", "renamed", "changed"):
            self._metrics.add(base.all_metrics, diff.all_metrics, differs=pair.kind == "changed")
        if pair.kind != "same":
            self._keep(pair)

    def _keep(self, pair: Pair) -> None:
        base, diff = pair.sides
        if pair.kind == "changed":
            self._histogram[bucket(base.code_bytes, diff.code_bytes)] += 1
            weight = self.weigh(pair) if self.weigh else None
            change = Change.of(pair, self.ranking.metric, weight)
            (self._restless_changes if pair.is_restless else self._changes).append(change)
            own_edit = Cause("edit", uninstantiated(change.name))
            for cause in pair.causes:
                sums = self._causes[cause]
                sums.changes += 1
                sums.bytes += change.delta
                sums.samples += change.samples or 0
                if change.is_folded:
                    sums.folded += 1
                    sums.folded_bytes += change.delta
                elif cause.subject != own_edit.subject and own_edit in pair.causes:
                    sums.shared += 1
                    sums.shared_bytes += change.delta
        elif pair.kind == "renamed":
            self._renamed.add(pair.method.name)
        elif pair.kind == "noise":
            self._noise.append(pair)
            self._restless += pair.is_restless
        elif pair.kind == "missed":
            call = diff.detail if diff.status == "missed" else base.detail
            self._missed_calls[call] += 1
            self._misses.append(Miss(context=base.number, name=pair.method.name, call=call))
        elif pair.kind == "unsure":
            self._unsure.append(Unsure(context=base.number, name=pair.method.name))
        elif pair.kind == "unpaired" and pair.lacks == "method":
            sizes = self._removed if pair.base else self._added
            size = _Size(group_of(base.tier) == "FullOpts", base.code_bytes)
            sizes[pair.method.name] = max(size, sizes.get(pair.method.name, size))
            if not pair.is_proven:
                self._perhaps_in_both.add(pair.method.name)
        self._uncut += 1
        if self._uncut == _KEPT_BETWEEN_CUTS:
            self._cut()

    def _cut(self) -> None:
        self._uncut = 0
        self._changes = rank.shortlist(self.ranking, self._changes)
        self._restless_changes = rank.shortlist(self.ranking, self._restless_changes)
        self._misses = heapq.nsmallest(EXAMPLES_KEPT, self._misses, lambda each: each.context)
        self._unsure = heapq.nsmallest(EXAMPLES_KEPT, self._unsure, lambda each: each.context)
        self._added = dict(heapq.nsmallest(NAMES_KEPT, self._added.items()))
        self._removed = dict(heapq.nsmallest(NAMES_KEPT, self._removed.items()))
        self._perhaps_in_both &= {*self._added, *self._removed}
        self._renamed = set(heapq.nsmallest(NAMES_KEPT, self._renamed))
        self._noise = heapq.nsmallest(max(EXAMPLES_KEPT, self.ranking.top), self._noise, _loudness)


def _loudness(pair: Pair) -> tuple[object, ...]:
    """The lowest goes first: code that differs, by how much, and then what one run lacks."""
    base, diff = pair.sides
    is_alone = pair.base is None or pair.diff is None
    return is_alone, -abs(diff.code_bytes - base.code_bytes), pair.method.name, pair.context


def _noisy_method(pair: Pair) -> NoisyMethod:
    causes = [ListedCause(*cause) for cause in pair.causes]
    return NoisyMethod(name=pair.method.name, tier=pair.method.tier, causes=causes)
