"""Upstream's contexts, as far as they can be read with no knowledge of their JIT-EE version."""

import hashlib
import struct
from collections.abc import Iterator
from pathlib import Path

from spmi.mch import tags
from spmi.mch.formats.builtin_v1 import MAGIC, MAGIC_AT
from spmi.mch.formats.interface import ContextFormat, Flavor
from spmi.mch.header import ContextInfo
from spmi.mch.index import NO_HASH
from spmi.mch.packets import BODY, FIRST_PACKET_AT, Data, frame_context, packets

UPSTREAM = Flavor(
    engine="core_root",
    description="contexts in upstream's format",
    has_names=False,
    has_marks=False,
    has_checksums=False,
    superpmi_reads=True,
    packing="zip",
)

# The compile results of every generation of upstream's tools. Id 131 is left out: it was an input
# for a time, and keeping a packet is always safe.
_RESULT_PACKETS = frozenset({*range(113, 131), 132, 133, 138, 146, 176, 179, 180, 185})
_INTEGER_SETTINGS = 151
_TEXT_SETTINGS = 152
_NULL = 0xFFFFFFFF


class Upstream(ContextFormat):
    def check(self, data: memoryview, start: int, end: int) -> bytes | None:
        # Either sign is enough, as the other may have been damaged.
        has_magic = data[start + MAGIC_AT : start + MAGIC_AT + len(MAGIC)] == MAGIC
        is_builtin = has_magic or data[start + FIRST_PACKET_AT] == 0
        return None if is_builtin else b""

    def flavor(self, stamp: bytes, path: Path) -> Flavor:
        return UPSTREAM

    def front_size(self, front: bytes) -> None:
        return None  # its options can be anywhere

    def describe(self, front: bytes, number: int) -> ContextInfo:
        try:
            return ContextInfo(number, options=_recorded_options(front))
        except (struct.error, ValueError):
            return ContextInfo(number)

    def for_merging(self, data: Data, start: int, end: int) -> tuple[bytes, bytes]:
        # Only the mcs of the same JIT-EE version can find duplicates whose bytes differ.
        context = thin(data[start:end])
        return hashlib.sha256(context).digest()[:16], context

    def index_entry(self, context: bytes) -> tuple[bytes, int]:
        return NO_HASH, tags.NONE

    def with_loans(self, context: bytes, loans: bytes) -> bytes:
        raise NotImplementedError("upstream's replayer borrows no answers")


def thin(context: bytes) -> bytes:
    """The context without its compile results, as `mcs -thin` leaves it."""
    kept = [packet for packet_id, packet in packets(context) if packet_id not in _RESULT_PACKETS]
    return frame_context(b"".join(kept)) if kept else context


def _recorded_options(context: bytes) -> dict[str, str]:
    """The JIT options that were set when the context was recorded."""
    options = {}
    for packet_id, packet in packets(context):
        if packet_id == _INTEGER_SETTINGS:
            for (name, default), value, texts in _entries(packet[BODY], "<II"):
                if value != default:
                    options[_text(texts, name)] = f"{value:X}"
        elif packet_id == _TEXT_SETTINGS:
            for (name,), value, texts in _entries(packet[BODY], "<I"):
                if value != _NULL:
                    options[_text(texts, name)] = _text(texts, value)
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
    values = struct.iter_unpack("<I", body[values_at:buffer_at])
    buffer = body[buffer_at:]
    for key, (value,) in zip(keys, values, strict=True):
        yield key, value, buffer


def _text(buffer: bytes, reference: int) -> str:
    (length,) = struct.unpack_from("<I", buffer, reference - 4)
    data = buffer[reference : reference + length]
    # Older tools store UTF-16, whose terminator is two zero bytes.
    return data.decode("utf-16-le" if data.endswith(b"\0\0") else "utf-8").rstrip("\0")
