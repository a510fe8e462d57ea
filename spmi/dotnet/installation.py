"""An installation of .NET: the folder that holds the `dotnet` host. spmi never writes to one."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import attrs

from spmi.dotnet.releases import series_of
from spmi.dotnet.settings import without_strays
from spmi.support.locations import without_colon
from spmi.support.platforms import host_os

FRAMEWORK = "Microsoft.NETCore.App"

# No telemetry, and none of the first-run steps that write to the user's home.
QUIET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_NOLOGO": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_ADD_GLOBAL_TOOLS_TO_PATH": "false",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
}


def executable_name(name: str, system: str = host_os()) -> str:
    return f"{name}.exe" if system == "windows" else name


def library_name(name: str, system: str = host_os()) -> str:
    return {"windows": f"{name}.dll", "osx": f"lib{name}.dylib"}.get(system, f"lib{name}.so")


def knows_setting(folder: Path, name: str) -> bool:
    """Whether the runtime in `folder`, as opposed to its JIT, has a setting of this name."""
    return holds_text(folder / library_name("coreclr"), f"\0{name}\0")


def holds_text(library: Path, text: str) -> bool:
    """The names of settings are UTF-16 in some versions of .NET, and UTF-8 in others."""
    image = library.read_bytes()
    return any(text.encode(code) in image for code in ("utf-16-le", "utf-8"))


def versions_in(folder: Path, prefix: str = "") -> list[str]:
    """The versions that `folder` has a subfolder for and that `prefix` selects, newest first."""
    names = [path.name for path in folder.glob("[0-9]*") if path.is_dir()]
    selected = (name for name in names if matches(name, prefix))
    return sorted(selected, key=version_order, reverse=True)


def matches(version: str, prefix: str) -> bool:
    return not prefix or version == prefix or version.startswith(prefix + ".")


def version_order(version: str) -> tuple[list[int], bool, str]:
    release, _, preview = version.partition("-")
    return [int(number) for number in re.findall(r"\d+", release)], not preview, preview


@attrs.frozen
class Runtime:
    """One version of the runtime, in its installation."""

    root: Path
    version: str

    @classmethod
    def inside(cls, root: Path, prefix: str) -> Self | None:
        if not (root / executable_name("dotnet")).is_file():
            return None
        versions = versions_in(root / "shared" / FRAMEWORK, prefix)
        return cls(root, versions[0]) if versions else None

    @property
    def series(self) -> str:
        return series_of(self.version)

    @property
    def host(self) -> Path:
        return self.root / executable_name("dotnet")

    @property
    def framework(self) -> Path:
        return self.root / "shared" / FRAMEWORK / self.version

    @property
    def jit(self) -> Path:
        return self.framework / library_name("clrjit")

    def knows_setting(self, name: str) -> bool:
        return knows_setting(self.framework, name)

    def describe(self) -> str:
        return f".NET {self.version} in {self.root}"

    def runnable(self) -> Self:
        return attrs.evolve(self, root=without_colon(self.root))

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """`base`, changed so that scripts and apphosts find this runtime."""
        kept = {name: value for name, value in base.items() if not name.startswith("DOTNET_ROOT")}
        path = os.pathsep.join([str(self.root), base.get("PATH", os.defpath)])
        return kept | QUIET | {"DOTNET_ROOT": str(self.root), "PATH": path}

    def tool_environment(self) -> dict[str, str]:
        """For the SDK's tools. It has no shim and no JIT settings."""
        return self.environment(without_strays(os.environ)[0])


@attrs.frozen
class Sdk:
    """The compilers and reference assemblies for one series of the runtime."""

    runtime: Runtime
    version: str

    @classmethod
    def beside(cls, runtime: Runtime) -> Self | None:
        versions = versions_in(runtime.root / "sdk", runtime.series)
        return cls(runtime, versions[0]) if versions and _packs(runtime) else None

    @property
    def pack_version(self) -> str:
        return _packs(self.runtime)[0]

    @property
    def folder(self) -> Path:
        return self.runtime.root / "sdk" / self.version

    @property
    def csc(self) -> Path:
        return self.folder / "Roslyn" / "bincore" / "csc.dll"

    @property
    def references(self) -> Path:
        pack = self.runtime.root / "packs" / f"{FRAMEWORK}.Ref" / self.pack_version
        return pack / "ref" / f"net{self.runtime.series}"

    def runnable(self) -> Self:
        return attrs.evolve(self, runtime=self.runtime.runnable())


def _packs(runtime: Runtime) -> list[str]:
    return versions_in(runtime.root / "packs" / f"{FRAMEWORK}.Ref", runtime.series)
