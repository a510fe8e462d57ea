"""What a context says of itself, whatever its format."""

import enum
from collections.abc import Mapping
from typing import NamedTuple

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
    SETS_MARKS = 128


class Feature(enum.IntEnum):
    """Bits of `ContextInfo.features`."""

    SHADOWED = 1
    WIDE = 2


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
    features: int | None = None  # None for a format that knows of no shadows and no marks
    key: bytes | None = None  # as `method` and `tier`, for one build under one set of options
    milliseconds: int | None = None  # from its JIT's start
    checksum: int | None = None

    def has(self, trait: Trait) -> bool:
        """False where its traits are not known."""
        return bool((self.traits or 0) & trait)
