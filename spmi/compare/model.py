"""The result of a comparison as plain data. Every form of report is drawn from this alone."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import attrs

from spmi import __version__
from spmi.compare.changes import Change, ListedCause, Ranking
from spmi.compare.instructions import Counts, summed
from spmi.compare.named_profile import method_key
from spmi.compare.times import BenchmarkTime, MethodTime, SideTime, Times
from spmi.compare.totals import (
    CauseTotal,
    Metric,
    Totals,
    add_fields,
    summed_causes,
)
from spmi.mch.source_names import short_name
from spmi.replay.failures import Failure, commonest_first
from spmi.replay.partition import PartitionId

FORMAT_VERSION = 5
PART_FORMAT_VERSION = 6  # a release that knows no partitions would take one for the whole
ReportKind = Literal["asmdiffs", "tpdiff", "metricdiff"]


@attrs.frozen(kw_only=True)
class ComparedJit:
    jit: str
    sha256: str
    options: Mapping[str, str]
    unread_options: Sequence[str] = ()
    compiler: str | None = None  # these two are known only where they bear on a `tpdiff`
    has_native_pgo: bool = False


@attrs.frozen(kw_only=True)
class ComparedRecording:
    """Which collection, exactly."""

    path: str
    sha256: str
    jit_ee_version: str | None
    runtime: str | None
    jit_options: Mapping[str, str]  # those that the user recorded it with
    partial: bool
    may_have_profiles: bool = True
    replayed_by: str | None = None  # for one of two recordings: the SHA-256 of its JIT
    overridden: Sequence[str] = ()  # a sentence for each setting of the program that did not hold
    unrecorded: Sequence[str] = ()  # and one for each process that ran without the shim


@attrs.frozen(kw_only=True)
class Miss:
    context: int
    name: str
    call: str


@attrs.frozen(kw_only=True)
class Unsure:
    context: int
    name: str


@attrs.frozen(kw_only=True)
class NoisyMethod:
    name: str
    tier: str | None
    causes: Sequence[ListedCause]


@attrs.frozen(kw_only=True)
class LoneMethod:
    """One that only one side compiled."""

    name: str
    bytes: int | None  # of its most optimized code
    cpu_ms: float | None


@attrs.frozen(kw_only=True)
class Pairing:
    """What only a comparison of two recordings has."""

    added: Sequence[str] = ()  # methods that the base lacks; a cap applies to all such names
    removed: Sequence[str] = ()
    added_bytes: Mapping[str, int] = attrs.Factory(dict)
    removed_bytes: Mapping[str, int] = attrs.Factory(dict)
    perhaps_in_both: Sequence[str] = ()  # those of them that the other build may have, unused
    renamed: Sequence[str] = ()
    noise_methods: Sequence[NoisyMethod] = ()
    edited: Sequence[str] = ()  # these two are known only if all contexts are compared
    edited_not_run: Sequence[str] = ()
    precompiled: Sequence[str] = ()  # assemblies that differ, and whose code was not compared
    proven: int  # the diffs, and the added and removed methods, that are the change's doing
    restless: int = 0  # the noise that a change may have had a part in
    is_tiered: bool
    has_two_jits: bool  # or one JIT under two sets of settings
    has_two_builds: bool
    has_control: bool


@attrs.frozen(kw_only=True)
class StoredPairs:
    """Those of one partition, as compare/parts.py packs them, and what it knows of marks."""

    blocks: Sequence[str] = ()
    agreed_marks: Sequence[int] = ()
    disputed_marks: Sequence[int] = ()


@attrs.frozen(kw_only=True)
class Cost:
    """Each round's total for both sides."""

    base: Sequence[int]
    diff: Sequence[int]


@attrs.frozen(kw_only=True)
class MethodCost:
    context: int
    name: str = ""
    base: int
    diff: int

    @property
    def delta(self) -> int:
        return self.diff - self.base


@attrs.frozen(kw_only=True)
class CollectionReport:
    name: str
    sources: Sequence[ComparedRecording]  # one, or the base's, the diff's and perhaps the control's
    groups: Mapping[str, Totals] = attrs.Factory(dict)
    missed_calls: Mapping[str, int] = attrs.Factory(dict)
    misses: Sequence[Miss] = ()  # the first few
    unsure: Sequence[Unsure] = ()  # likewise
    marks_checked: bool = False  # otherwise nothing is known of how many are unsure
    pairs: StoredPairs | None = None  # a partition's, unless it is of format version 3
    pairing: Pairing | None = None
    times: Times | None = None
    failures: Sequence[Failure] = ()
    histogram: Sequence[int] = ()
    methods: Sequence[Change] = ()  # in the order of `Change.rank`; a cap applies
    causes: Sequence[CauseTotal] = ()  # likewise
    costs: Mapping[str, Cost] = attrs.Factory(dict)  # by group
    method_costs: Sequence[MethodCost] = ()  # those that rose and fell most
    metrics: Mapping[str, Metric] = attrs.Factory(dict)
    listing_commands: Sequence[str] = ()  # the base's and the diff's, which lack only a context

    def totals(self, group: str = "Overall") -> Totals:
        return Totals.of(self.groups.values()) if group == "Overall" else self.groups[group]

    def lone_methods(self, code: Literal["added", "removed"]) -> list[LoneMethod]:
        if self.pairing is None:
            return []
        names, sizes = self.pairing.added, self.pairing.added_bytes
        if code == "removed":
            names, sizes = self.pairing.removed, self.pairing.removed_bytes
        methods = self.times.methods if self.times and all(self.times.sides) else None
        times: dict[str, float] = defaultdict(float)
        for method in methods or ():
            times[method.name] += sum(method.cpu_ms) if method.code == code else 0
        return [
            LoneMethod(
                name=name, bytes=sizes.get(name), cpu_ms=None if methods is None else times[name]
            )
            for name in names
        ]


@attrs.frozen(kw_only=True)
class PartOfWork:
    """What the report of one partition has beyond a whole one."""

    of: PartitionId
    choice: Ranking
    must_be_same: bool = False  # the join then fails unless the whole is
    tag: str = ""
    folder: str  # its own, which the next two speak of
    remedy: str = ""  # these two hold if the whole leaves something open
    advice: Sequence[str] = ()


@attrs.frozen(kw_only=True)
class Subject:
    """What was compared, in the user's words."""

    base: str
    diff: str
    workload: str


@attrs.frozen(kw_only=True)
class Report:
    kind: ReportKind
    spmi_version: str = __version__
    base: ComparedJit
    diff: ComparedJit
    command: str
    subject: Subject | None = None  # only a report of an earlier release lacks it
    collections: Sequence[CollectionReport]
    meter: str | None = None
    shown_metrics: Sequence[str] = ()
    max_missed_percent: float | None = None
    unpaired_collections: Sequence[str] = ()
    remedy: str = ""  # for what the comparison left open
    advice: Sequence[str] = ()  # the commands that `remedy` speaks of, to be run in turn
    samples: int | None = None  # of the collections, or of the profile that ranks in their place
    is_ranked_by_own_samples: bool = False
    ranking_count: str | None = None  # one of a method's `counts`
    part: PartOfWork | None = None
    is_sum_of_shares: bool = False  # of partitions that carried no pairs

    def totals(self, group: str = "Overall") -> Totals:
        return Totals.of(collection.totals(group) for collection in self.collections)

    @property
    def idle_options(self) -> list[str]:
        """Those that had no effect on any side that was given them."""
        sides = (self.base, self.diff)
        effective = {name for s in sides for name in s.options if name not in s.unread_options}
        unread = dict.fromkeys(name for side in sides for name in side.unread_options)
        return [name for name in unread if name not in effective]

    @property
    def marks_checked(self) -> bool:
        return all(collection.marks_checked for collection in self.collections)

    @property
    def pairings(self) -> list[Pairing]:
        return [collection.pairing for collection in self.collections if collection.pairing]

    def lone_methods(self, code: Literal["added", "removed"]) -> list[LoneMethod]:
        """The hottest first."""
        methods = (
            each for collection in self.collections for each in collection.lone_methods(code)
        )
        return sorted(methods, key=lambda method: -(method.cpu_ms or 0))

    @property
    def renamed(self) -> list[str]:
        return [name for pairing in self.pairings for name in pairing.renamed]

    @property
    def edited_not_run(self) -> list[str]:
        """In any of the collections."""
        lists = [pairing.edited_not_run for pairing in self.pairings]
        return sorted(set.intersection(*map(set, lists))) if lists else []

    @property
    def edited_to_no_effect(self) -> list[str]:
        """Those that were compiled or inlined, and changed no code."""
        totals = self.totals()
        is_open = totals.missed or totals.failed or totals.unsure or totals.ambiguous
        if is_open or len(self.pairings) != 1:
            return []
        (pairing,) = self.pairings
        others = [each.subject for each in self.causes]
        others += [*pairing.edited_not_run, *pairing.added, *pairing.removed]
        known = set(map(short_name, others))
        return [name for name in pairing.edited if short_name(name) not in known]

    @property
    def noise_methods(self) -> list[NoisyMethod]:
        return [method for pairing in self.pairings for method in pairing.noise_methods]

    @property
    def noise(self) -> int | None:
        return self.totals().noisy if self.pairings else None

    @property
    def causes(self) -> list[CauseTotal]:
        return summed_causes(each for collection in self.collections for each in collection.causes)

    @functools.cached_property
    def changes(self) -> Sequence[Change]:
        changes = [change for collection in self.collections for change in collection.methods]
        return sorted(changes, key=lambda change: change.rank(self.ranking_count))

    @property
    def changed_samples(self) -> int | None:
        if self.samples is None:
            return None
        if self.is_ranked_by_own_samples:
            return sum(change.samples or 0 for change in self.changes)
        # All contexts of one name have that name's samples.
        return sum({method_key(each.name): each.samples or 0 for each in self.changes}.values())

    @property
    def times(self) -> list[Times]:
        return [collection.times for collection in self.collections if collection.times]

    @property
    def cpu_ms(self) -> list[float | None] | None:
        return self._summed_times(lambda side: side.total)

    @property
    def cpu_ms_outside(self) -> list[float | None] | None:
        return self._summed_times(lambda side: sum(side.outside.values()))

    def _summed_times(self, part: Callable[[SideTime], float]) -> list[float | None] | None:
        """A side has no sum unless every collection that has samples has some of that side."""
        sides = zip(*(times.sides for times in self.times), strict=True)
        sums = [round(sum(map(part, side)), 3) if all(side) else None for side in sides]
        return sums or None

    @property
    def benchmarks(self) -> list[BenchmarkTime]:
        benchmarks = (each for times in self.times for each in times.benchmarks)
        return sorted(benchmarks, key=lambda benchmark: benchmark.rank)

    @property
    def has_total_moved(self) -> bool:
        base, diff = self.cpu_ms or (None, None)
        if base is None or diff is None or any(times.compares_shares for times in self.times):
            return False
        return all(times.move(base, diff) for times in self.times)

    @property
    def gaps(self) -> list[str]:
        """Why samples are missing."""
        return list(dict.fromkeys(gap for times in self.times for gap in times.gaps))

    @property
    def time_moved(self) -> list[MethodTime]:
        moves = [move for times in self.times for move in times.moved_methods()]
        return [method for _, method in sorted(moves, key=lambda move: -abs(move[0]))]

    @property
    def counts(self) -> Counts:
        """Sums over the changed methods that have them."""
        return summed([change.counts for change in self.changes if change.counts])

    @property
    def missed_calls(self) -> dict[str, int]:
        calls: Counter[str] = Counter()
        for collection in self.collections:
            calls += Counter(collection.missed_calls)
        return commonest_first(calls)

    @property
    def metrics(self) -> dict[str, Metric]:
        totals: dict[str, Metric] = defaultdict(Metric)
        for collection in self.collections:
            for name, metric in collection.metrics.items():
                add_fields(totals[name], metric)
        return dict(totals)

    @property
    def method_costs(self) -> list[MethodCost]:
        """The largest move first."""
        costs = (each for collection in self.collections for each in collection.method_costs)
        return sorted(costs, key=lambda cost: -abs(cost.delta))

    @property
    def failures(self) -> list[Failure]:
        return [failure for collection in self.collections for failure in collection.failures]


def own_samples(collections: Sequence[CollectionReport]) -> int | None:
    sides = [side for each in collections if each.times for side in each.times.sides if side]
    return sum(side.samples for side in sides) if sides else None
