"""Reads what the JIT reports under RichDebugInfo: the IL that each piece of code came from."""

import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spmi.engines.guids import series_with
from spmi.engines.replay_types import IlPlace, Jit

_NODE = struct.Struct("<8xIII4x")  # native/replay/inlining.h has these two
_MAPPING = struct.Struct("<III4x")
_WITH_CALL_OFFSETS = ("8.0", "9.0")  # .NET 10 reports memory that it never set


class _Node(NamedTuple):
    """The compiled method, which is node 0, or one inlined call."""

    call_offset: int  # in its caller's IL
    child: int
    sibling: int


class _Mapping(NamedTuple):
    code_offset: int
    node: int
    il_offset: int


def il_mappings(
    tree: bytes, names: Sequence[str], table: bytes, jit: Jit
) -> list[tuple[int, Sequence[IlPlace]]]:
    nodes = list(map(_Node._make, _NODE.iter_unpack(tree)))
    parents = _parents(nodes)
    mappings = [_Mapping._make(fields) for fields in _MAPPING.iter_unpack(table)]
    mappings = [each for each in mappings if each.node == 0 or each.node in parents]
    mappings.sort(key=lambda each: each.code_offset)
    if series_with(jit.guid) in _WITH_CALL_OFFSETS:
        call_offsets = {node: nodes[node].call_offset for node in parents}
    else:
        call_offsets = _likely_call_offsets(mappings, parents)
    callers: dict[int, Sequence[IlPlace]] = {0: ()}
    for node, parent in parents.items():
        callers[node] = (IlPlace(names[parent], call_offsets.get(node, 0)), *callers[parent])
    return [
        (each.code_offset, (IlPlace(names[each.node], each.il_offset), *callers[each.node]))
        for each in mappings
    ]


def _parents(nodes: Sequence[_Node]) -> dict[int, int]:
    """A node comes after its parent."""
    parents: dict[int, int] = {}
    reached = [0]
    for parent in reached:
        child = nodes[parent].child
        while 0 < child < len(nodes) and child not in parents:
            parents[child] = parent
            reached.append(child)
            child = nodes[child].sibling
    return parents


def _likely_call_offsets(
    mappings: Sequence[_Mapping], parents: Mapping[int, int]
) -> dict[int, int]:
    """Where the caller last was before the inlinee's first code, as in loading its arguments."""
    latest: dict[int, int] = {}
    call_offsets: dict[int, int] = {}
    for _, node, il_offset in mappings:
        latest[node] = il_offset
        while node and node not in call_offsets:
            call_offsets[node] = latest.get(parents[node], 0)
            node = parents[node]
    return call_offsets
