"""What the cache holds, and what can go. All of it can be made or fetched again."""

import contextlib
import os
import time
from pathlib import Path

import attrs

from spmi.store import downloads
from spmi.support.claims import frozen_claims
from spmi.support.console import log
from spmi.support.files import is_temporary, locked_if_free, scratch_directory
from spmi.support.locations import Cache


@attrs.frozen
class Item:
    kind: str
    name: str
    path: Path
    size: int
    idle_days: float
    superseded: bool = False


def inventory(cache: Cache) -> list[Item]:
    """The default store is in the cache's folder too. It holds originals, and is not listed."""
    items = _collections(cache)
    for kind, pattern in (
        ("download", "mch/*/*/*.part"),
        ("dotnet", "dotnet/*"),
        ("basejit", "basejit/*"),
        ("engine", "engines/*"),
        ("payloads", "payloads/*"),
        ("base", "bases/*"),
        ("answers", "pools/*"),
        ("hash", "hashes/*"),
        ("work", "work/recordings-*"),
        ("logs", "logs/*"),
        ("reports", "reports/*"),
    ):
        for path in sorted(cache.root.glob(pattern)):
            if path.suffix != ".lock" and not is_temporary(Path(path.name)):
                with contextlib.suppress(FileNotFoundError):
                    items.append(_item(kind, path.name, path, path.stat().st_mtime))
    return items


def _collections(cache: Cache) -> list[Item]:
    cached = []
    for folder, entry in downloads.entries(cache):
        with contextlib.suppress(FileNotFoundError):
            cached.append((downloads.last_used(folder), folder, entry))
    items = []
    seen = set()
    for used, folder, entry in sorted(cached, reverse=True):
        label = f"{entry.name}@{entry.version}" if entry.version else entry.name
        key = (folder.parent, entry.store, entry.engine)
        items.append(_item("collection", label, folder, used, key in seen))
        seen.add(key)
    return items


def _item(kind: str, name: str, path: Path, used: float, superseded: bool = False) -> Item:
    files = [path]
    if path.is_dir():
        files = [Path(folder, file) for folder, _, names in os.walk(path) for file in names]
    total = 0
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            total += file.lstat().st_size
    return Item(kind, name, path, total, (time.time() - used) / 86400, superseded)


def prunable(item: Item, older_than: float, everything: bool) -> bool:
    # Nothing notes when a runtime, or what spmi has built, was last used.
    stale = item.idle_days >= older_than and item.kind not in ("dotnet", "engine", "payloads")
    return everything or item.superseded or stale


def remove(cache: Cache, item: Item) -> bool:
    """False if it is in use, or gone already."""
    owner = downloads.folder_of_part(item.path) if item.kind == "download" else item.path
    with (
        scratch_directory(item.path.parent) as scratch,
        frozen_claims(cache.root) as claimed,
        locked_if_free(owner) as is_free,
    ):
        if not is_free or any(path.is_relative_to(owner.resolve()) for path in claimed):
            log.info("Leaving %s, which another spmi is using", item.path)
            return False
        try:
            # Renamed first, so that a removal cut short leaves nothing that passes for whole.
            item.path.rename(scratch / "removed")
        except FileNotFoundError:
            return False
        except PermissionError:  # as Windows says of a file that is open
            log.warning("%s cannot be removed: it is in use, or not yours", item.path)
            return False
    return True
