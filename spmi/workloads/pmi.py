"""Compiling whole assemblies without running them, through payloads/pmi/Pmi.cs."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.executors.local import Runner
from spmi.support.console import count, some
from spmi.support.processes import Command
from spmi.workloads.assemblies import AssemblySource
from spmi.workloads.bundled import WITHOUT_PRECOMPILED_CODE, staged_copy
from spmi.workloads.payload import Payload, PayloadEnd
from spmi.workloads.source import Stage

_BYTES_PER_SECOND = 1e6  # only the ratios between weights matter
_ATTEMPT_SECONDS = 120.0
_MAX_CRASHES = 100
_PROGRESS = re.compile(r"(?:(\d{1,9})|[^\t\n]*)\t(\d{1,9})\t(\d{1,9})\t([^\t\n]*)\t(.*)")
_FRAMEWORKS = {  # by how the names of their assemblies start
    ("Microsoft.AspNetCore",): "Microsoft.AspNetCore.App",
    ("Presentation", "System.Windows.Forms"): "Microsoft.WindowsDesktop.App",
}


class Pmi(AssemblySource):
    def payloads(self, stage: Stage) -> list[Payload]:
        files = self.assemblies.with_code()
        probe = [folder.absolute() for folder in self.assemblies.probe]
        directory = staged_copy("pmi", stage)
        return [
            Payload(
                name=name,
                command=["dotnet", "bin/Pmi.dll", str(file), *map(str, probe)],
                directory=directory,
                files=["bin"],
                env=WITHOUT_PRECOMPILED_CODE,
                weight=0.5 + file.stat().st_size / _BYTES_PER_SECOND,
                driver="pmi",
                inputs=[file.parent, *probe],
            )
            for name, file in files.items()
        ]


def drive(command: Command, scratch: Path, runner: Runner) -> PayloadEnd:
    """Run the driver to its end, starting it again after each method that crashes or hangs it."""
    progress = scratch / f"{command.stdout.stem}.progress"
    program, probe = command.arguments[:3], command.arguments[3:]
    limit = command.timeout or math.inf
    notes: list[str] = []
    absent: set[str] = set()
    first = prepared = skipped = 0
    seconds = 0.0
    crash = None
    while True:
        attempt = attrs.evolve(
            command,
            arguments=[*program, str(progress), str(first), *probe],
            timeout=min(_ATTEMPT_SECONDS, limit - seconds),
        )
        ending = runner(attempt)
        seconds += ending.seconds
        reached = _take_progress(progress)
        prepared += reached.prepared
        skipped += reached.skipped
        absent.update(reached.absent)
        if reached.number is None or seconds >= limit or len(notes) >= _MAX_CRASHES:
            break
        if ending.end == "timeout" and reached.number > first:
            first = reached.number  # it may only be slow, so this method gets an attempt of its own
        else:
            notes.append(f"the driver {ending.describe()} at {reached.method}, which is left out")
            first = reached.number + 1
            skipped += 1
            crash = ending
    if skipped > len(notes):
        notes.append(
            f"{count(skipped - len(notes), 'method')} could not be prepared; {_why(absent)}"
        )
    ending = attrs.evolve(ending, seconds=seconds)
    return PayloadEnd(ending, notes, prepared=prepared, skipped=skipped, crash=crash)


def _why(absent: set[str]) -> str:
    if not absent:
        return "its log says why"
    for prefixes, framework in _FRAMEWORKS.items():
        if any(name.startswith(prefixes) for name in absent):
            return (
                f"they need the shared framework {framework}, which this .NET lacks. "
                "Install it, or pass its folder with -pmi_path"
            )
    return f"pass the folder of {some(sorted(absent))} with -pmi_path"


class _Progress(NamedTuple):
    """How far one attempt got."""

    number: int | None = None  # of the method that it was at, unless it was done
    method: str = ""
    prepared: int = 0
    skipped: int = 0
    absent: Sequence[str] = ()  # assemblies


def _take_progress(path: Path) -> _Progress:
    if not path.exists():
        return _Progress()
    line = _PROGRESS.match(path.read_text(encoding="utf-8", errors="replace"))
    path.unlink()
    if line is None:
        return _Progress()
    position, prepared, skipped, absent, method = line.groups()
    number = int(position) if position else None
    return _Progress(number, method, int(prepared), int(skipped), absent.split())
