"""`compare`: record a workload on both sides of a change, and diff the code."""

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from spmi.collect.request import Recording
from spmi.compare.builds import build_changes, keep_assemblies
from spmi.compare.heat import profile_of
from spmi.compare.sides import SideSpec, changed_values
from spmi.compare.strategy import SHADOWED, Run, changed_options, recorded_sides, runs_for
from spmi.compare.verdict import may_be_settled_by_a_control
from spmi.dotnet.builds import Builds
from spmi.dotnet.installation import version_order
from spmi.dotnet.releases import DEFAULT_SERIES, series_of
from spmi.dotnet.source_copy import Checkouts
from spmi.engines.options import shapes_tiering
from spmi.mch.collection import CollectionFile
from spmi.mch.companions import files_of
from spmi.mch.manifest import PayloadOutcome
from spmi.ops.diffs import AsmdiffsRequest, CodeReportRequest, Compared, asmdiffs
from spmi.ops.result import Result, plain
from spmi.ops.selection import ReplayLimits, Selection
from spmi.ops.side_recorder import SideRecorder
from spmi.ops.sides import ComparisonRequest
from spmi.ops.workspace import Workspace
from spmi.profiles.pprof_file import write_pprof
from spmi.report.files import report_files
from spmi.report.listing_files import ListingFiles
from spmi.sampling.samplers import find_sampler
from spmi.support.both import Both
from spmi.support.console import log, some
from spmi.support.errors import InputError, UsageError, suggest
from spmi.support.outputs import Outputs, output_folder
from spmi.workloads.payload import Payload
from spmi.workloads.programs import find_program

_CONTROL = "control"
_PROFILE = "cpu.pprof"
_UNTIERED = "To rule timing out, compare again with -collection_type run."


@attrs.frozen(kw_only=True)
class CompareRequest:
    recording: Recording  # what both sides share
    sides: Both[SideSpec]
    selection: Selection = attrs.Factory(Selection)  # it names no collection
    report: CodeReportRequest = attrs.Factory(CodeReportRequest)
    jit_only: bool = False
    no_heat: bool = False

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


@attrs.define
class _Recordings:
    recorders: Both[SideRecorder]
    runs: Mapping[str, Run]
    outputs: Outputs
    payloads: dict[str, Sequence[PayloadOutcome]] = attrs.Factory(dict)

    @property
    def files(self) -> dict[str, Path]:
        return {name: self._file(name) for name in self.payloads}

    @property
    def possible_files(self) -> list[Path]:
        names = [SHADOWED] if SHADOWED in self.runs else [*self.runs, _CONTROL]
        return list(map(self._file, names))

    def named(self, name: str) -> list[Path]:
        return [self._file(name)] if name in self.payloads else []

    def record_the_sides(self) -> None:
        if SHADOWED in self.runs:
            self.record(SHADOWED)
            return
        self.outputs.remove(files_of(self._file(_CONTROL)))
        if len({each.collector.runtime().version for each in self.recorders}) > 1:
            self._compile_everything("the two frameworks")
        collections = self._record_both()
        precompiled = build_changes(collections).precompiled
        if precompiled and "ReadyToRun" not in self.recorders.diff.collector.settings:
            self._compile_everything(some(precompiled))
            collections = self._record_both()
        keep_assemblies(collections, self.outputs)

    def record(self, name: str) -> None:
        side = "diff" if name == "diff" else "base"
        recorder, run = self.recorders.named()[side], self.runs.get(name) or self.runs[side]
        changed = changed_values(*(each.collector.settings for each in self.recorders))
        is_steady = name == _CONTROL or (name == "diff" and not any(map(shapes_tiering, changed)))
        steady_with = self._file("base") if is_steady else None
        self.payloads[name] = recorder.record(run, self._file(name), self.outputs, steady_with)

    def _record_both(self) -> Both[CollectionFile]:
        for name in self.runs:
            self.record(name)
        return Both("base", "diff").map(lambda name: CollectionFile.open(self._file(name)))

    def _compile_everything(self, differing: str) -> None:
        log.info("To compare the precompiled code of %s, the JIT compiles all code", differing)
        self.recorders = self.recorders.map(SideRecorder.without_precompiled_code)

    def _file(self, name: str) -> Path:
        return self.outputs.folder / f"{name}.mch"


def compare(workspace: Workspace, request: CompareRequest) -> ComparedRuns:
    _check(request, workspace.engine_request.runtime)
    workspace = _building_for_both(workspace.on_stock_runtime(), request.sides)
    base, diff = request.folders
    with (
        Builds(workspace.finder, checkouts=Checkouts(base, diff)) as base_builds,
        Builds(workspace.finder, checkouts=Checkouts(diff, base)) as diff_builds,
    ):
        key = secrets.token_bytes()
        shared = attrs.evolve(request.recording, inputs_key=key, heat=not request.no_heat)
        builds = Both(base_builds, base_builds if base == diff else diff_builds)
        recorders = (
            SideRecorder.of(workspace, shared, side, its_builds)
            for side, its_builds in zip(request.sides, builds, strict=True)
        )
        return _compare(request, Both(*recorders))


def _compare(request: CompareRequest, recorders: Both[SideRecorder]) -> ComparedRuns:
    runs, wanted = _runs(request, recorders), request.report
    workspace, recording = recorders.base.workspace, recorders.base.recording
    folder = wanted.output_dir or workspace.cache.new_folder("reports", "compare")
    with output_folder(folder, "compare", overwrite=wanted.overwrite) as outputs:
        recordings = _Recordings(recorders, runs, outputs)
        _check_outputs(outputs, request, recordings.possible_files)
        recordings.record_the_sides()
        profile = _write_profile(recordings, is_sampled=not request.no_heat)
        is_tiered = recorders.base.collector.kind.expect.tiering
        remedy = None if SHADOWED in runs else _UNTIERED if is_tiered else ""

        def diff_them() -> Compared:
            compared = ComparisonRequest(
                sides=recorded_sides(runs, recordings.files),
                selection=attrs.evolve(request.selection, mch_files=recordings.named(SHADOWED)),
                control_mch_files=recordings.named(_CONTROL),
                limits=ReplayLimits(workers=recording.workers),
            )
            diffs = AsmdiffsRequest(compared=compared, report=wanted)
            return asmdiffs(workspace, diffs, outputs, remedy)

        code = diff_them()
        if SHADOWED not in runs and may_be_settled_by_a_control(code.report):
            recordings.record(_CONTROL)
            code = diff_them()
    has_two_builds = any(pairing.has_two_builds for pairing in code.report.pairings)
    if request.folders.base != request.folders.diff and not has_two_builds:
        log.warning("both sides loaded the same assemblies")
    return ComparedRuns(
        code=code,
        recordings=recordings.files,
        profile=wanted.profile or profile,
        payloads=recordings.payloads,
        failure=code.failure,
    )


def _runs(request: CompareRequest, recorders: Both[SideRecorder]) -> dict[str, Run]:
    jits = recorders.map(lambda recorder: recorder.jit)
    usual = {**recorders.base.collector.kind.settings, **request.recording.jit_options}
    for name in changed_options(request.sides, usual):
        if not any(
            recorder.reads(name) for recorder in recorders
        ):  # two runs would come out the same
            raise UsageError(
                "neither the JIT nor the runtime of .NET "
                f"{recorders.diff.collector.runtime().version} reads the setting {name}",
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
    if folders and not (workload.names_benchmarks or workload.names_something):
        raise UsageError(
            "no workload is named to run in the two folders",
            "Pass -project PATH, -benchmark_project PATH, -payload FILE, or a command after --.",
        )
    if request.folders.base != request.folders.diff:
        _check_programs(request)
    if workload.service.ready and not (workload.service.load or workload.service.duration):
        log.warning("with no -load and no -duration, the server is stopped while it is starting")
    if request.jit_only and folders:
        raise UsageError("--jit_only cannot compare two builds", "Leave it out.")
    if request.recording.heat and request.no_heat:
        raise UsageError("--heat and --no_heat contradict each other", "Pass only one of them.")
    if not request.no_heat:
        find_sampler(request.recording.sampler)


def _check_outputs(outputs: Outputs, request: CompareRequest, collections: Sequence[Path]) -> None:
    paths = [file for collection in collections for file in files_of(collection)]
    paths += report_files("asmdiffs", outputs.folder).values()
    if not request.no_heat:
        paths.append(outputs.folder / _PROFILE)
    outputs.check(paths)
    ListingFiles(outputs).check(collections[0].stem)


def _check_programs(request: CompareRequest) -> None:
    """A path that leads to one file from both folders would give a false `same`."""
    workload = request.recording.workload
    base, diff = request.folders
    named = (workload.project, workload.benchmark_project, workload.performance_directory)
    paths = list(filter(None, named))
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


def _write_profile(recordings: _Recordings, *, is_sampled: bool) -> Path | None:
    """The sides' samples, for tools that read pprof."""
    outputs = recordings.outputs
    file = outputs.folder / _PROFILE
    if not is_sampled:
        outputs.remove([file])
        return None
    collections = {name: CollectionFile.open(path) for name, path in recordings.files.items()}
    write_pprof(outputs.reserve(file), profile_of(collections))
    return file
