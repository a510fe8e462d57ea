"""The PE file around an assembly's metadata (ECMA-335, II.25)."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

from spmi.dotnet.metadata import MALFORMED, MetadataReader, TableId

_DEBUG_DIRECTORY, _CLI_DIRECTORY = 6, 14
_DEBUG_ENTRY = struct.Struct("<4xI4xII4xI")
_IL_ONLY, _IL_LIBRARY = 1, 4


class PeImage:
    """Anything here raises one of `MALFORMED` for a damaged file."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        self.data = data
        headers = _number(data, 0x3C)
        sections = headers + 24 + _number(data, headers + 20, "<H")
        self._sections = [
            struct.unpack_from("<III", data, sections + 40 * index + 12)
            for index in range(_number(data, headers + 6, "<H"))
        ]
        self._headers = data[headers:sections]
        self._cli_header = self.offset(_cli_header_address(self._headers))
        address, size = struct.unpack_from("<II", data, self._cli_header + 8)
        self.metadata = MetadataReader(data, self.offset(address), size)

    def offset(self, address: int) -> int:
        for start, size, offset in self._sections:
            if start <= address < start + size:
                return int(address - start + offset)
        raise ValueError("an address is in no section")

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > len(self.data):
            raise ValueError("the file is cut short")
        return self.data[offset : offset + size]

    def resource(self, position: int) -> bytes:
        at = self.offset(_number(self.data, self._cli_header + 24)) + position
        return self.read(at + 4, _number(self.data, at))

    def debug_entries(self) -> Iterator[tuple[int, int, bytes]]:
        """Each one's kind, time stamp and data."""
        at = _start_of_directories(self._headers) + 8 * _DEBUG_DIRECTORY
        address, size = struct.unpack_from("<II", self._headers, at)
        entries = self.read(self.offset(address), size) if address else b""
        for stamp, kind, data_size, offset in _DEBUG_ENTRY.iter_unpack(entries):
            yield kind, stamp, self.read(offset, data_size)

    @property
    def name(self) -> str:
        """The assembly's, or that of a module which is none."""
        for *_, name, _culture in self.metadata.rows(TableId.ASSEMBLY):
            return self.metadata.string(name)
        return self.metadata.string(self.metadata.rows(TableId.MODULE)[0][1])

    @property
    def references(self) -> list[str]:
        """The names of the assemblies that it uses."""
        return [self.metadata.string(row[3]) for row in self.metadata.rows(TableId.ASSEMBLY_REF)]

    @property
    def entry_point(self) -> int:
        return _number(self.data, self._cli_header + 20)

    @property
    def is_ready_to_run(self) -> bool:
        address = _number(self.data, self._cli_header + 64)
        return bool(address) and self.read(self.offset(address), 4) == b"RTR\0"

    @property
    def is_mixed(self) -> bool:
        """Whether it has native code that was not compiled from its IL, as C++/CLI makes."""
        return not _number(self.data, self._cli_header + 16) & (_IL_ONLY | _IL_LIBRARY)


def is_managed(path: Path) -> bool:
    """Whether `path` is a PE image with a CLI header."""
    with path.open("rb") as file:
        front = file.read(64)
        if len(front) < 64 or not front.startswith(b"MZ"):
            return False
        file.seek(int.from_bytes(front[0x3C:], "little"))
        return bool(_cli_header_address(file.read(24 + 112 + 16 * 8)))


def _start_of_directories(headers: bytes) -> int:
    return 24 + (112 if headers[24:26] == b"\x0b\x02" else 96)


def _cli_header_address(headers: bytes) -> int:
    """Zero if there is none."""
    directories = _start_of_directories(headers)
    if not headers.startswith(b"PE\0\0") or len(headers) < directories + 8 * (_CLI_DIRECTORY + 1):
        return 0
    if _number(headers, directories - 4) <= _CLI_DIRECTORY:
        return 0
    return _number(headers, directories + 8 * _CLI_DIRECTORY)


def has_method_bodies(path: Path) -> bool:
    """A facade has none, nor has an assembly of only interfaces or resources.

    Metadata that cannot be read here counts as having some, so that a compiler gets to judge it.
    """
    try:
        methods = PeImage(path.read_bytes()).metadata.rows(TableId.METHOD_DEF)
    except MALFORMED:
        return True
    return any(address for address, *_ in methods)


def name_and_ready_to_run(path: Path) -> tuple[str, bool]:
    """This reads only the headers. A file that cannot be read may hold anything."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            image = PeImage(data)
            return image.name, image.is_ready_to_run
    except MALFORMED:
        return path.stem, True


def _number(data: bytes | mmap.mmap, at: int, form: str = "<I") -> int:
    value: int = struct.unpack_from(form, data, at)[0]
    return value
