"""What is compared."""

import functools
from collections.abc import Sequence

import attrs

from spmi.diff.partition import Partition
from spmi.engines.replay_types import ReplaySetup
from spmi.mch.collection import Collection


@attrs.frozen
class Side:
    collection: Collection
    numbers: Sequence[int]
    setup: ReplaySetup
    has_named_jit: bool  # or else the usual one; for one of two recordings, that which recorded it
    partition: Partition | None = None  # the share of `numbers` that is compared here

    @property
    def own_numbers(self) -> Sequence[int]:
        """For one recording."""
        if self.partition is None:
            return self.numbers
        return self.partition.run_of(self.collection, self.numbers)

    @property
    def is_as_recorded(self) -> bool:
        return not (self.has_named_jit or self.setup.options)


@attrs.frozen
class Pair:
    base: Side
    diff: Side
    control: Side | None = None  # a second recording of the base

    @property
    def is_one_recording(self) -> bool:
        return self.base.collection is self.diff.collection

    @property
    def has_one_jit(self) -> bool:
        """Both sides have the same JIT, with the same options."""
        base, diff = self.base.setup, self.diff.setup
        return (base.jit.sha256, base.options) == (diff.jit.sha256, diff.options)

    @functools.cached_property
    def is_one_workload_with_other_options(self) -> bool:
        base, diff = self.base.collection.manifest, self.diff.collection.manifest
        if not (base and diff and base.rerun and diff.rerun):
            return False
        return base.rerun.flags == diff.rerun.flags and base.jit_options != diff.jit_options

    @property
    def has_two_jits_or_settings(self) -> bool:
        """The settings that two recordings were made with count too."""
        settings = [
            (manifest.collection_type, manifest.jit_options, manifest.runtime)
            for manifest in (self.base.collection.manifest, self.diff.collection.manifest)
            if manifest
        ]
        return not self.has_one_jit or any(each != settings[0] for each in settings)
