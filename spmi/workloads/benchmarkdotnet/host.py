"""Runs a project's host, to have it list its benchmarks and build a program for them.

The host would then start that program once for each case. payloads/benchmark_hook writes those
starts down and ends them, so that spmi can make them itself, with the shim, on any machine.
"""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.installation import Sdk
from spmi.support.errors import InputError
from spmi.support.processes import Command, Ending, read_log, run_command, tail
from spmi.workloads import bundled
from spmi.workloads.benchmarkdotnet import output
from spmi.workloads.benchmarkdotnet.project import Project
from spmi.workloads.logs import start_log
from spmi.workloads.source import Stage

_LISTING_SECONDS = 3600
_BUILD_SECONDS = 3600  # BenchmarkDotNet's own two minutes are too few for a large project
_SECONDS_PER_BENCHMARK = 60  # only one that runs inside the host can use them up


@attrs.define
class Start:
    """How the host started the process of one case."""

    program: Path
    arguments: list[str] = attrs.Factory(list)
    variables: dict[str, str] = attrs.field(factory=dict, repr=False)  # those that the host added


@attrs.frozen
class HostRun:
    ending: Ending
    log: Path
    starts: Sequence[Start] = ()

    @property
    def printed(self) -> str:
        return read_log(self.log)

    def last_words(self) -> str:
        return f"the host {self.ending.describe()}. Its output, in {self.log}:\n{tail(self.log)}"


@attrs.define
class Host:
    project: Project
    assembly: Path
    directory: Path
    sdk: Sdk
    environment: Mapping[str, str] = attrs.field(repr=False)
    stage: Stage
    _serial: Iterator[int] = attrs.Factory(itertools.count)

    @property
    def folder(self) -> Path:
        return self.assembly.parent

    def list_benchmarks(self) -> list[str]:
        """In the order in which the host would run them."""
        arguments = ["--list", "flat", "--filter", *self.project.filters]
        run = self._run(arguments, self.environment, _LISTING_SECONDS, output.ignores_arguments)
        if output.ignores_arguments(run.printed):
            raise InputError(
                f"the Main of {self.project.path.name} ignores its arguments",
                "Pass them on: BenchmarkSwitcher.FromAssembly(typeof(Program).Assembly).Run(args).",
            )
        # dotnet/performance's hosts exit with 1 whenever they have run nothing.
        if run.ending.code not in (0, 1):
            raise InputError(
                f"cannot list the benchmarks of {self.project.path.name}: {run.last_words()}",
                "Check that it runs with `--list flat`.",
            )
        return output.listed_benchmarks(run.printed)

    def private_copy(self) -> Host:
        """A host builds beside its own assembly, so two must not share a folder.

        It lies in the copy of the project, where that one's nuget.config and global.json apply.
        """
        names = (self.directory / "bin" / f".spmi-{number}" for number in itertools.count())
        copy = next(name for name in names if not name.exists())
        skipped = shutil.ignore_patterns(".spmi-*", "*.??proj", "BenchmarkDotNet.Artifacts")
        shutil.copytree(self.folder, copy, ignore=skipped)
        return attrs.evolve(self, assembly=copy / self.assembly.name)

    def validate(self, benchmarks: Sequence[str], flags: Sequence[str]) -> HostRun:
        """This takes no build."""
        return self._run_hooked(benchmarks, flags, lambda printed: output.STARTED in printed)

    def build(self, benchmarks: Sequence[str], flags: Sequence[str]) -> HostRun:
        return self._run_hooked(benchmarks, flags, None)

    def _run_hooked(
        self,
        benchmarks: Sequence[str],
        flags: Sequence[str],
        is_enough: Callable[[str], bool] | None,
    ) -> HostRun:
        # In such a file, a name with a space matches nothing.
        filters = self.stage.folder / "filters.rsp"
        filters.write_text("\n".join(benchmarks).replace(" ", "?"), encoding="utf-8")
        starts = self.stage.folder / "starts"
        starts.write_bytes(b"")
        hook = bundled.staged_copy("benchmark_hook", self.stage) / "bin" / "StartupHook.dll"
        hooks = filter(None, [str(hook), self.environment.get("DOTNET_STARTUP_HOOKS")])
        environment = {
            **self.environment,
            "DOTNET_STARTUP_HOOKS": os.pathsep.join(hooks),
            "SPMI_BENCHMARK_STARTS": str(starts),
        }
        arguments = [*flags, "--keepFiles", "--buildTimeout", str(_BUILD_SECONDS)]
        arguments += ["--artifacts", str(self.stage.folder / "artifacts")]
        arguments += ["--filter", f"@{filters}"]
        timeout = _BUILD_SECONDS + _SECONDS_PER_BENCHMARK * len(benchmarks)
        run = self._run(arguments, environment, timeout, is_enough)
        return attrs.evolve(run, starts=_read_starts(starts, environment))

    def _run(
        self,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        timeout: float,
        is_enough: Callable[[str], bool] | None,
    ) -> HostRun:
        name = f"{self.project.path.stem}.host-{next(self._serial)}.log"
        log = start_log(self.stage.logs, self.stage.logs.folder / name)
        command = Command(
            arguments=[str(self.sdk.runtime.host), "exec", str(self.assembly), *arguments],
            environment=environment,
            directory=self.directory,
            stdout=log,
            stderr=log,
            timeout=timeout,
        )
        if is_enough:
            command = attrs.evolve(command, stop_when=lambda: is_enough(read_log(log)))
        return HostRun(run_command(command), log)


def _read_starts(file: Path, inherited: Mapping[str, str]) -> list[Start]:
    starts: list[Start] = []
    for field in file.read_bytes().decode(errors="replace").split("\0")[:-1]:
        kind, text = field[:1], field[1:]
        if kind == "P":
            starts.append(Start(Path(text)))
        elif starts and kind == "A":
            starts[-1].arguments.append(text)
        elif starts and kind == "V":
            name, _, value = text.partition("=")
            if inherited.get(name) != value:
                starts[-1].variables[name] = value
    return starts
