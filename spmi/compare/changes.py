"""A changed context as a report lists it, and the order of such changes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs

from spmi.compare.heat import Weight
from spmi.compare.pairs import CauseKind, Identity, Pair
from spmi.compare.totals import (
    FEWEST_HOT_SAMPLES,
    is_passing,
)
from spmi.listing.align import Stretch, align
from spmi.listing.lines import LineHeat, LinePlaces, Place, lines_of
from spmi.listing.x64_counts import COUNTS
from spmi.support.both import Both
from spmi.support.console import percent


@attrs.frozen
class ListedCause:
    kind: CauseKind
    subject: str


@attrs.frozen(kw_only=True)
class Callees:
    added: Sequence[str]
    removed: Sequence[str]


@attrs.frozen(kw_only=True)
class Change:
    """A context whose code changed. Only the top ones have listings."""

    context: int
    diff_context: int  # another only where two collections are compared
    name: str
    tier: str | None
    base_bytes: int
    diff_bytes: int
    approximate: bool
    score: int = 0  # the change in the metric that ranks, in millionths
    assembly: str | None = None
    file: str | None = None  # where the method starts, in the diff
    line: int | None = None
    il_changed: bool | None = None
    causes: Sequence[ListedCause] = ()  # empty only in a report of format 4 or earlier
    samples: int | None = None  # of both sides
    cpu_ms: Sequence[float | None] | None = None  # the base's and the diff's
    inlined: Callees | None = None
    called: Callees | None = None  # helpers too
    counts: Mapping[str, Sequence[int]] | None = None  # the base's and the diff's
    loop_counts: Mapping[str, Sequence[int]] | None = None  # if either has a loop
    why: Sequence[str] = ()
    base_listing: str | None = None
    diff_listing: str | None = None
    base_heat: LineHeat = ()  # in those listings
    diff_heat: LineHeat = ()
    changed_samples: int | None = None  # those of them in the blocks that changed
    places: Sequence[Place] = ()  # in the source, of the instructions of both listings
    base_places: LinePlaces = ()
    diff_places: LinePlaces = ()

    @classmethod
    def of(cls, pair: Pair, metric: str | None, weight: Weight | None) -> Change:
        base, diff = pair.sides
        moved = diff.all_metrics.get(metric, 0) - base.all_metrics.get(metric, 0) if metric else 0
        return cls(
            context=base.number,
            diff_context=diff.number,
            name=pair.method.name or f"context {base.number}",
            assembly=pair.method.assembly,
            tier=pair.method.tier or base.tier,
            base_bytes=base.code_bytes,
            diff_bytes=diff.code_bytes,
            approximate=base.approximate or diff.approximate,
            score=round(1e6 * moved),
            il_changed=pair.il_changed,
            causes=[ListedCause(*cause) for cause in pair.causes],
            samples=weight.samples if weight else None,
            cpu_ms=weight.cpu_ms if weight else None,
        )

    def named(self, method: Identity) -> Change:
        name = method.name or self.name
        return attrs.evolve(self, name=name, assembly=method.assembly, tier=method.tier)

    @property
    def is_folded(self) -> bool:
        return is_passing(self.tier, self.samples)

    def rank(self, count: str | None) -> tuple[int, bool, int, int]:
        """The lowest goes first: by that count's move, the unfolded, by samples, by size."""
        base, diff = (self.counts or {}).get(count or "", (0, 0))
        return -abs(diff - base), self.is_folded, -(self.samples or 0), -abs(self.delta)

    def leads(self, count: str | None) -> bool:
        """Whether that count, or with none a profile, puts it ahead of the merely large."""
        moved, is_folded, samples, _ = self.rank(count)
        return bool(moved if count else samples and not is_folded)

    @property
    def listings(self) -> Both[str]:
        return Both(self.base_listing or "", self.diff_listing or "")

    @property
    def line_heat(self) -> Both[LineHeat]:
        return Both(self.base_heat, self.diff_heat)

    @property
    def placed_samples(self) -> int:
        """Those whose instruction is known."""
        return sum(count for side in self.line_heat for _, count in side)

    def aligned(self) -> list[Stretch]:
        """Its listings, with the heat and the source of each instruction."""
        heat: Both[LineHeat] = (
            self.line_heat if self.placed_samples >= FEWEST_HOT_SAMPLES else Both((), ())
        )
        base = lines_of(self.listings.base, heat.base, self.base_places, self.places)
        diff = lines_of(self.listings.diff, heat.diff, self.diff_places, self.places)
        return align(Both(base, diff))

    @property
    def delta(self) -> int:
        return self.diff_bytes - self.base_bytes

    @property
    def percent(self) -> float:
        return percent(self.delta, self.base_bytes)


@attrs.frozen(kw_only=True)
class Ranking:
    """Which of the changes a report lists, and which of those get a listing."""

    top: int  # listings in files, for each collection
    limit: int  # changes, for each collection
    listed: int = 0  # of the first changes, so many have their listings in the report
    metric: str | None = None  # one that the JIT reports, or a count of the listings

    @property
    def count(self) -> str | None:
        return self.metric if self.metric in COUNTS else None
