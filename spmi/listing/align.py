"""Aligns a method's two listings. Every form of report shows the lines that this finds changed."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from spmi.support.both import Both

CONTEXT_LINES = 3
_LABEL = re.compile(r"G_M\d+_IG\d+")
_LARGEST_TABLE = 10**9  # bits, one for each pair of lines


class Stretch(NamedTuple):
    """Neighbouring lines that all changed, or that all did not."""

    is_changed: bool
    base: Sequence[str]
    diff: Sequence[str]


def align(listings: Both[str], shown: Both[list[str]] | None = None) -> list[Stretch]:
    """All of their lines, or those that are to be `shown` in their places."""
    lines = listings.map(str.splitlines)
    # One new block renumbers every label after it, which is no change worth showing.
    keys = listings.map(lambda text: _LABEL.sub("", text).splitlines())
    base, diff = lines if keys.base == keys.diff else keys
    lines = shown or lines
    if len(base) * len(diff) > _LARGEST_TABLE:
        return [Stretch(base != diff, *lines)]
    from rapidfuzz.distance import Indel  # absent from Helix work items, which show no listing

    runs = []
    steps = Indel.opcodes(base, diff)
    for is_changed, group in itertools.groupby(steps, lambda step: step.tag != "equal"):
        first, *rest = group
        last = rest[-1] if rest else first
        before = lines.base[first.src_start : last.src_end]
        runs.append(Stretch(is_changed, before, lines.diff[first.dest_start : last.dest_end]))
    return runs


def in_one_numbering(runs: Sequence[Stretch]) -> Callable[[str], str]:
    """Renames the labels in a line of the base, for showing it among lines of the diff."""
    names = {}
    for run in runs:
        if not run.is_changed:
            for before, after in zip(run.base, run.diff, strict=True):
                if (old := _LABEL.match(before)) and (new := _LABEL.match(after)):
                    names[old[0]] = new[0]
    taken = {label for run in runs for line in run.diff for label in _LABEL.findall(line)}

    def renamed(label: re.Match[str]) -> str:
        return names.get(label[0]) or (f"{label[0]}_base" if label[0] in taken else label[0])

    return lambda line: _LABEL.sub(renamed, line)


def hunks(runs: Sequence[Stretch]) -> Iterator[list[Stretch]]:
    """The changed lines, with a few others around them."""
    hunk: list[Stretch] = []
    for index, run in enumerate(runs):
        is_last = index == len(runs) - 1
        if run.is_changed or (hunk and not is_last and len(run.base) <= 2 * CONTEXT_LINES):
            hunk.append(run)
            continue
        if hunk:
            yield [*hunk, Stretch(False, run.base[:CONTEXT_LINES], run.diff[:CONTEXT_LINES])]
        hunk = (
            []
            if is_last
            else [Stretch(False, run.base[-CONTEXT_LINES:], run.diff[-CONTEXT_LINES:])]
        )
    if hunk:
        yield hunk
