"""Spells an assembly's tokens and signatures by name, so that those of two builds can be compared.

A *symbol* names a type, or a member with its owner and signature. It stands between marks that no
name or literal can hold, and so can be found and replaced in any text that is made here.
"""

import functools
import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from spmi.dotnet.images import PeImage
from spmi.dotnet.metadata import TableId, compressed, type_token

SYMBOL = re.compile("(\x01[^\x02]*\x02|\x03[^\x04]*\x04)")
# In a parameter as the JIT prints it, these stand around what only the runtime knows.
TYPE_VARIABLE, MAYBE_ENUM, TYPE_ARGUMENT, END = "\x05", "\x06", "\x07", "\x08"

_PRIMITIVES = dict(
    enumerate(["void", "bool", "char", "sbyte", "byte", "short", "ushort", "int", "uint"], 1)
)
_PRIMITIVES |= {0x0A: "long", 0x0B: "ulong", 0x0C: "float", 0x0D: "double", 0x0E: "System.String"}
_PRIMITIVES |= {0x16: "System.TypedReference", 0x18: "nint", 0x19: "nuint", 0x1C: "System.Object"}
_SIZES = {2: 1, 3: 2, 4: 1, 5: 1, 6: 2, 7: 2, 8: 4, 9: 4, 10: 8, 11: 8, 12: 4, 13: 8, 24: 8, 25: 8}
_POINTER, _BYREF, _STRUCT, _CLASS, _VAR, _ARRAY, _INSTANCE = range(0x0F, 0x16)
_FUNCTION, _VECTOR, _METHOD_VAR, _REQUIRED, _OPTIONAL = 0x1B, 0x1D, 0x1E, 0x1F, 0x20
_SENTINEL, _PINNED = 0x41, 0x45
_FIELD, _LOCALS, _ARGUMENTS, _GENERIC = 0x06, 0x07, 0x0A, 0x10  # how a signature starts
_STATIC = 0x10
_LITERAL = 0x70
_NAME_COLUMNS = {TableId.MODULE: 1, TableId.MODULE_REF: 0, TableId.ASSEMBLY_REF: 3, TableId.FILE: 1}


class Signature(NamedTuple):
    text: str
    parameters: Sequence[str] = ()  # as the JIT prints them
    arity: int = 0  # how many type parameters a method has


def type_symbol(name: str) -> str:
    return f"\x01{name}\x02"


def type_name(symbol: str) -> str:
    return symbol[1:-1]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class Speller:
    def __init__(self, image: PeImage) -> None:
        self._image = image
        self._metadata = metadata = image.metadata
        self.enclosing = {
            TableId.TYPE_DEF.token(inner): TableId.TYPE_DEF.token(outer)
            for inner, outer in metadata.rows(TableId.NESTED_CLASS)
        }
        self.fields = self._members(4, TableId.FIELD)
        self.methods = self._members(5, TableId.METHOD_DEF)
        self._owners = {
            member: owner
            for members in (self.fields, self.methods)
            for owner, tokens in members.items()
            for member in tokens
        }
        self._data = {TableId.FIELD.token(row): at for at, row in metadata.rows(TableId.FIELD_RVA)}
        self._taken: set[str] = set()
        self.symbol = functools.cache(self._symbol)
        self.spell = functools.cache(self._spell)
        self.signature = functools.cache(self._signature)
        self._printed_struct = functools.cache(self._struct_or_enum)

    def _members(self, column: int, table: TableId) -> dict[int, range]:
        lists = self._metadata.children(TableId.TYPE_DEF, column, table)
        return dict(enumerate(lists, TableId.TYPE_DEF.token(1)))

    def _symbol(self, token: int) -> str:
        """That of a type, a field or a method which is defined here, or of another's type."""
        row, string = self._metadata.row(token), self._metadata.string
        table = token >> 24
        if table == TableId.FIELD:
            symbol = self._member(self.symbol(self._owners[token]), row[1], row[2])
        elif table == TableId.METHOD_DEF:
            symbol = self._member(self.symbol(self._owners[token]), row[3], row[4])
        else:
            name = ".".join(filter(None, [string(row[2]), string(row[1])]))
            is_inner_reference = table == TableId.TYPE_REF and row[0] >> 24 == TableId.TYPE_REF
            outer = row[0] if is_inner_reference else self.enclosing.get(token)
            symbol = type_symbol(f"{type_name(self.symbol(outer))}+{name}" if outer else name)
        if table != TableId.TYPE_REF:
            if symbol in self._taken:
                raise ValueError("two definitions have one name")
            self._taken.add(symbol)
        return symbol

    def _member(self, owner: str, name: int, signature: int) -> str:
        return f"\x03{owner}:{self._metadata.string(name)} {self.signature(signature).text}\x04"

    def _spell(self, token: int) -> str:
        table, metadata = token >> 24, self._metadata
        if table == _LITERAL:
            return ascii(metadata.literal(token & 0xFFFFFF))
        if not token & 0xFFFFFF:
            return ""
        row = metadata.row(token)
        match table:
            case TableId.TYPE_DEF | TableId.TYPE_REF | TableId.METHOD_DEF:
                return self.symbol(token)
            case TableId.FIELD:
                return self.symbol(token) + self.data_of(token)
            case TableId.MEMBER_REF:
                return self._reference(*row)
            case TableId.TYPE_SPEC:
                return self._type(metadata.blob(row[0]), 0)[0]
            case TableId.METHOD_SPEC:
                return self.spell(row[0]) + self.signature(row[1]).text
            case TableId.STAND_ALONE_SIG:
                return self.signature(row[0]).text
            case TableId.EXPORTED_TYPE:
                return f"{metadata.string(row[3])}.{metadata.string(row[2])} {self.spell(row[4])}"
        return metadata.string(row[_NAME_COLUMNS[TableId(table)]])

    def _reference(self, parent: int, name: int, signature: int) -> str:
        """It has the symbol of the definition, wherever that is."""
        owner = self.spell(parent)
        if parent >> 24 in (TableId.TYPE_DEF, TableId.TYPE_REF):
            return self._member(owner, name, signature)
        if parent >> 24 == TableId.TYPE_SPEC:
            blob = self._metadata.blob(self._metadata.row(parent)[0])
            if blob[0] == _INSTANCE:
                generic = self.spell(type_token(compressed(blob, 2)[0]))
                return owner + self._member(generic, name, signature)
        return f"{owner}:{self._metadata.string(name)} {self.signature(signature).text}"

    def data_of(self, field: int) -> str:
        """A digest of the bytes that the image holds for it, if any."""
        if field not in self._data:
            return ""
        blob, at = self._metadata.blob(self._metadata.row(field)[2]), 1
        while blob[at] in (_REQUIRED, _OPTIONAL):
            at = compressed(blob, at + 1)[1]
        if blob[at] == _STRUCT:
            size = self._sizes[type_token(compressed(blob, at + 1)[0])]
        else:
            size = _SIZES[blob[at]]
        return digest(self._image.read(self._image.offset(self._data[field]), size))

    @functools.cached_property
    def _sizes(self) -> dict[int, int]:
        layouts = self._metadata.rows(TableId.CLASS_LAYOUT)
        return {TableId.TYPE_DEF.token(row): size for _, size, row in layouts}

    def _signature(self, index: int) -> Signature:
        blob = self._metadata.blob(index)
        if blob[0] == _FIELD:
            return Signature(self._type(blob, 1)[0])
        if blob[0] in (_LOCALS, _ARGUMENTS):
            return Signature(f"<{self._types(blob, *compressed(blob, 1))[0]}>")
        return self._method(blob, 0)[0]

    def _method(self, blob: bytes, at: int) -> tuple[Signature, int]:
        convention, arity = blob[at], 0
        count, at = compressed(blob, at + 1)
        if convention & _GENERIC:
            arity, (count, at) = count, compressed(blob, at)
        text, printed, at = self._types(blob, count + 1, at)
        return Signature(f"{convention:x}`{arity}({text})", printed[1:], arity), at

    def _types(self, blob: bytes, count: int, at: int) -> tuple[str, list[str], int]:
        texts, printed = [], []
        for _ in range(count):
            text, each, at = self._type(blob, at)
            texts.append(text)
            printed.append(each)
        return ",".join(texts), printed, at

    def _type(self, blob: bytes, at: int) -> tuple[str, str, int]:
        """In full, and as the JIT prints it. Then the position after it."""
        kind, at = blob[at], at + 1
        if name := _PRIMITIVES.get(kind):
            return name, name, at
        if kind in (_CLASS, _STRUCT):
            coded, at = compressed(blob, at)
            token = type_token(coded)
            symbol = self.spell(token)
            if kind == _CLASS:
                return symbol, type_name(symbol), at
            return f"struct {symbol}", self._printed_struct(token), at
        if kind == _INSTANCE:
            generic, name, at = self._type(blob, at)
            text, arguments, at = self._types(blob, *compressed(blob, at))
            listed = ",".join(f"{TYPE_ARGUMENT}{each}{END}" for each in arguments)
            if name.endswith(END):  # an enum inside a generic type is generic too
                name = f"{name[:-1]}[{listed}]{END}"
            elif name not in _PRIMITIVES.values():
                name = f"{name}[{listed}]"
            return f"{generic}<{text}>", name, at
        if kind in (_VAR, _METHOD_VAR):
            number, at = compressed(blob, at)
            name = f"{'!' if kind == _VAR else '!!'}{number}"
            return name, f"{TYPE_VARIABLE}{name}{END}", at
        if kind in (_REQUIRED, _OPTIONAL):
            coded, at = compressed(blob, at)
            text, name, at = self._type(blob, at)
            return f"{kind:x} {self.spell(type_token(coded))} {text}", name, at
        if kind == _FUNCTION:
            signature, at = self._method(blob, at)
            return f"method {signature.text}", "ptr", at
        return self._type_around(kind, blob, at)

    def _type_around(self, kind: int, blob: bytes, at: int) -> tuple[str, str, int]:
        text, name, at = self._type(blob, at)
        if kind == _ARRAY:
            start = at
            rank, at = compressed(blob, at)
            for _ in ("sizes", "bounds"):
                count, at = compressed(blob, at)
                for _number in range(count):
                    at = compressed(blob, at)[1]
            return f"{text}[{blob[start:at].hex()}]", f"{name}[{',' * (min(rank, 32) - 1)}]", at
        forms = {_POINTER: "ptr", _BYREF: "byref", _VECTOR: f"{name}[]"}
        if kind not in (*forms, _SENTINEL, _PINNED):
            raise ValueError("a signature has an unknown type")
        return f"{kind:x} {text}", forms.get(kind, name), at

    def _struct_or_enum(self, token: int) -> str:
        """The JIT prints an enum as its integer type."""
        name = type_name(self.spell(token))
        if token >> 24 != TableId.TYPE_DEF:
            return f"{MAYBE_ENUM}{name}{END}"
        parent = self._metadata.row(token)[3]
        if parent >> 24 != TableId.TYPE_SPEC and self.spell(parent) == type_symbol("System.Enum"):
            for flags, _, signature in map(self._metadata.row, self.fields[token]):
                if not flags & _STATIC:
                    return self.signature(signature).text
        return name
