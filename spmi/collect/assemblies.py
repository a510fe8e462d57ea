"""The assemblies that a recording's processes loaded, for its manifest."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.hosting import ASPNET
from spmi.dotnet.images import is_managed, name_and_ready_to_run
from spmi.dotnet.installation import FRAMEWORK
from spmi.dotnet.settings import PREFIX
from spmi.mch.manifest import LoadedAssembly
from spmi.support.known_hashes import remembered_sha256
from spmi.support.locations import Cache

_SHARED_FRAMEWORKS = (FRAMEWORK, ASPNET, "Microsoft.WindowsDesktop.App")


@attrs.frozen
class AssemblyFinder:
    cache: Cache
    runtime: Path  # its root
    _in_runtime: dict[Path, LoadedAssembly] = attrs.Factory(dict)  # every payload loads these

    def loaded(
        self, read: Sequence[Path] | None, environment: Mapping[str, str]
    ) -> list[LoadedAssembly] | None:
        """Those among the files that a payload read, and that are still there."""
        if read is None:
            return None
        found = []
        for path in sorted({Path(os.path.realpath(path)) for path in read if _is_named_so(path)}):
            with contextlib.suppress(OSError):
                if path in self._in_runtime or is_managed(path):
                    found.append(self._in_runtime.get(path) or self._described(path))
        if environment.get(f"{PREFIX}ReadyToRun") == "0":
            return [attrs.evolve(each, precompiled=False) for each in found]
        return found

    def _described(self, path: Path) -> LoadedAssembly:
        name, is_ready_to_run = name_and_ready_to_run(path)
        assembly = LoadedAssembly(
            name=name,
            sha256=remembered_sha256(self.cache, path),
            path=str(path),
            precompiled=is_ready_to_run,
            in_runtime=is_shared_framework(path) or path.is_relative_to(self.runtime.resolve()),
        )
        if assembly.in_runtime:
            self._in_runtime[path] = assembly
        return assembly


def is_assembly(path: Path) -> bool:
    try:
        return _is_named_so(path) and is_managed(path)
    except OSError:
        return False


def is_shared_framework(path: Path) -> bool:
    """Whether it is a file of one, in any installation."""
    return path.parts[-4:-2] in [("shared", name) for name in _SHARED_FRAMEWORKS]


def all_assemblies(
    parts: Sequence[Sequence[LoadedAssembly] | None],
) -> list[LoadedAssembly] | None:
    """Those of several payloads or collections. None unless each of them knows its own."""
    if not parts or any(part is None for part in parts):
        return None
    found: dict[tuple[str, str, str], LoadedAssembly] = {}
    for each in (assembly for part in parts for assembly in part or ()):
        # Each machine has the runtime at a path of its own.
        key = (each.name, "" if each.in_runtime else each.path, each.sha256)
        if key not in found or each.precompiled:
            found[key] = each
    return [found[key] for key in sorted(found)]


def _is_named_so(path: Path) -> bool:
    return path.suffix.lower() in (".dll", ".exe")
