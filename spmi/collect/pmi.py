"""Compiling whole assemblies without running them, through payloads/pmi/Pmi.cs."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.collect.payloads import Payload
from spmi.console import count, log, some
from spmi.dotnet.images import is_managed
from spmi.errors import InputError
from spmi.executors.local import Runner
from spmi.processes import Command, Ending

_BYTES_PER_SECOND = 1e6  # only the ratios between weights matter
_ATTEMPT_SECONDS = 120.0
_MAX_CRASHES = 100


@attrs.frozen
class Assemblies:
    paths: Sequence[Path]
    exclude: Sequence[str] = ()
    probe: Sequence[Path] = ()
    pmi_location: Path | None = None
    ilc_rsps: Sequence[Path] = ()
    references: Path | None = None
    composite: bool = False

    @property
    def given(self) -> bool:
        return any(attrs.astuple(self, recurse=False))

    def files(self, paths: Sequence[Path], *endings: str) -> list[Path]:
        """Files as they are, and those with these endings below folders."""
        for path in paths:
            if not path.exists():
                raise InputError(f"{path} does not exist", "Check the path.")
        files = {
            file.resolve(): None
            for path in paths
            for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
            if file == path or (file.name.lower().endswith(endings) and file.is_file())
            # A Core_Root keeps a second framework there, for another runtime.
            if "aotsdk" not in file.relative_to(path).parts
            if not any(text.casefold() in str(file).casefold() for text in self.exclude)
        }
        if not files:
            raise InputError(
                f"there is no {' or '.join(endings)} file in {some(map(str, paths))}",
                "Check the paths and -exclude.",
            )
        return list(files)

    def find(self) -> list[Path]:
        files = self.files(self.paths, ".dll", ".exe")
        managed = list(filter(is_managed, files))
        if native := sorted(set(files) - set(managed)):
            names = some(file.name for file in native)
            log.info("Skipping %s: %s", count(len(native), "native file"), names)
        if not managed:
            raise InputError(
                f"there is no managed assembly in {some(map(str, self.paths))}",
                "Check -assemblies and -exclude.",
            )
        return managed

    def payloads(self) -> list[Payload]:
        probe = [str(folder.absolute()) for folder in self.probe]
        return [
            Payload(
                name=name,
                command=["dotnet", "bin/Pmi.dll", str(file), *probe],
                directory=file.parent,
                weight=0.5 + file.stat().st_size / _BYTES_PER_SECOND,
                resumes=True,
                files=["bin"],
                inputs=[file.parent, *map(Path, probe)],
            )
            for name, file in relative_names(self.find()).items()
        ]


def relative_names(files: Sequence[Path]) -> dict[str, Path]:
    """By their paths below the folder that they share."""
    try:
        root = os.path.commonpath([file.parent for file in files])
    except ValueError:  # they are on different drives
        return {file.as_posix(): file for file in files}
    return {file.relative_to(root).as_posix(): file for file in files}


def drive(command: Command, runner: Runner) -> tuple[Ending, list[str]]:
    """Run the driver to its end, starting it again after each method that crashes or hangs it."""
    progress = command.stdout.with_suffix(".progress")
    program, probe = command.arguments[:3], command.arguments[3:]
    limit = command.timeout or math.inf
    notes: list[str] = []
    first, seconds = 0, 0.0
    while True:
        attempt = attrs.evolve(
            command,
            arguments=[*program, str(progress), str(first), *probe],
            timeout=min(_ATTEMPT_SECONDS, limit - seconds),
        )
        ending = runner(attempt)
        seconds += ending.seconds
        position, *rest = _take_line(progress).split("\t")
        if position == "done" and ending.succeeded and int(rest[1]):
            notes.append(f"{count(int(rest[1]), 'method')} could not be prepared; its log says why")
        if not position.isdigit() or seconds >= limit or len(notes) >= _MAX_CRASHES:
            return attrs.evolve(ending, seconds=seconds), notes
        if ending.end == "timeout" and int(position) > first:
            first = int(position)  # it may only be slow, so this method gets an attempt of its own
        else:
            notes.append(f"the driver {ending.describe()} at {rest[0]}, which is left out")
            first = int(position) + 1


def _take_line(path: Path) -> str:
    if not path.exists():
        return ""
    line = path.read_text(encoding="utf-8", errors="replace").partition("\n")[0]
    path.unlink()
    return line
