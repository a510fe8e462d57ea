"""Reading profiles that may be compressed, with a limit on what they expand to."""

import gzip
import io
import zlib
from pathlib import Path

from spmi.support.errors import InputError

MAX_BYTES = 256 << 20


def read_packed(path: Path) -> bytes:
    """Plain, gzip, zstd or an LZ4 frame, told by the first bytes."""
    import lz4.frame
    import zstandard

    with path.open("rb") as file:
        magic = file.peek(4)[:4]
        try:
            if magic[:2] == b"\x1f\x8b":
                data = gzip.GzipFile(fileobj=file).read(MAX_BYTES + 1)
            elif magic == b"\x28\xb5\x2f\xfd":
                data = _unzstd(file)
            elif magic == b"\x04\x22\x4d\x18":
                data = lz4.frame.LZ4FrameFile(file).read(MAX_BYTES + 1)
            else:
                data = file.read(MAX_BYTES + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError, RuntimeError) as error:
            problem = f"{path} is damaged or cut short: {error}"
            raise InputError(problem, "Record or copy it again.") from None
    if not data or len(data) > MAX_BYTES:
        problem = "larger than 256 MiB" if data else "empty"
        raise InputError(f"{path} is {problem}", "Check that it is the right file.")
    return data


def _unzstd(file: io.BufferedReader) -> bytes:
    import zstandard

    expander = zstandard.ZstdDecompressor().decompressobj()
    data = bytearray()
    while len(data) <= MAX_BYTES:
        # So little that it cannot expand far past the limit.
        piece = expander.unused_data or file.read(256)
        if not piece:
            if expander.eof:
                break
            raise EOFError("the frame has no end")
        if expander.eof:  # files that were joined have a frame each
            expander = zstandard.ZstdDecompressor().decompressobj()
        data += expander.decompress(piece)
    return bytes(data)


def gzipped(data: bytes) -> bytes:
    """With no time stamp, so that equal content gives equal files."""
    return gzip.compress(data, compresslevel=6, mtime=0)
