"""The outline of an assembly: all that it defines, by name.

Two builds have the same one if they differ only in tokens, versions, ids and debug data.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import attrs

from spmi.dotnet.il import spell_body
from spmi.dotnet.images import PeImage
from spmi.dotnet.metadata import MALFORMED, TableId, compressed
from spmi.dotnet.symbols import Signature, Speller, digest, type_symbol
from spmi.support.recent import RecentValues

REMEMBERED_DEFINITIONS = 200_000
_VERSION_ATTRIBUTE = re.compile(
    r"System\.Reflection\.Assembly(File|Informational)?VersionAttribute"
)
_VERSION = re.compile(rb", Version=[\d.]+")
_QUALIFIED_TYPE = re.compile(rb"[^\0-\x1f]+, PublicKeyToken=(null|[0-9a-f]{16})[][*&,]*")
_LONGEST_SEARCHED = 4096
_TAKES_A_TYPE = f"(void,{type_symbol('System.Type')})\x04"
# The F# compiler's description of an assembly, for itself. It holds paths and line numbers.
_FOR_COMPILERS = ("FSharpSignature", "FSharpOptimization")
_INDIRECT = (TableId.FIELD_PTR, TableId.METHOD_PTR, TableId.PARAM_PTR)
_NO_SIGNATURE = Signature("")


class Definition(NamedTuple):
    """Its texts are equal in two builds once their symbols are."""

    kind: Literal["type", "field", "method"]
    symbol: str
    owner: str  # a type's symbol, or nothing
    name: str  # a type's has its namespace
    flags: int
    signature: Signature
    declaration: str
    body: str = ""
    remarks: str = ""  # what only reflection sees: names of parameters, properties and events
    type_parameters: Sequence[str] = ()
    implementation: int = 0  # a method's MethodImplAttributes
    token: int = 0  # a method's. It is no part of what two builds share.


@attrs.frozen(eq=False)
class Outline:
    name: str
    declaration: str  # the assembly's own attributes, its resources and the types that it forwards
    definitions: Mapping[str, Definition]  # by symbol. A type's members are in their order.
    imports: Mapping[str, frozenset[str]]  # the assemblies that each type of another comes from


def size_of(outline: Outline | None) -> int:
    """In definitions. All else that it holds counts as a hundred."""
    return 100 + (len(outline.definitions) if outline else 0)


# Each step of `compare` asks for all that differ.
_recent = RecentValues(size_of, REMEMBERED_DEFINITIONS)


def read_outline(data: bytes, *, with_bodies: bool = True) -> Outline | None:
    """None if the file is damaged, or has more to it than an outline can show."""
    key = hashlib.sha256(data).digest(), with_bodies
    return _recent.get(key, lambda: _read(data, with_bodies))


def _read(data: bytes, with_bodies: bool) -> Outline | None:
    try:
        image = PeImage(data)
        if image.is_mixed or any(map(image.metadata.rows, _INDIRECT)):
            return None
        return _Outliner(image, with_bodies).outline()
    except MALFORMED:
        return None


class _Outliner:
    def __init__(self, image: PeImage, with_bodies: bool) -> None:
        self._with_bodies = with_bodies
        self._image = image
        self._metadata = image.metadata
        self._speller = Speller(image)
        self._facts: dict[int, list[str]] = defaultdict(list)  # from other tables, by token
        self._remarks: dict[int, list[str]] = defaultdict(list)
        self._type_parameters: dict[int, list[str]] = defaultdict(list)

    def outline(self) -> Outline:
        self._add_attributes()
        self._add_details()
        self._add_inheritance()
        self._add_type_parameters()
        self._add_properties_and_events()
        definitions = {each.symbol: each for each in self._definitions()}
        return Outline(self._image.name, "\n".join(self._assembly()), definitions, self._imports())

    def _described(self, token: int) -> str:
        return "\n".join(self._facts.get(token, ()))

    def _add_attributes(self) -> None:
        for parent, constructor, value in self._metadata.rows(TableId.CUSTOM_ATTRIBUTE):
            name, blob = self._speller.spell(constructor), self._metadata.blob(value)
            if not (parent >> 24 == TableId.ASSEMBLY and _VERSION_ATTRIBUTE.search(name)):
                self._facts[parent].append(f"{name} {_arguments(name, blob)}")

    def _add_details(self) -> None:
        rows, blob, facts = self._metadata.rows, self._metadata.blob, self._facts
        for kind, parent, value in rows(TableId.CONSTANT):
            facts[parent].append(f"constant {kind} {blob(value).hex()}")
        for parent, value in rows(TableId.FIELD_MARSHAL):
            facts[parent].append(f"marshal {blob(value).hex()}")
        for action, parent, value in rows(TableId.DECL_SECURITY):
            facts[parent].append(f"security {action} {_without_versions(blob(value)).hex()}")
        for packing, size, row in rows(TableId.CLASS_LAYOUT):
            facts[TableId.TYPE_DEF.token(row)].append(f"layout {packing} {size}")
        for offset, row in rows(TableId.FIELD_LAYOUT):
            facts[TableId.FIELD.token(row)].append(f"offset {offset}")
        for flags, member, name, row in rows(TableId.IMPL_MAP):
            library = self._speller.spell(TableId.MODULE_REF.token(row))
            facts[member].append(f"import {flags} {library} {self._metadata.string(name)}")

    def _add_inheritance(self) -> None:
        spell = self._speller.spell
        for token, (row, interface) in self._metadata.by_token(TableId.INTERFACE_IMPL):
            fact = f"implements {spell(interface)} {self._described(token)}"
            self._facts[TableId.TYPE_DEF.token(row)].append(fact)
        for row, method, overridden in self._metadata.rows(TableId.METHOD_IMPL):
            if method >> 24 == TableId.METHOD_DEF:
                self._facts[method].append(f"overrides {spell(overridden)}")
            else:
                fact = f"{spell(method)} overrides {spell(overridden)}"
                self._facts[TableId.TYPE_DEF.token(row)].append(fact)

    def _add_type_parameters(self) -> None:
        metadata = self._metadata
        for token, (row, bound) in metadata.by_token(TableId.GENERIC_PARAM_CONSTRAINT):
            fact = f"{self._speller.spell(bound)} {self._described(token)}"
            self._facts[TableId.GENERIC_PARAM.token(row)].append(fact)
        for token, (number, flags, owner, name) in metadata.by_token(TableId.GENERIC_PARAM):
            self._facts[owner].append(f"generic {number} {flags} {self._described(token)}")
            self._type_parameters[owner].append(metadata.string(name))

    def _add_properties_and_events(self) -> None:
        """Each is a remark on its accessors, whose order then does not count."""
        metadata, speller = self._metadata, self._speller
        for role, row, token in metadata.rows(TableId.METHOD_SEMANTICS):
            flags, name, kind = metadata.row(token)
            is_event = token >> 24 == TableId.EVENT
            text = speller.spell(kind) if is_event else speller.signature(kind).text
            remark = f"{role} {flags} {metadata.string(name)} {text} {self._described(token)}"
            self._remarks[TableId.METHOD_DEF.token(row)].append(remark)

    def _definitions(self) -> Iterator[Definition]:
        metadata, speller = self._metadata, self._speller
        parameters = metadata.children(TableId.METHOD_DEF, 5, TableId.PARAM)
        for token, (flags, name, namespace, parent, *_) in metadata.by_token(TableId.TYPE_DEF):
            symbol, outer = speller.symbol(token), speller.enclosing.get(token)
            yield Definition(
                kind="type",
                symbol=symbol,
                owner=speller.symbol(outer) if outer else "",
                name=".".join(filter(None, map(metadata.string, (namespace, name)))),
                flags=flags,
                signature=_NO_SIGNATURE,
                declaration=f"{flags} {speller.spell(parent)}\n{self._described(token)}",
                type_parameters=self._type_parameters.get(token, ()),
            )
            for field in speller.fields[token]:
                yield self._field(field, symbol)
            for method in speller.methods[token]:
                yield self._method(method, symbol, parameters[(method & 0xFFFFFF) - 1])

    def _field(self, token: int, owner: str) -> Definition:
        speller = self._speller
        flags, name, blob = self._metadata.row(token)
        signature = speller.signature(blob)
        return Definition(
            kind="field",
            symbol=speller.symbol(token),
            owner=owner,
            name=self._metadata.string(name),
            flags=flags,
            signature=signature,
            declaration=f"{flags} {signature.text}\n{self._described(token)}",
            body=speller.data_of(token),
        )

    def _method(self, token: int, owner: str, parameters: range) -> Definition:
        metadata, speller = self._metadata, self._speller
        address, implementation, flags, name, blob, _ = metadata.row(token)
        signature = speller.signature(blob)
        facts = [f"{flags} {implementation} {signature.text}", self._described(token)]
        remarks = [*self._remarks.get(token, ())]
        has_body = address and self._with_bodies
        for parameter in parameters:
            direction, position, own_name = metadata.row(parameter)
            remarks.append(metadata.string(own_name))
            if direction or parameter in self._facts:
                facts.append(f"parameter {position} {direction} {self._described(parameter)}")
        return Definition(
            kind="method",
            symbol=speller.symbol(token),
            owner=owner,
            name=metadata.string(name),
            flags=flags,
            signature=signature,
            declaration="\n".join(facts),
            body=spell_body(self._image, address, speller.spell) if has_body else "",
            implementation=implementation,
            token=token,
            remarks="\n".join(remarks),
            type_parameters=self._type_parameters.get(token, ()),
        )

    def _assembly(self) -> Iterator[str]:
        metadata, spell = self._metadata, self._speller.spell
        for token, (_, _, flags, key, _, culture) in metadata.by_token(TableId.ASSEMBLY):
            yield f"{flags} {metadata.blob(key).hex()} {metadata.string(culture)}"
            yield from sorted(self._facts.get(token, ()))
        yield from sorted(self._facts.get(TableId.MODULE.token(1), ()))
        yield f"starts at {spell(self._image.entry_point)}"
        yield from sorted(spell(token) for token, _ in metadata.by_token(TableId.EXPORTED_TYPE))
        yield from sorted(self._resources())
        for _, name, content in metadata.rows(TableId.FILE):
            yield f"file {metadata.string(name)} {metadata.blob(content).hex()}"

    def _resources(self) -> Iterator[str]:
        for position, flags, index, place in self._metadata.rows(TableId.MANIFEST_RESOURCE):
            name = self._metadata.string(index)
            if not name.startswith(_FOR_COMPILERS):
                content = self._speller.spell(place) or digest(self._image.resource(position))
                yield f"resource {name} {flags} {content}"

    def _imports(self) -> dict[str, frozenset[str]]:
        imports: dict[str, frozenset[str]] = {}
        for token, (scope, *_) in self._metadata.by_token(TableId.TYPE_REF):
            if scope >> 24 == TableId.ASSEMBLY_REF:
                symbol = self._speller.symbol(token)
                imports[symbol] = imports.get(symbol, frozenset()) | {self._speller.spell(scope)}
        return imports


def _arguments(constructor: str, blob: bytes) -> str:
    """An attribute names a type in text, as that of an async method does its state machine."""
    if constructor.endswith(_TAKES_A_TYPE) and blob[2] != 0xFF:
        size, at = compressed(blob, 2)
        name = _VERSION.sub(b"", blob[at : at + size]).decode(errors="backslashreplace")
        if name.isprintable():
            unescaped = re.sub(r"\\(.)", r"\1", name)
            return type_symbol(unescaped) + _without_versions(blob[at + size :]).hex()
    return _without_versions(blob).hex()


def _without_versions(blob: bytes) -> bytes:
    """Those in the names of types. Each name follows its length, which goes too."""
    if not _VERSION.search(blob) or len(blob) > _LONGEST_SEARCHED:
        return blob
    for start in range(len(blob) - 4):
        size, at = compressed(blob, start)
        if at + size <= len(blob) and _QUALIFIED_TYPE.fullmatch(blob, at, at + size):
            name = _VERSION.sub(b"", blob[at : at + size])
            return blob[:start] + name + _without_versions(blob[at + size :])
    return blob
