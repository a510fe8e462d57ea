"""The pairs of two recordings, which share no address, and so are matched method by method."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator

import attrs

from spmi.compare.builds import BuildChanges, build_changes
from spmi.compare.causes import Judge, in_the_source, jit_cause, unsteady_answers
from spmi.compare.model import Pairing
from spmi.compare.pairing import Partners, Rivals, Single, Unmatched, match
from spmi.compare.pairs import Cause, Identity, Pair
from spmi.compare.sides import Comparison, Side
from spmi.compare.tally import NAMES_KEPT
from spmi.compare.totals import CauseTotal
from spmi.compare.tracing import Traced, traced
from spmi.compare.twins import Twins
from spmi.compare.unmatched import SeenMethods, replayed
from spmi.engines.replayer import Replayer
from spmi.mch.header import Trait
from spmi.support.both import Both
from spmi.support.errors import InputError
from spmi.support.spool import Spool

_REACHED = {
    "method": Cause("order", "only one run reached it"),
    "tier": Cause("order", "only one run reached this tier"),
    "variant": Cause("order", "only one run made this variant"),
}


@attrs.define(slots=False)
class Matching:
    comparison: Comparison
    _builds: BuildChanges = attrs.field(init=False)
    _seen: SeenMethods = attrs.Factory(SeenMethods)
    _unsteady: set[Hashable] | None = None  # what differs between the base and its control
    _fleeting: set[int] = attrs.Factory(set)  # the contexts that only one of those two has
    _proven: int = 0

    def __attrs_post_init__(self) -> None:
        for side in self.comparison.recordings:
            if not side.collection.flavor.has_names:
                raise InputError(
                    f"{side.collection.path} has no method keys, so it cannot be matched with "
                    "another",
                    "Record both collections with the built-in engine.",
                )
        self._builds = build_changes(self.comparison.sides.map(lambda side: side.collection))

    def pairs(self, replayer: Replayer) -> Iterator[Pair]:
        if self.comparison.control:
            self._learn_from(replayer, self.comparison.control)
        for found in _judged(replayer, self.comparison, self._builds, self._seen, self._judge):
            pair = found if isinstance(found, Pair) else self._pair(found)
            self._proven += pair.is_proven
            yield pair

    @property
    def pairing(self) -> Pairing:
        """What is known beside the pairs, once those have all come."""
        builds, sides = self._builds, self.comparison.sides
        has_all = all(len(side.numbers) == len(side.collection) for side in sides)
        return Pairing(
            proven=self._proven,
            edited_not_run=builds.not_run(self._seen.reached) if has_all else (),
            # A cause has the base's name of a method, and so could not be told from these.
            edited=builds.edited[:NAMES_KEPT] if has_all and not builds.has_renames else (),
            precompiled=builds.precompiled,
            is_tiered=self._seen.is_tiered,
            has_two_jits=self.comparison.has_two_jits_or_settings,
            has_two_builds=builds.has_two_builds,
            has_control=self._unsteady is not None,
        )

    def with_redeclaration(self, total: CauseTotal) -> CauseTotal:
        found = self._builds.redeclaration(Cause(total.kind, total.subject))
        return attrs.evolve(total, redeclaration=found)

    def _judge(self) -> Judge:
        comparison = self.comparison
        return Judge(
            builds=self._builds,
            settings=jit_cause(comparison) if comparison.has_two_settings else None,
            has_pgo_on_one_side=len(self._seen.instrumented_on) == 1,
            framework_methods=self._seen.of_the_framework,
            is_one_program=self._is_one_program,
            unsteady=self._unsteady,
        )

    @functools.cached_property
    def _is_one_program(self) -> bool:
        """Then the diff's run is a second one of the base, and shows what varies by itself."""
        builds, comparison = self._builds, self.comparison
        if comparison.has_two_jits_or_settings or not builds.has_equal_inputs:
            return False
        not_run = () if comparison.partition else self.pairing.edited_not_run
        return len(not_run) == len(builds.edited)

    def _learn_from(self, replayer: Replayer, control: Side) -> None:
        again = attrs.evolve(self.comparison, sides=Both(self.comparison.sides.base, control))
        builds = build_changes(again.sides.map(lambda side: side.collection))
        self._unsteady = set()
        for found in _judged(replayer, again, builds, SeenMethods(), lambda: Judge(builds)):
            if isinstance(found, Traced):
                self._unsteady.update(unsteady_answers(found.partners, found.differences))
            elif isinstance(found, Single) and found.lacking:
                self._fleeting.add(_key(found.context))

    def _pair(self, found: Partners | Traced | Single) -> Pair:
        if isinstance(found, Single):
            return self._alone(found)
        base, diff = found if isinstance(found, Partners) else found.partners
        pair = Pair.of(base.compilation, diff.compilation)
        if pair.kind == "same" and not (base.is_certain and diff.is_certain):
            return pair._replace(kind="unsure")
        if pair.kind == "same" and base.has_old_names:
            return pair._replace(kind="renamed", method=Identity.of(diff.info))
        if isinstance(found, Partners) or pair.kind != "changed":
            return pair
        proven, unknown, restless, noise = found.attribution
        pair = pair._replace(method=Identity.of(base.info))
        if not (proven or unknown):
            pair = pair._replace(causes=restless or noise)
            return pair._replace(is_restless=True) if restless else pair._replace(kind="noise")
        is_edited = in_the_source(Cause("edit", pair.method.name)) in (*proven, *unknown)
        il_changed = is_edited or _has_other_il(base, diff)
        return pair._replace(
            il_changed=il_changed, is_proven=bool(proven), causes=[*proven, *unknown]
        )

    def _alone(self, found: Single) -> Pair:
        context, lacking, noise = found
        info, compilation = context.info, context.compilation
        base, diff = (compilation, None) if context.is_base else (None, compilation)
        if compilation.status == "failed":
            return Pair("failed", base, diff)
        if lacking is None and compilation.status == "succeeded":
            return Pair("same", base, diff)
        lacking = lacking or "variant"
        pair = Pair("unpaired", base, diff, lacks=lacking, method=Identity.of(info))
        is_its_own = self._builds.is_removed if context.is_base else self._builds.is_added
        is_in_one_build = lacking == "method" and is_its_own(info.assembly or "", info.name or "")
        if is_in_one_build or lacking == "tiering":
            return pair._replace(is_proven=True)
        if noise:
            return pair._replace(kind="noise", causes=noise)
        # Precompiled code gets a context only when it is hot.
        is_promoted = lacking == "method" and info.tier in ("Tier1", "InstrumentedTier1")
        is_timing = (lacking == "tier" or is_promoted) and info.has(Trait.TIERED)
        if (
            self._is_one_program
            or (is_timing and not self.comparison.has_two_settings)
            or _key(context) in self._fleeting
        ):
            return pair._replace(kind="noise", causes=[_REACHED["tier" if is_timing else lacking]])
        return pair


def _judged(
    replayer: Replayer,
    comparison: Comparison,
    builds: BuildChanges,
    seen: SeenMethods,
    judge: Callable[[], Judge],
) -> Iterator[Pair | Partners | Traced | Single]:
    """Twins come first, and partners whose code differs last, with their causes.

    `seen` is whole before the first that is no twin.
    """
    twins = Twins(replayer, comparison, builds, seen)
    yield from twins.pairs()
    with contextlib.ExitStack() as stack:
        sides = [
            replayed(replayer, comparison, side, unsettled, builds, seen)
            for side, unsettled in zip(comparison.sides, twins.unsettled, strict=True)
        ]
        contexts = itertools.chain(*(stack.enter_context(contextlib.closing(s)) for s in sides))
        differing = stack.enter_context(contextlib.closing(Spool[Rivals]()))
        for found in match(contexts):
            if isinstance(found, Rivals):
                differing.add(found)
            elif isinstance(found, Partners) and _differ(found):
                differing.add(Rivals([found.base], [found.diff]))
            else:
                yield found
        yield from traced(replayer, comparison, differing, judge())


def _differ(partners: Partners) -> bool:
    return Pair.of(partners.base.compilation, partners.diff.compilation).kind == "changed"


def _key(context: Unmatched) -> int:
    return hash((context.info.assembly, context.name, context.info.tier))


def _has_other_il(base: Unmatched, diff: Unmatched) -> bool | None:
    """None if the recordings do not name all that it refers to."""
    if base.il_shape != diff.il_shape:
        return True
    tokens = zip(base.il_tokens, diff.il_tokens, strict=False)
    return False if base.info.method == diff.info.method or all(map(all, tokens)) else None
