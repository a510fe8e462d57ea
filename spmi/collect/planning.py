"""Making a plan, running one of its partitions, and merging the results against it."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi import __version__
from spmi.collect import driver, durations
from spmi.collect.driver import Collected, Request
from spmi.collect.failures import check_failures
from spmi.collect.finish import Finished, Removed, Target, finish
from spmi.collect.merging import check_partitions_dropped, combine
from spmi.collect.partition import balance
from spmi.collect.payloads import Payload
from spmi.collect.plan import FILE, Bundler, Plan, bundle_id
from spmi.collect.workload import Workload
from spmi.dotnet.finder import Finder
from spmi.engines.core_root.layout import CoreRoot
from spmi.engines.interface import Engine
from spmi.errors import InputError, UsageError, VersionError
from spmi.files import scratch_directory, sha256_of, write_file
from spmi.mch.manifest import Manifest, PayloadOutcome, read_manifest
from spmi.platforms import host_arch, host_os


def make_plan(request: Request, folder: Path, default_count: int | None) -> Plan:
    """Into the empty `folder`. With no count at all, each payload is a partition."""
    if not request.workload.travels:
        raise UsageError(
            "BenchmarkDotNet projects and upstream's drivers cannot be shipped in a plan",
            "Run `spmi collect -partition_count N -partition_index I` on each machine instead.",
        )
    runtime = request.runtime()
    build = request.core_root and request.core_root.build
    # A Core_Root may be for another platform, where its JIT cannot be examined.
    jit = None if request.core_root else driver.checked_jit(request, runtime)
    bundler = Bundler(folder)
    with scratch_directory(request.finder.cache.root / "work") as scratch:
        payloads = request.workload.stage(request.finder, runtime, scratch, None, {})
        seconds = durations.expected(payloads, request.measured())
        planned = [
            bundler.add(payload, s, request.timeout)
            for payload, s in zip(payloads, seconds, strict=True)
        ]
    if request.jit_path:
        (folder / "jit").mkdir()
        shutil.copy(request.jit_path, folder / "jit")
    plan = Plan(
        name=request.name,
        os=build.os if build else host_os(),
        arch=build.arch if build else host_arch(),
        config=build.build_type.lower() if build else "release",
        engine=request.engine.name,
        jit_ee_version=jit.guid if jit else request.engine.guid,
        runtime=runtime.version,
        jit=f"jit/{request.jit_path.name}" if request.jit_path else None,
        jit_sha256=sha256_of(request.jit_path) if request.jit_path else None,
        collection_type=request.collection_type,
        jit_options=request.user_settings,
        max_failed_percent=request.max_failed_percent,
        max_dropped_percent=request.max_dropped_percent,
        payload_sources=request.workload.sources,
        payloads=planned,
        partitions=balance(seconds, request.partition_count or default_count or len(planned)),
        executables=bundler.executables,
    )
    write_file(folder / FILE, plan.to_json())
    return plan


@attrs.frozen(kw_only=True)
class Machine:
    """What one machine brings to a plan."""

    finder: Finder
    engine: Engine
    core_root: CoreRoot | None

    def check(self, plan: Plan, folder: Path) -> None:
        """Results from machines that differ in any of these do not belong in one collection."""
        _same("spmi version", plan.spmi_version, __version__)
        _same("platform", f"{plan.os}-{plan.arch}", f"{host_os()}-{host_arch()}")
        _same("engine", plan.engine, self.engine.name)
        if plan.runtime:
            _same(".NET", plan.runtime, self.finder.runtime().version)
        jit = self.engine.jit(folder / plan.jit if plan.jit else None)
        _same("JIT-EE version", plan.jit_ee_version or jit.guid, jit.guid)
        _same("JIT with the SHA-256", plan.jit_sha256 or jit.sha256, jit.sha256)


def _same(what: str, planned: object, found: object) -> None:
    if planned != found:
        raise VersionError(
            f"the plan is for the {what} {planned}, and this machine has {found}",
            "Give every machine what the planning one had, or plan again.",
        )


def run_partition(
    plan: Plan,
    folders: Sequence[Path],
    index: int,
    machine: Machine,
    target: Target,
    log_dir: Path | None,
    workers: int,
) -> Collected:
    """`folders` hold the plan's files, its own folder first. Failed payloads are results here."""
    if index >= len(plan.partitions):
        raise UsageError(
            f"the plan has no partition {index}", f"They are 0 to {len(plan.partitions) - 1}."
        )
    machine.check(plan, folders[0])

    def unpack(scratch: Path) -> list[Payload]:
        for bundle in {payload.bundle for payload in plan.members(index)}:
            _unpack(plan, bundle, folders, scratch)
        return [
            Payload(
                name=p.name,
                command=p.command,
                directory=scratch / p.bundle,
                env=p.env,
                timeout=p.timeout,
                resumes=p.resumes,
            )
            for p in plan.members(index)
        ]

    request = Request(
        name=plan.name,
        collection_type=plan.collection_type,
        workload=Workload.unpacked(plan.payload_sources, unpack),
        finder=machine.finder,
        engine=machine.engine,
        core_root=machine.core_root,
        partition_count=1,
        jit_path=folders[0] / plan.jit if plan.jit else None,
        jit_options=plan.jit_options,
        max_dropped_percent=100,  # the limit holds for the whole
        log_dir=log_dir,
        workers=workers,
        part=plan.part(index),
    )
    return driver.collect(request, target)


def _unpack(plan: Plan, bundle: str, folders: Sequence[Path], scratch: Path) -> None:
    """A copy, as the original may be shared or read-only. An empty bundle may not arrive."""
    (scratch / bundle).mkdir()
    files = {
        file.relative_to(source).as_posix(): file
        for source in (folder / "files" / bundle for folder in folders)
        for file in source.rglob("*")
        if file.is_file()
    }
    if bundle_id(files) != bundle:
        raise InputError(
            f"the plan's files/{bundle} is missing or has changed", "Copy the plan's whole folder."
        )
    for name, file in files.items():
        (scratch / bundle / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, scratch / bundle / name)
    for name in plan.executables:
        if name.startswith(f"{bundle}/"):
            (scratch / name).chmod(0o755)


def merge_planned(
    plan: Plan,
    files: Sequence[Path],
    target: Target,
    engine: Engine | None,
    explanations: Mapping[str, str] = {},
    *,
    ci: bool = False,
) -> Finished:
    """`ci` allows payloads and partitions to be missing, but no damage."""
    target.check()
    results = _match(plan, files)
    reported = {
        outcome.name: outcome for _, manifest in results.values() for outcome in manifest.payloads
    }
    outcomes = [
        reported.get(payload.name)
        or PayloadOutcome(
            name=payload.name,
            status="failed",
            seconds=0,
            reason=f"is in partition {index}, which is missing",
        )
        for index in range(len(plan.partitions))
        for payload in plan.members(index)
    ]
    check_failures(outcomes, explanations, target.allow_partial or ci, plan.max_failed_percent)
    manifests = {
        path: manifest for _, (path, manifest) in sorted(results.items()) if manifest.contexts
    }
    provenance = attrs.evolve(
        combine(manifests),
        collection_type=plan.collection_type,
        payload_sources=plan.payload_sources,
        payloads=outcomes,
        missing=[outcome.name for outcome in outcomes if outcome.status != "ok"],
        max_failed_percent=plan.max_failed_percent,
    )
    check_partitions_dropped(list(manifests.values()))
    duplicates = sum(manifest.duplicates for manifest in manifests.values())
    earlier = attrs.evolve(Removed.in_all(manifests.values()), duplicates=duplicates)
    return finish(list(manifests), target, provenance, engine, earlier=earlier)


def _match(plan: Plan, files: Sequence[Path]) -> dict[int, tuple[Path, Manifest]]:
    results: dict[int, tuple[Path, Manifest]] = {}
    problems, identity = [], plan.id
    for path in files:
        manifest = read_manifest(path)
        part = manifest.part if manifest else None
        if manifest is None or part is None:
            problems.append(f"{path} is foreign: it has no manifest that names a partition")
        elif part.plan != identity:
            problems.append(
                f"{path} is foreign: it is partition {part.index} of the plan {part.plan}"
            )
        elif part.index in results:
            problems.append(
                f"partition {part.index} is doubled: {results[part.index][0]} and {path}"
            )
        else:
            results[part.index] = path, manifest
    if problems:
        raise InputError(
            "\n  ".join([f"the inputs do not fit the plan {identity}:", *problems]),
            "Remove those files, or narrow -pattern.",
        )
    return results
