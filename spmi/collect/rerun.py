"""The flags that record a workload again, from any folder. A manifest keeps them, for advice."""

import os
from collections.abc import Sequence
from pathlib import Path

from spmi.collect.request import Recording
from spmi.engines.request import EngineRequest
from spmi.mch.manifest import Rerun
from spmi.support.console import command_line
from spmi.support.defaults import DEFAULT_TYPE
from spmi.workloads.request import WorkloadRequest
from spmi.workloads.service import without_query


def rerun_of(request: Recording, engine: EngineRequest) -> Rerun | None:
    """None if that takes what can be a secret: an argument other than a file, or a query."""
    workload = request.workload
    if workload.driver_file or request.only_assemblies:  # `collect` has no flag for either
        return None
    if (ready := workload.service.ready) and without_query(ready) != ready:
        return None
    arguments = workload.command if workload.project else workload.command[1:]
    if workload.directory or not all(map(os.path.isfile, [*arguments, *workload.service.load[1:]])):
        return None
    flags = _workload_flags(workload)
    flags += _given("-dotnet", engine.dotnet)
    flags += _given("-runtime", engine.runtime)
    flags += _given("-timeout", request.timeout)
    flags += _given("-max_failed_percent", request.max_failed_percent)
    if request.allow_partial:
        flags.append("--allow_partial")
    if request.heat:
        flags.append("--heat")
    if request.repeats_optimizations:
        flags += ["-jitoption", "JitOptRepeat=*"]
    if workload.command:
        flags += ["--", *_from_anywhere(workload.command, has_program=not workload.project)]
    return Rerun(
        collection_type=_name_or_file(request.collection_type or DEFAULT_TYPE),
        flags=flags,
        has_named_jit=request.jit_path is not None,
    )


def _workload_flags(workload: WorkloadRequest) -> list[str]:
    assemblies, service = workload.assemblies, workload.service
    return [
        *_each("-payload", [_name_or_file(name) for name in workload.payloads]),
        *_each("-expect_exit", workload.exit_codes),
        *_given("-project", workload.project),
        *_given("-ready", service.ready),
        *_given("-load", command_line(*_from_anywhere(service.load)) or None),
        *_given("-duration", service.duration),
        *_given("-benchmark_project", workload.benchmark_project),
        *_given("-performance_directory", workload.performance_directory),
        *_each("-benchmark_filter", workload.benchmark_filter),
        *_each("-assemblies", assemblies.paths),
        *_each("-exclude", assemblies.exclude),
        *_each("-pmi_path", assemblies.probe),
        *_given("-pmi_location", assemblies.pmi_location),
    ]


def _from_anywhere(command: Sequence[str], *, has_program: bool = True) -> list[str]:
    words = [_absolute(word) for word in command]
    if command and has_program and os.path.basename(command[0]) == command[0]:
        words[0] = command[0]  # it is on the PATH
    return words


def _each(flag: str, values: Sequence[object]) -> list[str]:
    return [word for value in values for word in _given(flag, value)]


def _given(flag: str, value: object) -> list[str]:
    if value is None:
        return []
    return [flag, str(value.absolute() if isinstance(value, Path) else value)]


def _name_or_file(text: str) -> str:
    return _absolute(text) if os.path.isfile(text) else text


def _absolute(path: str) -> str:
    return str(Path(path).absolute())
