"""Each side's sampled time, and which of its differences are more than chance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import attrs

from spmi.support.both import Both

CodeStatus = Literal["changed", "same", "added", "removed"]

# A count of n samples is off by about the root of n, and many methods are tested at once.
_STANDARD_ERRORS = 4
# Equal runs differ by more than that, as a machine's speed depends on what else it does.
_DRIFT = 0.2


@attrs.frozen(kw_only=True)
class SideTime:
    """Of the program without the JIT and the shim. Times are in milliseconds."""

    period: float
    total: float
    outside: Mapping[str, float]  # the part in code that has no context, by where that lies
    has_fixed_duration: bool
    gaps: Sequence[str]

    @property
    def samples(self) -> int:
        return round(self.total / self.period) if self.period else 0


@attrs.frozen(kw_only=True)
class MethodTime:
    """Of all its tiers and variants."""

    name: str
    cpu_ms: Sequence[float]  # the base's and the diff's
    code: CodeStatus


@attrs.frozen(kw_only=True)
class BenchmarkTime:
    """Of one case, without its harness. A side with no samples has zeros."""

    name: str
    cpu_ms: Sequence[float]  # the base's and the diff's
    changed_ms: Sequence[float]  # the part in changed, added and removed methods
    hottest: str | None  # of those methods

    @property
    def rank(self) -> tuple[float, str]:
        return -sum(self.changed_ms) / (sum(self.cpu_ms) or 1), self.name


@attrs.frozen(kw_only=True)
class Times:
    """A side has none if it was not sampled. With one recording, only the base has run."""

    base: SideTime | None
    diff: SideTime | None
    methods: Sequence[MethodTime] = ()  # only if both sides have time; a cap applies
    benchmarks: Sequence[BenchmarkTime] = ()

    @property
    def sides(self) -> Both[SideTime | None]:
        return Both(self.base, self.diff)

    @property
    def gaps(self) -> list[str]:
        return [gap for side in self.sides if side for gap in side.gaps]

    @property
    def compares_shares(self) -> bool:
        """Faster code does more work in a run of fixed duration, and takes as much time."""
        return any(side.has_fixed_duration for side in self.sides if side)

    def move(self, base_ms: float, diff_ms: float) -> float:
        """By how many milliseconds that time has moved. Zero unless it is more than chance."""
        base, diff = self.sides
        if not (base and diff) or self.gaps:
            return 0
        if self.compares_shares and not (base.total and diff.total):
            return 0
        scale = base.total / diff.total if self.compares_shares else 1
        moved = scale * diff_ms - base_ms
        error = math.sqrt(base_ms * base.period + scale**2 * diff_ms * diff.period)
        chance = math.hypot(_STANDARD_ERRORS * error, _DRIFT * max(base_ms, scale * diff_ms))
        return moved if abs(moved) > chance else 0

    def moved_methods(self) -> Iterator[tuple[float, MethodTime]]:
        moves = ((self.move(*method.cpu_ms), method) for method in self.methods)
        return ((moved, method) for moved, method in moves if moved)
