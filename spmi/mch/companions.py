"""Where a collection's index and manifest are, and how they are kept together with its data.

Three files cannot be replaced in one step. So a writer holds a lock while it replaces them, and a
reader that comes in between waits for it.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import attrs

from spmi.support.errors import ChangedError, SpmiError
from spmi.support.locks import locked_tidily, tidy_lock_file

INDEX = ".mct"
MANIFEST = ".json"


def beside(collection: Path, suffix: str) -> Path:
    """Where a writer puts a companion. It replaces a link, and leaves the target alone."""
    return collection.with_name(collection.name + suffix)


def files_of(collection: Path) -> list[Path]:
    return [collection, beside(collection, INDEX), beside(collection, MANIFEST)]


def find(collection: Path, suffix: str) -> Path:
    """Where a reader finds a companion. A link has those of its target."""
    # Tools such as git-annex make a link of each file, and then the target has none.
    for path in reversed(_chain_of_links(collection)):
        if beside(path, suffix).exists():
            return beside(path, suffix)
    return beside(collection, suffix)


def _chain_of_links(path: Path) -> list[Path]:
    chain = [path]
    while path.is_symlink() and path.exists():  # a loop does not exist
        path = path.parent / path.readlink()
        chain.append(path)
    return chain


def replacing(collection: Path) -> contextlib.AbstractContextManager[None]:
    """Keeps other writers, and readers, away from the three files."""
    return locked_tidily(collection.parent, collection.name, about=collection)


def wait_for_writer(collection: Path) -> None:
    real = _chain_of_links(collection)[-1]
    if tidy_lock_file(real.parent, real.name).exists():
        with contextlib.suppress(OSError), replacing(real):  # the folder may be read-only
            pass


@attrs.frozen
class Snapshot:
    """Tells whether a collection is still the one that was there when reading began."""

    path: Path
    _identity: tuple[int, int] | None

    @classmethod
    def take(cls, path: Path) -> Self:
        snapshot = cls(path, _identity_of(path))
        wait_for_writer(path)
        return snapshot

    def check(self) -> None:
        wait_for_writer(self.path)
        if _identity_of(self.path) != self._identity:
            raise ChangedError(f"{self.path} changed while it was read", "Try again.")

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[None]:
        """What is read inside is of one collection. A replacement is not mistaken for damage."""
        try:
            yield
        except (SpmiError, OSError):
            self.check()
            raise
        self.check()


def _identity_of(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
