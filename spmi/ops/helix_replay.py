"""`helix generate` for a replay or a diff: work items that each run one partition of it."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from spmi.collect.pipeline_rows import CommandLine, for_an_agent
from spmi.collect.shipping import ship_spmi, ship_starter
from spmi.compare.sides import SideSpec
from spmi.engines.interface import Engine
from spmi.engines.replay_types import ReplaySetup
from spmi.executors import helix
from spmi.executors.helix import Row, WorkItem
from spmi.mch import companions
from spmi.mch.collection import CollectionFile
from spmi.ops.helix import (
    HelixJob,
    HelixRequest,
    check_for_secrets,
    check_sendable,
    job_folder,
    pipeline_of,
)
from spmi.ops.replay import ReplayRequest, select_for_replay
from spmi.ops.selection import Selection
from spmi.ops.sides import ComparisonRequest, ReportRequest, find_sides
from spmi.ops.workspace import Workspace
from spmi.replay.counts import ReplayPart
from spmi.support.both import Both
from spmi.support.defaults import DEFAULT_TOP
from spmi.support.errors import UsageError
from spmi.support.files import write_file
from spmi.support.links import link_file
from spmi.support.platforms import host_arch, host_os, host_platform

_DEFAULT_PARTITIONS = 8
_SECONDS_FOR_A_CONTEXT = 0.1  # many times what a Checked JIT takes for both sides
_SPARE_SECONDS = 1800
_REPORTS = {"replay": ReplayPart.FILE, "asmdiffs": "diff_summary.json"}


@attrs.frozen
class _Side:
    path_flag: str
    option_flag: str
    setup: ReplaySetup


@attrs.frozen
class _Work:
    command: str
    engine: Engine
    collections: Sequence[CollectionFile]
    sides: Sequence[_Side]


@attrs.frozen(kw_only=True)
class ReplayJobRequest:
    selection: Selection
    sides: Both[SideSpec]
    exact: bool = False
    top: int = DEFAULT_TOP
    fail_on_diffs: bool = False

    @property
    def is_diff(self) -> bool:
        return self.sides != (SideSpec(), SideSpec())

    @property
    def is_given(self) -> bool:
        narrows = self.selection.flags or self.exact or self.fail_on_diffs
        return bool(self.selection.mch_files or narrows or self.is_diff)


def generate_replay(
    workspace: Workspace, request: HelixRequest, job: ReplayJobRequest, command_line: CommandLine
) -> HelixJob:
    _check(request, job)
    check_for_secrets(request, command_line)
    work = _find_work(workspace, request, job)
    count = request.recording.partition_count or _DEFAULT_PARTITIONS
    seconds = sum(map(len, work.collections)) * _SECONDS_FOR_A_CONTEXT / count + _SPARE_SECONDS
    items = [
        WorkItem(
            f"{work.command}.{index}", seconds, [_REPORTS[work.command], f"partition-{index}.log"]
        )
        for index in range(count)
    ]
    arguments = ["-partition_count", str(count)]
    arguments += [word for option in for_an_agent(command_line, work.engine) for word in option]
    row = Row(
        job=work.command,
        platform=host_platform(),
        queue=request.queue,
        arguments=arguments,
        has_merge_tools=False,
    )
    output = request.output_dir.absolute()
    with job_folder(request) as folder:
        _ship(folder / "correlation", work, job, count, request.python)
        for index in range(count):  # Helix loses an empty folder
            write_file(folder / "workitems" / str(index) / "partition.txt", f"{index}\n")
        helix_type = f"test/superpmi/{work.command}/{work.engine.request.build.arch}"
        write_file(folder / "collect.proj", helix.project(request.queue, helix_type, items))
        summary = ["-summary_type", work.command]
        if work.command == "asmdiffs":
            summary += ["-output_dir", "report"]
        if job.fail_on_diffs:
            summary.append("--fail_on_diffs")
        pipeline = pipeline_of(request, [row], items)
        text = helix.replay_pipeline(pipeline, _REPORTS[work.command], summary)
        write_file(folder / "azure-pipelines.yml", text)
    check_sendable(output)
    return HelixJob(
        project=output / "collect.proj",
        pipeline=output / "azure-pipelines.yml",
        matrix_pipeline=None,
        plan=None,
    )


def _check(request: HelixRequest, job: ReplayJobRequest) -> None:
    recording = request.recording
    if not job.selection.mch_files:
        raise UsageError(
            "a replay or a diff on Helix needs -mch_files",
            "`spmi download` brings a store's collections.",
        )
    for_collecting = {
        "-collection_type": recording.collection_type,
        "-timeout": recording.timeout,
        "a shadow": recording.has_shadow,
        "--wide": recording.wide,
        "--disable_r2r": recording.disable_r2r,
        "a workload": not recording.workload.is_empty,
        "-matrix": request.matrix,
        "-store": request.pipeline_store != "none",
    }
    if given := [name for name, value in for_collecting.items() if value]:
        raise UsageError(
            f"-mch_files makes this a job that replays, and only one that collects takes "
            f"{' or '.join(given)}",
            "Generate one job for each.",
        )
    if job.fail_on_diffs and not job.is_diff:
        raise UsageError("--fail_on_diffs is for a diff", "Pass -diff_jit_path or the like.")
    if recording.jit_path and job.is_diff:
        raise UsageError("-jit_path names no side of a diff", "Pass -base_jit_path, or the other.")
    if not helix.may_run(request.queue, host_os(), host_arch()):
        raise UsageError(
            f"the queue {request.queue} does not run {host_platform()}, as the JITs here do",
            "Name another with -queue, or generate the job on a machine like the queue's.",
        )


def _find_work(workspace: Workspace, request: HelixRequest, job: ReplayJobRequest) -> _Work:
    if job.is_diff:
        compared = ComparisonRequest(
            sides=job.sides, selection=job.selection, jit_options=request.recording.jit_options
        )
        found = find_sides(workspace, compared, ReportRequest(), "Checked")
        setups = found.comparisons[0].setups.named()
        sides = [_Side(f"-{name}_jit_path", f"-{name}_jit_option", setups[name]) for name in setups]
        collections = [each.sides.base.collection for each in found.comparisons]
        return _Work("asmdiffs", found.engine, collections, sides)
    replay = ReplayRequest(
        selection=job.selection,
        jit_path=request.recording.jit_path,
        jit_options=request.recording.jit_options,
    )
    selected, _ = select_for_replay(workspace, replay)
    if len({each.setup.jit.sha256 for each in selected}) > 1:
        raise UsageError("these collections need different JITs", "Generate one job for each.")
    collections = [each.collection for each in selected]
    side = _Side("-jit_path", "-jitoption", selected[0].setup)
    return _Work("replay", workspace.engine, collections, [side])


def _ship(
    correlation: Path, work: _Work, job: ReplayJobRequest, count: int, python: Path | None
) -> None:
    command = [work.command, "-partition_count", str(count), *_narrowing(job)]
    command += work.engine.shipper.target_flags
    files = list(_ship_collections(correlation, work.collections))
    for side in work.sides:
        jit = side.setup.jit.path
        name = f"jits/{side.path_flag.strip('-').removesuffix('_path')}/{jit.name}"
        (correlation / name).parent.mkdir(parents=True)
        shutil.copy(jit, correlation / name)
        files.append((side.path_flag, name))
        for option, value in side.setup.options.items():
            command += [side.option_flag, f"{option}={value}"]
    if work.command == "asmdiffs":
        command += ["-top", str(job.top)]
    ship_spmi(correlation)
    runtime = work.engine.shipper.ship_replayer(correlation, work.sides[0].setup.jit)
    ship_starter(correlation, runtime, python, {"command": command, "files": files})


def _narrowing(job: ReplayJobRequest) -> list[str]:
    flags = list(job.selection.flags)
    if job.exact:
        flags.append("--exact")
    return flags


def _ship_collections(
    correlation: Path, collections: Sequence[CollectionFile]
) -> Iterator[tuple[str, str]]:
    for number, collection in enumerate(collections):
        name = f"collections/{number}/{collection.path.name}"
        (correlation / name).parent.mkdir(parents=True)
        link_file(collection.path, correlation / name)
        for suffix in (companions.INDEX, companions.MANIFEST):
            if (companion := companions.find(collection.path, suffix)).exists():
                link_file(companion, companions.beside(correlation / name, suffix))
        yield "-mch_files", name
