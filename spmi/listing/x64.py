"""What spmi knows of the text of x64 code, apart from its calls, its ways and its counts."""

import functools
import re
from collections.abc import Iterator

from spmi.listing.names import DIFFABLE_NUMBER

INDENT = " " * 7  # of an instruction
LABEL = re.compile(r"G_M\d+_IG\d+")
LABEL_LINE = re.compile(r"\nG_M\d+_IG\d+:")

_HEADER = re.compile(r"^; Emitting \w+ for (?:generic )?X64\b", re.MULTILINE)
_OFFSET = re.compile(r";; offset=0x[0-9A-F]+$", re.MULTILINE)
_CASE = re.compile(r"\tdd\t[0-9A-F]{8}h ; case (G_M\d+)(_IG\d+)")
_RELOCATION = re.compile(r"\(reloc 0x[0-9a-f]+\)")
_IMMEDIATE = re.compile(r", (-?0x[0-9A-F]{5,16})(?=$| +; )", re.MULTILINE)
_DISPLACEMENT = re.compile(r"0x([0-9A-F]{6,8})\]")
_MEMORY = re.compile(r"\[([\w+*]*?)\+?(-?0x[0-9A-F]{6,8})\]")
_CODE_BYTES = re.compile(r"\n {7}[0-9A-F ]+(?=[a-z])")
_DATA = re.compile(r"(?:RWD\d+)?\s+d[bwdq]\s")
_SLOT = re.compile(r"\[(?:rbp-\w+|rsp(?:\+\w+)?)\]")
_REGISTERS = {
    width: re.compile(rf"(?<=[ \[+*:])(?:{names})\b(?![.:`(])")
    for width, names in {
        "R64": r"r[abcd]x|r[sd]i|r\d\d?",
        "R32": r"e[abcd]x|e[sd]i|r\d\d?d",
        "R16": r"[abcd]x|[sd]i|r\d\d?w",
        "R8": r"[abcd]l|[sd]il|r\d\d?b",
        r"\1MM": r"([xyz])mm\d+",
    }.items()
}
_MNEMONIC = re.compile(r" {7}([0-9A-F]*) *([a-z][\w.]*)")  # behind its bytes, if those are printed
_BLOCK_OR_INSTRUCTION = re.compile(
    rf"\n(?:{LABEL.pattern}:.*;; offset=(?:0x)?([0-9A-F]+)|{_MNEMONIC.pattern})"
)
_PADDING = "align"
# A class is loaded into a register, and the method table of an object is compared with it.
_GUARD = re.compile(
    r"mov +(\w+), \w+  ; (.+)\n(?:.*\n){0,2}? +cmp +(?:qword ptr \[\w+\]|\w+), \1$", re.MULTILINE
)


def is_x64(listing: str) -> bool:
    return _HEADER.search(listing) is not None


@functools.lru_cache(maxsize=1 << 16)
def mnemonic_of(line: str) -> str:
    """Empty for padding, and for a line that is no instruction."""
    found = _MNEMONIC.match(line)
    return found[2] if found and found[2] != _PADDING else ""


@functools.lru_cache(maxsize=1 << 16)
def is_no_jump(line: str) -> bool:
    """Whether it is any other instruction."""
    return mnemonic_of(line)[:1] not in ("", "j")


def instruction_offsets(listing: str) -> Iterator[tuple[int, str]]:
    """Each with its mnemonic, of a listing with code bytes."""
    offset = 0
    for block_offset, code, mnemonic in _BLOCK_OR_INSTRUCTION.findall("\n" + listing):
        if block_offset:
            offset = int(block_offset, 16)
        elif mnemonic != _PADDING:
            yield offset, mnemonic
        offset += len(code) // 2


@functools.lru_cache(maxsize=1 << 16)
def with_any_registers(line: str) -> str:
    """Their widths stay. So does a remark, which can have such words too."""
    code, semicolon, remark = line.replace("SHORT ", "").partition(";")
    for width, pattern in _REGISTERS.items():
        code = pattern.sub(width, code)
    return code + semicolon + remark


def with_any_slots(line: str) -> str:
    return _SLOT.sub("[frame]", line)


def is_data(line: str) -> bool:
    return _DATA.match(line) is not None


def data_lines(listing: str) -> list[str]:
    return [LABEL.sub("", line) for line in listing.splitlines() if is_data(line)]


def guarded_classes(listing: str) -> set[str]:
    return {found[2] for found in _GUARD.finditer(listing)}


def frame_slots(listing: str) -> str:
    """A pattern for the operands that are places in the frame."""
    return rf"\[(?:{'|'.join(_frame_registers(listing))})(?:[+-]\w+)?\]"


def without_code_bytes(listing: str) -> str:
    return _CODE_BYTES.sub("\n       ", listing)


def without_offsets(listing: str) -> str:
    """One longer instruction would change all that follow. Cases count from the prolog's end."""
    listing = "".join(piece.rstrip(" ") for piece in _OFFSET.split(listing))
    return _CASE.sub(r"\tdd\t\1\2 - \1_IG02", listing)


def _frame_registers(listing: str) -> tuple[str, ...]:
    return ("rsp", "rbp") if "\n; rbp based frame" in listing else ("rsp",)


def diffable(listing: str) -> str:
    """As with JitDisasmDiffable, which would hide the addresses before they have their names."""
    frame = _frame_registers(listing)

    def immediate(found: re.Match[str]) -> str:
        return found[0] if _fits(found[1], bits=18) else f", {DIFFABLE_NUMBER}"

    def memory(found: re.Match[str]) -> str:
        registers, displacement = found.groups()
        if registers.startswith(frame) or _fits(displacement, bits=20):
            return found[0]
        return f"[{registers}+D1FFAB1EH]" if registers else "[D1FFAB1EH]"

    listing = _RELOCATION.sub("(reloc)", without_offsets(listing))
    listing = _IMMEDIATE.sub(immediate, listing)
    return _MEMORY.sub(memory, listing) if _DISPLACEMENT.search(listing) else listing


def _fits(number: str, bits: int) -> bool:
    high_bits = int(number, 16) % 2**64 >> bits
    return high_bits in (0, 2 ** (64 - bits) - 1)
