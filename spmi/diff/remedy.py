"""The commands that settle what a comparison left open. They run as they are printed."""

import itertools
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.diff.recording_again import NewRecording, jit_flags, option_flags
from spmi.diff.report.model import Report
from spmi.diff.report.verdict import doubts
from spmi.diff.sides import Pair, Side
from spmi.engines.options import has_no_effect, shapes_profiles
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


def curable_doubts(report: Report) -> set[str]:
    """Their kinds."""
    return {str(doubt.kind) for doubt in doubts(report)} - {"failure", "collections"}


@attrs.frozen
class Adviser:
    report: Report
    pairs: Mapping[str, Pair]  # by the names that the report gives them
    folder: Path  # where the new recordings go
    flags: Sequence[str]  # those of the comparison that name no collection, JIT or option
    known_types: Container[str]

    @property
    def _first(self) -> Pair:
        return next(iter(self.pairs.values()))

    def remedy(self) -> Remedy:
        kinds = curable_doubts(self.report)
        if not kinds:
            return Remedy()
        if not self._first.base.collection.flavor.has_names:
            return Remedy(_NO_REAL_RUNS if self.report.idle_options else _NO_SHADOWS)
        if "option" in kinds:
            return self._for_options()
        if self._first.is_one_recording:
            return self._with_shadows(self.pairs)
        if "names" in kinds:
            return self._with_real_runs(_SETTLES)
        return self._for_noise(is_tiered="tiering" in kinds)

    def _for_options(self) -> Remedy:
        kind = _type_of(self._first.base)
        if owned := [name for name in self.report.idle_options if kind and name in kind.settings]:
            return Remedy(
                f"The collection type sets {some(owned)}. Record the workload under each of two "
                "types, and compare those with -base_mch_files and -diff_mch_files."
            )
        return self._with_real_runs("This compares real runs:")

    def _for_noise(self, *, is_tiered: bool) -> Remedy:
        has_two_builds = any(pairing.has_two_builds for pairing in self.report.pairings)
        has_two_jits = any(pairing.has_two_jits for pairing in self.report.pairings)
        if is_tiered and not has_two_jits:
            return self._with_real_runs("This compares the code without tiering:", untiered=True)
        if has_two_jits and not has_two_builds:
            shadowed = {name: _as_one_recording(pair) for name, pair in self.pairs.items()}
            if all(shadowed.values()):
                return self._with_shadows({name: pair for name, pair in shadowed.items() if pair})
        is_explained = self.report.noise is not None or (has_two_builds and not is_tiered)
        return Remedy() if is_explained else self._with_a_control()

    def _with_shadows(self, pairs: Mapping[str, Pair]) -> Remedy:
        recordings, files = [], []
        for collection in self.report.collections:
            pair = _with_every_option(pairs[collection.name])
            path = pair.base.collection.path.absolute()
            is_open = doubts(attrs.evolve(self.report, collections=[collection], part=None))
            if is_open or collection.pairing:
                path = self._unused(f"{collection.name}.shadowed")
                flags = [*jit_flags(pair.base), *_shadow_flags(pair)]
                recordings.append(NewRecording(like=pair.base.collection, output=path, flags=flags))
            files.append(path)
        compare = SpmiCommand("asmdiffs", "-mch_files", *files)
        add_jits(compare, _with_every_option(next(iter(pairs.values()))))
        return self._in_turn(_SETTLES, recordings, compare)

    def _with_real_runs(self, sentence: str, *, untiered: bool = False) -> Remedy:
        recordings = []
        compare = SpmiCommand("asmdiffs")
        for name, pair in self.pairs.items():
            sides = {"base": pair.base, "diff": pair.diff}
            kind = _type_of(pair.base)
            if kind and kind.expect.tiering and not untiered:
                sides["control"] = pair.base
            for label, side in sides.items():
                recording = attrs.evolve(self._again(side, f"{name}.{label}"), is_untiered=untiered)
                recordings.append(recording)
                compare.add(f"-{label}_mch_files", recording.output)
        return self._in_turn(sentence, recordings, compare)

    def _with_a_control(self) -> Remedy:
        recordings = []
        compare = SpmiCommand("asmdiffs")
        for name, pair in self.pairs.items():
            recordings.append(self._again(pair.base, f"{name}.control"))
            compare.add("-base_mch_files", pair.base.collection.path.absolute())
            compare.add("-diff_mch_files", pair.diff.collection.path.absolute())
            compare.add("-control_mch_files", recordings[-1].output)
        add_jits(compare, self._first)
        return self._in_turn("This sets aside what differs between any runs:", recordings, compare)

    def _again(self, side: Side, name: str) -> NewRecording:
        return NewRecording(like=side.collection, output=self._unused(name), flags=jit_flags(side))

    def _unused(self, name: str) -> Path:
        """The folder may have the user's own collections, and those of earlier advice."""
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        paths = (self.folder / f"{each}.mch" for each in names)
        return next(path for path in paths if not path.exists())

    def _in_turn(
        self, sentence: str, recordings: Sequence[NewRecording], compare: SpmiCommand
    ) -> Remedy:
        compare.add(*self.flags)
        commands = [recording.command(self.known_types) for recording in recordings]
        if None not in commands:
            return Remedy(sentence, [*map(str, commands), str(compare)])
        steps = [
            f"collect the workload of {each.like.path} again with {command_line(*each.changes)}"
            for each in recordings
        ]
        return Remedy(
            "The manifest does not say how the workload was started. To go on, "
            f"{'; '.join(steps)}; and then run: {compare}"
        )


def add_jits(command: SpmiCommand, pair: Pair, *, even_unnamed: bool = False) -> None:
    for label, side in (("base", pair.base), ("diff", pair.diff)):
        if side.has_named_jit or even_unnamed:
            command.add(f"-{label}_jit_path", side.setup.jit.path)
        command.add_options(f"-{label}_jit_option", side.setup.options)


def _type_of(side: Side) -> CollectionType | None:
    manifest = side.collection.manifest
    return manifest.collection_type if manifest else None


def _as_one_recording(pair: Pair) -> Pair | None:
    """The change between two recordings as one that a shadow can have, if it is such."""
    base, diff = pair.base.collection.manifest, pair.diff.collection.manifest
    if base is None or diff is None:
        return None
    if (base.collection_type, base.runtime) != (diff.collection_type, diff.runtime):
        return None
    options = {
        name: diff.jit_options.get(name, "")
        for name in {**base.jit_options, **diff.jit_options}
        if base.jit_options.get(name) != diff.jit_options.get(name)
    }
    setup = attrs.evolve(pair.diff.setup, options={**options, **pair.diff.setup.options})
    if any(has_no_effect(setup.jit, name) or shapes_profiles(name) for name in options):
        return None
    first = attrs.evolve(pair.base, has_named_jit=True)
    return Pair(first, attrs.evolve(first, setup=setup))


def _with_every_option(pair: Pair) -> Pair:
    """The base's options will be the recorded ones, so the diff must set them back."""
    recorded = next(pair.base.collection.describe([1])).options or {}
    options = {name: recorded.get(name, "") for name in pair.base.setup.options}
    setup = attrs.evolve(pair.diff.setup, options={**options, **pair.diff.setup.options})
    return attrs.evolve(pair, diff=attrs.evolve(pair.diff, setup=setup))


def _shadow_flags(pair: Pair) -> Sequence[object]:
    base, diff = pair.base.setup, pair.diff.setup
    flags = option_flags("-shadow_jit_option", diff.options)
    if flags and base.jit.sha256 == diff.jit.sha256:
        return flags
    return ["-shadow_jit_path", diff.jit.path, *flags]
