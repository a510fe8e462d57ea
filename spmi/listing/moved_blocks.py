"""Puts the blocks of one listing into the order that their partners have in another."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spmi.listing import x64
from spmi.support.both import Both

_FEWEST_INSTRUCTIONS = 3  # a shorter block is like too many others to be known by itself
_LEAST_LIKENESS = 0.6
_MOST_COMPARED = 250_000  # pairs of blocks

_Block = tuple[str, ...]  # the keys of its instructions, but for jumps, which follow the order


class Reordered(NamedTuple):
    lines: list[int]  # the base's, by their indexes
    moved_labels: set[int]


def reordered(keys: Both[Sequence[str]]) -> Reordered:
    """`keys` stand for the lines. A block with no partner stays behind the one before it."""
    spans = keys.map(lambda side: list(_spans(side)))
    blocks = Both(
        *([_block(side, span) for span in own] for side, own in zip(keys, spans, strict=True))
    )
    partners = _equal_partners(blocks)
    _add_neighbours(blocks, partners)
    _add_similar(blocks, partners)
    places = list(
        itertools.accumulate(range(len(spans.base)), lambda last, at: partners.get(at, last))
    )
    order = sorted(range(len(spans.base)), key=lambda at: places[at])
    in_place = _longest_rising(sorted(partners.items()))
    moved = partners.keys() - in_place
    # Of several that moved together, the first stands for all.
    firsts = [at for at in moved if at - 1 not in moved or partners[at - 1] != partners[at] - 1]
    lines = [index for at in order for index in spans.base[at]]
    return Reordered(lines, {spans.base[at].start for at in firsts})


def _spans(keys: Sequence[str]) -> Iterator[range]:
    """The remarks at the top, each block, and the data and remarks at the end."""
    labels = [index for index, key in enumerate(keys) if key.startswith(":")]
    code = (index for index in reversed(range(len(keys))) if x64.mnemonic_of(keys[index]))
    end = max([*labels, next(code, -1)]) + 1
    return itertools.starmap(range, itertools.pairwise([0, *labels, end, len(keys)]))


def _block(keys: Sequence[str], span: range) -> _Block:
    return tuple(filter(x64.is_no_jump, keys[span.start : span.stop]))


def _equal_partners(blocks: Both[list[_Block]]) -> dict[int, int]:
    """The two ends, and the blocks that each side has once."""
    places: dict[_Block, Both[list[int]]] = defaultdict(lambda: Both([], []))
    for side, own in enumerate(blocks):
        for at, block in enumerate(own):
            if len(block) >= _FEWEST_INSTRUCTIONS:
                places[block][side].append(at)
    unique = {base[0]: diff[0] for base, diff in places.values() if len(base) == len(diff) == 1}
    return {0: 0, len(blocks.base) - 1: len(blocks.diff) - 1, **unique}


def _add_neighbours(blocks: Both[list[_Block]], partners: dict[int, int]) -> None:
    taken = set(partners.values())
    for (before, after), step in itertools.product(sorted(partners.items()), (1, -1)):
        base, diff = before + step, after + step
        while 0 < base < len(blocks.base) and 0 < diff < len(blocks.diff):
            if base in partners or diff in taken or blocks.base[base] != blocks.diff[diff]:
                break
            partners[base] = diff
            taken.add(diff)
            base, diff = base + step, diff + step


def _add_similar(blocks: Both[list[_Block]], partners: dict[int, int]) -> None:
    taken = Both(set(partners), set(partners.values()))
    base, diff = (
        {
            at: _numbered(block)
            for at, block in enumerate(own)
            if at not in its_taken and len(block) >= _FEWEST_INSTRUCTIONS
        }
        for own, its_taken in zip(blocks, taken, strict=True)
    )
    if len(base) * len(diff) > _MOST_COMPARED:
        return
    candidates = [
        (-likeness, abs(before - after), before, after)
        for (before, old), (after, new) in itertools.product(base.items(), diff.items())
        if (likeness := _likeness(old, new)) >= _LEAST_LIKENESS
    ]
    for *_, before, after in sorted(candidates):
        if before not in partners and after not in taken.diff:
            partners[before] = after
            taken.diff.add(after)


def _numbered(block: _Block) -> set[tuple[str, int]]:
    """Equal instructions are told apart, as sets intersect much faster than counters."""
    return {(key, number) for key, times in Counter(block).items() for number in range(times)}


def _likeness(old: set[tuple[str, int]], new: set[tuple[str, int]]) -> float:
    return 2 * len(old & new) / (len(old) + len(new))


def _longest_rising(pairs: Sequence[tuple[int, int]]) -> set[int]:
    """The most of these blocks that keep their order."""
    ends: list[tuple[int, int]] = []  # for each length, the pair that ends such a run soonest
    previous: dict[int, int | None] = {}
    for base, diff in pairs:
        length = bisect.bisect_left(ends, diff, key=lambda pair: pair[1])
        previous[base] = ends[length - 1][0] if length else None
        ends[length : length + 1] = [(base, diff)]
    kept, last = set(), ends[-1][0] if ends else None
    while last is not None:
        kept.add(last)
        last = previous[last]
    return kept
