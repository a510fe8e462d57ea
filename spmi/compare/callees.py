"""What each side's code calls and inlines, under keys that are equal for one callee."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable

from spmi.engines.replay_types import Meaning
from spmi.listing import x64
from spmi.listing.helpers import purpose
from spmi.listing.spelling import common_spelling, has_old_spelling
from spmi.listing.x64_calls import CallSite, call_sites
from spmi.listing.x64_flow import Flow
from spmi.mch.names import (
    looks_generated,
    own_name,
    public_own_name,
    unnumbered,
    without_namespaces,
    without_parameters,
)
from spmi.support.both import Both


class Caller:
    """One side's compilation. Where either listing has the old spelling, both sides' keys do."""

    def __init__(self, meaning: Meaning, listing: str, *, has_common_keys: bool) -> None:
        self.meaning = meaning
        # A listing that was not made diffable can have them in front of each instruction.
        self.listing = x64.without_code_bytes(listing)
        self._has_common_keys = has_common_keys
        self._is_old = has_old_spelling(listing)
        self.flow = Flow(self.listing)
        self.sites = call_sites(self.flow)
        self.inlined = Counter(map(unnumbered, meaning.inlined))
        self.refusals = {unnumbered(name): reason for name, reason in meaning.refusals.items()}
        self.calls = Counter(self.key_of_site(site) for site in self.sites if site.callee)
        self.unnamed_calls = len(self.sites) - self.calls.total()

    def key(self, name: str) -> str:
        """For a name of the meaning."""
        return self._key(name, is_old=False)

    def key_of_site(self, site: CallSite) -> str:
        return self._key(site.callee, is_old=self._is_old)

    def _key(self, name: str, *, is_old: bool) -> str:
        name = unnumbered(name)
        return common_spelling(name, is_old=is_old) if self._has_common_keys else name

    @functools.cached_property
    def callees(self) -> dict[str, str]:
        """The name of each that it calls, in spmi's spelling where the meaning has that."""
        names = {self.key_of_site(site): site.callee for site in self.sites if site.callee}
        if self._is_old:
            respelled = defaultdict(list)
            for name in self.meaning.refusals:
                respelled[self.key(name)].append(name)
            names |= {key: respelled[key][0] for key in names if len(respelled[key]) == 1}
        return names


def callers(meanings: Both[Meaning], listings: Both[str]) -> Both[Caller]:
    is_any_old = any(map(has_old_spelling, listings))
    return Both(
        Caller(meanings.base, listings.base, has_common_keys=is_any_old),
        Caller(meanings.diff, listings.diff, has_common_keys=is_any_old),
    )


class CalleeNames:
    """How one explanation names callees: as briefly as tells each from all others of both sides."""

    def __init__(self, sides: Both[Caller]) -> None:
        self._sides = sides
        self._generated = {name for side in sides for name in side.meaning.generated}

    def public(self, name: str) -> str:
        """A generated method's name is a value of the running program."""
        if name not in self._generated and not looks_generated(name):
            return name
        own = own_name(name)
        return name.replace(f":{own}", f":{public_own_name(own)}", 1)

    def brief(self, name: str) -> str:
        if words := purpose(name):
            return f"{name} ({words})"
        public = self.public(name)
        is_alone = (form for form in _forms(public) if len(self._readings[form]) <= 1)
        return next(is_alone, public)

    def all_brief(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(map(self.brief, names)))

    @functools.cached_property
    def _readings(self) -> defaultdict[str, set[str]]:
        """The callees that each short form could mean."""
        readings = defaultdict(set)
        for side in self._sides:
            for name in {*side.callees.values(), *side.meaning.inlined, *side.meaning.refusals}:
                for form in _forms(name):
                    readings[form].add(unnumbered(name))
        return readings


@functools.lru_cache(maxsize=1 << 14)
def _forms(name: str) -> tuple[str, ...]:
    bare = without_parameters(name)
    return without_namespaces(bare), without_namespaces(name), bare
