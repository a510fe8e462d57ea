"""The built-in engine: spmi's own shim and replayer, on a stock .NET."""

import contextlib
import functools
import shutil
import subprocess
import uuid
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn

import attrs

from spmi.dotnet.installation import Runtime, Sdk, library_name
from spmi.dotnet.releases import RELEASES, is_too_new
from spmi.engines import valgrind
from spmi.engines.builtin import binaries, recording
from spmi.engines.builtin.foreign_jits import foreign_platform
from spmi.engines.builtin.native.table import Version, versions
from spmi.engines.builtin.shipping import ship_runtime
from spmi.engines.builtin.worker import Worker
from spmi.engines.builtin.worker_pool import replay_sides
from spmi.engines.guids import guid_and_series
from spmi.engines.interface import JIT_OPTIONS, Check, Engine, Shipment, present
from spmi.engines.options import loop_alignment, wants_raw_listings
from spmi.engines.recording_types import Recorded, RecordingSetup
from spmi.engines.replay_types import Compilation, Jit, ReplaySetup, total_costs
from spmi.engines.request import BaselineRequest, CheckedJitRequest
from spmi.mch.collection import Collection
from spmi.support.both import Both
from spmi.support.console import log, some
from spmi.support.errors import InputError, SpmiError, UnavailableError, UsageError, VersionError
from spmi.support.files import sha256_of
from spmi.support.platforms import host_arch, host_os, host_platform
from spmi.support.processes import describe_exit

_JIT_FILE = library_name("clrjit")
_PROBE_SECONDS = 60
_NEED_A_CORE_ROOT = (
    "product_location", "jit_name", "altjit", "break_on_assert", "break_on_error", "no_ir_checks"
)  # fmt: skip


class BuiltinEngine(Engine):
    name = "builtin"
    can_borrow = True

    def check_request(self) -> None:
        for name in _NEED_A_CORE_ROOT:
            if getattr(self.request, name):
                self.core_root_for(f"-{name}")
        if self.request.build.target != (host_os(), host_arch()):
            self.core_root_for("another platform")

    def runtime(self, *, with_sdk: bool = False) -> Runtime:
        binaries.check_built()  # so that an engine that cannot work costs no download
        return self.finder.runtime(with_sdk=with_sdk)

    def for_programs(self, needs: Mapping[str, str]) -> Engine:
        """Programs for a version before those that spmi knows are rolled forward."""
        needs = {name: each for name, each in needs.items() if each in RELEASES or is_too_new(each)}
        if self.finder.version or self.finder.series or not needs:
            return self
        newest = max(needs.values(), key=float)
        if older := [f"{name} for {series}" for name, series in needs.items() if series != newest]:
            raise UsageError(
                f"a collection holds one version of .NET, but some payloads ask for {newest}, "
                f"and {some(older)}",
                f"Collect each version's apart, or run them all on one with -runtime {newest}.",
            )
        if not self.finder.can_provide(newest):
            log.warning(".NET %s is not installed, and is not fetched", newest)
            return self
        return self._on(newest)

    def check_series(self, needs: Mapping[str, str]) -> None:
        named = self.finder.runtime().series if self.finder.root else self.finder.wanted_series
        causes = {f"{name} needs": series for name, series in needs.items()}
        for cause, series in {**causes, "the runtime is": named}.items():
            if is_too_new(series):
                raise VersionError(
                    f"{cause} .NET {series}, and by itself spmi records only {some(RELEASES)}",
                    f"Pass -core_root DIR, with a dotnet/runtime build of .NET {series}.",
                )

    def for_guid(self, guid: str | None) -> Engine:
        version = binaries.version_with(guid)
        return self._on(version.runtime) if version else self

    def _on(self, series: str) -> Engine:
        request = attrs.evolve(self.request, series=series)
        return BuiltinEngine(request, attrs.evolve(self.finder, series=series))

    def sdk(self) -> Sdk:
        runtime = self.finder.runtime(with_sdk=True)
        return self.finder.sdk(runtime, self.request.sdk_series or runtime.series)

    def core_root_for(self, purpose: str) -> NoReturn:
        raise UsageError(
            f"{purpose} needs the tools of a dotnet/runtime build", "Pass -core_root DIR."
        )

    @property
    def config(self) -> str:
        return "release"

    def default_guid(self) -> str:
        series = self.finder.runtime().series if self.finder.root else self.finder.wanted_series
        return (binaries.version_of(series) or binaries.usual_version()).guid

    def checks(self) -> list[Check]:
        def runtime() -> Runtime:
            found = self.finder.runtime() if self.finder.root else self.finder.installed_runtime()
            if found is None:
                problem = f"no .NET {self.finder.wanted_series} is installed"
                raise UnavailableError(problem, "spmi fetches one unless it is offline.")
            return found

        def engine() -> str:
            binaries.check_built()
            return f"JIT-EE {_supported_guids()}"

        def jit() -> str:
            found = self.jit(runtime().jit)
            self.check_recording(found)
            return f"JIT-EE {found.guid}; tpdiff can use {', '.join(self.meters(found))}"

        def options() -> str:
            return " ".join(sorted(self.jit(runtime().jit).options or ()))

        def sdk() -> object:
            found = Sdk.beside(runtime())
            return present(found and found.version, "SDK", "The samples and pmi fetch one.")

        is_needed = self.finder.cache.offline or self.finder.root is not None
        return [
            Check("built-in engine", True, engine),
            Check("runtime", is_needed, lambda: runtime().describe()),
            Check("JIT", is_needed, jit),
            Check("SDK", False, sdk),
            Check(JIT_OPTIONS, False, options),
        ]

    def baseline_jit(self, request: BaselineRequest, *, sides_differ: bool) -> None:
        if request != BaselineRequest():
            self.core_root_for("a baseline from git history")

    def jit(self, path: Path | None = None) -> Jit:
        path = (path or self.runtime().jit).absolute()
        if not path.is_file():
            raise InputError(f"there is no JIT at {path}", f"Name the file, such as {_JIT_FILE}.")
        if platform := foreign_platform(path):
            raise VersionError(
                f"{path} is a JIT for {platform}, and this machine is {host_platform()}",
                "Name a JIT for this machine, or use that build's own tools: -core_root DIR.",
            )
        sha256 = sha256_of(path)
        jit = _ask(self._replayer(binaries.usual_version()), path, sha256)
        version = binaries.version_with(jit.guid)
        # Any replayer can ask for the GUID, but only a JIT's own can read the names of its options.
        return _ask(self._replayer(version), path, sha256) if version else jit

    def _replayer(self, version: Version) -> Path:
        return binaries.folder_of(version, self.finder.cache) / binaries.NAMES.replayer

    def _version(self, jit: Jit) -> Version:
        version = binaries.version_with(jit.guid)
        if version is None:
            raise VersionError(
                f"{jit.path} has the JIT-EE version {jit.guid}, and the built-in engine supports "
                + _supported_guids(),
                "Leave out -dotnet and -runtime to have .NET fetched, or pass -core_root DIR.",
            )
        return version

    def check_recording(self, jit: Jit) -> None:
        self._version(jit)

    def prepare_recording(
        self, directory: Path, environment: Mapping[str, str], setup: RecordingSetup
    ) -> dict[str, str]:
        version = binaries.version_with(setup.guid) or binaries.usual_version()
        shim = binaries.folder_of(version, self.finder.cache) / binaries.NAMES.shim
        return recording.prepare(
            directory, environment, attrs.evolve(setup, guid=version.guid), shim
        )

    def finish_recording(self, directory: Path, stderr: Path) -> Recorded:
        return recording.finish(directory, stderr, self._guid_of)

    def _guid_of(self, path: Path) -> str:
        try:
            return str(_ask(self._replayer(binaries.usual_version()), path, sha256_of(path)).guid)
        except (SpmiError, OSError):
            return "(unknown)"

    def check_replay(self, collection: Collection, jit: Jit) -> None:
        if collection.flavor.engine != "builtin":
            raise VersionError(
                f"{collection.path} is in upstream's format, which needs upstream's tools",
                "Pass -core_root DIR, from the build that recorded it.",
            )
        target = collection.flavor.target
        if target and target.platform != host_platform():
            raise VersionError(
                f"{collection.path} holds code for {target.platform}, and {jit.path} is a JIT "
                f"for {host_platform()}",
                f"Replay it on {target.platform}.",
            )
        if collection.flavor.guid != jit.guid:
            raise VersionError(
                "the collection and the JIT have different JIT-EE versions:\n"
                f"  {guid_and_series(collection.flavor.guid)}  {collection.path}\n"
                f"  {guid_and_series(jit.guid)}  {jit.path}",
                "Use a JIT of the .NET release that recorded the collection, or collect again. "
                "`spmi compare` records and compares two releases.",
            )
        self.check_recording(jit)

    def replay(
        self, collection: Collection, numbers: Sequence[int], setup: ReplaySetup
    ) -> Generator[Compilation, None, None]:
        with contextlib.closing(self._replay(collection, numbers, [setup])) as results:
            for (compilation,) in results:
                yield compilation

    def replay_pair(
        self, collection: Collection, numbers: Sequence[int], base: ReplaySetup, diff: ReplaySetup
    ) -> Iterator[tuple[Compilation, Compilation]]:
        with contextlib.closing(self._replay(collection, numbers, [base, diff])) as results:
            yield from ((first, second) for first, second in results)

    def _replay(
        self, collection: Collection, numbers: Sequence[int], sides: Sequence[ReplaySetup]
    ) -> Generator[tuple[Compilation, ...], None, None]:
        for setup in sides:
            self.check_replay(collection, setup.jit)
        replayer = self._replayer(self._version(sides[0].jit))
        return replay_sides(replayer, collection, numbers, sides, self.finder.cache)

    def meters(self, jit: Jit) -> list[str]:
        replayer = self._replayer(self._version(jit))
        has_counters = _probe(replayer, jit.path, "counters").returncode == 0
        available = {"counters": has_counters, "time": True, "valgrind": valgrind.is_installed()}
        return [meter for meter, is_available in available.items() if is_available]

    def cost(
        self, collection: Collection, numbers: Sequence[int], base: ReplaySetup, diff: ReplaySetup
    ) -> tuple[int, int]:
        if base.meter == "valgrind":
            count = functools.partial(_count, self._replayer(self._version(base.jit)))
            with ThreadPoolExecutor(min(2, base.workers)) as pool:
                counts = [pool.submit(count, collection, numbers, setup) for setup in (base, diff)]
            return counts[0].result(), counts[1].result()
        return total_costs(self.replay_pair(collection, numbers, base, diff))

    def for_asmdiffs(
        self, request: CheckedJitRequest, setups: Both[ReplaySetup]
    ) -> Both[ReplaySetup]:
        if refused := attrs.evolve(request, alignloops=False).flags:
            self.core_root_for(refused[0])
        implied = loop_alignment(request, *setups)
        return setups.map(lambda setup: attrs.evolve(setup, implied=implied))

    def for_listings(self, setup: ReplaySetup) -> ReplaySetup:
        """The JIT must print the addresses, so that they can be named before they are hidden."""
        setup = super().for_listings(setup)
        if wants_raw_listings(setup):
            return setup
        plain = {"JitDisasmDiffable": "0", "JitDisasmWithCodeBytes": "0"}
        return attrs.evolve(setup, options={**setup.options, **plain})

    def ship(self, shipment: Shipment) -> tuple[str, Path]:
        self.ship_replayer(shipment.folder, self.jit())
        return "-dotnet", ship_runtime(self.finder, shipment)

    def ship_replayer(self, folder: Path, jit: Jit) -> None:
        """A work item has no compiler to build it with."""
        parts = binaries.folder_of(self._version(jit), self.finder.cache)
        shipped = folder / "lib" / "spmi" / "engines" / "builtin" / "bin" / parts.name
        shutil.copytree(parts, shipped, dirs_exist_ok=True)


def _supported_guids() -> str:
    return ", ".join(guid_and_series(version.guid) for version in versions())


def _probe(replayer: Path, jit: Path, *questions: str) -> subprocess.CompletedProcess[str]:
    """Every command waits for this. It starts nothing further, and so needs no guard."""
    command = [str(replayer), "probe", str(jit), *questions]
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PROBE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"cannot load {jit} as a JIT: it hangs", "Check its build.") from None


@functools.cache
def _ask(replayer: Path, path: Path, sha256: str) -> Jit:
    probe = _probe(replayer, path)
    if probe.returncode != 0:
        cause = probe.stderr.strip() or f"the replayer {describe_exit(probe.returncode)}"
        raise InputError(
            f"cannot load {path} as a JIT: {cause}",
            f"Name a {_JIT_FILE} built for {host_platform()}.",
        )
    guid, *lines = probe.stdout.splitlines()
    options = {name: kind for kind, _, name in (line.partition(" ") for line in lines)}
    return Jit(path, sha256, str(uuid.UUID(bytes_le=bytes.fromhex(guid))), options)


def _count(
    replayer: Path, collection: Collection, numbers: Sequence[int], setup: ReplaySetup
) -> int:
    slow = attrs.evolve(setup, timeout=setup.timeout * valgrind.SLOWDOWN)
    with valgrind.Callgrind(within="spmi::Replayer::compile*") as callgrind:
        with contextlib.closing(
            Worker([*callgrind.launcher, replayer], collection, slow)
        ) as worker:
            for at in range(0, len(numbers), 1024):
                for compilation in worker.replay(numbers[at : at + 1024]):
                    compilation.measured_cost()
        return callgrind.instructions_in(setup.jit.path)
