"""Records with upstream's shim."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import attrs

from spmi.dotnet.settings import PREFIX, without_strays
from spmi.engines.core_root.layout import SHIM, CoreRoot
from spmi.engines.core_root.mcs import Mcs
from spmi.engines.interface import Engine
from spmi.engines.recorder import Recorder
from spmi.engines.recording_types import Recorded, RecordingSetup
from spmi.engines.replay_types import Jit
from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import CollectionType
from spmi.support.errors import InputError, UsageError

_FULL_DISK_BYTES = 1 << 20
_LONGEST_LOG_PATH = 200  # beyond this, the shim has no room for its file's name


@attrs.frozen
class CoreRootRecorder(Recorder):
    engine: Engine
    core_root: CoreRoot
    mcs: Mcs

    def check(self, jit: Jit) -> None:
        self.core_root.check_whole()
        self.core_root.require(SHIM)
        self.core_root.tool("superpmi")

    def check_shadows(self) -> None:
        raise UsageError(
            "upstream's shim cannot record with a shadow JIT, or wide",
            "Leave out -core_root, and name a Release JIT of a stock .NET with -jit_path.",
        )

    def type_of_bare_command(self, run: CollectionType) -> CollectionType:
        """Upstream's benchmark script names no type, and sets tiering for its children itself."""
        return CollectionType(name="untyped", settings=run.settings)

    def upstream_pmi(self) -> Path | None:
        on_path = (Path(folder, "pmi.dll") for folder in os.get_exec_path())
        return next(filter(Path.is_file, on_path), None) or self.core_root.find("pmi.dll")

    def prepare(
        self, directory: Path, environment: Mapping[str, str], setup: RecordingSetup
    ) -> dict[str, str]:
        if len(str(directory)) > _LONGEST_LOG_PATH:
            raise InputError(
                f"{directory} is too long for upstream's shim", "Pass a shorter -temp_dir."
            )
        # Tools too old to tell their version go with a runtime that knows only the old prefix.
        old = without_strays(environment)[1] if self.engine.guid is None else []
        names = [name.removeprefix(PREFIX) for name in old if name.startswith(PREFIX)]
        return {
            **{f"COMPlus_{name}": environment[PREFIX + name] for name in names},
            "DOTNET_JitName": SHIM,
            "DOTNET_JitPath": str(self.core_root.require(SHIM)),
            "DOTNET_EnableExtraSuperPmiQueries": "1",
            "SuperPMIShimPath": str(setup.jit or self.core_root.jit),
            **environment,
            "SuperPMIShimLogPath": str(directory),
        }

    def finish(self, directory: Path, stderr: Path) -> Recorded:
        # Upstream's shim is silent about a failed write.
        full = shutil.disk_usage(directory).free < _FULL_DISK_BYTES
        failure = f"the disk of {directory} is full" if full else None
        return Recorded(files=sorted(directory.glob("*.mc")), failure=failure)

    def remove_duplicates(self, collection: CollectionFile, folder: Path) -> CollectionFile | None:
        if collection.flavor.engine != self.engine.name:
            return None
        return self.mcs.remove_duplicates(collection, folder / "distinct.mch")
