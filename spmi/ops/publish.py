"""`upload` and `upload-private`: publish collections, each as a new version."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.mch.collection import CollectionFile, find_collections
from spmi.ops.result import Result
from spmi.ops.workspace import Workspace
from spmi.store.address import open_store
from spmi.store.interface import Store
from spmi.store.publish import Candidate, Gates, publish
from spmi.support.errors import DamagedError, SpmiError, UsageError, VersionError
from spmi.support.files import scratch_directory
from spmi.support.platforms import ARCHITECTURES, SYSTEMS, Target
from spmi.support.records import UNLISTED


@attrs.frozen(kw_only=True)
class UploadRequest:
    mch_files: Sequence[Path]
    allow_partial: bool = False
    allow_shrink: bool = False
    force: bool = False

    @property
    def gates(self) -> Gates:
        return Gates(self.allow_partial or self.force, self.allow_shrink or self.force, self.force)


@attrs.frozen
class StoredVersion:
    name: str
    version: int | None
    stored_bytes: int


@attrs.frozen
class Uploaded(Result):
    location: str = attrs.field(metadata=UNLISTED)
    uploaded: Sequence[StoredVersion]
    unchanged: Sequence[StoredVersion]


def upload(workspace: Workspace, request: UploadRequest) -> Uploaded:
    if workspace.private_store:
        raise UsageError("upload writes to -store", "Use `spmi upload-private` for -private_store.")
    return publish_all(workspace, request.mch_files, workspace.writable_store(), request.gates)


def upload_private(workspace: Workspace, request: UploadRequest) -> Uploaded:
    if len(workspace.private_store) != 1 or workspace.store:
        raise UsageError(
            "upload-private writes to one -private_store DIR", "Name that, and no -store."
        )
    store = open_store(str(workspace.private_store[0]), workspace.cache)
    return publish_all(workspace, request.mch_files, store, request.gates)


def publish_all(
    workspace: Workspace, paths: Sequence[Path], store: Store, gates: Gates
) -> Uploaded:
    """Every collection is checked before the first one moves."""
    candidates = {}
    for path in find_collections(paths):
        candidate = Candidate.check(workspace.cache.claim(path), gates)
        place = (_target_of(workspace, candidate.collection), candidate.collection.name)
        if place in candidates:
            raise UsageError("two of the collections have the same name", "Upload one at a time.")
        candidates[place] = candidate
    uploaded: list[StoredVersion] = []
    unchanged: list[StoredVersion] = []
    failure = None
    for (target, name), candidate in candidates.items():
        try:
            with scratch_directory(workspace.cache.work) as scratch:
                published, is_new = publish(store, target, candidate, gates, scratch)
        except SpmiError as error:
            failure = error
            break
        size = sum(blob.size for blob in published.blobs.values())
        versions = uploaded if is_new else unchanged
        versions.append(StoredVersion(name, published.version, size))
    return Uploaded(store.location, uploaded, unchanged, failure=failure)


def _target_of(workspace: Workspace, collection: CollectionFile) -> Target:
    """What a collection says of itself beats every default."""
    own, named = collection.guid, workspace.jit_ee_version
    if own and named and own != named.lower():
        raise VersionError(
            f"{collection.path} has the JIT-EE version {own}, not {named}",
            "Leave out -jit_ee_version.",
        )
    if collection.flavor.target:
        _check_named_platform(workspace, collection, collection.flavor.target.platform)
        return collection.flavor.target
    if not (own or named or workspace.engine_at_hand.guid):
        raise UsageError(
            f"{collection.path} is in upstream's format, which does not say its JIT-EE version",
            "Pass -jit_ee_version GUID, or a -core_root whose mcs has -printJITEEVersion.",
        )
    target = workspace.target(own)
    platform = collection.manifest.platform if collection.manifest else None
    if platform is None:
        return target
    system, _, arch = platform.partition("-")
    if system not in SYSTEMS or arch not in ARCHITECTURES:
        raise DamagedError(
            f"the manifest of {collection.path} names no known platform", "Restore it."
        )
    _check_named_platform(workspace, collection, platform)
    return Target(target.guid, system, arch)


def _check_named_platform(workspace: Workspace, collection: CollectionFile, platform: str) -> None:
    """A half that no flag names is the collection's own, and not this machine's."""
    request, target = workspace.engine_request, workspace.target(collection.guid)
    system, _, arch = platform.partition("-")
    if request.host_os or request.target_os:
        system = target.os
    if request.arch or request.target_arch or request.mch_arch:
        arch = target.arch
    named = f"{system}-{arch}"
    if platform != named:
        raise UsageError(
            f"{collection.path} is for {platform}, not for {named}",
            "Leave out the flags that name a platform.",
        )
