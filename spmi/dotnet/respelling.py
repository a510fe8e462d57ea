"""Spells the names that the JIT prints for one build as it does for another, after renames."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence

from spmi.dotnet.assembly_changes import AssemblyChanges
from spmi.dotnet.printed_names import MethodIndex
from spmi.dotnet.symbols import type_name
from spmi.mch.names import unnumbered

_PLAIN_NAME = r"""[^][(),:;\s&*"']+"""


class Respelling:
    """A name that only has other numbers stays. So does one that the builds disagree about."""

    def __init__(self, changes: Sequence[AssemblyChanges]) -> None:
        self._changes = changes
        self._types: dict[str, set[str]] = defaultdict(set)
        self._members: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._by_symbol: dict[str, str] = {}  # each member's name in the diff
        self.has_renames = False
        if any(each.renames.symbols for each in changes):
            for each in changes:
                self._add(each)
        self.in_diff = functools.lru_cache(maxsize=1 << 16)(self._in_diff)

    def _add(self, changes: AssemblyChanges) -> None:
        base, diff = changes.outlines
        for symbol, old in base.definitions.items():
            renamed = changes.renames.symbols.get(symbol)
            new = diff.definitions[renamed] if renamed else old
            is_type = old.kind == "type"
            before, after = (type_name(e.symbol) if is_type else e.name for e in (old, new))
            if unnumbered(before) == unnumbered(after):
                after = before
            self.has_renames |= before != after
            for spell in (str, unnumbered):
                if is_type:
                    self._types[spell(before)].add(spell(after))
                else:
                    self._members[spell(type_name(old.owner)), spell(before)].add(spell(after))
            self._by_symbol[symbol] = after

    @functools.cached_property
    def _words(self) -> re.Pattern[str]:
        """A bracket, or a name. Generated names and those of F# can hold any sign."""
        names = [name for name, new in self._types.items() if new != {name}]
        for (owner, name), new in self._members.items():
            names += [owner, name] if new != {name} else []
        odd = sorted({name for name in names if not re.fullmatch(_PLAIN_NAME, name)} - {""})
        whole = [f"{re.escape(name)}(?!{_PLAIN_NAME})" for name in reversed(odd)]
        return re.compile("|".join([*whole, _PLAIN_NAME, r"[][]"]))

    @functools.cached_property
    def _index(self) -> MethodIndex:
        outlines = (each.outlines.base for each in self._changes)
        return MethodIndex(each for outline in outlines for each in outline.definitions.values())

    def _in_diff(self, text: str) -> str:
        if not self.has_renames or text.startswith('"'):
            return text
        owners: list[re.Match[str] | None] = [None]  # the last name at each depth of brackets

        def respelt(word: re.Match[str]) -> str:
            name, start, owner = word[0], word.start(), owners[-1]
            if name == "[":
                owners.append(None)
            elif name == "]":
                del owners[max(len(owners) - 1, 1) :]
            elif owner and text.endswith(":", 0, start) and not text.endswith("):", 0, start):
                return self._member(owner[0], name, text[owner.start() :])
            else:
                owners[-1] = word
                return _only(self._types.get(name, set()), name)
            return name

        return self._words.sub(respelt, text)

    def _member(self, owner: str, name: str, whole: str) -> str:
        names = self._members.get((owner, name), set())
        if len(names) > 1:  # some overloads were renamed
            spell = unnumbered if name == unnumbered(name) else str
            names = {spell(self._by_symbol[each.symbol]) for each in self._index.find(whole)}
        return _only(names, name)


def _only(names: set[str], otherwise: str) -> str:
    return next(iter(names)) if len(names) == 1 else otherwise
