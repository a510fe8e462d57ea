"""`doctor`, `types` and `payloads`: what spmi has and finds on this machine."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import attrs

from spmi.collect.types import load_type, type_files
from spmi.engines.interface import Check
from spmi.mch.manifest import CollectionType
from spmi.ops.result import INLINE, Result
from spmi.ops.workspace import Workspace
from spmi.store import catalog
from spmi.support.console import count, size, some
from spmi.support.errors import SpmiError
from spmi.support.secrets import redact
from spmi.workloads import bundled


class CheckResult(NamedTuple):
    name: str
    status: Literal["ok", "absent", "MISSING"]
    detail: str


@attrs.frozen(kw_only=True)
class Diagnosis(Result):
    checks: Sequence[CheckResult]


def doctor(workspace: Workspace) -> Diagnosis:
    checks = [
        *workspace.engine.checks(),
        Check("cache", True, lambda: _cache(workspace.cache.root)),
        Check("store", bool(workspace.store), lambda: _stores(workspace)),
    ]
    findings = [_finding(check) for check in checks]
    failure = None
    if missing := [finding.name for finding in findings if finding.status == "MISSING"]:
        failure = SpmiError(f"missing: {', '.join(missing)}", "See the lines above.")
    return Diagnosis(checks=findings, failure=failure)


def _finding(check: Check) -> CheckResult:
    try:
        return CheckResult(check.name, "ok", str(check.look()))
    except SpmiError as error:
        detail = redact(" ".join(f"{error.message}. {error.hint}".split()))
        return CheckResult(check.name, "MISSING" if check.is_needed else "absent", detail)


def _cache(root: Path) -> str:
    nearest = next(path for path in (root, *root.parents) if path.exists())
    return f"{root}, with {size(shutil.disk_usage(nearest).free)} free"


def _stores(workspace: Workspace) -> str:
    descriptions = []
    for store in workspace.readable_stores():
        guids = catalog.guids(store)
        versions = count(len(guids), "JIT-EE version")
        descriptions.append(f"{store.location} has {versions} ({some(guids) or 'empty'})")
    return "; ".join(descriptions)


@attrs.frozen
class TypeFile:
    kind: CollectionType = attrs.field(metadata=INLINE)
    file: Path


@attrs.frozen(kw_only=True)
class Types(Result):
    types: Sequence[TypeFile]


def list_types() -> Types:
    return Types(types=[TypeFile(load_type(path), path) for path in type_files().values()])


class PayloadSet(NamedTuple):
    name: str
    description: str
    payloads: Sequence[str]


@attrs.frozen(kw_only=True)
class PayloadSets(Result):
    sets: Sequence[PayloadSet]


def list_payloads() -> PayloadSets:
    sets = []
    for name in bundled.SETS:
        file = bundled.read_set(name)
        sets.append(PayloadSet(name, file.description, [payload.name for payload in file.members]))
    return PayloadSets(sets=sets)
