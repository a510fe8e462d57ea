"""What an engine is told about a replay, and what it tells of each context."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import attrs

from spmi.support.errors import SpmiError

Status = Literal["succeeded", "missed", "failed"]

# How a failure's `detail` starts, for the two kinds that are treated apart.
ASSERTED = "the JIT asserted"
DAMAGED = "the context is damaged"

DEFAULT_TIMEOUT = 60.0
REPROS_PER_REASON = 100  # a broken JIT fails millions of contexts in the same way


@attrs.frozen
class Jit:
    path: Path
    sha256: str
    guid: str | None
    options: Mapping[str, str] | None = None  # those it reads, each "integer" or "text"


@attrs.frozen(kw_only=True)
class ReplaySetup:
    """How to replay."""

    jit: Jit
    options: Mapping[str, str] = attrs.Factory(dict)  # these beat the recorded ones
    implied: Mapping[str, str] = attrs.Factory(dict)  # options that stand for flags
    workers: int = 1
    timeout: float = DEFAULT_TIMEOUT  # for one context
    error_limit: int | None = None  # give up after so many failures
    flags: Sequence[str] = ()  # for a command that repeats this replay
    borrow: bool = False  # answer misses from other contexts, and invent addresses
    listings: bool = False
    repros: bool = False
    meter: str = ""  # one of the engine's `meters`
    ignores_recorded_options: bool = False
    marks: bool = False
    meanings: bool = False  # its digests then leave every address to the Meaning
    portable: bool = False  # with meanings: stand-ins for constants that differ between processes
    only_code: bool = False  # its digests leave out GC, unwind and EH information
    keeps_outcomes: bool = False  # as for a base, which will be asked for again


class Marks(NamedTuple):
    """The inlining marks of one replay. Each method is a hash of its name."""

    are_own: bool  # this JIT, with these options, was there when the context was recorded
    set: Sequence[int] = ()
    inherited: Sequence[int] = ()  # the marks of earlier compilations that it met
    candidates: Sequence[int] = ()  # the callees for which a mark, or its lack, could decide


NO_MARKS = Marks(are_own=False)


class Resolution(NamedTuple):
    """A virtual call whose target the JIT asked for."""

    method: str
    receiver: str  # the class of the object
    target: str


class Meaning(NamedTuple):
    """What the addresses in a method's code and the tokens in its IL stand for."""

    is_complete: bool  # all of those in the code have a name
    addresses: Sequence[int] = ()  # in the order of the code
    address_names: Sequence[str] = ()
    address_details: bytes = b""  # hashes of what names leave out, as the type behind a "byref"
    il_shape: int = 0  # a hash of the IL without its tokens
    il_tokens: Sequence[str] = ()  # of a portable replay; empty where the JIT never looked
    inlined: Sequence[str] = ()
    inlined_shapes: Sequence[str] = ()  # for each of those, as `il_shape`
    refusals: Mapping[str, str] = {}  # why it did not inline a callee
    resolutions: Sequence[Resolution] = ()
    generated: Sequence[str] = ()  # of the method and its callees, those made while the program ran
    fields_read: Sequence[str] = ()  # static ones whose value, or whose object's, the JIT was told
    held_texts: Mapping[str, str] = {}  # the `address_names` that are a field's value, and its name


class Outcome(NamedTuple):
    """One context's replay. A crash or a hang is an outcome too."""

    number: int
    status: Status
    detail: str = ""  # the call that missed, or why it failed
    tier: str | None = None
    identical: bool | None = False
    approximate: bool = False
    code_bytes: int = 0
    data_bytes: int = 0
    gc_bytes: int = 0
    code_digest: int = 0  # equal for equal code, whatever the addresses
    cost: int = 0
    listing: str = ""
    loans: bytes = b""  # the answers that it borrowed, where repros were asked for
    metrics: Mapping[str, float] | None = None  # what the JIT reports of itself
    marks: Marks = NO_MARKS
    meaning: Meaning | None = None

    @property
    def is_damaged(self) -> bool:
        return self.detail.startswith(DAMAGED)

    def measured_cost(self) -> int:
        """Raises if the cost is that of a compilation which broke off."""
        if self.status != "succeeded":
            raise SpmiError(
                f"context {self.number} compiled at first, but not when measured: {self.detail}",
                "The JIT is not deterministic, or needs a longer -timeout.",
            )
        return self.cost


def total_costs(pairs: Iterator[tuple[Outcome, Outcome]]) -> tuple[int, int]:
    base_total = diff_total = 0
    for base, diff in pairs:
        base_total += base.measured_cost()
        diff_total += diff.measured_cost()
    return base_total, diff_total
