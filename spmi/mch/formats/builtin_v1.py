"""Built-in contexts of format version 1, as native/common/context.h and docs/formats.md have it."""

import functools
import struct
import uuid
from collections.abc import Mapping
from pathlib import Path

import attrs

from spmi.mch import tags
from spmi.mch.formats.interface import ContextFormat, Flavor
from spmi.mch.header import TIERS, ContextInfo
from spmi.mch.packets import BODY, Data, frame_context, frame_packet, packets
from spmi.support.platforms import Target

try:
    from zlib_ng.zlib_ng import crc32
except ImportError:  # the same sum, several times slower
    from zlib import crc32

BUILTIN = Flavor(
    engine="builtin",
    description="built-in {platform} contexts of JIT-EE version {guid}",
    has_names=True,
    has_marks=True,
    has_checksums=True,
    superpmi_reads=False,
    packing="zst",
)

# Offsets count from the start of the context. These are the same in every version.
MAGIC = b"SPMI"
MAGIC_AT = 11
CHECKSUM_AT = 15
VERSION_AT = 19  # the checksum covers all from here on

KEY_AT, KEY_END = 45, 61
_SEAL = struct.Struct("<6xB4x4sI18s")  # the first packet's id, magic, checksum, version and GUID
_HEADER = struct.Struct("<15xI42x16sBiB12xII8xIII")  # the fields that `describe` names
HEADER_END = _HEADER.size
_NAME_SIZE = slice(HEADER_END - 12, HEADER_END - 8)
_ANSWERS_PACKET = 2
_LOANS_PACKET = 3


class Version1(ContextFormat):
    texts_at = HEADER_END

    def check(self, data: memoryview, start: int, end: int) -> bytes | None:
        if end - start < self.texts_at:
            return None
        first_packet, magic, checksum, stamp = _SEAL.unpack_from(data, start)
        if first_packet != 0 or magic != MAGIC:
            return None
        return stamp if crc32(data[start + VERSION_AT : end]) == checksum else None

    def flavor(self, stamp: bytes, path: Path) -> Flavor:
        guid = str(uuid.UUID(bytes_le=stamp[2:]))
        return attrs.evolve(BUILTIN, target=Target(guid, "linux", "x64"))  # it ran nowhere else

    def front_size(self, front: bytes) -> int | None:
        size = MAGIC_AT + int.from_bytes(front[7:MAGIC_AT], "little")  # to the header's end
        return size if size >= self.texts_at else None

    def describe(self, front: bytes, number: int) -> ContextInfo:
        fields = _HEADER.unpack_from(front)
        checksum, method, tier, osr_offset, traits, il_bytes, code_bytes = fields[:7]
        name_size, assembly_size, options_size = fields[7:]
        name_end = self.texts_at + name_size
        assembly_end = name_end + assembly_size
        name = front[self.texts_at : name_end].decode("utf-8", "replace")
        assembly = front[name_end:assembly_end].decode("utf-8", "replace")
        options = _options(front[assembly_end : assembly_end + options_size])
        tier = TIERS[tier] if tier < len(TIERS) else None
        about = (number, name, assembly, tier, il_bytes, code_bytes, options, traits)
        features, milliseconds = self.supplement(front)
        key = front[KEY_AT:KEY_END]
        return ContextInfo(*about, method, osr_offset, features, key, milliseconds, checksum)

    def supplement(self, front: bytes) -> tuple[int | None, int | None]:
        """Its features and its time."""
        return None, None

    def for_merging(self, data: Data, start: int, end: int) -> tuple[bytes, None]:
        return data[start + KEY_AT : start + KEY_END], None

    def index_entry(self, context: bytes) -> tuple[bytes, int]:
        name_end = self.texts_at + int.from_bytes(context[_NAME_SIZE], "little")
        return context[KEY_AT:KEY_END], tags.of_name(context[self.texts_at : name_end])

    def with_loans(self, context: bytes, loans: bytes) -> bytes:
        return _extended(context, _LOANS_PACKET, loans)


def with_answers(context: bytes, answers: bytes) -> bytes:
    """Completes a context that was written before its compilation began."""
    return _extended(context, _ANSWERS_PACKET, answers)


def _extended(context: bytes, packet_id: int, entries: bytes) -> bytes:
    by_id = dict(packets(context))
    earlier = by_id.get(packet_id, b"")[BODY]
    by_id[packet_id] = frame_packet(packet_id, earlier + entries)
    framed = frame_context(b"".join(by_id.values()))
    checksum = crc32(framed[VERSION_AT:]).to_bytes(4, "little")
    return framed[:CHECKSUM_AT] + checksum + framed[VERSION_AT:]


@functools.lru_cache(maxsize=64)
def _options(text: bytes) -> Mapping[str, str]:
    pairs = (item.partition("=") for item in text.decode(errors="replace").split("\0") if item)
    return {name: value for name, _, value in pairs}
