"""`download` and `list-collections`: what a store has."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.engines.guids import series_with
from spmi.mch.framing import EngineName
from spmi.ops.result import INLINE, Result
from spmi.ops.workspace import Workspace
from spmi.store import catalog, choosing, downloads, without_store
from spmi.store.catalog import Published
from spmi.store.interface import Store, StoreError
from spmi.support.console import log, some
from spmi.support.errors import InputError, UnavailableError
from spmi.support.platforms import Target


@attrs.frozen(kw_only=True)
class DownloadRequest:
    filters: Sequence[str] = ()
    force_download: bool = False


@attrs.frozen(kw_only=True)
class Downloaded(Result):
    files: Sequence[Path]


def download(
    workspace: Workspace,
    request: DownloadRequest,
    guid: str | None = None,
    engine: EngineName | None = None,
) -> Downloaded:
    """`guid` and `engine` are those of the JIT that is to replay them."""
    stores, target = workspace.readable_stores(), workspace.target(guid)

    theirs = without_store.of_the_script(workspace.engine_at_hand.script_caches(), target)

    def fetch(published: Published) -> Path:
        file = None if request.force_download else theirs.get(published.name)
        if file and without_store.is_a_copy(file, published):
            log.info("Using %s, which superpmi.py has downloaded", file)
            return file
        return downloads.fetch(published, workspace.cache, force=request.force_download)

    def fetch_all() -> list[Path]:
        histories = choosing.histories_for(stores, target, engine)
        return list(map(fetch, choosing.resolve(histories, request.filters)))

    try:
        return Downloaded(files=catalog.despite_changes(fetch_all))
    except InputError:
        mention_other_versions(stores, target)
        raise


def download_or_cached(
    workspace: Workspace, request: DownloadRequest, guid: str | None, engine: EngineName
) -> Sequence[Path]:
    """For a replay, which can go on with what is here if the store is out of reach."""
    try:
        return download(workspace, request, guid, engine).files
    except (StoreError, UnavailableError) as error:
        target, locations = workspace.target(guid), workspace.store_locations
        is_upstreams = workspace.engine_at_hand.public_store in locations
        caches = workspace.engine_at_hand.script_caches() if is_upstreams else []
        theirs = without_store.of_the_script(caches, target)
        files = without_store.cached(
            workspace.cache, locations, target, engine, theirs, request.filters
        )
        if request.force_download or not files:
            raise
        log.warning(
            "%s. Going on with what is here, which may be outdated or incomplete: %s",
            error.message,
            some(file.stem for file in files),
        )
        return files


def mention_other_versions(stores: Sequence[Store], target: Target) -> None:
    """A command sees those of one version of .NET, which the user may not have in mind."""
    if series_with(target.guid) is None:
        return
    guids = {guid for store in stores for guid in catalog.guids(store)} - {target.guid}
    if others := sorted(filter(None, map(series_with, guids)), key=float):
        log.info("The store also has collections of .NET %s. -runtime picks one.", some(others))


@attrs.frozen(kw_only=True)
class ListRequest:
    filters: Sequence[str] = ()
    everywhere: bool = False  # of every JIT-EE version and platform
    versions: bool = False  # the earlier ones too


@attrs.frozen(kw_only=True)
class StoredCollection:
    """What upstream's script uploaded has no version and no record."""

    name: str
    version: int | None
    contexts: int | None
    collection_type: str | None
    partial: bool | None
    published: str | None
    sha256: str | None
    stored_bytes: int
    pinned: bool
    engine: str
    jit_ee_version: str
    platform: str
    store: str


@attrs.frozen
class CachedCollection:
    entry: downloads.Entry = attrs.field(metadata=INLINE)
    path: Path


@attrs.frozen(kw_only=True)
class StoreListing(Result):
    collections: Sequence[StoredCollection]


@attrs.frozen(kw_only=True)
class CacheListing(Result):
    collections: Sequence[CachedCollection]


def list_stored(workspace: Workspace, request: ListRequest) -> StoreListing:
    stores, target = workspace.readable_stores(), workspace.target()
    if not request.everywhere:
        mention_other_versions(stores, target)
    return catalog.despite_changes(lambda: _list_stored(stores, target, request))


def _list_stored(stores: Sequence[Store], target: Target, request: ListRequest) -> StoreListing:
    histories = [
        history
        for store in stores
        for guid in (catalog.guids(store) if request.everywhere else [target.guid])
        for history in catalog.histories(store, guid)
        if request.everywhere or history.target == target
    ]
    listed = catalog.current_of(histories)
    if request.versions:
        own = [version for history in histories for version in history.readable_versions()]
        listed = own + [published for published in listed if not published.version]
    chosen = filtered([published.name for published in listed], request.filters)
    return StoreListing(collections=[_describe(each) for each in listed if each.name in chosen])


def list_cached(workspace: Workspace, request: ListRequest) -> CacheListing:
    target = workspace.target()
    cached = [
        CachedCollection(entry, folder / f"{entry.name}.mch")
        for folder, entry in downloads.entries(workspace.cache)
        if request.everywhere
        or (entry.jit_ee_version, entry.platform) == (target.guid, target.platform)
    ]
    chosen = filtered([each.entry.name for each in cached], request.filters)
    return CacheListing(collections=[each for each in cached if each.entry.name in chosen])


def filtered(names: Sequence[str], filters: Sequence[str]) -> set[str]:
    if not names:
        return set()
    return {name for text in filters or ["*"] for name in choosing.matching(names, text)}


def _describe(published: Published) -> StoredCollection:
    record = published.record
    return StoredCollection(
        name=published.name,
        version=published.version,
        contexts=record.contexts if record else None,
        collection_type=record.collection_type if record else None,
        partial=record.partial if record else None,
        published=record.published if record else None,
        sha256=record.files[".mch"].sha256 if record else None,
        stored_bytes=sum(blob.size for blob in published.blobs.values()),
        pinned=published.pinned,
        engine=published.engine,
        jit_ee_version=published.target.guid,
        platform=published.target.platform,
        store=published.store.location,
    )
