"""Runs payloads one at a time with chosen runtime settings, and no shim."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect import bundled
from spmi.collect.failures import last_words
from spmi.collect.payloads import Payload
from spmi.collect.record import log_label
from spmi.collect.workload import Workload
from spmi.console import log
from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Runtime
from spmi.dotnet.settings import variables, without_strays
from spmi.errors import SpmiError
from spmi.files import scratch_directory
from spmi.locations import plain_folder
from spmi.processes import Command, Ending, Process

_TERMINATED = (143, -15)


@attrs.frozen(kw_only=True)
class Job:
    workload: Workload
    finder: Finder
    settings: Mapping[str, str] = attrs.Factory(dict)
    timeout: float | None = None
    duration: float | None = None  # after which a server gets SIGTERM


@attrs.define(kw_only=True)
class Session:
    job: Job
    runtime: Runtime
    payloads: Sequence[Payload]
    environment: Mapping[str, str]
    scratch: Path
    logs: Path
    _serial: Iterator[int] = attrs.Factory(itertools.count)

    def new_folder(self) -> Path:
        """The runtime is silent when it writes no file, so no old one may be in the way."""
        folder = self.scratch / f"run{next(self._serial)}"
        folder.mkdir()
        return folder

    def command(
        self, payload: Payload, settings: Mapping[str, str], launcher: Sequence[str] = ()
    ) -> Command:
        program, *arguments = payload.command
        label = log_label(next(self._serial), payload.name)
        return Command(
            arguments=[
                *launcher,
                str(self.runtime.host) if program == "dotnet" else program,
                *arguments,
            ],
            environment={
                **self.environment,
                **payload.env,
                **variables({**self.job.settings, **settings}),
            },
            directory=payload.directory,
            stdout=self.logs / f"{label}.stdout.log",
            stderr=self.logs / f"{label}.stderr.log",
            timeout=self.job.timeout or payload.timeout,
        )

    def run(self, payload: Payload, command: Command, accepted: Sequence[int] = ()) -> Ending:
        ending = Process(command).wait()
        if (
            not ending.succeeded
            and ending.code not in accepted
            and not (accepted and ending.end == "timeout" and self.job.duration)
        ):
            raise SpmiError(
                f"{payload.name} {ending.describe()}{last_words(command.stderr, command.stdout)}",
                "Fix the payload.",
            )
        return ending

    def profile(
        self,
        payload: Payload,
        settings: Mapping[str, str],
        folder: Path,
        launcher: Sequence[str] = (),
    ) -> None:
        """Run to the end, or until -duration, Ctrl-C or SIGTERM stops it, keeping its data."""
        command = self.command(payload, {**self._hook(payload), **settings}, launcher)
        environment = {**command.environment, "SPMI_PROCESSES": str(folder)}
        command = attrs.evolve(
            command,
            environment=environment,
            gentle=True,
            timeout=self.job.duration or command.timeout,
        )
        try:
            self.run(payload, command, _TERMINATED)
        except KeyboardInterrupt:
            if len(self.payloads) > 1:
                raise
            log.info("%s was stopped; keeping what it has recorded", payload.name)

    def _hook(self, payload: Payload) -> dict[str, str]:
        """Earlier runtimes exit in order on SIGTERM by themselves."""
        if int(self.runtime.series.partition(".")[0]) < 10:
            return {}
        hook = self.scratch / "StartupHook.dll"
        if not hook.exists():
            built = bundled.built("hook", self.job.finder.sdk(self.runtime), self.job.finder.cache)
            shutil.copyfile(built / "bin" / hook.name, hook)
        theirs = {**self.environment, **payload.env}.get("DOTNET_STARTUP_HOOKS")
        return {"STARTUP_HOOKS": os.pathsep.join(filter(None, [str(hook), theirs]))}


@contextlib.contextmanager
def session(job: Job, name: str) -> Iterator[Session]:
    runtime = job.finder.runtime(with_sdk=True)
    parent = job.finder.cache.root / "work"
    environment, strays = without_strays(os.environ)
    if strays:
        log.warning(
            "these settings of your environment were removed: %s. Pass -jitoption.",
            ", ".join(strays),
        )
    with scratch_directory(plain_folder() if ":" in str(parent.resolve()) else parent) as scratch:
        payloads = job.workload.stage(job.finder, runtime, scratch, runtime.jit, {})
        runtime = runtime.runnable()
        logs = job.finder.cache.new_folder("logs", name)
        yield Session(
            job=job,
            runtime=runtime,
            payloads=payloads,
            environment=runtime.environment(environment),
            scratch=scratch,
            logs=logs,
        )
