"""Keeping spmi processes out of each other's way."""

import contextlib
import itertools
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from spmi.support.console import log
from spmi.support.files import replace, scratch_directory


@contextlib.contextmanager
def locked(path: Path, *, about: Path | None = None, tidy: bool = False) -> Iterator[None]:
    """Keeps other spmi processes away from `path`. `about` is what to call it while waiting.

    With `tidy`, it leaves no lock file.
    """
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f"{path.name}.lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.info("Waiting for another spmi, which is working on %s", about or path)
        lock.acquire()
    try:
        yield
    finally:
        if tidy:
            _remove_held_lock(lock.lock_file)
        lock.release()


def _remove_held_lock(lock_file: str | Path) -> None:
    """Only its holder may. A waiting filelock notices that the file is gone, and tries again."""
    with contextlib.suppress(OSError):
        os.unlink(lock_file)


@contextlib.contextmanager
def locked_tidily(folder: Path, name: str, *, about: Path) -> Iterator[None]:
    """Locks `name` in a folder of the user's, and leaves no lock file there."""
    lock_file = tidy_lock_file(folder, name)
    with contextlib.ExitStack() as stack:
        while True:
            try:
                stack.enter_context(locked(lock_file.with_suffix(""), about=about, tidy=True))
                break
            except FileNotFoundError:
                if folder.exists() or not folder.parent.exists():
                    raise  # else its last holder has removed it, as it stayed empty
        yield


def tidy_lock_file(folder: Path, name: str) -> Path:
    return folder / f".spmi-{zlib.crc32(os.fsencode(name)):08x}.lock"


@contextlib.contextmanager
def locked_if_free(path: Path) -> Iterator[bool]:
    """Like `locked`, but it never waits, and leaves no lock file. Yields whether it was free."""
    from filelock import FileLock, Timeout

    lock_file = path.with_name(f"{path.name}.lock")
    with contextlib.ExitStack() as stack:
        is_free = True
        try:
            if lock_file.exists():
                stack.enter_context(FileLock(lock_file, timeout=0))
                stack.callback(_remove_held_lock, lock_file)
        except (Timeout, PermissionError):  # another user's may be in use
            is_free = False
        yield is_free


def build_once(folder: Path, build: Callable[[Path], object]) -> Path:
    """Unless `folder` exists, `build` fills a temporary one that then takes its name."""
    if not folder.is_dir():
        with locked(folder):
            if not folder.is_dir():
                with scratch_directory(folder.absolute().parent) as scratch:
                    (scratch / "new").mkdir()
                    build(scratch / "new")
                    replace(scratch / "new", folder)
    return folder


@contextlib.contextmanager
def numbered_directory(parent: Path) -> Iterator[Path]:
    """Like `scratch_directory`, but with the same name every time, unless that one is in use."""
    from filelock import FileLock, Timeout

    for number in itertools.count():
        path = parent / f".spmi-{number}"
        lock = FileLock(f"{path}.lock")
        with contextlib.suppress(Timeout):
            lock.acquire(blocking=False)
            break
    try:
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(mode=0o700)
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
        _remove_held_lock(lock.lock_file)
        lock.release()


def without_folder_numbers(text: str) -> str:
    """With paths in a `numbered_directory` as they are whichever number was free."""
    return re.sub(r"\.spmi-\d+", ".spmi", text)
