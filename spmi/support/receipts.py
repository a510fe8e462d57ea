"""Receipts say what spmi wrote in a folder. It replaces and deletes nothing that has none.

They are in the hidden folder .spmi, and so stay with the files. Each is written before its file,
so that a run which is killed leaves nothing that the next one takes for the user's.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from spmi.support import records
from spmi.support.errors import SpmiError
from spmi.support.files import sha256_of, stays_inside, write_file

FOLDER = ".spmi"
FORMAT_VERSION = 1


@attrs.frozen
class Receipt:
    name: str  # of a file or a folder, relative to the folder that has the receipts
    writer: str  # a command, or the cache
    digests: Sequence[str] | None  # what it may hold. None allows anything, while it is written


@attrs.frozen
class Receipts:
    folder: Path

    def __iter__(self) -> Iterator[Receipt]:
        files = sorted((self.folder / FOLDER).glob("*.receipt"))
        return filter(None, map(_read, files))

    def of(self, path: Path) -> Receipt | None:
        return _read(self._file(path))

    def covers(self, path: Path, writer: str | None = None) -> bool:
        """Whether `path` is as spmi left it. A `writer` asks for that one's work."""
        receipt = self.of(path)
        if receipt is None or writer not in (None, receipt.writer):
            return False
        if path.is_symlink() or not path.exists():
            return False
        return receipt.digests is None or digest_of(path) in receipt.digests

    def note(self, path: Path, writer: str, digests: Sequence[str] | None = None) -> None:
        if not (self.folder / FOLDER).is_dir():
            write_file(self.folder / FOLDER / ".gitignore", "*\n", durable=False)
        receipt = Receipt(self._name(path), writer, digests)
        write_file(self._file(path), records.to_json(receipt, FORMAT_VERSION), durable=False)

    def seal(self, path: Path, writer: str) -> None:
        """From now on, a change to `path` makes it the user's."""
        if path.exists():
            self.note(path, writer, [digest_of(path)])
        else:
            self.forget(path)

    def forget(self, path: Path) -> None:
        self._file(path).unlink(missing_ok=True)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _file(self, path: Path) -> Path:
        key = hashlib.sha256(os.fsencode(self._name(path))).hexdigest()[:32]
        return self.folder / FOLDER / f"{key}.receipt"


def _read(file: Path) -> Receipt | None:
    with contextlib.suppress(OSError, SpmiError):
        receipt = records.from_json(Receipt, records.read(file), FORMAT_VERSION, "", "")
        if stays_inside(receipt.name) and Path(receipt.name).parts:
            return receipt
    return None


def digest_of(path: Path) -> str:
    """That of a folder covers the names and the content of its files."""
    if not path.is_dir():
        return sha256_of(path)
    digest = hashlib.sha256()
    for file in files_below(path):
        content = os.readlink(file) if file.is_symlink() else sha256_of(file)
        digest.update(os.fsencode(f"{file.relative_to(path).as_posix()}\0{content}\0"))
    return digest.hexdigest()


def files_below(folder: Path) -> list[Path]:
    """A link counts as a file."""
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
