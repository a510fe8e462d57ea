"""The tables and heaps of an assembly or a portable PDB (ECMA-335, II.22 and II.24)."""

import enum
import mmap
import struct
from collections.abc import Iterator, Mapping, Sequence

MALFORMED = (struct.error, ValueError, LookupError, RecursionError)  # what damaged bytes raise

# The columns of each table, in the order of their numbers: a width in bytes, a heap, a table, or
# a kind of index that can point into several.
_COLUMNS = {
    "MODULE": "2 string guid guid guid",
    "TYPE_REF": "scope string string",
    "TYPE_DEF": "4 string string type FIELD METHOD_DEF",
    "FIELD_PTR": "FIELD",
    "FIELD": "2 string blob",
    "METHOD_PTR": "METHOD_DEF",
    "METHOD_DEF": "4 2 2 string blob PARAM",
    "PARAM_PTR": "PARAM",
    "PARAM": "2 2 string",
    "INTERFACE_IMPL": "TYPE_DEF type",
    "MEMBER_REF": "member_parent string blob",
    "CONSTANT": "2 has_constant blob",
    "CUSTOM_ATTRIBUTE": "has_attribute constructor blob",
    "FIELD_MARSHAL": "has_marshal blob",
    "DECL_SECURITY": "2 has_security blob",
    "CLASS_LAYOUT": "2 4 TYPE_DEF",
    "FIELD_LAYOUT": "4 FIELD",
    "STAND_ALONE_SIG": "blob",
    "EVENT_MAP": "TYPE_DEF EVENT",
    "EVENT_PTR": "EVENT",
    "EVENT": "2 string type",
    "PROPERTY_MAP": "TYPE_DEF PROPERTY",
    "PROPERTY_PTR": "PROPERTY",
    "PROPERTY": "2 string blob",
    "METHOD_SEMANTICS": "2 METHOD_DEF has_semantics",
    "METHOD_IMPL": "TYPE_DEF method method",
    "MODULE_REF": "string",
    "TYPE_SPEC": "blob",
    "IMPL_MAP": "2 forwarded string MODULE_REF",
    "FIELD_RVA": "4 FIELD",
    "ENC_LOG": "4 4",
    "ENC_MAP": "4",
    "ASSEMBLY": "4 8 4 blob string string",
    "ASSEMBLY_PROCESSOR": "4",
    "ASSEMBLY_OS": "4 4 4",
    "ASSEMBLY_REF": "8 4 blob string string blob",
    "ASSEMBLY_REF_PROCESSOR": "4 ASSEMBLY_REF",
    "ASSEMBLY_REF_OS": "4 4 4 ASSEMBLY_REF",
    "FILE": "4 string blob",
    "EXPORTED_TYPE": "4 4 string string implementation",
    "MANIFEST_RESOURCE": "4 4 string implementation",
    "NESTED_CLASS": "TYPE_DEF TYPE_DEF",
    "GENERIC_PARAM": "2 2 generic_owner string",
    "METHOD_SPEC": "method blob",
    "GENERIC_PARAM_CONSTRAINT": "GENERIC_PARAM type",
    "DOCUMENT": "blob guid blob guid",
    "METHOD_DEBUG_INFORMATION": "DOCUMENT blob",
    "LOCAL_SCOPE": "METHOD_DEF IMPORT_SCOPE LOCAL_VARIABLE LOCAL_CONSTANT 4 4",
    "LOCAL_VARIABLE": "2 2 string",
    "LOCAL_CONSTANT": "string blob",
    "IMPORT_SCOPE": "IMPORT_SCOPE blob",
    "STATE_MACHINE_METHOD": "METHOD_DEF METHOD_DEF",
    "CUSTOM_DEBUG_INFORMATION": "has_debug_information guid blob",
}

# The tables of each such kind, by their tags.
_CODED = {
    "type": "TYPE_DEF TYPE_REF TYPE_SPEC",
    "scope": "MODULE MODULE_REF ASSEMBLY_REF TYPE_REF",
    "member_parent": "TYPE_DEF TYPE_REF MODULE_REF METHOD_DEF TYPE_SPEC",
    "has_constant": "FIELD PARAM PROPERTY",
    "has_attribute": "METHOD_DEF FIELD TYPE_REF TYPE_DEF PARAM INTERFACE_IMPL MEMBER_REF MODULE "
    "DECL_SECURITY PROPERTY EVENT STAND_ALONE_SIG MODULE_REF TYPE_SPEC ASSEMBLY ASSEMBLY_REF FILE "
    "EXPORTED_TYPE MANIFEST_RESOURCE GENERIC_PARAM GENERIC_PARAM_CONSTRAINT METHOD_SPEC",
    "constructor": "MODULE MODULE METHOD_DEF MEMBER_REF MODULE",  # three tags are unused
    "has_marshal": "FIELD PARAM",
    "has_security": "TYPE_DEF METHOD_DEF ASSEMBLY",
    "has_semantics": "EVENT PROPERTY",
    "method": "METHOD_DEF MEMBER_REF",
    "forwarded": "FIELD METHOD_DEF",
    "implementation": "FILE ASSEMBLY_REF EXPORTED_TYPE",
    "generic_owner": "TYPE_DEF METHOD_DEF",
}
_CODED["has_debug_information"] = (
    f"{_CODED['has_attribute']} DOCUMENT LOCAL_SCOPE LOCAL_VARIABLE LOCAL_CONSTANT IMPORT_SCOPE"
)
_FORMS = {"2": "H", "4": "I", "8": "Q"}
_WIDE_HEAPS = {"string": 1, "guid": 2, "blob": 4}


class TableId(enum.IntEnum):
    MODULE = 0x00
    TYPE_REF = 0x01
    TYPE_DEF = 0x02
    FIELD_PTR = 0x03
    FIELD = 0x04
    METHOD_PTR = 0x05
    METHOD_DEF = 0x06
    PARAM_PTR = 0x07
    PARAM = 0x08
    INTERFACE_IMPL = 0x09
    MEMBER_REF = 0x0A
    CONSTANT = 0x0B
    CUSTOM_ATTRIBUTE = 0x0C
    FIELD_MARSHAL = 0x0D
    DECL_SECURITY = 0x0E
    CLASS_LAYOUT = 0x0F
    FIELD_LAYOUT = 0x10
    STAND_ALONE_SIG = 0x11
    EVENT_MAP = 0x12
    EVENT_PTR = 0x13
    EVENT = 0x14
    PROPERTY_MAP = 0x15
    PROPERTY_PTR = 0x16
    PROPERTY = 0x17
    METHOD_SEMANTICS = 0x18
    METHOD_IMPL = 0x19
    MODULE_REF = 0x1A
    TYPE_SPEC = 0x1B
    IMPL_MAP = 0x1C
    FIELD_RVA = 0x1D
    ENC_LOG = 0x1E
    ENC_MAP = 0x1F
    ASSEMBLY = 0x20
    ASSEMBLY_PROCESSOR = 0x21
    ASSEMBLY_OS = 0x22
    ASSEMBLY_REF = 0x23
    ASSEMBLY_REF_PROCESSOR = 0x24
    ASSEMBLY_REF_OS = 0x25
    FILE = 0x26
    EXPORTED_TYPE = 0x27
    MANIFEST_RESOURCE = 0x28
    NESTED_CLASS = 0x29
    GENERIC_PARAM = 0x2A
    METHOD_SPEC = 0x2B
    GENERIC_PARAM_CONSTRAINT = 0x2C
    DOCUMENT = 0x30  # from here on they are a PDB's
    METHOD_DEBUG_INFORMATION = 0x31
    LOCAL_SCOPE = 0x32
    LOCAL_VARIABLE = 0x33
    LOCAL_CONSTANT = 0x34
    IMPORT_SCOPE = 0x35
    STATE_MACHINE_METHOD = 0x36
    CUSTOM_DEBUG_INFORMATION = 0x37

    def token(self, row: int) -> int:
        return self << 24 | row


_TARGETS = {kind: [TableId[name] for name in names.split()] for kind, names in _CODED.items()}


class MetadataReader:
    """`start` and `size` say where the metadata is in `data`. A portable PDB is nothing else."""

    def __init__(self, data: bytes | mmap.mmap, start: int, size: int) -> None:
        if data[start : start + 4] != b"BSJB" or start + size > len(data):
            raise ValueError("there is no whole metadata")
        self._data = data
        self._streams = dict(_streams(data, start, size))
        at, self._end = self._streams[b"#~"]  # the other form is for edit and continue
        self._heaps, present = struct.unpack_from("<6xBxQ", data, at)
        self._counts = _row_counts(data, at + 24, present)
        self._known_counts = {**self._counts_in_the_assembly(), **self._counts}
        at += 24 + 4 * len(self._counts)
        self._layouts: dict[TableId, tuple[int, struct.Struct]] = {}
        for table in TableId:
            if table in self._counts:
                layout = struct.Struct("<" + "".join(map(self._form, _columns(table))))
                self._layouts[table] = at, layout
                at += layout.size * self._counts[table]
        self._rows: dict[TableId, list[tuple[int, ...]]] = {}

    def rows(self, table: TableId) -> Sequence[tuple[int, ...]]:
        """A column that can point into several tables comes as a token."""
        if table not in self._rows:
            self._rows[table] = self._read(table) if self._counts.get(table) else []
        return self._rows[table]

    def row(self, token: int) -> tuple[int, ...]:
        if not token & 0xFFFFFF:
            raise ValueError("a token is nil")
        return self.rows(TableId(token >> 24))[(token & 0xFFFFFF) - 1]

    def by_token(self, table: TableId) -> Iterator[tuple[int, tuple[int, ...]]]:
        return enumerate(self.rows(table), table.token(1))

    def children(self, table: TableId, column: int, of: TableId) -> list[range]:
        """The tokens that each row owns: from the one in its `column`, up to the next row's."""
        firsts = [of.token(row[column]) for row in self.rows(table)]
        firsts.append(of.token(len(self.rows(of)) + 1))
        if firsts != sorted(firsts):
            raise ValueError("lists of members overlap")
        return list(map(range, firsts, firsts[1:]))

    def string(self, index: int) -> str:
        start, end = self._streams[b"#Strings"]
        zero = self._data.find(b"\0", start + index, end)
        if zero < 0:
            raise ValueError("a name is outside its heap")
        text = self._data[start + index : zero].decode(errors="backslashreplace")
        return text if text.isprintable() else text.encode("unicode_escape").decode()

    def blob(self, index: int) -> bytes:
        return self._counted(b"#Blob", index) if index else b""

    def literal(self, index: int) -> str:
        return self._counted(b"#US", index)[:-1].decode("utf-16-le", "surrogatepass")

    def stream(self, name: bytes) -> bytes:
        return self._data[slice(*self._streams[name])]

    def _counts_in_the_assembly(self) -> Mapping[int, int]:
        """A PDB has them, as they decide how wide its references to those tables are."""
        if b"#Pdb" not in self._streams:
            return {}
        stream = self.stream(b"#Pdb")
        return _row_counts(stream, 32, struct.unpack_from("<Q", stream, 24)[0])

    def _counted(self, heap: bytes, index: int) -> bytes:
        start, end = self._streams[heap]
        size, at = compressed(self._data, start + index)
        if at + size > end:
            raise ValueError("a blob is outside its heap")
        return self._data[at : at + size]

    def _form(self, column: str) -> str:
        if column in _FORMS:
            return _FORMS[column]
        if column in _WIDE_HEAPS:
            return "I" if self._heaps & _WIDE_HEAPS[column] else "H"
        targets = _TARGETS.get(column) or [TableId[column]]
        most = max(self._known_counts.get(target, 0) for target in targets)
        return "I" if most >> (16 - _tag_bits(targets)) else "H"

    def _read(self, table: TableId) -> list[tuple[int, ...]]:
        start, layout = self._layouts[table]
        end = start + layout.size * self._counts[table]
        if end > self._end:
            raise ValueError("a table is outside its stream")
        columns: list[Sequence[int]] = [
            *zip(*layout.iter_unpack(self._data[start:end]), strict=True)
        ]
        for position, column in enumerate(_columns(table)):
            if targets := _TARGETS.get(column):
                bits = _tag_bits(targets)
                tops, mask = [target << 24 for target in targets], (1 << bits) - 1
                columns[position] = [tops[each & mask] | each >> bits for each in columns[position]]
        return list(zip(*columns, strict=True))


def compressed(data: bytes | mmap.mmap, at: int) -> tuple[int, int]:
    """A number of one, two or four bytes, and the position after it."""
    first = data[at]
    if first < 0x80:
        return first, at + 1
    if first < 0xC0:
        return (first & 0x3F) << 8 | data[at + 1], at + 2
    return struct.unpack_from(">I", data, at)[0] & 0x1FFFFFFF, at + 4


def type_token(coded: int) -> int:
    """As a signature has it."""
    return _TARGETS["type"][coded & 3].token(coded >> 2)


def _columns(table: TableId) -> list[str]:
    return _COLUMNS[table.name].split()


def _tag_bits(targets: Sequence[TableId]) -> int:
    return (len(targets) - 1).bit_length()


def _row_counts(data: bytes | mmap.mmap, at: int, present: int) -> Mapping[int, int]:
    tables = [table for table in range(64) if present >> table & 1]
    return dict(zip(tables, struct.unpack_from(f"<{len(tables)}I", data, at), strict=True))


def _streams(
    data: bytes | mmap.mmap, root: int, size: int
) -> Iterator[tuple[bytes, tuple[int, int]]]:
    """Each one's name, start and end."""
    at = root + 16 + struct.unpack_from("<I", data, root + 12)[0]
    (count,) = struct.unpack_from("<2xH", data, at)
    at += 4
    for _ in range(count):
        offset, length = struct.unpack_from("<II", data, at)
        if offset + length > size:
            raise ValueError("a stream is outside the metadata")
        name = data[at + 8 : at + 40].partition(b"\0")[0]
        yield name, (root + offset, root + offset + length)
        at += 8 + (len(name) + 4) // 4 * 4
