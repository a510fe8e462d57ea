"""What an x64 listing shows of a method's cost: calls, allocations, bounds checks and frame."""

import re
from collections import Counter

COUNTS = ("calls", "allocations", "bounds_checks", "frame_bytes")

_OPERANDS = r" +([^;\s][^;\n]*)"
_LABEL = re.compile(r"\n(G_M\d+_IG\d+):")
_INSTRUCTION = re.compile(r"\n +([a-z][\w.]*)" + _OPERANDS)
_JUMP = re.compile(r"\n +j[\w.]*" + _OPERANDS)
_CALL = re.compile(r"\n +(?:call|tail\.jmp)" + _OPERANDS)
_ALLOCATES = re.compile(r"CORINFO_HELP_(NEW|BOX)|System\.String:(\.ctor|FastAllocateString)")
_OUT_OF_BOUNDS = "CORINFO_HELP_RNGCHKFAIL"
_RESERVES = re.compile(r"(?:sub rsp, |lea r11, \[rsp-)(0x[0-9A-Fa-f]+|\d+)")
_PUSHED_BYTES = 8


def count_listing(listing: str) -> dict[str, int]:
    counts = dict.fromkeys(COUNTS, 0)
    _, *pieces = _LABEL.split("\n" + listing)
    blocks = dict(zip(pieces[::2], pieces[1::2], strict=True))
    jumps = Counter(operands.split()[-1] for operands in _JUMP.findall(listing))
    for label, block in blocks.items():
        for call in _CALL.finditer(block):
            if _OUT_OF_BOUNDS in call[1]:  # optimized code shares one such call among its checks
                is_first = not _INSTRUCTION.search(block, 0, call.start())
                counts["bounds_checks"] += max(1, jumps[label] if is_first else 0)
            else:
                counts["allocations" if _ALLOCATES.search(call[1]) else "calls"] += 1
    counts["frame_bytes"] = _frame_bytes(next(iter(blocks.values()), ""))
    return counts


def _frame_bytes(prolog: str) -> int:
    size = 0
    for mnemonic, operands in _INSTRUCTION.findall(prolog):
        if mnemonic == "push":
            size += _PUSHED_BYTES
        elif reserved := _RESERVES.match(f"{mnemonic} {operands}"):
            size += int(reserved[1], 0)
    return size
