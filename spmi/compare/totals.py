"""The sums of a comparison: of contexts, of the JIT's metrics, and of causes."""

from __future__ import annotations

import bisect
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable

import attrs

from spmi.compare.pairs import BY_THE_CHANGE, CauseKind, Pair
from spmi.dotnet.redeclarations import Redeclaration
from spmi.engines.replay_types import MetricValues
from spmi.mch.header import UNOPTIMIZED_TIERS
from spmi.support.console import percent

_STEPS = 1 << 24  # sums of such steps are exact, and so the same in any order
_FIRST_TIERS = ("Tier0", "InstrumentedTier0")
_WEIGHT_OF_A_CHANGE = 16  # in bytes, as one that keeps its size counts too
FEWEST_HOT_SAMPLES = 5
GROUPS = ("MinOpts", "FullOpts")

# The chart's bars, by the size of a change in percent. Equal sizes have a bar of their own.
BUCKET_EDGES = (1, 2, 5, 10, 20, 50)
BUCKETS = 2 * len(BUCKET_EDGES) + 3


def group_of(tier: str | None) -> str:
    return "MinOpts" if tier in UNOPTIMIZED_TIERS else "FullOpts"


def is_passing(tier: str | None, samples: int | None) -> bool:
    """Whether it is code that tiering soon replaces, and that took no time worth a look."""
    return tier in _FIRST_TIERS and (samples or 0) < FEWEST_HOT_SAMPLES


def bucket(base_bytes: int, diff_bytes: int) -> int:
    middle = BUCKETS // 2
    if base_bytes == diff_bytes:
        return middle
    step = 1 + bisect.bisect(BUCKET_EDGES, percent(abs(diff_bytes - base_bytes), base_bytes))
    return middle + (step if diff_bytes > base_bytes else -step)


def add_fields(total: Totals | Metric, part: Totals | Metric) -> None:
    for name, value in attrs.asdict(part).items():
        setattr(total, name, getattr(total, name) + value)


@attrs.define
class Totals:
    """Sizes count only the contexts that both sides compiled."""

    contexts: int = 0
    compared: int = 0
    approximate: int = 0
    missed: int = 0
    missed_by_base: int = 0
    missed_by_diff: int = 0
    failed: int = 0
    unsure: int = 0
    only_in_base: int = 0
    only_in_diff: int = 0
    ambiguous: int = 0  # variants with no like on the other side
    noisy: int = 0  # set aside, as they differ through the run alone
    diffs: int = 0
    improvements: int = 0
    regressions: int = 0
    base_bytes: int = 0
    diff_bytes: int = 0
    bytes_saved: int = 0
    bytes_added: int = 0

    def add(self, pair: Pair) -> None:
        base, diff = pair.sides
        self.contexts += 1
        if pair.kind in ("same", "renamed", "changed"):
            delta = diff.code_bytes - base.code_bytes if pair.kind == "changed" else 0
            self.compared += 1
            self.approximate += base.approximate or diff.approximate
            self.base_bytes += base.code_bytes
            self.diff_bytes += base.code_bytes + delta
        if pair.kind == "changed":
            self.diffs += 1
            self.improvements += delta < 0
            self.regressions += delta > 0
            self.bytes_saved += max(0, -delta)
            self.bytes_added += max(0, delta)
        elif pair.kind == "missed":
            self.missed += 1
            self.missed_by_base += base.status == "missed"
            self.missed_by_diff += diff.status == "missed"
        elif pair.kind == "unpaired" and pair.lacks != "variant":
            self.only_in_base += pair.diff is None
            self.only_in_diff += pair.base is None
        elif pair.kind not in ("same", "renamed"):
            self.failed += pair.kind == "failed"
            self.unsure += pair.kind == "unsure"
            self.noisy += pair.kind == "noise"
            self.ambiguous += pair.kind == "unpaired"

    @classmethod
    def of(cls, parts: Iterable[Totals]) -> Totals:
        total = cls()
        for part in parts:
            add_fields(total, part)
        return total

    @property
    def delta(self) -> int:
        return self.diff_bytes - self.base_bytes

    @property
    def percent(self) -> float:
        return percent(self.delta, self.base_bytes)

    @property
    def same_size(self) -> int:
        return self.diffs - self.improvements - self.regressions

    @property
    def missed_by_both(self) -> int:
        return self.missed_by_base + self.missed_by_diff - self.missed

    @property
    def unpaired(self) -> int:
        return self.only_in_base + self.only_in_diff + self.ambiguous

    @property
    def missed_percent(self) -> float:
        return percent(self.missed, self.contexts)


@attrs.define
class Metric:
    """Sums over the compared contexts, and what it takes for a geometric mean over the diffs."""

    base: float = 0.0
    diff: float = 0.0
    log_ratios: float = 0.0
    diffs: int = 0

    def add_diff(self, base: float, diff: float) -> None:
        if base != diff:
            self.log_ratios += round(math.log(max(1, diff) / max(1, base)) * _STEPS) / _STEPS
        self.diffs += 1

    @property
    def percent(self) -> float:
        return 100 * (self.diff - self.base) / self.base if self.base else 0.0

    @property
    def geomean_percent(self) -> float:
        return 100 * math.expm1(self.log_ratios / self.diffs) if self.diffs else 0.0


@attrs.define
class MetricSums:
    """Of all metrics at once, as a Checked JIT reports 70 for each compilation."""

    _sums: dict[tuple[str, tuple[str, ...]], list[float]] = attrs.Factory(dict)
    _metrics: dict[str, Metric] = attrs.Factory(lambda: defaultdict(Metric))

    def add(self, base: MetricValues, diff: MetricValues, *, differs: bool) -> None:
        if diff.names != base.names:
            diff = MetricValues(base.names, [diff.get(name, 0) for name in base])
        for key, own in ((("base", base.names), base), (("diff", base.names), diff)):
            sums = self._sums.get(key) or itertools.repeat(0.0)
            self._sums[key] = list(map(operator.add, sums, own.numbers))
        for name, *values in zip(base, base.numbers, diff.numbers, strict=True) if differs else ():
            self._metrics[name].add_diff(*values)

    def by_name(self) -> dict[str, Metric]:
        """Without those that are always zero."""
        metrics = defaultdict(Metric, {name: attrs.evolve(m) for name, m in self._metrics.items()})
        for (side, names), sums in self._sums.items():
            for name, total in zip(names, sums, strict=True):
                setattr(metrics[name], side, getattr(metrics[name], side) + total)
        return {name: each for name, each in sorted(metrics.items()) if each.base or each.diff}


@attrs.frozen(kw_only=True)
class CauseTotal:
    """A change with several causes counts for each."""

    kind: CauseKind
    subject: str
    changes: int
    bytes: int
    samples: int | None = None
    folded: int = 0  # those of its changes that are in passing code, and their bytes
    folded_bytes: int = 0
    shared: int = 0  # those of the others whose methods have an edit of their own, and their bytes
    shared_bytes: int = 0
    has_same_source: bool = False  # an edit of the IL alone, as through a constant or a setting
    file: str | None = None
    line: int | None = None
    redeclaration: Redeclaration | None = None  # of a layout or a declaration, if it is known

    def described_as(self, other: CauseTotal) -> CauseTotal:
        """With what another total of this cause knows of the source."""
        place = attrs.evolve(self, file=other.file, line=other.line)
        return attrs.evolve(
            place, redeclaration=other.redeclaration, has_same_source=other.has_same_source
        )

    @property
    def own(self) -> int:
        return self.changes - self.folded - self.shared

    @property
    def own_bytes(self) -> int:
        return self.bytes - self.folded_bytes - self.shared_bytes

    @property
    def rank(self) -> tuple[object, ...]:
        """The lowest is the weightiest."""
        size = abs(self.own_bytes) + _WEIGHT_OF_A_CHANGE * self.own
        samples = self.samples or 0
        weight = (-samples if samples >= FEWEST_HOT_SAMPLES else 0, -size, -self.changes)
        return self.kind not in BY_THE_CHANGE, *weight, self.kind, self.subject


def summed_causes(totals: Iterable[CauseTotal]) -> list[CauseTotal]:
    """Each cause once, the weightiest first."""
    sums: dict[tuple[str, str], CauseTotal] = {}
    for total in totals:
        if known := sums.get((total.kind, total.subject)):
            samples = None if total.samples is None else total.samples + (known.samples or 0)
            total = attrs.evolve(
                known,
                changes=known.changes + total.changes,
                bytes=known.bytes + total.bytes,
                samples=samples,
                folded=known.folded + total.folded,
                folded_bytes=known.folded_bytes + total.folded_bytes,
                shared=known.shared + total.shared,
                shared_bytes=known.shared_bytes + total.shared_bytes,
            )
        sums[total.kind, total.subject] = total
    return sorted(sums.values(), key=lambda total: total.rank)
