"""What replays and comparisons ask of an engine."""

import abc
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import attrs

from spmi.engines.replay_types import Compilation, Jit, ReplaySetup
from spmi.engines.request import CheckedJitRequest
from spmi.mch.collection import CollectionFile
from spmi.support.both import Both


class Replayer(abc.ABC):
    """Compiles contexts again, here or on other machines."""

    @abc.abstractmethod
    def replay(
        self, collection: CollectionFile, numbers: Sequence[int], setup: ReplaySetup
    ) -> Generator[Compilation, None, None]:
        """One compilation for each number, in the same order."""

    @abc.abstractmethod
    def replay_pair(
        self,
        collection: CollectionFile,
        numbers: Sequence[int],
        base: ReplaySetup,
        diff: ReplaySetup,
    ) -> Iterator[tuple[Compilation, Compilation]]:
        """The same for two sides, whose code digests can be compared."""


class LocalReplayer(Replayer):
    @abc.abstractmethod
    def setup(self, jit: Jit, *, exact: bool) -> ReplaySetup:
        """The engine's defaults. `exact` counts a miss rather than borrow an answer."""

    @abc.abstractmethod
    def check(self, collection: CollectionFile, jit: Jit) -> None:
        """Raise unless `jit` can replay `collection`."""

    def check_can_compare(self) -> None:
        """Raise if a tool for `replay_pair` is missing."""

    @abc.abstractmethod
    def meters(self, jit: Jit) -> list[str]:
        """The ways to measure a JIT's cost on this machine, the default first.

        They are "counters", "pin" and "valgrind", which count instructions, and "time".
        """

    @abc.abstractmethod
    def cost(
        self,
        collection: CollectionFile,
        numbers: Sequence[int],
        base: ReplaySetup,
        diff: ReplaySetup,
    ) -> tuple[int, int]:
        """What both sides spend on these contexts, in instructions or nanoseconds of CPU time."""

    @abc.abstractmethod
    def for_asmdiffs(
        self, request: CheckedJitRequest, setups: Both[ReplaySetup]
    ) -> Both[ReplaySetup]:
        """Both sides, with the options that this engine's JITs are compared under."""

    def for_listings(self, setup: ReplaySetup, *, with_origins: bool) -> ReplaySetup:
        """The setup that gives a diff its listings, and the IL of each instruction if it can."""
        return attrs.evolve(setup, listings=True, meanings=True)

    @abc.abstractmethod
    def report_folder(self, kind: str) -> Path:
        """Where the reports go if the user names no folder."""
