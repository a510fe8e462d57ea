"""`collect` from end to end: a runtime, the payloads, their recordings, a collection."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect.clean import Cleaner
from spmi.collect.finish import Finished, Target, finish
from spmi.collect.record import PayloadRun, Recorder, check_settings, workload_environment
from spmi.collect.workload import Workload
from spmi.console import count, log, percent, some
from spmi.dotnet.finder import Finder
from spmi.engines.core_root.layout import CoreRoot
from spmi.engines.interface import Engine, Jit
from spmi.errors import SpmiError
from spmi.files import scratch_directory
from spmi.locations import plain_folder
from spmi.mch.manifest import CollectionType, Provenance, RecordingJit
from spmi.processes import cpu_count


class PayloadError(SpmiError):
    """More payloads failed than the user allows."""


@attrs.frozen(kw_only=True)
class Request:
    collection_type: CollectionType
    workload: Workload
    finder: Finder
    engine: Engine
    core_root: CoreRoot | None = None
    target: Target
    partition_count: int | None = None
    timeout: float | None = None
    disable_r2r: bool = False
    jit_path: Path | None = None
    jit_options: Mapping[str, str] = attrs.Factory(dict)
    implied_options: Mapping[str, str] = attrs.Factory(dict)
    workers: int = attrs.Factory(cpu_count)
    keep_recordings: bool = False
    max_failed_percent: float | None = None
    max_dropped_percent: float = 1.0
    temp_dir: Path | None = None
    log_dir: Path | None = None

    @property
    def user_settings(self) -> dict[str, str]:
        return {**({"ReadyToRun": "0"} if self.disable_r2r else {}), **self.jit_options}


@attrs.frozen
class Collected:
    finished: Finished
    logs: Path


def collect(request: Request) -> Collected:
    request.target.check()
    engine = request.engine
    runtime = request.core_root or request.finder.runtime(with_sdk=request.workload.needs_sdk)
    log.info(
        "Using %s %s",
        f".NET {runtime.version} in" if runtime.version else "the Core_Root",
        runtime.root,
    )
    jit = engine.jit(request.jit_path)
    for used in {jit.path: jit, runtime.jit: engine.jit()}.values() if request.jit_path else [jit]:
        engine.check_recording(used)
    settings = {**request.collection_type.settings, **request.user_settings}
    check_settings(runtime, jit, settings)

    cache = request.finder.cache
    with contextlib.ExitStack() as stack:
        parent = (request.temp_dir or cache.root / "work").resolve()
        recordings = stack.enter_context(scratch_directory(parent))
        if request.keep_recordings:
            recordings = Path(tempfile.mkdtemp(prefix="recordings-", dir=parent))
            log.info("The recordings are kept in %s", recordings)
        programs = stack.enter_context(
            scratch_directory(plain_folder() if ":" in str(parent) else parent)
        )
        payloads = request.workload.stage(request.finder, runtime, programs, jit.path, settings)
        runnable = runtime.runnable()
        logs = (request.log_dir or cache.new_folder("logs", request.target.path.stem)).absolute()
        logs.mkdir(parents=True, exist_ok=True)
        recorder = Recorder(
            engine=engine,
            runtime=runnable,
            environment=workload_environment(runnable, jit, request.collection_type.settings),
            overrides=request.user_settings,
            recordings=recordings,
            logs=logs,
            jit_path=request.jit_path and jit.path,
            timeout=request.timeout,
        )
        runs = recorder.run(payloads, request.partition_count or request.workers)
        try:
            return Collected(_finish(request, runs, engine, jit, runtime.version, logs), logs)
        except SpmiError as error:
            error.facts["payloads"] = [attrs.asdict(run.outcome) for run in runs]
            error.facts["logs"] = str(logs)
            raise


def _finish(
    request: Request,
    runs: Sequence[PayloadRun],
    engine: Engine,
    jit: Jit,
    runtime: str | None,
    logs: Path,
) -> Finished:
    _check_failures(request, runs)
    good = [run.recorded for run in runs if run.ok]
    jits = _recording_jits(engine, jit, [path for recorded in good for path in recorded.jits])
    provenance = Provenance(
        collection_type=request.collection_type,
        runtime=runtime,
        jits=[RecordingJit(path=str(used.path), sha256=used.sha256) for used in jits],
        jit_options=request.user_settings,
        payload_sources=request.workload.sources,
        payloads=[run.outcome for run in runs],
        missing=[run.outcome.name for run in runs if not run.ok],
        max_failed_percent=request.max_failed_percent,
    )
    cleaner = Cleaner(
        engine=engine,
        jits=jits,
        workers=request.workers,
        implied_options=request.implied_options,
        repros=logs / "dropped",
        max_dropped_percent=request.max_dropped_percent,
    )
    log.info("Merging, and cleaning by replay")
    files = [file for recorded in good for file in recorded.files]
    return finish(files, request.target, provenance, engine, cleaner)


def _check_failures(request: Request, runs: Sequence[PayloadRun]) -> None:
    failed = [run for run in runs if not run.ok]
    if not failed:
        return
    share = percent(len(failed), len(runs))
    limit = request.max_failed_percent
    report = "\n".join(run.explain() for run in failed[:10])
    if len(failed) == len(runs):
        slow = any(run.outcome.status == "timeout" for run in failed)
        hint = "Allow a longer -timeout." if slow else "Fix the payload, and run the command again."
    elif limit is not None and share > limit:
        hint = f"That is {share:.3g}%, and -max_failed_percent allows {limit:g}%."
    elif limit is None and not request.target.allow_partial:
        hint = "Pass --allow_partial or -max_failed_percent N to keep the other payloads."
    else:
        names = some(run.outcome.name for run in failed)
        log.warning("the collection is partial: it has nothing from %s\n%s", names, report)
        return
    raise PayloadError(
        f"{len(failed):,} of {count(len(runs), 'payload')} failed, so there is no collection\n"
        + report,
        hint,
    )


def _recording_jits(engine: Engine, expected: Jit, paths: Sequence[Path]) -> list[Jit]:
    """The JITs that really recorded. A self-contained program brings its own."""
    by_hash: dict[str, Jit] = {}
    for path in dict.fromkeys(paths):
        if path == expected.path or path.is_file():
            used = expected if path == expected.path else engine.jit(path)
            by_hash.setdefault(used.sha256, expected if used.sha256 == expected.sha256 else used)
    for used in by_hash.values():
        if used is not expected:
            log.warning(
                "some processes had their own JIT. Replay those with -jit_path %s", used.path
            )
    return list(by_hash.values()) or [expected]
