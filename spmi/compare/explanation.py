"""What happened to a method's code, from the JIT's own decisions and from its two listings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import attrs

from spmi.compare.callees import CalleeNames, Caller, callers
from spmi.compare.changes import Callees, Change
from spmi.compare.devirtualization import direct_only_in
from spmi.compare.instructions import count_lines, of_both, sole_difference
from spmi.engines.replay_types import Compilation
from spmi.listing import x64
from spmi.listing.x64_counts import count_listing, count_regions
from spmi.mch.names import uninstantiated, unnumbered, without_namespaces, without_parameters
from spmi.support.both import Both
from spmi.support.console import some

EDITED_CALLEES = "whose IL changed"
_NAMES_SHOWN = 3


def explained(change: Change, base: Compilation, diff: Compilation) -> Change:
    """Both have a listing with names. Nothing is known without their meanings."""
    if base.meaning is None or diff.meaning is None:
        return change
    sides = callers(Both(base.meaning, diff.meaning), Both(base.listing, diff.listing))
    names = CalleeNames(sides)
    lost, gained = _Surplus(sides.base, sides.diff), _Surplus(sides.diff, sides.base)
    why = [
        *_inlining("no longer inlines", "inlines fewer calls of", "", lost, names),
        *_inlining("now inlines", "inlines more calls of", "was: ", gained, names),
    ]
    if edited := _edited_callees(change, sides):
        why.append(f"inlines {some(edited, _NAMES_SHOWN)}, {EDITED_CALLEES}")
    why += _devirtualizing(lost, gained, names)
    change = attrs.evolve(change, inlined=_callees(gained.inlined, lost.inlined, names))
    if not all(x64.is_x64(side.listing) for side in sides):
        return attrs.evolve(change, why=why)

    why += _calling(lost, gained, names)
    old, new = sides.map(lambda side: count_listing(side.flow, side.sites))
    before, after = sides.map(lambda side: count_regions(side.flow, side.sites, side.listing))
    regions = {str(each): of_both(before[each], after[each]) for each in {*before, *after}}
    if sole := sole_difference(sides.map(lambda side: side.listing)):
        why.append(sole)
    why += count_lines(regions, (old["frame_bytes"], new["frame_bytes"]))
    return attrs.evolve(
        change,
        called=_callees([*gained.called.values()], [*lost.called.values()], names),
        counts={name: (old[name], new[name]) for name in old},
        loop_counts=regions.get("loop"),
        why=why,
    )


class _Surplus:
    """What `side` inlines, devirtualizes and calls beyond `other`."""

    def __init__(self, side: Caller, other: Caller) -> None:
        self.side, self.other = side, other
        more = side.inlined - other.inlined
        self.inlined = [n for n in dict.fromkeys(side.meaning.inlined) if unnumbered(n) in more]
        self.left_as_calls = list(filter(self._is_left_as_call, self.inlined))
        self.direct = list(direct_only_in(side, other))
        self.called = {
            key: name
            for key, name in side.callees.items()
            if key not in other.calls and not self._may_be_unnamed_in_other(key, name)
        }

    def _is_left_as_call(self, callee: str) -> bool:
        """A call that `side` leaves too does not count: the inlined one may have been deleted."""
        key, name = self.side.key(callee), unnumbered(callee)
        is_refused = name in self.other.refusals and name not in self.side.refusals
        return is_refused or self.other.calls[key] > self.side.calls[key]

    def _may_be_unnamed_in_other(self, key: str, name: str) -> bool:
        """A listing does not name every indirect call, and may lack a callee's signature."""
        if self.other.unnamed_calls and unnumbered(name) in self.other.refusals:
            return True
        bare = without_parameters(key)
        if bare == key and ":" in key:
            return bare in map(without_parameters, self.other.calls)
        return bare in self.other.calls


def _callees(added: Sequence[str], removed: Sequence[str], names: CalleeNames) -> Callees:
    return Callees(added=[*map(names.public, added)], removed=[*map(names.public, removed)])


def _edited_callees(change: Change, sides: Both[Caller]) -> list[str]:
    """Those that both sides inline."""
    base, diff = ({*map(uninstantiated, side.inlined)} for side in sides)
    edited = (cause.subject for cause in change.causes if cause.kind == "edit")
    return sorted({brief_subject(name) for name in edited if unnumbered(name) in base & diff})


def brief_subject(method: str) -> str:
    return without_namespaces(without_parameters(method))


def _inlining(
    of_all: str, of_some: str, tense: str, surplus: _Surplus, names: CalleeNames
) -> Iterator[str]:
    groups = defaultdict(list)
    for callee in surplus.left_as_calls:
        lead = of_some if unnumbered(callee) in surplus.other.inlined else of_all
        groups[lead, surplus.other.refusals.get(unnumbered(callee))].append(callee)
    for (lead, reason), callees in groups.items():
        yield _line(lead, callees, names) + (f" ({tense}{reason})" if reason else "")


def _devirtualizing(lost: _Surplus, gained: _Surplus, names: CalleeNames) -> Iterator[str]:
    went, came = (
        {
            (verb, f"{names.brief(call.method)} for {without_namespaces(call.receiver)}"): call
            for verb, call in each.direct
        }
        for each in (lost, gained)
    )
    by_lead = defaultdict(list)
    for verb, words in went:
        if (verb, words) in came:
            by_lead["now resolves"].append(f"{words} to {names.brief(came[verb, words].target)}")
        else:
            by_lead[f"no longer {verb}"].append(words)
    for verb, words in came:
        if (verb, words) not in went:
            by_lead[f"now {verb}"].append(words)
    return (f"{lead} {some(calls, _NAMES_SHOWN)}" for lead, calls in by_lead.items())


def _calling(lost: _Surplus, gained: _Surplus, names: CalleeNames) -> Iterator[str]:
    """The callees that came and went, but for those that an earlier line accounts for."""
    told = [name for each in (lost, gained) for name in each.left_as_calls]
    for _, call in (*lost.direct, *gained.direct):
        told += [call.method, call.target]
    keys = set(map(lost.side.key, told))
    went, came = (_by_path(each.side, each.called, keys) for each in (lost, gained))
    lines = {
        "no longer calls": went[False],
        "now calls": came[False],
        "drops inlined calls of": _inlined_on_one_side(lost),
        "adds inlined calls of": _inlined_on_one_side(gained),
        "throw paths no longer call": went[True],
        "throw paths now call": came[True],
    }
    return (_line(lead, callees, names) for lead, callees in lines.items() if callees)


def _by_path(side: Caller, called: Mapping[str, str], told: set[str]) -> dict[bool, list[str]]:
    """By whether only throw paths call it."""
    usual = {side.key_of_site(site) for site in side.sites if site.region != "throw"}
    callees = defaultdict(list)
    for key, name in called.items():
        if key not in told:
            callees[key not in usual].append(name)
    return callees


def _inlined_on_one_side(surplus: _Surplus) -> Sequence[str]:
    """Behind a callee that only one side inlines come all of its own, which would say nothing."""
    return () if surplus.left_as_calls or surplus.direct else surplus.inlined


def _line(lead: str, callees: Sequence[str], names: CalleeNames) -> str:
    return f"{lead} {some(names.all_brief(callees), _NAMES_SHOWN)}"
