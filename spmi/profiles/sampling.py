"""Samples a workload's stacks, through EventPipe or perf."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from spmi.dotnet.installation import version_order
from spmi.mch.names import frame_name
from spmi.profiles import flamegraph, nettrace, pprof
from spmi.profiles.pprof import Label, Profile, Stack
from spmi.profiles.pprof_file import write_pprof
from spmi.profiles.running import Session
from spmi.support.console import count, log
from spmi.support.errors import SpmiError, UnavailableError
from spmi.support.outputs import Outputs
from spmi.support.processes import run_tool
from spmi.support.quotes import quoted
from spmi.workloads.payload import Payload

# Without these, perf shows JIT code as offsets, precompiled code as unknown, and each tier apart.
_FOR_PERF = {
    "PerfMapEnabled": "3",
    "EnableWriteXorExecute": "0",
    "ReadyToRun": "0",
    "PerfMapShowOptimizationTiers": "0",
}
_MARKS_RIGHTLY = "10.0.12"  # the earliest runtime since .NET 8 that is known to
_SUSPECT_SHARE = 0.02
_PERF_RECORD = ("perf", "record", "-N", "-e", "cpu-clock", "-F997", "--call-graph", "fp")
_PERF_SCRIPT = ("perf", "script", "-F", "pid,tid,time,period,ip,sym")
_PERF_SAMPLE = re.compile(r"\s*\d+/(?P<thread>\d+)\s+(?P<time>[\d.]+):\s+(?P<period>\d+)")
_PERF_FRAME = re.compile(r"\s*[0-9a-f]+ (.*)")
_MANAGED = re.compile(r".*?\[[^\]]*\] (.+?)::([^(]+)\(.*")


class WrongMarksError(SpmiError):
    """The runtime has marked the samples wrongly."""


def record(
    session: Session,
    payloads: list[Payload],
    sampler: str,
    *,
    must_be_sound: bool = False,
    shows_values: bool = False,
) -> Profile:
    sample = _perf if sampler == "perf" else _eventpipe
    profiles = []
    for payload in payloads:
        sampled = sample(session, payload, shows_values)
        profiles += [(Path(payload.name), profile) for profile in sampled]
    if sampler != "perf":
        taken = [profile for _, profile in profiles]
        _check_the_runtimes_marks(session.runtime.version, taken, must_be_sound)
    merged = pprof.merge(profiles) if profiles else None
    if merged is None or not merged.folded(0):
        raise SpmiError(
            "no sample was taken of running code", "Profile a .NET program that runs for longer."
        )
    return merged


def _check_the_runtimes_marks(
    version: str, profiles: Sequence[Profile], must_be_sound: bool
) -> None:
    """Some runtimes mark all samples, or nearly all, as taken outside managed code."""
    if not version_order("9") <= version_order(version) < version_order(_MARKS_RIGHTLY):
        return
    running = sum(profile.folded(0).total() for profile in profiles)
    taken = sum(each.folded(1).total() // each.period for each in profiles if each.period)
    if running >= taken * _SUSPECT_SHARE:
        return
    problem = (
        f".NET {version} marked {taken - running:,} of {count(taken, 'sample')} as outside managed "
        "code. Unless the program only waited, that is a fault of this runtime"
    )
    cure = f"Pass -runtime {_MARKS_RIGHTLY}, or -sampler perf."
    if os.name == "nt":
        cure = f"Install .NET {_MARKS_RIGHTLY} or later, and pass -dotnet DIR."
    if must_be_sound or not running:
        raise WrongMarksError(problem, cure)
    log.warning("%s. %s", problem, cure)


def _eventpipe(session: Session, payload: Payload, shows_values: bool) -> Iterator[Profile]:
    folder = session.new_folder()
    settings = {
        "EnableEventPipe": "1",
        "EventPipeConfig": f"{nettrace.SAMPLER}:0:5",
        "EventPipeRundown": "1",
        "EventPipeOutputPath": str(folder / "{pid}.nettrace"),
    }
    session.profile(payload, settings, folder)
    return (nettrace.samples(path, shows_values) for path in sorted(folder.glob("*.nettrace")))


def _perf(session: Session, payload: Payload, shows_values: bool) -> Iterator[Profile]:
    if shutil.which("perf") is None:
        raise UnavailableError("perf is not installed", "Install it, or leave out -sampler.")
    folder = session.new_folder()
    data = str(folder / "perf.data")
    try:
        session.profile(payload, _FOR_PERF, folder, [*_PERF_RECORD, "-o", data, "--"])
        script = run_tool([*_PERF_SCRIPT, "-i", data], "read perf's samples", check=False)
    finally:
        for process in folder.glob("*.process"):  # the runtime and perf both insist on this folder
            for name in ("perf", "perfinfo"):
                Path("/tmp", f"{name}-{process.stem}.map").unlink(missing_ok=True)
    if not script.ending.succeeded:  # its input is temporary, so the command would be of no use
        printed = quoted(script.stderr.splitlines()[-20:])
        problem = f"cannot read perf's samples: perf script {script.ending.describe()}\n{printed}"
        raise SpmiError(problem.strip(), "Leave out -sampler, to sample without perf.")
    cpu_time = ("cpu", "nanoseconds")
    profile = Profile(types=[("samples", "count"), cpu_time], period_type=cpu_time)
    times = []
    for paragraph in script.stdout.split("\n\n"):
        header, _, frames = paragraph.partition("\n")
        if sample := _PERF_SAMPLE.match(header):
            symbols = (frame[1] for frame in map(_PERF_FRAME.match, frames.splitlines()) if frame)
            names = (_perf_name(symbol.strip(), shows_values) for symbol in symbols)
            thread = Label("thread id", number=int(sample["thread"]))
            profile.period = int(sample["period"])
            profile.add(Stack.of(names, thread), [1, profile.period])
            times.append(float(sample["time"]))
    profile.duration = round(1e9 * (max(times) - min(times))) if times else 0
    yield profile


def _perf_name(symbol: str, shows_values: bool) -> str:
    return _MANAGED.sub(lambda found: frame_name(found[1], found[2], shows_values), symbol)


def form_files(path: Path) -> dict[str, Path]:
    """`path` is for pprof, and beside it come folded stacks and a flame graph."""
    path = path.absolute()
    stem = path.name.removesuffix(".gz").removesuffix(".pb").removesuffix(".pprof")
    folded, svg = path.with_name(f"{stem}.folded"), path.with_name(f"{stem}.svg")
    return {"pprof": path, "folded": folded, "svg": svg}


def write_forms(profile: Profile, outputs: Outputs, path: Path, title: str) -> dict[str, str]:
    stacks = profile.folded(0)
    files = form_files(path)
    write_pprof(outputs.reserve(files["pprof"]), profile)
    outputs.write(files["folded"], flamegraph.folded_text(stacks))
    outputs.write(files["svg"], flamegraph.svg(stacks, f"{title}: {stacks.total():,} samples"))
    return {form: str(file) for form, file in files.items()}
