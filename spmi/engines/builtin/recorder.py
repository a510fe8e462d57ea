"""Records with spmi's own shim."""

from collections.abc import Mapping
from pathlib import Path

import attrs

from spmi.dotnet.finder import Finder
from spmi.dotnet.releases import RELEASES, is_too_new
from spmi.engines.builtin import binaries, jits, recording
from spmi.engines.builtin.loading import with_loader
from spmi.engines.builtin.native.table import Version
from spmi.engines.recorder import Recorder
from spmi.engines.recording_types import Recorded, RecordingSetup
from spmi.engines.replay_types import Jit
from spmi.mch.collection import CollectionFile
from spmi.support.console import some
from spmi.support.errors import VersionError
from spmi.support.processes import run_tool


@attrs.frozen
class BuiltinRecorder(Recorder):
    finder: Finder

    def check(self, jit: Jit) -> None:
        jits.version_of(jit)

    def check_series(self, needs: Mapping[str, str]) -> None:
        named = self.finder.runtime().series if self.finder.root else self.finder.wanted_series
        causes = {f"{name} needs": series for name, series in needs.items()}
        for cause, series in {**causes, "the runtime is": named}.items():
            if is_too_new(series):
                raise VersionError(
                    f"{cause} .NET {series}, and by itself spmi records only {some(RELEASES)}",
                    f"Pass -core_root DIR, with a dotnet/runtime build of .NET {series}.",
                )

    @property
    def has_sampler(self) -> bool:
        return binaries.is_built()

    def with_sampler(self, directory: Path, environment: Mapping[str, str]) -> dict[str, str]:
        return with_loader(environment, directory)

    def prepare(
        self, directory: Path, environment: Mapping[str, str], setup: RecordingSetup
    ) -> dict[str, str]:
        version, folder = self._parts(setup.guid)
        setup = attrs.evolve(setup, guid=version.guid)
        return recording.prepare(directory, environment, setup, folder / binaries.NAMES.shim)

    def save_profiles(self, collection: CollectionFile, file: Path) -> Path:
        _, folder = self._parts(collection.guid)
        replayer = folder / binaries.NAMES.replayer
        run_tool([replayer, "profiles", collection.path, file], "read the base's profiles")
        return file

    def _parts(self, guid: str | None) -> tuple[Version, Path]:
        version = binaries.version_with(guid) or binaries.usual_version()
        return version, binaries.folder_of(version, self.finder.cache)

    def watch(self, directory: Path, environment: Mapping[str, str]) -> dict[str, str]:
        return recording.watch(directory, environment)

    def finish(self, directory: Path, stderr: Path) -> Recorded:
        return recording.finish(
            directory, stderr, lambda path: jits.guid_of(path, self.finder.cache)
        )
