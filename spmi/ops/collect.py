"""`collect`: record a workload, or finish what something else has recorded."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.collect.clean import Cleaner
from spmi.collect.collector import Collector
from spmi.collect.finish import Finished, Output, finish
from spmi.collect.merging import inputs_of_files
from spmi.collect.remote import collect_remotely
from spmi.collect.request import Recording
from spmi.dotnet.builds import Builds
from spmi.mch.collection import CollectionFile, default_name
from spmi.mch.companions import files_of
from spmi.mch.framing import EMPTY_SENTINEL, ContextFile
from spmi.mch.writer import write_sentinel
from spmi.ops.merge import Written
from spmi.ops.publish import Uploaded, publish_all
from spmi.ops.result import INLINE, Result
from spmi.ops.spread import check_spread
from spmi.ops.workspace import Workspace
from spmi.store.publish import Gates
from spmi.support.console import log
from spmi.support.defaults import DEFAULT_TYPE, DEFAULT_WORKER_WAIT
from spmi.support.errors import InputError, SpmiError, UsageError
from spmi.support.locations import Cache, file_name
from spmi.support.outputs import Outputs
from spmi.support.receipts import Receipts
from spmi.workloads.logs import DROPPED, log_folder


@attrs.frozen
class Leftovers:
    """Recordings that exist already, to take the place of a run."""

    files: Sequence[Path]
    clean: bool
    ci: bool  # there may be none
    keeps_duplicates: bool


@attrs.frozen(kw_only=True)
class CollectRequest:
    recording: Recording
    output: Path | None = None
    overwrite: bool = False
    index: bool = True
    executor: str = "local"
    worker_wait: float = DEFAULT_WORKER_WAIT
    allow_shrink: bool = False
    leftovers: Leftovers | None = None
    # Those of a command that records several times.
    outputs: Outputs | None = None
    builds: Builds | None = None


@attrs.frozen(kw_only=True)
class Collected(Result):
    written: Written = attrs.field(metadata=INLINE)
    logs: Path | None
    published: Uploaded | None = attrs.field(default=None, metadata=INLINE)


def collect(workspace: Workspace, request: CollectRequest) -> Collected:
    """The collection is published too, if the workspace names a store."""
    _check(workspace, request)
    store = workspace.writable_store() if workspace.store else None  # a failed sign-in costs no run
    logs = None
    if request.leftovers:
        finished = _finish_leftovers(workspace, request, request.leftovers)
    else:
        finished, logs = _record(workspace, request)
    if finished and not request.outputs:
        _leave_to_prunes(workspace.cache, finished.path)
    written = Written.of(finished) if finished else Written()
    if not (store and finished):
        return Collected(written=written, logs=logs)
    gates = Gates(request.recording.allow_partial, request.allow_shrink)
    published = publish_all(workspace, [finished.path], store, gates)
    return Collected(written=written, logs=logs, published=published, failure=published.failure)


def _leave_to_prunes(cache: Cache, collection: Path) -> None:
    """The commands that a report advises record into its folder, which may be in the cache."""
    for entry in cache.entries_around(collection.parent):
        if entry.samefile(collection.parent):
            for file in files_of(entry / collection.name):
                Receipts(entry).seal(file, "collect")


def _check(workspace: Workspace, request: CollectRequest) -> None:
    recording = request.recording
    check_spread(request.executor, recording.partition_count, recording.partition_index)
    workload = recording.workload
    if request.leftovers and (workload.assemblies.given or not workload.is_empty):
        raise UsageError("a workload is named, but its run is skipped", "Leave out one of them.")
    if recording.partition_index is None:
        return
    if workspace.store and not recording.allow_partial:
        raise UsageError(
            "-store would publish one partition alone",
            "Merge the partitions and upload the result, or pass --allow_partial.",
        )


def _output(workspace: Workspace, request: CollectRequest, name: str, type_name: str) -> Output:
    engine, recording = workspace.engine_at_hand, request.recording
    platform = (engine.request.build.os, engine.request.build.arch, engine.config)
    path = request.output or default_name(name, type_name, recording.partition_index, platform)
    path = Path(path).absolute()
    output = Output(
        path, request.overwrite, recording.allow_partial, request.index, outputs=request.outputs
    )
    output.check()
    return output


def _record(workspace: Workspace, request: CollectRequest) -> tuple[Finished, Path]:
    recording = request.recording
    with contextlib.ExitStack() as stack:
        builds = request.builds or stack.enter_context(Builds(workspace.finder, recording.temp_dir))
        collector = Collector.of(workspace.engine, recording, builds)
        output = _output(workspace, request, collector.name, collector.kind.name)
        logs = stack.enter_context(_logs(workspace, request, output))
        if request.executor == "local":
            return collector.collect(output, logs), logs.folder
        finished = collect_remotely(collector, output, logs, request.executor, request.worker_wait)
        return finished, logs.folder


def _logs(
    workspace: Workspace, request: CollectRequest, output: Output
) -> contextlib.AbstractContextManager[Outputs]:
    named = request.recording.log_dir
    return log_folder(workspace.cache, named, output.path.stem, overwrite=request.overwrite)


def _finish_leftovers(
    workspace: Workspace, request: CollectRequest, leftovers: Leftovers
) -> Finished | None:
    recording = request.recording
    kind = recording.named_type()
    name = file_name(recording.collection_name or "collection")
    output = _output(workspace, request, name, kind.name if kind else DEFAULT_TYPE)
    if not any(map(_holds_something, leftovers.files)):
        if not leftovers.ci:
            raise InputError(
                "there are no recordings to merge", "Check -temp_dir, or pass --ci to allow that."
            )
        log.warning(
            "there are no recordings, so %s only says %s", output.path, EMPTY_SENTINEL.decode()
        )
        write_sentinel(output.path)
        return None
    inputs = inputs_of_files(leftovers.files, allow_partial=output.allow_partial, ci=leftovers.ci)
    if kind:
        provenance = attrs.evolve(inputs.provenance, collection_type=kind)
        inputs = attrs.evolve(inputs, provenance=provenance)
    output = attrs.evolve(output, keeps_duplicates=leftovers.keeps_duplicates)
    if not leftovers.clean:
        return finish(inputs, output, workspace.engine_at_hand)
    jit = workspace.engine.for_guid(_guid_of(leftovers.files)).jit(recording.jit_path)
    with _logs(workspace, request, output) as logs:
        cleaner = Cleaner(workspace.engine, recording, [jit], logs.numbered(DROPPED))
        return finish(inputs, output, workspace.engine_at_hand, cleaner)


def _holds_something(path: Path) -> bool:
    with ContextFile(path) as file:
        has_contexts = next(file.scan(), None) is not None
        return has_contexts or not all(damage.is_normal for damage in file.damage)


def _guid_of(files: Sequence[Path]) -> str | None:
    for path in files:
        with contextlib.suppress(SpmiError):  # the merge accounts for damage
            return CollectionFile.open(path).flavor.guid
    return None
