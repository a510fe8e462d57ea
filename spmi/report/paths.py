"""Cuts the paths of the machine that made a report down to the names of their files."""

import re
from pathlib import PurePosixPath, PureWindowsPath

from spmi.support.console import command_line, split_command

_QUOTED = re.compile(r"""(["'])((?:[A-Za-z]:)?[/\\].*?)\1""")
_FOLDERS = re.compile(r"""(?<![\w:/\\.>)\]])(?:[A-Za-z]:)?[/\\](?:[^\s/\\"']+[/\\])+""")


def file_of(path: str) -> str:
    """A report may have been written on another system."""
    is_absolute = PurePosixPath(path).is_absolute() or PureWindowsPath(path).is_absolute()
    return PureWindowsPath(path).name if is_absolute else path


def in_commands(text: str) -> str:
    """Each line is a command."""

    def short(command: str) -> str:
        try:
            return command_line(*map(file_of, split_command(command)))
        except ValueError:  # it is for another system's shell
            return in_words(command)

    return "\n".join(map(short, text.splitlines()))


def in_words(text: str) -> str:
    return _FOLDERS.sub("", _QUOTED.sub(lambda found: file_of(found[2]), text))
