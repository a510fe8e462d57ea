"""Runs payloads one at a time with chosen runtime settings, and no shim."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.builds import Builds
from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Runtime
from spmi.dotnet.releases import DEFAULT_SERIES
from spmi.dotnet.settings import variables
from spmi.engines.interface import Engine
from spmi.engines.options import user_settings
from spmi.engines.recorder import Recorder
from spmi.support.console import log
from spmi.support.errors import SpmiError, UsageError
from spmi.support.processes import Command, Ending, run_command
from spmi.workloads import bundled
from spmi.workloads.launcher import Launcher, last_words, workload_environment
from spmi.workloads.logs import log_folder
from spmi.workloads.named import Named, named_sources
from spmi.workloads.payload import Payload
from spmi.workloads.source import open_stage

_TERMINATED = (143, -15)


@attrs.frozen(kw_only=True)
class Job(Named):
    """What to run, and how."""

    jit_options: Mapping[str, str] = attrs.Factory(dict)
    disable_r2r: bool = False
    timeout: float | None = None

    def __attrs_post_init__(self) -> None:
        if not self.names_something:
            raise UsageError(
                "no workload is named",
                "Pass -payload NAME|FILE, -project PATH, or a command after --.",
            )

    @property
    def settings(self) -> dict[str, str]:
        return user_settings(self.jit_options, self.disable_r2r)


@attrs.define
class Session:
    job: Job
    name: str  # the workload's
    runtime: Runtime
    payloads: Sequence[Payload]
    launcher: Launcher
    _serial: Iterator[int] = attrs.Factory(itertools.count)
    _overridden: set[str] = attrs.Factory(set)

    def new_folder(self) -> Path:
        """The runtime is silent when it writes no file, so no old one may be in the way."""
        folder = self.launcher.stage.folder / f"run{next(self._serial)}"
        folder.mkdir()
        return folder

    @property
    def recorder(self) -> Recorder:
        return self.launcher.stage.engine.recorder

    def command(self, payload: Payload, settings: Mapping[str, str]) -> Command:
        command = self.launcher.command(payload, next(self._serial))
        return attrs.evolve(command, environment={**command.environment, **variables(settings)})

    def run(self, payload: Payload, command: Command, accepted: Sequence[int] = ()) -> Ending:
        end = self.launcher.run(payload, command, run_command)
        problem = end.failure or payload.exit_problem(end.ending)
        if problem and end.ending.code not in accepted:
            words = last_words(command.stdout, command.stderr)
            raise SpmiError(f"{payload.name} {problem}{words}", "Fix the payload.")
        return end.ending

    def profile(
        self,
        payload: Payload,
        settings: Mapping[str, str],
        folder: Path,
        sampled: Callable[[Command], Command] = lambda command: command,
    ) -> None:
        """Run to the end, or until -duration, Ctrl-C or SIGTERM stops it, keeping its data."""
        self._warn_of_overrides(settings)
        command = sampled(self.command(payload, {**self._hook(payload), **settings}))
        environment = {**command.environment, "SPMI_PROCESSES": str(folder)}
        command = attrs.evolve(command, environment=environment, gentle=True)
        try:
            self.run(payload, command, _TERMINATED)
        except KeyboardInterrupt:
            if len(self.payloads) > 1:
                raise
            log.info("%s was stopped; keeping what it has recorded", payload.name)

    def _warn_of_overrides(self, settings: Mapping[str, str]) -> None:
        for name, given in self.job.settings.items():
            needed = settings.get(name, given)
            if needed != given and name not in self._overridden:
                self._overridden.add(name)
                log.warning("%s=%s is ignored, as this command needs %s", name, given, needed)

    def _hook(self, payload: Payload) -> dict[str, str]:
        hook = bundled.staged_copy("hook", self.launcher.stage) / "bin" / "StartupHook.dll"
        theirs = {**self.launcher.environment, **payload.env}.get("DOTNET_STARTUP_HOOKS")
        return {"STARTUP_HOOKS": os.pathsep.join(filter(None, [str(hook), theirs]))}


@contextlib.contextmanager
def session(engine: Engine, job: Job, log_name: str) -> Iterator[Session]:
    """It runs on a stock .NET, whatever the engine."""
    source = named_sources(job)
    with contextlib.ExitStack() as stack:
        builds = stack.enter_context(Builds(engine.finder))
        engine = engine.for_programs(source.needs(builds) or _any_at_hand(engine.finder))
        runtime = engine.finder.runtime(with_sdk=True)
        logs = stack.enter_context(log_folder(engine.finder.cache, None, log_name))
        stage = stack.enter_context(open_stage(engine, runtime, job.settings, logs, builds))
        payloads = source.prepare(stage, source.payloads(stage))
        runtime = runtime.runnable()
        environment = workload_environment(runtime, {})
        launcher = Launcher(stage, runtime, runtime.jit, environment, job.settings, job.timeout)
        yield Session(job, source.name, runtime, payloads, launcher)


def _any_at_hand(finder: Finder) -> dict[str, str]:
    """Nothing is recorded here, so any .NET will do where the usual one cannot be had."""
    if finder.root or finder.can_provide(DEFAULT_SERIES):
        return {}
    series = finder.newest_installed_series()
    return {"the workload": series} if series else {}
