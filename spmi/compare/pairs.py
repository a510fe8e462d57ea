"""A pair is one context on both sides. Every comparison is a stream of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Self

from spmi.engines.replay_types import Compilation
from spmi.mch.header import ContextInfo
from spmi.mch.names import public_name

Kind = Literal["same", "renamed", "changed", "noise", "missed", "failed", "unsure", "unpaired"]
Lack = Literal["method", "tier", "tiering", "variant"]  # in the other recording
CauseKind = Literal["edit", "declaration", "layout", "jit", "value", "profile", "order"]

BY_THE_CHANGE = frozenset({"edit", "declaration", "layout", "jit"})  # no run does these by itself


class Cause(NamedTuple):
    kind: CauseKind
    subject: str


class Identity(NamedTuple):
    name: str = ""
    assembly: str | None = None
    tier: str | None = None

    @classmethod
    def of(cls, info: ContextInfo, *, shows_values: bool = False) -> Self:
        name = info.name if shows_values else public_name(info)
        return cls(name or "", info.assembly, info.tier)


class Pair(NamedTuple):
    """A side can be absent if the kind is "unpaired", "noise", "same" or "failed"."""

    kind: Kind
    base: Compilation | None
    diff: Compilation | None
    il_changed: bool | None = False
    is_proven: bool = False  # to be the change's doing
    lacks: Lack | None = None
    method: Identity = Identity()  # mostly left empty, as few pairs are ever named
    causes: Sequence[Cause] = ()  # of a change, or of noise
    is_restless: bool = False  # only profiles of .NET's own code shifted, as some do in every run

    @classmethod
    def of(cls, base: Compilation, diff: Compilation) -> Self:
        kind: Kind = "missed"
        if base.status == diff.status == "succeeded":
            kind = "same" if base.code_digest == diff.code_digest else "changed"
        elif "failed" in (base.status, diff.status):
            kind = "failed"
        return cls(kind, base, diff)

    @property
    def sides(self) -> tuple[Compilation, Compilation]:
        """The one that is there stands in for an absent one."""
        base, diff = self.base or self.diff, self.diff or self.base
        assert base is not None
        assert diff is not None
        return base, diff

    @property
    def context(self) -> int:
        return self.sides[0].number


def with_restless_set_aside(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """They stay changes only where the outcome rests on them."""
    restless, is_different = [], False
    for pair in pairs:
        is_different |= pair.is_proven
        if pair.is_restless:
            restless.append(pair)
        else:
            yield pair
    yield from (pair._replace(kind="noise") if is_different else pair for pair in restless)
