"""`merge-mch`: join collections and raw recordings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import attrs

from spmi.collect.finish import Finished, Output, finish
from spmi.collect.merging import find_inputs, inputs_of_files
from spmi.collect.plan import read_plan
from spmi.mch.companions import Snapshot
from spmi.mch.framing import Damage
from spmi.mch.manifest import PayloadOutcome
from spmi.ops.result import Result
from spmi.ops.workspace import Workspace
from spmi.support.errors import DamagedError, UsageError
from spmi.support.records import UNLISTED


@attrs.frozen(kw_only=True)
class MergeRequest:
    pattern: Sequence[str]
    output: Path | None = None
    plan: Path | None = None
    output_dir: Path | None = None
    ci: bool = False
    allow_partial: bool = False
    overwrite: bool = False


@attrs.frozen(kw_only=True)
class Written(Result):
    """A new collection. With no `mch`, nothing had been recorded."""

    finished: Finished | None = attrs.field(default=None, metadata=UNLISTED)
    mch: Path | None = None
    recorded: int = 0
    contexts: int = 0
    duplicates: int = 0
    dropped: int = 0
    damaged: Sequence[Damage] = ()
    partial: bool = False
    missing: Sequence[str] = ()
    payloads: Sequence[PayloadOutcome] = ()
    assemblies: Mapping[str, int] | None = None

    @classmethod
    def of(cls, finished: Finished) -> Self:
        manifest = finished.manifest
        return cls(
            finished=finished,
            mch=finished.path,
            recorded=manifest.recorded,
            contexts=manifest.contexts,
            duplicates=manifest.duplicates,
            dropped=manifest.dropped,
            damaged=manifest.damaged,
            partial=manifest.partial,
            missing=manifest.missing,
            payloads=manifest.payloads,
            assemblies=finished.census.assemblies if finished.census else None,
        )


def merge(workspace: Workspace, request: MergeRequest) -> Written:
    plan = read_plan(request.plan)[0] if request.plan else None
    path = request.output
    if path is None and plan:
        path = (request.output_dir or Path()) / plan.file_name()
    elif path is None or request.output_dir:
        raise UsageError(
            "the output is not named, or named twice",
            "Pass -output_mch_path, or -plan with -output_dir.",
        )
    files = find_inputs(request.pattern, path)
    output = Output(path.absolute(), request.overwrite, request.allow_partial)
    output.check()
    collections = [file for file in files if file.suffix != ".mc"]  # a recording may still grow
    snapshots = [Snapshot.take(workspace.cache.claim(file)) for file in collections]
    try:
        if plan:
            from spmi.collect.plan_results import inputs_of_plan  # slow to import

            allow_partial = request.allow_partial or request.ci
            inputs = inputs_of_plan(plan, files, {}, allow_partial=allow_partial)
        else:
            inputs = inputs_of_files(files, allow_partial=request.allow_partial, ci=request.ci)
        inputs = attrs.evolve(inputs, snapshots=snapshots)
        return Written.of(finish(inputs, output, workspace.engine_at_hand))
    except (DamagedError, OSError):
        for snapshot in snapshots:
            snapshot.check()  # an input that was replaced only looks damaged
        raise
