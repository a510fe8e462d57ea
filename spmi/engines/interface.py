"""What an engine does: record and replay, and answer all else that differs between engines."""

import abc
import functools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

import attrs

from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Runtime, Sdk
from spmi.engines.core_root.layout import CoreRoot
from spmi.engines.recording_types import Recorded, RecordingSetup
from spmi.engines.replay_types import Compilation, Jit, ReplaySetup
from spmi.engines.request import BaselineRequest, CheckedJitRequest, EngineRequest
from spmi.mch.census import Census
from spmi.mch.collection import Collection
from spmi.mch.framing import EngineName
from spmi.mch.manifest import CollectionType
from spmi.support.both import Both
from spmi.support.errors import SpmiError, UnavailableError
from spmi.support.files import sha256_of
from spmi.support.platforms import Target

Installation = Runtime | CoreRoot  # what workloads run on

JIT_OPTIONS = "JIT options"  # the check that lists those which the JIT reads


class Check(NamedTuple):
    """One line of `spmi doctor`. `look` describes what it finds, or raises."""

    name: str
    is_needed: bool
    look: Callable[[], object]


def present(found: object, what: str, hint: str) -> object:
    if not found:
        raise UnavailableError(f"no {what} was found", hint)
    return found


@attrs.frozen(kw_only=True)
class Shipment:
    """What the work items of a Helix job need of an engine."""

    folder: Path
    assemblies: Sequence[Path]  # the programs that the payloads are known to start
    bundles: Sequence[Path]  # the folders with all their files
    compilers: Sequence[str]  # programs of a Core_Root that they run
    has_own_jit: bool
    release_core_root: Path | None


class Replayer(abc.ABC):
    """An engine, or the engines of other machines."""

    @abc.abstractmethod
    def replay(
        self, collection: Collection, numbers: Sequence[int], setup: ReplaySetup
    ) -> Generator[Compilation, None, None]:
        """One compilation for each number, in the same order."""

    @abc.abstractmethod
    def replay_pair(
        self, collection: Collection, numbers: Sequence[int], base: ReplaySetup, diff: ReplaySetup
    ) -> Iterator[tuple[Compilation, Compilation]]:
        """The same for two sides, whose code digests can be compared."""


class Engine(Replayer):
    name: ClassVar[EngineName]
    can_borrow: ClassVar[bool] = False  # whether a replay can answer a miss from other contexts
    merges_with_tools: ClassVar[bool] = False
    public_store: ClassVar[str | None] = None  # what its users expect to read if they name none

    def __init__(self, request: EngineRequest, finder: Finder) -> None:
        self.request = request
        self.finder = finder

    # Its runtime and its target

    @abc.abstractmethod
    def runtime(self, *, with_sdk: bool = False) -> Installation:
        """`with_sdk` says that an SDK is needed too, so that one download can bring both."""

    def for_programs(self, needs: Mapping[str, str]) -> "Engine":
        """One that runs them on the series of .NET that they ask for. `needs` has each one's."""
        return self

    def check_series(self, needs: Mapping[str, str]) -> None:
        """Fails at once if it cannot record the .NET that was named, or that programs ask for."""
        return

    def for_guid(self, guid: str | None) -> "Engine":
        """One whose own JIT has this JIT-EE version, unless the user has named another."""
        return self

    @abc.abstractmethod
    def sdk(self) -> Sdk: ...

    @abc.abstractmethod
    def core_root_for(self, purpose: str) -> CoreRoot:
        """Raises, naming `purpose`, if this engine has none."""

    def find_file(self, name: str) -> Path | None:
        """One that comes with the engine, and that a user may name with no folder."""
        return None

    @property
    @abc.abstractmethod
    def config(self) -> str:
        """The last part of a collection's name, such as "checked"."""

    @functools.cached_property
    def guid(self) -> str | None:
        """The JIT-EE version of its tools, for contexts that do not state their own."""
        return None

    @abc.abstractmethod
    def default_guid(self) -> str:
        """That of the collections that a command means when it has no JIT to ask."""

    def target(self, guid: str | None = None) -> Target:
        build = self.request.build
        guid = guid or self.default_guid()
        return Target(guid.lower(), build.target[0], self.request.mch_arch or build.mch_arch)

    @property
    def flags(self) -> list[str]:
        """Those that choose this engine again, in another command."""
        return []

    @property
    def target_flags(self) -> list[str]:
        """Those of `flags` that name no path, and so hold on another machine."""
        return []

    @property
    def request_for_workers(self) -> EngineRequest:
        """One that chooses this engine on a machine that is sent the JITs."""
        return EngineRequest(wants_stock_runtime=True)

    @abc.abstractmethod
    def checks(self) -> list[Check]: ...

    # Reading collections

    def open(self, collection: Collection) -> Collection:
        """The collection, knowing all that this engine can tell of its contexts."""
        return collection

    def census(self, collection: Collection) -> Census:
        return Census.take(collection.describe())

    def survey(self, collection: Collection) -> Census:
        """A census that also checks every context, and counts the methods."""
        return Census.take(collection.check_and_describe(collection.numbers))

    def remove_duplicates(self, collection: Collection, folder: Path) -> Collection | None:
        """A collection in `folder`, if this engine finds more duplicates than a merge can."""
        return None

    # Its JITs

    @abc.abstractmethod
    def jit(self, path: Path | None = None) -> Jit:
        """The JIT at `path`, or else the engine's own."""

    @abc.abstractmethod
    def baseline_jit(self, request: BaselineRequest, *, sides_differ: bool) -> Path | None:
        """The JIT of a diff's base that names none. None means the engine's own."""

    def recording_jit(self, collection: Collection) -> Jit:
        """Only the JIT that recorded a collection gives the code that was recorded."""
        recorded = collection.manifest.jits if collection.manifest else ()
        for entry in recorded:
            if Path(entry.path).is_file() and sha256_of(Path(entry.path)) == entry.sha256:
                return self.jit(Path(entry.path))
        engine = self.for_guid(collection.flavor.guid)
        jit, hashes = engine.jit(), [entry.sha256 for entry in recorded]
        version = collection.manifest.runtime if collection.manifest else None
        if hashes and jit.sha256 not in hashes and version and version != engine.runtime().version:
            jit = self.jit(Finder(self.finder.cache, version=version).runtime().jit)
        if hashes and jit.sha256 not in hashes:
            raise SpmiError(
                f"{collection.path} was recorded with {recorded[0].path}, which is gone or changed",
                "Name a copy of that JIT with -base_jit_path or -diff_jit_path.",
            )
        return jit

    # Recording

    def type_of_bare_command(self, run: CollectionType) -> CollectionType:
        """The type of a command that names none. `run` is the type of that name."""
        return run

    def check_shadows(self) -> None:
        """Raise unless the shim can record with a second JIT."""
        return

    def upstream_pmi(self) -> Path | None:
        return None

    @abc.abstractmethod
    def check_recording(self, jit: Jit) -> None:
        """Raise unless the shim can record `jit`."""

    @abc.abstractmethod
    def prepare_recording(
        self, directory: Path, environment: Mapping[str, str], setup: RecordingSetup
    ) -> dict[str, str]:
        """`environment`, changed so that its .NET processes record into the empty `directory`."""

    @abc.abstractmethod
    def finish_recording(self, directory: Path, stderr: Path) -> Recorded: ...

    # Replaying

    @abc.abstractmethod
    def check_replay(self, collection: Collection, jit: Jit) -> None:
        """Raise unless `jit` can replay `collection`."""

    @abc.abstractmethod
    def meters(self, jit: Jit) -> list[str]:
        """The ways to measure a JIT's cost on this machine, the default first.

        They are "counters", "pin" and "valgrind", which count instructions, and "time".
        """

    @abc.abstractmethod
    def cost(
        self, collection: Collection, numbers: Sequence[int], base: ReplaySetup, diff: ReplaySetup
    ) -> tuple[int, int]:
        """What both sides spend on these contexts, in instructions or nanoseconds of CPU time."""

    @abc.abstractmethod
    def for_asmdiffs(
        self, request: CheckedJitRequest, setups: Both[ReplaySetup]
    ) -> Both[ReplaySetup]:
        """Both sides, with the options that this engine's JITs are compared under."""

    def for_listings(self, setup: ReplaySetup) -> ReplaySetup:
        """The setup that gives a diff its listings."""
        return attrs.evolve(setup, listings=True, meanings=True)

    def report_folder(self, kind: str) -> Path:
        return self.finder.cache.new_folder("reports", kind)

    # Helix

    @abc.abstractmethod
    def ship(self, shipment: Shipment) -> tuple[str, Path]:
        """Copies the runtime into the shipment's folder. Returns the flag and path that name it."""

    def ship_replayer(self, folder: Path, jit: Jit) -> tuple[str, Path] | None:
        """The same for work items that are sent their JITs. None if they need no flag."""
        shipment = Shipment(
            folder=folder,
            assemblies=(),
            bundles=(),
            compilers=(),
            has_own_jit=True,
            release_core_root=None,
        )
        return self.ship(shipment)

    def ship_merge_tools(self, named: Path | None, agent_arch: str, folder: Path) -> bool:
        """Copies what an agent needs to merge. False if there is nothing that it could run."""
        return True
