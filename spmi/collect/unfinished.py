"""Finds out whether a JIT is to blame for the compilations that a payload left unfinished.

Most are innocent: a program may exit, or be stopped, while a background thread compiles.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.collect.jits import Jits
from spmi.engines.interface import Engine
from spmi.engines.recording_types import Role, Unfinished
from spmi.mch.collection import CollectionFile
from spmi.mch.names import public_name
from spmi.support.commands import SpmiCommand
from spmi.support.console import printable
from spmi.support.outputs import Outputs
from spmi.support.processes import STOPPED_CODES, Ending, describe_exit, is_violent, read_log

BLAME = "did not finish compiling"
_HANG_SECONDS = 10.0
# As the runtime starts its last words when managed code aborts the process.
_OWN_ABORT = re.compile(r"^(Unhandled exception|Process terminated)\.", re.MULTILINE)
_NAMES: dict[Role, str] = {"real": "the JIT", "shadow": "the shadow JIT", "wide": "the wide JIT"}


@attrs.frozen
class Inquiry:
    engine: Engine
    jits: Jits
    logs: Outputs
    label: str  # starts the names of the payload's files there
    stderr: Path

    def findings(self, unfinished: Sequence[Unfinished], ending: Ending) -> list[str]:
        """One for each compilation that took its process down. Those contexts are saved."""
        findings: list[str] = []
        for suspect in unfinished:
            saved = self.logs.folder / f"{self.label}.unfinished.{len(findings) + 1}.mc"
            self.logs.write(saved, suspect.context, durable=False)
            if finding := self._examine(suspect, CollectionFile.open(saved), ending):
                findings.append(finding)
            else:
                self.logs.remove([saved])
        return findings

    def _examine(self, suspect: Unfinished, saved: CollectionFile, ending: Ending) -> str | None:
        setup = attrs.evolve(self.jits.replay_setup(suspect.role), timeout=_HANG_SECONDS)
        (outcome,) = self.engine.replayer.replay(saved, [1], setup)
        method = printable(public_name(next(saved.describe())) or "a method with no name")
        blame = f"{_NAMES[suspect.role]} {BLAME} {method}"
        command = SpmiCommand("replay", "-mch_files", saved.path, "-jit_path", setup.jit.path)
        command.add_options("-jitoption", setup.options)
        if outcome.status == "failed" and not outcome.is_damaged:
            return (
                f"{blame}. On replay, {outcome.detail}. To see that with no runtime:\n  {command}"
            )
        if self._has_aborted_by_itself(ending):
            return None
        end = _violent_end(suspect, ending)
        return end and f"{blame}, as its process {end}. That did not recur on replay:\n  {command}"

    def _has_aborted_by_itself(self, ending: Ending) -> bool:
        has_crashed = ending.code is not None and is_violent(ending.code)
        return has_crashed and _OWN_ABORT.search(read_log(self.stderr)) is not None


def _violent_end(suspect: Unfinished, ending: Ending) -> str | None:
    if suspect.signal:
        return describe_exit(-suspect.signal)
    if ending.end == "stopped" and ending.stop_code is not None:
        has_crashed = is_violent(ending.stop_code) and ending.stop_code not in STOPPED_CODES
        return describe_exit(ending.stop_code) if has_crashed else None
    return ending.describe() if ending.code is None or is_violent(ending.code) else None
