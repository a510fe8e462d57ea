"""Which assemblies of two builds are worth compiling whole."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from spmi.dotnet.assembly_changes import changes_between
from spmi.dotnet.counterparts import Renames
from spmi.dotnet.images import PeImage
from spmi.dotnet.metadata import MALFORMED
from spmi.dotnet.outline import read_outline
from spmi.support.both import Both


def affected(files: Both[Mapping[str, Path]]) -> set[str]:
    """The names of those that differ, and of those that use one of them, however indirectly."""
    found = files.base.keys() ^ files.diff.keys()
    common = sorted(files.base.keys() & files.diff.keys())
    found.update(name for name in common if _differ(Both(files.base[name], files.diff[name])))
    uses = {name: _used(files.diff[name]) for name in common if name not in found}
    while True:
        stems = {Path(name).stem.casefold() for name in found}
        users = {name for name, used in uses.items() if name not in found and used & stems}
        if not users:
            return found
        found |= users


def _differ(files: Both[Path]) -> bool:
    """A version, or the hash of a commit, is no difference."""
    data = files.map(Path.read_bytes)
    if data.base == data.diff:
        return False
    base, diff = data.map(read_outline)
    return not (base and diff and changes_between(Both(base, diff), Renames()).is_equal)


def _used(file: Path) -> set[str]:
    with contextlib.suppress(*MALFORMED):
        return {name.casefold() for name in PeImage(file.read_bytes()).references}
    return set()
