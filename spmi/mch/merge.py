"""Merges files of contexts in one pass: the first of equal contexts wins, and damage is skipped."""

from collections.abc import Callable, Iterable
from pathlib import Path

import attrs

from spmi.mch.framing import ContextFile, Damage, Flavor
from spmi.mch.index import index_path
from spmi.mch.writer import CollectionWriter
from spmi.support.errors import VersionError


@attrs.define
class Merged:
    flavor: Flavor | None = None  # None when no file held a context
    recorded: int = 0
    damaged: list[Damage] = attrs.Factory(list)


def merge(
    files: Iterable[Path],
    output: CollectionWriter,
    advance: Callable[[int], object] = lambda size: None,
) -> Merged:
    """The result depends only on the files' contents and on the order given."""
    merged = Merged()
    seen: set[bytes] = set()
    first_path = None
    for path in files:
        with ContextFile(path) as file:
            for start, end in file.scan():
                key, thinned = file.format.for_merging(file.data, start, end)
                merged.recorded += 1
                if key not in seen:
                    seen.add(key)
                    output.add(thinned or file.data[start:end])
                advance(end - start)
        for damage in file.damage:
            # Only a process that exits leaves a torn tail, and no such file has an index.
            if damage.is_normal and index_path(path).exists():
                damage = attrs.evolve(damage, kind="cut")
            merged.damaged.append(damage)
        if merged.flavor is None:
            merged.flavor, first_path = file.flavor, path
        elif file.flavor is not None and file.flavor != merged.flavor:
            raise VersionError(
                f"{first_path} holds {merged.flavor.describe()}, but {path} holds "
                f"{file.flavor.describe()}",
                "Merge each kind separately.",
            )
    return merged
