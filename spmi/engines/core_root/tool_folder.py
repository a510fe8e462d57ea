"""A collection laid out as upstream's tools want it."""

import contextlib
import itertools
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from spmi.mch.collection import CollectionFile
from spmi.mch.index import write_index
from spmi.support.console import log
from spmi.support.files import keep_folder, temporary_beside


class ToolFolder:
    """The tools tell files by their endings, trust any index, and write beside their input.

    So each run gets a link of its own to the data, and to an index that is known to fit.
    """

    def __init__(self, collection: CollectionFile, folder: Path, *, keep: bool) -> None:
        self.is_kept = keep
        self.source = collection.path.absolute()
        self.folder = folder
        self._serial = itertools.count()
        self._lock = threading.Lock()
        write_index(folder / "index.mct", collection.bounds[:-1])
        _link(self.source, folder / "data.mch")

    def new_input(self) -> Path:
        path = self.folder / f"{next(self._serial)}.mch"
        _link(self.folder / "data.mch", path)
        _link(self.folder / "index.mct", path.with_suffix(".mch.mct"))
        return path

    @contextlib.contextmanager
    def passing_input(self) -> Iterator[Path]:
        """A new input, which goes afterwards with all that was written beside it."""
        path = self.new_input()
        try:
            yield path
        finally:
            for file in () if self.is_kept else list(self.folder.glob(f"{path.stem}.*")):
                with contextlib.suppress(OSError):
                    file.unlink()

    def copy_of(self, file: Path, name: str) -> Path:
        """Each name is for one file."""
        copy = self.folder / name
        with self._lock:
            if not copy.exists():
                shutil.copy(file, copy)
        return copy

    def keep(self) -> None:
        """Leaves the folder behind, with the data, as the collection may be a temporary file."""
        data = self.folder / "data.mch"
        with contextlib.suppress(OSError):  # the disk may be full, and the first error matters more
            if data.is_symlink():
                data.unlink()
                _link(self.source, data, symbolic=False)
            self.is_kept = True


@contextlib.contextmanager
def tool_folder(collection: CollectionFile, *, keep: bool = False) -> Iterator[ToolFolder]:
    folder = _folder_for_links(collection.path.absolute())
    tools = None
    try:
        tools = ToolFolder(collection, folder, keep=keep)
        yield tools
    finally:
        if tools and tools.is_kept:
            keep_folder(folder)
            log.info("The tools' files are kept in %s", folder)
        else:
            shutil.rmtree(folder, ignore_errors=True)


def _folder_for_links(source: Path) -> Path:
    """Where links to `source` fail, one beside it spares a copy of gigabytes."""
    folder = Path(tempfile.mkdtemp(prefix="spmi-"))
    if _try_link(source, folder / "trial", symbolic=True):
        (folder / "trial").unlink()
        return folder
    with contextlib.suppress(OSError):
        beside = temporary_beside(source)
        beside.mkdir(mode=0o700)
        folder.rmdir()
        return beside
    return folder


def _link(source: Path, link: Path, *, symbolic: bool = True) -> None:
    if not _try_link(source, link, symbolic=symbolic):
        shutil.copyfile(source, link)


def _try_link(source: Path, link: Path, *, symbolic: bool) -> bool:
    """Windows allows symbolic links only to some users, and hard links only within a volume."""
    for make in (os.symlink, os.link) if symbolic else (os.link,):
        with contextlib.suppress(OSError):
            make(source, link)
            return True
    return False
