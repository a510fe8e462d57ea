"""What can be read from upstream's contexts with no knowledge of their JIT-EE version."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from spmi.mch.framing import packets

_INTEGER_SETTINGS = 151
_TEXT_SETTINGS = 152
_NULL = 0xFFFFFFFF


def recorded_options(context: bytes) -> dict[str, str] | None:
    """The JIT options that were set when the context was recorded, or None if they do not parse."""
    options = {}
    try:
        for packet, start, end in packets(context):
            if packet == _INTEGER_SETTINGS:
                for (name, default), value, texts in _entries(context[start + 5 : end - 1], "<II"):
                    if value != default:
                        options[_text(texts, name)] = f"{value:X}"
            elif packet == _TEXT_SETTINGS:
                for (name,), value, texts in _entries(context[start + 5 : end - 1], "<I"):
                    if value != _NULL:
                        options[_text(texts, name)] = _text(texts, value)
    except (struct.error, ValueError):
        return None
    return options


def _entries(body: bytes, key_layout: str) -> Iterator[tuple[tuple[int, ...], int, bytes]]:
    """A map's keys and 32-bit values, each with the buffer that references point into."""
    body = body.removeprefix(b"LWM1")
    if not int.from_bytes(body[:4], "little"):
        return
    count, buffer_size = struct.unpack_from("<II", body)
    values_at = 8 + count * struct.calcsize(key_layout)
    buffer_at = values_at + 4 * count
    if buffer_at + buffer_size != len(body):
        raise ValueError("the map has another layout")
    keys = struct.iter_unpack(key_layout, body[8:values_at])
    buffer = body[buffer_at:]
    for key, (value,) in zip(
        keys, struct.iter_unpack("<I", body[values_at:buffer_at]), strict=True
    ):
        yield key, value, buffer


def _text(buffer: bytes, reference: int) -> str:
    (length,) = struct.unpack_from("<I", buffer, reference - 4)
    data = buffer[reference : reference + length]
    # Older tools store UTF-16, whose terminator is two zero bytes.
    return data.decode("utf-16-le" if data.endswith(b"\0\0") else "utf-8").rstrip("\0")
