"""`pin`, `prune` and `cache`: what a store and the cache keep."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.ops.download import mention_other_versions
from spmi.ops.result import OPTIONAL, Result
from spmi.ops.workspace import Workspace
from spmi.store import choosing, housekeeping, retention
from spmi.store.catalog import History
from spmi.support.errors import InputError, UsageError

DEFAULT_IDLE_DAYS = 30


@attrs.frozen(kw_only=True)
class PinRequest:
    names: Sequence[str]
    remove: bool = False


@attrs.frozen(kw_only=True)
class Pinned(Result):
    pinned: Sequence[str] | None = attrs.field(default=None, metadata=OPTIONAL)
    unpinned: Sequence[str] | None = attrs.field(default=None, metadata=OPTIONAL)


def pin(workspace: Workspace, request: PinRequest) -> Pinned:
    labels = []
    for history, chosen in _choose(workspace, request.names):
        if not history.versions:
            raise InputError(f"{history.name} has no versions", "Upload it with spmi first.")
        number = chosen or history.versions[-1]
        retention.pin(history, number, pinned=not request.remove)
        labels.append(f"{history.name}@{number}")
    return Pinned(unpinned=labels) if request.remove else Pinned(pinned=labels)


@attrs.frozen(kw_only=True)
class PruneRequest:
    keep: int
    filters: Sequence[str] = ()
    dry_run: bool = False


@attrs.frozen(kw_only=True)
class Pruned(Result):
    removed: Sequence[str]
    freed_bytes: int


def prune(workspace: Workspace, request: PruneRequest) -> Pruned:
    chosen = _choose(workspace, request.filters)
    if any(number for _, number in chosen):
        raise UsageError("prune takes whole collections, not NAME@N", "Pin the versions to keep.")
    removed, freed_bytes = [], 0
    for history, _ in chosen:
        numbers, size = retention.prune(history, request.keep, dry_run=request.dry_run)
        removed += [f"{history.name}@{number}" for number in numbers]
        freed_bytes += size
    return Pruned(removed=removed, freed_bytes=freed_bytes)


def _choose(workspace: Workspace, filters: Sequence[str]) -> list[tuple[History, int | None]]:
    store = workspace.writable_store(must_exist=True)
    mention_other_versions([store], workspace.target())
    histories = choosing.histories_for([store], workspace.target())
    return choosing.choose(histories, filters, is_exact=True)


@attrs.frozen(kw_only=True)
class CacheRequest:
    prune: bool = False
    older_than: float = DEFAULT_IDLE_DAYS
    everything: bool = False


@attrs.frozen(kw_only=True)
class CacheContents(Result):
    root: Path
    bytes: int
    items: Sequence[housekeeping.Item] | None = attrs.field(default=None, metadata=OPTIONAL)
    removed: Sequence[housekeeping.Item] | None = attrs.field(default=None, metadata=OPTIONAL)


def survey_cache(workspace: Workspace, request: CacheRequest) -> CacheContents:
    if request.everything and not request.prune:
        raise UsageError("--all goes with --prune", "`spmi cache` alone shows everything.")
    root = workspace.cache.root
    items = housekeeping.inventory(workspace.cache)
    if not request.prune:
        return CacheContents(root=root, bytes=sum(item.size for item in items), items=items)
    removed = []
    for item in items:
        is_prunable = housekeeping.prunable(item, request.older_than, request.everything)
        if is_prunable and housekeeping.remove(workspace.cache, item):
            removed.append(item)
    housekeeping.forget_removed(workspace.cache)
    return CacheContents(root=root, bytes=sum(item.size for item in removed), removed=removed)
