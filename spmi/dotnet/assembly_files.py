"""Pairs the files of the assemblies that two recordings loaded, and keeps those that differ."""

import contextlib
import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import Path

import attrs

from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import LoadedAssembly
from spmi.support.both import Both
from spmi.support.outputs import Outputs

_KEPT = "assemblies"  # the folder, beside the recordings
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


def read_file(file: LoadedAssembly, collections: Sequence[CollectionFile]) -> bytes | None:
    """From where it was loaded, or else from where it was kept."""
    kept = (_kept_path(each.path.parent, file) for each in collections)
    for path in (Path(file.path), *kept):
        with contextlib.suppress(OSError, ValueError):
            if path.is_file() and path.stat().st_size <= _LARGEST_BYTES:
                data = path.read_bytes()
                if hashlib.sha256(data).hexdigest() == file.sha256:
                    return data
    return None


def keep_files(
    collections: Sequence[CollectionFile], pairs: Sequence[Both[LoadedAssembly]], outputs: Outputs
) -> None:
    files = {_kept_path(outputs.folder, file): file for pair in pairs for file in pair}
    outputs.remove(
        path for path in (outputs.folder / _KEPT).glob("*.dll") if _is_stale(path, files)
    )
    for path, file in files.items():
        if data := read_file(file, collections):
            outputs.write(path, data, durable=False)


def _is_stale(path: Path, wanted: Container[Path]) -> bool:
    return path not in wanted and re.fullmatch(r".*\.[0-9a-f]{16}\.dll", path.name) is not None


def _kept_path(folder: Path, file: LoadedAssembly) -> Path:
    name = re.sub(r"[^\w.-]", "_", f"{file.name[:100]}.{file.sha256[:16]}", flags=re.ASCII)
    return folder / _KEPT / f"{name}.dll"
