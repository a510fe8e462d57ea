"""The packet that opens a built-in context: all that merging and listing need to know of it.

The shim writes it (native/common/context.h), and docs/formats.md describes it.
"""

from __future__ import annotations

import enum
import functools
import struct
import uuid
from collections.abc import Mapping
from typing import NamedTuple

FORMAT_VERSION = 1
MAGIC = b"SPMI"

# Offsets from the start of the context.
MAGIC_AT = 11
CHECKSUMMED_AT = 19
VERSION_AND_GUID = slice(19, 37)
DEDUP_KEY = slice(45, 61)
_LAYOUT = struct.Struct("<21x16sQ16s16sBiBQIIIQIII")
FIXED_SIZE = _LAYOUT.size
_NAME_SIZE = slice(FIXED_SIZE - 12, FIXED_SIZE - 8)

TIERS = ("FullOpts", "MinOpts", "Tier0", "InstrumentedTier0", "Tier1", "InstrumentedTier1", "OSR")
UNOPTIMIZED_TIERS = frozenset({"MinOpts", "Tier0", "InstrumentedTier0"})


class Trait(enum.IntEnum):
    """Bits of `ContextInfo.traits`."""

    INSTRUMENTED = 1
    DYNAMIC_PROFILE = 2
    STATIC_PROFILE = 4
    TIERED = 8
    PGO_ON = 16
    TIERING_OFF = 32
    GENERATED = 64


class ContextInfo(NamedTuple):
    """What is known of a context without replaying it. None stands for what cannot be known."""

    number: int
    name: str | None = None
    assembly: str | None = None
    tier: str | None = None
    il_bytes: int | None = None
    code_bytes: int | None = None
    options: Mapping[str, str] | None = None
    traits: int | None = None
    method: bytes | None = None  # the same at every tier, and in every process
    osr_offset: int = -1


def parse(front: bytes, number: int) -> ContextInfo:
    """`front` is the start of a context, at least to the end of its header."""
    (_, _, _, method, tier, osr_offset, traits, _, _, il_bytes, code_bytes, _, *sizes) = (
        _LAYOUT.unpack_from(front)
    )
    name_end = FIXED_SIZE + sizes[0]
    assembly_end = name_end + sizes[1]
    return ContextInfo(
        number,
        front[FIXED_SIZE:name_end].decode(errors="replace"),
        front[name_end:assembly_end].decode(errors="replace"),
        TIERS[tier] if tier < len(TIERS) else None,
        il_bytes,
        code_bytes,
        _options(front[assembly_end : assembly_end + sizes[2]]),
        traits,
        method,
        osr_offset,
    )


def name_bytes(front: bytes) -> bytes:
    return front[FIXED_SIZE : FIXED_SIZE + int.from_bytes(front[_NAME_SIZE], "little")]


def version_and_guid(field: bytes) -> tuple[int, str]:
    return int.from_bytes(field[:2], "little"), str(uuid.UUID(bytes_le=field[2:]))


@functools.lru_cache(maxsize=64)
def _options(text: bytes) -> Mapping[str, str]:
    pairs = (item.partition("=") for item in text.decode(errors="replace").split("\0") if item)
    return {name: value for name, _, value in pairs}
