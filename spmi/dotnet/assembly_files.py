"""Pairs the files of the assemblies that two recordings loaded, and keeps what a report needs."""

import contextlib
import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.source_files import SourceFiles
from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import LoadedAssembly
from spmi.support.both import Both
from spmi.support.outputs import Outputs

_KEPT = "assemblies"  # the folder, beside the recordings
_KEPT_NAME = re.compile(r".*\.[0-9a-f]{16}\.(dll|zip)")
_SOURCE = ".zip"
_LARGEST_BYTES = 1 << 30  # a manifest may name any file


@attrs.frozen
class FilePairs:
    differing: Sequence[Both[LoadedAssembly]]  # by their hashes
    of_runtimes: Sequence[Both[LoadedAssembly]]  # those that differ, and are parts of .NET
    alone: Sequence[LoadedAssembly]  # the other side loaded none of that name. No parts of .NET.


def file_pairs(collections: Both[CollectionFile]) -> FilePairs | None:
    """None unless both manifests list their assemblies."""
    by_name: dict[str, Both[list[LoadedAssembly]]] = defaultdict(lambda: Both([], []))
    for side, collection in enumerate(collections):
        if collection.manifest is None or collection.manifest.assemblies is None:
            return None
        for file in collection.manifest.assemblies:
            by_name[file.name][side].append(file)
    pairs: list[Both[LoadedAssembly]] = []
    alone: list[LoadedAssembly] = []
    for base, diff in by_name.values():
        if base and diff:
            pairs += [Both(file, _counterpart(file, diff)) for file in base]
            pairs += [Both(_counterpart(file, base), file) for file in diff]
        else:
            alone += [file for file in (*base, *diff) if not file.in_runtime]
    differing = [pair for pair in dict.fromkeys(pairs) if pair.base.sha256 != pair.diff.sha256]
    of_runtimes = [pair for pair in differing if pair.base.in_runtime and pair.diff.in_runtime]
    return FilePairs([pair for pair in differing if pair not in of_runtimes], of_runtimes, alone)


def _counterpart(file: LoadedAssembly, others: Sequence[LoadedAssembly]) -> LoadedAssembly:
    """One name can stand for several files. Theirs is the path with the longest equal end."""

    def likeness(other: LoadedAssembly) -> tuple[int, bool]:
        ends = (reversed(re.split(r"[/\\]", each.path)) for each in (file, other))
        equal = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(*ends, strict=False))
        return len(list(equal)), other.sha256 == file.sha256

    return max(others, key=likeness)


def read_file(file: LoadedAssembly, folders: Iterable[Path]) -> bytes | None:
    """From where it was loaded, or else from where it was kept. `folders` have recordings."""
    for path in (Path(file.path), *(_kept_path(folder, file) for folder in folders)):
        with contextlib.suppress(OSError, ValueError):
            if path.is_file() and path.stat().st_size <= _LARGEST_BYTES:
                data = path.read_bytes()
                if hashlib.sha256(data).hexdigest() == file.sha256:
                    return data
    return None


def source_of(
    file: LoadedAssembly, data: bytes, folder: Path, root: Path | None = None
) -> SourceFiles | None:
    """As `read_file`, which gave `data`. Source that was kept is known to be that of the build."""
    kept = SourceFiles.of_zip(_kept_path(folder, file).with_suffix(_SOURCE))
    return kept or SourceFiles.of_build(Path(file.path), data, root)


def files_to_keep(
    collection: CollectionFile, root: Path, wanted: Container[LoadedAssembly] | None = None
) -> Iterator[tuple[Path, bytes]]:
    """The assemblies that are `wanted`, or all, and those that have source, which is below `root`.

    Each path is relative to the folder of a recording. There it outlasts the build.
    """
    manifest, folder = collection.manifest, collection.path.parent
    for file in (manifest and manifest.assemblies) or ():
        data = None if file.in_runtime else read_file(file, [folder])
        source = data and source_of(file, data, folder, root)
        if data and (source or wanted is None or file in wanted):
            yield _kept_path(Path(), file), data
        if source:
            yield _kept_path(Path(), file).with_suffix(_SOURCE), source.zipped()


def keep_files(files: Iterable[tuple[Path, bytes]], outputs: Outputs) -> None:
    """They take the place of those of an earlier run."""
    stale = {path for path in (outputs.folder / _KEPT).glob("*") if _KEPT_NAME.fullmatch(path.name)}
    for name, content in files:
        outputs.write(outputs.folder / name, content, durable=False)
        stale.discard(outputs.folder / name)
    outputs.remove(stale)


def _kept_path(folder: Path, file: LoadedAssembly) -> Path:
    name = re.sub(r"[^\w.-]", "_", f"{file.name[:100]}.{file.sha256[:16]}", flags=re.ASCII)
    return folder / _KEPT / f"{name}.dll"
