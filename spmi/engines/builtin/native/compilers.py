"""Finds a C++ compiler: the machine's own, or else the one in PyPI's ziglang."""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from spmi.support.platforms import BUILTIN_PLATFORMS, host_platform

ZIGLANG = "ziglang>=0.17,<0.18"

# With this glibc, what it builds runs wherever .NET 8 does.
_ZIG_TARGETS = {"linux-x64": "x86_64-linux-gnu.2.17", "windows-x64": "x86_64-windows-gnu"}


class BuildError(Exception):
    pass


class Compiler(NamedTuple):
    command: Sequence[str]
    platform: str  # of what it builds
    is_zig: bool = False

    def run(self, *arguments: str | Path) -> None:
        name = "ziglang" if self.is_zig else self.command[0]
        command = [*self.command, *map(str, arguments)]
        try:
            done = subprocess.run(command, capture_output=True, errors="replace", check=False)
        except OSError as error:
            raise BuildError(f"the C++ compiler {name} did not start: {error.strerror}") from None
        if done.returncode != 0:
            raise BuildError(f"the C++ compiler {name} failed:\n{done.stderr[:4000]}")


def words_of(variable: str) -> list[str]:
    text = os.environ.get(variable, "")
    if sys.platform == "win32":  # where a backslash is a part of a path
        text = text.replace("\\", "/")
    return shlex.split(text)


def own_compiler() -> Compiler | None:
    """Those of Windows cannot build the engine, unless CXX names a Clang for MinGW."""
    if chosen := words_of("CXX"):
        return Compiler(chosen, host_platform())
    for name in ("c++", "g++", "clang++"):
        if sys.platform != "win32" and shutil.which(name):
            return Compiler([name], host_platform())
    return None


def zig_compiler(platform: str) -> Compiler:
    if importlib.util.find_spec("ziglang") is None:
        raise BuildError("there is no C++ compiler, and the package ziglang is not installed")
    command = [sys.executable, "-m", "ziglang", "c++", "-target", _ZIG_TARGETS[platform]]
    return Compiler(command, platform, is_zig=True)


def find_compiler() -> Compiler:
    platform = host_platform()
    if platform not in BUILTIN_PLATFORMS:
        raise BuildError(f"it supports {' and '.join(BUILTIN_PLATFORMS)}, and this is {platform}")
    return own_compiler() or zig_compiler(platform)


def needs_ziglang() -> bool:
    return host_platform() in BUILTIN_PLATFORMS and own_compiler() is None
