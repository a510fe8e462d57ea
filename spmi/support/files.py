"""Writing files so that a reader, or a crash, finds the whole old one or the whole new one."""

import contextlib
import functools
import hashlib
import itertools
import os
import re
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from spmi.support.errors import InputError

_REPLACING_SECONDS = 10
# A killed process may have left temporary files under the pid that this one has now.
_serial = itertools.count(int.from_bytes(os.urandom(3)))
_TEMPORARY = re.compile(r"\.spmi-(?P<host>[0-9a-f]{8})-(?P<pid>\d+)-\d+\.tmp")
_KEPT = ".kept"
LARGE_BYTES = 16 << 20  # from here on, hashing a file takes longer than a tick of its clock
_large_hashes: dict[tuple[Path, str], str] = {}


class StagedFile:
    """A file under a temporary name beside `path`. It vanishes unless it is committed."""

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        """Without `durable`, a power failure may lose it. That suits many small, cheap files."""
        self.path = path
        self._durable = durable
        self.temporary = temporary_beside(path)
        with self._naming_the_path():
            self._file = self.temporary.open("xb", buffering=1 << 20)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # a failed flush has been reported, or no longer matters
            self._file.close()
        self.temporary.unlink(missing_ok=True)

    def write(self, data: bytes | bytearray | memoryview) -> int:
        try:
            return self._file.write(data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None

    def seek(self, offset: int) -> None:
        with self._naming_the_path():
            self._file.seek(offset)

    def sync(self) -> None:
        """Put the bytes on disk, still under the temporary name."""
        with self._naming_the_path():
            self._file.flush()
            if self._durable:
                os.fsync(self._file.fileno())

    def close(self) -> None:
        if not self._file.closed:
            self.sync()
            with self._naming_the_path():
                self._file.close()

    def commit(self) -> None:
        self.close()
        replace(self.temporary, self.path)
        if self._durable:
            _sync_directory(self.path.parent)

    @contextlib.contextmanager
    def _naming_the_path(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None


def replace(source: Path, target: Path) -> None:
    """Windows refuses while either is open, as in a virus scanner. So there this waits."""
    deadline = time.monotonic() + _REPLACING_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.05)
    return os.replace(source, target)


def write_file(path: Path, content: bytes | str, *, durable: bool = True) -> None:
    with StagedFile(path, durable=durable) as staged:
        staged.write(content.encode(errors="replace") if isinstance(content, str) else content)
        staged.commit()


@contextlib.contextmanager
def scratch_directory(parent: Path) -> Iterator[Path]:
    """A private folder in `parent`. If this process is killed, a later one removes it."""
    path = temporary_beside(parent / "scratch")
    path.mkdir(mode=0o700)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def keep_folder(folder: Path) -> None:
    """No later process takes it for abandoned, even if `temporary_beside` named it."""
    with contextlib.suppress(OSError):  # the disk may be full
        (folder / _KEPT).touch()


def temporary_beside(path: Path) -> Path:
    """An unused name in the folder of `path`, which is made if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    host = _host_id()
    _remove_abandoned(path.parent, host)
    return path.with_name(f".spmi-{host}-{os.getpid()}-{next(_serial)}.tmp")


def is_temporary(path: Path) -> bool:
    """Whether it is, or lies in, a staged file, a scratch folder or a lock."""
    return any(part.startswith(".spmi-") for part in path.parts)


def _host_id() -> str:
    """Tells apart the machines and containers that share a folder, as their pids are unrelated."""
    if sys.platform == "win32":
        name = os.environ.get("COMPUTERNAME", "")
    else:
        name = os.uname().nodename
        with contextlib.suppress(OSError):
            name += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(os.fsencode(name)):08x}"


@functools.cache  # once for each folder is enough
def _remove_abandoned(folder: Path, host: str) -> None:
    for entry in folder.glob(f".spmi-{host}-*.tmp"):
        match = _TEMPORARY.fullmatch(entry.name)
        if match and not _is_running(int(match["pid"])):
            with contextlib.suppress(OSError):
                if not entry.is_dir():
                    entry.unlink()
                elif not (entry / _KEPT).exists():
                    shutil.rmtree(entry)


def _is_running(pid: int) -> bool:
    if sys.platform == "win32":
        import ctypes

        synchronize, no_such_process = 0x100000, 87
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        if handle := kernel.OpenProcess(synchronize, False, pid):
            kernel.CloseHandle(handle)
        return bool(handle) or ctypes.get_last_error() != no_such_process
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except (PermissionError, OverflowError):
        pass
    return True


def _sync_directory(folder: Path) -> None:
    # Windows and some network file systems cannot, and the file itself is safe by now.
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def stays_inside(name: str) -> bool:
    """Whether the path `name` is relative, and never leaves the folder that it starts in."""
    return not Path(name).anchor and ".." not in Path(name).parts


def state_of(path: Path) -> str:
    """Any write changes this, even one that keeps the file's size and sets its date back."""
    try:
        status = path.stat()
    except OSError:
        return "absent"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def sha256_of(path: Path) -> str:
    """A large file is read only once, for as long as it stays as it is."""
    version = (path.absolute(), state_of(path))
    if known := _large_hashes.get(version):
        return known
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        if file.tell() >= LARGE_BYTES:
            _large_hashes[version] = sha256
    return sha256


def learn_sha256(path: Path, sha256: str) -> None:
    """Of a file that the caller has just written."""
    if path.stat().st_size >= LARGE_BYTES:
        _large_hashes[path.absolute(), state_of(path)] = sha256


def check_output(path: Path, *, overwrite: bool) -> None:
    """For data that cannot be made again, so that not even a rerun replaces it. Call it early."""
    if path.is_dir():
        raise InputError(f"the output {path} is a folder", "Name a file.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists", "Name another file, or pass --overwrite.")
    check_folder(path.parent)
    with StagedFile(path):
        pass


def check_folder(folder: Path) -> None:
    for each in (folder, *folder.parents):
        if each.is_file():
            hint = "Name another place for the output."
            raise InputError(f"{each} is a file, not a folder", hint)
