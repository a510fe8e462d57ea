"""What `collect` asks of an engine."""

import abc
from collections.abc import Mapping
from pathlib import Path

from spmi.engines.recording_types import Recorded, RecordingSetup
from spmi.engines.replay_types import Jit
from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import CollectionType


class Recorder(abc.ABC):
    @abc.abstractmethod
    def check(self, jit: Jit) -> None:
        """Raise unless the shim can record `jit`."""

    def check_series(self, needs: Mapping[str, str]) -> None:
        """Fails at once if it cannot record the .NET that was named, or that programs ask for."""
        return

    def check_shadows(self) -> None:
        """Raise unless the shim can record with a second JIT."""
        return

    @property
    def has_sampler(self) -> bool:
        """Whether its processes can sample themselves, and tell where each context's code lies."""
        return False

    def with_sampler(self, directory: Path, environment: Mapping[str, str]) -> dict[str, str]:
        """`environment`, changed so that its .NET processes can do that with no shim."""
        return dict(environment)

    def type_of_bare_command(self, run: CollectionType) -> CollectionType:
        """The type of a command that names none. `run` is the type of that name."""
        return run

    def upstream_pmi(self) -> Path | None:
        return None

    @abc.abstractmethod
    def prepare(
        self, directory: Path, environment: Mapping[str, str], setup: RecordingSetup
    ) -> dict[str, str]:
        """`environment`, changed so that its .NET processes record into the empty `directory`."""

    def watch(self, directory: Path, environment: Mapping[str, str]) -> dict[str, str]:
        """Like `prepare`, but the processes only note what they read, if the engine can tell."""
        return dict(environment)

    @abc.abstractmethod
    def finish(self, directory: Path, stderr: Path) -> Recorded: ...

    def save_profiles(self, collection: CollectionFile, file: Path) -> Path | None:
        """`file`, if this engine can give another run the profiles of that collection."""
        return None

    def remove_duplicates(self, collection: CollectionFile, folder: Path) -> CollectionFile | None:
        """A collection in `folder`, if this engine finds more duplicates than a merge can."""
        return None
