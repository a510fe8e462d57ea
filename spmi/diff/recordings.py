"""Compares two recordings, which share no address, method by method."""

import contextlib
import heapq
import itertools
import re
from collections.abc import Generator, Iterable, Iterator

import attrs

from spmi.diff.names import public_name, unnumbered
from spmi.diff.pairing import Compiled, Match, Paired, Unpaired, match
from spmi.diff.report.model import Pairing
from spmi.diff.sides import Pair, Side
from spmi.diff.tally import Comparison, are_alike
from spmi.engines.interface import Engine, Replayer
from spmi.engines.replay_types import NO_MARKS, Meaning, Outcome, ReplaySetup
from spmi.mch.header import ContextInfo, Trait
from spmi.support.console import progress
from spmi.support.errors import InputError, SpmiError
from spmi.support.spool import Spool

NAMES_KEPT = 20_000
_HELPER = re.compile(r"CORINFO_HELP_\w+")
_HELPER_NUMBER = re.compile(r"^\d+ \(getHelperFtn \d+\)$")
_NO_MEANING = Meaning(is_complete=False)


def compare_recordings(
    engine: Engine, replayer: Replayer, pair: Pair, ranking: str | None
) -> Comparison:
    for side in filter(None, [pair.base, pair.diff, pair.control]):
        if not (side.collection.flavor.has_names and engine.knows_marks):
            raise InputError(
                f"{side.collection.path} has no method keys, so it cannot be matched with another",
                "Record both collections with the built-in engine.",
            )
    # Each version of .NET encodes GC information, and numbers its helpers, in its own way.
    has_two_versions = pair.base.collection.guid != pair.diff.collection.guid
    counter = _Counter(Comparison(pair, ranking, marks_checked=True))
    with contextlib.ExitStack() as stack:

        def replay(side: Side, *, is_base: bool) -> Iterator[Compiled]:
            setup = attrs.evolve(
                side.setup,
                meanings=True,
                portable=True,
                marks=not side.is_as_recorded,
                only_code=has_two_versions,
                listings=has_two_versions,
                keeps_outcomes=side is not pair.diff,
            )
            contexts = _replay(replayer, side, setup, is_base)
            return stack.enter_context(contextlib.closing(contexts))

        base: Iterable[Compiled] = replay(pair.base, is_base=True)
        if pair.control:
            base = stack.enter_context(contextlib.closing(Spool(base)))
            control = replay(pair.control, is_base=False)
            counter.learn_noise(match(itertools.chain(base, control)))
        for found in match(itertools.chain(base, replay(pair.diff, is_base=False))):
            counter.add(found)
    return counter.finish()


def _replay(
    replayer: Replayer, side: Side, setup: ReplaySetup, is_base: bool
) -> Generator[Compiled, None, None]:
    collection = side.collection
    numbers = side.numbers
    if side.partition:
        numbers = side.partition.families_of(collection, numbers)
    with (
        contextlib.closing(replayer.replay(collection, numbers, setup)) as outcomes,
        progress(collection.name, len(numbers), " contexts") as advance,
    ):
        for info, outcome in zip(collection.describe(numbers), outcomes, strict=True):
            _check_the_jit(side, info, outcome)
            yield _compiled(is_base, info, outcome)
            advance(1)


def _check_the_jit(side: Side, info: ContextInfo, outcome: Outcome) -> None:
    """Without a manifest, nothing else says which JIT made a recording."""
    can_tell = info.features is not None and outcome.status != "failed"
    if side.is_as_recorded and can_tell and not outcome.marks.are_own:
        raise SpmiError(
            f"{side.collection.path} was recorded with another JIT than {side.setup.jit.path}",
            "Name that JIT with -base_jit_path or -diff_jit_path.",
        )


def _compiled(is_base: bool, info: ContextInfo, outcome: Outcome) -> Compiled:
    meaning, marks = outcome.meaning or _NO_MEANING, outcome.marks
    names = tuple(map(unnumbered, meaning.address_names))
    if outcome.listing:  # only that has the helpers' names
        names = (
            *(_HELPER_NUMBER.sub("", name) for name in names),
            *_HELPER.findall(outcome.listing),
        )
    lacks_details = info.features is None and len(meaning.addresses) > 0
    digest = hash((outcome.code_digest, names))
    decided = [*meaning.inlined, *(call.receiver for call in meaning.resolutions)]
    has_foreign_marks = not marks.are_own and len(marks.inherited) > 0
    return Compiled(
        is_base=is_base,
        info=info._replace(options=None),
        outcome=outcome._replace(code_digest=digest, meaning=None, marks=NO_MARKS, listing=""),
        is_certain=meaning.is_complete and not (has_foreign_marks or lacks_details),
        details=None if lacks_details else hash(meaning.address_details),
        il_shape=meaning.il_shape,
        il_tokens=[hash(unnumbered(name)) if name else 0 for name in meaning.il_tokens],
        decisions=hash(frozenset(map(unnumbered, decided))),
    )


def _noise_key(found: Match) -> int:
    context = found[0]
    return hash((context.info.assembly, context.name, context.info.tier))


def _is_alike(found: Match) -> bool:
    return isinstance(found, Paired) and are_alike(found.base.outcome, found.diff.outcome)


def _il_changed(base: Compiled, diff: Compiled) -> bool | None:
    if base.il_shape != diff.il_shape:
        return True
    tokens = list(zip(base.il_tokens, diff.il_tokens, strict=False))
    if any(before and after and before != after for before, after in tokens):
        return True
    has_equal_bytes = base.info.method == diff.info.method
    return False if has_equal_bytes or all(map(all, tokens)) else None


def _are_of_two_builds(base: Compiled, diff: Compiled, pair: Pair) -> bool:
    if base.is_generated:  # its key can cover addresses
        return bool(_il_changed(base, diff))
    if pair.is_one_workload_with_other_options:  # every key covers the options
        return base.info.method != diff.info.method
    return base.info.key != diff.info.key


def _is_edit(found: Paired) -> bool:
    """A change that no timing can cause, in a pair that is beyond doubt."""
    base, diff = found
    return base.name == diff.name and not base.is_generated and bool(_il_changed(base, diff))


@attrs.define
class _Counter:
    comparison: Comparison
    noise: set[int] | None = None  # what differs between the base and its control
    _noise_met: set[int] = attrs.Factory(set)  # that of it which differs in the diff too
    _erratic: set[int] = attrs.Factory(set)  # that of it where the JIT also decided otherwise
    _added: set[str] = attrs.Factory(set)
    _removed: set[str] = attrs.Factory(set)
    _edits: int = 0
    _is_tiered: bool = False
    _has_two_builds: bool = False

    def learn_noise(self, matches: Iterable[Match]) -> None:
        """From the base and its control."""
        self.noise = set()
        for found in itertools.filterfalse(_is_alike, matches):
            self.noise.add(_noise_key(found))
            if not isinstance(found, Paired) or found.base.decisions != found.diff.decisions:
                self._erratic.add(_noise_key(found))

    def add(self, found: Match) -> None:
        context = found[0]
        self._is_tiered |= bool((context.info.traits or 0) & Trait.TIERED)
        if isinstance(found, Paired):
            self._has_two_builds |= _are_of_two_builds(*found, self.comparison.pair)
        if _is_alike(found):
            self._add_alike(*found)
        elif isinstance(found, Paired) and _is_edit(found):
            self._edits += 1
            self.comparison.add(found.base.outcome, found.diff.outcome, il_changed=True)
        elif self._is_noise(found):
            self._noise_met.add(_noise_key(found))
            self.comparison.count(context.info.tier).noisy += 1
        elif isinstance(found, Paired):
            self.comparison.add(found.base.outcome, found.diff.outcome, _il_changed(*found))
        else:
            self._add_unpaired(found)

    def _is_noise(self, found: Match) -> bool:
        contexts = found if isinstance(found, Paired) else [found.context]
        has_failed = any(context.outcome.status == "failed" for context in contexts)
        key = _noise_key(found)
        # Profile counts vary in most hot methods. That must not hide a decision that never varied.
        has_decided_anew = len({context.decisions for context in contexts}) > 1
        if has_failed or (has_decided_anew and key not in self._erratic):
            return False
        return key in (self.noise or ())

    def _add_alike(self, base: Compiled, diff: Compiled) -> None:
        if base.is_certain and diff.is_certain:
            self.comparison.add(base.outcome, diff.outcome)
        else:
            self.comparison.add_unsure(base.outcome)

    def _add_unpaired(self, found: Unpaired) -> None:
        context = found.context
        totals = self.comparison.count(context.info.tier)
        if found.lacking == "certainty":
            totals.ambiguous += 1
        elif context.is_base:
            totals.only_in_base += 1
        else:
            totals.only_in_diff += 1
        if found.lacking == "method":
            names = self._removed if context.is_base else self._added
            names.add(public_name(context.info) or "")
            if len(names) > 4 * NAMES_KEPT:
                names.intersection_update(heapq.nsmallest(NAMES_KEPT, names))

    def finish(self) -> Comparison:
        self.comparison.pairing = Pairing(
            added=heapq.nsmallest(NAMES_KEPT, self._added),
            removed=heapq.nsmallest(NAMES_KEPT, self._removed),
            edits=self._edits,
            is_tiered=self._is_tiered,
            has_two_jits=self.comparison.pair.has_two_jits_or_settings,
            has_two_builds=self._has_two_builds,
            noise=None if self.noise is None else len(self.noise),
            only_in_control=len((self.noise or set()) - self._noise_met),
        )
        return self.comparison
