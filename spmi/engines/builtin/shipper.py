"""Copies a stock .NET for Helix work items: the frameworks that they need, and no SDK."""

import re
import shutil
from pathlib import Path

import attrs

from spmi.dotnet.finder import Finder
from spmi.dotnet.frameworks import Framework, required_frameworks
from spmi.dotnet.hosting import ASPNET, aspnet_folder
from spmi.dotnet.installation import FRAMEWORK, Runtime, versions_in
from spmi.engines.builtin import binaries, jits
from spmi.engines.interface import Engine
from spmi.engines.replay_types import Jit
from spmi.engines.shipper import Shipment, Shipper
from spmi.support.console import log
from spmi.support.errors import InputError

_CONDA_LIBRARY = re.compile(r"lib(icu(uc|i18n|data)|stdc\+\+|gcc_s)\.so\.\d+")


@attrs.frozen
class BuiltinShipper(Shipper):
    engine: Engine

    def ship(self, shipment: Shipment) -> tuple[str, Path]:
        self.ship_replayer(shipment.folder, self.engine.jit())
        return "-dotnet", _ship_runtime(self.engine.finder, shipment)

    def ship_replayer(self, folder: Path, jit: Jit) -> None:
        """A work item has no compiler to build it with."""
        parts = binaries.folder_of(jits.version_of(jit), self.engine.finder.cache)
        shipped = folder / "lib" / "spmi" / "engines" / "builtin" / "bin" / parts.name
        shutil.copytree(parts, shipped, dirs_exist_ok=True)


def _ship_runtime(finder: Finder, shipment: Shipment) -> Path:
    runtime = finder.runtime()
    root = shipment.folder / "runtime" / "dotnet"
    shutil.copytree(runtime.root / "host", root / "host")
    for framework in _frameworks(finder, runtime, shipment):
        shutil.copytree(framework, root / "shared" / framework.parent.name / framework.name)
    shutil.copy(runtime.host, root)
    # A conda package finds ICU and libstdc++ one folder up.
    if (runtime.root.parent.parent / "conda-meta").is_dir():
        for library in runtime.root.parent.iterdir():
            if _CONDA_LIBRARY.fullmatch(library.name):
                shutil.copy(library, root.parent)
    return root


def _frameworks(finder: Finder, runtime: Runtime, shipment: Shipment) -> set[Path]:
    folders = {runtime.framework}
    certain = {assembly.with_suffix(".runtimeconfig.json") for assembly in shipment.assemblies}
    for bundle in shipment.bundles:
        for config in bundle.rglob("*.runtimeconfig.json"):
            try:
                for needed in required_frameworks(config):
                    folders.add(_folder(finder, runtime, needed, config))
            except InputError as error:
                if config in certain:
                    raise
                log.warning("%s", error.message)  # a script may or may not start that program
    return folders


def _folder(finder: Finder, runtime: Runtime, needed: Framework, config: Path) -> Path:
    if needed.name == FRAMEWORK:
        folders = [runtime.framework]
    elif needed.name == ASPNET:
        folders = [aspnet_folder(finder, runtime)]
    else:
        parent = runtime.root / "shared" / needed.name
        folders = [parent / version for version in versions_in(parent, runtime.series)]
    for folder in folders:
        if needed.accepts(folder.name):
            return folder
    raise InputError(
        f"{config.name} needs {needed.name} {needed.version}, which work items would not get "
        f"from {runtime.describe()}",
        "Install it there, or name another .NET with -dotnet.",
    )
