"""Compressing and expanding files as streams: zip for upstream's script, zstd for our own."""

import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Literal

from spmi.support.processes import cpu_count
from spmi.support.threads import map_ahead

Packing = Literal["zst", "zip", "raw"]

_READ_BYTES = 1 << 20
_MAX_THREADS = 4  # each costs memory
_DEFLATE_LEVEL = 5
_DEFLATE_WINDOW = 32 << 10
_ZSTD_LEVEL = 12
_ZSTD_WINDOW_LOG = 26  # contexts of one process repeat each other over long distances
_DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class PackingError(Exception):
    """Packed data does not expand to what it should."""


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_READ_BYTES), b"")


def pack(chunks: Iterable[bytes], packing: Packing, name: str) -> Iterator[bytes]:
    return _zip(chunks, name) if packing == "zip" else _zstd(chunks)


def _zstd(chunks: Iterable[bytes]) -> Iterator[bytes]:
    import zstandard

    parameters = zstandard.ZstdCompressionParameters.from_level(
        _ZSTD_LEVEL,
        window_log=_ZSTD_WINDOW_LOG,
        enable_ldm=True,
        threads=min(cpu_count(), _MAX_THREADS),
    )
    compressor = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    yield from filter(None, map(compressor.compress, chunks))
    yield compressor.flush()


def _zip(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """One member, as Zip64. `zipfile` cannot take blocks that were deflated side by side."""
    from zlib_ng import zlib_ng

    size = packed = crc = 0

    def with_history() -> Iterator[tuple[bytes, bytes]]:
        nonlocal size, crc
        history = b""
        for chunk in chunks:
            size += len(chunk)
            crc = zlib_ng.crc32(chunk, crc)
            yield history, chunk
            history = chunk[-_DEFLATE_WINDOW:]

    def deflate(block: tuple[bytes, bytes]) -> bytes:
        compressor = zlib_ng.compressobj(_DEFLATE_LEVEL, wbits=-15, zdict=block[0])
        return compressor.compress(block[1]) + compressor.flush(zlib_ng.Z_SYNC_FLUSH)

    encoded = name.encode()
    unknown = 0xFFFFFFFF
    last_block = b"\x03\x00"
    # Needs zip 4.5; the sizes follow the data; UTF-8; deflate; 1980-01-01.
    common = struct.pack("<HHHHH", 45, 0x0808, 8, 0, 0x21)
    names = struct.pack("<IIHH", unknown, unknown, len(encoded), 20)
    front = b"PK\x03\x04" + common + bytes(4) + names + encoded + struct.pack("<HHQQ", 1, 16, 0, 0)
    yield front
    threads = min(cpu_count(), _MAX_THREADS)
    for block in map_ahead(deflate, with_history(), threads, ahead=4 * threads):
        packed += len(block)
        yield block
    packed += len(last_block)
    descriptor = struct.pack("<4sIQQ", b"PK\x07\x08", crc, packed, size)
    directory = b"PK\x01\x02" + struct.pack("<H", 45) + common + struct.pack("<I", crc) + names
    directory += bytes(14) + encoded + struct.pack("<HHQQ", 1, 16, size, packed)
    start = len(front) + packed + len(descriptor)
    end = struct.pack("<4sQHHIIQQQQ", b"PK\x06\x06", 44, 45, 45, 0, 0, 1, 1, len(directory), start)
    end += struct.pack("<4sIQI", b"PK\x06\x07", 0, start + len(directory), 1)
    end += struct.pack("<4sHHHHIIH", b"PK\x05\x06", 0, 0, 1, 1, len(directory), unknown, 0)
    yield last_block + descriptor + directory + end


def stated_size(path: Path, packing: Packing, name: str) -> int:
    """For upstream's files, which have no manifest to say it."""
    if packing == "raw":
        return path.stat().st_size
    try:
        with zipfile.ZipFile(path) as archive:
            return _member(archive, name).file_size
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise PackingError(error) from None


def unpack(path: Path, packing: Packing, name: str, size: int) -> Iterator[bytes]:
    """Exactly `size` bytes. No name inside an archive is ever used as a path."""
    import zstandard

    try:
        for chunk in _expand(path, packing, name):
            size -= len(chunk)
            if size < 0:
                raise PackingError("it expands past its stated size")
            yield chunk
    except (*_DAMAGE_ERRORS, zstandard.ZstdError) as error:
        raise PackingError(error) from None
    if size:
        raise PackingError("it is cut short")


def _expand(path: Path, packing: Packing, name: str) -> Iterator[bytes]:
    import zstandard

    with path.open("rb") as file:
        if packing == "zip":
            with zipfile.ZipFile(file) as archive, archive.open(_member(archive, name)) as member:
                yield from chunks_of(member)
        elif packing == "zst":
            yield from zstandard.ZstdDecompressor().read_to_iter(file, write_size=_READ_BYTES)
        else:
            yield from chunks_of(file)


def _member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    members = archive.infolist()
    if len(members) > 1:
        members = [member for member in members if member.filename == name]
    if not members or members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise PackingError(f"it does not hold {name}, stored or deflated")
    if members[0].header_offset < 0:
        raise PackingError("its directory leads outside it")
    return members[0]
