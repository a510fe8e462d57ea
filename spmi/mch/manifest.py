"""NAME.mch.json: what a collection holds, how it was made, and what is missing from it.

It holds no environment, and of a command only the names of files, as the rest can carry secrets.
"""

import os
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Literal

import attrs

from spmi import __version__
from spmi.mch import companions
from spmi.mch.framing import Damage, EngineName
from spmi.mch.heat import Heat
from spmi.support import records
from spmi.support.errors import SpmiError

FORMAT_VERSION = 1

# What `payload_sources` has in place of arguments that are not kept.
COMMAND_SOURCE = "-- COMMAND"
BENCHMARKS_SOURCE = "-benchmark_project PROJECT"
ASSEMBLIES_SOURCE = "-assemblies PATH"


@attrs.frozen(kw_only=True)
class Expectations:
    """What a collection of some type must contain. None means either way."""

    tiering: bool | None = None
    pgo: bool | None = None
    jit_options: Mapping[str, str] = attrs.Factory(dict)


@attrs.frozen(kw_only=True)
class CollectionType:
    name: str
    description: str = ""
    settings: Mapping[str, str] = attrs.Factory(dict)
    expect: Expectations = Expectations()
    driver: str | None = None  # what compiles -assemblies, for a type that runs no workload


@attrs.frozen(kw_only=True)
class PayloadOutcome:
    name: str
    status: Literal["ok", "failed", "timeout"]
    seconds: float
    exit_code: int | None = None
    reason: str | None = None
    notes: Sequence[str] = ()
    optimized_contexts: int | None = None  # for benchmarks: Tier1 and OSR ones of their own code
    prepared: int | None = None  # for pmi: methods, like the next
    skipped: int | None = None
    settled: bool | None = None  # whether tiering had, when it ended
    overridden: Sequence[str] = ()  # a sentence for each setting of its own that did not hold
    has_unlisted_inputs: bool | None = None  # whether it read more than its files and .NET's
    unrecorded: Sequence[str] = ()  # a sentence for each process that ran without the shim


@attrs.frozen(kw_only=True)
class LoadedAssembly:
    name: str
    sha256: str
    path: str
    precompiled: bool = False  # it has ReadyToRun code, and the run could use that
    in_runtime: bool = False  # it is a part of .NET's installation


@attrs.frozen(kw_only=True)
class DroppedContext:
    name: str | None
    reason: str
    repro: str | None  # the name of its .mc file, if it is among those that were saved


@attrs.frozen(kw_only=True)
class RecordingJit:
    path: str
    sha256: str


@attrs.frozen(kw_only=True)
class ShadowJit(RecordingJit):
    options: Mapping[str, str]  # beside those of the recording JIT


@attrs.frozen(kw_only=True)
class Rerun:
    """What `spmi collect` takes to record the same workload again."""

    collection_type: str
    flags: Sequence[str]  # a command comes last
    has_named_jit: bool = False  # -jit_path is not among the flags, as the next JIT may be another


@attrs.frozen(kw_only=True)
class CollectionPart:
    plan: str  # with no plan, a digest of how the payloads were divided
    index: int
    count: int
    max_dropped_percent: float | None = None  # a plan's limit for the whole

    @property
    def is_judged_by_the_merge(self) -> bool:
        return self.max_dropped_percent is not None

    def describe(self) -> str:
        return f"partition {self.index} of the {self.count} with the id {self.plan}"


@attrs.frozen(kw_only=True)
class Provenance:
    """How a collection was made. None stands for what is not known."""

    collection_type: CollectionType | None = None
    jit_ee_version: str | None = None
    runtime: str | None = None
    platform: str | None = None  # that of the code, such as linux-x64
    jits: Sequence[RecordingJit] = ()
    jit_options: Mapping[str, str] = attrs.Factory(dict)  # the user's, beside the type's
    shadow: ShadowJit | None = None
    wide: bool = False
    payload_sources: Sequence[str] = ()
    rerun: Rerun | None = None
    payloads: Sequence[PayloadOutcome] = ()
    part: CollectionPart | None = None  # for the result of one partition
    missing: Sequence[str] = ()
    max_failed_percent: float | None = None
    damaged: Sequence[Damage] = ()
    dropped_contexts: Sequence[DroppedContext] = ()
    assemblies: Sequence[LoadedAssembly] | None = None
    inputs: str | None = None  # an HMAC of what else the run took in, under a key that is not kept


@attrs.frozen(kw_only=True)
class Manifest(Provenance):
    spmi_version: str = __version__
    engine: EngineName
    recorded: int
    contexts: int
    duplicates: int
    dropped: int
    stripped: int = 0  # a harness's own methods
    dropped_percent: float
    partial: bool
    size: int
    sha256: str
    heat: Heat | None = None

    def to_json(self) -> str:
        return records.to_json(self, FORMAT_VERSION)

    def rerun_here(self, known_types: Container[str]) -> Rerun | None:
        """None unless it would run on this machine."""
        rerun = self.rerun or self._rerun_by_sources(known_types)
        words = [rerun.collection_type, *rerun.flags] if rerun else []
        return rerun if all(os.path.exists(word) for word in words if os.path.isabs(word)) else None

    def _rerun_by_sources(self, known_types: Container[str]) -> Rerun | None:
        """For the result of a plan or a merge, and for a manifest of an earlier release."""
        sources, kind = self.payload_sources, self.collection_type
        is_unnamed = {COMMAND_SOURCE, ASSEMBLIES_SOURCE, BENCHMARKS_SOURCE} & {*sources}
        if is_unnamed or not (sources and self.runtime and kind and kind.name in known_types):
            return None
        flags = ["-runtime", self.runtime, "-payload", *sources]
        if self.partial:
            flags.append("--allow_partial")
        return Rerun(collection_type=kind.name, flags=flags)


def manifest_path(collection: Path) -> Path:
    return companions.find(collection, companions.MANIFEST)


def is_manifest(path: Path) -> bool:
    try:
        records.from_json(Manifest, records.read(path), FORMAT_VERSION, "", "")
    except SpmiError:
        return False
    return True


def read_manifest(collection: Path) -> Manifest | None:
    if not manifest_path(collection).is_file():
        companions.wait_for_writer(collection)  # it removes the old one first
    path = manifest_path(collection)
    if not path.is_file():
        return None
    hint = "Restore it, or remove it to use the collection without one."
    return records.from_json(Manifest, records.read(path), FORMAT_VERSION, str(path), hint)
