"""All that differs between context formats."""

from pathlib import Path
from typing import Literal, Protocol

import attrs

from spmi.mch.header import ContextInfo
from spmi.mch.packets import Data
from spmi.support.platforms import Target

EngineName = Literal["builtin", "core_root"]


@attrs.frozen(kw_only=True)
class Flavor:
    """What the contexts of a file have in common. The version of their format is not part of it."""

    engine: EngineName
    target: Target | None = None  # upstream's files do not say
    description: str  # may mention {guid} and {platform}
    has_names: bool  # a context's front names its method, so that no engine need be asked
    has_marks: bool  # it says which inlining marks each compilation met and set
    has_checksums: bool
    superpmi_reads: bool  # so a store keeps a copy where superpmi.py looks
    packing: Literal["zst", "zip"]  # in a store

    @property
    def guid(self) -> str | None:
        return self.target.guid if self.target else None

    def describe(self) -> str:
        platform = self.target.platform if self.target else None
        return self.description.format(guid=self.guid, platform=platform)


class ContextFormat(Protocol):
    """Some methods take a place in `data` and not a context, which spares copying it."""

    def check(self, data: memoryview, start: int, end: int) -> bytes | None:
        """A well-framed context's stamp, or None if it is damaged or of the other engine.

        Contexts with equal stamps have the same format and the same flavor.
        """

    def flavor(self, stamp: bytes, path: Path) -> Flavor: ...

    def front_size(self, front: bytes) -> int | None:
        """How many bytes `describe` needs, going by the first few. None if they cannot tell."""

    def describe(self, front: bytes, number: int) -> ContextInfo: ...

    def for_merging(self, data: Data, start: int, end: int) -> tuple[bytes, bytes | None]:
        """The key that duplicates share, and the thinned context, or None if it is thin already."""

    def index_entry(self, context: bytes) -> tuple[bytes, int]:
        """Its 16-byte hash, and the tag of its method's name."""

    def with_loans(self, context: bytes, loans: bytes) -> bytes:
        """The context, carrying these borrowed answers beside any that it has."""
