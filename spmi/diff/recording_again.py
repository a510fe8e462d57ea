"""The `collect` command that records a collection's workload once more."""

import os
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.diff.sides import Side
from spmi.mch.collection import Collection
from spmi.mch.manifest import ASSEMBLIES_SOURCE, BENCHMARKS_SOURCE, COMMAND_SOURCE, Manifest, Rerun
from spmi.support.commands import SpmiCommand


@attrs.frozen(kw_only=True)
class NewRecording:
    like: Collection
    output: Path
    flags: Sequence[object]  # beside those that `like` was recorded with
    is_untiered: bool = False

    @property
    def changes(self) -> list[object]:
        flags = [*self.flags, "-output_mch_path", self.output]
        return ["-collection_type", "run", *flags] if self.is_untiered else flags

    def command(self, known_types: Container[str]) -> SpmiCommand | None:
        """None unless it would run on this machine."""
        manifest = self.like.manifest
        if manifest is None:
            return None
        rerun = manifest.rerun or _rerun_by_sources(manifest, known_types)
        if rerun is None:
            return None
        paths = [word for word in (rerun.collection_type, *rerun.flags) if os.path.isabs(word)]
        if not all(map(os.path.exists, paths)):
            return None
        command = SpmiCommand("collect")
        if not self.is_untiered:
            command.add("-collection_type", rerun.collection_type)
        command.add_options("-jitoption", manifest.jit_options)
        return command.add(*self.changes, *rerun.flags)


def _rerun_by_sources(manifest: Manifest, known_types: Container[str]) -> Rerun | None:
    """For the result of a plan or a merge, and for a manifest of an earlier release."""
    sources, kind = manifest.payload_sources, manifest.collection_type
    is_unnamed = {COMMAND_SOURCE, ASSEMBLIES_SOURCE, BENCHMARKS_SOURCE} & {*sources}
    if is_unnamed or not (sources and manifest.runtime and kind and kind.name in known_types):
        return None
    flags = ["-runtime", manifest.runtime, "-payload", *sources]
    if manifest.partial:
        flags.append("--allow_partial")
    return Rerun(collection_type=kind.name, flags=flags)


def jit_flags(side: Side) -> Sequence[object]:
    """Those that record with this side's JIT and options."""
    options = option_flags("-jitoption", side.setup.options)
    if _comes_with_the_runtime(side):
        return options
    return ["-jit_path", side.setup.jit.path, *options]


def _comes_with_the_runtime(side: Side) -> bool:
    manifest = side.collection.manifest
    if manifest is None or manifest.rerun is None or manifest.rerun.has_named_jit:
        return False
    return [jit.sha256 for jit in manifest.jits] == [side.setup.jit.sha256]


def option_flags(flag: str, options: Mapping[str, str]) -> list[str]:
    return [word for name, value in options.items() for word in (flag, f"{name}={value}")]
