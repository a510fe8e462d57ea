"""The files that a command writes for the user. A rerun replaces its own, and nothing else."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from spmi.support.console import some
from spmi.support.errors import InputError
from spmi.support.files import check_folder, replace, scratch_directory, write_file
from spmi.support.locks import locked_tidily
from spmi.support.receipts import Receipts, digest_of

_NUMBERED = re.compile(r"[0-9]+\.(dasm|mc|txt)")


class Outputs:
    """Those in and below one folder. `writer` is the command."""

    def __init__(self, folder: Path, writer: str, *, overwrite: bool = False) -> None:
        self.folder = folder.absolute()
        self._writer = writer
        self._overwrite = overwrite
        self._receipts = Receipts(self.folder)
        self._reserved: set[Path] = set()

    def check(self, paths: Iterable[Path]) -> None:
        """Fails if one of these is in the way. Call it before the work, with all that may come."""
        foreign = [path for path in paths if os.path.lexists(path) and not self._is_own(path)]
        if not foreign or self._overwrite:
            return
        names = some(str(path.relative_to(self.folder)) for path in sorted(foreign))
        raise InputError(
            f"{self.folder} already has {names}, which `spmi {self._writer}` did not write, or "
            "which has changed since",
            "Name another place for the output, or pass --overwrite to replace that.",
        )

    def write(self, path: Path, content: bytes | str, *, durable: bool = True) -> None:
        self.check([path])
        data = content.encode(errors="replace") if isinstance(content, str) else content
        digests = [hashlib.sha256(data).hexdigest()]
        if path.is_file():  # the process may die before the new one is in place
            digests.append(digest_of(path))
        self._receipts.note(path, self._writer, digests)
        write_file(path, data, durable=durable)

    def reserve(self, path: Path) -> Path:
        """For a file that the caller, or a program that it starts, is about to write."""
        self.check([path])
        self._receipts.note(path, self._writer)
        self._reserved.add(path)
        return path

    def remove(self, paths: Iterable[Path]) -> None:
        """Those of an earlier run, which would pass for this one's."""
        for path in list(paths):
            if self._is_own(path) or (self._overwrite and path.is_file()):
                path.unlink()
                self._receipts.forget(path)

    def numbered(self, name: str) -> "NumberedFiles":
        return NumberedFiles(self, self.folder / Path(name).name)  # a stored report may give any

    def written(self) -> list[Path]:
        """By this run, or by an earlier one."""
        return sorted(filter(self._is_own, (self.folder / each.name for each in self._receipts)))

    @contextlib.contextmanager
    def staged(self, names: Sequence[str]) -> Iterator[Path]:
        """Yields a folder for files and folders of these names, which belong together.

        They then take the place of the old ones. The first, which readers start from, is absent
        until the others are whole.
        """
        self.check(self.folder / name for name in names)
        with scratch_directory(self.folder) as new, scratch_directory(self.folder) as old:
            yield new
            paths = [self.reserve(self.folder / name) for name in names]
            for path in filter(os.path.lexists, paths):
                replace(path, old / path.name)
            for path in reversed(paths):
                if (new / path.name).exists():
                    replace(new / path.name, path)

    def close(self) -> None:
        for path in self._reserved:
            with contextlib.suppress(OSError):  # the disk may be full, and that error matters more
                self._receipts.seal(path, self._writer)

    def _is_own(self, path: Path) -> bool:
        return self._receipts.covers(path, self._writer)


@attrs.frozen
class NumberedFiles:
    """A folder among some outputs, whose files are named by the numbers of contexts."""

    outputs: Outputs
    path: Path

    def below(self, name: str) -> "NumberedFiles":
        return NumberedFiles(self.outputs, self.path / name)

    def check(self) -> None:
        self.outputs.check(self._present())

    def clear(self) -> None:
        self.outputs.remove(self._present())

    def write(self, number: int, suffix: str, content: bytes | str) -> Path:
        file = self.path / f"{number}{suffix}"
        self.outputs.write(file, content, durable=False)
        return file

    def _present(self) -> list[Path]:
        return [file for file in self.path.rglob("*") if _NUMBERED.fullmatch(file.name)]


@contextlib.contextmanager
def output_folder(folder: Path, writer: str, *, overwrite: bool = False) -> Iterator[Outputs]:
    """It has one writer at a time, so this waits for any other."""
    outputs = Outputs(folder, writer, overwrite=overwrite)
    check_folder(outputs.folder)
    is_new = not outputs.folder.exists()
    try:
        with locked_tidily(outputs.folder, "", about=folder), contextlib.closing(outputs):
            yield outputs
    finally:
        if is_new:
            with contextlib.suppress(OSError):  # unless nothing was written
                outputs.folder.rmdir()


@contextlib.contextmanager
def output_files(paths: Sequence[Path], writer: str, *, overwrite: bool) -> Iterator[Outputs]:
    """Some files of one folder, which others may write to meanwhile."""
    outputs = Outputs(paths[0].parent, writer, overwrite=overwrite)
    check_folder(outputs.folder)
    for path in filter(Path.is_dir, paths):
        raise InputError(f"the output {path} is a folder", "Name a file.")
    with locked_tidily(outputs.folder, paths[0].name, about=paths[0]), contextlib.closing(outputs):
        outputs.check(path.absolute() for path in paths)
        yield outputs


@contextlib.contextmanager
def reserved_files(paths: Sequence[Path], writer: str, *, overwrite: bool) -> Iterator[None]:
    """Like `output_files`, for those that the caller writes itself. There may be none."""
    with contextlib.ExitStack() as stack:
        if paths:
            outputs = stack.enter_context(output_files(paths, writer, overwrite=overwrite))
            for path in paths:
                outputs.reserve(path)
        yield
