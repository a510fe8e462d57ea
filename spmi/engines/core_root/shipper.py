"""Copies a Core_Root for Helix. Its files are named for its own system, which may not be this."""

import re
import shutil
from pathlib import Path

import attrs

from spmi.dotnet.installation import executable_name, library_name
from spmi.engines.core_root.layout import SHIM_STEM, CoreRoot
from spmi.engines.request import EngineRequest
from spmi.engines.shipper import Shipment, Shipper
from spmi.support.errors import InputError
from spmi.support.platforms import can_run

_JIT = re.compile(r"(lib)?clrjit\w*\.(dll|so|dylib)")
_TOOL = re.compile(r"(lib)?(superpmi|mcs)\b.*")


@attrs.frozen
class CoreRootShipper(Shipper):
    merges_with_tools = True

    request: EngineRequest
    core_root: CoreRoot

    def ship(self, shipment: Shipment) -> tuple[str, Path]:
        self.core_root.check_whole()
        return "-core_root", _ship_core_root(self.core_root, shipment)

    def ship_merge_tools(self, named: Path | None, agent_arch: str, folder: Path) -> bool:
        mcs = _find_mcs(self.core_root, named, agent_arch)
        if mcs:
            folder.mkdir()
            shutil.copy(mcs, folder)
        return mcs is not None

    @property
    def request_for_workers(self) -> EngineRequest:
        """A Core_Root is too large to send, so they have it at the same path."""
        return attrs.evolve(self.request, core_root=self.core_root.root)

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


def _ship_core_root(checked: CoreRoot, shipment: Shipment) -> Path:
    """A Release runtime is far quicker to run, and only the JIT has to be Checked."""
    release = shipment.release_core_root
    if release and not release.is_dir():
        raise InputError(f"{release} is not a folder", "Check -release_core_root_directory.")
    copy = shipment.folder / "core_root"
    shutil.copytree(release or checked.root, copy, ignore=shutil.ignore_patterns("*.pdb", "*.dbg"))
    if release:
        for path in filter(Path.is_file, checked.root.iterdir()):
            lacks_tool = _TOOL.fullmatch(path.name) and not (copy / path.name).exists()
            if lacks_tool or _JIT.fullmatch(path.name):
                shutil.copy(path, copy)
    for name in _needed_files(checked, shipment):
        if not (copy / name).is_file():
            (copy / name).parent.mkdir(exist_ok=True)
            shutil.copy(checked.require(name), copy / name)  # from the product's folder
    return copy


def _needed_files(core_root: CoreRoot, shipment: Shipment) -> list[str]:
    system = core_root.build.os
    programs = ["superpmi", "mcs", *(shipment.compilers or ["corerun"])]
    names = [executable_name(program, system) for program in programs]
    names.append(library_name(SHIM_STEM, system))
    if not shipment.has_own_jit:
        names.append(core_root.jit_file_name(system))
    return names


def _find_mcs(core_root: CoreRoot, named: Path | None, agent_arch: str) -> Path | None:
    """One that the agent can run."""
    name = executable_name("mcs", core_root.build.os)
    if named:
        if not (named / name).is_file():
            raise InputError(f"{named} has no {name}", "Check -merge_core_root.")
        return named / name
    if can_run(agent_arch, core_root.build.arch):
        return core_root.find(name)
    product = core_root.product_for(attrs.evolve(core_root.build, arch=agent_arch))
    return product / name if product and (product / name).is_file() else None
