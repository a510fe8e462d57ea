"""Remembers the SHA-256 of large files, as hashing one holds up every worker of a replay.

A file is known by its inode and its change time, which no program can set. Windows has no such
time, so there only spmi's own files are remembered, by the time of their last write.
"""

import contextlib
import hashlib
import os
import sys
import time
from pathlib import Path

from spmi.support.files import LARGE_BYTES, sha256_of, write_file
from spmi.support.locations import Cache

_CLOCK_TICK_SECONDS = 2  # a further change within it may leave the time as it is


def remembered_sha256(cache: Cache, path: Path) -> str:
    status = path.stat()
    is_fresh = time.time() - max(status.st_ctime, status.st_mtime) < _CLOCK_TICK_SECONDS
    has_no_identity = sys.platform == "win32" and not path.is_relative_to(cache.root)
    if has_no_identity or is_fresh or status.st_size < LARGE_BYTES:
        return sha256_of(path)
    note = cache.root / "hashes" / _identity(status)
    with contextlib.suppress(OSError, ValueError):
        seal, _, sha256 = note.read_text(encoding="ascii").partition(" ")
        if seal == _seal(note.name, sha256):
            cache.claim(note)
            return sha256
    sha256 = sha256_of(path)
    if _identity(path.stat()) == note.name:
        with contextlib.suppress(OSError):
            write_file(cache.add(note), f"{_seal(note.name, sha256)} {sha256}", durable=False)
    return sha256


def _identity(status: os.stat_result) -> str:
    facts = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return "-".join(f"{fact:x}" for fact in facts)


def _seal(identity: str, sha256: str) -> str:
    """A damaged note would otherwise make a whole collection look damaged."""
    return hashlib.sha256(f"{identity} {sha256}".encode()).hexdigest()[:16]
