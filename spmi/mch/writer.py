"""Writes a collection and its companions under temporary names, then puts them in place."""

import contextlib
from array import array
from pathlib import Path
from typing import Self

from spmi.mch.collection import CollectionFile
from spmi.mch.companions import INDEX, MANIFEST, beside, replacing
from spmi.mch.formats import format_of
from spmi.mch.framing import EMPTY_SENTINEL, Flavor
from spmi.mch.index import IndexWriter, is_index
from spmi.mch.manifest import Manifest, is_manifest
from spmi.support.files import StagedFile, check_output, learn_sha256, write_file
from spmi.support.write_behind import WriteBehind


class CollectionWriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._bounds = array("q", [0])
        self.sha256 = ""  # once it is finished
        with contextlib.ExitStack() as stack:
            self._data = stack.enter_context(StagedFile(path))
            self._contexts = stack.enter_context(contextlib.closing(WriteBehind(self._data)))
            self._index_file = stack.enter_context(StagedFile(beside(path, INDEX)))
            self._index = IndexWriter(self._index_file)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def discard(self) -> None:
        self._cleanup.close()

    def add(self, context: bytes) -> None:
        key, tag = format_of(context).index_entry(context)
        self._index.add(self.size, key, tag)
        self._contexts.write(context)
        self.size += len(context)
        self._bounds.append(self.size)

    def finish(self, flavor: Flavor) -> CollectionFile:
        """The collection as written, still under its temporary name."""
        self.sha256 = self._contexts.finish()
        self._data.close()
        self._index.finish()
        return CollectionFile(self._data.temporary, flavor, self._bounds)

    def commit(self, manifest: Manifest, *, index: bool = True, overwrite: bool = True) -> None:
        """At every instant, the companions of the .mch are its own or absent."""
        with StagedFile(beside(self.path, MANIFEST)) as manifest_file:
            manifest_file.write(manifest.to_json().encode())
            manifest_file.close()
            companions = [manifest_file, self._index_file] if index else [manifest_file]
            with replacing(self.path):
                check_place(self.path, overwrite=overwrite)  # a rival may have come first
                _remove_companions(self.path)
                order = [*companions, self._data]
                if self.path.exists():
                    order = [self._data, *companions]
                for file in order:
                    file.commit()
                learn_sha256(self.path, self.sha256)


def write_sentinel(path: Path, manifest: Manifest | None = None, *, overwrite: bool = True) -> None:
    """In place of a collection with no contexts, as Helix would not bring an empty file back."""
    with StagedFile(path) as data:
        data.write(EMPTY_SENTINEL)
        data.close()
        with replacing(path):
            check_place(path, overwrite=overwrite)
            _remove_companions(path)
            data.commit()
            if manifest:
                write_file(beside(path, MANIFEST), manifest.to_json())


def check_place(path: Path, *, overwrite: bool) -> None:
    """A companion with no collection is of no use, but another file may have its name."""
    check_output(path, overwrite=overwrite)
    for suffix, is_companion in ((INDEX, is_index), (MANIFEST, is_manifest)):
        companion = beside(path, suffix)
        if companion.is_file() and companion.stat().st_size and not is_companion(companion):
            check_output(companion, overwrite=overwrite)


def _remove_companions(path: Path) -> None:
    for suffix in (MANIFEST, INDEX):
        beside(path, suffix).unlink(missing_ok=True)
