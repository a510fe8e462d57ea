"""Samples a workload's stacks, with the loader's sampler, EventPipe or perf."""

import functools
from collections.abc import Iterator
from pathlib import Path

import attrs

from spmi.dotnet.installation import version_order
from spmi.engines.options import NO_PRECOMPILED_CODE
from spmi.profiles import flamegraph, pprof, stacks
from spmi.profiles.pprof import Profile
from spmi.profiles.pprof_file import write_pprof
from spmi.profiles.running import Session
from spmi.sampling import perf, traces
from spmi.sampling.log import read_logs
from spmi.sampling.samplers import find_sampler, has_hardly_any_running, loader_variables
from spmi.support.console import count, log
from spmi.support.defaults import DEFAULT_SAMPLER
from spmi.support.errors import SpmiError
from spmi.support.outputs import Outputs
from spmi.support.processes import Command
from spmi.workloads.payload import Payload

# Without these, perf shows JIT code as offsets, precompiled code as unknown, and each tier apart.
_FOR_PERF = {
    "PerfMapEnabled": "3",
    "EnableWriteXorExecute": "0",
    "PerfMapShowOptimizationTiers": "0",
    **NO_PRECOMPILED_CODE,
}
_FLAGS_RIGHTLY = "10.0.12"  # the earliest runtime since .NET 8 that is known to


def record(
    session: Session,
    payloads: list[Payload],
    sampler: str = DEFAULT_SAMPLER,
    *,
    shows_values: bool = False,
) -> Profile:
    find_sampler(sampler)
    if sampler == DEFAULT_SAMPLER and not session.recorder.has_sampler:
        log.warning("the built-in engine is unavailable here, so EventPipe takes the samples")
        sampler = "eventpipe"
    sample = {DEFAULT_SAMPLER: _builtin, "eventpipe": _eventpipe, "perf": _perf}[sampler]
    profiles = []
    for payload in payloads:
        sampled = sample(session, payload, shows_values)
        profiles += [(Path(payload.name), profile) for profile in sampled]
    merged = pprof.merge(profiles) if profiles else None
    if merged is None or not merged.folded(0):
        raise SpmiError(
            "no sample was taken of running code", "Profile a .NET program that runs for longer."
        )
    return merged


def _builtin(session: Session, payload: Payload, shows_values: bool) -> Iterator[Profile]:
    """EventPipe takes no sample here. It only says where each method lies."""
    folder = session.new_folder()

    def with_sampler(command: Command) -> Command:
        environment = session.recorder.with_sampler(folder, command.environment)
        return attrs.evolve(command, environment=environment | loader_variables(folder, "stacks"))

    session.profile(payload, traces.settings(folder, traces.METHODS), folder, with_sampler)
    for process in read_logs(folder):
        for reason in process.gaps:
            log.warning(
                "%s was not sampled in full, as %s. Try -sampler eventpipe.", payload.name, reason
            )
        trace = traces.read_trace(traces.trace_file(folder, process.pid), may_be_cut=True)
        yield stacks.of_log(process, trace, shows_values)


def _eventpipe(session: Session, payload: Payload, shows_values: bool) -> Iterator[Profile]:
    folder = session.new_folder()
    session.profile(payload, traces.settings(folder, traces.SAMPLES), folder)
    files = sorted(folder.glob("*.nettrace"))
    taken = [traces.read_trace(file, may_be_cut=True) for file in files]
    _check_the_runtimes_flags(session.runtime.version, taken)
    return (stacks.of_trace(trace, shows_values) for trace in taken)


def _check_the_runtimes_flags(version: str, taken: list[traces.Trace]) -> None:
    is_suspect = version_order("9") <= version_order(version) < version_order(_FLAGS_RIGHTLY)
    if not (is_suspect and has_hardly_any_running(*taken)):
        return
    running = sum(len(trace.running) for trace in taken)
    elsewhere = sum(len(trace.elsewhere) for trace in taken)
    problem = (
        f".NET {version} marked {elsewhere:,} of {count(running + elsewhere, 'sample')} as outside "
        "managed code. Unless the program only waited, that is a fault of this runtime"
    )
    cure = f"Leave out -sampler, or use .NET {_FLAGS_RIGHTLY} or later."
    if not running:
        raise SpmiError(problem, cure)
    log.warning("%s. %s", problem, cure)


def _perf(session: Session, payload: Payload, shows_values: bool) -> Iterator[Profile]:
    folder = session.new_folder()
    data = folder / "perf.data"
    try:
        under_perf = functools.partial(perf.sampled, data=data, with_stacks=True)
        session.profile(payload, _FOR_PERF, folder, under_perf)
        taken = list(perf.read_samples(data, "Leave out -sampler, to sample without perf."))
    finally:
        for process in folder.glob("*.process"):  # the runtime and perf both insist on this folder
            for name in ("perf", "perfinfo"):
                Path("/tmp", f"{name}-{process.stem}.map").unlink(missing_ok=True)
    yield stacks.of_perf(taken, shows_values)


def form_files(path: Path) -> dict[str, Path]:
    """`path` is for pprof, and beside it come folded stacks and a flame graph."""
    path = path.absolute()
    stem = path.name.removesuffix(".gz").removesuffix(".pb").removesuffix(".pprof")
    folded, svg = path.with_name(f"{stem}.folded"), path.with_name(f"{stem}.svg")
    return {"pprof": path, "folded": folded, "svg": svg}


def write_forms(profile: Profile, outputs: Outputs, path: Path, title: str) -> dict[str, str]:
    folded = profile.folded(0)
    files = form_files(path)
    write_pprof(outputs.reserve(files["pprof"]), profile)
    outputs.write(files["folded"], flamegraph.folded_text(folded))
    outputs.write(files["svg"], flamegraph.svg(folded, f"{title}: {folded.total():,} samples"))
    return {form: str(file) for form, file in files.items()}
