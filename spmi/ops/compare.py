"""`compare`: record a workload on both sides of a change, and diff the code."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect.collector import Collector
from spmi.collect.request import Recording
from spmi.diff.listing_files import ListingFiles
from spmi.diff.report.files import report_files
from spmi.dotnet.builds import Builds
from spmi.dotnet.installation import version_order
from spmi.dotnet.releases import DEFAULT_SERIES, series_of
from spmi.dotnet.source_copy import Checkouts
from spmi.engines.options import has_no_effect, shapes_profiles
from spmi.engines.replay_types import Jit
from spmi.mch.companions import files_of
from spmi.mch.manifest import PayloadOutcome
from spmi.ops.collect import CollectRequest, collect
from spmi.ops.diffs import AsmdiffsRequest, ComparedCode, asmdiffs
from spmi.ops.result import INLINE, Result
from spmi.ops.selection import ReplayLimits
from spmi.ops.spread import Spread
from spmi.ops.workspace import Workspace
from spmi.profiles import pprof, sampling
from spmi.profiles.running import Job, session
from spmi.support.console import log, some
from spmi.support.errors import InputError, SpmiError, UsageError, suggest
from spmi.support.outputs import Outputs, output_folder
from spmi.support.records import pick
from spmi.workloads.bundled import DEFAULT_SET
from spmi.workloads.payload import Payload
from spmi.workloads.programs import find_program
from spmi.workloads.request import WorkloadRequest

DEFAULT_TYPE = "run"
_PROFILE = "cpu.pprof"
_UNTIERED = "To rule timing out, compare again with -collection_type run."


@attrs.frozen(kw_only=True)
class CompareRequest:
    recording: Recording  # what both sides share
    diffs: AsmdiffsRequest  # their JITs and runtimes, and the report; it names no collection
    base_dir: Path | None = None
    diff_dir: Path | None = None
    jit_only: bool = False
    heat: bool = False
    sampler: str = "eventpipe"


@attrs.frozen(kw_only=True)
class Comparison(Result):
    code: ComparedCode = attrs.field(metadata=INLINE)
    recordings: Mapping[str, Path]  # "base", "diff" and "control", or "shadowed"
    profile: Path | None
    payloads: Mapping[str, Sequence[PayloadOutcome]]  # by recording


@attrs.frozen(slots=False)
class _Run:
    """One way to record the workload."""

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


def compare(workspace: Workspace, request: CompareRequest) -> Comparison:
    _check(request, workspace.engine_request.runtime)
    workspace, sides = workspace.on_stock_runtime(), request.diffs
    workspace = _building_for_both(workspace, sides)
    with _builds(workspace, request) as (base_builds, diff_builds):
        base = _run(workspace, request, request.base_dir, sides.base_runtime, base_builds)
        base = _with_jit(base, sides.base_jit_path, sides.base_jit_options)
        diff = _run(workspace, request, request.diff_dir, sides.diff_runtime, diff_builds)
        diff = _with_jit(diff, sides.diff_jit_path, sides.diff_jit_options)
        return _compare(request, base, diff)


@contextlib.contextmanager
def _builds(workspace: Workspace, request: CompareRequest) -> Iterator[tuple[Builds, Builds]]:
    """The base's and the diff's. Sides that have one folder have one build."""
    base, diff = _folders(request)
    with (
        Builds(workspace.finder, checkouts=Checkouts(base, diff)) as base_builds,
        Builds(workspace.finder, checkouts=Checkouts(diff, base)) as diff_builds,
    ):
        yield base_builds, base_builds if base == diff else diff_builds


def _compare(request: CompareRequest, base: _Run, diff: _Run) -> Comparison:
    sides = request.diffs
    _check_settings(base, diff)
    runs = {"base": base, "diff": diff, "control": base}
    if _one_recording_will_do(request, base, diff):
        runs = {"shadowed": _shadowed(base, diff)}

    folder = sides.output_dir or base.workspace.cache.new_folder("reports", "compare")
    with output_folder(folder, "compare", overwrite=sides.overwrite) as outputs:
        files = {name: outputs.folder / f"{name}.mch" for name in runs}
        _check_outputs(outputs, request, list(files.values()))
        payloads = {name: _record(name, run, files[name], outputs) for name, run in runs.items()}
        profile = sides.profile
        if request.heat:
            profile = _profile([base] if "shadowed" in runs else [base, diff], request, outputs)
        diffs = attrs.evolve(_of_recordings(sides, runs, files), profile=profile)
        code = asmdiffs(base.workspace, diffs, outputs)
    has_two_builds = any(pairing.has_two_builds for pairing in code.compared.report.pairings)
    if _has_two_folders(request) and not has_two_builds:
        log.warning("the compared methods come from the same builds on both sides")
    return Comparison(
        code=code, recordings=files, profile=profile, payloads=payloads, failure=code.failure
    )


def _check(request: CompareRequest, runtime: str | None) -> None:
    sides = request.diffs
    folders = [folder for folder in (request.base_dir, request.diff_dir) if folder]
    jits = sides.base_jit_path or sides.diff_jit_path
    options = sides.base_jit_options or sides.diff_jit_options
    runtimes = sides.base_runtime or sides.diff_runtime
    if not (folders or jits or options or runtimes):
        raise UsageError(
            "nothing is said to differ",
            "Pass -base_dir and -diff_dir, -diff_runtime, -diff_jit_option or -diff_jit_path.",
        )
    if sides.base_runtime and sides.diff_runtime and runtime:
        raise UsageError(
            "-runtime would have no effect beside -base_runtime and -diff_runtime", "Leave it out."
        )
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is no folder", "Name the one that the workload runs in.")
    workload = request.recording.workload
    if folders and (workload.names_benchmarks or not workload.names_something):
        raise UsageError(
            "no workload is named to run in the two folders",
            "Pass -project PATH, -payload FILE, or a command after --.",
        )
    if _has_two_folders(request):
        _check_programs(request)
    if workload.service.ready and not (workload.service.load or workload.service.duration):
        log.warning("with no -load and no -duration, the server is stopped while it is starting")
    if request.jit_only and folders:
        raise UsageError("--jit_only cannot compare two builds", "Leave it out.")
    if request.heat and sides.profile:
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


def _folders(request: CompareRequest) -> list[Path]:
    return [(folder or Path()).resolve() for folder in (request.base_dir, request.diff_dir)]


def _has_two_folders(request: CompareRequest) -> bool:
    return len(set(_folders(request))) > 1


def _check_programs(request: CompareRequest) -> None:
    """A path that leads to one file from both folders would give a false `same`."""
    workload = request.recording.workload
    base, diff = _folders(request)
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


def _check_settings(base: _Run, diff: _Run) -> None:
    """Two runs would come out the same under a setting that nothing reads."""
    for name in _changed_options(base, diff):
        if not any(run.reads(name) for run in (base, diff)):
            raise UsageError(
                f"neither the JIT nor the runtime of .NET {diff.collector.runtime().version} "
                f"reads the setting {name}",
                f"{suggest(name, diff.jit.options or ())}`spmi doctor` lists the JIT's.",
            )


def _building_for_both(workspace: Workspace, sides: AsmdiffsRequest) -> Workspace:
    """Two runtimes are to get the same build of the bundled payloads, so that is for the older."""
    request = workspace.engine_request
    if not (sides.base_runtime or sides.diff_runtime):
        return workspace
    named = (sides.base_runtime, sides.diff_runtime)
    both = [series_of(version or request.runtime or DEFAULT_SERIES) for version in named]
    return workspace.with_engine(attrs.evolve(request, sdk_series=min(both, key=version_order)))


def _run(
    workspace: Workspace,
    request: CompareRequest,
    directory: Path | None,
    runtime: str | None,
    builds: Builds,
) -> _Run:
    if runtime:
        engine = attrs.evolve(workspace.engine_request, runtime=runtime, dotnet=None)
        workspace = workspace.with_engine(engine)
    recording = attrs.evolve(
        request.recording,
        collection_type=request.recording.collection_type or DEFAULT_TYPE,
        workload=_inside(request.recording.workload, directory),
    )
    return _Run(workspace, recording, builds)


def _inside(workload: WorkloadRequest, directory: Path | None) -> WorkloadRequest:
    """Both sides should get the same load, so its files come from here if they are here."""
    if directory is None:
        return workload
    load = [_from_here(word) for word in workload.service.load]
    service = attrs.evolve(workload.service, load=load)
    return attrs.evolve(workload, directory=directory.absolute(), service=service)


def _from_here(word: str) -> str:
    return os.path.abspath(word) if os.path.isfile(word) else word


def _with_jit(run: _Run, path: Path | None, options: Mapping[str, str]) -> _Run:
    jit_options = {**run.recording.jit_options, **options}
    recording = attrs.evolve(run.recording, jit_path=path, jit_options=jit_options)
    return attrs.evolve(run, recording=recording)


def _changed_options(base: _Run, diff: _Run) -> dict[str, str]:
    """The diff's value of each. An empty one stands for the default."""
    kind = base.recording.named_type()
    usual = kind.settings if kind else {}
    before, after = ({**usual, **run.recording.jit_options} for run in (base, diff))
    names = {**before, **after}
    return {name: after.get(name, "") for name in names if before.get(name) != after.get(name)}


def _one_recording_will_do(request: CompareRequest, base: _Run, diff: _Run) -> bool:
    sides = request.diffs
    if request.base_dir or request.diff_dir:
        return False
    if (sides.base_runtime or sides.diff_runtime) and not request.jit_only:
        return False
    base_jit, diff_jit = base.jit, diff.jit
    settings = [
        name
        for name in _changed_options(base, diff)
        if has_no_effect(diff_jit, name) or shapes_profiles(name)
    ]
    if settings:
        log.info("Only a run of its own can show the effect of %s", some(settings))
    if request.jit_only and base_jit.guid != diff_jit.guid:
        log.warning("--jit_only has no effect, as each of these JITs needs its own runtime")
    return base_jit.guid == diff_jit.guid and not settings


def _shadowed(base: _Run, diff: _Run) -> _Run:
    recording = attrs.evolve(
        base.recording,
        shadow_jit_path=diff.jit.path,
        shadow_jit_options=_changed_options(base, diff),
    )
    return attrs.evolve(base, recording=recording)


def _record(name: str, run: _Run, file: Path, outputs: Outputs) -> Sequence[PayloadOutcome]:
    log.info("== The %s recording", name)
    request = CollectRequest(
        recording=run.recording, output=file, overwrite=True, outputs=outputs, builds=run.builds
    )
    try:
        return collect(run.workspace, request).written.payloads
    except SpmiError as error:
        error.message = f"in the {name} recording, {error.message}"
        raise


def _profile(runs: Sequence[_Run], request: CompareRequest, outputs: Outputs) -> Path | None:
    """Of both builds, as a change can make a method hot that was not."""
    log.info("== The profile")
    file = outputs.folder / _PROFILE
    profiles = []
    for run in runs:
        recording, settings = run.recording, run.collector.settings
        workload = recording.workload
        if not workload.names_something:
            workload = attrs.evolve(workload, payloads=[DEFAULT_SET])
        job = attrs.evolve(pick(Job, workload, recording), jit_options=settings)
        with session(run.workspace.engine, job, "profile", run.builds) as running:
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


def _of_recordings(
    sides: AsmdiffsRequest, runs: Mapping[str, _Run], files: Mapping[str, Path]
) -> AsmdiffsRequest:
    """What each side differs in is in its recording by now."""
    request = attrs.evolve(
        sides,
        base_runtime=None,
        diff_runtime=None,
        base_jit_path=None,
        diff_jit_path=None,
        jit_options={},
        base_jit_options={},
        diff_jit_options={},
        spread=Spread(),
        limits=ReplayLimits(workers=sides.limits.workers),
    )
    if shadowed := runs.get("shadowed"):
        return attrs.evolve(
            request,
            selection=attrs.evolve(sides.selection, mch_files=[files["shadowed"]]),
            base_jit_path=shadowed.jit.path,
            diff_jit_path=shadowed.recording.shadow_jit_path,
            diff_jit_options=shadowed.recording.shadow_jit_options,
        )
    kind = runs["base"].recording.named_type()
    return attrs.evolve(
        request,
        base_mch_files=[files["base"]],
        diff_mch_files=[files["diff"]],
        control_mch_files=[files["control"]],
        remedy=_UNTIERED if kind and kind.expect.tiering else "",
    )
