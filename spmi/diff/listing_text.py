"""Rewrites the text of a listing: names for its addresses, and nothing that only adds noise."""

import re
from collections.abc import Callable

from spmi.engines.replay_types import Meaning
from spmi.support.console import printable

DIFFABLE_NUMBER = "0xD1FFAB1E"  # as the JIT writes a large number in a diffable listing
_COMMENT = "  ; "
# A pattern that starts with a literal is many times quicker to find in a long listing.
_LONG_NUMBER = re.compile(r"0x([0-9A-Fa-f]{9,16})\b")
_OFFSET = re.compile(r";; offset=0x[0-9A-F]+$", re.MULTILINE)
_CASE = re.compile(r"\tdd\t[0-9A-F]{8}h ; case (G_M\d+)(_IG\d+)")
_RELOCATION = re.compile(r"\(reloc 0x[0-9a-f]+\)")
_IMMEDIATE = re.compile(r", (-?0x[0-9A-F]{5,16})(?=$| +; )", re.MULTILINE)
_DISPLACEMENT = re.compile(r"0x([0-9A-F]{6,8})\]")
_MEMORY = re.compile(r"\[([\w+*]*?)\+?(-?0x[0-9A-F]{6,8})\]")
_CODE_BYTES = re.compile(r"\n {7}[0-9A-F]{2,} +")
TITLE = re.compile(r"^; Assembly listing for method (.*)$", re.MULTILINE)
_BARE_SIZE = re.compile(r"\n; Total bytes of code (\d+)$", re.MULTILINE)


def with_names(listing: str, meaning: Meaning, rewrite: Callable[[str], str] = str) -> str:
    """Each address gets its name as a comment. `rewrite` never sees those, and keeps every line."""
    names = dict(zip(meaning.addresses, meaning.address_names, strict=True))
    lines = rewrite(listing).split("\n")
    line = position = 0
    for number in _LONG_NUMBER.finditer(listing):
        line += listing.count("\n", position, number.start())
        position = number.start()
        if (name := names.get(int(number[1], 16))) is not None:
            lines[line] += _COMMENT + printable(name)
    return "\n".join(lines)


def without_addresses(listing: str, meaning: Meaning) -> str:
    addresses = set(meaning.addresses)
    return _LONG_NUMBER.sub(
        lambda n: DIFFABLE_NUMBER if int(n[1], 16) in addresses else n[0], listing
    )


def without_code_bytes(listing: str) -> str:
    return _CODE_BYTES.sub("\n       ", listing)


def without_offsets(listing: str) -> str:
    """One longer instruction would change all that follow. Cases count from the prolog's end."""
    listing = "".join(piece.rstrip(" ") for piece in _OFFSET.split(listing))
    return _CASE.sub(r"\tdd\t\1\2 - \1_IG02", listing)


def frame_registers(listing: str) -> tuple[str, ...]:
    return ("rsp", "rbp") if "\n; rbp based frame" in listing else ("rsp",)


def diffable(listing: str) -> str:
    """As with JitDisasmDiffable, which would hide the addresses before they have their names."""
    frame = frame_registers(listing)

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


def for_jit_analyze(listing: str) -> str:
    """jit-analyze takes a size only from a Checked JIT's last line, so a Release one is completed.

    The size of the prolog is not known.
    """
    title = TITLE.search(listing)
    if title is None:
        return listing

    def completed(line: re.Match[str]) -> str:
        return f"{line[0]}, prolog size 0, allocated bytes for code {line[1]} for method {title[1]}"

    return _BARE_SIZE.sub(completed, listing)
