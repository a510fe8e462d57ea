"""Lets a process that has given up root's rights say that it cannot record.

It may be unable to read spmi or the recording's folder. So the preload library, and a file for
its notes, go to a folder that every user can pass through and none can list.
"""

import contextlib
import os
import secrets
import shutil
import stat
import sys
from pathlib import Path

from spmi.support.files import sha256_of
from spmi.support.locks import build_once

_FOLDER = Path("/tmp/spmi-public")
_LINK = "public-notes"


def _public_folder() -> Path | None:
    """None where no process can change its user, and where the folder cannot be trusted."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return None
    try:
        with contextlib.suppress(FileExistsError):
            _FOLDER.mkdir()
            _FOLDER.chmod(0o711)
        status = _FOLDER.lstat()
    except OSError:
        return None
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == 0 and not status.st_mode & 0o022
    return _FOLDER if is_ours and not os.statvfs(_FOLDER).f_flag & os.ST_NOEXEC else None


def readable_by_all(library: Path) -> Path:
    real = library.resolve()
    is_reachable = all(parent.stat().st_mode & stat.S_IXOTH for parent in real.parents)
    folder = _public_folder()
    if folder is None or (is_reachable and real.stat().st_mode & stat.S_IROTH):
        return library

    def copy(staged: Path) -> None:
        Path(shutil.copyfile(library, staged / library.name)).chmod(0o644)
        staged.chmod(0o755)

    return build_once(folder / sha256_of(library)[:16], copy) / library.name


def open_notes(directory: Path) -> Path | None:
    folder = _public_folder()
    if folder is None:
        return None
    notes = folder / f"{secrets.token_hex(16)}.notes"
    (directory / _LINK).symlink_to(notes)
    notes.touch()
    notes.chmod(0o622)
    return notes


def take_notes(directory: Path) -> bytes:
    link = directory / _LINK
    if not link.exists():
        return b""
    notes = link.read_bytes()
    link.resolve().unlink()
    link.unlink()
    return notes
