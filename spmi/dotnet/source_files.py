"""The source of an assembly: where its build left it, or as `compare` keeps it in a zip file."""

import contextlib
import functools
import io
import json
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import attrs

from spmi.dotnet.metadata import MALFORMED
from spmi.dotnet.pdb import Pdb, pdb_of
from spmi.support.errors import SpmiError
from spmi.support.userfiles import MAX_TEXT_BYTES, decode_text

_PDB, _NAMES = "symbols.pdb", "names.json"
_MAPPED_ROOT = re.compile(r"^(?:\./|/_\d*/)")  # as spmi's builds and those for CI spell the root
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_LINE_END = re.compile("[\n\x85\u2028\u2029]")  # as compilers count lines
_DAMAGED_ZIP = (
    OSError,
    EOFError,
    NotImplementedError,
    OverflowError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


@attrs.frozen(slots=False)
class SourceFiles:
    pdb: Pdb
    names: Sequence[str]  # one for each document, with no folder of the machine that built it
    _content: Callable[[int], bytes | None]  # of a file that may be that document

    @classmethod
    def of_build(cls, assembly: Path, data: bytes, root: Path | None = None) -> Self | None:
        """`data` is the assembly's. Names are relative to `root`, if the files are in there."""
        pdb = pdb_of(data, _read(assembly.with_suffix(".pdb")))
        if pdb is None:
            return None
        paths = [_MAPPED_ROOT.sub("", each.path.replace("\\", "/")) for each in pdb.documents]
        return cls(pdb, _relative(paths, root), lambda at: _read((root or Path()) / paths[at]))

    @classmethod
    def of_zip(cls, path: Path) -> Self | None:
        try:
            archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
            pdb = Pdb(_member(archive, _PDB) or b"")
            names = json.loads(_member(archive, _NAMES) or b"")
            names = [str(name) for name, _ in zip(names, pdb.documents, strict=True)]
        except (*MALFORMED, *_DAMAGED_ZIP, TypeError):
            return None
        return cls(pdb, names, lambda at: _member(archive, str(at)))

    def zipped(self) -> bytes:
        buffer = io.BytesIO()
        members = {_PDB: self.pdb.data, _NAMES: json.dumps(self.names).encode()}
        for at, document in enumerate(self.pdb.documents):
            if (content := self._content(at)) is not None and document.has(content):
                members[str(at)] = content
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in members.items():  # with no date, so equal builds give equal files
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
        return buffer.getvalue()

    @functools.cached_property
    def lines(self) -> Callable[[int], Sequence[str]]:
        """Those of a document. There are none unless the file is the very one that was compiled."""

        @functools.cache
        def of_document(at: int) -> Sequence[str]:
            with contextlib.suppress(SpmiError, *MALFORMED):
                content = self.pdb.embedded_source(at) or self._content(at)
                if content and self.pdb.documents[at].has(content):
                    return _LINE_END.split(decode_text(content, Path()))
            return ()

        return of_document


def _relative(paths: Sequence[str], root: Path | None) -> list[str]:
    """Files elsewhere are named from the folder that they share."""
    start = f"{root.resolve().as_posix()}/" if root else ""
    inside = [path.removeprefix(start) for path in paths]
    folders = [posixpath.dirname(path).split("/") for path in inside if _ABSOLUTE.match(path)]
    shared = len(posixpath.commonprefix(folders)) if folders else 0
    # With no folder in common, a whole path would name the machine's own.
    cut = slice(shared, None) if shared > 2 else slice(-1, None)
    return ["/".join(path.split("/")[cut]) if _ABSOLUTE.match(path) else path for path in inside]


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= MAX_TEXT_BYTES:
            return path.read_bytes()
    return None


def _member(archive: zipfile.ZipFile, name: str) -> bytes | None:
    """zipfile has no limit on what another kind of compression inflates to."""
    with contextlib.suppress(*MALFORMED, *_DAMAGED_ZIP):
        if archive.getinfo(name).compress_type in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
            with archive.open(name) as file:
                return file.read(MAX_TEXT_BYTES)
    return None
