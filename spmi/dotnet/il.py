"""A method's body, with its tokens spelt by name (ECMA-335, II.25.4 and III)."""

import re
import struct
from collections.abc import Callable, Iterator

from spmi.dotnet.images import PeImage
from spmi.dotnet.symbols import digest

_SWITCH = 0x45
_TINY, _MORE_SECTIONS, _ZEROED_LOCALS = 0x2, 0x8, 0x10
_FAT_SECTION, _FURTHER_SECTION = 0x40, 0x80

# Instructions by the size of their operand. A match ends after one with a token, or a switch.
_UP_TO_A_TOKEN = re.compile(
    rb"""(?:
        [\x00-\x0d\x14-\x1e\x25\x26\x2a\x46-\x6e\x76\x7a\x82-\x8b\x8e\x90-\xa2\xb3-\xba\xc3]
      | [\xd1-\xdc\xdf\xe0]
      | [\x0e-\x13\x1f\x2b-\x37\xde] .
      | [\x20\x22\x38-\x44\xdd] .{4}
      | [\x21\x23] .{8}
      | \xfe (?: [\x00-\x05\x0f\x11\x13\x14\x17\x18\x1a\x1d\x1e] | [\x12\x19] . | [\x09-\x0e] .. )
    )*+
    (?: ( [\x27-\x29\x45\x6f-\x75\x79\x7b-\x81\x8c\x8d\x8f\xa3-\xa5\xc2\xc6\xd0]
        | \xfe [\x06\x07\x15\x16\x1c] ) .{4}
      | \Z )""",
    re.VERBOSE | re.DOTALL,
)


def spell_body(image: PeImage, address: int, spell: Callable[[int], str]) -> str:
    at = image.offset(address)
    first = image.data[at]
    if first & 3 == _TINY:
        return _spell_code(image.read(at + 1, first >> 2), spell)
    flags, _stack, size, variables = struct.unpack_from("<HHII", image.data, at)
    at += 4 * (flags >> 12)
    parts = [_spell_code(image.read(at, size), spell)]
    if variables or flags & _ZEROED_LOCALS:
        parts.append(f"locals {flags & _ZEROED_LOCALS} {spell(variables)}")
    if flags & _MORE_SECTIONS:
        parts += _clauses(image, at + size, spell)
    return "\n".join(parts)


def _spell_code(code: bytes, spell: Callable[[int], str]) -> str:
    pieces: list[bytes] = []
    names: list[str] = []
    at = 0
    while match := _UP_TO_A_TOKEN.match(code, at):
        end = match.end()
        if match[1] is None:
            return "\n".join([digest(b"".join([*pieces, code[at:]])), *names])
        operand = int.from_bytes(code[end - 4 : end], "little")
        if match[1][0] == _SWITCH:
            end += 4 * operand
            pieces.append(code[at:end])
        else:
            pieces.append(code[at : end - 4])
            names.append(spell(operand))
        at = end
    raise ValueError("a body has an unknown instruction")


def _clauses(image: PeImage, at: int, spell: Callable[[int], str]) -> Iterator[str]:
    kind = _FURTHER_SECTION
    while kind & _FURTHER_SECTION:
        at += -at % 4
        (header,) = struct.unpack_from("<I", image.data, at)
        kind = header & 0xFF
        size, form = (
            (header >> 8, "<6I") if kind & _FAT_SECTION else (header >> 8 & 0xFF, "<HHBHBI")
        )
        length = size - size % struct.calcsize(form)  # some compilers leave the header out of it
        for flags, *ranges, last in struct.iter_unpack(form, image.read(at + 4, length)):
            yield f"{flags} {ranges} {last if flags else spell(last)}"
        at += 4 + length
