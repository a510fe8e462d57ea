"""Rewrites the text of a listing: names for its addresses, and nothing that only adds noise."""

import re
from collections.abc import Callable

from spmi.engines.interface import Meaning
from spmi.support.console import printable

_HIDDEN = "0xD1FFAB1E"  # as the JIT writes a large number in a diffable listing
_COMMENT = "  ; "
_FROM_A_LONG_NUMBER = re.compile(r"0x[0-9A-Fa-f]{9}.*")  # to the end of its line
_LONG_NUMBER = re.compile(r"\b0x([0-9A-Fa-f]{9,16})\b")
_OFFSET = re.compile(r";; offset=0x[0-9A-F]+$", re.MULTILINE)
_CASE = re.compile(r"\tdd\t[0-9A-F]{8}h ; case (G_M\d+)(_IG\d+)")
_RELOCATION = re.compile(r"\(reloc 0x[0-9a-f]+\)")
_IMMEDIATE = re.compile(r", (-?0x[0-9A-F]{5,16})(?=$|  ; )", re.MULTILINE)
_DISPLACEMENT = re.compile(r"\+(0x[0-9A-F]{6,8})\]")
_NEGATIVE_DISPLACEMENT = re.compile(r"(-0x[0-9A-F]{6,8})\]")
_TITLE = re.compile(r"^; Assembly listing for method (.*)$", re.MULTILINE)
_BARE_SIZE = re.compile(r"\n; Total bytes of code (\d+)$", re.MULTILINE)


def with_names(listing: str, meaning: Meaning, *, hides_addresses: bool = False) -> str:
    """Each address gets its name as a comment."""
    names = dict(zip(meaning.addresses, meaning.address_names, strict=True))

    def named(found: re.Match[str]) -> str:
        line = found[0]
        for number in _LONG_NUMBER.finditer(found[0]):
            if (name := names.get(int(number[1], 16))) is not None:
                line = line.replace(number[0], _HIDDEN) if hides_addresses else line
                line += _COMMENT + printable(name)
        return line

    return _FROM_A_LONG_NUMBER.sub(named, listing)


def without_offsets(listing: str) -> str:
    """One longer instruction would change all that follow. Cases count from the prolog's end."""
    listing = "".join(piece.rstrip(" ") for piece in _OFFSET.split(listing))
    return _CASE.sub(r"\tdd\t\1\2 - \1_IG02", listing)


def without_large_numbers(listing: str) -> str:
    """By the JIT's own rules for JitDisasmDiffable, which would hide the addresses too early."""
    listing = _RELOCATION.sub("(reloc)", listing)
    listing = _IMMEDIATE.sub(_beyond(18, f", {_HIDDEN}"), listing)
    for displacement in (_DISPLACEMENT, _NEGATIVE_DISPLACEMENT):  # as one, they are slow to find
        listing = displacement.sub(_beyond(20, "+D1FFAB1EH]"), listing)
    return listing


def _beyond(bits: int, replacement: str) -> Callable[[re.Match[str]], str]:
    def replace(found: re.Match[str]) -> str:
        high_bits = int(found[1], 16) % 2**64 >> bits
        return found[0] if high_bits in (0, 2 ** (64 - bits) - 1) else replacement

    return replace


def for_jit_analyze(listing: str) -> str:
    """jit-analyze takes a size only from a Checked JIT's last line, so a Release one is completed.

    The size of the prolog is not known.
    """
    title = _TITLE.search(listing)
    if title is None:
        return listing

    def completed(line: re.Match[str]) -> str:
        return f"{line[0]}, prolog size 0, allocated bytes for code {line[1]} for method {title[1]}"

    return _BARE_SIZE.sub(completed, listing)
