"""Gives the addresses in a listing their names."""

import re
from collections.abc import Callable

from spmi.engines.replay_types import Meaning
from spmi.support.console import printable

DIFFABLE_NUMBER = "0xD1FFAB1E"  # as the JIT writes a large number in a diffable listing
_COMMENT = "  ; "
# A pattern that starts with a literal is many times quicker to find in a long listing.
_LONG_NUMBER = re.compile(r"0x([0-9A-Fa-f]{9,16})\b")
TITLE = re.compile(r"^; Assembly listing for method (.*)$", re.MULTILINE)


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
