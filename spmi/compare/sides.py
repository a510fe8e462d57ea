"""What is compared: each side as it was asked for, and as it was found."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.engines.replay_types import ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.replay.partition import Partition
from spmi.support.both import Both
from spmi.support.commands import SpmiCommand


@attrs.frozen(kw_only=True)
class SideSpec:
    """Each field is filled by the flag of its name, with -base_ or -diff_ in front."""

    directory: Path | None = None
    ref: str | None = None
    runtime: str | None = None
    jit_path: Path | None = None
    jit_options: Mapping[str, str] = attrs.Factory(dict)
    mch_files: Sequence[Path] = ()


def changed_values(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """The new value of each option that differs. An empty one stands for the default."""
    names = {**before, **after}
    return {name: after.get(name, "") for name in names if before.get(name) != after.get(name)}


def add_sides(command: SpmiCommand, sides: Both[SideSpec]) -> SpmiCommand:
    """The flags for their JITs and options."""
    for label, side in sides.named().items():
        command.add_given(f"-{label}_jit_path", side.jit_path)
        command.add_options(f"-{label}_jit_option", side.jit_options)
    return command


@attrs.frozen
class Side:
    collection: CollectionFile
    numbers: Sequence[int]
    setup: ReplaySetup
    has_named_jit: bool  # or else the usual one; for one of two recordings, that which recorded it

    @property
    def spec(self) -> SideSpec:
        """What asks for its JIT and options again."""
        path = self.setup.jit.path if self.has_named_jit else None
        return SideSpec(jit_path=path, jit_options=self.setup.options)

    @property
    def jit_options(self) -> dict[str, str]:
        """With those that it was recorded under."""
        recorded = [info.options or {} for info in self.collection.describe(self.numbers[:1])]
        return {**next(iter(recorded), {}), **self.setup.options}

    @property
    def is_as_recorded(self) -> bool:
        return self.spec == SideSpec()


@attrs.frozen
class Comparison:
    """That of one collection, or of two recordings of one workload."""

    name: str  # no other in its report has it
    sides: Both[Side]
    control: Side | None = None  # a second recording of the base
    partition: Partition | None = None  # the share that is compared here
    details: Path | None = None  # the file that gets a row for each context

    @property
    def setups(self) -> Both[ReplaySetup]:
        return self.sides.map(lambda side: side.setup)

    @property
    def recordings(self) -> list[Side]:
        """One side for each."""
        if self.is_one_recording:
            return [self.sides.base]
        return list(filter(None, [*self.sides, self.control]))

    @property
    def is_one_recording(self) -> bool:
        return self.sides.base.collection is self.sides.diff.collection

    @property
    def replays_alike(self) -> bool:
        """Both sides have the same JIT, with the same options."""
        base, diff = self.setups
        return (base.jit.sha256, base.options) == (diff.jit.sha256, diff.options)

    @functools.cached_property
    def changed_jit_options(self) -> dict[str, str]:
        """As they were recorded or given."""
        if self.is_one_recording:
            return changed_values(*(setup.options for setup in self.setups))
        return changed_values(*(side.jit_options for side in self.sides))

    @property
    def changed_settings(self) -> dict[str, str]:
        """Those of two recordings, whether the JIT or the runtime reads them."""
        settings = [
            {**(each.collection_type.settings if each.collection_type else {}), **each.jit_options}
            for each in filter(None, (side.collection.manifest for side in self.sides))
        ]
        return changed_values(*settings) if len(settings) == 2 else {}

    @property
    def has_two_jits_or_options(self) -> bool:
        return not self.replays_alike or bool(self.changed_jit_options)

    @functools.cached_property
    def has_two_versions(self) -> bool:
        """Of the JIT-EE interface."""
        return self.sides.base.collection.guid != self.sides.diff.collection.guid

    @functools.cached_property
    def has_two_settings(self) -> bool:
        return bool(self.changed_settings)

    @property
    def has_two_jits_or_settings(self) -> bool:
        manifests = filter(None, (side.collection.manifest for side in self.sides))
        has_two_runtimes = len({each.runtime for each in manifests}) > 1
        return self.has_two_jits_or_options or self.has_two_settings or has_two_runtimes
