"""Errors that spmi expects. The command line turns each into a message and an exit code."""

import os
from collections.abc import Iterable


class SpmiError(Exception):
    """A failure with a known cause. `hint` is the next step to take."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.facts: dict[str, object] = {}  # what `--json` prints beside the message

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class UsageError(SpmiError):
    """The arguments make no sense, so nothing was started."""

    exit_code = 2


class InputError(SpmiError):
    """A file that the user wrote or named is missing or wrong."""


class DamagedError(SpmiError):
    """Stored data is not what was written."""


class ChangedError(SpmiError):
    """Another process replaced or removed something while it was read. Nothing is damaged."""


class VersionError(SpmiError):
    """Two things that must share a JIT-EE or format version do not."""


class UnavailableError(SpmiError):
    """A runtime, engine or tool that the job needs cannot be had."""


def suggest(word: str, known: Iterable[str]) -> str:
    """'Did you mean ...? ' for a near miss, else nothing. It goes in front of a hint."""
    import difflib

    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.7)
    return f"Did you mean {by_folded[close[0]]}? " if close else ""


def from_os_error(error: OSError) -> SpmiError:
    import errno

    hints = {
        errno.ENOSPC: "Free some space there, or choose another place, and run the command again.",
        errno.EDQUOT: "Free some space there, or choose another place, and run the command again.",
        errno.EFBIG: "Raise the limit on a file's size (ulimit -f), or choose another file system.",
        errno.ENOENT: "Check the path.",
    }
    place = error.filename2 or error.filename
    is_refused = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
    if is_refused and isinstance(place, str | os.PathLike):
        folder, name = os.path.split(place)
        if name.startswith(".spmi"):  # a lock or a temporary file, which the user never named
            return SpmiError(
                f"cannot write to the folder {folder or os.curdir}: {error.strerror}",
                "Name another folder, or make this one writable.",
            )
    return SpmiError(
        f"{place}: {error.strerror}" if place else str(error),
        hints.get(error.errno or 0, "Check the path and its permissions, and try again."),
    )
