"""Which of some edited method bodies became which."""

import difflib
from collections.abc import Hashable, Sequence

Body = Sequence[Hashable]

_LEAST_LIKENESS = 0.5
_LONGEST = 2000  # the time that a comparison takes can grow with the square of this


def most_alike(base: Sequence[Body], diff: Sequence[Body]) -> list[tuple[int, int]]:
    """The places of the pairs that are most alike in all, of those that keep both orders."""
    nothing: tuple[float, list[tuple[int, int]]] = (0.0, [])
    above = [nothing] * (len(diff) + 1)
    for row, before in enumerate(base):
        best = [nothing]
        for column, after in enumerate(diff):
            likeness = _likeness(before, after)
            total, pairs = above[column]
            with_it = (total + likeness, [*pairs, (row, column)])
            choices = [best[-1], above[column + 1]]
            choices += [with_it] if likeness >= _LEAST_LIKENESS else []
            best.append(max(choices, key=lambda choice: choice[0]))
        above = best
    return above[-1][1]


def _likeness(before: Body, after: Body) -> float:
    matcher = difflib.SequenceMatcher(None, before[:_LONGEST], after[:_LONGEST], False)
    return matcher.ratio() if matcher.quick_ratio() >= _LEAST_LIKENESS else 0.0
