"""Replays one of two recordings, so that its code can be compared with the other's."""

import contextlib
import re
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.compare.builds import BuildChanges
from spmi.compare.pairing import Unmatched
from spmi.compare.sides import Comparison, Side
from spmi.engines.replay_types import NO_MARKS, Compilation, Meaning, ReplaySetup
from spmi.engines.replayer import Replayer
from spmi.mch.header import ContextInfo, Trait
from spmi.mch.names import unnumbered, without_parameters
from spmi.support.console import progress
from spmi.support.errors import SpmiError

_HELPER = re.compile(r"CORINFO_HELP_\w+")
_HELPER_NUMBER = re.compile(r"^\d+ \(getHelperFtn \d+\)$")
_NO_MEANING = Meaning(is_complete=False)


class Unsettled(NamedTuple):
    """The numbers of one side's contexts that only a replay can compare."""

    rebuilt: Sequence[int]  # of assemblies or by a JIT that differ, so the same in the next diff
    others: Sequence[int]


@attrs.define
class SeenMethods:
    reached: set[str] = attrs.Factory(set)  # compiled or inlined, if any method was edited
    of_the_framework: set[str] = attrs.Factory(set)  # instrumented ones, with no parameters
    instrumented_on: set[Path] = attrs.Factory(set)  # the recordings that have such methods
    is_tiered: bool = False

    def note(
        self, side: Side, info: ContextInfo, inlined: Sequence[str], builds: BuildChanges
    ) -> None:
        name = info.name or ""
        self.is_tiered |= info.has(Trait.TIERED)
        if builds.edited:
            self.reached.update(map(builds.in_diff, [name, *inlined]))
        if info.has(Trait.INSTRUMENTED):
            self.instrumented_on.add(side.collection.path)
            if info.assembly in builds.framework:
                self.of_the_framework.add(without_parameters(name))


def portable_setup(side: Side) -> ReplaySetup:
    return attrs.evolve(side.setup, meanings=True, portable=True)


def replayed(
    replayer: Replayer,
    comparison: Comparison,
    side: Side,
    unsettled: Unsettled,
    builds: BuildChanges,
    seen: SeenMethods,
) -> Generator[Unmatched, None, None]:
    is_base, collection = side is comparison.sides.base, side.collection
    # Each version of .NET encodes GC information, and numbers its helpers, in its own way.
    setup = attrs.evolve(
        portable_setup(side),
        marks=not side.is_as_recorded,
        only_code=comparison.has_two_versions,
        listings=comparison.has_two_versions,
    )
    with progress(collection.name, sum(map(len, unsettled)), " contexts") as advance:
        for numbers, is_kept in ((unsettled.rebuilt, is_base), (unsettled.others, False)):
            if not numbers:
                continue
            replay = replayer.replay(collection, numbers, attrs.evolve(setup, is_kept=is_kept))
            with contextlib.closing(replay) as compilations:
                for info, each in zip(collection.describe(numbers), compilations, strict=True):
                    _check_the_jit(side, info, each)
                    seen.note(side, info, (each.meaning or _NO_MEANING).inlined, builds)
                    yield _unmatched(is_base, info, each, builds)
                    advance(1)


def _check_the_jit(side: Side, info: ContextInfo, compilation: Compilation) -> None:
    """Without a manifest, nothing else says which JIT made a recording."""
    can_tell = info.features is not None and compilation.status != "failed"
    if side.is_as_recorded and can_tell and not compilation.marks.are_own:
        raise SpmiError(
            f"{side.collection.path} was recorded with another JIT than {side.setup.jit.path}",
            "Name that JIT with -base_jit_path or -diff_jit_path.",
        )


def _unmatched(
    is_base: bool, info: ContextInfo, compilation: Compilation, builds: BuildChanges
) -> Unmatched:
    meaning, marks = compilation.meaning or _NO_MEANING, compilation.marks
    recorded = [info.name or "", *meaning.address_names]
    il_tokens = meaning.il_tokens
    edited = builds.edited_among([recorded[0], *meaning.inlined])
    name, *names = recorded
    details = None if info.features is None and meaning.addresses else _details(meaning, builds)
    has_old_names = False
    if builds.has_renames:
        if is_base:
            name, *names = map(builds.in_diff, recorded)
            il_tokens = list(map(builds.in_diff, il_tokens))
            has_old_names = [name, *names] != recorded
        if not edited:
            details = None  # they spell the old names
    names = list(map(unnumbered, names))
    if compilation.listing:  # only that has the helpers' names
        names = [_HELPER_NUMBER.sub("", each) for each in names]
        names += _HELPER.findall(compilation.listing)
    lacks_details = info.features is None and len(meaning.addresses) > 0
    has_foreign_marks = not marks.are_own and len(marks.inherited) > 0
    is_generated = info.has(Trait.GENERATED)
    rebound = [] if is_base else builds.rebound_among(meaning.address_names)
    digest = hash((compilation.code_digest, *names, *rebound))
    return Unmatched(
        is_base=is_base,
        info=info._replace(options=None),
        name=unnumbered(name) if is_generated else name,
        compilation=compilation._replace(
            code_digest=digest, meaning=None, marks=NO_MARKS, listing=""
        ),
        is_certain=meaning.is_complete and not (has_foreign_marks or lacks_details),
        details=details,
        il_shape=meaning.il_shape,
        il_tokens=[hash(unnumbered(each)) if each else 0 for each in il_tokens],
        il=meaning.il if unnumbered(name) != name else b"",
        edited=edited,
        rebound=rebound,
        has_old_names=has_old_names,
        is_rebuilt=None if is_generated else builds.differs.get(info.assembly or ""),
    )


def _details(meaning: Meaning, builds: BuildChanges) -> int:
    """Recordings that list no assemblies do not know the fields of anonymous types either."""
    words = memoryview(meaning.address_details).cast("I")
    return hash(bytes(words if builds.differs else words[::2]))
