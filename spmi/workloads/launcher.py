"""Starts payloads, alike for collecting, profiling and benchmarking."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.hosting import Hosting, hosting
from spmi.dotnet.installation import Runtime
from spmi.dotnet.settings import PREFIX, variables, without_strays
from spmi.engines.interface import Installation
from spmi.executors.local import Runner
from spmi.support.console import log
from spmi.support.processes import Command, tail
from spmi.workloads import pmi, server
from spmi.workloads.benchmarkdotnet import cases
from spmi.workloads.logs import load_logs, log_files, start_log
from spmi.workloads.payload import Payload, PayloadEnd
from spmi.workloads.programs import away_from_colons, find_program
from spmi.workloads.source import Stage
from spmi.workloads.upstream_drivers import Drivers


@attrs.frozen
class Launcher:
    stage: Stage
    runtime: Installation  # the stage's, at a path that it can start from
    jit: Path
    environment: Mapping[str, str] = attrs.field(repr=False)
    overrides: Mapping[str, str]  # settings that beat the payloads' own
    timeout: float | None  # beats the payloads' own

    def command(self, payload: Payload, number: int) -> Command:
        """The caller may add to it, and then hands it to `run`. `number` names its logs."""
        payload = away_from_colons(self._plain(payload), self.stage.folder, self.stage.cleanup)
        hosted = self._hosting(payload)
        environment = self.environment
        if hosted:
            environment = hosted.runtime.environment(environment)
            environment |= variables({"ROLL_FORWARD": "Major"} if hosted.rolls_forward else {})
        stdout, stderr = log_files(self.stage.logs.folder, number, payload.name)
        return Command(
            arguments=_with_host(payload.command, hosted.runtime if hosted else self.runtime),
            environment={**environment, **payload.env, **variables(self.overrides)},
            directory=payload.directory,
            stdout=stdout,
            stderr=stderr,
            timeout=self.timeout or payload.timeout,
        )

    def run(self, payload: Payload, command: Command, runner: Runner) -> PayloadEnd:
        # To .NET an empty setting is no setting, so that is how a payload removes one.
        environment = {
            name: value
            for name, value in command.environment.items()
            if value or not name.startswith(PREFIX)
        }
        command = attrs.evolve(command, environment=environment)
        start_log(self.stage.logs, command.stdout)
        start_log(self.stage.logs, command.stderr)
        if payload.driver == "pmi":
            return pmi.drive(command, self.stage.folder, runner)
        if payload.driver == "benchmarks":
            return cases.drive(payload, command, runner)
        if payload.service.is_given:
            return server.drive(payload, command, self._load(payload, command), runner)
        return PayloadEnd(runner(command))

    def _hosting(self, payload: Payload) -> Hosting | None:
        """Nothing for a Core_Root, whose host takes any program as it is."""
        program = find_program(payload)
        if program is None or not isinstance(self.runtime, Runtime):
            return None
        return hosting(self.stage.engine.finder, self.runtime, program.assembly, self.stage.folder)

    def _load(self, payload: Payload, served: Command) -> Command | None:
        """It gets no shim, and none of the server's .NET settings."""
        if not payload.service.load:
            return None
        plain, _ = without_strays({**os.environ, **payload.env})
        stdout, stderr = load_logs(served.stdout, served.stderr)
        start_log(self.stage.logs, stdout)
        start_log(self.stage.logs, stderr)
        return Command(
            arguments=_with_host(payload.service.load, self.runtime),
            environment=self.runtime.environment(plain),
            directory=payload.directory,
            stdout=stdout,
            stderr=stderr,
        )

    def _plain(self, payload: Payload) -> Payload:
        if payload.driver not in ("upstream_pmi", "crossgen2", "ilc"):
            return payload
        core_root = self.stage.engine.core_root_for(f"the driver {payload.driver}").runnable()
        drivers = Drivers(core_root, self.jit, self.stage.settings, self.stage.folder)
        return drivers.plain(payload)


def _with_host(command: Sequence[str], runtime: Installation) -> list[str]:
    program, *arguments = command
    return [str(runtime.host) if program in ("dotnet", "dotnet.exe") else program, *arguments]


def workload_environment(
    runtime: Installation, chosen: Mapping[str, str], jit_options: Iterable[str] = ()
) -> dict[str, str]:
    """The caller's environment, with `chosen` as its only JIT settings."""
    environment, strays = without_strays(os.environ, jit_options)
    if strays:
        log.warning(
            "these settings of your environment were removed: %s. To run with one, pass "
            "-jitoption, or put it in a collection type or a payload's `env`.",
            ", ".join(strays),
        )
    return runtime.environment(environment) | variables(chosen)


def last_words(stdout: Path, stderr: Path) -> str:
    """What a payload printed last, to append to the message that it failed."""
    for name, path in (("stderr", stderr), ("stdout", stdout)):
        if text := tail(path):
            if "CoreCLR, HRESULT: 0x80070057" in text and os.name != "nt":
                text += "\n  .NET says this of a program or runtime at a path with a colon."
            return f"\n  its {name}, in {path}:\n{text}"
    return ""
