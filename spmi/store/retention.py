"""Pinning versions, and pruning the rest."""

import re
import time
from collections.abc import Sequence

from spmi.store.catalog import (
    History,
    Published,
    despite_changes,
    pin_path,
    pruned_path,
    record_path,
)
from spmi.store.interface import Blob
from spmi.support.errors import InputError

_UPLOAD_SECONDS = 24 * 3600  # younger data with no record may be a publisher's, still at work
_DATA = re.compile(r"data/[0-9a-f]{16}\.mch(\.\w+)+")  # as a publisher names it
_LOCK = "retention"  # so that no prune overlooks a new pin


def pin(history: History, number: int, *, pinned: bool) -> None:
    store = history.store
    if not pinned:
        store.delete(history.folder + pin_path(number))
        return
    with store.lock(history.folder + _LOCK):
        if number not in history.listed_again().versions:
            raise InputError(
                f"{history.name}@{number} has just been pruned", "Pin another version."
            )
        store.create(history.folder + pin_path(number), b"pinned\n")


def prune(history: History, keep: int, *, dry_run: bool) -> tuple[list[int], int]:
    """Remove all but the newest `keep` and the pinned. Returns their numbers, and their size."""
    if dry_run or not history.own:
        numbers, blobs = despite_changes(lambda: _surplus(history.listed_again(), keep))
    else:
        with history.store.lock(history.folder + _LOCK):
            numbers, blobs = despite_changes(lambda: _surplus(history.listed_again(), keep))
            for number in numbers:
                history.store.create(history.folder + pruned_path(number), b"pruned\n")
            for blob in blobs:
                history.store.delete(blob.name)
    return numbers, sum(blob.size for blob in blobs)


def _surplus(history: History, keep: int) -> tuple[list[int], list[Blob]]:
    """The versions that go, and the blobs to delete, in order."""
    versions = history.readable_versions()
    doomed = [version for version in versions[:-keep] if not version.pinned]
    # A damaged record goes too, once it is older than all that are kept.
    oldest_kept = min((version.version or 0 for version in versions[-keep:]), default=0)
    older = [number for number in history.versions if number < oldest_kept]
    numbers = [number for number in older if pin_path(number) not in history.own]
    left_by_a_cut_prune = sorted(history.recorded & history.pruned)
    # Records go first, so that no version is ever listed without its data.
    blobs = [history.own[record_path(number)] for number in [*left_by_a_cut_prune, *numbers]]
    blobs += [blob for version in doomed for blob in version.blobs.values()]
    # A damaged record that stays can be mended, and any data may be its own.
    whole = {version.version for version in versions if _has_its_data(version)}
    if whole >= set(history.versions) - set(numbers):
        blobs += _abandoned(history, versions)
    return numbers, blobs


def _has_its_data(version: Published) -> bool:
    return version.record is not None and version.blobs.keys() == version.record.files.keys()


def _abandoned(history: History, versions: Sequence[Published]) -> list[Blob]:
    recorded = {blob.name for version in versions for blob in version.blobs.values()}
    data = [blob for path, blob in history.own.items() if _DATA.fullmatch(path)]
    cutoff = time.time() - _UPLOAD_SECONDS
    return [blob for blob in data if blob.name not in recorded and blob.modified < cutoff]
