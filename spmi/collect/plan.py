"""A plan: all that any machine needs to run its share of a collection, in one folder.

plan.json
files/BUNDLE/...    the payloads' files
jit/...             the JIT to record with, if it is not the runtime's own
shadow/...          the same for the shadow JIT
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi import __version__
from spmi.mch.collection import default_name
from spmi.mch.framing import EngineName
from spmi.mch.manifest import CollectionPart, CollectionType
from spmi.support import records
from spmi.support.errors import DamagedError
from spmi.support.files import stays_inside
from spmi.workloads.payload import Case, Driver, Payload
from spmi.workloads.service import Service

FORMAT_VERSION = 3
FILE = "plan.json"
CONTENTS = (FILE, "files", "jit", "shadow")
_LATER = {"since": 2}  # marks a field that version 1 lacks


@attrs.frozen(kw_only=True)
class PlannedPayload:
    name: str
    command: Sequence[str]
    bundle: str
    env: Mapping[str, str]
    timeout: float | None
    seconds: float | None  # expected
    driver: Driver = attrs.field(default="command", metadata=_LATER)
    cases: Sequence[Case] = attrs.field(default=(), metadata=_LATER)
    problem: str | None = attrs.field(default=None, metadata=_LATER)
    exit_codes: Sequence[int] = attrs.field(default=(), metadata=_LATER)
    service: Service | None = attrs.field(default=None, metadata=_LATER)

    def unpacked(self, bundles: Path) -> Payload:
        """`bundles` is a folder that has its bundle."""
        return Payload(
            name=self.name,
            command=self.command,
            directory=bundles / self.bundle,
            env=self.env,
            timeout=self.timeout,
            driver=self.driver,
            cases=self.cases,
            problem=self.problem,
            exit_codes=self.exit_codes,
            service=self.service or Service(),
        )


@attrs.frozen(kw_only=True)
class CrossTarget:
    """What chooses a JIT other than a Core_Root's own, and how it is checked."""

    target_os: str | None = None
    target_arch: str | None = None
    jit_name: str | None = None
    altjit: bool = False
    no_ir_checks: bool = False


@attrs.frozen(kw_only=True)
class Shadows:
    jit: str | None = None
    jit_sha256: str | None = None
    options: Mapping[str, str] = attrs.Factory(dict)
    wide: bool = False


@attrs.frozen(kw_only=True)
class Plan:
    spmi_version: str = __version__
    name: str
    os: str
    arch: str
    config: str
    engine: EngineName
    jit_ee_version: str | None
    runtime: str | None
    jit: str | None
    jit_sha256: str | None
    collection_type: CollectionType
    jit_options: Mapping[str, str]
    max_failed_percent: float | None
    max_dropped_percent: float
    payload_sources: Sequence[str]
    payloads: Sequence[PlannedPayload]
    partitions: Sequence[Sequence[int]]
    executables: Sequence[str] = ()  # some carriers lose the permission
    cross: CrossTarget = attrs.field(default=CrossTarget(), metadata=_LATER)
    shadows: Shadows = attrs.field(default=Shadows(), metadata=_LATER)
    is_strict: bool = attrs.field(default=False, metadata=_LATER)  # about other versions of .NET
    heat: bool = attrs.field(default=False, metadata=_LATER)

    @property
    def id(self) -> str:
        """The same for plans of one release whose partitions do the same work."""
        payloads = [attrs.evolve(payload, seconds=None) for payload in self.payloads]
        work = attrs.evolve(self, payloads=payloads, payload_sources=())
        return content_id(attrs.asdict(work, filter=_counts_for_the_id))

    def members(self, index: int) -> list[PlannedPayload]:
        return [self.payloads[number] for number in self.partitions[index]]

    def part(self, index: int) -> CollectionPart:
        return CollectionPart(
            plan=self.id,
            index=index,
            count=len(self.partitions),
            max_dropped_percent=self.max_dropped_percent,
        )

    def seconds(self, index: int) -> float:
        return sum(payload.seconds or 0 for payload in self.members(index))

    def file_name(self, index: int | None = None) -> str:
        platform = (self.os, self.arch, self.config)
        return default_name(self.name, self.collection_type.name, index, platform)

    def to_json(self) -> str:
        return records.to_json(self, FORMAT_VERSION)


@attrs.frozen(kw_only=True)
class _PayloadBefore3(PlannedPayload):
    resumes: bool  # how version 1 says that the driver is "pmi". It counts for the plan's id.

    def unpacked(self, bundles: Path) -> Payload:
        payload = super().unpacked(bundles)
        return attrs.evolve(payload, driver="pmi") if self.resumes else payload


@attrs.frozen(kw_only=True)
class _PlanBefore3(Plan):
    payloads: Sequence[_PayloadBefore3]


@attrs.frozen
class _Versioned:
    format_version: int


def _counts_for_the_id(field: "attrs.Attribute[object]", value: object) -> bool:
    """A later field counts only where it is used, so that an older plan keeps its id."""
    return field.metadata != _LATER or value not in (field.default, [])


def read_plan(path: Path) -> tuple[Plan, Path]:
    """`path` is the file or its folder. Also returns the folder."""
    file = path / FILE if path.is_dir() else path
    hint = "Write it again with `spmi plan`."
    text = records.read(file)
    version = records.from_json(_Versioned, text, FORMAT_VERSION, str(file), hint).format_version
    kind = Plan if version >= 3 else _PlanBefore3
    plan = records.from_json(kind, text, FORMAT_VERSION, str(file), hint)
    placed = sorted(number for partition in plan.partitions for number in partition)
    if not placed or placed != list(range(len(plan.payloads))):
        raise DamagedError(f"{file} does not have every payload in exactly one partition", hint)
    names = [plan.jit or "", plan.shadows.jit or "", *plan.executables]
    names += [payload.bundle for payload in plan.payloads]
    for case in (case for payload in plan.payloads for case in payload.cases):
        names += [case.program, *case.paths.values()]
    if not all(map(stays_inside, names)) or not all(payload.command for payload in plan.payloads):
        raise DamagedError(f"{file} has an empty command, or a path that leaves its folder", hint)
    return plan, file.absolute().parent


def content_id(facts: object) -> str:
    return records.digest(facts)[:16]
