"""Reads EventPipe's nettrace format, versions 4 and 5, as far as samples and event counts need."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from spmi.support.errors import InputError

RUNTIME = "Microsoft-Windows-DotNETRuntime"

_MAX_BLOCK_BYTES = 64 << 20
_READABLE_VERSIONS = {
    b"Trace": range(4, 6),
    b"MetadataBlock": range(2, 3),
    b"EventBlock": range(2, 3),
    b"StackBlock": range(2, 3),
}
_USE_A_KNOWN_RUNTIME = "Record it with .NET 8, 9 or 10."


class _UnknownVersionError(Exception):
    pass


class Event(NamedTuple):
    kind: tuple[str, int]  # its provider and id
    thread: int
    nanoseconds: int
    stack: tuple[int, ...]  # the leaf first
    payload: bytes


class _Cursor:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def take(self, size: int) -> bytes:
        if self.at + size > len(self.data):
            raise ValueError("a record runs past its block")
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.number(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number has no end")

    def text(self) -> str:
        return b"".join(iter(lambda: self.take(2), b"\0\0")).decode("utf-16-le", "replace")


def events(path: Path) -> Iterator[Event]:
    with path.open("rb") as file:
        front = file.read(32)
        if front.startswith(b"Nettrace\0\0\0\0"):
            problem = f"{path} has nettrace format version 6 or later"
            raise InputError(problem, _USE_A_KNOWN_RUNTIME)
        if front != b"Nettrace\x14\0\0\0!FastSerialization.1":
            problem = f"{path} is not a nettrace file"
            raise InputError(problem, "Name the file that EventPipe wrote.")
        try:
            yield from _events(file)
        except _UnknownVersionError as error:
            raise InputError(f"{path} has {error}", _USE_A_KNOWN_RUNTIME) from None
        except (ValueError, KeyError, struct.error) as error:
            cause = "an event has no description" if isinstance(error, KeyError) else error
            hint = "Record it again, and let the process exit in order."
            raise InputError(f"{path} is damaged: {cause}", hint) from None


def _blocks(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    def read(size: int) -> bytes:
        data = file.read(min(size, _MAX_BLOCK_BYTES))
        if len(data) < size:
            raise ValueError("it is cut short")
        return data

    while read(1) != b"\x01":
        version, oldest_reader, name_bytes = struct.unpack("<2xIII", read(14))
        name = read(name_bytes)
        _check_version(name, version, oldest_reader)
        read(1)
        size = 48
        if name != b"Trace":
            size = int.from_bytes(read(4), "little")
            read(-file.tell() % 4)
        body = read(size)
        if read(1) != b"\x06":
            raise ValueError("a block has no end")
        yield name, body


def _check_version(name: bytes, version: int, oldest_reader: int) -> None:
    """A later version is fine where it says that an earlier reader can read it."""
    readable = _READABLE_VERSIONS.get(name)
    if readable and (version < readable[0] or oldest_reader > readable[-1]):
        what = "nettrace format" if name == b"Trace" else name.decode()
        raise _UnknownVersionError(f"{what} version {version}, which spmi cannot read")


def _events(file: BinaryIO) -> Iterator[Event]:
    kinds: dict[int, tuple[str, int]] = {}
    stacks: dict[int, tuple[int, ...]] = {}
    frequency, pointer = 10**9, "<Q"
    for name, body in _blocks(file):
        if name == b"Trace":
            frequency, width = struct.unpack_from("<QI", body, 24)
            pointer = "<I" if width == 4 else "<Q"
        elif name == b"StackBlock":
            cursor = _Cursor(body)
            first, count = cursor.number(), cursor.number()
            for number in range(first, first + count):
                addresses = struct.iter_unpack(pointer, cursor.take(cursor.number()))
                stacks[number] = tuple(address for (address,) in addresses)
        elif name == b"SPBlock":
            stacks.clear()
        elif name == b"MetadataBlock":
            for *_, payload in _records(body):
                cursor = _Cursor(payload)
                number = cursor.number()
                kinds[number] = cursor.text(), cursor.number()
        elif name == b"EventBlock":
            for kind, thread, stack, ticks, payload in _records(body):
                nanoseconds = ticks * 10**9 // max(1, frequency)
                yield Event(kinds[kind], thread, nanoseconds, stacks.get(stack, ()), payload)


def _records(block: bytes) -> Iterator[tuple[int, int, int, int, bytes]]:
    """A header's flags say which fields differ from the last header's."""
    start, compressed = struct.unpack_from("<HH", block)
    if not compressed & 1:
        raise ValueError("its headers are not compressed, as every current runtime writes them")
    cursor = _Cursor(block, start)
    kind = thread = stack = ticks = size = 0
    while cursor.at < len(block):
        flags = cursor.number(1)
        if flags & 1:
            kind = cursor.varint()
        if flags & 2:
            for _ in ("sequence number", "capturing thread", "CPU"):
                cursor.varint()
        if flags & 4:
            thread = cursor.varint()
        if flags & 8:
            stack = cursor.varint()
        ticks = (ticks + cursor.varint()) % 2**64
        cursor.take(16 * (flags & 0x30).bit_count())  # activity ids
        if flags & 0x80:
            size = cursor.varint()
        yield kind, thread, stack, ticks, cursor.take(size)
