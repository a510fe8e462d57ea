"""What makes a payload a server: when it is up, what loads it, and when it is stopped."""

import math
import os
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

import attrs

from spmi.support.console import split_command
from spmi.support.errors import UsageError
from spmi.support.secrets import has_secret

PORT = "{port}"  # stands for a free one
_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>&1"}


class Endpoint(NamedTuple):
    host: str
    port: int
    path: str | None  # None for tcp://


@attrs.frozen(kw_only=True)
class Service:
    ready: str | None = None
    load: Sequence[str] = ()
    duration: float | None = None

    @property
    def is_given(self) -> bool:
        return bool(self.ready or self.load or self.duration)

    def check(self) -> None:
        if self.duration is not None and not 0 < self.duration < math.inf:
            raise UsageError(f"the duration must be above 0 seconds, not {self.duration}")
        if self.ready is not None:
            endpoint(self.ready.replace(PORT, "1"))

    def over(self, other: "Service") -> "Service":
        return Service(
            ready=self.ready or other.ready,
            load=self.load or other.load,
            duration=self.duration or other.duration,
        )


def endpoint(address: str) -> Endpoint:
    hint = "Write it like http://127.0.0.1:5000/health or tcp://127.0.0.1:5000."
    if has_secret(address):
        raise UsageError("the ready address holds a credential", "Any answer will do, even 401.")
    try:
        parts = urlsplit(address)
        port = parts.port or (80 if parts.scheme == "http" else None)
    except ValueError as error:
        raise UsageError(f"{address!r} is no address to wait for: {error}", hint) from None
    is_plain = address.isascii() and address.isprintable() and " " not in address
    if parts.scheme not in ("http", "tcp") or not (parts.hostname and port and is_plain):
        raise UsageError(f"{address!r} is no address to wait for", hint)
    path = parts._replace(scheme="", netloc="", fragment="").geturl() or "/"
    return Endpoint(parts.hostname, port, path if parts.scheme == "http" else None)


def without_query(address: str) -> str:
    """For a manifest, as any query may hold a token."""
    return re.split("[?#]", address)[0]


def split_load(text: str) -> list[str]:
    """Into words, as a shell would. No shell runs it."""
    try:
        words = split_command(text)
    except ValueError as error:
        raise UsageError(
            f"cannot split the load into words: {error}", "Check its quotes."
        ) from None
    if not words:
        raise UsageError("the load is empty", "Name a command, or leave it out.")
    if operators := _SHELL_WORDS.intersection(words):
        raise UsageError(
            f"the load has {min(operators)}, which only a shell understands",
            "Put it in a script." if os.name == "nt" else "Write it like \"sh -c 'COMMAND'\".",
        )
    return words
