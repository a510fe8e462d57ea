"""The pairs of two recordings, which share no address, and so are matched method by method."""

import contextlib
import itertools
import re
from collections.abc import Generator, Iterable, Iterator

import attrs

from spmi.compare.model import Pairing
from spmi.compare.pairing import Match, Partners, Single, Unmatched, match
from spmi.compare.pairs import Identity, Pair
from spmi.compare.sides import Comparison, Side
from spmi.engines.replay_types import NO_MARKS, Compilation, Meaning
from spmi.engines.replayer import Replayer
from spmi.mch.header import ContextInfo, Trait
from spmi.mch.names import unnumbered
from spmi.support.console import progress
from spmi.support.errors import InputError, SpmiError
from spmi.support.spool import Spool

_HELPER = re.compile(r"CORINFO_HELP_\w+")
_HELPER_NUMBER = re.compile(r"^\d+ \(getHelperFtn \d+\)$")
_NO_MEANING = Meaning(is_complete=False)


@attrs.define
class Matching:
    comparison: Comparison
    _noise: set[int] | None = None  # what differs between the base and its control
    _noise_met: set[int] = attrs.Factory(set)  # that of it which differs in the diff too
    _erratic: set[int] = attrs.Factory(set)  # that of it where the JIT also decided otherwise
    _is_tiered: bool = False
    _has_two_builds: bool = False

    def pairs(self, replayer: Replayer) -> Iterator[Pair]:
        comparison = self.comparison
        for side in comparison.recordings:
            if not side.collection.flavor.has_names:
                raise InputError(
                    f"{side.collection.path} has no method keys, so it cannot be matched with "
                    "another",
                    "Record both collections with the built-in engine.",
                )
        with contextlib.ExitStack() as stack:

            def replay(side: Side) -> Iterator[Unmatched]:
                return stack.enter_context(contextlib.closing(_replay(replayer, comparison, side)))

            base: Iterable[Unmatched] = replay(comparison.sides.base)
            if comparison.control:
                base = stack.enter_context(contextlib.closing(Spool(base)))
                self._learn_noise(match(itertools.chain(base, replay(comparison.control))))
            yield from map(self._pair, match(itertools.chain(base, replay(comparison.sides.diff))))

    @property
    def pairing(self) -> Pairing:
        """What is known beside the pairs, once those have all come."""
        return Pairing(
            is_tiered=self._is_tiered,
            has_two_jits=self.comparison.has_two_jits_or_settings,
            has_two_builds=self._has_two_builds,
            noise=None if self._noise is None else len(self._noise),
            only_in_control=len((self._noise or set()) - self._noise_met),
        )

    def _learn_noise(self, matches: Iterable[Match]) -> None:
        """From the base and its control."""
        self._noise = set()
        for found in matches:
            if _pair_of(found).kind not in ("same", "unsure"):
                self._noise.add(_noise_key(found))
                if isinstance(found, Single) or found.base.decisions != found.diff.decisions:
                    self._erratic.add(_noise_key(found))

    def _pair(self, found: Match) -> Pair:
        self._is_tiered |= bool((found[0].info.traits or 0) & Trait.TIERED)
        if isinstance(found, Partners):
            self._has_two_builds |= _are_of_two_builds(*found, self.comparison)
        pair = _pair_of(found)
        if pair.kind in ("same", "unsure") or pair.is_edit or not self._is_noise(found):
            return pair
        self._noise_met.add(_noise_key(found))
        return pair._replace(kind="noise")

    def _is_noise(self, found: Match) -> bool:
        contexts = found if isinstance(found, Partners) else [found.context]
        has_failed = any(context.compilation.status == "failed" for context in contexts)
        key = _noise_key(found)
        # Profile counts vary in most hot methods. That must not hide a decision that never varied.
        has_decided_anew = len({context.decisions for context in contexts}) > 1
        if has_failed or (has_decided_anew and key not in self._erratic):
            return False
        return key in (self._noise or ())


def _pair_of(found: Match) -> Pair:
    """As far as that is known with no control."""
    if isinstance(found, Single):
        context, compilation = found.context, found.context.compilation
        method = Identity.of(context.info)
        pair = Pair("unpaired", compilation, compilation, lacks=found.lacking, method=method)
        return pair._replace(diff=None) if context.is_base else pair._replace(base=None)
    base, diff = found
    pair = Pair.of(base.compilation, diff.compilation)
    if pair.kind == "same":
        return pair if base.is_certain and diff.is_certain else pair._replace(kind="unsure")
    il_changed = _il_changed(base, diff)
    is_edit = base.name == diff.name and not base.is_generated and bool(il_changed)
    return pair._replace(il_changed=il_changed, is_edit=is_edit)


def _replay(
    replayer: Replayer, comparison: Comparison, side: Side
) -> Generator[Unmatched, None, None]:
    # Each version of .NET encodes GC information, and numbers its helpers, in its own way.
    has_two_versions = len({each.collection.guid for each in comparison.sides}) > 1
    setup = attrs.evolve(
        side.setup,
        meanings=True,
        portable=True,
        marks=not side.is_as_recorded,
        only_code=has_two_versions,
        listings=has_two_versions,
        is_kept=side is not comparison.sides.diff,
    )
    collection, numbers = side.collection, side.numbers
    if comparison.partition:
        numbers = comparison.partition.families_of(collection, numbers)
    with (
        contextlib.closing(replayer.replay(collection, numbers, setup)) as compilations,
        progress(collection.name, len(numbers), " contexts") as advance,
    ):
        for info, compilation in zip(collection.describe(numbers), compilations, strict=True):
            _check_the_jit(side, info, compilation)
            yield _unmatched(side is comparison.sides.base, info, compilation)
            advance(1)


def _check_the_jit(side: Side, info: ContextInfo, compilation: Compilation) -> None:
    """Without a manifest, nothing else says which JIT made a recording."""
    can_tell = info.features is not None and compilation.status != "failed"
    if side.is_as_recorded and can_tell and not compilation.marks.are_own:
        raise SpmiError(
            f"{side.collection.path} was recorded with another JIT than {side.setup.jit.path}",
            "Name that JIT with -base_jit_path or -diff_jit_path.",
        )


def _unmatched(is_base: bool, info: ContextInfo, compilation: Compilation) -> Unmatched:
    meaning, marks = compilation.meaning or _NO_MEANING, compilation.marks
    names = tuple(map(unnumbered, meaning.address_names))
    if compilation.listing:  # only that has the helpers' names
        names = (
            *(_HELPER_NUMBER.sub("", name) for name in names),
            *_HELPER.findall(compilation.listing),
        )
    lacks_details = info.features is None and len(meaning.addresses) > 0
    digest = hash((compilation.code_digest, names))
    decided = [*meaning.inlined, *(call.receiver for call in meaning.resolutions)]
    has_foreign_marks = not marks.are_own and len(marks.inherited) > 0
    return Unmatched(
        is_base=is_base,
        info=info._replace(options=None),
        compilation=compilation._replace(
            code_digest=digest, meaning=None, marks=NO_MARKS, listing=""
        ),
        is_certain=meaning.is_complete and not (has_foreign_marks or lacks_details),
        details=None if lacks_details else hash(meaning.address_details),
        il_shape=meaning.il_shape,
        il_tokens=[hash(unnumbered(name)) if name else 0 for name in meaning.il_tokens],
        decisions=hash(frozenset(map(unnumbered, decided))),
    )


def _noise_key(found: Match) -> int:
    context = found[0]
    return hash((context.info.assembly, context.name, context.info.tier))


def _il_changed(base: Unmatched, diff: Unmatched) -> bool | None:
    if base.il_shape != diff.il_shape:
        return True
    tokens = list(zip(base.il_tokens, diff.il_tokens, strict=False))
    if any(before and after and before != after for before, after in tokens):
        return True
    has_equal_bytes = base.info.method == diff.info.method
    return False if has_equal_bytes or all(map(all, tokens)) else None


def _are_of_two_builds(base: Unmatched, diff: Unmatched, comparison: Comparison) -> bool:
    if base.is_generated:  # its key can cover addresses
        return bool(_il_changed(base, diff))
    if comparison.is_one_workload_with_other_options:  # every key covers the options
        return base.info.method != diff.info.method
    return base.info.key != diff.info.key
