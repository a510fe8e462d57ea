"""A store in a folder, which may be on a network share."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from spmi.store.interface import Blob, Store
from spmi.support.errors import ChangedError
from spmi.support.files import StagedFile, is_temporary, write_file
from spmi.support.locks import locked


class FolderStore(Store):
    # The first is the layout of upstream's private stores, the second a copy of its container.
    upstream_prefixes = ("", "collections/")

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self.location = str(self._root)

    def blobs(self, prefix: str) -> Iterator[Blob]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        for folder, subfolders, _ in os.walk(self._root / prefix, onerror=fail):
            subfolders[:] = [name for name in subfolders if not is_temporary(Path(name))]
            yield from self._blobs_in(Path(folder))

    def _blobs_in(self, folder: Path) -> list[Blob]:
        """If one vanishes, all are listed again, as a newer one may have come in its place."""
        while folder.is_dir():
            with contextlib.suppress(FileNotFoundError):
                paths = [path for path in folder.iterdir() if not is_temporary(Path(path.name))]
                return list(filter(None, map(self._blob, paths)))
        return []

    def _blob(self, path: Path) -> Blob | None:
        if path.is_dir() or (path.is_symlink() and not path.exists()):
            return None
        status = path.stat()
        name = path.relative_to(self._root).as_posix()
        return Blob(name, status.st_size, _tag(status), status.st_mtime)

    def folders(self, prefix: str) -> Iterator[str]:
        return (path.name for path in (self._root / prefix).glob("*") if path.is_dir())

    def read(self, blob: Blob, offset: int, size: int) -> bytes:
        with contextlib.suppress(FileNotFoundError), (self._root / blob.name).open("rb") as file:
            if _tag(os.fstat(file.fileno())) == blob.tag:
                file.seek(offset)
                return file.read(size)
        raise ChangedError(f"{self._root / blob.name} changed while it was read", "Try again.")

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        with StagedFile(self._root / name) as file:
            for chunk in chunks:
                file.write(chunk)
            file.commit()

    def create(self, name: str, content: bytes) -> bool:
        path = self._root / name
        with locked(path.parent):
            if path.exists():
                return False
            write_file(path, content)
        return True

    def delete(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)

    def lock(self, name: str) -> AbstractContextManager[object]:
        return locked(self._root / name)


def _tag(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"
