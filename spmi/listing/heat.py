"""Puts a context's samples beside its instructions, and finds those in the blocks that changed."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from spmi.engines.replay_types import ReplaySetup
from spmi.engines.replayer import LocalReplayer
from spmi.listing import x64
from spmi.listing.align import Stretch
from spmi.listing.lines import Line, LineHeat, instructions_of
from spmi.mch.collection import CollectionFile
from spmi.mch.heat import NO_OFFSET, Offsets
from spmi.support.both import Both

Instructions = Sequence[tuple[str, int]]  # each mnemonic of the code that ran, and its samples

_AS_RECORDED = {"JitDisasmWithCodeBytes": "1", "JitDisasmDiffable": "0"}


def sampled_instructions(
    replayer: LocalReplayer,
    collection: CollectionFile,
    offsets: Mapping[int, Offsets],
    setup: ReplaySetup,
) -> dict[int, Instructions]:
    """For those of these contexts whose recorded code the JIT of `setup` gives again.

    A listing to show has other offsets, as its loops are not aligned.
    """
    heat = collection.manifest.heat if collection.manifest else None
    if not (offsets and heat):
        return {}
    again = ReplaySetup(
        jit=setup.jit,
        options=_AS_RECORDED,
        listings=True,
        workers=setup.workers,
        timeout=setup.timeout,
    )
    return {
        each.number: _with_samples(each.listing, offsets[each.number], heat.period)
        for each in replayer.replay(collection, sorted(offsets), again)
        if each.identical and x64.is_x64(each.listing)
    }


def _with_samples(listing: str, offsets: Offsets, period: int) -> Instructions:
    placed = list(x64.instruction_offsets(listing))
    starts = [start for start, _ in placed]
    times: Counter[int] = Counter()
    for offset, time in offsets.items():
        if offset != NO_OFFSET:
            times[bisect.bisect(starts, offset) - 1] += time
    return [(mnemonic, samples_in(times[at], period)) for at, (_, mnemonic) in enumerate(placed)]


def samples_in(microseconds: int, period: int) -> int:
    """Any time at all is a sample, though after a merge it may be less than the period."""
    return -(-microseconds // max(1, period))


def heat_by_line(listing: str, ran: Instructions) -> LineHeat:
    """Empty unless the listing has the instructions that ran."""
    shown = list(instructions_of(listing))
    if [mnemonic for _, mnemonic in shown] != [mnemonic for mnemonic, _ in ran]:
        return []
    return [[index, count] for (index, _), (_, count) in zip(shown, ran, strict=True) if count]


def samples_in_changed_blocks(stretches: Sequence[Stretch], heat: Both[LineHeat]) -> int | None:
    """By basic blocks, as a sample often lands just behind the slow instruction.

    None if no instruction and no constant differs.
    """
    mirrored = [Stretch(stretch.kind, stretch.diff, stretch.base) for stretch in stretches]
    counts = [_in_changed_blocks(stretches, heat.base), _in_changed_blocks(mirrored, heat.diff)]
    return None if counts == [None, None] else sum(filter(None, counts))


def _in_changed_blocks(stretches: Sequence[Stretch], heat: LineHeat) -> int | None:
    """Of the side that is the base in `stretches`."""
    lines = [line for stretch in stretches for line in stretch.base]
    blocks = dict(zip((line.number for line in lines), _blocks(lines), strict=True))
    changed = {blocks[line.number] for line in _changed_lines(stretches, lines)}
    return sum(count for index, count in heat if blocks[index] in changed) if changed else None


def _changed_lines(stretches: Sequence[Stretch], lines: Sequence[Line]) -> Iterator[Line]:
    before: Sequence[Line] = ()
    for stretch in stretches:
        if stretch.is_changed:
            own = [line for line in stretch.base if x64.mnemonic_of(line.text)]
            theirs = [line.text for line in stretch.diff]
            yield from own
            # What the other side adds to a block runs as often as the code before it.
            if (
                not own
                and any(map(x64.mnemonic_of, theirs))
                and not any(map(x64.LABEL.match, theirs))
            ):
                yield from before
            if any(x64.is_data(line.text) for line in stretch.base):
                yield from (line for line in lines if "@RWD" in line.text)
        before = stretch.base[-1:] or before


def _blocks(lines: Sequence[Line]) -> Iterator[int]:
    """The number of each line's basic block."""
    texts = itertools.pairwise(["", *(line.text for line in lines)])
    return itertools.accumulate(
        int(bool(x64.LABEL.match(text)) or x64.mnemonic_of(before).startswith("j"))
        for before, text in texts
    )
