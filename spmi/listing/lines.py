"""The lines of a listing, each with its share of the samples and its place in the source."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

from spmi.listing import x64
from spmi.support.console import percent

LineHeat = Sequence[Sequence[int]]  # lines of a listing, each as its index and its samples
# Likewise, each with the position of the `Place` that holds from there on, or -1 for none.
LinePlaces = Sequence[Sequence[int]]


@attrs.frozen
class Place:
    file: str
    line: int
    text: str  # empty if the file is not at hand
    inlinee: str = ""  # the method that it is in, unless that is the listing's own

    @property
    def brief(self) -> str:
        return f"{self.file.rpartition('/')[2]}:{self.line}"


class Line(NamedTuple):
    number: int  # its index in the listing
    text: str
    share: float = 0  # in percent of the method's samples
    place: Place | None = None

    @property
    def with_share(self) -> str:
        """That takes the place of its indent."""
        return (
            f"{self.share:5.1f}% {self.text.removeprefix(x64.INDENT)}" if self.share else self.text
        )


def lines_of(
    listing: str, heat: LineHeat = (), placed: LinePlaces = (), places: Sequence[Place] = ()
) -> list[Line]:
    total = sum(count for _, count in heat)
    shares = {index: percent(count, total) for index, count in heat}
    starts = {index: places[at] if at >= 0 else None for index, at in placed}
    lines, place = [], None
    for number, text in enumerate(listing.splitlines()):
        place = starts.get(number, place)
        own = place if place and text.startswith(x64.INDENT) else None
        lines.append(Line(number, text, shares.get(number, 0), own))
    return lines


def places_by_line(
    listing: str, places: Iterable[Place | None], positions: dict[Place, int]
) -> LinePlaces:
    """`places` has one for each instruction. `positions` gains those that are new."""
    found, last = [], None
    for (index, _), place in zip(instructions_of(listing), places, strict=False):
        if place != last:
            found.append([index, positions.setdefault(place, len(positions)) if place else -1])
        last = place
    return found


def instructions_of(listing: str) -> Iterator[tuple[int, str]]:
    """The index and the mnemonic of each."""
    mnemonics = enumerate(map(x64.mnemonic_of, listing.splitlines()))
    return ((index, mnemonic) for index, mnemonic in mnemonics if mnemonic)
