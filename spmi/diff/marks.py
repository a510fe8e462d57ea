"""Decides which of the contexts that compiled alike would also do so in real runs.

A JIT marks a callee that it can never inline, and later compilations of the process inherit the
mark. A recording holds the marks of the JIT that made it, which a changed JIT may not set.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

from spmi.engines.replay_types import Marks, Outcome
from spmi.mch.header import UNOPTIMIZED_TIERS, ContextInfo, Trait

_NAME_START = 0xFFFFFFFF << 32  # the part of a method's hash that leaves its parameters out


class Waiting(NamedTuple):
    """A context that compiled alike. A later one may yet show that its marks are in doubt."""

    number: int
    tier: str | None
    approximate: bool
    code_bytes: int
    data_bytes: int
    gc_bytes: int
    inherited: Sequence[int]
    candidates: Sequence[int]

    @classmethod
    def of(cls, base: Outcome, diff: Outcome) -> "Waiting":
        return cls(
            base.number,
            base.tier,
            base.approximate or diff.approximate,
            base.code_bytes,
            base.data_bytes,
            base.gc_bytes,
            list({*base.marks.inherited, *diff.marks.inherited}),
            list({*base.marks.candidates, *diff.marks.candidates}),
        )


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

    def unsure_among(self, waiting: Iterable[Waiting]) -> Iterator[Waiting]:
        """A method whose parameters a context does not know may be any overload."""
        disputed = self.disputed | {method & _NAME_START for method in self.disputed}
        vague = {method for method in self.disputed if method == method & _NAME_START}
        for context in waiting:
            is_open = not self.agreed.issuperset(context.inherited)
            is_open = is_open or not disputed.isdisjoint(context.candidates)
            if vague and not is_open:
                is_open = any(method & _NAME_START in vague for method in context.candidates)
            if is_open:
                yield context


def can_depend_on_marks(base: Marks, diff: Marks) -> bool:
    if base.are_own and diff.are_own:
        return False
    return bool(base.candidates or diff.candidates)


def may_set_marks(context: ContextInfo) -> bool:
    if context.features is None:  # format 1 does not say
        return context.tier not in UNOPTIMIZED_TIERS
    return bool((context.traits or 0) & Trait.SETS_MARKS)
