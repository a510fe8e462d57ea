"""Text for people: numbers, lists, tables and command lines, and the log and the progress bars.

Those two go to stderr, so that stdout holds nothing but results.
"""

import contextlib
import itertools
import logging
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Never

if TYPE_CHECKING:  # slow to import
    from tqdm import tqdm

log = logging.getLogger("spmi")
bars = log.getChild("progress")  # only ever asked whether it is enabled

# Control characters, and those that reorder text. Line ends and tabs are layout, and so is the
# bold type that spmi itself switches on and off.
_STEERING = re.compile(r"(?!\t|\r?\n|\x1b\[[01]m)[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Progress:
    """Calling it advances the bar."""

    def __init__(self, bar: "tqdm[Never] | None" = None) -> None:
        self._bar = bar

    def __call__(self, amount: int) -> None:
        if self._bar is not None:
            self._bar.update(amount)

    def note(self, text: str) -> None:
        """It stands behind the bar."""
        if self._bar is not None:
            self._bar.set_postfix_str(text, refresh=False)


@contextlib.contextmanager
def progress(label: str, total: int, unit: str) -> Iterator[Progress]:
    """There is a bar only on a terminal."""
    if not (sys.stderr.isatty() and bars.isEnabledFor(logging.INFO)):
        yield Progress()
        return
    from tqdm import tqdm

    with tqdm(
        desc=printable(label), total=total, unit=unit, unit_scale=True, leave=False, delay=0.3
    ) as bar:
        yield Progress(bar)


def count(number: int, noun: str, plural: str = "") -> str:
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def size(number: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if number < 1000:
            return f"{number:.0f} {unit}" if unit == "bytes" else f"{number:.1f} {unit}"
        number /= 1000
    return f"{number:.1f} TB"


def percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


def some(names: Iterable[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = [printable(name) for name in names]
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def split_command(text: str) -> list[str]:
    """As a shell would. On Windows, backslashes and apostrophes are text. Raises ValueError."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if os.name == "nt":
        lexer.escape = ""
        lexer.quotes = '"'
    return list(lexer)


def command_line(*arguments: object) -> str:
    """A command as the user's shell takes it."""
    words = [str(argument) for argument in arguments]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it stays on its line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def for_terminal(text: str) -> str:
    """Whole lines of output, with all that could steer a terminal spelt out."""
    return _STEERING.sub(lambda match: printable(match[0]), text)


def table(rows: Iterable[Iterable[object]]) -> str:
    """Aligned columns, with whole numbers to the right."""
    columns = []
    for cells in zip(*rows, strict=True):
        texts = [f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in cells]
        width = max(map(len, texts))
        align = str.rjust if any(isinstance(cell, int) for cell in cells) else str.ljust
        columns.append(map(align, texts, itertools.repeat(width)))  # a line at a time
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
