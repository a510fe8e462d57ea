"""Another program's words inside a message. They can hold whatever that program read, so they are
for the terminal, and stay out of the files that are passed on."""

import re
from collections.abc import Iterable

_QUOTE = re.compile(r":?(?:\n  \| .*)+")


def quoted(lines: Iterable[str]) -> str:
    return "\n".join(f"  | {line}" for line in lines)


def without_quotes(message: str) -> str:
    return _QUOTE.sub("", message)


def quotes_in(message: str) -> str:
    """To be appended to the message that lacks them."""
    return "".join(_QUOTE.findall(message))
