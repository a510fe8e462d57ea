"""`compare`: record a workload on both sides of a change, and diff the code."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from spmi.collect.collector import Collector
from spmi.collect.request import Recording
from spmi.compare.sides import SideSpec
from spmi.compare.strategy import SHADOWED, Run, changed_options, recorded_sides, runs_for
from spmi.dotnet.builds import Builds
from spmi.dotnet.installation import version_order
from spmi.dotnet.releases import DEFAULT_SERIES, series_of
from spmi.dotnet.source_copy import Checkouts
from spmi.engines.replay_types import Jit
from spmi.mch.companions import files_of
from spmi.mch.manifest import PayloadOutcome
from spmi.ops.collect import CollectRequest, collect
from spmi.ops.diffs import AsmdiffsRequest, CodeReportRequest, Compared, asmdiffs
from spmi.ops.result import Result, plain
from spmi.ops.selection import ReplayLimits, Selection
from spmi.ops.sides import ComparisonRequest
from spmi.ops.workspace import Workspace
from spmi.profiles import pprof, sampling
from spmi.profiles.running import Job, session
from spmi.report.files import report_files
from spmi.report.listing_files import ListingFiles
from spmi.support.both import Both
from spmi.support.console import log
from spmi.support.errors import InputError, SpmiError, UsageError, suggest
from spmi.support.outputs import Outputs, output_folder
from spmi.workloads.bundled import DEFAULT_SET
from spmi.workloads.named import Named
from spmi.workloads.payload import Payload
from spmi.workloads.programs import find_program
from spmi.workloads.request import WorkloadRequest

DEFAULT_TYPE = "run"
_PROFILE = "cpu.pprof"
_UNTIERED = "To rule timing out, compare again with -collection_type run."


@attrs.frozen(kw_only=True)
class CompareRequest:
    recording: Recording  # what both sides share
    sides: Both[SideSpec]
    selection: Selection = attrs.Factory(Selection)  # it names no collection
    report: CodeReportRequest = attrs.Factory(CodeReportRequest)
    jit_only: bool = False
    heat: bool = False
    sampler: str = "eventpipe"

    @property
    def folders(self) -> Both[Path]:
        return self.sides.map(lambda side: (side.directory or Path()).resolve())


@attrs.frozen(kw_only=True)
class ComparedRuns(Result):
    code: Compared
    recordings: Mapping[str, Path]  # "base", "diff" and "control", or "shadowed"
    profile: Path | None
    payloads: Mapping[str, Sequence[PayloadOutcome]]  # by recording

    def facts(self) -> dict[str, Any]:
        own = {"recordings": self.recordings, "profile": self.profile, "payloads": self.payloads}
        return self.code.facts() | dict(plain(own))


@attrs.frozen(slots=False)
class _Setup:
    """How one side records the workload."""

    workspace: Workspace
    recording: Recording
    builds: Builds

    @functools.cached_property
    def collector(self) -> Collector:
        return Collector.of(self.workspace.engine, self.recording, self.builds)

    @functools.cached_property
    def jit(self) -> Jit:
        return self.collector.engine.jit(self.recording.jit_path)

    def reads(self, setting: str) -> bool:
        runtime = self.collector.runtime()
        return setting in (self.jit.options or ()) or runtime.knows_setting(setting)


def compare(workspace: Workspace, request: CompareRequest) -> ComparedRuns:
    _check(request, workspace.engine_request.runtime)
    workspace = _building_for_both(workspace.on_stock_runtime(), request.sides)
    base, diff = request.folders
    with (
        Builds(workspace.finder, checkouts=Checkouts(base, diff)) as base_builds,
        Builds(workspace.finder, checkouts=Checkouts(diff, base)) as diff_builds,
    ):
        setups = Both(
            _setup(workspace, request, request.sides.base, base_builds),
            _setup(
                workspace, request, request.sides.diff, base_builds if base == diff else diff_builds
            ),
        )
        return _compare(request, setups)


def _compare(request: CompareRequest, setups: Both[_Setup]) -> ComparedRuns:
    runs, wanted = _runs(request, setups), request.report
    workspace, recording = setups.base.workspace, setups.base.recording
    folder = wanted.output_dir or workspace.cache.new_folder("reports", "compare")
    with output_folder(folder, "compare", overwrite=wanted.overwrite) as outputs:
        files = {name: outputs.folder / f"{name}.mch" for name in runs}
        _check_outputs(outputs, request, list(files.values()))
        payloads = {
            name: _record(name, setups.diff if name == "diff" else setups.base, run, outputs)
            for name, run in runs.items()
        }
        if request.heat:
            profile = _profile(setups[:1] if SHADOWED in runs else setups, request, outputs)
            wanted = attrs.evolve(wanted, profile=profile)
        compared = ComparisonRequest(
            sides=recorded_sides(runs, files),
            selection=attrs.evolve(request.selection, mch_files=_named(files, SHADOWED)),
            control_mch_files=_named(files, "control"),
            limits=ReplayLimits(workers=recording.workers),
        )
        is_tiered = setups.base.collector.kind.expect.tiering
        remedy = None if SHADOWED in runs else _UNTIERED if is_tiered else ""
        diffs = AsmdiffsRequest(compared=compared, report=wanted)
        code = asmdiffs(workspace, diffs, outputs, remedy)
    has_two_builds = any(pairing.has_two_builds for pairing in code.report.pairings)
    if request.folders.base != request.folders.diff and not has_two_builds:
        log.warning("the compared methods come from the same builds on both sides")
    return ComparedRuns(
        code=code, recordings=files, profile=wanted.profile, payloads=payloads, failure=code.failure
    )


def _named(files: Mapping[str, Path], name: str) -> list[Path]:
    return [files[name]] if name in files else []


def _runs(request: CompareRequest, setups: Both[_Setup]) -> dict[str, Run]:
    jits = setups.map(lambda setup: setup.jit)
    usual = {**setups.base.collector.kind.settings, **request.recording.jit_options}
    for name in changed_options(request.sides, usual):
        if not any(setup.reads(name) for setup in setups):  # two runs would come out the same
            raise UsageError(
                "neither the JIT nor the runtime of .NET "
                f"{setups.diff.collector.runtime().version} reads the setting {name}",
                f"{suggest(name, jits.diff.options or ())}`spmi doctor` lists the JIT's.",
            )
    if request.jit_only and jits.base.guid != jits.diff.guid:
        log.warning("--jit_only has no effect, as each of these JITs needs its own runtime")
    has_folders = any(side.directory for side in request.sides)
    has_runtimes = any(side.runtime for side in request.sides) and not request.jit_only
    return runs_for(request.sides, jits, usual, is_one_program=not (has_folders or has_runtimes))


def _check(request: CompareRequest, runtime: str | None) -> None:
    if request.sides == (SideSpec(), SideSpec()):
        raise UsageError(
            "nothing is said to differ",
            "Pass -base_dir and -diff_dir, -diff_runtime, -diff_jit_option or -diff_jit_path.",
        )
    if runtime and all(side.runtime for side in request.sides):
        raise UsageError(
            "-runtime would have no effect beside -base_runtime and -diff_runtime", "Leave it out."
        )
    folders = [side.directory for side in request.sides if side.directory]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is no folder", "Name the one that the workload runs in.")
    workload = request.recording.workload
    if folders and (workload.names_benchmarks or not workload.names_something):
        raise UsageError(
            "no workload is named to run in the two folders",
            "Pass -project PATH, -payload FILE, or a command after --.",
        )
    if request.folders.base != request.folders.diff:
        _check_programs(request)
    if workload.service.ready and not (workload.service.load or workload.service.duration):
        log.warning("with no -load and no -duration, the server is stopped while it is starting")
    if request.jit_only and folders:
        raise UsageError("--jit_only cannot compare two builds", "Leave it out.")
    if request.heat and request.report.profile:
        raise UsageError("--heat and -profile both give a profile", "Pass only one of them.")
    if request.heat and workload.names_benchmarks:
        raise UsageError("--heat cannot profile BenchmarkDotNet", "Leave it out, or pass -profile.")


def _check_outputs(outputs: Outputs, request: CompareRequest, collections: Sequence[Path]) -> None:
    paths = [file for collection in collections for file in files_of(collection)]
    paths += report_files("asmdiffs", outputs.folder).values()
    if request.heat:
        paths += sampling.form_files(outputs.folder / _PROFILE).values()
    outputs.check(paths)
    ListingFiles(outputs).check(collections[0].stem)


def _check_programs(request: CompareRequest) -> None:
    """A path that leads to one file from both folders would give a false `same`."""
    workload = request.recording.workload
    base, diff = request.folders
    paths = [workload.project] if workload.project else []
    paths += [Path(name) for name in workload.payloads if (base / name).is_file()]
    if workload.command and not workload.project:
        payload = Payload(name="", command=workload.command, directory=base)
        if program := find_program(payload):
            paths.append(Path(workload.command[program.position]))
    for path in paths:
        if (base / path).resolve() == (diff / path).resolve():
            raise UsageError(
                f"both sides would run the same {path}", "Name it by its path inside the folders."
            )


def _building_for_both(workspace: Workspace, sides: Both[SideSpec]) -> Workspace:
    """Two runtimes are to get the same build of the bundled payloads, so that is for the older."""
    request = workspace.engine_request
    if not any(side.runtime for side in sides):
        return workspace
    both = [series_of(side.runtime or request.runtime or DEFAULT_SERIES) for side in sides]
    return workspace.with_engine(attrs.evolve(request, sdk_series=min(both, key=version_order)))


def _setup(workspace: Workspace, request: CompareRequest, side: SideSpec, builds: Builds) -> _Setup:
    if side.runtime:
        engine = attrs.evolve(workspace.engine_request, runtime=side.runtime, dotnet=None)
        workspace = workspace.with_engine(engine)
    recording = attrs.evolve(
        request.recording,
        collection_type=request.recording.collection_type or DEFAULT_TYPE,
        workload=_inside(request.recording.workload, side.directory),
        jit_path=side.jit_path,
        jit_options={**request.recording.jit_options, **side.jit_options},
    )
    return _Setup(workspace, recording, builds)


def _inside(workload: WorkloadRequest, directory: Path | None) -> WorkloadRequest:
    """Both sides should get the same load, so its files come from here if they are here."""
    if directory is None:
        return workload
    load = [_from_here(word) for word in workload.service.load]
    service = attrs.evolve(workload.service, load=load)
    return attrs.evolve(workload, directory=directory.absolute(), service=service)


def _from_here(word: str) -> str:
    return os.path.abspath(word) if os.path.isfile(word) else word


def _record(name: str, setup: _Setup, run: Run, outputs: Outputs) -> Sequence[PayloadOutcome]:
    log.info("== The %s recording", name)
    shadow = run.shadow or SideSpec()
    recording = attrs.evolve(
        setup.recording, shadow_jit_path=shadow.jit_path, shadow_jit_options=shadow.jit_options
    )
    request = CollectRequest(
        recording=recording,
        output=outputs.folder / f"{name}.mch",
        overwrite=True,  # `outputs` decides
        outputs=outputs,
        builds=setup.builds,
    )
    try:
        return collect(setup.workspace, request).written.payloads
    except SpmiError as error:
        error.message = f"in the {name} recording, {error.message}"
        raise


def _profile(setups: Sequence[_Setup], request: CompareRequest, outputs: Outputs) -> Path | None:
    """Of both builds, as a change can make a method hot that was not."""
    log.info("== The profile")
    file = outputs.folder / _PROFILE
    profiles = []
    for setup in setups:
        recording, settings = setup.recording, setup.collector.settings
        workload = recording.workload
        if not workload.names_something:
            workload = attrs.evolve(workload, payloads=[DEFAULT_SET])
        named = {field.name: getattr(workload, field.name) for field in attrs.fields(Named)}
        job = Job(**named, jit_options=settings, timeout=recording.timeout)
        with session(setup.workspace.engine, job, "profile", setup.builds) as running:
            payloads = list(running.payloads)
            try:
                taken = sampling.record(running, payloads, request.sampler, must_be_sound=True)
            except sampling.WrongMarksError as error:
                cause, cure = error.message, error.hint
                log.warning("%s, so the changes are not ranked by heat. %s", cause, cure)
                return None
            profiles.append((file, taken))
    sampling.write_forms(pprof.merge(profiles), outputs, file, running.name)
    return file
