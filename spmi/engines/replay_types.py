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

_DECIDES_NOTHING = {"decides": False}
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
    """How to replay. It gives the replayer its arguments, and the cache its key."""

    jit: Jit
    options: Mapping[str, str] = attrs.Factory(dict)  # these beat the recorded ones
    implied: Mapping[str, str] = attrs.Factory(dict)  # options that stand for flags
    borrow: bool = False  # answer misses from other contexts, and invent addresses
    listings: bool = False
    repros: bool = False
    meter: str = ""  # one of the engine's `meters`
    ignores_recorded_options: bool = False
    marks: bool = False
    meanings: bool = False  # its digests then leave every address to the Meaning
    portable: bool = False  # with meanings: stand-ins for constants that differ between processes
    answers: bool = False  # with meanings: what the JIT was told, by name
    only_code: bool = False  # its digests leave out GC, unwind and EH information
    fingerprints: bool = False  # compile nothing: digests are of the answers, and 0 if unknown
    yields: bool = attrs.field(default=False, metadata=_DECIDES_NOTHING)  # to all other processes
    workers: int = attrs.field(default=1, metadata=_DECIDES_NOTHING)
    timeout: float = attrs.field(default=DEFAULT_TIMEOUT, metadata=_DECIDES_NOTHING)  # of a context
    error_limit: int | None = attrs.field(default=None, metadata=_DECIDES_NOTHING)
    flags: Sequence[str] = attrs.field(default=(), metadata=_DECIDES_NOTHING)  # that repeat it
    is_kept: bool = attrs.field(default=False, metadata=_DECIDES_NOTHING)  # as a base is

    @property
    def all_options(self) -> dict[str, str]:
        return {**self.implied, **self.options}

    @property
    def switches(self) -> dict[str, bool]:
        """Those that decide a compilation. The built-in replayer ignores any that it lacks."""
        fields = (field for field in attrs.fields(ReplaySetup) if not field.metadata)
        return {field.name: getattr(self, field.name) for field in fields if field.type is bool}

    @property
    def key(self) -> list[object]:
        """Equal keys give equal compilations, on any machine."""
        return [self.jit.sha256, self.all_options, self.meter, self.switches]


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


class IlPlace(NamedTuple):
    method: str
    il_offset: int


class Meaning(NamedTuple):
    """What the addresses in a method's code and the tokens in its IL stand for."""

    is_complete: bool  # all of those in the code have a name
    addresses: Sequence[int] = ()  # in the order of the code
    address_names: Sequence[str] = ()
    address_details: bytes = b""  # hashes of what names leave out, as the type behind a "byref"
    il_shape: int = 0  # a hash of the IL without its tokens
    il: bytes = b""  # of a portable replay, like the next: that IL
    il_tokens: Sequence[str] = ()  # empty where the JIT never looked
    answers: str = ""  # as native/replay/answer_sheet.h spells them
    inlined: Sequence[str] = ()
    refusals: Mapping[str, str] = {}  # why it did not inline a callee
    resolutions: Sequence[Resolution] = ()
    generated: Sequence[str] = ()  # of the method and its callees, those made while the program ran
    fields_read: Sequence[str] = ()  # static ones whose value, or whose object's, the JIT was told
    held_texts: Mapping[str, str] = {}  # the `address_names` that are a field's value, and its name
    # Under RichDebugInfo: offsets in the code, each with its IL and the calls that inlined that.
    il_mappings: Sequence[tuple[int, Sequence[IlPlace]]] = ()


class MetricValues(Mapping[str, float]):
    """Quick to make and to add up, as all compilations of a replay share the `names`."""

    __slots__ = ("names", "numbers")

    def __init__(self, names: tuple[str, ...], numbers: Sequence[float]) -> None:
        self.names, self.numbers = names, numbers

    def __getitem__(self, name: str) -> float:
        if name not in self.names:
            raise KeyError(name)
        return self.numbers[self.names.index(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


_SIZES = ("ActualCodeBytes", "ReadOnlyDataBytes", "GCInfoBytes")


class Compilation(NamedTuple):
    """One context's replay. There is one for a crash or a hang too."""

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
    origins: Sequence[Sequence[IlPlace]] = ()  # of each instruction, as `listed` finds them
    name: str = ""  # as the JIT reports it, where the collection has none

    @property
    def all_metrics(self) -> MetricValues:
        """A release JIT reports none, but its sizes are known, and get a Checked JIT's names."""
        if self.metrics is None:
            return MetricValues(_SIZES, (self.code_bytes, self.data_bytes, self.gc_bytes))
        if isinstance(self.metrics, MetricValues):
            return self.metrics
        return MetricValues(tuple(self.metrics), list(self.metrics.values()))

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


def total_costs(pairs: Iterator[tuple[Compilation, Compilation]]) -> tuple[int, int]:
    base_total = diff_total = 0
    for base, diff in pairs:
        base_total += base.measured_cost()
        diff_total += diff.measured_cost()
    return base_total, diff_total
