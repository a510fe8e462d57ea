"""The .NET program that a payload's command starts, and the files that belong to it."""

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.dotnet.frameworks import wanted_series
from spmi.support.console import log
from spmi.support.errors import InputError
from spmi.support.receipts import files_below
from spmi.workloads.payload import Payload


class Program(NamedTuple):
    position: int  # in the command
    path: Path  # an assembly or its apphost, which is the executable that `dotnet build` adds
    assembly: Path


def find_program(payload: Payload) -> Program | None:
    """None if the command starts something else, such as a script."""
    is_hosted = Path(payload.command[0]).stem in ("dotnet", "corerun")
    for position, word in enumerate(payload.command if is_hosted else payload.command[:1]):
        path = payload.directory / word
        assembly = Path(str(path).removesuffix(".dll").removesuffix(".exe") + ".dll")
        if os.path.isfile(path) and os.path.isfile(assembly):
            return Program(position, path, assembly)
    return None


def needed_series(payload: Payload) -> str | None:
    """The series of .NET that it asks for, where that shows before it runs."""
    config = runtime_config(payload)
    return wanted_series(config) if config else None


def runtime_config(payload: Payload) -> Path | None:
    program = find_program(payload)
    if program is None:
        return None
    config = program.assembly.with_suffix(".runtimeconfig.json")
    for flag, value in itertools.pairwise(payload.command[: program.position]):
        if flag == "--runtimeconfig":
            config = payload.directory / value
    return config


def started_assemblies(payload: Payload) -> list[Path]:
    if program := find_program(payload):
        return [program.assembly]
    return [payload.directory / case.program for case in payload.cases]


def program_files(program: Program) -> list[Path]:
    """What it may load or read of its folder, which may hold much else."""
    apphost = program.assembly.with_suffix("")
    return [
        entry
        for entry in sorted(program.path.parent.iterdir())
        if (entry.is_file() and entry.suffix in (".dll", ".so", ".json", ".exe"))
        or (entry.is_file() and entry == apphost)
        or (entry.is_dir() and entry.name == "runtimes")
    ]


def check_program(payload: Payload) -> None:
    if payload.command[0].lower().endswith(".dll"):
        raise InputError(
            f"the payload {payload.name!r} starts with an assembly, which cannot run by itself",
            "Put `dotnet` in front of it.",
        )


def away_from_colons(payload: Payload, scratch: Path, cleanup: contextlib.ExitStack) -> Payload:
    """.NET cannot start a program from a path with a colon, so such a one runs from a copy."""
    program = find_program(payload)
    if program is None or sys.platform == "win32":
        return payload
    folder = program.path.resolve().parent
    if ":" not in str(folder):
        return payload
    log.info(
        ".NET cannot start from a path with a colon, so %s runs from a temporary copy",
        payload.command[program.position],
    )
    copy = Path(tempfile.mkdtemp(dir=scratch))
    copied = {file.name for file in program_files(program)}
    for entry in folder.iterdir():
        if entry.name not in copied:
            (copy / entry.name).symlink_to(entry)
        elif entry.is_dir():
            shutil.copytree(entry, copy / entry.name)
        else:
            shutil.copy(entry, copy)
    cleanup.callback(_hand_back, copy, _dates(copy), folder)
    command = list(payload.command)
    command[program.position] = str(copy / program.path.resolve().name)
    return attrs.evolve(payload, command=command)


def _dates(folder: Path) -> dict[Path, int]:
    files = (file for file in files_below(folder) if not file.is_symlink())
    return {file: file.stat().st_mtime_ns for file in files}


def _hand_back(copy: Path, before: Mapping[Path, int], folder: Path) -> None:
    """What the program wrote beside itself goes where it would have gone."""
    for file, date in _dates(copy).items():
        if before.get(file) != date:
            target = folder / file.relative_to(copy)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, target)
