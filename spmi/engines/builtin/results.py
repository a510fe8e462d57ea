"""Reads the replayer's records. native/replay/worker.h has their layout."""

import itertools
import struct
from collections.abc import Iterator, Sequence

from spmi.engines.builtin.inline_tree import il_mappings
from spmi.engines.replay_types import (
    DAMAGED,
    NO_MARKS,
    Compilation,
    Jit,
    Marks,
    Meaning,
    ReplaySetup,
    Resolution,
    Status,
)
from spmi.mch.collection import SALVAGE
from spmi.mch.header import TIERS

_RECORD = struct.Struct("<BB??IIIQQ??Q20I")
_MEASURES = slice(2, 9)  # the Compilation's fields from `identical` to `cost`
_HAS_OWN_MARKS, _HAS_ALL_NAMES, _IL_SHAPE = 9, 10, 11
_PART_SIZES = slice(12, None)
_NO_PARTS = (b"",) * 20
_OWN_MARKS = Marks(are_own=True)

_STATUSES: tuple[Status, ...] = ("succeeded", "missed", "failed", "failed")
_DAMAGED = 3


def decode(records: bytes, numbers: Sequence[int], setup: ReplaySetup) -> Iterator[Compilation]:
    """It stops at a record that is cut short."""
    end = 0
    for number in numbers:
        start = end + _RECORD.size
        if start > len(records):
            return
        fields = _RECORD.unpack_from(records, end)
        end = start + sum(fields[_PART_SIZES])
        if end > len(records):
            return
        parts = _split(records, start, fields[_PART_SIZES]) if end > start else _NO_PARTS

        status, tier = fields[0], fields[1]
        detail = parts[0].decode(errors="replace")
        if status == _DAMAGED:
            yield Compilation(number, "failed", f"{DAMAGED}: {detail}. {SALVAGE}")
            continue
        marks = _OWN_MARKS if fields[_HAS_OWN_MARKS] else NO_MARKS
        if any(parts[2:5]):
            marks = Marks(marks.are_own, *map(_numbers, parts[2:5]))
        meaning = None
        if setup.meanings:
            meaning = _meaning(fields[_HAS_ALL_NAMES], fields[_IL_SHAPE], parts[5:], setup.jit)
        about = (number, _STATUSES[status], detail, TIERS[tier] if tier < len(TIERS) else None)
        listing = parts[1].decode(errors="replace")
        yield Compilation._make(
            (*about, *fields[_MEASURES], listing, b"", None, marks, meaning, (), "")
        )


def _split(records: bytes, start: int, sizes: Sequence[int]) -> Sequence[bytes]:
    bounds = itertools.accumulate(sizes, initial=start)
    return [records[first:last] for first, last in itertools.pairwise(bounds)]


def _meaning(is_complete: bool, il_shape: int, parts: Sequence[bytes], jit: Jit) -> Meaning:
    addresses, details, il, answers, tree, mappings, *texts, tree_names = parts
    names, inlined, il_tokens, refusals, resolutions, generated, fields, held = map(_texts, texts)
    return Meaning(
        is_complete=is_complete,
        addresses=_numbers(addresses),
        address_names=names,
        address_details=details,
        il_shape=il_shape,
        il=il,
        il_tokens=il_tokens,
        answers=answers.decode(errors="replace"),
        inlined=inlined,
        refusals=dict(zip(refusals[::2], refusals[1::2], strict=False)),
        resolutions=list(map(Resolution, resolutions[::3], resolutions[1::3], resolutions[2::3])),
        generated=generated,
        fields_read=fields,
        held_texts=dict(zip(held[::2], held[1::2], strict=False)),
        il_mappings=il_mappings(tree, _texts(tree_names), mappings, jit) if tree else (),
    )


def _numbers(part: bytes) -> list[int]:
    return memoryview(part).cast("Q").tolist()


def _texts(part: bytes) -> list[str]:
    return part.decode(errors="replace").split("\0")[:-1]
