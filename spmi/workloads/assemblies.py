"""The inputs of the drivers that compile assemblies without running them."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.dotnet.images import has_method_bodies, is_managed
from spmi.mch.manifest import ASSEMBLIES_SOURCE
from spmi.support.console import count, log, some
from spmi.support.errors import InputError
from spmi.workloads.source import Source


@attrs.frozen
class Assemblies:
    paths: Sequence[Path] = ()
    exclude: Sequence[str] = ()
    probe: Sequence[Path] = ()
    pmi_location: Path | None = None
    ilc_rsps: Sequence[Path] = ()
    references: Path | None = None
    composite: bool = False

    @property
    def given(self) -> bool:
        return any(attrs.astuple(self, recurse=False))

    def managed(self) -> dict[str, Path]:
        """By the names that their payloads get."""
        files = self._files(self.paths, ".dll", ".exe")
        managed = list(filter(is_managed, files))
        if native := sorted(set(files) - set(managed)):
            names = some(file.name for file in native)
            log.info("Skipping %s: %s", count(len(native), "native file"), names)
        if not managed:
            raise InputError(
                f"there is no managed assembly in {some(map(str, self.paths))}",
                "Check -assemblies and -exclude.",
            )
        return _by_relative_name(managed)

    def with_code(self) -> dict[str, Path]:
        """The managed ones, less those in which a compiler would find nothing to compile."""
        managed = self.managed()
        kept = {name: file for name, file in managed.items() if has_method_bodies(file)}
        if empty := [name for name in managed if name not in kept]:
            skipped = count(len(empty), "assembly", "assemblies")
            log.info("Skipping %s with no method bodies: %s", skipped, some(empty))
        if not kept:
            raise InputError(
                f"no assembly in {some(map(str, self.paths))} has a method body",
                "A facade only forwards types. Name the assemblies that implement them.",
            )
        return kept

    def response_files(self) -> dict[str, Path]:
        return _by_relative_name(self._files(self.ilc_rsps, ".ilc.rsp"))

    def _files(self, paths: Sequence[Path], *endings: str) -> list[Path]:
        """Files as they are, and those with these endings below folders."""
        found: list[Path] = []
        for path in paths:
            if not path.exists():
                raise InputError(f"{path} does not exist", "Check the path.")
            found += _files_below(path, endings) if path.is_dir() else [path]
        kept = [file.resolve() for file in found if not self.is_excluded(file)]
        if not kept:
            raise InputError(
                f"there is no {' or '.join(endings)} file in {some(map(str, paths))}",
                "Check the paths and -exclude.",
            )
        return list(dict.fromkeys(kept))

    def is_excluded(self, file: Path) -> bool:
        return any(text.casefold() in str(file).casefold() for text in self.exclude)


@attrs.frozen(kw_only=True)
class AssemblySource(Source):
    name: str = "libraries"
    labels: Sequence[str] = (ASSEMBLIES_SOURCE,)
    assemblies: Assemblies


def _files_below(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.name.lower().endswith(endings) and file.is_file()
        # A Core_Root keeps a second framework there, for another runtime.
        if "aotsdk" not in file.relative_to(folder).parts
    ]


def _by_relative_name(files: Sequence[Path]) -> dict[str, Path]:
    """By their paths below the folder that they share."""
    try:
        root = os.path.commonpath([file.parent for file in files])
    except ValueError:  # they are on different drives
        return {file.as_posix(): file for file in files}
    return {file.relative_to(root).as_posix(): file for file in files}
