"""The Python API. Each argument means what the flag of its name does; see docs/api.md."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs

from spmi.collect.request import Recording
from spmi.compare.sides import SideSpec
from spmi.engines.options import parse_options
from spmi.engines.request import EngineRequest, Workers
from spmi.ops import compare as compare_ops
from spmi.ops import diffs, info
from spmi.ops import replay as replay_ops
from spmi.ops.collect import CollectRequest, collect
from spmi.ops.methods import Method as Method
from spmi.ops.methods import MethodsRequest, list_methods
from spmi.ops.result import Result
from spmi.ops.selection import ReplayLimits, Selection
from spmi.ops.sides import ComparisonRequest
from spmi.ops.workspace import Workspace
from spmi.support.arguments import check_types
from spmi.support.both import Both
from spmi.support.defaults import DEFAULT_SAMPLER
from spmi.support.errors import UsageError, from_os_error
from spmi.support.records import from_plain
from spmi.workloads.assemblies import Assemblies
from spmi.workloads.request import WorkloadRequest
from spmi.workloads.service import Service

StrPath = str | os.PathLike[str]
Request = TypeVar("Request")
SomeResult = TypeVar("SomeResult", bound=Result)


@attrs.frozen(kw_only=True)
class Collection:
    """A checked collection. It goes wherever a path does."""

    path: Path
    engine: str
    jit_ee_version: str | None
    contexts: int
    methods: int | None
    tiers: Mapping[str, int] | None
    jit_options: Mapping[str, str]
    partial: bool
    _core_root: StrPath | None = attrs.field(default=None, repr=False, eq=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def find(self, *globs: str) -> list[Method]:
        """The contexts whose method matches one of `globs`, or all with none. No match raises."""
        check_types(Collection.find, locals())
        workspace = _workspace(None, None, self._core_root)
        request = MethodsRequest(file=self.path, selection=Selection(methods=_texts(globs)))
        rows = _run(list_methods, workspace, request).methods
        return sorted((row.method for row in rows), key=lambda method: method.context)


@attrs.frozen(kw_only=True)
class Replayed:
    contexts: int
    succeeded: int
    identical: int | None
    approximate: int
    missed: int
    missed_calls: Mapping[str, int]
    unread_options: list[str]


@attrs.frozen(kw_only=True)
class Diffs:
    """Sizes count only the contexts that were compared."""

    verdict: str
    contexts: int
    compared: int
    approximate: int
    missed: int
    missed_calls: Mapping[str, int]
    diffs: int
    improvements: int
    regressions: int
    base_bytes: int
    diff_bytes: int
    reports: Mapping[str, Path]  # "markdown", "html", "json" and "short_markdown"
    outcome: str
    reasons: list[str]
    unsure: int | None
    advice: list[str]
    changes: list[dict[str, Any]] = attrs.field(repr=False)
    causes: list[dict[str, Any]] = attrs.field(repr=False)
    noise: int | None
    noise_methods: list[dict[str, Any]] = attrs.field(repr=False)
    renamed: list[str]
    edited_not_run: list[str]
    cpu_ms: list[float | None] | None
    cpu_ms_outside: list[float | None] | None
    time_moved: list[dict[str, Any]]


def record(
    collection_type: StrPath,
    output_mch_path: StrPath,
    *,
    command: Sequence[StrPath] = (),
    payloads: Sequence[StrPath] = (),
    jit_path: StrPath | None = None,
    jit_options: Mapping[str, str] | None = None,
    shadow_jit_path: StrPath | None = None,
    shadow_jit_options: Mapping[str, str] | None = None,
    wide: bool = False,
    heat: bool = False,
    disable_r2r: bool = False,
    timeout: float | None = None,
    allow_partial: bool = False,
    overwrite: bool = False,
    dotnet: StrPath | None = None,
    runtime: str | None = None,
    core_root: StrPath | None = None,
) -> Collection:
    """`spmi collect`: record `command`, or `payloads`, or else the bundled samples."""
    check_types(record, locals())
    recording = Recording(
        collection_type=os.fspath(collection_type),
        workload=WorkloadRequest(payloads=_texts(payloads), command=_texts(command)),
        jit_path=_path(jit_path),
        jit_options=_options(jit_options),
        shadow_jit_path=_path(shadow_jit_path),
        shadow_jit_options=_options(shadow_jit_options),
        wide=wide,
        heat=heat,
        disable_r2r=disable_r2r,
        timeout=timeout,
        allow_partial=allow_partial,
    )
    request = CollectRequest(recording=recording, output=Path(output_mch_path), overwrite=overwrite)
    _run(collect, _workspace(dotnet, runtime, core_root), request)
    return open_collection(output_mch_path, core_root=core_root)


def open_collection(path: StrPath, *, core_root: StrPath | None = None) -> Collection:
    """`spmi info`: check every context, and count them."""
    check_types(open_collection, locals())
    found = _run(info.info, _workspace(None, None, core_root), info.InfoRequest(Path(path)))
    return Collection(
        path=Path(path).absolute(),
        engine=found.engine,
        jit_ee_version=found.jit_ee_version,
        contexts=found.contexts,
        methods=found.methods,
        tiers=found.tiers,
        jit_options=found.jit_options,
        partial=bool(found.manifest and found.manifest.partial),
        core_root=core_root,
    )


def replay(
    *mch_files: StrPath,
    jit_path: StrPath | None = None,
    jit_options: Mapping[str, str] | None = None,
    methods: Sequence[str] = (),
    parallelism: int | None = None,
    dotnet: StrPath | None = None,
    runtime: str | None = None,
    core_root: StrPath | None = None,
) -> Replayed:
    """`spmi replay`. Misses are results, and a failed compilation raises."""
    check_types(replay, locals())
    request = replay_ops.ReplayRequest(
        selection=_selection(mch_files, methods),
        jit_path=_path(jit_path),
        jit_options=_options(jit_options),
        limits=_limits(parallelism),
    )
    result = _run(replay_ops.replay, _workspace(dotnet, runtime, core_root), request)
    return from_plain(Replayed, result.facts())


def asmdiffs(
    *mch_files: StrPath,
    base_jit_path: StrPath | None = None,
    diff_jit_path: StrPath | None = None,
    base_jit_options: Mapping[str, str] | None = None,
    diff_jit_options: Mapping[str, str] | None = None,
    output_dir: StrPath | None = None,
    overwrite: bool = False,
    show_values: bool = False,
    methods: Sequence[str] = (),
    parallelism: int | None = None,
    dotnet: StrPath | None = None,
    runtime: str | None = None,
    core_root: StrPath | None = None,
) -> Diffs:
    """`spmi asmdiffs`. Diffs and misses are results. A failure, or nothing compared, raises."""
    check_types(asmdiffs, locals())
    request = diffs.AsmdiffsRequest(
        compared=ComparisonRequest(
            sides=Both(
                SideSpec(jit_path=_path(base_jit_path), jit_options=_options(base_jit_options)),
                SideSpec(jit_path=_path(diff_jit_path), jit_options=_options(diff_jit_options)),
            ),
            selection=_selection(mch_files, methods),
            limits=_limits(parallelism),
        ),
        report=diffs.CodeReportRequest(
            output_dir=_path(output_dir), overwrite=overwrite, show_values=show_values
        ),
    )
    result = _run(diffs.asmdiffs, _workspace(dotnet, runtime, core_root), request)
    return from_plain(Diffs, result.facts())


def compare(
    collection_type: StrPath | None = None,
    *,
    command: Sequence[StrPath] = (),
    project: StrPath | None = None,
    driver: StrPath | None = None,
    assemblies: Sequence[StrPath] = (),
    benchmark_project: StrPath | None = None,
    benchmark_filter: Sequence[str] = (),
    payloads: Sequence[StrPath] = (),
    ready: str | None = None,
    load: Sequence[StrPath] = (),
    duration: float | None = None,
    base_ref: str | None = None,
    diff_ref: str | None = None,
    base_dir: StrPath | None = None,
    diff_dir: StrPath | None = None,
    base_runtime: str | None = None,
    diff_runtime: str | None = None,
    jit_only: bool = False,
    base_jit_path: StrPath | None = None,
    diff_jit_path: StrPath | None = None,
    base_jit_options: Mapping[str, str] | None = None,
    diff_jit_options: Mapping[str, str] | None = None,
    methods: Sequence[str] = (),
    fresh: bool = False,
    heat: bool = True,
    sampler: str = DEFAULT_SAMPLER,
    output_dir: StrPath | None = None,
    overwrite: bool = False,
    show_values: bool = False,
    timeout: float | None = None,
    dotnet: StrPath | None = None,
    runtime: str | None = None,
) -> Diffs:
    """`spmi compare`: record the workload on both sides of a change, and diff its code."""
    check_types(compare, locals())
    workload = WorkloadRequest(
        payloads=_texts(payloads),
        command=_texts(command),
        project=_path(project),
        driver_file=_path(driver),
        assemblies=Assemblies(paths=[Path(path) for path in assemblies]),
        benchmark_project=_path(benchmark_project),
        benchmark_filter=_texts(benchmark_filter),
        service=Service(ready=ready, load=_texts(load), duration=duration),
    )
    request = compare_ops.CompareRequest(
        recording=Recording(
            collection_type=None if collection_type is None else os.fspath(collection_type),
            workload=workload,
            timeout=timeout,
            sampler=sampler,
            fresh=fresh,
        ),
        sides=Both(
            _side(base_ref, base_dir, base_runtime, base_jit_path, base_jit_options),
            _side(diff_ref, diff_dir, diff_runtime, diff_jit_path, diff_jit_options),
        ),
        report=diffs.CodeReportRequest(
            output_dir=_path(output_dir), overwrite=overwrite, show_values=show_values
        ),
        selection=Selection(methods=_texts(methods)),
        jit_only=jit_only,
        no_heat=not heat,
    )
    result = _run(compare_ops.compare, _workspace(dotnet, runtime, None), request)
    return from_plain(Diffs, result.facts())


def _side(
    ref: str | None,
    folder: StrPath | None,
    runtime: str | None,
    jit: StrPath | None,
    options: Mapping[str, str] | None,
) -> SideSpec:
    return SideSpec(
        ref=ref,
        directory=_path(folder),
        runtime=runtime,
        jit_path=_path(jit),
        jit_options=_options(options),
    )


def _run(
    operation: Callable[[Workspace, Request], SomeResult], workspace: Workspace, request: Request
) -> SomeResult:
    """A failure is raised, with what `--json` would print on it."""
    try:
        result = operation(workspace, request)
    except OSError as error:
        raise from_os_error(error) from error
    if result.failure:
        result.failure.facts |= result.facts()
        raise result.failure
    return result


def _workspace(dotnet: StrPath | None, runtime: str | None, core_root: StrPath | None) -> Workspace:
    request = EngineRequest(dotnet=_path(dotnet), runtime=runtime, core_root=_path(core_root))
    return Workspace(engine_request=request)


def _selection(mch_files: Sequence[StrPath], methods: Sequence[str]) -> Selection:
    if not mch_files:  # the commands would take that for the whole store
        raise UsageError("no collection is named", "Pass at least one.")
    return Selection(mch_files=[Path(file) for file in mch_files], methods=_texts(methods))


def _limits(parallelism: int | None) -> ReplayLimits:
    return ReplayLimits(workers=Workers(parallelism))


def _options(options: Mapping[str, str] | None) -> dict[str, str]:
    return parse_options(f"{name}={value}" for name, value in (options or {}).items())


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def _texts(values: Sequence[StrPath]) -> list[str]:
    return [os.fspath(value) for value in values]
