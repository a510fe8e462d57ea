"""The Core_Root engine: upstream's shim, `mcs` and `superpmi`, with every result checked."""

import contextlib
import functools
import itertools
import math
import os
import shutil
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Sdk, executable_name, library_name
from spmi.dotnet.settings import PREFIX, without_strays
from spmi.engines import valgrind
from spmi.engines.core_root.baseline import rolling_build
from spmi.engines.core_root.layout import COMPILERS, DISASSEMBLER, SHIM, CoreRoot, header_guid
from spmi.engines.core_root.mcs import Mcs
from spmi.engines.core_root.names import Names
from spmi.engines.core_root.shipping import find_mcs, ship_core_root
from spmi.engines.core_root.superpmi import Row, Superpmi
from spmi.engines.core_root.tool_folder import tool_folder
from spmi.engines.interface import Check, Engine, Shipment, present
from spmi.engines.options import loop_alignment
from spmi.engines.recording_types import Recorded, RecordingSetup
from spmi.engines.replay_types import Compilation, Jit, ReplaySetup, total_costs
from spmi.engines.request import BaselineRequest, CheckedJitRequest, EngineRequest
from spmi.executors.local import LocalExecutor
from spmi.mch.census import Census
from spmi.mch.collection import Collection
from spmi.mch.manifest import CollectionType
from spmi.store.address import PUBLIC_COLLECTIONS
from spmi.support.both import Both
from spmi.support.console import log
from spmi.support.errors import InputError, SpmiError, UsageError, VersionError
from spmi.support.files import sha256_of
from spmi.support.processes import cpu_count
from spmi.support.threads import map_ahead

_LARGEST_BATCH = 4000  # each run of superpmi reads the whole index first
_FULL_DISK_BYTES = 1 << 20
_LONGEST_LOG_PATH = 200  # beyond this, the shim has no room for its file's name


class CoreRootEngine(Engine):
    name = "core_root"
    merges_with_tools = True
    public_store = PUBLIC_COLLECTIONS

    def __init__(self, request: EngineRequest, finder: Finder, core_root: CoreRoot) -> None:
        super().__init__(request, finder)
        self._core_root = core_root
        self._mcs = Mcs(core_root)

    def runtime(self, *, with_sdk: bool = False) -> CoreRoot:
        return self._core_root

    def sdk(self) -> Sdk:
        return self.finder.sdk(None)

    def core_root_for(self, purpose: str) -> CoreRoot:
        return self._core_root

    def find_file(self, name: str) -> Path | None:
        return self._core_root.find(name)

    @property
    def config(self) -> str:
        return self._core_root.build.build_type.lower()

    @property
    def request_for_workers(self) -> EngineRequest:
        """A Core_Root is too large to send, so they have it at the same path."""
        return attrs.evolve(self.request, core_root=self._core_root.root)

    def default_guid(self) -> str:
        return self.guid or "unknown-jit-ee-version"

    @property
    def flags(self) -> list[str]:
        flags = ["-core_root", str(self._core_root.root), *self.target_flags]
        if self.request.product_location:
            flags += ["-product_location", str(self.request.product_location)]
        return flags

    @property
    def target_flags(self) -> list[str]:
        flags = []
        if self.request.altjit:
            flags.append("--altjit")
        if self.request.no_ir_checks:
            flags.append("-no_ir_checks")
        for name in ("arch", "target_os", "target_arch"):
            if value := getattr(self.request, name):
                flags += [f"-{name}", str(value)]
        return flags

    def checks(self) -> list[Check]:
        root = self._core_root

        def optional(name: str, use: str, file: str) -> Check:
            return Check(name, False, lambda: present(root.find(file), file, use))

        def whole() -> str:
            root.check_whole()
            return f"{root.root} ({root.build.name})"

        def disassembler() -> object:
            return present(root.disassembler, DISASSEMBLER, "The diffs need it.")

        no_guid = "Pass -jit_ee_version for stores."
        return [
            Check("Core_Root", False, whole),
            Check("superpmi", True, lambda: root.tool("superpmi")),
            Check("mcs", True, lambda: root.tool("mcs")),
            Check("JIT", True, lambda: root.jit),
            Check("JIT-EE version", False, lambda: present(self.guid, "GUID", no_guid)),
            optional("shim", "`collect` needs it.", SHIM),
            optional("corerun", "`collect` needs it.", executable_name("corerun")),
            Check("coredistools", False, disassembler),
            optional("crossgen2", "That type needs it.", executable_name(COMPILERS["crossgen2"])),
            optional("ilc", "nativeaot needs it.", executable_name(COMPILERS["ilc"])),
            Check("tpdiff", False, lambda: "can use " + ", ".join(self.meters(self.jit()))),
        ]

    @functools.cached_property
    def guid(self) -> str | None:
        """The binaries know best: the sources may have moved on since they were built."""
        built = self._mcs.guid()
        declared = header_guid(self._core_root.checkout) if self._core_root.checkout else None
        if built and declared and built != declared:
            log.warning("the build has the JIT-EE version %s, and its sources %s", built, declared)
        return built or declared

    def jit(self, path: Path | None = None) -> Jit:
        path = (path or self._core_root.jit).absolute()
        if not path.is_file():
            raise InputError(f"there is no JIT at {path}", "Check the path.")
        # superpmi refuses a JIT of another version than its own.
        return Jit(path, sha256_of(path), self.guid)

    def baseline_jit(self, request: BaselineRequest, *, sides_differ: bool) -> Path | None:
        has_history = request.git_hash or request.base_git_hash or self._core_root.checkout
        if sides_differ and not has_history:  # two sets of options are compared on one JIT
            return None
        return rolling_build(self._core_root, self.finder.cache, request)

    def type_of_bare_command(self, run: CollectionType) -> CollectionType:
        """Upstream's benchmark script names no type, and sets tiering for its children itself."""
        return CollectionType(name="untyped", settings=run.settings)

    def check_shadows(self) -> None:
        raise UsageError(
            "upstream's shim cannot record with a shadow JIT, or wide",
            "Leave out -core_root, and name a Release JIT of a stock .NET with -jit_path.",
        )

    def upstream_pmi(self) -> Path | None:
        on_path = (Path(folder, "pmi.dll") for folder in os.get_exec_path())
        return next(filter(Path.is_file, on_path), None) or self.find_file("pmi.dll")

    def check_recording(self, jit: Jit) -> None:
        self._core_root.check_whole()
        self._core_root.require(SHIM)
        self._core_root.tool("superpmi")

    def prepare_recording(
        self, directory: Path, environment: Mapping[str, str], setup: RecordingSetup
    ) -> dict[str, str]:
        if len(str(directory)) > _LONGEST_LOG_PATH:
            raise InputError(
                f"{directory} is too long for upstream's shim", "Pass a shorter -temp_dir."
            )
        # Tools too old to tell their version go with a runtime that knows only the old prefix.
        old = without_strays(environment)[1] if self.guid is None else []
        names = [name.removeprefix(PREFIX) for name in old if name.startswith(PREFIX)]
        return {
            **{f"COMPlus_{name}": environment[PREFIX + name] for name in names},
            "DOTNET_JitName": SHIM,
            "DOTNET_JitPath": str(self._core_root.require(SHIM)),
            "DOTNET_EnableExtraSuperPmiQueries": "1",
            "SuperPMIShimPath": str(setup.jit or self._core_root.jit),
            **environment,
            "SuperPMIShimLogPath": str(directory),
        }

    def finish_recording(self, directory: Path, stderr: Path) -> Recorded:
        # Upstream's shim is silent about a failed write.
        full = shutil.disk_usage(directory).free < _FULL_DISK_BYTES
        failure = f"the disk of {directory} is full" if full else None
        return Recorded(files=sorted(directory.glob("*.mc")), failure=failure)

    def open(self, collection: Collection) -> Collection:
        if collection.flavor.engine != self.name:
            return collection

        def ask_the_jit(numbers: Sequence[int]) -> None:
            implied = self.request.implied_options
            setup = ReplaySetup(jit=self.jit(), implied=implied, workers=cpu_count())
            for _ in self.replay(named, numbers, setup):
                pass  # each replay hands its names to the describer

        named = attrs.evolve(collection, describer=Names(collection, self._mcs, ask_the_jit))
        return named

    def census(self, collection: Collection) -> Census:
        census = Census.take(attrs.evolve(collection, describer=None).describe())
        if collection.flavor.engine != self.name:
            return census
        return attrs.evolve(census, kinds=self._mcs.kinds(collection) or census.kinds)

    def survey(self, collection: Collection) -> Census:
        collection.verify()
        methods = Census.take(self.open(collection).describe()).methods
        return attrs.evolve(self.census(collection), methods=methods)

    def remove_duplicates(self, collection: Collection, folder: Path) -> Collection | None:
        if collection.flavor.engine != self.name:
            return None
        return self._mcs.remove_duplicates(collection, folder / "distinct.mch")

    def check_replay(self, collection: Collection, jit: Jit) -> None:
        if collection.flavor.engine != self.name:
            raise VersionError(
                f"{collection.path} is in the built-in engine's format, not in upstream's",
                "Leave out -core_root; inside a dotnet/runtime checkout, pass -runtime or -dotnet.",
            )
        recorded = collection.guid
        if recorded and jit.guid and recorded != jit.guid:
            raise VersionError(
                "the collection and the Core_Root have different JIT-EE versions:\n"
                f"  {recorded}  {collection.path}\n  {jit.guid}  {self._core_root.root}",
                "Use the build that recorded it, or collect again.",
            )

    def replay(
        self, collection: Collection, numbers: Sequence[int], setup: ReplaySetup
    ) -> Generator[Compilation, None, None]:
        with contextlib.closing(self._replay(collection, numbers, [setup])) as rows:
            yield from (row[0] for row in rows)

    def replay_pair(
        self, collection: Collection, numbers: Sequence[int], base: ReplaySetup, diff: ReplaySetup
    ) -> Iterator[tuple[Compilation, Compilation]]:
        launcher = self._pin() if base.meter == "pin" else ()
        with contextlib.closing(self._replay(collection, numbers, [base, diff], launcher)) as rows:
            yield from ((first, second) for first, second in rows)

    def _replay(
        self,
        collection: Collection,
        numbers: Sequence[int],
        sides: Sequence[ReplaySetup],
        launcher: Sequence[str] = (),
    ) -> Generator[Row, None, None]:
        setup = sides[0]
        share = math.ceil(len(numbers) / setup.workers)
        size = 1 if setup.listings else max(1, min(_LARGEST_BATCH, share))
        with self._superpmi(collection, launcher) as (superpmi, executor):

            def replay_batch(at: int) -> list[Row]:
                batch = numbers[at : at + size]
                if setup.listings:
                    return [superpmi.listing(batch[0], setup)]
                return superpmi.replay(batch, sides)

            batches = map_ahead(
                replay_batch, range(0, len(numbers), size), setup.workers, cancel=executor.cancel
            )
            with contextlib.closing(batches):
                try:
                    for row in itertools.chain.from_iterable(batches):
                        name = superpmi.names.pop(row[0].number, "")
                        if isinstance(collection.describer, Names):
                            collection.describer.remember(row, name)
                        yield row
                except SpmiError as error:
                    error.message = f"cannot replay {collection.path}: {error.message}"
                    raise

    @contextlib.contextmanager
    def _superpmi(
        self, collection: Collection, launcher: Sequence[str]
    ) -> Iterator[tuple[Superpmi, LocalExecutor]]:
        executor = LocalExecutor(1)
        with tool_folder(collection, keep=self.request.skip_cleanup) as folder:
            flags = self._superpmi_flags()
            yield Superpmi(self._core_root, folder, executor.run_command, flags, launcher), executor

    def _superpmi_flags(self) -> list[str]:
        flags = []
        if self.request.break_on_assert:
            flags.append("-boa")
        if self.request.break_on_error:
            flags.append("-boe")
        build = self._core_root.build
        if build.target[1] != build.arch:
            flags += ["-target", build.target[1]]
        return flags

    def _pin(self) -> list[str]:
        build = self._core_root.build
        folder = self.finder.cache.root / "pintools" / "1.0" / build.os
        program = folder / executable_name("pin")
        tool = folder / f"clrjit_inscount_{build.arch}" / library_name("clrjit_inscount")
        if not (program.is_file() and tool.is_file()):
            return []
        return [str(program), "-follow_execv", "-t", str(tool), "-quiet", "--"]

    def meters(self, jit: Jit) -> list[str]:
        available = {"pin": self._pin(), "time": True, "valgrind": valgrind.is_installed()}
        return [meter for meter, is_available in available.items() if is_available]

    def cost(
        self, collection: Collection, numbers: Sequence[int], base: ReplaySetup, diff: ReplaySetup
    ) -> tuple[int, int]:
        if base.meter == "pin":
            return total_costs(self.replay_pair(collection, numbers, base, diff))
        totals = [0, 0]
        with self._superpmi(collection, ()) as (superpmi, _):
            for turn, at in enumerate(range(0, len(numbers), _LARGEST_BATCH)):
                batch = numbers[at : at + _LARGEST_BATCH]
                for side in (1, 0) if turn % 2 else (0, 1):
                    totals[side] += _process_cost(superpmi, batch, (base, diff)[side])
        if not all(totals):
            raise SpmiError("no cost could be measured for superpmi", "Select more contexts.")
        return totals[0], totals[1]

    def for_asmdiffs(
        self, request: CheckedJitRequest, setups: Both[ReplaySetup]
    ) -> Both[ReplaySetup]:
        base, diff = setups
        both = {**diff.implied, "JitEnableNoWayAssert": "1", "JitNoForceFallback": "1"}
        both |= loop_alignment(request, base, diff)
        if request.gcinfo:
            both["JitGCDump"] = "*"
        if request.debuginfo:
            both |= {"JitDebugDump": "*", "JitDisasmWithDebugInfo": "1"}
        base_only = {} if request.full_ir_checks else {"JitEnablePhaseChecks": "0"}
        base = attrs.evolve(base, ignores_recorded_options=request.diff_with_release)
        diff = attrs.evolve(diff, ignores_recorded_options=request.diff_with_release)
        return Both(attrs.evolve(base, implied=both | base_only), attrs.evolve(diff, implied=both))

    def report_folder(self, kind: str) -> Path:
        """That is where upstream's users look."""
        return self.finder.cache.root

    def ship(self, shipment: Shipment) -> tuple[str, Path]:
        self._core_root.check_whole()
        return "-core_root", ship_core_root(self._core_root, shipment)

    def ship_merge_tools(self, named: Path | None, agent_arch: str, folder: Path) -> bool:
        mcs = find_mcs(self._core_root, named, agent_arch)
        if mcs:
            folder.mkdir()
            shutil.copy(mcs, folder)
        return mcs is not None


def _process_cost(superpmi: Superpmi, numbers: Sequence[int], setup: ReplaySetup) -> int:
    counting = setup.meter == "valgrind"
    with valgrind.Callgrind() as callgrind:
        superpmi.launcher = callgrind.launcher if counting else ()
        superpmi.cpu_seconds = 0
        for (compilation,) in superpmi.replay(numbers, [setup]):
            compilation.measured_cost()
        if counting:
            return callgrind.instructions_in(setup.jit.path)
    return round(superpmi.cpu_seconds * 1e9)
