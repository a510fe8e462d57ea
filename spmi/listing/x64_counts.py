"""What the instructions of an x64 listing do, counted in all and for loops apart."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from spmi.listing import x64
from spmi.listing.x64_calls import OUT_OF_BOUNDS, CallSite
from spmi.listing.x64_flow import Flow, Region

COUNTS = ("calls", "allocations", "bounds_checks", "throw_path_calls", "frame_bytes")
VECTOR_BITS = "vector_bits"  # of the widest, where all others are sums
REGION_COUNTS = (
    "instructions", "calls", "allocations", "bounds_checks", "other_checks", "spills", VECTOR_BITS
)  # fmt: skip

_ALLOCATES = re.compile(r"CORINFO_HELP_(NEW|BOX)|System\.String:(\.ctor|FastAllocateString)")
_RESERVES = re.compile(r"\n +(?:sub +rsp, |lea +r11, \[rsp-)(0x[0-9A-Fa-f]+|\d+)")
_PUSHED_BYTES = 8
_NULL_CHECK = re.compile(
    r" +cmp +(?:byte|dword) ptr +\[(?:r(\w)(?:x|i)|r(\w+))\], e?(?:\1\w*|r\2[bd]|\2l?)$"
)
_VECTOR = re.compile(r"\b([xyz])mm\d")
_VECTOR_BITS = {"x": 128, "y": 256, "z": 512}
# These also serve to copy and to clear structs, or work on one number.
_NO_VECTOR_WORK = re.compile(r"v?(mov|p?xor|zero)|.*(s[sd]|s[sd]2si)$")


def count_listing(flow: Flow, calls: Sequence[CallSite]) -> dict[str, int]:
    counts = dict.fromkeys(COUNTS, 0)
    for call in calls:
        if call.callee == OUT_OF_BOUNDS:  # optimized code shares one such call among its checks
            counts["bounds_checks"] += max(1, call.jumps)
        else:
            counts["throw_path_calls" if call.region == "throw" else _kind_of(call)] += 1
    prolog = "".join(step.text for step in flow.steps[: _end_of_the_prolog(flow)])
    counts["frame_bytes"] = _PUSHED_BYTES * len(re.findall(r"\n +push ", prolog))
    counts["frame_bytes"] += sum(int(size, 0) for size in _RESERVES.findall(prolog))
    return counts


def count_regions(
    flow: Flow, calls: Sequence[CallSite], listing: str
) -> dict[Region, Counter[str]]:
    """A check counts where it is made. A spill is any load or store of a place in the frame."""
    counts: dict[Region, Counter[str]] = defaultdict(Counter)
    texts: dict[Region, list[str]] = defaultdict(list)
    for at, (step, region) in enumerate(zip(flow.steps, flow.regions, strict=True)):
        texts[region].append(step.text)
        if step.target and region != "throw" and (check := _check_at(flow, at)):
            counts[region][check] += 1
    in_frame = re.compile(x64.frame_slots(listing))
    for region, own in texts.items():
        _count_instructions(counts[region], "".join(own).split("\n"), in_frame)
    for step, region in zip(flow.steps[: _end_of_the_prolog(flow)], flow.regions, strict=False):
        counts[region]["spills"] -= sum(_is_spill(line, in_frame) for line in step.text.split("\n"))
    for call in calls:
        if call.callee != OUT_OF_BOUNDS:
            counts[call.region][_kind_of(call)] += 1
    return counts


def _count_instructions(counts: Counter[str], lines: list[str], in_frame: re.Pattern[str]) -> None:
    instructions = list(filter(x64.mnemonic_of, lines))
    counts["instructions"] = len(instructions)
    counts["other_checks"] += sum(map(_is_null_check, instructions))
    counts[VECTOR_BITS] = max(map(_vector_bits, instructions), default=0)
    counts["spills"] = sum(_is_spill(line, in_frame) for line in instructions)


def _is_spill(line: str, in_frame: re.Pattern[str]) -> bool:
    return " ptr " in line and in_frame.search(line) is not None


def _end_of_the_prolog(flow: Flow) -> int:
    """It is the first block, whose last instructions lead up to the second label."""
    ends = (at + 1 for at, step in enumerate(flow.steps) if step.label)
    return next(itertools.islice(ends, 1, None), len(flow.steps))


def _kind_of(call: CallSite) -> str:
    return "allocations" if _ALLOCATES.match(call.callee) else "calls"


def _check_at(flow: Flow, at: int) -> str | None:
    """A check is a branch of which one way can only throw."""
    step = flow.steps[at]
    if step.mnemonic == "jmp":
        return None
    for way in (flow.labels.get(step.target, at), at + 1):
        if way < len(flow.steps) and flow.regions[way] == "throw":
            is_of_bounds = any(OUT_OF_BOUNDS in each.operand for each in flow.steps[way : way + 2])
            return "bounds_checks" if is_of_bounds else "other_checks"
    return None


@functools.lru_cache(maxsize=1 << 16)
def _is_null_check(line: str) -> bool:
    return _NULL_CHECK.match(line) is not None


@functools.lru_cache(maxsize=1 << 16)
def _vector_bits(line: str) -> int:
    if _NO_VECTOR_WORK.match(x64.mnemonic_of(line)):
        return 0
    return max((_VECTOR_BITS[kind] for kind in _VECTOR.findall(line.partition(";")[0])), default=0)
