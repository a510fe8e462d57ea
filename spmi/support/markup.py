"""Markdown for a pull request, in which any text stays text."""

import re
from collections.abc import Iterable, Sequence

from spmi.support.console import printable

COMMENT_LIMIT = 65_536  # what GitHub allows
# People read the source too. An arrow, and an underscore inside a word, mean nothing to Markdown.
_SPECIAL = re.compile(r"""[\\`*\[\]<&|~$#!@"]|(?<! -)>|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])""")


def escape(text: str) -> str:
    """Character references hold in a table, in a heading, and inside HTML alike."""
    return _SPECIAL.sub(lambda match: f"&#{ord(match[0])};", printable(text))


def code(text: str) -> str:
    return f"<code>{escape(text)}</code>"


def fenced(text: str, language: str = "") -> str:
    longest_run = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def details(summary: str, *blocks: str) -> str:
    return "\n\n".join([f"<details>\n<summary>{summary}</summary>", *blocks, "</details>"])


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column is text, and the others are figures. Cells are Markdown already."""
    rule = [":--", *["--:"] * (len(titles) - 1)]
    cells = ([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, rule, *cells))


def room_for(block: str) -> int:
    """What a block takes of the limit, with the blank line after it."""
    return len(block.encode(errors="replace")) + 2


def within_limit(blocks: Iterable[str], note: str) -> str:
    """As many of the blocks as fit in one comment, each whole. `note` says where the rest is."""
    kept, ending = [], []
    room = COMMENT_LIMIT - room_for(note) - 2
    for block in blocks:
        if room_for(block) <= room:
            kept.append(block)
            room -= room_for(block)
        else:
            ending = [note]
    return "\n\n".join(kept + ending) + "\n"
