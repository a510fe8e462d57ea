"""What the instructions of an x64 listing do, counted in all and for loops apart."""

import functools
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
    in_frame, body = re.compile(x64.frame_slots(listing)), _end_of_the_prolog(flow)
    for at, (step, region) in enumerate(zip(flow.steps, flow.regions, strict=True)):
        own = counts[region]
        for line in filter(x64.mnemonic_of, step.text.split("\n")):
            own["instructions"] += 1
            own["other_checks"] += _is_null_check(line)
            own[VECTOR_BITS] = max(own[VECTOR_BITS], _vector_bits(line))
            own["spills"] += at >= body and " ptr " in line and in_frame.search(line) is not None
        if region != "throw" and (check := _check_at(flow, at)):
            own[check] += 1
    for call in calls:
        if call.callee != OUT_OF_BOUNDS:
            counts[call.region][_kind_of(call)] += 1
    return counts


def _end_of_the_prolog(flow: Flow) -> int:
    """It is the first block, whose last instructions lead up to the second label."""
    labels = [at for at, step in enumerate(flow.steps) if step.label]
    return labels[1] + 1 if len(labels) > 1 else len(flow.steps)


def _kind_of(call: CallSite) -> str:
    return "allocations" if _ALLOCATES.match(call.callee) else "calls"


def _check_at(flow: Flow, at: int) -> str | None:
    """A check is a branch of which one way can only throw."""
    step = flow.steps[at]
    if not step.target or step.mnemonic == "jmp":
        return None
    for way in (flow.places.get(step.target, at), at + 1):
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
