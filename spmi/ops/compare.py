"""`compare`: record a workload on both sides of a change, and diff the code."""

import contextlib
import itertools
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from spmi.collect.request import Recording
from spmi.compare.as_profile import profile_of
from spmi.compare.builds import build_changes
from spmi.compare.model import Subject
from spmi.compare.sides import SideSpec, changed_values
from spmi.compare.strategy import SHADOWED, Run, changed_options, recorded_sides, runs_for
from spmi.compare.subject import side_words
from spmi.compare.verdict import may_be_settled_by_a_control
from spmi.dotnet.assembly_files import file_pairs, files_to_keep, keep_files
from spmi.dotnet.builds import Builds
from spmi.dotnet.installation import version_order
from spmi.dotnet.releases import DEFAULT_SERIES, series_of
from spmi.dotnet.source_copy import SideFolders
from spmi.engines.options import shapes_tiering
from spmi.mch.collection import CollectionFile
from spmi.mch.companions import files_of
from spmi.mch.manifest import PayloadOutcome
from spmi.ops.diffs import AsmdiffsRequest, CodeReportRequest, Compared, OfCompare, asmdiffs
from spmi.ops.result import Result, plain
from spmi.ops.selection import ReplayLimits, Selection
from spmi.ops.side_places import SidePlace, at_a_project, side_places
from spmi.ops.side_recorder import SideRecorder
from spmi.ops.sides import ComparisonRequest
from spmi.ops.whole import WHOLE_TYPE, is_compiled_whole, whole_recorders
from spmi.ops.workspace import Workspace
from spmi.profiles.pprof_file import write_pprof
from spmi.report.files import report_files
from spmi.report.listing_files import ListingFiles
from spmi.sampling.samplers import find_sampler
from spmi.support.both import Both
from spmi.support.console import log, some
from spmi.support.errors import InputError, UsageError, suggest
from spmi.support.locations import Cache
from spmi.support.outputs import Outputs, output_folder
from spmi.workloads.payload import Payload
from spmi.workloads.programs import find_program
from spmi.workloads.request import WorkloadRequest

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
    collections: dict[str, CollectionFile] = attrs.Factory(dict)

    @property
    def files(self) -> dict[str, Path]:
        return {name: self._file(name) for name in self.collections}

    @property
    def payloads(self) -> dict[str, Sequence[PayloadOutcome]]:
        manifests = {name: each.manifest for name, each in self.collections.items()}
        return {name: each.payloads for name, each in manifests.items() if each}

    @property
    def possible_files(self) -> list[Path]:
        names = [SHADOWED] if SHADOWED in self.runs else [*self.runs, _CONTROL]
        return list(map(self._file, names))

    def named(self, name: str) -> list[Path]:
        return [self._file(name)] if name in self.collections else []

    def record_the_sides(self) -> None:
        if SHADOWED in self.runs:
            self.record(SHADOWED)
            root = self.recorders.base.place.root
            keep_files(files_to_keep(self.collections[SHADOWED], root, ()), self.outputs)
            return
        self.outputs.remove(files_of(self._file(_CONTROL)))
        versions = self.recorders.map(lambda each: each.collector.runtime().version)
        if versions.base != versions.diff and self._has_runs:
            self._compile_everything("the two frameworks")
        collections = self._record_both()
        precompiled = build_changes(collections).precompiled
        is_set = "ReadyToRun" in self.recorders.diff.collector.settings
        if precompiled and self._has_runs and not is_set:
            self._compile_everything(some(precompiled))
            collections = self._record_both()
        self._keep_assemblies(collections)

    def record(self, name: str) -> None:
        side = "diff" if name == "diff" else "base"
        recorder, run = self.recorders.named()[side], self.runs.get(name) or self.runs[side]
        changed = changed_values(*(each.collector.settings for each in self.recorders))
        is_steady = name == _CONTROL or (name == "diff" and not any(map(shapes_tiering, changed)))
        steady_with = self._file("base") if is_steady and self._has_runs else None
        self.collections[name] = recorder.record(run, self._file(name), self.outputs, steady_with)

    @property
    def _has_runs(self) -> bool:
        return not self.recorders.diff.recording.only_assemblies

    def _record_both(self) -> Both[CollectionFile]:
        for name in self.runs:
            self.record(name)
        return Both(self.collections["base"], self.collections["diff"])

    def _keep_assemblies(self, collections: Both[CollectionFile]) -> None:
        """A second look needs them when the builds are gone."""
        pairs = file_pairs(collections)
        differing = {file for pair in (pairs.differing if pairs else ()) for file in pair}
        sides = zip(collections, self.recorders, strict=True)
        files = (files_to_keep(each, own.place.root, differing) for each, own in sides)
        keep_files(itertools.chain(*files), self.outputs)

    def _compile_everything(self, differing: str) -> None:
        log.info("To compare the precompiled code of %s, the JIT compiles all code", differing)
        self.recorders = self.recorders.map(SideRecorder.without_precompiled_code)

    def _file(self, name: str) -> Path:
        return self.outputs.folder / f"{name}.mch"


def compare(workspace: Workspace, request: CompareRequest) -> ComparedRuns:
    _check(request, workspace.engine_request.runtime)
    workspace = _building_for_both(workspace.on_stock_runtime(), request.sides)
    with contextlib.ExitStack() as stack:
        is_fresh = request.recording.fresh
        places = stack.enter_context(side_places(request.sides, workspace.cache, is_fresh=is_fresh))
        workload = request.recording.workload
        if workload.is_empty or (workload.driver_file and not workload.project):
            places = at_a_project(places)
        shared = _shared_recording(workspace, request, places)
        roots = places.map(lambda place: place.root)
        base, diff = (
            stack.enter_context(Builds(workspace.finder, sides=pair, shelf=place.shelf))
            for place, pair in zip(
                places, (SideFolders(*roots), SideFolders(*roots[::-1])), strict=True
            )
        )
        builds = Both(base, base if roots.base == roots.diff else diff)
        recorders = Both(
            *(
                SideRecorder(name, workspace, shared, place, own).as_asked(side)
                for (name, side), place, own in zip(
                    request.sides.named().items(), places, builds, strict=True
                )
            )
        )
        if is_compiled_whole(recorders.diff):
            has_more = any(
                each.runtime or each.jit_path or each.jit_options for each in request.sides
            )
            recorders = whole_recorders(recorders, differ_only_in_builds=not has_more)
        return _compare(request, recorders)


def _shared_recording(
    workspace: Workspace, request: CompareRequest, places: Both[SidePlace]
) -> Recording:
    """With two builds and no workload, that is the project or solution there, compiled whole."""
    recording, workload = request.recording, request.recording.workload
    has_two_places = places.base.workplace != places.diff.workplace
    if has_two_places:
        _check_programs(workload, places.map(lambda place: place.workplace))
    if request.jit_only and has_two_places:
        raise UsageError("--jit_only cannot compare two builds", "Leave it out.")
    is_unnamed = workload.is_empty and any(place.directory for place in places)
    if is_unnamed or (workload.driver_file and not workload.project):
        workload = attrs.evolve(workload, project=Path())
    if is_unnamed and not workload.driver_file and recording.collection_type is None:
        recording = attrs.evolve(recording, collection_type=WHOLE_TYPE)
    key = _lasting_key(workspace.cache) if places.base.shelf else secrets.token_bytes()
    return attrs.evolve(recording, workload=workload, inputs_key=key, heat=not request.no_heat)


def _lasting_key(cache: Cache) -> bytes:
    """A recording that is kept must share it with those of later runs."""

    def make(folder: Path) -> None:
        folder.chmod(0o700)
        (folder / "key").write_bytes(secrets.token_bytes())

    return (cache.build_once(cache.root / "revisions" / "key", make) / "key").read_bytes()


def _subject(sides: Both[SideSpec], recorders: Both[SideRecorder]) -> Subject:
    """It has no argument of a command, as that can be a secret."""
    versions = recorders.map(lambda recorder: recorder.collector.runtime().version)
    has_one_version = versions.base == versions.diff
    base, diff = (
        side_words(
            recorder.place.label,
            None if has_one_version and recorder.place.label else version,
            side.jit_path,
            side.jit_options,
        )
        for side, recorder, version in zip(sides, recorders, versions, strict=True)
    )
    collector = recorders.diff.collector
    workload = f"{collector.source.name}, run under the type {collector.kind.name}"
    if only := collector.request.only_assemblies:
        workload = f"{some(only)}, compiled whole and not run"
    runtime = f", on .NET {versions.diff}" if has_one_version and recorders.diff.place.label else ""
    return Subject(base=base, diff=diff, workload=workload + runtime)


def _compare(request: CompareRequest, recorders: Both[SideRecorder]) -> ComparedRuns:
    runs, wanted = _runs(request, recorders), request.report
    workspace, recording = recorders.base.workspace, recorders.base.recording
    folder = wanted.output_dir or workspace.cache.new_folder("reports", "compare")
    with output_folder(folder, "compare", overwrite=wanted.overwrite) as outputs:
        recordings = _Recordings(recorders, runs, outputs)
        _check_outputs(outputs, request, recordings.possible_files)
        recordings.record_the_sides()
        profile = _write_profile(recordings, is_sampled=recording.heat)
        is_tiered = recorders.base.collector.kind.expect.tiering
        remedy = None if SHADOWED in runs else _UNTIERED if is_tiered else ""
        subject = _subject(request.sides, recorders)
        own = OfCompare(outputs=outputs, subject=subject, last_remedy=remedy)

        def diff_them() -> Compared:
            compared = ComparisonRequest(
                sides=recorded_sides(runs, recordings.files),
                selection=attrs.evolve(request.selection, mch_files=recordings.named(SHADOWED)),
                control_mch_files=recordings.named(_CONTROL),
                limits=ReplayLimits(workers=recording.workers),
            )
            diffs = AsmdiffsRequest(compared=compared, report=wanted)
            return asmdiffs(workspace, diffs, own)

        code = diff_them()
        if SHADOWED not in runs and may_be_settled_by_a_control(code.report):
            recordings.record(_CONTROL)
            code = diff_them()
    has_two_builds = any(pairing.has_two_builds for pairing in code.report.pairings)
    has_two_places = recorders.base.place.workplace != recorders.diff.place.workplace
    if has_two_places and not (has_two_builds or recording.only_assemblies):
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
    has_folders = any(recorder.place.directory for recorder in recorders)
    has_runtimes = any(side.runtime for side in request.sides) and not request.jit_only
    return runs_for(request.sides, jits, usual, is_one_program=not (has_folders or has_runtimes))


def _check(request: CompareRequest, runtime: str | None) -> None:
    if runtime and all(side.runtime for side in request.sides):
        raise UsageError(
            "-runtime would have no effect beside -base_runtime and -diff_runtime", "Leave it out."
        )
    workload = request.recording.workload
    if workload.driver_file and not workload.driver_file.is_file():
        raise InputError(f"there is no driver at {workload.driver_file}", "Name one C# file.")
    if workload.driver_file and (workload.payloads or workload.names_benchmarks):
        raise UsageError("-driver is the whole workload", "Leave out the payloads and benchmarks.")
    if workload.service.ready and not (workload.service.load or workload.service.duration):
        log.warning("with no -load and no -duration, the server is stopped while it is starting")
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


def _check_programs(workload: WorkloadRequest, folders: Both[Path]) -> None:
    """A path that leads to one file from both folders would give a false `same`."""
    base, diff = folders
    named = (workload.project, workload.benchmark_project, workload.performance_directory)
    paths = [*filter(None, named), *workload.assemblies.paths]
    paths += [Path(name) for name in workload.payloads if (base / name).is_file()]
    if workload.command and not (workload.project or workload.driver_file):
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
    write_pprof(outputs.reserve(file), profile_of(recordings.collections))
    return file
