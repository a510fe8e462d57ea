"""What happened to a method's code, from the JIT's own decisions and from its two listings."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from spmi.compare.model import Callees, Change
from spmi.engines.replay_types import Compilation, Meaning
from spmi.listing import x64
from spmi.mch.names import unnumbered, without_parameters
from spmi.support.console import some

_NAMES_SHOWN = 3
_NAMESPACE = re.compile(r"(?:\w+\.)+(?=\w)")


class _Direct(NamedTuple):
    """A virtual call that the JIT has made a direct one."""

    verb: str
    receiver: str
    target: str


def explained(change: Change, base: Compilation, diff: Compilation) -> Change:
    """Both have a listing with names. Nothing is known without their meanings."""
    if base.meaning is None or diff.meaning is None:
        return change
    # A listing that was not made diffable can have them in front of each instruction.
    base_listing = x64.without_code_bytes(base.listing)
    diff_listing = x64.without_code_bytes(diff.listing)
    inlined = Callees(
        added=_beyond(diff.meaning.inlined, base.meaning.inlined),
        removed=_beyond(base.meaning.inlined, diff.meaning.inlined),
    )
    why = [
        *_inlining("no longer inlines", inlined.removed, diff.meaning, ""),
        *_inlining("now inlines", inlined.added, base.meaning, "was: "),
    ]
    if edited := _edited_callees(base.meaning, diff.meaning):
        why.append(f"inlines {some(edited, _NAMES_SHOWN)}, whose IL changed")
    before = _virtual_calls(base.meaning, base_listing)
    after = _virtual_calls(diff.meaning, diff_listing)
    why += _calls_beyond("no longer", before, after)
    why += _calls_beyond("now", after, before)
    old, new = x64.count_listing(base_listing), x64.count_listing(diff_listing)
    if old is None or new is None:
        return attrs.evolve(change, inlined=inlined, why=why)
    counts = {name: (old[name], new[name]) for name in old}
    if moved := [name for name in old if old[name] != new[name]]:
        why.append(", ".join(f"{n.replace('_', ' ')} {old[n]:,} -> {new[n]:,}" for n in moved))
    return attrs.evolve(change, inlined=inlined, counts=counts, why=why)


def _edited_callees(base: Meaning, diff: Meaning) -> list[str]:
    """Overloads can share a name, so only one with no shape in common counts."""
    before, after = (
        set(zip(side.inlined, side.inlined_shapes, strict=False)) for side in (base, diff)
    )
    edited = {*base.inlined} & {*diff.inlined} - {name for name, _ in before & after}
    return sorted(set(map(_brief, edited)))


def _brief(name: str) -> str:
    return _NAMESPACE.sub("", without_parameters(name))


def _beyond(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """Those that are inlined at more places than in `others`."""
    if names == others:
        return []
    more = Counter(map(unnumbered, names)) - Counter(map(unnumbered, others))
    return list(dict.fromkeys(name for name in names if unnumbered(name) in more))


def _inlining(lead: str, callees: Sequence[str], refusing: Meaning, tense: str) -> Iterator[str]:
    """A callee that the other side never considered came or went with its caller."""
    if not callees:
        return
    reasons = {unnumbered(callee): reason for callee, reason in refusing.refusals.items()}
    by_reason = defaultdict(list)
    for callee in callees:
        by_reason[reasons.get(unnumbered(callee))].append(_brief(callee))
    unconsidered = by_reason.pop(None, [])
    for reason, names in by_reason.items():
        yield f"{lead} {some(dict.fromkeys(names), _NAMES_SHOWN)} ({tense}{reason})"
    if unconsidered and not by_reason:
        yield f"{lead} {some(dict.fromkeys(unconsidered), _NAMES_SHOWN)}"


def _virtual_calls(meaning: Meaning, listing: str) -> dict[_Direct, str]:
    """The virtual method of each. The JIT also resolves guesses that it drops, with no trace."""
    if not meaning.resolutions:
        return {}
    guarded = x64.guarded_classes(listing)
    listing = x64.without_virtual_targets(listing)
    calls: dict[_Direct, str] = {}
    inlined = set(meaning.inlined)
    for call in dict.fromkeys(meaning.resolutions):
        if call.target in inlined or without_parameters(call.target) in listing:
            verb = "guards" if call.receiver in guarded else "devirtualizes"
            direct = _Direct(verb, unnumbered(call.receiver), unnumbered(call.target))
            calls.setdefault(direct, call.method)
    return calls


def _calls_beyond(
    lead: str, calls: Mapping[_Direct, str], others: Mapping[_Direct, str]
) -> Iterator[str]:
    by_verb = defaultdict(list)
    for direct, method in calls.items():
        if direct not in others:
            by_verb[direct.verb].append(f"{_brief(method)} for {_brief(direct.receiver)}")
    for verb, names in by_verb.items():
        yield f"{lead} {verb} {some(names, _NAMES_SHOWN)}"
