"""The one payload that the user types after `--`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.mch.manifest import COMMAND_SOURCE
from spmi.support.errors import InputError
from spmi.support.files import stays_inside
from spmi.workloads.payload import Payload
from spmi.workloads.programs import check_program, find_program, program_files
from spmi.workloads.source import Listed


def typed_command(command: Sequence[str], directory: Path) -> Listed:
    """It is named after its program: `app` for `dotnet app.dll`."""
    if re.match(r"\w+=", command[0]) and not os.path.isfile(directory / command[0]):
        raise InputError(  # it is not repeated, as the value may be a secret
            "the command starts with a variable's setting, which only a shell understands",
            "Set the variable for spmi, or on Linux put `env` in front of it.",
        )
    name = _name(command, directory)
    payload = Payload(name=name, command=command, directory=directory)
    check_program(payload)
    return Listed(name=name, labels=[COMMAND_SOURCE], members=[with_named_files(payload)])


def _name(command: Sequence[str], directory: Path) -> str:
    """Only from a file's name. Any other word may be a script or a setting, and hold a secret."""
    for word in command[:3]:
        if word.lower().endswith(".dll") and os.path.isfile(directory / word):
            return Path(word).stem
    program = command[0]
    may_be_on_the_path = re.fullmatch(r"[\w.+/\\-]+", program)
    if may_be_on_the_path or os.path.isfile(directory / program):
        return Path(program).stem or "command"
    return "command"


def with_named_files(payload: Payload) -> Payload:
    """A typed command has no list of files, so they are those that it names."""
    files, unlisted = set(map(Path, payload.files)), set(map(Path, payload.unlisted))
    for command in filter(None, [payload.command, payload.service.load]):
        inside = filter(stays_inside, command)
        files.update(Path(word) for word in inside if os.path.isfile(payload.directory / word))
        program = find_program(attrs.evolve(payload, command=command))
        if program and stays_inside(command[program.position]):
            unlisted.update(file.relative_to(payload.directory) for file in program_files(program))
    return attrs.evolve(payload, files=_names(files), unlisted=_names(unlisted))


def _names(files: set[Path]) -> list[str]:
    return sorted(file.as_posix() for file in files)
