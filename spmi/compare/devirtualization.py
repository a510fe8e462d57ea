"""The virtual calls that one side makes direct and the other does not."""

from collections.abc import Iterator
from typing import NamedTuple

from spmi.compare.callees import Caller
from spmi.engines.replay_types import Resolution
from spmi.listing import x64
from spmi.mch.names import own_name, unnumbered, without_parameters


class DirectCall(NamedTuple):
    verb: str
    call: Resolution


def direct_only_in(side: Caller, other: Caller) -> Iterator[DirectCall]:
    """Only where `other` makes the call too: as a virtual one, or directly for another class."""
    ours, theirs = _direct_calls(side), _direct_calls(other)
    redirected = {_slot(theirs[key].call.method) for key in theirs.keys() - ours.keys()}
    for key, direct in ours.items():
        if key in theirs:
            continue
        method = direct.call.method
        # A guard leaves the virtual call in place, for the objects that fail it.
        kept = 0 if direct.verb == "guards" else _virtual_calls(side, method)
        if _slot(method) in redirected or _virtual_calls(other, method) > kept:
            yield direct


def _direct_calls(side: Caller) -> dict[tuple[str, str, str], DirectCall]:
    """The JIT also resolves guesses that it drops, with no trace."""
    if not side.meaning.resolutions:
        return {}
    guarded = x64.guarded_classes(side.listing)
    called = {without_parameters(side.key_of_site(s)) for s in side.sites if not s.is_virtual}
    calls: dict[tuple[str, str, str], DirectCall] = {}
    for call in side.meaning.resolutions:
        target = unnumbered(call.target)
        if target in side.inlined or without_parameters(side.key(target)) in called:
            verb = "guards" if call.receiver in guarded else "devirtualizes"
            calls.setdefault((verb, unnumbered(call.receiver), target), DirectCall(verb, call))
    return calls


def _virtual_calls(side: Caller, method: str) -> int:
    """In shared generic code a listing may not name one, though the JIT's refusal does."""
    named = sum(site.is_virtual and _slot(site.callee) == _slot(method) for site in side.sites)
    return named + bool(side.unnamed_calls and unnumbered(method) in side.refusals)


def _slot(method: str) -> str:
    """A listing may name a base class or another instantiation than the resolution does."""
    return own_name(method).partition("[")[0]
