"""A portable PDB: the source files of an assembly, and the line that each piece of IL came from."""

import functools
import hashlib
import struct
import uuid
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spmi.dotnet.images import PeImage
from spmi.dotnet.metadata import MALFORMED, MetadataReader, TableId, compressed

_CODE_VIEW, _EMBEDDED = 2, 17  # kinds of entry in an image's debug directory
_EMBEDDED_SOURCE = uuid.UUID("0e8a571b-6926-466e-b4ad-8ab04611f5fe").bytes_le
_HASHES = {20: "sha1", 32: "sha256"}  # by their sizes
_LARGEST_BYTES = 256 << 20


class SequencePoint(NamedTuple):
    il_offset: int
    document: int  # its position
    first_line: int  # zero for code that the compiler made up
    last_line: int


class Document(NamedTuple):
    path: str  # as the compiler was told to write it
    checksum: bytes

    def has(self, content: bytes) -> bool:
        kind = _HASHES.get(len(self.checksum))
        return kind is not None and hashlib.new(kind, content).digest() == self.checksum


class Pdb:
    """Anything here raises one of `MALFORMED` for a damaged file."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._metadata = MetadataReader(data, 0, len(data))
        self.documents = [
            Document(self._path(name), self._metadata.blob(checksum))
            for name, _, checksum, _ in self._metadata.rows(TableId.DOCUMENT)
        ]

    @property
    def id(self) -> bytes:
        return self._metadata.stream(b"#Pdb")[:20]

    def sequence_points(self, method: int) -> Sequence[SequencePoint]:
        """`method` is a token."""
        row = TableId.METHOD_DEBUG_INFORMATION.token(method & 0xFFFFFF)
        document, blob = self._metadata.row(row)
        return list(_sequence_points(self._metadata.blob(blob), document)) if blob else []

    def embedded_source(self, document: int) -> bytes | None:
        """Compilers embed what a generator wrote."""
        index = self._embedded.get(TableId.DOCUMENT.token(document + 1))
        if index is None:
            return None
        blob = self._metadata.blob(index)
        return _inflated(blob[4:]) if any(blob[:4]) else blob[4:]

    @functools.cached_property
    def _embedded(self) -> dict[int, int]:
        guids = self._metadata.stream(b"#GUID")
        return {
            parent: value
            for parent, kind, value in self._metadata.rows(TableId.CUSTOM_DEBUG_INFORMATION)
            if guids[16 * (kind - 1) : 16 * kind] == _EMBEDDED_SOURCE
        }

    def _path(self, index: int) -> str:
        """It is a separator, and the parts that this joins."""
        blob, at, parts = self._metadata.blob(index), 1, []
        while at < len(blob):
            part, at = compressed(blob, at)
            parts.append(self._metadata.blob(part))
        return blob[:1].strip(b"\0").join(parts).decode(errors="replace")


def pdb_of(assembly: bytes, beside: bytes | None) -> Pdb | None:
    """The embedded one, or that which lies beside the assembly if it is of the same build."""
    try:
        entries = {kind: (stamp, data) for kind, stamp, data in PeImage(assembly).debug_entries()}
        if _EMBEDDED in entries:
            return Pdb(_inflated(entries[_EMBEDDED][1][8:]))
        stamp, code_view = entries[_CODE_VIEW]
        pdb = Pdb(beside or b"")
        return pdb if pdb.id == code_view[4:20] + struct.pack("<I", stamp) else None
    except MALFORMED:
        return None


def _inflated(data: bytes) -> bytes:
    try:
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, _LARGEST_BYTES)
    except zlib.error as error:
        raise ValueError(error) from None


def _sequence_points(blob: bytes, document: int) -> Iterator[SequencePoint]:
    """Each number but the first of its kind is the difference from the one before."""
    at = 0

    def number(*, is_signed: bool = False) -> int:
        nonlocal at
        start = at
        value, at = compressed(blob, at)
        if not is_signed:
            return value
        bits = {1: 6, 2: 13, 4: 28}[at - start]
        return (value >> 1) - ((value & 1) << bits)

    number()  # the signature of the locals
    document = document or number()
    il_offset, line, is_first = 0, 0, True
    while at < len(blob):
        step = number()
        if step == 0 and not is_first:
            document = number()
            continue
        il_offset, is_first = il_offset + step, False
        height = number()
        width = number(is_signed=height > 0)
        if height == width == 0:
            yield SequencePoint(il_offset, document - 1, 0, 0)
            continue
        is_relative = line > 0
        line += number(is_signed=is_relative)
        number(is_signed=is_relative)  # the column
        yield SequencePoint(il_offset, document - 1, line, line + height)
