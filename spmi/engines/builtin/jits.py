"""Asks a JIT for its version and its options."""

import functools
import subprocess
import uuid
from pathlib import Path

from spmi.dotnet.installation import library_name
from spmi.engines.builtin import binaries
from spmi.engines.builtin.foreign_jits import foreign_platform
from spmi.engines.builtin.native.table import Version, versions
from spmi.engines.guids import guid_and_series
from spmi.engines.replay_types import Jit
from spmi.support.errors import InputError, SpmiError, VersionError
from spmi.support.files import sha256_of
from spmi.support.locations import Cache
from spmi.support.platforms import host_platform
from spmi.support.processes import describe_exit

_JIT_FILE = library_name("clrjit")
_PROBE_SECONDS = 60


def describe(path: Path, cache: Cache) -> Jit:
    if not path.is_file():
        raise InputError(f"there is no JIT at {path}", f"Name the file, such as {_JIT_FILE}.")
    if platform := foreign_platform(path):
        raise VersionError(
            f"{path} is a JIT for {platform}, and this machine is {host_platform()}",
            "Name a JIT for this machine, or use that build's own tools: -core_root DIR.",
        )
    sha256 = sha256_of(path)
    jit = _ask(_replayer(binaries.usual_version(), cache), path, sha256)
    version = binaries.version_with(jit.guid)
    # Any replayer can ask for the GUID, but only a JIT's own can read the names of its options.
    return _ask(_replayer(version, cache), path, sha256) if version else jit


def guid_of(path: Path, cache: Cache) -> str:
    """For a message."""
    try:
        return str(_ask(_replayer(binaries.usual_version(), cache), path, sha256_of(path)).guid)
    except (SpmiError, OSError):
        return "(unknown)"


def version_of(jit: Jit) -> Version:
    version = binaries.version_with(jit.guid)
    if version is None:
        raise VersionError(
            f"{jit.path} has the JIT-EE version {jit.guid}, and the built-in engine supports "
            + supported_guids(),
            "Leave out -dotnet and -runtime to have .NET fetched, or pass -core_root DIR.",
        )
    return version


def replayer_for(jit: Jit, cache: Cache) -> Path:
    return _replayer(version_of(jit), cache)


def _replayer(version: Version, cache: Cache) -> Path:
    return binaries.folder_of(version, cache) / binaries.NAMES.replayer


def supported_guids() -> str:
    return ", ".join(guid_and_series(version.guid) for version in versions())


def probe(replayer: Path, jit: Path, *questions: str) -> subprocess.CompletedProcess[str]:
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
    answer = probe(replayer, path)
    if answer.returncode != 0 or not answer.stdout:
        cause = answer.stderr.strip() or f"the replayer {describe_exit(answer.returncode)}"
        raise InputError(
            f"cannot load {path} as a JIT: {cause}",
            f"Name a {_JIT_FILE} built for {host_platform()}.",
        )
    guid, *lines = answer.stdout.splitlines()
    options = {name: kind for kind, _, name in (line.partition(" ") for line in lines)}
    return Jit(path, sha256, str(uuid.UUID(bytes_le=bytes.fromhex(guid))), options)
