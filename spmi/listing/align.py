"""Aligns a method's two listings. Every form of report shows the lines that this finds changed."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from spmi.listing import x64
from spmi.listing.lines import Line
from spmi.listing.moved_blocks import reordered
from spmi.support.both import Both

CONTEXT_LINES = 3
HOT_PERCENT = 10  # of a method's samples. Such a line is shown though it did not change.
MOVED = "  ; was elsewhere"  # behind a label of the base
_LARGEST_TABLE = 10**9  # bits, one for each pair of lines
_FEWEST_TO_REORDER = 12  # changed lines
_COST_OF_A_MOVE = 4  # in lines

# "minor" lines differ only in registers, places in the frame, or the size of a jump.
StretchKind = Literal["same", "minor", "changed"]


class Stretch(NamedTuple):
    """Neighbouring lines of one kind. Unless they changed, each has its partner."""

    kind: StretchKind
    base: Sequence[Line]
    diff: Sequence[Line]

    @property
    def is_changed(self) -> bool:
        return self.kind == "changed"


def align(lines: Both[list[Line]]) -> list[Stretch]:
    """All lines. The base's blocks are in the diff's order, where that shows fewer changes."""
    if len(lines.base) * len(lines.diff) > _LARGEST_TABLE:
        texts = lines.map(lambda side: [line.text for line in side])
        return [Stretch("same" if texts.base == texts.diff else "changed", *lines)]
    lines, keys = _in_the_best_order(lines)
    pieces = list(_pieces(lines, keys))
    changed = (line for each in pieces if each.is_changed for line in (*each.base, *each.diff))
    instructions = sum(1 for line in changed if x64.mnemonic_of(line.text))
    minor = sum(len(each.diff) for each in pieces if each.kind == "minor")
    if not instructions or minor <= instructions:  # the small things then bury nothing
        pieces = [
            each._replace(kind="changed") if each.kind == "minor" else each for each in pieces
        ]
        pieces = _with_other_targets(pieces)
    return [_joined(kind, [*group]) for kind, group in itertools.groupby(pieces, lambda s: s.kind)]


def _in_the_best_order(lines: Both[list[Line]]) -> tuple[Both[list[Line]], Both[list[str]]]:
    from rapidfuzz.distance import Indel  # absent from Helix work items, which show no listing

    keys = lines.map(lambda side: [_key(line.text) for line in side])
    distance = Indel.distance(*keys)
    if distance < _FEWEST_TO_REORDER:
        return lines, keys
    order, moved = reordered(Both(*keys))
    ordered_keys = [keys.base[at] + MOVED * (at in moved) for at in order]
    if Indel.distance(ordered_keys, keys.diff) + _COST_OF_A_MOVE * len(moved) >= distance:
        return lines, keys
    marked = [
        line._replace(text=line.text + MOVED) if at in moved else line
        for at, line in enumerate(lines.base)
    ]
    return Both([marked[at] for at in order], lines.diff), Both(ordered_keys, keys.diff)


def _pieces(lines: Both[list[Line]], keys: Both[list[str]]) -> Iterator[Stretch]:
    from rapidfuzz.distance import Indel

    for step in Indel.opcodes(*keys):
        base = lines.base[step.src_start : step.src_end]
        diff = lines.diff[step.dest_start : step.dest_end]
        if step.tag != "equal":
            yield Stretch("changed", base, diff)
            continue
        for kind, group in itertools.groupby(zip(base, diff, strict=True), _kind_of_partners):
            yield Stretch(kind, *zip(*group, strict=True))


def _kind_of_partners(partners: tuple[Line, Line]) -> StretchKind:
    """Where the source was edited, other registers can be other operands."""
    base, diff = partners
    if base.text == diff.text or _unlabelled(base.text) == _unlabelled(diff.text):
        return "same"
    is_edited = base.place and diff.place and base.place.text != diff.place.text
    return "changed" if is_edited else "minor"


def _with_other_targets(pieces: list[Stretch]) -> list[Stretch]:
    """Where nothing else differs, a jump that goes to another block may be the change."""
    if any(each.is_changed for each in pieces):
        return pieces
    pairs = (pair for each in pieces for pair in _pairs_of(each))
    return [
        each._replace(kind="changed") if each.base[0].text != each.diff[0].text else each
        for each in pairs
    ]


def _joined(kind: StretchKind, pieces: Sequence[Stretch]) -> Stretch:
    base = [line for each in pieces for line in each.base]
    return Stretch(kind, base, [line for each in pieces for line in each.diff])


@functools.lru_cache(maxsize=1 << 16)
def _unlabelled(text: str) -> str:
    """One new block renumbers every label after it, which is no change worth showing."""
    return x64.LABEL.sub("", text)


@functools.lru_cache(maxsize=1 << 16)
def _key(text: str) -> str:
    text = _unlabelled(text)
    return x64.with_any_registers(x64.with_any_slots(text)) if x64.mnemonic_of(text) else text


def in_one_numbering(stretches: Sequence[Stretch]) -> Callable[[str], str]:
    """Renames the labels in a line of the base, for showing it among lines of the diff."""
    names = {}
    for stretch in stretches:
        if not stretch.is_changed:
            for before, after in zip(stretch.base, stretch.diff, strict=True):
                if (old := x64.LABEL.match(before.text)) and (new := x64.LABEL.match(after.text)):
                    names[old[0]] = new[0]
    taken = {
        label
        for stretch in stretches
        for line in stretch.diff
        for label in x64.LABEL.findall(line.text)
    }

    def renamed(label: str) -> str:
        return names.get(label) or (f"{label}_base" if label in taken else label)

    return lambda text: x64.LABEL.sub(lambda found: renamed(found[0]), text)


def hunks(stretches: Sequence[Stretch]) -> Iterator[list[Stretch]]:
    """The changed lines and the hottest, with a few others around them."""
    pieces = [
        piece
        for stretch in stretches
        for piece in ([stretch] if stretch.is_changed else _pairs_of(stretch))
    ]
    if not any(piece.is_changed for piece in pieces):
        return
    shown = {
        near
        for at, piece in enumerate(pieces)
        if piece.is_changed or max(piece.base[0].share, piece.diff[0].share) >= HOT_PERCENT
        for near in range(at - CONTEXT_LINES, at + CONTEXT_LINES + 1)
    }
    for is_shown, group in itertools.groupby(range(len(pieces)), shown.__contains__):
        if is_shown:
            yield [pieces[at] for at in group]


def _pairs_of(stretch: Stretch) -> Iterator[Stretch]:
    return (
        Stretch(stretch.kind, [a], [b]) for a, b in zip(stretch.base, stretch.diff, strict=True)
    )
