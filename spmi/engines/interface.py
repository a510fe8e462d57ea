"""An engine: its runtime, its JITs and its collections, and a part for each kind of caller."""

import abc
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Runtime, Sdk
from spmi.engines.core_root.layout import CoreRoot
from spmi.engines.recorder import Recorder
from spmi.engines.replay_types import Jit
from spmi.engines.replayer import LocalReplayer
from spmi.engines.request import BaselineRequest, EngineRequest
from spmi.engines.shipper import Shipper
from spmi.mch.census import Census
from spmi.mch.collection import CollectionFile
from spmi.mch.framing import EngineName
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


class Engine(abc.ABC):
    name: ClassVar[EngineName]
    public_store: ClassVar[str | None] = None  # what its users expect to read if they name none

    def __init__(self, request: EngineRequest, finder: Finder) -> None:
        self.request = request
        self.finder = finder

    @property
    @abc.abstractmethod
    def recorder(self) -> Recorder: ...

    @property
    @abc.abstractmethod
    def replayer(self) -> LocalReplayer: ...

    @property
    @abc.abstractmethod
    def shipper(self) -> Shipper: ...

    # Its runtime and its target

    @abc.abstractmethod
    def runtime(self, *, with_sdk: bool = False) -> Installation:
        """`with_sdk` says that an SDK is needed too, so that one download can bring both."""

    def for_programs(self, needs: Mapping[str, str]) -> "Engine":
        """One that runs them on the series of .NET that they ask for. `needs` has each one's."""
        return self

    def for_guid(self, guid: str | None) -> "Engine":
        """One whose own JIT has this JIT-EE version, unless the user has named another."""
        return self

    @abc.abstractmethod
    def sdk(self) -> Sdk: ...

    @abc.abstractmethod
    def core_root_for(self, purpose: str) -> CoreRoot:
        """Raises, naming `purpose`, if this engine has none."""

    def script_caches(self) -> list[Path]:
        """The folders in which superpmi.py may have its downloads, the likeliest first."""
        return []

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

    @abc.abstractmethod
    def checks(self) -> list[Check]: ...

    # Reading collections

    def open(self, collection: CollectionFile) -> CollectionFile:
        """The collection, knowing all that this engine can tell of its contexts."""
        return collection

    def census(self, collection: CollectionFile) -> Census:
        return Census.take(collection.describe())

    def survey(self, collection: CollectionFile) -> Census:
        """A census that also checks every context, and counts the methods."""
        return Census.take(collection.check_and_describe(collection.numbers))

    # Its JITs

    @abc.abstractmethod
    def jit(self, path: Path | None = None) -> Jit:
        """The JIT at `path`, or else the engine's own."""

    @abc.abstractmethod
    def baseline_jit(self, request: BaselineRequest, *, sides_differ: bool) -> Path | None:
        """The JIT of a diff's base that names none. None means the engine's own."""

    def recording_jit(self, collection: CollectionFile) -> Jit:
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
