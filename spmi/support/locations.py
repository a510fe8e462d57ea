"""Where things live: spmi's own data, its cache, and stand-ins for paths that .NET cannot use."""

import contextlib
import hashlib
import os
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Self

import attrs

from spmi.support import claims
from spmi.support.console import log
from spmi.support.errors import UnavailableError
from spmi.support.links import copy_following_links
from spmi.support.locks import build_once
from spmi.support.receipts import Receipts, digest_of

CACHE = "cache"  # the writer in the receipts of its entries
_PACKAGE = Path(__file__).parent.parent


def data_folder(name: str) -> Path:
    """A bundled folder: inside the package once installed, beside it in a checkout."""
    installed = _PACKAGE / "data" / name
    return installed if installed.is_dir() else _PACKAGE.parent / name


@attrs.frozen
class Cache:
    root: Path
    offline: bool = False

    @classmethod
    def locate(cls, root: Path | None = None, *, offline: bool = False) -> Self:
        chosen = root or os.environ.get("SUPERPMI_CACHE_DIRECTORY") or _user_cache()
        offline = offline or os.environ.get("SPMI_OFFLINE", "").lower() not in ("", "0", "false")
        return cls(Path(chosen).absolute(), offline)

    @property
    def receipts(self) -> Receipts:
        return Receipts(self.root)

    @property
    def work(self) -> Path:
        """For what lasts only as long as a command."""
        return self.root / "work"

    def claim(self, path: Path) -> Path:
        """Notes a use, and keeps a prune from `path` while this process runs. It need not exist."""
        claims.claim(self.root, path)
        for entry in self.entries_around(path):
            with contextlib.suppress(OSError):  # the cache may be read-only
                os.utime(entry)
        return path

    def entries_around(self, path: Path) -> list[Path]:
        """An entry is a file or a folder that spmi has put here, and that a prune can remove."""
        root, real = Path(os.path.realpath(self.root)), Path(os.path.realpath(path))
        if not real.is_relative_to(root):
            return []
        name = real.relative_to(root)
        places = (self.root / each for each in (name, *name.parents))
        receipts = filter(None, map(self.receipts.of, places))
        return [self.root / receipt.name for receipt in receipts if receipt.writer == CACHE]

    def add(self, path: Path) -> Path:
        """Makes an entry of `path`, which is about to be written. It must be named by a digest."""
        if path.is_relative_to(self.root) and not self.receipts.of(self.claim(path)):
            with contextlib.suppress(OSError):  # then it is only never pruned
                self.receipts.note(path, CACHE)
        return path

    def build_once(self, folder: Path, build: Callable[[Path], object]) -> Path:
        def build_entry(staged: Path) -> None:
            build(staged)
            self.receipts.note(folder, CACHE, [digest_of(staged)])

        return build_once(self.claim(folder), build_entry)

    def new_folder(self, kind: str, name: str) -> Path:
        """A fresh one for the logs or reports of one run. Names sort by time."""
        parent = self.root / kind
        parent.mkdir(parents=True, exist_ok=True)
        started = time.strftime("%Y%m%d-%H%M%S")
        folder = self.add(parent / f"{started}-{file_name(name)}-{uuid.uuid4().hex[:8]}")
        folder.mkdir(mode=0o700)
        return folder


def _user_cache() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home(), "spmi")
    default = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or default, "spmi")


def file_name(text: str) -> str:
    """`text` made fit for a file name on any system. Different texts can give the same name."""
    safe = "".join(char if char.isalnum() or char in "-_." else "_" for char in text)
    return safe[:50].strip(".") or "_"


def as_folder(path: str | Path) -> str:
    """Its real path, which starts with that of each folder that it lies in."""
    return os.path.join(os.path.realpath(path), "")


def checkout_around(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def is_plain(path: Path) -> bool:
    """Whether the dynamic loader takes `path` literally."""
    return not any(character.isspace() or character in ":;$" for character in str(path))


def plain_folder() -> Path:
    """This user's private temporary folder, at a plain path."""
    if sys.platform == "win32":
        return Path(tempfile.gettempdir())
    base = Path(tempfile.gettempdir()).resolve()
    folder = (base if is_plain(base) else Path("/tmp")) / f"spmi-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o22:
        hint = "Remove it, or set TMPDIR."
        raise UnavailableError(f"{folder} is not a private folder of yours", hint)
    return folder


def without_colon(folder: Path) -> Path:
    """`folder`, or a copy of it if its path has a colon.

    On Unix .NET joins its assemblies' real paths with colons, and then fails to start. A link does
    not help. The copy is reused until a file in the folder changes.
    """
    real = folder.resolve()
    if sys.platform == "win32" or ":" not in str(real):
        return folder
    state = hashlib.sha256(os.fsencode(real))
    for path in sorted(real.rglob("*")):
        if path.is_file():
            status = path.stat()
            state.update(os.fsencode(f"{path}\0{status.st_size}\0{status.st_mtime_ns}\0"))

    def copy_to(staged: Path) -> None:
        log.warning(".NET cannot start from a path with a colon: copying %s to %s", folder, copy)
        copy_following_links(real, staged / "copy")
        # A conda package finds ICU and libstdc++ one folder up.
        for library in real.parent.glob("lib*.so*"):
            (staged / library.name).symlink_to(library)

    copy = plain_folder() / state.hexdigest()[:16]
    return build_once(copy, copy_to) / "copy"
