"""What to record, and how. `collect`, `compare`, `plan` and `helix generate` start from this."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect.types import find_type
from spmi.engines.options import user_settings
from spmi.engines.request import Workers
from spmi.mch.manifest import CollectionType
from spmi.support.defaults import DEFAULT_MAX_DROPPED_PERCENT, DEFAULT_SAMPLER, DEFAULT_TYPE
from spmi.support.errors import UsageError
from spmi.workloads.request import WorkloadRequest


@attrs.frozen(kw_only=True)
class Recording:
    collection_type: str | None = None  # a name, or the path of a type file
    repeats_optimizations: bool = False  # that type, with JitOptRepeat=* added
    workload: WorkloadRequest = attrs.Factory(WorkloadRequest)
    collection_name: str | None = None
    partition_count: int | None = None
    partition_index: int | None = None  # run this one alone
    durations: Sequence[Path] = ()  # collections whose payloads' durations balance the partitions
    timeout: float | None = None
    disable_r2r: bool = False
    jit_path: Path | None = None
    jit_options: Mapping[str, str] = attrs.Factory(dict)
    shadow_jit_path: Path | None = None
    shadow_jit_options: Mapping[str, str] = attrs.Factory(dict)
    wide: bool = False
    only_assemblies: Sequence[str] = ()  # the contexts of all others are stripped
    heat: bool = False
    sampler: str = DEFAULT_SAMPLER
    steady_with: Path | None = None  # a collection whose profiles hold, unless they have shifted
    max_failed_percent: float | None = None
    max_dropped_percent: float = DEFAULT_MAX_DROPPED_PERCENT
    allow_partial: bool = False
    is_strict: bool | None = None  # what a plan says of Collector.is_strict
    workers: Workers = attrs.Factory(Workers)
    fresh: bool = False
    temp_dir: Path | None = None
    log_dir: Path | None = None
    # Recordings under one key have equal `inputs` in their manifests if they took in the same.
    inputs_key: bytes | None = attrs.field(default=None, repr=False)

    def __attrs_post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise UsageError(f"the timeout must be a number of seconds above 0, not {self.timeout}")

    @property
    def has_shadow(self) -> bool:
        return bool(self.shadow_jit_path or self.shadow_jit_options)

    @property
    def user_settings(self) -> dict[str, str]:
        return user_settings(self.jit_options, self.disable_r2r)

    def named_type(self) -> CollectionType | None:
        if not self.repeats_optimizations:
            return find_type(self.collection_type) if self.collection_type else None
        kind = find_type(self.collection_type or DEFAULT_TYPE)
        repeat = {"JitOptRepeat": "*"}
        expect = attrs.evolve(kind.expect, jit_options={**kind.expect.jit_options, **repeat})
        settings = {**kind.settings, **repeat}
        return attrs.evolve(kind, name=f"{kind.name}_optrepeat", settings=settings, expect=expect)
