"""Puts a context's samples beside its instructions, and finds those in the blocks that changed."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from spmi.engines.replay_types import ReplaySetup
from spmi.engines.replayer import LocalReplayer
from spmi.listing import x64
from spmi.listing.align import Stretch, align
from spmi.mch.collection import CollectionFile
from spmi.mch.heat import NO_OFFSET, Offsets
from spmi.support.both import Both
from spmi.support.console import percent

LineHeat = Sequence[Sequence[int]]  # lines of a listing, each as its index and its samples
Instructions = Sequence[tuple[str, int]]  # each mnemonic of the code that ran, and its samples

_AS_RECORDED = {"JitDisasmWithCodeBytes": "1", "JitDisasmDiffable": "0"}
_INDENT = " " * 7  # of an instruction
_LABEL = re.compile(r"G_M\d+_IG\d+:")
_DATA = re.compile(r"(?:RWD\d+)?\s+d[bwdq]\s")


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
    shown = [
        (index, mnemonic)
        for index, line in enumerate(listing.splitlines())
        if (mnemonic := x64.mnemonic_of(line))
    ]
    if [mnemonic for _, mnemonic in shown] != [mnemonic for mnemonic, _ in ran]:
        return []
    return [[index, count] for (index, _), (_, count) in zip(shown, ran, strict=True) if count]


def with_shares(listing: str, heat: LineHeat) -> list[str]:
    """Its lines. Each instruction that has samples starts with its share of the method's."""
    lines = listing.splitlines()
    total = sum(count for _, count in heat)
    for index, count in heat:
        lines[index] = f"{percent(count, total):5.1f}% " + lines[index].removeprefix(_INDENT)
    return lines


def samples_in_changed_blocks(listings: Both[str], heat: Both[LineHeat]) -> int | None:
    """By basic blocks, as a sample often lands just behind the slow instruction.

    None if no instruction and no constant differs.
    """
    runs = align(listings)
    mirrored = [Stretch(run.is_changed, run.diff, run.base) for run in runs]
    counts = [_in_changed_blocks(runs, heat.base), _in_changed_blocks(mirrored, heat.diff)]
    return None if counts == [None, None] else sum(filter(None, counts))


def _in_changed_blocks(runs: Sequence[Stretch], heat: LineHeat) -> int | None:
    """Of the side that is the base in `runs`."""
    lines = [line for run in runs for line in run.base]
    blocks = _blocks(lines)
    changed = {blocks[index] for index in _changed_places(runs, lines)}
    return sum(count for index, count in heat if blocks[index] in changed) if changed else None


def _changed_places(runs: Sequence[Stretch], lines: Sequence[str]) -> Iterator[int]:
    start = 0
    for run in runs:
        if run.is_changed:
            own = [start + at for at, line in enumerate(run.base) if x64.mnemonic_of(line)]
            yield from own
            # What the other side has in addition runs as often as the code around it.
            if not own and any(map(x64.mnemonic_of, run.diff)):
                yield from [] if any(map(_LABEL.match, run.diff)) else [max(0, start - 1)]
            if any(map(_DATA.match, run.base)):
                yield from (index for index, line in enumerate(lines) if "@RWD" in line)
        start += len(run.base)


def _blocks(lines: Sequence[str]) -> list[int]:
    """The number of each line's basic block."""
    starts = (
        bool(_LABEL.match(line)) or x64.mnemonic_of(before).startswith("j")
        for before, line in itertools.pairwise(["", *lines])
    )
    return list(itertools.accumulate(starts))
