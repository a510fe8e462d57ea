"""What differs between two builds of one assembly."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import attrs

from spmi.dotnet.counterparts import (
    CONSTANT_DATA,
    VIRTUAL,
    BuildView,
    Counterparts,
    Renames,
    is_numbered,
)
from spmi.dotnet.outline import REMEMBERED_DEFINITIONS, Definition, Outline, size_of
from spmi.dotnet.redeclarations import Redeclaration, changed_modifiers
from spmi.dotnet.symbols import type_name
from spmi.support.both import Both
from spmi.support.recent import RecentValues

_HELPERS = ("<>c", "<>O", "<>y__", "<>z__", CONSTANT_DATA)  # how the names of such types start
_FILE_LOCAL = re.compile(r">F[0-9A-F]{64}__")
_IMPORT = re.compile(r"^import \d+ (.*)", re.MULTILINE)
_STATIC, _LITERAL = 0x10, 0x40


@attrs.frozen(kw_only=True)
class AssemblyChanges:
    outlines: Both[Outline]
    renames: Renames
    edited: Sequence[Definition]  # the diff's methods whose bodies differ
    rebound: Sequence[Definition]  # its P/Invokes that name another function
    unmatched: Both[frozenset[str]]  # the symbols of what was removed, and of what was added
    members: Mapping[str, Redeclaration]  # by type: those that decide its offsets and slots
    modifiers: Mapping[str, Redeclaration]
    has_equal_declarations: bool  # what a compiler generates for a body is a part of that body
    is_equal: bool

    @classmethod
    def of(cls, outlines: Both[Outline], imported: Renames) -> Self:
        """`imported` are the renames in the assemblies that it refers to."""
        found = Counterparts(outlines, imported)
        pairs = found.pairs.values()
        edited = [
            pair.diff
            for pair in pairs
            if pair.base.kind == "method" and found.differ(Both(pair.base.body, pair.diff.body))
        ]
        base = outlines.base
        redeclared = [pair for pair in pairs if _is_redeclared(pair, found)]
        renamed = [pair.base for pair in found.renamed]
        is_assembly_equal = not (
            found.differ(outlines.map(lambda each: each.declaration)) or _imports_differ(outlines)
        )
        unmatched = [
            (view.outline, each) for view in found.views for each in view.unmatched.values()
        ]
        has_equal_declarations = (
            is_assembly_equal
            # Reflection reads a lambda's attributes and parameters, as ASP.NET's routing does.
            and all(each.kind != "method" and _serves_a_body(base, each) for each, _ in redeclared)
            and all(_serves_a_body(base, each) for each in renamed)
            and all(_serves_a_body(outline, each) for outline, each in unmatched)
        )
        return cls(
            outlines=outlines,
            renames=found.renames,
            edited=edited,
            rebound=[pair.diff for pair in pairs if _is_rebound(pair)],
            unmatched=found.views.map(lambda view: frozenset(view.unmatched)),
            members=dict(_changed_members(redeclared, found)),
            modifiers=changed_modifiers(redeclared),
            has_equal_declarations=has_equal_declarations,
            is_equal=is_assembly_equal and not (edited or redeclared or renamed or unmatched),
        )


_recent = RecentValues[AssemblyChanges](
    lambda changes: sum(map(size_of, changes.outlines)), REMEMBERED_DEFINITIONS
)


def changes_between(outlines: Both[Outline], imported: Renames) -> AssemblyChanges:
    """Each step of `compare` asks, and mostly nothing that is imported has another name."""
    compare = functools.partial(AssemblyChanges.of, outlines, imported)
    return _recent.get(outlines, compare) if imported == Renames() else compare()


def _is_rebound(pair: Both[Definition]) -> bool:
    return _IMPORT.findall(pair.base.declaration) != _IMPORT.findall(pair.diff.declaration)


def _is_redeclared(pair: Both[Definition], found: Counterparts) -> bool:
    base, diff = map(_declared, found.views, pair)
    return base != diff


def _declared(view: BuildView, each: Definition) -> object:
    data = each.body if each.kind == "field" else ""
    text = view.text(f"{each.declaration}\n{each.remarks}\n{data}")
    return text, each.type_parameters, _layout(view, each)


def _changed_members(
    redeclared: Sequence[Both[Definition]], found: Counterparts
) -> Iterator[tuple[str, Redeclaration]]:
    for pair in redeclared:
        base, diff = map(_layout, found.views, pair)
        if base != diff:
            removed, added = (
                [each.name for each in _placed(view, owner) if each.symbol in view.unmatched]
                for view, owner in zip(found.views, pair, strict=True)
            )
            yield type_name(pair.diff.symbol), Redeclaration(added=added, removed=removed)


def _layout(view: BuildView, owner: Definition) -> list[str]:
    return [view.labels[each.symbol] for each in _placed(view, owner)]


def _placed(view: BuildView, owner: Definition) -> Iterator[Definition]:
    """The members whose order decides offsets and slots."""
    for each in view.members.get(owner.symbol, ()):
        if each.kind == "method":
            has_a_place = bool(each.flags & VIRTUAL)
        else:
            is_cache = each.flags & _STATIC and _serves_a_body(view.outline, each)
            has_a_place = not (each.flags & _LITERAL or is_cache)
        if has_a_place:
            yield each


def _imports_differ(outlines: Both[Outline]) -> bool:
    """Whether a type of the same name now comes from another assembly."""
    base, diff = outlines
    return any(diff.imports.get(symbol, found) != found for symbol, found in base.imports.items())


def _serves_a_body(outline: Outline, each: Definition) -> bool:
    """Whether it is a lambda, a closure, a state machine, a cache or a table, or a part of one."""
    if each.kind == "type" and each.name.startswith(_HELPERS):
        return True
    if is_numbered(each) and not _FILE_LOCAL.search(each.name):
        return True
    return bool(each.owner) and _serves_a_body(outline, outline.definitions[each.owner])
