"""Finds what each definition of an assembly has become in another build of it.

Most keep their names. What a compiler numbers is found by where it is used, and what was renamed
by its shape: its texts, with the same blank for every symbol that has no counterpart yet.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

import attrs

from spmi.dotnet.outline import Definition, Outline
from spmi.dotnet.symbols import SYMBOL, type_name
from spmi.mch.names import unnumbered
from spmi.support.both import Both

VIRTUAL, _NEW_SLOT = 0x40, 0x100
CONSTANT_DATA = "<PrivateImplementationDetails>"  # its members are named after their content
_CONSTRUCTORS = (".ctor", ".cctor")
_BLANK = "?"


@attrs.frozen
class Renames:
    """Those of one assembly, for the others that use it."""

    symbols: Mapping[str, str] = attrs.Factory(dict)  # the diff's by the base's, where they differ
    slots: frozenset[tuple[str, str]] = frozenset()  # both names of virtual methods

    def __or__(self, other: "Renames") -> "Renames":
        return Renames({**self.symbols, **other.symbols}, self.slots | other.slots)


class BuildView:
    """One build's definitions. A symbol's label is the same on both sides, once it is matched."""

    def __init__(self, outline: Outline, imported: Mapping[str, str]) -> None:
        self.outline = outline
        self.unmatched = dict(outline.definitions)
        self.labels = {**imported, **dict.fromkeys(outline.definitions, _BLANK), "": ""}
        self.members: dict[str, list[Definition]] = defaultdict(list)  # fields, then methods
        self.positions: dict[str, int] = {}
        for each in outline.definitions.values():
            if each.kind != "type":
                self.positions[each.symbol] = len(self.members[each.owner])
                self.members[each.owner].append(each)
        self.stems = Counter(map(_stem, outline.definitions.values()))

    def text(self, text: str) -> str:
        parts = SYMBOL.split(text)
        return "".join(map(self.labels.get, parts, parts))

    def content(self, definition: Definition) -> str:
        return self.text(f"{definition.declaration}\n{definition.body}")

    def shape(self, definition: Definition) -> Hashable:
        members = self.members.get(definition.symbol, ())
        return self.content(definition), *sorted(map(self.content, members))

    def member_stems(self, definition: Definition, *kinds: str) -> Hashable:
        members = self.members.get(definition.symbol, ())
        return frozenset(_stem(each) for each in members if each.kind in kinds)


_Key = Callable[[BuildView, Definition], Hashable]  # None leaves a definition out


class Counterparts:
    def __init__(self, outlines: Both[Outline], imported: Renames) -> None:
        self._outlines = outlines
        self._imported = imported
        self._refused: set[str] = set()  # symbols of the base that only looked renamed
        self._match()
        while self._refuse_false_renames():
            self._match()

    @property
    def renamed(self) -> list[Both[Definition]]:
        return [pair for pair in self.pairs.values() if _is_renamed(pair)]

    @property
    def renames(self) -> Renames:
        symbols = {old: pair.diff.symbol for old, pair in self.pairs.items()}
        slots = (pair for pair in self.renamed if _is_virtual(pair.base, _NEW_SLOT))
        return Renames(
            {old: new for old, new in symbols.items() if old != new},
            frozenset((pair.base.name, pair.diff.name) for pair in slots),
        )

    def differ(self, texts: Both[str]) -> bool:
        return self.views.base.text(texts.base) != self.views.diff.text(texts.diff)

    def _match(self) -> None:
        base, diff = self._outlines
        self.views = Both(BuildView(base, self._imported.symbols), BuildView(diff, {}))
        self.pairs: dict[str, Both[Definition]] = {}  # by the base's symbol
        self._unfollowed: list[Both[Definition]] = []
        while (
            self._match_in_order(_named_type)
            or self._match_in_order(_name)
            or self._follow()
            or any(map(self._match_renamed, _RENAMED))
            or any(map(self._match_in_order, _LEFT_OVER))
        ):
            pass
        for view, fate in zip(self.views, ("gone", "new"), strict=True):
            view.labels |= dict.fromkeys(view.unmatched, fate)

    def _match_in_order(self, key: _Key) -> bool:
        return self._add_all(pair for old, new in self._groups(key) for pair in map(Both, old, new))

    def _match_renamed(self, key: _Key) -> bool:
        """Several of one shape keep their order. If they did not, their users look edited."""
        groups = (group for group in self._groups(key) if len(group.base) == len(group.diff))
        in_order = (pair for group in groups for pair in map(Both, group.base, group.diff))
        return self._add_all(filter(_is_renamed, in_order))

    def _groups(self, key: _Key) -> list[Both[list[Definition]]]:
        base, diff = (_grouped(view, key) for view in self.views)
        return [Both(old, diff[shared]) for shared, old in base.items() if shared in diff]

    def _add_all(self, pairs: Iterable[Both[Definition]]) -> bool:
        """Whether any was taken."""
        before = len(self.pairs)
        for pair in pairs:
            self._add(pair)
        return len(self.pairs) > before

    def _add(self, pair: Both[Definition]) -> None:
        if _is_renamed(pair) and pair.base.symbol in self._refused:
            return
        self.pairs[pair.base.symbol] = pair
        self._unfollowed.append(pair)
        for view, definition in zip(self.views, pair, strict=True):
            del view.unmatched[definition.symbol]
            view.labels[definition.symbol] = pair.diff.symbol

    def _follow(self) -> bool:
        """Two equal methods use the same lambdas and closures, whatever their numbers."""
        before = len(self.pairs)
        pairs, self._unfollowed = self._unfollowed, []
        base, diff = self.views
        for pair in pairs:
            old, new = (SYMBOL.findall(each.declaration + each.body) for each in pair)
            has_blanks = not base.unmatched.keys().isdisjoint(old)
            if has_blanks and base.content(pair.base) == diff.content(pair.diff):
                for symbols in zip(old, new, strict=False):
                    self._match_numbered(*symbols)
        return len(self.pairs) > before

    def _match_numbered(self, old: str, new: str) -> None:
        base, diff = self.views
        if old not in base.unmatched or new not in diff.unmatched:
            return
        pair = Both(base.unmatched[old], diff.unmatched[new])
        self._match_numbered(pair.base.owner, pair.diff.owner)
        has_one_owner = base.labels[pair.base.owner] == diff.labels[pair.diff.owner] != _BLANK
        if not (has_one_owner and pair.base.kind == pair.diff.kind and all(map(is_numbered, pair))):
            return
        # Anonymous types are shared, so the method may have turned to another.
        fields = base.member_stems(pair.base, "field"), diff.member_stems(pair.diff, "field")
        if not pair.base.owner and fields[0] != fields[1]:
            return
        gone, come = pair.map(_stem)
        if gone == come or base.stems[gone] > diff.stems[gone]:
            self._add(pair)

    def _refuse_false_renames(self) -> bool:
        """One that falls takes along those that were equal only thanks to it."""
        before = len(self._refused)
        while false := self._false_renames():
            self._refused.update(false)
            self.views.base.labels |= dict.fromkeys(false, "gone")
        return len(self._refused) > before

    def _false_renames(self) -> list[str]:
        slots = self._slots()
        standing = (pair for pair in self.renamed if pair.base.symbol not in self._refused)
        return [pair.base.symbol for pair in standing if not self._is_only_renamed(pair, slots)]

    def _is_only_renamed(self, pair: Both[Definition], slots: frozenset[tuple[str, str]]) -> bool:
        base, diff = self.views
        if _is_virtual(pair.base, 0) and (pair.base.name, pair.diff.name) not in slots:
            return False  # it now overrides another method
        old, new = base.members.get(pair.base.symbol, ()), diff.members.get(pair.diff.symbol, ())
        # A type's methods are compared one by one. A record's hold its name, for example.
        old, new = ([each for each in side if each.kind == "field"] for side in (old, new))
        return _contents(base, [pair.base, *old]) == _contents(diff, [pair.diff, *new])

    def _slots(self) -> frozenset[tuple[str, str]]:
        own = (pair for pair in self.pairs.values() if _is_virtual(pair.base, _NEW_SLOT))
        kept = (pair for pair in own if pair.base.symbol not in self._refused)
        return self._imported.slots | {(pair.base.name, pair.diff.name) for pair in kept}


def is_numbered(definition: Definition) -> bool:
    return _stem(definition) != definition.name


def _stem(definition: Definition) -> str:
    return unnumbered(definition.name)


def _is_renamed(pair: Both[Definition]) -> bool:
    return pair.base.name != pair.diff.name and _stem(pair.base) != _stem(pair.diff)


def _is_virtual(definition: Definition, slot: int) -> bool:
    return (
        definition.kind == "method" and definition.flags & (VIRTUAL | _NEW_SLOT) == VIRTUAL | slot
    )


def _contents(view: BuildView, definitions: Iterable[Definition]) -> dict[str, str]:
    return {view.labels[each.symbol]: view.content(each) for each in definitions}


def _grouped(view: BuildView, key: _Key) -> dict[Hashable, list[Definition]]:
    """Only those whose owner is matched."""
    groups: dict[Hashable, list[Definition]] = defaultdict(list)
    for each in view.unmatched.values():
        if (owner := view.labels[each.owner]) != _BLANK and (own := key(view, each)) is not None:
            groups[owner, each.kind, own].append(each)
    return groups


def _named_type(_: BuildView, each: Definition) -> Hashable:
    """These come first, as signatures name them."""
    return each.name if each.kind == "type" and not is_numbered(each) else None


def _name(view: BuildView, each: Definition) -> Hashable:
    """A type with no counterpart yet stands in its signature by name."""
    if each.kind == "type" or is_numbered(each):
        return None
    signature = each.signature.text
    return each.name, tuple(
        unnumbered(part) if part in view.unmatched else view.labels.get(part, part)
        for part in SYMBOL.split(signature)
    )


def _may_be_renamed(each: Definition, kind: str) -> bool:
    is_constant_data = type_name(each.owner or each.symbol).startswith(CONSTANT_DATA)
    is_fixed = is_constant_data or each.name in _CONSTRUCTORS
    return each.kind == kind and not (is_fixed or is_numbered(each))


def _moved_type(view: BuildView, each: Definition) -> Hashable:
    is_candidate = _may_be_renamed(each, "type")
    return (each.name.rpartition(".")[2], view.shape(each)) if is_candidate else None


def _type_with_its_members(view: BuildView, each: Definition) -> Hashable:
    if not _may_be_renamed(each, "type"):
        return None
    return view.member_stems(each, "field", "method"), view.shape(each)


def _type(view: BuildView, each: Definition) -> Hashable:
    return view.shape(each) if _may_be_renamed(each, "type") else None


def _type_with_edited_methods(view: BuildView, each: Definition) -> Hashable:
    if not _may_be_renamed(each, "type"):
        return None
    return view.content(each), view.member_stems(each, "field", "method")


def _type_with_other_methods(view: BuildView, each: Definition) -> Hashable:
    fields = view.member_stems(each, "field")
    return (view.content(each), fields) if fields and _may_be_renamed(each, "type") else None


def _field(view: BuildView, each: Definition) -> Hashable:
    is_candidate = _may_be_renamed(each, "field")
    return (view.positions[each.symbol], view.shape(each)) if is_candidate else None


def _method(view: BuildView, each: Definition) -> Hashable:
    return view.shape(each) if _may_be_renamed(each, "method") else None


def _equal_numbered(view: BuildView, each: Definition) -> Hashable:
    if not is_numbered(each):
        return None
    return _stem(each), view.member_stems(each, "field", "method"), view.shape(each)


def _edited_numbered(view: BuildView, each: Definition) -> Hashable:
    if not is_numbered(each):
        return None
    return _stem(each), view.text(each.signature.text), view.member_stems(each, "method")


def _printed_name(_: BuildView, each: Definition) -> Hashable:
    """To the JIT it is the same method, if it now returns another type or is static."""
    signature = each.signature
    is_candidate = each.kind == "method" and not is_numbered(each)
    return (each.name, signature.arity, *signature.parameters) if is_candidate else None


_RENAMED: Sequence[_Key] = (
    _moved_type,
    _type_with_its_members,
    _type,
    _field,
    _method,
    _type_with_edited_methods,
    _type_with_other_methods,
)
_LEFT_OVER: Sequence[_Key] = (_equal_numbered, _edited_numbered, _printed_name)
