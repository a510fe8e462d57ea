"""Runs the cases of a class, each in a process of its own, as BenchmarkDotNet's host would."""

import math
import os
import time
from pathlib import Path

import attrs

from spmi.executors.local import Runner
from spmi.support.files import scratch_directory
from spmi.support.links import link_tree
from spmi.support.processes import Command, Ending
from spmi.support.quotes import quoted
from spmi.workloads.benchmarkdotnet import output
from spmi.workloads.benchmarkdotnet.harness import PACE_HOOK
from spmi.workloads.payload import Case, Payload, PayloadEnd

# A slow benchmark does not run until tiering has settled, which could take hours.
_SECONDS_PER_CASE = 30.0
_CALLS_FOR_TIER1 = 70  # 30 to be instrumented, 30 to be optimized, and some while it is compiled
_HOOKS = "DOTNET_STARTUP_HOOKS"


def drive(payload: Payload, command: Command, runner: Runner) -> PayloadEnd:
    """The first case that fails ends the class."""
    limit = command.timeout or math.inf
    seconds = 0.0
    notes = []
    for case in payload.cases:
        remaining = max(limit - seconds, 0.001)
        ending, printed = _run(payload, case, attrs.evolve(command, timeout=remaining), runner)
        seconds += ending.seconds
        if ending.end == "stopped":
            notes.append(f"{case.name} is slow, and was stopped after {ending.seconds:.0f} s")
        elif not (ending.succeeded and output.has_finished(printed)):
            ending = attrs.evolve(ending, seconds=seconds)
            return PayloadEnd(ending, notes, _failure(case, ending, printed))
    return PayloadEnd(Ending("exited", 0, seconds), notes)


def _run(payload: Payload, case: Case, command: Command, runner: Runner) -> tuple[Ending, str]:
    """Also returns what the case printed."""
    program = payload.directory / case.program
    log_start = command.stdout.stat().st_size if command.stdout.exists() else 0
    start = time.monotonic()

    def has_run_enough() -> bool:
        seconds = time.monotonic() - start
        if seconds < _SECONDS_PER_CASE:
            return False
        iterations = output.iterations(_read_from(command.stdout, log_start))
        return iterations > 0 and not is_close_to_tier1(iterations, seconds)

    # Other classes run at the same time, and may write files of the same names.
    with scratch_directory(program.parent.parent) as copy:
        link_tree(program.parent, copy)
        ending = runner(
            attrs.evolve(
                command,
                arguments=[*command.arguments, str(copy / program.name), *case.arguments],
                environment=_environment(payload, case, command),
                directory=copy,
                stop_when=has_run_enough,
            )
        )
    return ending, _read_from(command.stdout, log_start)


def is_close_to_tier1(iterations: int, seconds: float) -> bool:
    """Whether a case still lacks calls for it, and at this pace gets them in twice its time."""
    expected = iterations * 2 * _SECONDS_PER_CASE / seconds
    return iterations < _CALLS_FOR_TIER1 <= expected


def _environment(payload: Payload, case: Case, command: Command) -> dict[str, str]:
    paths = {name: str(payload.directory / path) for name, path in case.paths.items()}
    environment = {**command.environment, **case.env, **paths}
    hook = (payload.directory / case.program).with_name(PACE_HOOK)
    if hook.exists():  # only under tiering
        environment[_HOOKS] = os.pathsep.join(filter(None, [environment.get(_HOOKS), str(hook)]))
    return environment


def _read_from(log: Path, offset: int) -> str:
    with log.open("rb") as file:
        file.seek(offset)
        return file.read().decode(errors="replace")


def _failure(case: Case, ending: Ending, printed: str) -> str:
    if error := output.case_error(printed):
        return f"failed in {case.name}:\n{quoted([error])}"
    if ending.succeeded:
        return f"gave no result for {case.name}"
    return f"{ending.describe()} in {case.name}"
