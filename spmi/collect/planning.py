"""Makes a plan."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from spmi.collect.bundles import Bundler
from spmi.collect.collector import Collector
from spmi.collect.failures import check_beforehand
from spmi.collect.partition import balance
from spmi.collect.plan import FILE, CrossTarget, Plan, Shadows
from spmi.engines.core_root.layout import find_checkout, header_guid
from spmi.support.console import count, log, some
from spmi.support.files import sha256_of, write_file
from spmi.support.outputs import Outputs
from spmi.workloads.needed_files import LIBRARIES

_FILES_NAMED = 20


def make_plan(collector: Collector, bundler: Bundler, count: int | None, logs: Outputs) -> Plan:
    """`count` is the partitions' if the user names none. With None, each payload is one."""
    request, engine = collector.request, collector.engine
    guid = _jit_ee_version(collector)
    with collector.stage(logs) as stage:
        payloads = collector.source.prepare(stage, collector.source.payloads(stage))
        check_beforehand(payloads, request)
        seconds = collector.expected_seconds(payloads)
        planned = [
            bundler.add(payload, expected, request.timeout)
            for payload, expected in zip(payloads, seconds, strict=True)
        ]
    for payload in payloads:
        if payload.problem:
            log.warning("%s %s", payload.name, payload.problem)
    _say_what_travels(bundler)
    jit, jit_sha256 = _carry(request.jit_path, bundler.folder / "jit")
    shadow, shadow_sha256 = _carry(request.shadow_jit_path, bundler.folder / "shadow")
    plan = Plan(
        name=collector.name,
        os=engine.request.build.os,
        arch=engine.request.build.arch,
        config=engine.config,
        engine=engine.name,
        jit_ee_version=guid,
        runtime=collector.runtime().version,
        jit=jit,
        jit_sha256=jit_sha256,
        collection_type=collector.kind,
        jit_options=request.user_settings,
        max_failed_percent=request.max_failed_percent,
        max_dropped_percent=request.max_dropped_percent,
        payload_sources=collector.source.labels,
        payloads=planned,
        partitions=balance(seconds, request.partition_count or count or len(planned)),
        executables=bundler.executables,
        is_strict=collector.is_strict,
        heat=request.heat,
        cross=CrossTarget(
            target_os=engine.request.target_os,
            target_arch=engine.request.target_arch,
            jit_name=engine.request.jit_name,
            altjit=engine.request.altjit,
            no_ir_checks=engine.request.no_ir_checks,
        ),
        shadows=Shadows(
            jit=shadow,
            jit_sha256=shadow_sha256,
            options=request.shadow_jit_options,
            wide=request.wide,
        ),
    )
    write_file(bundler.folder / FILE, plan.to_json())
    return plan


def _say_what_travels(bundler: Bundler) -> None:
    """Libraries come last, as there are many, and as it is the others that can hold a secret."""

    def named(names: Iterable[str]) -> str:
        ordered = sorted(set(names), key=lambda name: (name.endswith(LIBRARIES), name))
        return some(ordered, _FILES_NAMED)

    if carried := bundler.carried:
        log.info("The plan carries %s: %s", count(len(carried), "file"), named(carried.values()))
    loadable = {path for path in bundler.passed_over if path.suffix in (".json", *LIBRARIES)}
    if others := bundler.passed_over - loadable:
        log.info("It leaves beside the program: %s", named(path.name for path in others))
    if loadable:
        log.warning(
            "the plan leaves out %s. If the program needs one, list it in the `files` of a "
            "payload file.",
            named(path.name for path in loadable),
        )
    if bundler.withheld_variables:
        log.warning(
            "the benchmarks' host sets %s to what it read or computed, so the plan leaves that "
            "out. If the benchmarks need it, set it on each machine.",
            some(sorted(bundler.withheld_variables)),
        )


def _carry(jit: Path | None, folder: Path) -> tuple[str | None, str | None]:
    """Copies it to that folder of the plan. Returns its path there, and its SHA-256."""
    if jit is None:
        return None, None
    folder.mkdir()
    shutil.copy(jit, folder)
    return f"{folder.name}/{jit.name}", sha256_of(jit)


def _jit_ee_version(collector: Collector) -> str | None:
    """No JIT or tool of another platform can be run to ask."""
    if collector.engine.request.build.runs_here:
        return collector.checked_jits().real.guid
    checkout = find_checkout(Path.cwd())
    return header_guid(checkout) if checkout else None
