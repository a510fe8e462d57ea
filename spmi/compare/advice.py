"""The commands that settle what a comparison left open. They run as they are printed."""

import itertools
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.compare.model import Report
from spmi.compare.sides import Comparison, Side, SideSpec, add_sides
from spmi.compare.strategy import SHADOWED, Run, recorded_sides, runs_for
from spmi.compare.verdict import curable_doubts, doubts
from spmi.engines.options import NO_PRECOMPILED_CODE
from spmi.mch.manifest import CollectionType
from spmi.support.commands import SpmiCommand
from spmi.support.console import command_line, some

_SETTLES = "This settles it:"
_NO_SHADOWS = (
    "Upstream's tools cannot record for two JITs. A fresh collection from the base JIT removes "
    "the misses that both sides share."
)
_NO_REAL_RUNS = (
    "Check the option's name. One that the runtime reads takes two recordings on a stock .NET, "
    "as with `spmi compare`."
)


class Remedy(NamedTuple):
    sentence: str = ""
    commands: Sequence[str] = ()


class _NewRecording(NamedTuple):
    like: Side  # has the workload and the JIT
    run: Run
    output: Path
    is_untiered: bool = False

    @property
    def changes(self) -> list[object]:
        """The flags that it has beside those of the workload."""
        flags: list[object] = ["-collection_type", "run"] if self.is_untiered else []
        if not _comes_with_the_runtime(self.like):
            flags += ["-jit_path", self.like.setup.jit.path]
        flags += _option_flags("-jitoption", self.run.side.jit_options)
        if shadow := self.run.shadow:
            if shadow.jit_path != self.run.side.jit_path or not shadow.jit_options:
                flags += ["-shadow_jit_path", shadow.jit_path]
            flags += _option_flags("-shadow_jit_option", shadow.jit_options)
        return [*flags, "-output_mch_path", self.output]

    def command(self, known_types: Container[str]) -> SpmiCommand | None:
        manifest = self.like.collection.manifest
        rerun = manifest.rerun_here(known_types) if manifest else None
        if rerun is None:
            return None
        kind = [] if self.is_untiered else ["-collection_type", rerun.collection_type]
        return SpmiCommand("collect", *kind, *self.changes, *rerun.flags)


@attrs.frozen
class Adviser:
    report: Report
    comparisons: Sequence[Comparison]
    folder: Path  # where the new recordings go
    flags: Sequence[str]  # those of the comparison that name no collection, JIT or option
    known_types: Container[str]

    def remedy(self) -> Remedy:
        kinds, first = curable_doubts(self.report), self.comparisons[0]
        if not kinds:
            return Remedy()
        if not first.sides.base.collection.flavor.has_marks:
            return Remedy(_NO_REAL_RUNS if self.report.idle_options else _NO_SHADOWS)
        if "option" in kinds:
            return self._for_options()
        if first.is_one_recording:
            return self._record(_SETTLES, may_shadow=True)
        if "precompiled" in kinds:
            return self._record(
                "This compiles the precompiled code too:", added=NO_PRECOMPILED_CODE
            )
        if "names" in kinds:
            return self._record(_SETTLES)
        has_values = any(cause.kind == "value" for cause in self.report.causes)
        return self._for_noise(is_tiered="tiering" in kinds and not has_values)

    def _for_options(self) -> Remedy:
        kind = _type_of(self.comparisons[0].sides.base)
        if owned := [name for name in self.report.idle_options if kind and name in kind.settings]:
            return Remedy(
                f"The collection type sets {some(owned)}. Record the workload under each of two "
                "types, and compare those with -base_mch_files and -diff_mch_files."
            )
        return self._record("This compares real runs:")

    def _for_noise(self, *, is_tiered: bool) -> Remedy:
        has_two_builds = any(pairing.has_two_builds for pairing in self.report.pairings)
        has_two_jits = any(pairing.has_two_jits for pairing in self.report.pairings)
        if is_tiered and not has_two_jits:
            return self._record("This compares the code without tiering:", untiered=True)
        may_shadow = has_two_jits and not has_two_builds
        if may_shadow and all(
            SHADOWED in _runs(each, may_shadow=True) for each in self.comparisons
        ):
            return self._record(_SETTLES, may_shadow=True)
        has_control = all(pairing.has_control for pairing in self.report.pairings)
        return Remedy() if has_control else self._with_a_control()

    def _record(
        self,
        sentence: str,
        *,
        may_shadow: bool = False,
        untiered: bool = False,
        added: Mapping[str, str] = {},
    ) -> Remedy:
        recordings, shadowed = [], []
        compare = SpmiCommand("asmdiffs")
        for comparison, collection in zip(self.comparisons, self.report.collections, strict=True):
            runs = _runs(comparison, may_shadow=may_shadow, added=added)
            files = {name: self._unused(f"{comparison.name}.{name}") for name in runs}
            sides = recorded_sides(runs, files)
            is_open = doubts(attrs.evolve(self.report, collections=[collection], part=None))
            if SHADOWED in runs and not (is_open or collection.pairing):
                shadowed.append(comparison.sides.base.collection.path.absolute())
                continue
            for name, run in runs.items():
                like = comparison.sides.diff if name == "diff" else comparison.sides.base
                recordings.append(_NewRecording(like, run, files[name], untiered))
                if name == SHADOWED:
                    shadowed.append(files[name])
                else:
                    compare.add(f"-{name}_mch_files", files[name])
        if shadowed:
            add_sides(compare.add("-mch_files", *shadowed), sides)
        return self._in_turn(sentence, recordings, compare)

    def _with_a_control(self) -> Remedy:
        recordings = []
        compare = SpmiCommand("asmdiffs")
        for comparison in self.comparisons:
            base, output = comparison.sides.base, self._unused(f"{comparison.name}.control")
            recordings.append(_NewRecording(base, Run(_as_recorded(base)), output))
            for label, side in comparison.sides.named().items():
                compare.add(f"-{label}_mch_files", side.collection.path.absolute())
            compare.add("-control_mch_files", output)
        add_sides(compare, self.comparisons[0].sides.map(lambda side: side.spec))
        return self._in_turn("This sets aside what differs between any runs:", recordings, compare)

    def _unused(self, name: str) -> Path:
        """The folder may have the user's own collections, and those of earlier advice."""
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        paths = (self.folder / f"{each}.mch" for each in names)
        return next(path for path in paths if not path.exists())

    def _in_turn(
        self, sentence: str, recordings: Sequence[_NewRecording], compare: SpmiCommand
    ) -> Remedy:
        compare.add(*self.flags)
        commands = [recording.command(self.known_types) for recording in recordings]
        if None not in commands:
            return Remedy(sentence, [*map(str, commands), str(compare)])
        steps = [
            f"collect the workload of {each.like.collection.path} again with "
            + command_line(*each.changes)
            for each in recordings
        ]
        return Remedy(
            "The manifest does not say how the workload was started. To go on, "
            f"{'; '.join(steps)}; and then run: {compare}"
        )


def _runs(
    comparison: Comparison, *, may_shadow: bool, added: Mapping[str, str] = {}
) -> dict[str, Run]:
    """`added` are options for both sides."""
    sides = comparison.sides.map(_as_recorded)
    sides = sides.map(lambda side: attrs.evolve(side, jit_options={**side.jit_options, **added}))
    manifests = (side.collection.manifest for side in comparison.sides)
    base, diff = (each and (each.collection_type, each.runtime) for each in manifests)
    is_one_program = comparison.is_one_recording or (base is not None and base == diff)
    kind, collection = _type_of(comparison.sides.base), comparison.sides.base.collection
    return runs_for(
        sides,
        comparison.setups.map(lambda setup: setup.jit),
        kind.settings if kind else next(collection.describe([1])).options or {},
        is_one_program=may_shadow and is_one_program,
    )


def _as_recorded(side: Side) -> SideSpec:
    """What asks for a run in which the JIT is as on this side."""
    manifest = side.collection.manifest
    options = {**(manifest.jit_options if manifest else {}), **side.setup.options}
    return attrs.evolve(side.spec, jit_path=side.setup.jit.path, jit_options=options)


def _type_of(side: Side) -> CollectionType | None:
    manifest = side.collection.manifest
    return manifest.collection_type if manifest else None


def _comes_with_the_runtime(side: Side) -> bool:
    manifest = side.collection.manifest
    if manifest is None or manifest.rerun is None or manifest.rerun.has_named_jit:
        return False
    return [jit.sha256 for jit in manifest.jits] == [side.setup.jit.sha256]


def _option_flags(flag: str, options: Mapping[str, str]) -> list[str]:
    return [word for name, value in options.items() for word in (flag, f"{name}={value}")]
