"""The rows of a pipeline. For each, an agent calls `spmi helix generate` again."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import attrs

from spmi.engines.core_root.layout import find_checkout
from spmi.engines.interface import Engine
from spmi.executors.helix import AGENT_ARCH, Row, is_windows_queue
from spmi.support.console import command_line, log, split_command
from spmi.support.errors import UsageError
from spmi.support.platforms import ARCHITECTURES, BUILTIN_PLATFORMS, can_run

_FIELD = re.compile(r"[^\s$`;,+\"']+")

# What the pipeline sets itself, or what belongs to this machine or to this one run.
_NOT_REPEATED = {
    *("-collection_name", "-host_os", "-arch", "-queue", "-matrix", "-partition_count"),
    *("-output_dir", "-store", "-spmi_source", "-trigger_path"),
    *("-spmi_location", "-log_file", "-log_dir", "--json", "--offline", "--overwrite"),
}
_TYPE_FLAGS = {
    *("-collection_type", "--tiered_pgo", "--tiered_compilation", "--jitoptrepeat_all"),
    *("--pmi", "--crossgen2", "--nativeaot"),
}
_FOR_ONE_PLATFORM = {
    *("-core_root", "-release_core_root_directory", "-product_location", "-jit_path", "-python"),
    "-shadow_jit_path",
}


@attrs.frozen
class RowSpec:
    """A row as the user names it."""

    name: str
    type: str
    os: str
    arch: str
    queue: str
    core_root: str | None = None

    @classmethod
    def parse(cls, fields: Sequence[str]) -> Self:
        system, _, arch = fields[2].partition("-") if len(fields) in (4, 5) else ("", "", "")
        is_platform = system in ("linux", "windows", "osx") and arch in ARCHITECTURES
        if not is_platform or not all(map(_FIELD.fullmatch, fields[:4])):
            raise UsageError(
                f"{','.join(fields)!r} is no row of a pipeline's matrix",
                "Write NAME,TYPE,OS-ARCH,QUEUE[,CORE_ROOT], with no spaces, quotes, $, + or ;.",
            )
        if is_windows_queue(fields[3]) != (system == "windows"):
            raise UsageError(
                f"the queue {fields[3]} does not run {system}",
                "Name another with -queue, or pass -host_os with a Core_Root for it.",
            )
        return cls(fields[0], fields[1], system, arch, *fields[3:])

    @property
    def platform(self) -> str:
        return f"{self.os}-{self.arch}"


@attrs.frozen
class CommandLine:
    """The arguments that `spmi helix generate` got."""

    options: Sequence[Sequence[str]]  # each flag as it is declared, with its value if it has one
    words: Sequence[str]  # the command to record


def for_an_agent(given: CommandLine, engine: Engine) -> list[Sequence[str]]:
    """The options to repeat. An agent has its own clone, and nothing else of this machine."""

    def repeated(option: Sequence[str]) -> Sequence[str]:
        flag, *values = option
        if flag == "-load":
            return [flag, _load_in_a_clone(values[0])]
        if flag == "-dotnet" and Path(values[0]).is_absolute():
            return ["-runtime", str(engine.runtime().version)]
        return [flag, *map(_in_a_clone, values)]

    return [repeated(option) for option in given.options if option[0] not in _NOT_REPEATED]


def _in_a_clone(word: str, start: str = "") -> str:
    """`start` goes in front of a path that becomes relative."""
    path = Path(word)
    if path.is_relative_to(Path.cwd()):
        return start + path.relative_to(Path.cwd()).as_posix()
    if path.is_absolute():
        log.warning("the pipelines need %s on their agents, as it is outside this folder", path)
    return word


def _load_in_a_clone(load: str) -> str:
    """A program with no folder in front would be sought on the PATH."""
    words = split_command(load)
    moved = [_in_a_clone(word, "./") if os.path.exists(word) else word for word in words]
    return load if moved == words else command_line(*moved)


@attrs.frozen
class Rows:
    """All rows are made from the first, which is the job that was generated here."""

    first: RowSpec
    given: CommandLine
    engine: Engine
    partitions: int

    def make(self, others: Sequence[RowSpec]) -> list[Row]:
        options = for_an_agent(self.given, self.engine)
        specs = [self.first, *others]
        return [self._row(number, spec, options) for number, spec in enumerate(specs, 1)]

    def _row(self, number: int, spec: RowSpec, options: Sequence[Sequence[str]]) -> Row:
        arguments = ["-collection_name", spec.name, "-host_os", spec.os, "-arch", spec.arch]
        arguments += ["-partition_count", str(self.partitions)]
        if number > 1:
            options = [["-collection_type", spec.type], *self._other_options(spec, options)]
            self._check(spec, {option[0] for option in options})
        arguments += [word for option in options for word in option]
        job = f"c{number}_{spec.name}_{Path(spec.type).stem}_{spec.os}_{spec.arch}"
        return Row(
            job=re.sub(r"\W", "_", job, flags=re.ASCII),
            platform=spec.platform,
            queue=spec.queue,
            arguments=[*arguments, *self.given.words],
            has_merge_tools=self._needs_tools(spec),
        )

    def _needs_tools(self, spec: RowSpec) -> bool:
        return self.engine.shipper.merges_with_tools or spec.core_root is not None

    def _other_options(
        self, spec: RowSpec, options: Sequence[Sequence[str]]
    ) -> Iterator[Sequence[str]]:
        replaced = set(_TYPE_FLAGS)
        if spec.core_root:
            yield ["-core_root", spec.core_root]
            replaced |= {"-core_root", "-dotnet", "-runtime"}
        for flag, *value in options:
            if flag in replaced:
                continue
            if flag in _FOR_ONE_PLATFORM:
                value = [self._derived(flag, value[0], spec, self.first.arch, spec.arch)]
            elif flag == "-merge_core_root":
                value = [self._derived(flag, value[0], spec, AGENT_ARCH, AGENT_ARCH)]
            yield [flag, *value]

    def _derived(self, flag: str, path: str, spec: RowSpec, old_arch: str, new_arch: str) -> str:
        """dotnet/runtime names the folders of a build like linux.x64.Checked."""
        old, new = f"{self.first.os}.{old_arch}", f"{spec.os}.{new_arch}"
        derived, found = re.subn(rf"(?<!\w){re.escape(old)}(?!\w)", new, path)
        if old != new and not found:
            hint = f"Use a path with {old} in it, which then becomes {new}."
            if flag == "-core_root":
                hint += " Or give the row its own Core_Root as a fifth field."
            raise UsageError(
                f"{flag} {path} is not for {spec.platform}, which the row {spec.name} needs", hint
            )
        return derived

    def _check(self, spec: RowSpec, flags: set[str]) -> None:
        if not self._needs_tools(spec):
            if spec.platform not in BUILTIN_PLATFORMS:
                raise UsageError(
                    f"the row {spec.name} is for {spec.platform}, which needs a Core_Root",
                    "Give the row one as a fifth field.",
                )
            return
        in_checkout = find_checkout(Path.cwd())
        if not (can_run(AGENT_ARCH, spec.arch) or in_checkout or "-merge_core_root" in flags):
            raise UsageError(
                f"the row {spec.name} is merged on an {AGENT_ARCH} agent, which cannot run the "
                f"mcs of {spec.platform}",
                f"Name a folder with an {AGENT_ARCH} one: -merge_core_root DIR.",
            )
