"""Decides which of the contexts that compiled alike would also do so in real runs.

A JIT marks a callee that it can never inline, and later compilations of the process inherit the
mark. A recording holds the marks of the JIT that made it, which a changed JIT may not set.
"""

import contextlib
from collections.abc import Iterable, Iterator

import attrs

from spmi.compare.pairs import Pair
from spmi.engines.replay_types import Marks
from spmi.mch.header import UNOPTIMIZED_TIERS, ContextInfo, Trait
from spmi.support.spool import Spool

_NAME_START = 0xFFFFFFFF << 32  # the part of a method's hash that leaves its parameters out


@attrs.define
class MarkLedger:
    """Which marks the two sides agree on, over all the contexts that it is shown."""

    agreed: set[int] = attrs.Factory(set)
    disputed: set[int] = attrs.Factory(set)

    def note(self, base: Marks, diff: Marks) -> None:
        """A side that missed or crashed has not set the marks that it had yet to reach."""
        if base.set or diff.set:
            by_base, by_diff = set(base.set), set(diff.set)
            self.agreed |= by_base & by_diff
            self.disputed |= by_base ^ by_diff

    def decide(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Those that depend on marks come last, as any other context can put those in doubt."""
        with contextlib.closing(Spool[Pair]()) as undecided:
            for pair in pairs:
                if depends_on_marks(pair):
                    undecided.add(pair)
                else:
                    yield pair
            yield from self._decided(undecided)

    def _decided(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """A method whose parameters a context does not know may be any overload."""
        disputed = self.disputed | {method & _NAME_START for method in self.disputed}
        vague = {method for method in self.disputed if method == method & _NAME_START}
        for pair in pairs:
            base, diff = pair.sides
            candidates = {*base.marks.candidates, *diff.marks.candidates}
            is_open = not self.agreed.issuperset([*base.marks.inherited, *diff.marks.inherited])
            is_open = is_open or not disputed.isdisjoint(candidates)
            if vague and not is_open:
                is_open = any(method & _NAME_START in vague for method in candidates)
            yield pair._replace(kind="unsure") if is_open else pair


def depends_on_marks(pair: Pair) -> bool:
    if pair.kind != "same":
        return False
    base, diff = pair.sides
    if base.marks.are_own and diff.marks.are_own:
        return False
    return bool(base.marks.candidates or diff.marks.candidates)


def may_set_marks(context: ContextInfo) -> bool:
    if context.features is None:  # format 1 does not say
        return context.tier not in UNOPTIMIZED_TIERS
    return context.has(Trait.SETS_MARKS)
