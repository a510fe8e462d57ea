"""`replay`: compile contexts again with one JIT."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.engines.interface import Engine
from spmi.engines.options import idle_options
from spmi.engines.replay_types import ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.ops.result import INLINE, OPTIONAL, Result
from spmi.ops.selection import ReplayLimits, Selection
from spmi.ops.spread import Spread
from spmi.ops.workspace import Workspace
from spmi.replay.counts import Counts, ReplayCounter, ReplayPart
from spmi.replay.details import details_files
from spmi.replay.failures import Failure, commonest_first, failure_error, save_failures
from spmi.replay.partition import PartitionId, deciding_facts
from spmi.support.console import log
from spmi.support.errors import UsageError
from spmi.support.outputs import NumberedFiles, Outputs, output_folder, reserved_files
from spmi.support.records import UNLISTED


@attrs.frozen(kw_only=True)
class OneJitRequest:
    selection: Selection
    jit_path: Path | None = None
    jit_options: Mapping[str, str] = attrs.Factory(dict)
    limits: ReplayLimits = attrs.Factory(ReplayLimits)


@attrs.frozen(kw_only=True)
class SomeMethodsRequest(OneJitRequest):
    """These work on a few methods, and never on all by accident."""

    def __attrs_post_init__(self) -> None:
        if not self.chooses_methods:
            raise UsageError("no method is chosen", "Pass -method GLOB or -compile LIST.")

    @property
    def chooses_methods(self) -> bool:
        return bool(self.selection.flags)


class ToReplay(NamedTuple):
    """What to replay of one collection, and how."""

    collection: CollectionFile
    numbers: Sequence[int]
    setup: ReplaySetup


def select_for_replay(
    workspace: Workspace, request: OneJitRequest
) -> tuple[list[ToReplay], list[str]]:
    """The second are the options that will have no effect."""
    engine, selection = workspace.engine, request.selection
    found = selection.in_files(engine)
    if not found:
        jit = engine.for_guid(workspace.jit_ee_version).jit(request.jit_path)
        found = selection.in_store(workspace, jit)
    selected = []
    for collection, numbers in found:
        jit = engine.for_guid(collection.flavor.guid).jit(request.jit_path)
        engine.replayer.check(collection, jit)
        setup = request.limits.setup(engine, jit, request.jit_options)
        selected.append(ToReplay(collection, numbers, setup))
    jits = {each.setup.jit.path: each.setup.jit for each in selected}
    idle = [name for jit in jits.values() for name in idle_options(jit, request.jit_options)]
    return selected, list(dict.fromkeys(idle))


@attrs.frozen(kw_only=True)
class ReplayRequest(OneJitRequest):
    produce_repro: bool = False
    output_dir: Path | None = None
    overwrite: bool = False
    details: Path | None = None
    spread: Spread = attrs.Factory(Spread)


@attrs.frozen
class ReplayedCollection:
    mch: Path
    counts: Counts = attrs.field(metadata=INLINE)


@attrs.frozen(kw_only=True)
class ReplayResult(Result):
    counts: Counts = attrs.field(metadata=INLINE)
    missed_calls: Mapping[str, int]
    failures: Sequence[Failure]
    unread_options: list[str]
    collections: Sequence[ReplayedCollection]
    repro_folder: Path | None = attrs.field(metadata=UNLISTED)
    repros: Sequence[Path] | None = attrs.field(metadata=OPTIONAL)
    report: Path | None = attrs.field(default=None, metadata=OPTIONAL)  # of a partition


def replay(workspace: Workspace, request: ReplayRequest) -> ReplayResult:
    """Misses and differences are results. A failed compilation is a failure."""
    engine = workspace.engine
    selected, unread = select_for_replay(workspace, request)
    for path in dict.fromkeys(each.setup.jit.path for each in selected):
        log.info("Replaying with %s", path)
    if "JitDisasm" in request.jit_options:
        log.warning("replay prints no listings; `spmi disasm` does")
    with contextlib.ExitStack() as stack:

        @functools.cache
        def outputs() -> Outputs:
            """Most replays write nothing, and so need no folder in the cache."""
            folder = request.output_dir or workspace.cache.new_folder("reports", "replay")
            return stack.enter_context(output_folder(folder, "replay", overwrite=request.overwrite))

        if request.output_dir:
            _check_outputs(outputs(), request, selected)
        result = _replay(engine, request, selected, unread, outputs)
        partition = request.spread.partition
        if partition is None:
            return result
        path = outputs().folder / ReplayPart.FILE
        partition_id = PartitionId.of(partition, *(deciding_facts(*each) for each in selected))
        outputs().write(path, _as_a_part(result, partition_id).to_json())
        return attrs.evolve(result, report=path)


def _check_outputs(outputs: Outputs, request: ReplayRequest, selected: Sequence[ToReplay]) -> None:
    if request.spread.partition:
        outputs.check([outputs.folder / ReplayPart.FILE])
    folders = [_repro_folder(outputs, each.collection) for each in selected]
    for folder in folders:
        folder.check()
    for folder in folders:
        folder.clear()


def _repro_folder(outputs: Outputs, collection: CollectionFile) -> NumberedFiles:
    return outputs.numbered(f"repro.{collection.name}")


def _replay(
    engine: Engine,
    request: ReplayRequest,
    selected: Sequence[ToReplay],
    unread: list[str],
    outputs: Callable[[], Outputs],
) -> ReplayResult:
    partition = request.spread.partition
    counter, collections, failures = ReplayCounter(), [], []
    folder, saved = None, []
    names = [each.collection.name for each in selected]
    details = details_files(request.details, names) if request.details else []
    with (
        reserved_files(details, "replay", overwrite=request.overwrite),
        request.spread.replayer(engine) as replayer,
    ):
        for at, (collection, numbers, setup) in enumerate(selected):
            own = partition.run_of(collection, numbers) if partition else numbers
            file = details[at] if details else None
            counts, failed = counter.replay(replayer, collection, own, setup, file)
            collections.append(ReplayedCollection(collection.path, counts))
            failures += failed
            if kept := [each for each in failed if request.produce_repro or each.is_assert]:
                folder = outputs().folder
                place = _repro_folder(outputs(), collection)
                saved += save_failures(engine.replayer, collection, kept, [setup], place)
    return ReplayResult(
        counts=counter.total,
        missed_calls=commonest_first(counter.missed_calls),
        failures=failures,
        unread_options=unread,
        collections=collections,
        repro_folder=folder,
        repros=saved if folder else None,
        failure=failure_error(failures),
    )


def _as_a_part(result: ReplayResult, partition_id: PartitionId) -> ReplayPart:
    return ReplayPart(
        of=partition_id,
        files=[str(each.mch) for each in result.collections],
        counts=[each.counts for each in result.collections],
        missed_calls=result.missed_calls,
        failures=result.failures,
        unread_options=result.unread_options,
    )


def join_replays(parts: Sequence[ReplayPart]) -> ReplayResult:
    """`parts` are in order."""
    counts = [Counts.of(row) for row in zip(*(part.counts for part in parts), strict=True)]
    files = [Path(name) for name in parts[0].files]
    missed_calls: Counter[str] = Counter()
    for part in parts:
        missed_calls.update(part.missed_calls)
    placed = [(part.files.index(each.mch), each) for part in parts for each in part.failures]
    failures = [each for _, each in sorted(placed, key=lambda entry: entry[0])]
    return ReplayResult(
        counts=Counts.of(counts),
        missed_calls=commonest_first(missed_calls),
        failures=failures,
        unread_options=list(parts[0].unread_options),
        collections=list(map(ReplayedCollection, files, counts)),
        repro_folder=None,
        repros=None,
        failure=failure_error(failures),
    )
