"""Which of some edited method bodies became which."""

import difflib
import itertools
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

Body = Sequence[Hashable]

_LEAST_LIKENESS = 0.5
_LONGEST = 2000  # the time that a comparison takes can grow with the square of this
_MOST_PAIRS = 50_000  # beyond so many, only bodies in nearly the same place are compared


class _Chain(NamedTuple):
    likeness: float = 0  # in all
    last: tuple[int, int] = (0, 0)
    earlier: "_Chain | None" = None


def stretches_of(
    base: Sequence[Hashable], diff: Sequence[Hashable]
) -> Iterator[tuple[slice, slice, bool]]:
    """Both, in stretches that are equal or not. Equal ends go first, as difflib is quadratic."""
    head = _equal_at_the_start(base, diff)
    tail = _equal_at_the_start(base[head:][::-1], diff[head:][::-1])
    base_end, diff_end = len(base) - tail, len(diff) - tail
    yield slice(head), slice(head), True
    matcher = difflib.SequenceMatcher(None, base[head:base_end], diff[head:diff_end], False)
    for kind, *bounds in matcher.get_opcodes():
        base_start, base_stop, diff_start, diff_stop = (head + bound for bound in bounds)
        yield slice(base_start, base_stop), slice(diff_start, diff_stop), kind == "equal"
    yield slice(base_end, None), slice(diff_end, None), True


def _equal_at_the_start(base: Sequence[Hashable], diff: Sequence[Hashable]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, base, diff)))


def most_alike(base: Sequence[Body], diff: Sequence[Body]) -> list[tuple[int, int]]:
    """The places of the pairs that are most alike in all, of those that keep both orders."""
    surplus = len(diff) - len(base)
    slack = (_MOST_PAIRS // max(1, len(base)) - abs(surplus)) // 2
    if slack < 0:
        return []
    above: dict[int, _Chain] = defaultdict(_Chain)
    for row, before in enumerate(base):
        best: dict[int, _Chain] = defaultdict(_Chain)
        first, last = row + min(0, surplus) - slack, row + max(0, surplus) + slack
        for column in range(max(0, first), min(len(diff), last + 1)):
            without = above[column - 1]
            choices = [best[column - 1], above[column], without]
            if (likeness := _likeness(before, diff[column])) >= _LEAST_LIKENESS:
                choices.append(_Chain(without.likeness + likeness, (row, column), without))
            best[column] = max(choices, key=lambda chain: chain.likeness)
        above = best
    chain, pairs = above[len(diff) - 1], []
    while chain.earlier is not None:
        pairs.append(chain.last)
        chain = chain.earlier
    return pairs[::-1]


def _likeness(before: Body, after: Body) -> float:
    matcher = difflib.SequenceMatcher(None, before[:_LONGEST], after[:_LONGEST], False)
    return matcher.ratio() if matcher.quick_ratio() >= _LEAST_LIKENESS else 0.0
