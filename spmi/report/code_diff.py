"""The difference between a method's two listings, as text."""

import itertools
from collections.abc import Iterator

from spmi.compare.model import Change
from spmi.listing.align import hunks, in_one_numbering


def unified(change: Change) -> Iterator[str]:
    runs = change.aligned()
    renamed = in_one_numbering(runs)
    has_only_base_heat = change.base_heat and not change.diff_heat
    for hunk in hunks(runs):
        yield "@@"
        for run in hunk:
            if run.is_changed:
                yield from (f"-{renamed(line)}" for line in run.base)
                yield from (f"+{line}" for line in run.diff)
            else:
                lines = map(renamed, run.base) if has_only_base_heat else run.diff
                yield from (f" {line}" for line in lines)


def side_by_side(change: Change, width: int) -> Iterator[str]:
    """A line that is too long for its half goes on in the next."""
    half = max(20, (width - 3) // 2)
    for hunk in hunks(change.aligned()):
        yield "@@"
        for run in hunk:
            for left, right in itertools.zip_longest(run.base, run.diff):
                mark = _mark(left, right) if run.is_changed else " "
                for start in range(0, max(len(left or " "), len(right or " ")), half):
                    before, after = ((line or "")[start : start + half] for line in (left, right))
                    yield f"{before:<{half}} {mark} {after}".rstrip()


def _mark(left: str | None, right: str | None) -> str:
    if left is None:
        return ">"
    return "<" if right is None else "|"
