"""Recognizes a JIT for another platform. It has this platform's JIT-EE version, and may load."""

import os
import re
from pathlib import Path

from spmi.support.platforms import host_arch, host_platform

_ELF_MACHINES = {3: "x86", 40: "arm", 62: "x64", 183: "arm64", 243: "riscv64", 258: "loongarch64"}
_PE_MACHINES = {0x14C: "x86", 0x1C4: "arm", 0x8664: "x64", 0xAA64: "arm64"}
_MACH_O_MACHINES = {0x1000007: "x64", 0x100000C: "arm64"}

# dotnet/runtime names a cross JIT by its family, its target and its host. A renamed copy still has
# that name inside.
_CROSS_JIT = re.compile(rb"clrjit_(win|unix|universal)_([a-z0-9]+)_[a-z0-9]+\.(?:so|dll|dylib)")
_FAMILIES = {b"win": "windows", b"unix": "linux", b"universal": "any"}


def foreign_platform(path: Path) -> str | None:
    """Such as "windows-x64". None for a JIT of this machine, and for a file of no known kind."""
    content = path.read_bytes()
    host = host_platform()
    platform = _runs_on(content) or host
    cross = _CROSS_JIT.search(os.fsencode(path.name)) or _CROSS_JIT.search(content)
    if platform == host and cross:
        platform = f"{_FAMILIES[cross[1]]}-{cross[2].decode()}"
    if platform in (host, f"any-{host_arch()}"):
        return None
    return platform.removeprefix("any-")


def _runs_on(content: bytes) -> str | None:
    def number(start: int, size: int) -> int:
        return int.from_bytes(content[start : start + size], "little")

    system, arch = "", None
    if content.startswith(b"\x7fELF"):
        system, arch = "linux", _ELF_MACHINES.get(number(18, 2))
    elif content.startswith(b"MZ"):
        system, arch = "windows", _PE_MACHINES.get(number(number(0x3C, 4) + 4, 2))
    elif content.startswith(b"\xcf\xfa\xed\xfe"):
        system, arch = "osx", _MACH_O_MACHINES.get(number(4, 4))
    return f"{system}-{arch}" if arch else None
