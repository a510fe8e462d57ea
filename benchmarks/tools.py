"""spmi and upstream's tools, each doing the same jobs with its own JIT and its own recordings."""

from __future__ import annotations

import abc
import functools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from measuring import SPMI, run

from spmi.dotnet.finder import Finder
from spmi.dotnet.images import is_managed
from spmi.dotnet.installation import QUIET
from spmi.engines.core_root.layout import SHIM, CoreRoot
from spmi.engines.core_root.mcs import Mcs
from spmi.engines.recording_types import RecordingSetup
from spmi.mch.collection import CollectionFile
from spmi.ops.workspace import Workspace
from spmi.store.packing import Packing
from spmi.support.locations import Cache
from spmi.workloads import bundled

_OPTIMIZE_ALL = {"TieredCompilation": "0", "ReadyToRun": "0"}
# Valgrind has little address space and sees no change to code that is mapped twice. With one
# processor the runtime does not spin, which would count too.
_FOR_VALGRIND = {
    "GCHeapHardLimit": "80000000",
    "EnableWriteXorExecute": "0",
    "PROCESSOR_COUNT": "1",
}


def _variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Old runtimes know only the second prefix."""
    return {p + name: value for p in ("DOTNET_", "COMPlus_") for name, value in settings.items()}


class Tools(abc.ABC):
    name: str
    packing: Packing

    def __init__(self, folder: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        finder = Finder(Cache.locate())
        self.sdk = finder.sdk(finder.runtime(with_sdk=True))
        self.sources = bundled.built("compilers", self.sdk, finder.cache)

    def compile(self, *, recorded: bool, under: Sequence[object] = ()) -> None:
        """Roslyn, with tiering and ReadyToRun off. The recordings are left in `recordings`."""
        environment = {**os.environ, **QUIET, **_variables(_OPTIMIZE_ALL)}
        if recorded:
            self.recordings = Path(tempfile.mkdtemp(dir=self.folder))
            environment = self.with_shim(environment)
        if under:
            environment |= _variables(_FOR_VALGRIND)
        run(*under, *self.workload(), env=environment, cwd=self.sources)
        if recorded and not any(file.stat().st_size for file in self.recordings.glob("*.mc")):
            raise SystemExit(f"the shim of {self.name} recorded nothing")

    def workload(self) -> Sequence[object]:
        output = Path(tempfile.mkdtemp(dir=self.folder), "Input.dll")
        return [*self.compiler(), "-noconfig", "-target:library", "-optimize+", f"-out:{output}"]

    @functools.cached_property
    def collection(self) -> CollectionFile:
        self.compile(recorded=True)
        self.merge(self.recordings / "*.mc", self.folder / "roslyn.mch")
        return CollectionFile.open(self.cleaned(self.folder / "roslyn.mch"))

    def cleaned(self, path: Path) -> Path:
        return path

    @abc.abstractmethod
    def collect(self) -> None:
        """From the start of the compiler to a collection that is known to replay."""

    @abc.abstractmethod
    def compiler(self) -> Sequence[object]: ...

    @abc.abstractmethod
    def with_shim(self, environment: Mapping[str, str]) -> dict[str, str]: ...

    @abc.abstractmethod
    def merge(self, pattern: Path, output: Path) -> None:
        """Merge, remove duplicates, and index."""

    @abc.abstractmethod
    def replay_command(self, workers: int) -> Sequence[object]: ...


class Spmi(Tools):
    name = "spmi"
    packing = "zst"
    setup = RecordingSetup()

    def __init__(self, folder: Path, benchmarks: Path | None = None) -> None:
        super().__init__(folder)
        self.benchmarks = benchmarks

    def second_jit(self) -> Path:
        """A copy, as a JIT's options are globals of its library."""
        return Path(shutil.copy(self.sdk.runtime.jit, tempfile.mkdtemp(dir=self.folder)))

    def compiler(self) -> Sequence[object]:
        return [self.sdk.runtime.host, "csc/csc.dll", "@references.rsp", "Input.cs"]

    def with_shim(self, environment: Mapping[str, str]) -> dict[str, str]:
        return Workspace().engine.recorder.prepare(self.recordings, environment, self.setup)

    def collect(self) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            flags = [
                "-collection_type",
                "run",
                "--disable_r2r",
                "-output_mch_path",
                f"{folder}/c.mch",
            ]
            run(SPMI, "collect", *flags, "--", *self.workload(), cwd=self.sources)

    def merge(self, pattern: Path, output: Path) -> None:
        run(SPMI, "merge-mch", "-pattern", pattern, "-output_mch_path", output)

    def replay_command(self, workers: int) -> Sequence[object]:
        return [SPMI, "replay", "-mch_files", self.collection.path, "--parallelism", workers]


class Upstream(Tools):
    name = "upstream"
    packing = "zip"

    def __init__(self, folder: Path, root: Path, csc: Path | None, source: Path | None) -> None:
        """A runtime that is older than the bundled Roslyn needs its own, and an input for it."""
        super().__init__(folder)
        self.root = root
        self._csc = csc or self.sources / "csc" / "csc.dll"
        self._source = source or self.sources / "Input.cs"
        self._jit = root / "libclrjit.so"

    def compiler(self) -> Sequence[object]:
        framework = filter(is_managed, self.root.glob("System.*.dll"))
        return [self.root / "corerun", self._csc, *(f"-r:{f}" for f in framework), self._source]

    def with_shim(self, environment: Mapping[str, str]) -> dict[str, str]:
        loading = _variables({"JitName": SHIM, "JitPath": str(self.root / SHIM)})
        loading |= {"COMPlus_AltJit": "*", "COMPlus_AltJitName": SHIM} if self._is_old else {}
        paths = {"SuperPMIShimPath": str(self._jit), "SuperPMIShimLogPath": str(self.recordings)}
        return {**environment, **loading, **paths}

    @functools.cached_property
    def _is_old(self) -> bool:
        """Such a runtime takes the shim only as an alternative JIT."""
        return Mcs(CoreRoot(root=self.root)).guid() is None

    def merge(self, pattern: Path, output: Path) -> None:
        joined = self.folder / "joined.mch"
        run(self.root / "mcs", "-merge", joined, pattern, "-recursive")
        run(self.root / "mcs", "-removeDup", "-thin", joined, output)
        run(self.root / "mcs", "-toc", output)
        joined.unlink()

    def collect(self) -> None:
        """As superpmi.py does with --clean, which replays twice."""
        self.compile(recorded=True)
        self.merge(self.recordings / "*.mc", self.recordings / "c.mch")
        clean = self.cleaned(self.recordings / "c.mch")
        run(self.root / "superpmi", "-p", self._jit, clean)

    def cleaned(self, path: Path) -> Path:
        failed, clean = self.folder / "failed.mcl", self.folder / "clean.mch"
        subprocess.run(
            [self.root / "superpmi", "-p", "-f", failed, self._jit, path], capture_output=True
        )
        if not failed.read_text().strip():
            return path
        run(self.root / "mcs", "-strip", failed, path, clean)
        run(self.root / "mcs", "-toc", clean)
        return clean

    def replay_command(self, workers: int) -> Sequence[object]:
        parallel = ["-p", workers] if workers > 1 else []
        return [self.root / "superpmi", *parallel, self._jit, self.collection.path]
