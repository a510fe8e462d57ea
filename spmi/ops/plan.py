"""`plan` and `run-partition`: write a plan, and run a share of it."""

import contextlib
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from spmi.collect.bundles import Bundler, unpack
from spmi.collect.collector import Collector
from spmi.collect.finish import Output
from spmi.collect.plan import CONTENTS, FILE, Plan, read_plan
from spmi.collect.planning import make_plan
from spmi.collect.request import Recording
from spmi.dotnet.builds import Builds
from spmi.dotnet.releases import series_of
from spmi.engines.interface import Engine
from spmi.engines.request import Build, Workers
from spmi.ops.merge import Written
from spmi.ops.result import INLINE, Result
from spmi.ops.workspace import Workspace
from spmi.support.console import some
from spmi.support.errors import SpmiError, UsageError, VersionError
from spmi.support.outputs import Outputs, output_files, output_folder
from spmi.workloads.logs import log_folder
from spmi.workloads.payload import Payload
from spmi.workloads.source import Source, Stage


@attrs.frozen(kw_only=True)
class PlanRequest:
    recording: Recording
    output_dir: Path
    overwrite: bool = False
    show: Path | None = None  # an existing plan, to take the place of a new one


@attrs.frozen(kw_only=True)
class Planned(Result):
    plan: Path
    id: str
    content: Plan = attrs.field(metadata=INLINE)


def write_plan(workspace: Workspace, request: PlanRequest) -> Planned:
    if request.show is None:
        with (
            output_folder(request.output_dir, "plan", overwrite=request.overwrite) as outputs,
            outputs.staged(CONTENTS) as folder,
            log_folder(workspace.cache, None, "plan") as logs,
            Builds(workspace.finder) as builds,
        ):
            collector = Collector.of(workspace.engine, request.recording, builds)
            make_plan(collector, Bundler(folder), request.recording.workers.count, logs)
    plan, folder = read_plan(request.show or request.output_dir)
    return Planned(plan=folder / FILE, id=plan.id, content=plan)


@attrs.frozen(kw_only=True)
class PartitionRequest:
    plan: Path
    partition_index: int | None = None
    output: Path | None = None
    overwrite: bool = False
    files: Sequence[Path] = ()  # more folders with the plan's files/
    log_dir: Path | None = None
    log_archive: Path | None = None
    workers: Workers = attrs.Factory(Workers)


@attrs.frozen(kw_only=True)
class Fitting(Result):
    plan: str  # the id of a plan that this machine can run


def check_machine(workspace: Workspace, request: PartitionRequest) -> Fitting:
    plan, folder = read_plan(request.plan)
    _engine_for(workspace, plan, folder)
    return Fitting(plan=plan.id)


def run_partition(workspace: Workspace, request: PartitionRequest) -> Written:
    """Its result is written even if payloads fail."""
    plan, folder = read_plan(request.plan)
    index = request.partition_index
    if index is None:
        raise UsageError("-partition_index is missing", "`spmi plan -show PLAN` lists them.")
    if index >= len(plan.partitions):
        raise UsageError(
            f"the plan has no partition {index}", f"They are 0 to {len(plan.partitions) - 1}."
        )
    engine = _engine_for(workspace, plan, folder)
    recording = Recording(
        partition_count=1,
        jit_path=folder / plan.jit if plan.jit else None,
        jit_options=plan.jit_options,
        shadow_jit_path=folder / plan.shadows.jit if plan.shadows.jit else None,
        shadow_jit_options=plan.shadows.options,
        wide=plan.shadows.wide,
        is_strict=plan.is_strict,
        heat=plan.heat,
        max_dropped_percent=100,  # the limit holds for the whole
        workers=request.workers,
    )
    folders = [folder, *request.files]
    source = _Partition(
        name=plan.name, labels=plan.payload_sources, plan=plan, index=index, folders=folders
    )
    builds = Builds(engine.finder)  # a plan carries programs, so there is nothing to build
    collector = Collector(engine, recording, plan.collection_type, source, builds, plan.part(index))
    path = request.output or Path(plan.file_name(index))
    output = Output(path.absolute(), request.overwrite, allow_partial=True)
    output.check()
    with (
        log_folder(
            workspace.cache, request.log_dir, path.stem, overwrite=request.overwrite
        ) as logs,
        _archived(logs, request),
    ):
        written = Written.of(collector.collect(output, logs))
    if not written.missing:
        return written
    failure = SpmiError(f"{some(written.missing)} failed", f"The logs are in {logs.folder}.")
    return attrs.evolve(written, failure=failure)


@contextlib.contextmanager
def _archived(logs: Outputs, request: PartitionRequest) -> Iterator[None]:
    """The logs are packed however the run ends."""
    if request.log_archive is None:
        yield
        return
    path = Path(str(request.log_archive.absolute()).removesuffix(".zip") + ".zip")
    with output_files([path], "run-partition", overwrite=request.overwrite) as outputs:
        try:
            yield
        finally:
            with zipfile.ZipFile(outputs.reserve(path), "w", zipfile.ZIP_DEFLATED) as archive:
                for file in logs.written():
                    archive.write(file, file.relative_to(logs.folder))


def _engine_for(workspace: Workspace, plan: Plan, folder: Path) -> Engine:
    """Results from machines that differ in any of these do not belong in one collection."""
    if not Build(os=plan.os, arch=plan.arch).runs_here:
        _require("platform", f"{plan.os}-{plan.arch}", f"{Build().os}-{Build().arch}")
    request = workspace.engine_request
    cross = {name: value for name, value in attrs.asdict(plan.cross).items() if value}
    series = series_of(plan.runtime) if plan.runtime else None
    request = attrs.evolve(request, arch=plan.arch, series=series, **cross)
    if not (request.names_a_runtime or request.core_root):
        request = attrs.evolve(request, runtime=plan.runtime)
    engine = workspace.with_engine(request).engine
    _require("engine", plan.engine, engine.name)
    _require(".NET", plan.runtime, engine.runtime().version)
    jit = engine.jit(folder / plan.jit if plan.jit else None)
    _require("JIT-EE version", plan.jit_ee_version, jit.guid)
    _require("JIT with the SHA-256", plan.jit_sha256, jit.sha256)
    if plan.shadows.jit:
        found = engine.jit(folder / plan.shadows.jit).sha256
        _require("shadow JIT with the SHA-256", plan.shadows.jit_sha256, found)
    return engine


def _require(what: str, planned: str | None, found: str | None) -> None:
    if planned is not None and planned != found:
        raise VersionError(
            f"the plan is for the {what} {planned}, and this machine has {found}",
            "Give every machine what the planning one had, or plan again.",
        )


@attrs.frozen(kw_only=True)
class _Partition(Source):
    plan: Plan
    index: int
    folders: Sequence[Path]

    def payloads(self, stage: Stage) -> list[Payload]:
        members = self.plan.members(self.index)
        for bundle in {payload.bundle for payload in members}:
            unpack(self.plan, bundle, self.folders, stage.folder)
        return [payload.unpacked(stage.folder) for payload in members]
