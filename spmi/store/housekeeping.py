"""What the cache holds, and what can go. All of it can be made or fetched again."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import attrs

from spmi.store import downloads
from spmi.support.claims import frozen_claims
from spmi.support.console import log
from spmi.support.files import is_temporary, scratch_directory
from spmi.support.locations import CACHE, Cache
from spmi.support.locks import locked_if_free
from spmi.support.receipts import FOLDER, Receipts, files_below

# By the cache's folders, where those have other names.
_KINDS = {
    downloads.FOLDER: "download",
    "engines": "engine",
    "bases": "base",
    "revisions": "revision",
    "pools": "answers",
    "hashes": "hash",
}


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
    items = []
    for receipt in cache.receipts:
        folder, _, name = receipt.name.partition("/")
        path = cache.root / receipt.name
        if receipt.writer == CACHE and (folder != downloads.FOLDER or path.suffix == ".part"):
            with contextlib.suppress(FileNotFoundError):
                items.append(_item(_KINDS.get(folder, folder), name, path, path.stat().st_mtime))
    return _collections(cache) + sorted(items, key=lambda item: (item.kind, item.name))


def _collections(cache: Cache) -> list[Item]:
    uses = downloads.by_last_use(cache)
    current = {(path.parent, origin.store, entry.engine): path for path, entry, origin in uses}
    latest = {folder: (origin.used, entry) for folder, entry, origin in uses}
    items = []
    for folder, (used, entry) in sorted(latest.items(), key=lambda each: -each[1][0]):
        label = f"{entry.name}@{entry.version}" if entry.version else entry.name
        items.append(_item("collection", label, folder, used, folder not in current.values()))
    return items


def _item(kind: str, name: str, path: Path, used: float, superseded: bool = False) -> Item:
    files = files_below(path) if path.is_dir() else [path]
    total = 0
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            total += file.lstat().st_size
    return Item(kind, name, path, total, (time.time() - used) / 86400, superseded)


def prunable(item: Item, older_than: float, everything: bool) -> bool:
    # People put a fetched .NET on their PATH, and spmi does not see those uses.
    stale = item.idle_days >= older_than and item.kind != "dotnet"
    return everything or item.superseded or stale


def remove(cache: Cache, item: Item) -> bool:
    """False if it is in use, has something of the user's, or is gone already."""
    if item.path.exists() and not _is_untouched(cache, item):
        log.info("Leaving %s, which holds something that spmi did not write", item.path)
        return False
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
        cache.receipts.forget(item.path)
    return True


def _is_untouched(cache: Cache, item: Item) -> bool:
    with contextlib.suppress(FileNotFoundError):  # another spmi is at work on it
        if item.kind == "collection":
            return set(_lasting_files(item.path)) <= set(downloads.files_of(item.path))
        if item.kind in ("logs", "reports"):
            return all(map(Receipts(item.path).covers, _lasting_files(item.path)))
        return cache.receipts.covers(item.path)
    return True


def _lasting_files(folder: Path) -> Iterator[Path]:
    for file in files_below(folder):
        name = file.relative_to(folder)
        if not is_temporary(name) and name.parts[0] != FOLDER:
            yield file


def forget_removed(cache: Cache) -> None:
    """Drops the receipts of entries that are gone, and that no running spmi is about to write."""
    with frozen_claims(cache.root) as claimed:
        for receipt in cache.receipts:
            path = cache.root / receipt.name
            if receipt.writer == CACHE and not path.exists() and path.resolve() not in claimed:
                cache.receipts.forget(path)
