"""A dotnet/runtime build: where its tools are, and what it targets."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import attrs

from spmi.dotnet.installation import QUIET, executable_name, knows_setting, library_name
from spmi.engines.request import Build
from spmi.support.errors import UnavailableError
from spmi.support.locations import without_colon
from spmi.support.platforms import host_os

GUID_HEADER = Path("src", "coreclr", "inc", "jiteeversionguid.h")
COMPILERS = {"crossgen2": "crossgen2/crossgen2", "ilc": "ilc-published/ilc"}
SHIM_STEM = "superpmi-shim-collector"
SHIM = library_name(SHIM_STEM)
DISASSEMBLER = library_name("coredistools")
_DECLARATION = re.compile(r"(?m)^constexpr GUID JITEEVersionIdentifier.*?/\*\s*([0-9a-fA-F-]{36})")


def find_checkout(start: Path) -> Path | None:
    """The dotnet/runtime checkout that `start` is in."""
    return next((path for path in (start, *start.parents) if (path / GUID_HEADER).is_file()), None)


def header_guid(checkout: Path) -> str | None:
    text = (checkout / GUID_HEADER).read_text(encoding="utf-8", errors="replace")
    match = _DECLARATION.search(text)
    return match[1].lower() if match else None


@attrs.frozen(kw_only=True)
class CoreRoot:
    root: Path
    build: Build = attrs.Factory(Build)
    checkout: Path | None = None
    product: Path | None = None  # a second place for tools
    jit_name: str | None = None
    unbuilt: Path | None = None  # the Core_Root that is absent, where `root` is only the product
    version: None = None  # a build has no release number

    @classmethod
    def default_in(cls, checkout: Path, build: Build) -> Path:
        return checkout / "artifacts" / "tests" / "coreclr" / build.name / "Tests" / "Core_Root"

    @classmethod
    def product_in(cls, checkout: Path, build: Build) -> Path:
        """Where a checkout has the JIT and the tools of a build."""
        return checkout / "artifacts" / "bin" / "coreclr" / build.name

    def product_for(self, build: Build) -> Path | None:
        return self.checkout and self.product_in(self.checkout, build)

    def check_whole(self) -> None:
        """The product's folder is enough to replay, but lacks the libraries that programs need."""
        if self.unbuilt:
            raise UnavailableError(
                f"this dotnet/runtime checkout has no {self.unbuilt}",
                "Recording needs it. Build it, or pass -build_type or -core_root.",
            )

    def find(self, name: str, *, on_path: bool = False) -> Path | None:
        product = self.product or self.product_for(self.build)
        for folder in filter(None, (self.root, product)):
            if (folder / name).is_file():
                return folder / name
        found = shutil.which(name) if on_path else None
        return Path(found).absolute() if found else None

    def require(self, name: str, *, on_path: bool = False) -> Path:
        if path := self.find(name, on_path=on_path):
            return path
        raise UnavailableError(
            f"{self.root} has no {name}",
            "Build it, and generate the Core_Root again. `spmi doctor` checks the rest.",
        )

    def tool(self, name: str) -> Path:
        return self.require(executable_name(name), on_path=True)

    @property
    def disassembler(self) -> Path | None:
        return self.find(DISASSEMBLER) or self.find(f"R2RDump/{DISASSEMBLER}")

    def require_disassembler(self) -> Path:
        if self.disassembler is None:
            raise UnavailableError(
                f"{self.root} has no {DISASSEMBLER}, with which superpmi compares code",
                "Put coredistools into the Core_Root. It is in the NuGet package "
                "Microsoft.NETCore.CoreDisTools, and `superpmi.py asmdiffs` downloads it.",
            )
        return self.disassembler

    @property
    def script_cache(self) -> Path | None:
        """Where superpmi.py keeps its downloads, unless a variable says otherwise."""
        return self.checkout and self.checkout / "artifacts" / "spmi"

    @property
    def host(self) -> Path:
        return self.require(executable_name("corerun"))

    @property
    def jit(self) -> Path:
        return self.require(self.jit_file_name(host_os()))

    def jit_file_name(self, system: str) -> str:
        return self.jit_name or library_name(self.build.jit_stem, system)

    @property
    def framework(self) -> Path:
        return self.root

    def describe(self) -> str:
        return f"the Core_Root {self.root}"

    def knows_setting(self, name: str) -> bool:
        return knows_setting(self.root, name)

    def runnable(self) -> Self:
        return attrs.evolve(self, root=without_colon(self.root))

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        return {**base, **QUIET, "CORE_ROOT": str(self.root)}

    def tool_environment(self) -> dict[str, str]:
        """No setting of the caller's reaches a JIT, and an old superpmi finds coredistools."""
        environment = {
            k: v for k, v in os.environ.items() if not k.lower().startswith(("dotnet_", "complus_"))
        }
        variable = {"windows": "PATH", "osx": "DYLD_LIBRARY_PATH"}.get(host_os(), "LD_LIBRARY_PATH")
        folders = [str(self.root)]
        if self.disassembler:
            folders.append(str(self.disassembler.parent))
        if inherited := os.environ.get(variable):
            folders.append(inherited)
        return environment | {variable: os.pathsep.join(folders)}
