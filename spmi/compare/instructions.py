"""What happened to a method's instructions, in words: in its loops, outside them, and in none."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from spmi.listing import x64
from spmi.listing.x64_counts import REGION_COUNTS, VECTOR_BITS
from spmi.support.both import Both

Counts = Mapping[str, Sequence[int]]  # the base's and the diff's

_COUNT = re.compile(r" [\d,]+ -> [\d,]+$")
_OFFSET = re.compile(r"(?<=[\w\]])[+-](?:0x[0-9A-F]+|<hidden \d+>)(?=\])")
_CONSTANT = re.compile(r"(?<=, )(?:-?(?:0x[0-9A-F]+|\d+)|<hidden \d+>)(?: *;.*)?$|@RWD\d+")


def count_lines(regions: Mapping[str, Counts], frame_bytes: Sequence[int]) -> Iterator[str]:
    """`regions` has those that either side has."""
    has_loops = "loop" in regions
    leads = {
        "loop": "in loops: ",
        "straight": "outside loops: " if has_loops else "",
        "throw": "on throw paths: ",
    }
    for region, lead in leads.items():
        counts = dict(regions.get(region, {}))
        if region == "straight":
            counts["frame_bytes"] = frame_bytes
        elif region == "throw":
            counts = {name: counts[name] for name in ("instructions", "calls") if name in counts}
        if words := moved_counts(counts):
            yield lead + words


def is_count_line(line: str) -> bool:
    return _COUNT.search(line) is not None


def moved_counts(counts: Counts) -> str:
    moved = ((name, base, diff) for name, (base, diff) in counts.items() if base != diff)
    return ", ".join(f"{name.replace('_', ' ')} {base:,} -> {diff:,}" for name, base, diff in moved)


def of_both(base: Mapping[str, int], diff: Mapping[str, int]) -> Counts:
    return {name: (base.get(name, 0), diff.get(name, 0)) for name in REGION_COUNTS}


def summed(all_counts: Sequence[Counts]) -> Counts:
    totals = {}
    for name in dict.fromkeys(name for counts in all_counts for name in counts):
        sides = zip(*(counts[name] for counts in all_counts if name in counts), strict=True)
        totals[name] = [max(side) if name == VECTOR_BITS else sum(side) for side in sides]
    return totals


def sole_difference(listings: Both[str]) -> str | None:
    """If the instructions are the same but for one kind of thing, a sentence that names it."""
    code = listings.map(_instructions)
    if code.base == code.diff:
        has_other_data = x64.data_lines(listings.base) != x64.data_lines(listings.diff)
        return "only constants differ" if has_other_data else None

    def without_offsets(line: str) -> str:
        return _OFFSET.sub("", x64.with_any_slots(line))

    def without_both(line: str) -> str:
        return x64.with_any_registers(without_offsets(line))

    masks: Mapping[str, Callable[[str], str]] = {
        "only registers differ": x64.with_any_registers,
        "only offsets differ": without_offsets,
        "only constants differ": lambda line: _CONSTANT.sub("", line),
        "only registers and offsets differ": without_both,
    }
    if len(code.base) == len(code.diff):
        differing = [pair for pair in zip(*code, strict=True) if pair[0] != pair[1]]
        for sentence, mask in masks.items():
            if all(mask(base) == mask(diff) for base, diff in differing):
                return sentence
    base, diff = code.map(lambda side: list(filter(x64.is_no_jump, side)))
    if base == diff or len(base) != len(diff) or sorted(base) != sorted(diff):
        return None
    return _other_order(listings)


def _other_order(listings: Both[str]) -> str:
    """Jumps come, go and turn round as blocks move, so they do not count."""
    blocks = listings.map(
        lambda text: [*filter(None, map(_without_jumps, x64.LABEL_LINE.split(text)))]
    )
    if sorted(blocks.base) == sorted(blocks.diff):
        return "only the order of blocks differs"
    return "only the order of instructions differs"


def _instructions(listing: str) -> list[str]:
    lines = x64.LABEL.sub("", listing).replace("SHORT ", "").splitlines()
    return list(filter(x64.mnemonic_of, lines))


def _without_jumps(block: str) -> list[str]:
    return list(filter(x64.is_no_jump, _instructions(block)))
