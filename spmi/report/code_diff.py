"""The difference between a method's two listings, as text."""

import itertools
from collections.abc import Iterator, Sequence

from spmi.compare.changes import Change
from spmi.listing.align import Stretch, hunks, in_one_numbering
from spmi.listing.lines import Line, Place
from spmi.listing.x64 import INDENT
from spmi.support.console import count, printable

_MINOR = "~"  # before a line that had other registers in the base


def unified(change: Change) -> Iterator[str]:
    stretches = change.aligned()
    renamed = in_one_numbering(stretches)
    has_only_base_heat = change.base_heat and not change.diff_heat
    for hunk in hunks(stretches):
        yield "@@"
        source = _SourceLines()
        for stretch in hunk:
            shown = [("-", stretch.base), ("+", stretch.diff)]
            if not stretch.is_changed:
                share = (stretch.base if has_only_base_heat else stretch.diff)[0].share
                mark = _MINOR if stretch.kind == "minor" else " "
                shown = [(mark, [stretch.diff[0]._replace(share=share)])]
            for mark, lines in shown:
                for line in lines:
                    yield from (
                        mark.replace(_MINOR, " ") + remark for remark in source.before(line)
                    )
                    yield mark + (renamed(line.with_share) if mark == "-" else line.with_share)
    yield from _minor_note(stretches)


def side_by_side(change: Change, width: int) -> Iterator[str]:
    """A line that is too long for its half goes on in the next."""
    half = max(20, (width - 3) // 2)
    stretches = change.aligned()
    for hunk in hunks(stretches):
        yield "@@"
        sources = _SourceLines(), _SourceLines()
        for stretch in hunk:
            for pair in itertools.zip_longest(stretch.base, stretch.diff):
                remarks = (each.before(line) for each, line in zip(sources, pair, strict=True))
                for left, right in itertools.zip_longest(*remarks, fillvalue=""):
                    yield from _columns(left, " ", right, half)
                left, right = (line.with_share if line else "" for line in pair)
                yield from _columns(left, _mark(stretch, *pair), right, half)
    yield from _minor_note(stretches)


def place_text(place: Place) -> str:
    inlinee = f" (inlined {place.inlinee})" if place.inlinee else ""
    return printable(f"{place.brief}{inlinee}  {place.text}".rstrip())


class _SourceLines:
    """A line of the source stands before the first of its instructions."""

    _last: Place | None = None

    def before(self, line: Line | None) -> list[str]:
        if line is None or line.place is None or line.place == self._last:
            return []
        self._last = line.place
        return [f"{INDENT}; {place_text(line.place)}"]


def _minor_note(stretches: Sequence[Stretch]) -> Iterator[str]:
    if minor := sum(len(stretch.diff) for stretch in stretches if stretch.kind == "minor"):
        lines = count(minor, "line")
        yield f"@@ Other registers, frame slots or jump sizes alone ({_MINOR}): {lines}"


def _columns(left: str, mark: str, right: str, half: int) -> Iterator[str]:
    for start in range(0, max(1, len(left), len(right)), half):
        yield f"{left[start : start + half]:<{half}} {mark} {right[start : start + half]}".rstrip()


def _mark(stretch: Stretch, left: Line | None, right: Line | None) -> str:
    if not stretch.is_changed:
        return _MINOR if stretch.kind == "minor" else " "
    if left is None:
        return ">"
    return "<" if right is None else "|"
