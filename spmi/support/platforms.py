"""Operating systems and architectures, by the names that dotnet/runtime uses."""

import platform
import re
import sys
from typing import NamedTuple

ARCHITECTURES = ("x64", "x86", "arm", "arm64", "loongarch64", "riscv64", "wasm")
SYSTEMS = ("windows", "linux", "osx", "browser")


class Target(NamedTuple):
    """What a JIT and a collection must share: a JIT-EE version, and the platform of the code."""

    guid: str
    os: str
    arch: str

    @property
    def platform(self) -> str:
        return f"{self.os}-{self.arch}"

    @property
    def path(self) -> str:
        """Its folder in a store."""
        return f"{self.guid}/{self.os}/{self.arch}/"


_GUID = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|unknown-jit-ee-version", re.IGNORECASE
)
BUILTIN_PLATFORMS = ("linux-x64", "windows-x64")  # where no Core_Root is needed


def is_guid(text: str) -> bool:
    return _GUID.fullmatch(text) is not None


def host_os() -> str:
    return {"win32": "windows", "darwin": "osx"}.get(sys.platform, "linux")


def host_arch() -> str:
    machine = platform.machine().lower()
    names = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "i386": "x86", "i686": "x86"}
    return names.get(machine, "arm" if machine.startswith("armv") else machine)


def host_platform() -> str:
    return f"{host_os()}-{host_arch()}"


def can_run(machine: str, arch: str) -> bool:
    """Whether a machine of one architecture runs programs of another, with no emulator."""
    return arch in (machine, {"x64": "x86", "arm64": "arm"}.get(machine))
