"""Publishes a collection: gates first, then the data, and last the record that makes it exist."""

import datetime
import hashlib
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self

import attrs

from spmi.mch.collection import SALVAGE, CollectionFile
from spmi.mch.companions import Snapshot
from spmi.mch.index import index_path, read_offsets, write_index
from spmi.mch.manifest import manifest_path
from spmi.store import catalog
from spmi.store.catalog import History, PackedFile, Published, Record
from spmi.store.interface import Store, StoreError
from spmi.store.packing import chunks_of, pack
from spmi.support import records
from spmi.support.console import log, percent, progress, some
from spmi.support.errors import DamagedError, InputError, SpmiError
from spmi.support.platforms import Target

_MAX_UPLOADS = 10


class GateError(SpmiError):
    """A collection looks worse than what it would replace."""


@attrs.frozen
class Gates:
    allow_partial: bool = False
    allow_shrink: bool = False
    force: bool = False  # whatever the store has, or claims to have


@attrs.frozen
class Candidate:
    """A collection that has been checked from end to end."""

    collection: CollectionFile
    sha256: str
    snapshot: Snapshot

    @classmethod
    def check(cls, path: Path, gates: Gates) -> Self:
        snapshot = Snapshot.take(path)
        with snapshot.unchanged():
            collection = CollectionFile.open(path)
            if path.suffix != ".mch" or not catalog.is_safe_name(collection.name):
                raise InputError(f"{path} cannot be published under that name", "Call it NAME.mch.")
            if collection.bounds[-1] != path.stat().st_size:
                raise DamagedError(f"{path} is cut short", SALVAGE)
            sha256 = collection.checked_sha256()
        if not gates.allow_partial:
            _refuse_partial(collection)
        return cls(collection, sha256, snapshot)


def _refuse_partial(collection: CollectionFile) -> None:
    manifest = collection.manifest
    if manifest and (part := manifest.part):
        raise GateError(
            f"{collection.path} is only {part.describe()}",
            "Merge the partitions first, or pass --allow_partial to publish it as it is.",
        )
    if manifest is None or not manifest.partial:
        return
    expected = {payload.name for payload in manifest.payloads} | set(manifest.missing)
    share = percent(len(manifest.missing), len(expected))
    limit = manifest.max_failed_percent or 0
    if share > limit:
        problem = f"{share:.3g}% of its payloads are missing ({some(manifest.missing)})"
        problem += f", and its limit is {limit:g}%"
    elif not all(damage.is_normal for damage in manifest.damaged):
        problem = "it was salvaged from damaged files"
    else:
        return
    raise GateError(
        f"{collection.path} is partial: {problem}", "Pass --allow_partial to publish it anyway."
    )


def publish(
    store: Store, target: Target, candidate: Candidate, gates: Gates, scratch: Path
) -> tuple[Published, bool]:
    """The version that holds the collection, and whether it is new."""
    collection = candidate.collection
    history = History(store, target, collection.flavor.engine, collection.name)

    def look() -> tuple[History, Published | None]:
        listed = history.listed_again()
        return listed, None if gates.force else listed.current()

    files: Mapping[str, PackedFile] = {}
    uploads = 0
    # Whoever creates the next record wins. The loser looks again, and faces the gate again.
    while True:
        history, current = catalog.despite_changes(look)
        if current and _holds(current, candidate):
            break
        _refuse_shrinking(current, candidate, gates, files[".mch"].packed_size if files else None)
        # A prune takes data with no record for abandoned, if the upload stalls for a day.
        if not files or len(history.data_of(files)) < len(files):
            uploads += 1
            if uploads > _MAX_UPLOADS:
                problem = f"the data of {history.name} keeps vanishing from {store.location}"
                raise StoreError(problem, "Find out what removes it, and try again.")
            with candidate.snapshot.unchanged():
                files = _upload(history, candidate, scratch)
            continue  # that took time, in which others may have published
        number, record = history.next_number, _record(collection, files)
        path = history.folder + catalog.record_path(number)
        if not store.create(path, records.to_json(record, catalog.FORMAT_VERSION).encode()):
            continue
        if number not in history.listed_again().pruned:
            blobs = history.data_of(files)
            current = Published(store, target, history.engine, history.name, blobs, number, record)
            break
        # The number was free only because its version had been pruned, and readers ignore it.
        # Or else this very version is being pruned already, so its data cannot be used again.
        store.delete(path)
        files = {}
    if collection.flavor.superpmi_reads:
        catalog.despite_changes(lambda: _keep_mirrored(history))
    return current, bool(current.record and current.record.files == files)


def _holds(current: Published, candidate: Candidate) -> bool:
    if current.record is None:
        return False
    whole = all(
        suffix in current.blobs and current.blobs[suffix].size == file.packed_size
        for suffix, file in current.record.files.items()
    )
    return whole and current.record.files[".mch"].sha256 == candidate.sha256


def _refuse_shrinking(
    current: Published | None, candidate: Candidate, gates: Gates, packed_size: int | None
) -> None:
    if current is None or gates.allow_shrink:
        return
    collection = candidate.collection
    if current.record:
        unit, old, new = "contexts", current.record.contexts, len(collection)
    else:
        blob = current.blobs[".mch"]
        unit, old, new = "stored bytes", blob.size, collection.bounds[-1]
        if blob.name.endswith(".zip"):
            new = packed_size or old
    if 2 * new < old:
        raise GateError(
            f"{collection.name} has {new:,} {unit}, under half of the {old:,} it would replace",
            "Find out what was lost, or pass --allow_shrink if it is meant to be smaller.",
        )


def _upload(history: History, candidate: Candidate, scratch: Path) -> dict[str, PackedFile]:
    collection = candidate.collection
    paths = {".mch": collection.path, ".mch.mct": _index_of(collection, scratch)}
    if collection.manifest:
        paths[".mch.json"] = manifest_path(collection.path)
    packing = collection.flavor.packing
    batch = uuid.uuid4().hex[:16]  # no two publishers ever write one blob
    files = {}
    total = sum(path.stat().st_size for path in paths.values())
    with progress(collection.name, total, "B") as advance:
        for suffix, path in paths.items():
            plain = _Meter(advance)
            packed = _Meter()
            blob = f"{batch}{suffix}.{packing}"
            with path.open("rb") as file:
                chunks = pack(plain.measure(chunks_of(file)), packing, history.name + suffix)
                history.store.write(f"{history.folder}data/{blob}", packed.measure(chunks))
            files[suffix] = PackedFile(
                blob=blob,
                packing=packing,
                size=plain.size,
                sha256=plain.sha256.hexdigest(),
                packed_size=packed.size,
                packed_sha256=packed.sha256.hexdigest(),
            )
    if files[".mch"].sha256 != candidate.sha256:
        raise DamagedError(f"{collection.path} changed during the upload", "Try again.")
    return files


class _Meter:
    def __init__(self, advance: Callable[[int], object] = lambda size: None) -> None:
        self.size = 0
        self.sha256 = hashlib.sha256()
        self._advance = advance

    def measure(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.size += len(chunk)
            self.sha256.update(chunk)
            self._advance(len(chunk))
            yield chunk


def _index_of(collection: CollectionFile, scratch: Path) -> Path:
    """Upstream's tools trust an index blindly, so only one that fits is published."""
    if read_offsets(index_path(collection.path)) == collection.bounds[:-1]:
        return index_path(collection.path)
    write_index(scratch / "index.mct", collection.bounds[:-1])
    return scratch / "index.mct"


def _record(collection: CollectionFile, files: Mapping[str, PackedFile]) -> Record:
    manifest = collection.manifest
    kind = manifest.collection_type if manifest else None
    return Record(
        published=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        collection_type=kind.name if kind else None,
        contexts=len(collection),
        partial=bool(manifest and manifest.partial),
        files=files,
    )


def _keep_mirrored(history: History) -> None:
    if not _is_mirrored(history.listed_again()):
        with history.store.lock(history.folder + "mirror"):
            _mirror(history.listed_again())


def _is_mirrored(history: History) -> bool:
    latest = history.versions[-1]
    blobs = history.version(latest).blobs
    since = history.own[catalog.record_path(latest)].modified
    for suffix in (".mch", ".mch.mct"):
        copy = history.upstream.get(suffix)
        if copy is None or copy.size != blobs[suffix].size or copy.modified < since:
            return False
    return True


def _mirror(history: History) -> None:
    """Copy the latest version to where superpmi.py reads. It finds its own index, or none."""
    if _is_mirrored(history):
        return
    store = history.store
    latest = history.version(history.versions[-1])
    path = f"{store.upstream_prefixes[0]}{history.target.path}{history.name}"
    log.info("Copying %s to where superpmi.py looks", latest.label)
    store.delete(f"{path}.mch.mct.zip")
    for suffix in (".mch", ".mch.mct"):
        store.write(f"{path}{suffix}.zip", store.stream(latest.blobs[suffix]))
