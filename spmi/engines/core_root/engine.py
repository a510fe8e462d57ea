"""The Core_Root engine: upstream's shim, `mcs` and `superpmi`, with every result checked."""

import functools
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Sdk, executable_name
from spmi.engines.core_root.baseline import rolling_build
from spmi.engines.core_root.layout import COMPILERS, DISASSEMBLER, SHIM, CoreRoot, header_guid
from spmi.engines.core_root.mcs import Mcs
from spmi.engines.core_root.names import Names
from spmi.engines.core_root.recorder import CoreRootRecorder
from spmi.engines.core_root.replayer import CoreRootReplayer
from spmi.engines.core_root.shipper import CoreRootShipper
from spmi.engines.interface import Check, Engine, present
from spmi.engines.recorder import Recorder
from spmi.engines.replay_types import Jit, ReplaySetup
from spmi.engines.replayer import LocalReplayer
from spmi.engines.request import BaselineRequest, EngineRequest
from spmi.engines.shipper import Shipper
from spmi.mch.census import Census
from spmi.mch.collection import CollectionFile
from spmi.store.address import PUBLIC_COLLECTIONS
from spmi.support.console import log
from spmi.support.errors import InputError
from spmi.support.files import sha256_of
from spmi.support.processes import cpu_count


class CoreRootEngine(Engine):
    name = "core_root"
    public_store = PUBLIC_COLLECTIONS

    def __init__(self, request: EngineRequest, finder: Finder, core_root: CoreRoot) -> None:
        super().__init__(request, finder)
        self._core_root = core_root
        self._mcs = Mcs(core_root)

    @property
    def recorder(self) -> Recorder:
        return CoreRootRecorder(self, self._core_root, self._mcs)

    @property
    def replayer(self) -> LocalReplayer:
        return CoreRootReplayer(self, self._core_root)

    @property
    def shipper(self) -> Shipper:
        return CoreRootShipper(self.request, self._core_root)

    def runtime(self, *, with_sdk: bool = False) -> CoreRoot:
        return self._core_root

    def sdk(self) -> Sdk:
        return self.finder.sdk(None)

    def core_root_for(self, purpose: str) -> CoreRoot:
        return self._core_root

    def script_caches(self) -> list[Path]:
        return list(filter(None, [self.finder.cache.root, self._core_root.script_cache]))

    def find_file(self, name: str) -> Path | None:
        return self._core_root.find(name)

    @property
    def config(self) -> str:
        return self._core_root.build.build_type.lower()

    def default_guid(self) -> str:
        return self.guid or "unknown-jit-ee-version"

    @property
    def flags(self) -> list[str]:
        flags = ["-core_root", str(self._core_root.root), *self.shipper.target_flags]
        if self.request.product_location:
            flags += ["-product_location", str(self.request.product_location)]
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
            Check(
                "tpdiff", False, lambda: "can use " + ", ".join(self.replayer.meters(self.jit()))
            ),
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

    def open(self, collection: CollectionFile) -> CollectionFile:
        if collection.flavor.engine != self.name:
            return collection

        def ask_the_jit(numbers: Sequence[int]) -> None:
            implied = self.request.implied_options
            setup = ReplaySetup(jit=self.jit(), implied=implied, workers=cpu_count())
            for _ in self.replayer.replay(named, numbers, setup):
                pass  # each replay hands its names to the describer

        named = attrs.evolve(collection, describer=Names(collection, self._mcs, ask_the_jit))
        return named

    def census(self, collection: CollectionFile) -> Census:
        census = Census.take(attrs.evolve(collection, describer=None).describe())
        if collection.flavor.engine != self.name:
            return census
        return attrs.evolve(census, kinds=self._mcs.kinds(collection) or census.kinds)

    def survey(self, collection: CollectionFile) -> Census:
        collection.verify()
        methods = Census.take(self.open(collection).describe()).methods
        return attrs.evolve(self.census(collection), methods=methods)
