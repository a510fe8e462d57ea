"""What a declaration gained and lost between two builds, in the words of C#."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

import attrs

from spmi.dotnet.outline import Definition
from spmi.dotnet.symbols import type_name
from spmi.support.both import Both

_OF_FLAGS = {
    "type": {0x80: "abstract", 0x100: "sealed", 0x100000: "beforefieldinit"},
    "field": {0x10: "static", 0x20: "readonly"},
    "method": {0x10: "static", 0x20: "sealed", 0x40: "virtual"},
}
_OF_IMPLEMENTATION = {
    0x8: "NoInlining",
    0x20: "Synchronized",
    0x40: "NoOptimization",
    0x100: "AggressiveInlining",
    0x200: "AggressiveOptimization",
}


@attrs.frozen(kw_only=True)
class Redeclaration:
    """Members of a type, or modifiers. With none, only the order of the members changed."""

    added: Sequence[str]
    removed: Sequence[str]

    @classmethod
    def of_modifiers(cls, pair: Both[Definition]) -> Self:
        base, diff = pair.map(_modifiers)
        return cls(added=sorted(diff - base), removed=sorted(base - diff))


def changed_modifiers(pairs: Iterable[Both[Definition]]) -> dict[str, Redeclaration]:
    """By `Type` or `Type:member`. Overloads that changed in several ways are left out."""
    found: dict[str, list[Redeclaration]] = defaultdict(list)
    for pair in pairs:
        own, change = pair.diff, Redeclaration.of_modifiers(pair)
        name = type_name(own.symbol) if own.kind == "type" else f"{type_name(own.owner)}:{own.name}"
        if (change.added or change.removed) and change not in found[name]:
            found[name].append(change)
    return {name: changes[0] for name, changes in found.items() if len(changes) == 1}


def _modifiers(each: Definition) -> set[str]:
    words = {word for bit, word in _OF_FLAGS[each.kind].items() if each.flags & bit}
    return words | {word for bit, word in _OF_IMPLEMENTATION.items() if each.implementation & bit}
