"""Runs payloads under an engine's shim. However a payload ends, the result is a value."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect import benchmarkdotnet, pmi, resume
from spmi.collect.failures import last_words
from spmi.collect.payloads import Payload
from spmi.console import count, log
from spmi.dotnet import settings
from spmi.dotnet.installation import Runtime
from spmi.engines.core_root.layout import CoreRoot
from spmi.engines.interface import Engine, Jit, Recorded
from spmi.engines.options import unread_options
from spmi.errors import InputError, suggest
from spmi.executors.local import LocalExecutor, Runner
from spmi.locations import file_name
from spmi.mch.manifest import PayloadOutcome
from spmi.processes import Command, Ending

DEFAULT_TIMEOUT = 3600.0
_RUNTIME_SETTINGS = ("TieredCompilation", "TieredPGO", "ReadyToRun", "TC_CallCountingDelayMs")


@attrs.frozen
class PayloadRun:
    outcome: PayloadOutcome
    recorded: Recorded
    last_words: str = ""

    @property
    def ok(self) -> bool:
        return self.outcome.status == "ok"


def log_label(index: int, name: str) -> str:
    return f"{index + 1:04}-{file_name(name)}"


@attrs.frozen(kw_only=True)
class Recorder:
    engine: Engine
    runtime: Runtime | CoreRoot
    environment: Mapping[str, str] = attrs.field(repr=False)
    overrides: Mapping[str, str]  # settings that beat the payloads' own
    journal: resume.Journal
    conditions: str  # a digest of what else decides the recordings
    logs: Path
    jit_path: Path | None = None  # takes the place of each process's own JIT
    timeout: float | None = None  # beats the payloads' own

    def run(
        self, payloads: Sequence[Payload], partitions: Sequence[Sequence[int]], scratch: Path
    ) -> list[PayloadRun]:
        """The runs of the payloads that are in a partition, in the order of `payloads`."""
        fingerprints = resume.Fingerprints(scratch)
        keys = {
            n: resume.digest(self.conditions, fingerprints.of(payloads[n]))
            for part in partitions
            for n in part
        }
        log.info(
            "Recording %s in %s", count(len(keys), "payload"), count(len(partitions), "partition")
        )

        def work(index: int, runner: Runner) -> tuple[int, PayloadRun]:
            return index, self._earlier(keys[index]) or self._run_one(
                payloads[index], index, keys[index], runner
            )

        return [run for _, run in sorted(LocalExecutor(len(partitions)).run(partitions, work))]

    def _earlier(self, key: str) -> PayloadRun | None:
        found = self.journal.find(key, PayloadOutcome)
        if found is None:
            return None
        directory, outcome = found
        log.info("  %-7s %6.1f s  %s", "resumed", outcome.seconds, outcome.name)
        return PayloadRun(outcome, self.engine.finish_recording(directory, directory / "no log"))

    def _run_one(self, payload: Payload, index: int, key: str, runner: Runner) -> PayloadRun:
        directory = self.journal.begin(key, index)
        command = self._command(payload, directory, log_label(index, payload.name))
        for path in (command.stdout, command.stderr):
            path.unlink(missing_ok=True)
        ending, notes = pmi.drive(command, runner) if payload.resumes else (runner(command), [])
        recorded = self.engine.finish_recording(directory, command.stderr)
        if payload.host_environment and ending.succeeded and not recorded.failure:
            recorded = attrs.evolve(recorded, failure=benchmarkdotnet.trouble(command.stdout))
        outcome = _judge(payload.name, ending, recorded, notes)
        if outcome.status == "ok":
            self.journal.complete(directory, outcome)
        log.info("  %-7s %6.1f s  %s", outcome.status, outcome.seconds, payload.name)
        for note in outcome.notes:
            log.warning("%s: %s", payload.name, note)
        words = "" if outcome.status == "ok" else last_words(command.stderr, command.stdout)
        return PayloadRun(outcome, recorded, words)

    def _command(self, payload: Payload, directory: Path, label: str) -> Command:
        program, *arguments = payload.command
        wanted = {**self.environment, **payload.env, **settings.variables(self.overrides)}
        wanted = self.engine.prepare_recording(directory, wanted, self.jit_path)
        # To .NET an empty setting is no setting, so that is how a payload removes one.
        wanted = {
            name: value
            for name, value in wanted.items()
            if value or not name.startswith(settings.PREFIX)
        }
        if payload.host_environment:
            arguments += benchmarkdotnet.pass_on(payload.host_environment, wanted)
        return Command(
            arguments=[str(self.runtime.host) if program == "dotnet" else program, *arguments],
            environment=payload.host_environment or wanted,
            directory=payload.directory,
            stdout=self.logs / f"{label}.stdout.log",
            stderr=self.logs / f"{label}.stderr.log",
            timeout=self.timeout or payload.timeout or DEFAULT_TIMEOUT,
        )


def _judge(name: str, ending: Ending, recorded: Recorded, notes: list[str]) -> PayloadOutcome:
    notes = [*notes, *recorded.unrecorded]
    reason = None
    if not ending.succeeded:
        reason = "; ".join(filter(None, [ending.describe(), recorded.failure]))
    elif recorded.failure:
        reason = f"was not recorded in full: {recorded.failure}"
    elif not any(path.stat().st_size for path in recorded.files):
        reason = f"recorded nothing: {_why_nothing(recorded)}"
        notes = []
    if ending.left_running:
        notes.append("it left processes running, which were ended")
    return PayloadOutcome(
        name=name,
        status="timeout" if ending.end == "timeout" else "failed" if reason else "ok",
        seconds=round(ending.seconds, 3),
        exit_code=ending.code,
        reason=reason,
        notes=notes,
    )


def _why_nothing(recorded: Recorded) -> str:
    if recorded.unrecorded:
        return "; ".join(recorded.unrecorded)
    if recorded.jits:
        return "all of its code was precompiled (pass --disable_r2r)"
    return "it started no .NET process, or cleared the environment that loads the shim"


def check_settings(runtime: Runtime | CoreRoot, jit: Jit, chosen: Mapping[str, str]) -> None:
    """A setting that nothing reads would be lost without a trace."""
    if jit.options is None:
        return
    unread_options(jit, {name: value for name, value in chosen.items() if name in jit.options})
    for name in chosen:
        if name not in jit.options and not runtime.knows_setting(name):
            problem = f"neither the JIT nor the runtime reads the setting {name}"
            if hint := suggest(name, [*jit.options, *_RUNTIME_SETTINGS]):
                raise InputError(problem, f"{hint}Names are case-sensitive.")
            log.warning("%s", problem)


def workload_environment(
    runtime: Runtime | CoreRoot, jit: Jit, chosen: Mapping[str, str]
) -> dict[str, str]:
    """The caller's environment, with `chosen` as its only JIT settings."""
    environment, strays = settings.without_strays(os.environ, jit.options or ())
    if strays:
        log.warning(
            "these settings of your environment were removed: %s. To record with one, pass "
            "-jitoption, or put it in a collection type or a payload's `env`.",
            ", ".join(strays),
        )
    return runtime.environment(environment) | settings.variables(chosen)
