"""`helix generate`: the folder of a Helix job, and the pipelines that write and send it again."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from spmi.collect import shipping
from spmi.collect.bundles import Bundler
from spmi.collect.collector import Collector
from spmi.collect.pipeline_rows import CommandLine, Rows, RowSpec
from spmi.collect.plan import FILE, Plan, PlannedPayload
from spmi.collect.planning import make_plan
from spmi.collect.request import Recording
from spmi.dotnet.builds import Builds
from spmi.dotnet.sdk_choice import global_setting, pinned_series
from spmi.engines.core_root.layout import GUID_HEADER, find_checkout
from spmi.executors import helix
from spmi.executors.helix import AGENT_ARCH, Pipeline, Row, WorkItem
from spmi.ops.result import Result
from spmi.ops.workspace import Workspace
from spmi.support.console import log
from spmi.support.defaults import PAYLOAD_TIMEOUT
from spmi.support.errors import UsageError
from spmi.support.files import write_file
from spmi.support.outputs import output_folder
from spmi.support.secrets import has_secret
from spmi.workloads.logs import log_folder

_DEFAULT_PARTITIONS = 30
_FINISHING_SECONDS = 1800  # for a work item's merging and cleaning, beyond its payloads' limits
_JOB_MARGIN_MINUTES = 120  # for building, queueing and merging
_CONTENTS: tuple[str, ...] = ("collect.proj", "correlation", "workitems", "merge")
_CONTENTS += ("azure-pipelines.yml", "azure-pipelines-matrix.yml")
_RESULTS = ("", ".mct", ".json", ".log", ".logs.zip")
_SECRET_HINT = "Have the workload read it from a variable that its machine sets."
_HELIX_SDK = "Microsoft.DotNet.Helix.Sdk"
# A query may hold a token, and so may a fragment that is not one of pip's own.
_UNFIT_SOURCE = re.compile(r"[$?]|#(?!(egg|subdirectory|sha\d+|md5)=)")


@attrs.frozen(kw_only=True)
class HelixRequest:
    recording: Recording
    output_dir: Path
    overwrite: bool = False
    queue: str
    matrix: Sequence[str] = ()
    release_core_root: Path | None = None
    merge_core_root: Path | None = None
    python: Path | None = None
    pipeline_store: str
    spmi_source: str
    trigger_paths: Sequence[str] = ()


@attrs.frozen(kw_only=True)
class HelixJob(Result):
    project: Path
    pipeline: Path | None  # None where no pipeline could merge the results
    matrix_pipeline: Path | None
    plan: Path | None  # a job that replays has none


def generate(workspace: Workspace, request: HelixRequest, command_line: CommandLine) -> HelixJob:
    """The pipelines repeat `command_line`, which the request was read from."""
    check_for_secrets(request, command_line)
    with Builds(workspace.finder) as builds:
        collector = Collector.of(workspace.engine, request.recording, builds)
        return _generate(workspace, request, command_line, collector)


def _generate(
    workspace: Workspace, request: HelixRequest, command_line: CommandLine, collector: Collector
) -> HelixJob:
    engine = collector.engine
    if request.release_core_root:
        engine.core_root_for("-release_core_root_directory")
    more_rows = [RowSpec.parse(text.split(",")) for text in request.matrix]
    output = request.output_dir.absolute()
    log_dir = request.recording.log_dir
    if log_dir and log_dir.resolve() == output.resolve():
        raise UsageError("-log_dir names the folder of the job", "Name another.")
    with job_folder(request) as folder:
        bundler = Bundler(folder / "correlation" / "plan", carries_every_program=True)
        bundler.folder.mkdir(parents=True)
        with log_folder(workspace.cache, log_dir, "plan", overwrite=request.overwrite) as logs:
            plan = make_plan(collector, bundler, _DEFAULT_PARTITIONS, logs)
        _check_payloads_for_secrets(plan)
        items = [_work_item(plan, index) for index in range(len(plan.partitions))]
        fields = [plan.name, plan.collection_type.name, f"{plan.os}-{plan.arch}", request.queue]
        rows = Rows(RowSpec.parse(fields), command_line, engine, len(items))
        pipeline = pipeline_of(request, rows.make(more_rows), items)
        if not pipeline.trigger_paths and find_checkout(Path.cwd()):
            pipeline = attrs.evolve(pipeline, trigger_paths=[GUID_HEADER.as_posix()])
        shipping.ship(folder, plan, engine, request.release_core_root, request.python)
        helix_type = f"test/superpmi/{plan.name}/{plan.collection_type.name}/{plan.arch}"
        write_file(folder / "collect.proj", helix.project(request.queue, helix_type, items))
        can_merge = engine.shipper.ship_merge_tools(
            request.merge_core_root, AGENT_ARCH, folder / "merge"
        )
        if can_merge:
            write_file(folder / "azure-pipelines.yml", helix.helix_pipeline(pipeline))
            write_file(folder / "azure-pipelines-matrix.yml", helix.matrix_pipeline(pipeline))
        else:
            log.warning(
                "no pipeline was written, as its %s agent could not run this Core_Root's mcs. "
                "Name a folder with one that it can: -merge_core_root DIR.",
                AGENT_ARCH,
            )
    check_sendable(output)
    return HelixJob(
        project=output / "collect.proj",
        pipeline=output / "azure-pipelines.yml" if can_merge else None,
        matrix_pipeline=output / "azure-pipelines-matrix.yml" if can_merge else None,
        plan=output / "correlation" / "plan" / FILE,
    )


@contextlib.contextmanager
def job_folder(request: HelixRequest) -> Iterator[Path]:
    """Yields one to fill. Its content moves to the output folder once it is whole."""
    with (
        output_folder(request.output_dir, "helix generate", overwrite=request.overwrite) as outputs,
        outputs.staged(_CONTENTS) as folder,
    ):
        yield folder


def check_sendable(output: Path) -> None:
    if global_setting(output, "msbuild-sdks", _HELIX_SDK) is None:
        log.warning(
            "collect.proj cannot be sent from %s: no global.json there or above names a version "
            "of %s",
            output,
            _HELIX_SDK,
        )


def _work_item(plan: Plan, index: int) -> WorkItem:
    """Helix ends the whole item at its limit, so that comes only after spmi's own."""
    limits = sum(_time_limit(payload) for payload in plan.members(index))
    name = plan.file_name(index)
    downloads = [name + suffix for suffix in _RESULTS]
    return WorkItem(name.removesuffix(".mch"), limits + _FINISHING_SECONDS, downloads)


def _time_limit(payload: PlannedPayload) -> float:
    duration = payload.service.duration if payload.service else None
    return (payload.timeout or PAYLOAD_TIMEOUT) + (duration or 0)


def check_for_secrets(request: HelixRequest, command_line: CommandLine) -> None:
    store = request.pipeline_store
    if store != "none" and not re.fullmatch(r"https://[\w.-]+(:\d+)?(/[\w.-]*)*", store):
        raise UsageError(
            "a pipeline's -store is a container's URL, with no SAS",
            "It signs in through its service connection.",
        )
    if has_secret(request.spmi_source) or _UNFIT_SOURCE.search(request.spmi_source):
        raise UsageError(
            "-spmi_source would put a credential or a $ into the pipeline",
            "Use a path or a plain URL, with no query.",
        )
    for word in itertools.chain(*command_line.options, command_line.words):
        if has_secret(word):
            raise UsageError(
                "an argument holds a credential, which the job and its pipelines would repeat",
                _SECRET_HINT,
            )


def _check_payloads_for_secrets(plan: Plan) -> None:
    for payload in plan.payloads:
        load = payload.service.load if payload.service else ()
        settings = (f"{name}={value}" for name, value in payload.env.items())
        if any(map(has_secret, [*payload.command, *load, *settings])):
            problem = f"the payload {payload.name!r} holds a credential, which the job would carry"
            raise UsageError(problem, _SECRET_HINT)


def pipeline_of(request: HelixRequest, rows: Sequence[Row], items: Sequence[WorkItem]) -> Pipeline:
    return Pipeline(
        rows=rows,
        partitions=len(items),
        minutes=math.ceil(max(item.seconds for item in items) / 60) + _JOB_MARGIN_MINUTES,
        allow_partial=request.recording.allow_partial,
        store=request.pipeline_store,
        spmi_source=request.spmi_source,
        trigger_paths=list(request.trigger_paths),
        has_global_json=pinned_series(Path.cwd()) is not None,
    )
