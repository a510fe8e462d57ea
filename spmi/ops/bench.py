"""`bench`: time payloads, and compare them with a baseline."""

import contextlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.ops.result import Result
from spmi.ops.workspace import Workspace
from spmi.profiles import bench, sampling
from spmi.profiles.bench import FORMAT_VERSION, Results
from spmi.profiles.running import Job, Session, session
from spmi.support import records
from spmi.support.console import some, split_command
from spmi.support.errors import SpmiError, UsageError
from spmi.support.outputs import Outputs, output_files, output_folder
from spmi.workloads.logs import log_label

_REPORT = "bench.md"


@attrs.frozen(kw_only=True)
class BenchRequest:
    job: Job
    runs: int
    warmup: int
    threshold: float
    cpus: str | None = None
    prepare: str = ""
    restore: str = ""
    save: Path | None = None
    baseline: Path | None = None
    fail_on_regression: bool = False
    flame_graphs: bool = False
    output_dir: Path | None = None
    overwrite: bool = False


@attrs.frozen(kw_only=True)
class Timings(Result):
    payloads: Sequence[bench.Timing]
    flame_graphs: Mapping[str, str]
    markdown: Path


def run_benchmarks(workspace: Workspace, request: BenchRequest) -> Timings:
    folder = request.output_dir or workspace.cache.new_folder("reports", "bench")
    with contextlib.ExitStack() as stack:
        outputs = stack.enter_context(output_folder(folder, "bench", overwrite=request.overwrite))
        outputs.check([outputs.folder / _REPORT])
        saving = None
        if request.save:
            baseline = output_files([request.save], "bench", overwrite=request.overwrite)
            saving = stack.enter_context(baseline)
        return _run_benchmarks(workspace, request, outputs, saving)


def _run_benchmarks(
    workspace: Workspace, request: BenchRequest, outputs: Outputs, saving: Outputs | None
) -> Timings:
    before = None
    if file := request.baseline:
        hint = "Make one with -save."
        before = records.from_json(Results, file.read_bytes(), FORMAT_VERSION, str(file), hint)
    cpus = _cpus(request.cpus)
    with session(workspace.on_stock_runtime().engine, request.job, "bench") as running:
        if servers := [each.name for each in running.payloads if each.service.is_given]:
            raise UsageError(
                f"{some(servers)} runs until it is stopped, so its time would say nothing",
                "Time a payload that ends by itself.",
            )
        profiles = _profile_files(running, outputs) if request.flame_graphs else []
        if before:
            bench.check_conditions(before, bench.conditions(running, cpus))
        with bench.hooks(_words(request.prepare), _words(request.restore)):
            results = bench.measure(running, cpus, request.runs, request.warmup)
        if saving and request.save:
            saving.write(request.save.absolute(), records.to_json(results, FORMAT_VERSION))
        graphs = _flame_graphs(running, outputs, profiles)
    if before:
        bench.check_conditions(before, results.conditions)
    compared = list(bench.compare(results, before, request.threshold))
    report = outputs.folder / _REPORT
    outputs.write(report, bench.markdown(compared, results, graphs))
    failure = _failure(request, compared)
    return Timings(payloads=compared, flame_graphs=graphs, markdown=report, failure=failure)


def _failure(request: BenchRequest, compared: Sequence[bench.Timing]) -> SpmiError | None:
    if request.baseline and not any(each.change for each in compared):
        return SpmiError(
            "nothing compared: the baseline has none of these payloads", "Check -baseline."
        )
    changes = {each.name: each.change for each in compared if each.significant and each.change}
    slower = [name for name, change in changes.items() if change.percent > 0]
    if slower and request.fail_on_regression:
        return SpmiError(f"slower: {some(slower)}", "See the report.")
    return None


def _profile_files(running: Session, outputs: Outputs) -> list[Path]:
    """One for each payload."""
    labels = (log_label(number, payload.name) for number, payload in enumerate(running.payloads))
    paths = [outputs.folder / f"{label}.pprof" for label in labels]
    outputs.check(file for path in paths for file in sampling.form_files(path).values())
    return paths


def _flame_graphs(running: Session, outputs: Outputs, paths: Sequence[Path]) -> dict[str, str]:
    graphs = {}
    for payload, path in zip(running.payloads, paths, strict=False):
        profile = sampling.record(running, [payload])
        graphs[payload.name] = sampling.write_forms(profile, outputs, path, payload.name)["svg"]
    return graphs


def _words(text: str) -> list[str]:
    try:
        return split_command(text)
    except ValueError as error:
        raise UsageError(f"a hook is malformed: {error}", "Quote it as for a shell.") from None


def _cpus(text: str | None) -> list[int]:
    allowed: list[int] = []
    if sys.platform == "linux":
        allowed = sorted(os.sched_getaffinity(0))
    elif sys.platform == "win32":
        allowed = list(range(min(os.cpu_count() or 1, 64)))  # those of one processor group
    if text is None:
        return allowed[1:] or allowed
    matches = [
        re.fullmatch(r"\s*([0-9]{1,4})(?:-([0-9]{1,4}))?\s*", item) for item in text.split(",")
    ]
    chosen: set[int] = set()
    for match in filter(None, matches):
        chosen.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    if not (all(matches) and chosen and chosen <= set(allowed)):
        raise UsageError(
            f"cannot pin to the CPUs {text}",
            f"This process may use {some(map(str, allowed), 64) or 'no pinning'}.",
        )
    return sorted(chosen)
