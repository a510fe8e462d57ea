"""A workload of `compare` that is compiled and not run: a library, a solution, or assemblies."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

import attrs

from spmi.collect.request import Recording
from spmi.collect.types import find_type
from spmi.compare.whole import affected
from spmi.dotnet.builds import ProjectCopy
from spmi.dotnet.images import has_method_bodies, name_and_ready_to_run
from spmi.dotnet.source_copy import is_solution
from spmi.executors.local import LocalExecutor, Runner
from spmi.ops.side_recorder import SideRecorder
from spmi.support.both import Both
from spmi.support.console import log, some
from spmi.support.defaults import DEFAULT_TYPE
from spmi.support.errors import InputError, UsageError
from spmi.workloads.assemblies import Assemblies
from spmi.workloads.libraries import BuiltAssemblies, built_assemblies, find_buildable
from spmi.workloads.request import WorkloadRequest

WHOLE_TYPE = "pmi"


def is_compiled_whole(recorder: SideRecorder) -> bool:
    workload = recorder.recording.workload
    if _compiles(recorder.recording) or workload.assemblies.paths:
        return True
    if not workload.project or workload.driver_file:
        return False
    with recorder.in_the_users_terms():
        return is_solution(_buildable(recorder)) or not _projects(recorder)[0].is_program


def whole_recorders(
    recorders: Both[SideRecorder], *, differ_only_in_builds: bool
) -> Both[SideRecorder]:
    """They compile what the difference can reach, and nothing else."""
    _check(recorders.diff.recording)
    sides = _built_at_once(recorders)
    reached = affected(sides.map(lambda side: side.all))
    own = {name for side in sides for name in side.own}
    if recorders.diff.recording.workload.assemblies.paths:
        reached &= own  # the others merely lie beside those
    names = reached if differ_only_in_builds else reached | own
    chosen = Both(*map(_chosen, recorders, sides, [names, names]))
    if not all(any(map(has_method_bodies, side.values())) for side in chosen):
        names |= own  # a report then still says that the code is the same
        chosen = Both(*map(_chosen, recorders, sides, [names, names]))
    if excluded := sorted(names & own - {name for side in chosen for name in side}):
        log.info("Leaving out by -exclude: %s", some(excluded))
    if skipped := sorted(own - names):
        log.info("Skipping what is equal and uses nothing that differs: %s", some(skipped))
    has_precompiled = any(
        name_and_ready_to_run(each)[1] for side in chosen for each in side.values()
    )
    return Both(
        *(
            _compiling(*each, has_precompiled=has_precompiled)
            for each in zip(recorders, sides, chosen, strict=True)
        )
    )


def _compiles(recording: Recording) -> bool:
    return find_type(recording.collection_type or DEFAULT_TYPE).driver == WHOLE_TYPE


def _check(recording: Recording) -> None:
    workload = recording.workload
    needs_a_run = (
        workload.payloads or workload.command or workload.service.is_given or workload.exit_codes
    )
    if needs_a_run or workload.driver_file or workload.names_benchmarks:
        raise UsageError(
            "a library, a solution and the type pmi are compiled whole, and nothing is run",
            "Leave out what is to run, or name a program's -project, or a -driver FILE.cs.",
        )
    if recording.collection_type != DEFAULT_TYPE and not _compiles(recording):
        raise UsageError(
            f"the type {recording.collection_type} needs something to run",
            "Name a program's -project, or a -driver FILE.cs that uses the library.",
        )
    if workload.project and workload.assemblies.paths:
        raise UsageError("-project and -assemblies both say what to compile", "Pass only one.")


def _built_at_once(recorders: Both[SideRecorder]) -> Both[BuiltAssemblies]:
    """A build leaves cores idle for much of its time."""
    workload = recorders.diff.recording.workload
    if workload.assemblies.paths:
        return recorders.map(_named_assemblies)
    series = recorders.map(lambda each: each.workspace.finder.runtime(with_sdk=True).series)

    def found(recorder: SideRecorder) -> list[ProjectCopy]:
        with recorder.in_the_users_terms():
            return _projects(recorder)

    projects = recorders.map(found)

    def build(side: int, _: Runner) -> BuiltAssemblies:
        with recorders[side].in_the_users_terms():
            return built_assemblies(projects[side], series[side])

    partitions = [[0, 1]] if recorders.base.builds is recorders.diff.builds else [[0], [1]]
    return Both(
        *LocalExecutor(min(2, recorders.diff.recording.workers.count)).run(partitions, build)
    )


def _buildable(recorder: SideRecorder) -> Path:
    return find_buildable(recorder.place.workplace / (recorder.recording.workload.project or ""))


def _projects(recorder: SideRecorder) -> list[ProjectCopy]:
    return recorder.builds.projects(_buildable(recorder), recorder.place.workplace)


def _named_assemblies(recorder: SideRecorder) -> BuiltAssemblies:
    paths = [
        recorder.place.workplace / each for each in recorder.recording.workload.assemblies.paths
    ]
    with recorder.in_the_users_terms():
        found = Assemblies(paths).managed()
        files = {name: file for name, file in found.items() if not _is_excluded(recorder, file)}
        if not files:
            raise InputError("-exclude leaves no assembly", "Check -assemblies and -exclude.")
        named = _by_file_name(files)
    if excluded := [name for name in found if name not in files]:
        log.info("Leaving out of the %s by -exclude: %s", recorder.name, some(excluded))
    folders = dict.fromkeys(file.parent for file in files.values())
    beside = {each.name: each for folder in folders for each in folder.glob("*.dll")}
    return BuiltAssemblies(named, beside | named)


def _by_file_name(files: Mapping[str, Path]) -> dict[str, Path]:
    """The sides are paired by that. Copies may share one, and so may files with no code."""
    chosen: dict[str, str] = {}
    for name, file in files.items():
        earlier = chosen.setdefault(file.name, name)
        if earlier == name or not has_method_bodies(file):
            continue
        if not has_method_bodies(files[earlier]):
            chosen[file.name] = name
        elif file.read_bytes() != files[earlier].read_bytes():
            raise InputError(
                f"{earlier} and {name} differ, and have one name",
                "Leave out one with -exclude, or compare their folders one by one.",
            )
    return {file_name: files[name] for file_name, name in chosen.items()}


def _is_excluded(recorder: SideRecorder, file: Path) -> bool:
    """By its path from the side's folder, as those above differ between the sides."""
    path = recorder.builds.original(file)
    with contextlib.suppress(ValueError):  # it is on another drive
        path = Path(os.path.relpath(path, recorder.place.workplace))
    return recorder.recording.workload.assemblies.is_excluded(path)


def _chosen(recorder: SideRecorder, side: BuiltAssemblies, names: set[str]) -> dict[str, Path]:
    files = {name: side.all[name] for name in sorted(names & side.all.keys())}
    return {name: file for name, file in files.items() if not _is_excluded(recorder, file)}


def _compiling(
    recorder: SideRecorder,
    side: BuiltAssemblies,
    chosen: Mapping[str, Path],
    *,
    has_precompiled: bool,
) -> SideRecorder:
    recording, given = recorder.recording, recorder.recording.workload.assemblies
    files = [file for file in chosen.values() if has_method_bodies(file)]
    if not files:
        if not chosen:
            raise InputError(f"-exclude leaves nothing of {some(side.own)}", "Exclude less.")
        raise InputError(
            f"there is no method to compile in {some(chosen)}",
            "Name a project or assemblies that have code.",
        )
    probe = [recorder.place.workplace / folder for folder in given.probe]
    probe += dict.fromkeys(file.parent for file in side.all.values())
    assemblies = attrs.evolve(given, paths=files, probe=probe, exclude=())
    # The program that asks for the compilations is then quick to start.
    usual = {} if has_precompiled or recording.disable_r2r else {"ReadyToRun": "1"}
    recording = attrs.evolve(
        recording,
        collection_type=recording.collection_type if _compiles(recording) else WHOLE_TYPE,
        workload=WorkloadRequest(assemblies=assemblies, directory=recording.workload.directory),
        jit_options={**usual, **recording.jit_options},
        only_assemblies=[name_and_ready_to_run(file)[0] for file in files],
        heat=False,
    )
    return attrs.evolve(recorder, recording=recording)
