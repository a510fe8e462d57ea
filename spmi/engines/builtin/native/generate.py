"""Turns an interface table into the C++ header that the shim and the replayer share.

Each call becomes a struct that holds its arguments and can build its key, clear its outputs and
move its answer. Moving is one template, used with a writer to record and with a reader to
replay, so the two sides cannot disagree.
"""

import re
import uuid
from collections.abc import Iterable, Iterator

from .table import Call, Field, Parameter, Struct, Table

_SCALARS = {"b": "u8", "w": "u16", "u": "u32", "p": "u64", "-": "u64"}
_SCALARS |= {"z": "const char*", "y": "const char16_t*"}
_WIDTHS = {"b": 1, "w": 2, "u": 4, "p": 8}
_SORTS = {"ftn": "method", "method": "method", "field": "field"}
_BANNER = "// Generated from the interface table by generate.py. Do not edit.\n#pragma once"


def interface_header(table: Table, platform: str) -> str:
    lines = [_BANNER, '#include "marshal.h"', "namespace spmi {"]
    lines.append(f"inline constexpr Guid kInterfaceGuid = {_guid(table)};")
    lines.append(f'inline constexpr Bytes kPlatform = "{platform}";')
    lines.append(f"inline constexpr u32 kTargetOs = {table.platforms[platform]};")
    aliases = ", ".join(f'"{alias}"' for alias in table.type_aliases)
    lines.append(f"inline constexpr Bytes kTypeAliases[] = {{{aliases}}};")
    for group, values in table.constants.items():
        lines.append(f"namespace {group} {{")
        lines += [f"inline constexpr u32 {name} = {value:#x};" for name, value in values.items()]
        lines.append("}")
    for struct in table.structs.values():
        lines += _struct(struct, table)
    lines += ["}", '#include "addresses.h"', '#include "lengths.h"', "namespace spmi {"]
    for interface, calls in table.interfaces.items():
        lines.append(f"namespace {interface} {{")
        for call in calls:
            lines += _call(call)
        lines += [f"using All = CallList<{', '.join(call.name for call in calls)}>;", "}"]
    lines.append("namespace jit_info {")
    for call in table.lacking:
        lines += _lacking_call(call, table.chains.get(call.name, []))
    return "\n".join([*lines, "}", "}", ""])


def _guid(table: Table) -> str:
    return "{" + ", ".join(f"{byte:#x}" for byte in uuid.UUID(table.guid).bytes_le) + "}"


def _function(signature: str, statements: Iterable[str]) -> list[str]:
    return [f"    {signature} {{", *(f"        {line}" for line in statements), "    }"]


def _struct(struct: Struct, table: Table) -> list[str]:
    lines = [f"struct {struct.name} {{"]
    end = 0
    for field in struct.fields:
        if field.offset > end:
            lines.append(f"    u8 padding{end}[{field.offset - end}];")
        kind = "const u8*" if field.counted_by else _SCALARS.get(field.type, field.type)
        lines.append(f"    {kind} {field.name}{f'[{field.repeat}]' if field.repeat > 1 else ''};")
        end = field.offset + _size(field, table)
    if struct.size > end:
        lines.append(f"    u8 padding{end}[{struct.size - end}];")

    leaves = list(_leaves(struct, table))
    answered = [field for field in leaves if field.role not in ("in", "skip")]
    stored = [field for field in answered if not field.counted_by]
    lines.append(f"    static constexpr u64 kOutputMask[] = {_mask(struct, answered, table)};")
    lines.append(f"    static constexpr u64 kStoredMask[] = {_mask(struct, stored, table)};")
    for name, roles in (("head", ("in",)), ("key", ("in", "key"))):
        parts = [_field_key(field) for field in leaves if field.role in roles]
        lines += _function(f"void {name}([[maybe_unused]] KeyWriter& out) const", parts)
    followed = [f"io.follow({f.name}, {_extent(f)});" for f in answered if f.counted_by]
    lines += _function("template <class IO> void follow([[maybe_unused]] IO& io)", followed)
    lines += _struct_outline(struct, answered)
    lines += ["};", f"static_assert(sizeof({struct.name}) == {struct.size});"]
    lines += [
        f"static_assert(offsetof({struct.name}, {field.name}) == {field.offset});"
        for field in struct.fields
    ]
    return lines


def _struct_outline(struct: Struct, answered: list[Field]) -> list[str]:
    pointers = (field for field in answered if field.type == "p" and not field.counted_by)
    words = sum(1 << field.offset // 8 + at for field in pointers for at in range(field.repeat))
    parts = [f"out.template words<{struct.name}>();"]
    for field in answered:
        if field.counted_by:
            parts.append("out.counted_words();" if field.type == "p" else "out.counted_bytes();")
    return [
        f"    static constexpr u64 kPointerWords = {words:#x};",
        *_function("template <class Out> static void outline(Out& out)", parts),
    ]


def _size(field: Field, table: Table) -> int:
    if field.counted_by:
        return _WIDTHS["p"]
    return field.repeat * (_WIDTHS.get(field.type) or table.structs[field.type].size)


def _leaves(struct: Struct, table: Table) -> Iterator[Field]:
    """The struct's scalar fields, nested ones included, named by their path."""
    for field in struct.fields:
        if field.type not in table.structs:
            yield field
            continue
        inner = table.structs[field.type]
        for index in range(field.repeat):
            path = f"{field.name}[{index}]." if field.repeat > 1 else f"{field.name}."
            for leaf in _leaves(inner, table):
                yield leaf._replace(
                    offset=field.offset + index * inner.size + leaf.offset,
                    name=path + leaf.name,
                    role=field.role,  # a nested struct's roles hold only where it stands alone
                    counted_by=leaf.counted_by and path + leaf.counted_by,
                )


def _mask(struct: Struct, fields: list[Field], table: Table) -> str:
    mask = bytearray(struct.size)
    for field in fields:
        size = _size(field, table)
        mask[field.offset : field.offset + size] = b"\xff" * size
    words = (int.from_bytes(mask[at : at + 8], "little") for at in range(0, struct.size, 8))
    return "{" + ", ".join(f"{word:#x}" for word in words) + "}"


def _extent(field: Field) -> str:
    return f"size_t{{{field.counted_by}}} * {_WIDTHS[field.type]}"


def _field_key(field: Field) -> str:
    if field.counted_by:
        return f"out.content({field.name}, {_extent(field)});"
    return f"out.value({field.name});"


def _declared_type(parameter: Parameter) -> str:
    if parameter.mode == "blob":
        return "const u8*" if parameter.name == "ret" else "const u8**"
    kind = "void" if parameter.type == "v" else _SCALARS.get(parameter.type, parameter.type)
    return kind if parameter.mode == "value" else f"{kind}*"


def _call(call: Call) -> list[str]:
    result = _declared_type(call.result)
    types = ", ".join(_declared_type(parameter) for parameter in call.parameters)
    lines = [
        f"struct {call.name} {{",
        f"    using Signature = {result}({types});",
        "    static constexpr bool kIsAnswered = true;",
        f"    static constexpr u8 kSlot = {call.slot};",
        f'    static constexpr const char* kName = "{call.name}";',
        f"    static constexpr Kind kKind = Kind::{call.kind};",
        f"    static constexpr bool kDescribesCode = {_flag(call, 'code')};",
        f"    static constexpr bool kHasDefault = {_flag(call, 'default')};",
        f"    static constexpr bool kYieldsAddress = {_flag(call, 'address')};",
        f"    static constexpr bool kNamesClass = {_flag(call, 'names_class')};",
        f"    static constexpr bool kEmbeds = {_flag(call, 'embeds')};",
        f"    static constexpr Cause kCause = Cause::{call.marks.get('cause', 'none')};",
    ]
    lines += _members(call)
    lines += [f"    {_SCALARS[p.type]} {p.name}In{{}};" for p in call.parameters if _io_scalar(p)]
    arguments = "".join(f", {parameter.name}" for parameter in call.parameters)
    forward = f"Virtual<Signature>::call(self, kSlot{arguments});"
    if result != "void":
        forward = f"ret = {forward}"
    lines += _function("void forward(void* self)", [forward])
    if call.kind in ("query", "process_query", "output"):
        lines += _function("void key([[maybe_unused]] KeyWriter& out)", _key(call))
    if call.kind in ("query", "process_query"):
        lines += _function("void clear()", _clear(call))
        lines += _function("template <class IO> void answer(IO& io)", _answer(call))
        parameters = "[[maybe_unused]] u8 present, [[maybe_unused]] Out& out"
        signature = f"template <class Out> static void outline({parameters})"
        lines += _function(signature, _outline(call))
    if "default" in call.marks:
        lines += _function("void compute()", [f"ret = {call.marks['default']};"])
    if "address" in call.marks:
        lines += _address(call)
    if "names_class" in call.marks:
        lines += _function("u64 named_class() const", [f"return {call.marks['names_class']};"])
    if "embeds" in call.marks:
        lines += _function("u64 subject() const", [f"return {call.marks.get('about', 0)};"])
        lines += _function("template <class Visit> void embedded(Visit visit) const", _visits(call))
    if "cause" in call.marks:
        inputs = [each for each in call.parameters if each.mode == "value"]
        outputs = [call.result, *(each for each in call.parameters if each.mode == "out")]
        for name, parts in (("question", inputs), ("reply", outputs)):
            signature = f"template <class Visit> void {name}(Visit visit) const"
            lines += _function(signature, [_typed(each) for each in parts if each.type != "v"])
    return [*lines, "};"]


def _typed(parameter: Parameter) -> str:
    name = parameter.name
    sort = _SORTS.get(name, "type") if parameter.type == "p" else "number"
    value = name if parameter.mode == "value" else f"{name} ? *{name} : 0"
    return f"visit(Sort::{sort}, {value});"


def _members(call: Call) -> list[str]:
    members = call.parameters + ([] if call.result.type == "v" else [call.result])
    return [f"    {_declared_type(member)} {member.name}{{}};" for member in members]


def _lacking_call(call: Call, chain: list[str]) -> list[str]:
    """The recorder may ask it. With no chain to take its place, the answer is zero."""
    lines = [f"struct {call.name} {{", *_members(call)]
    lines.append(f"    static constexpr bool kIsAnswered = {'true' if chain else 'false'};")
    statements = []
    if chain:
        answer = call.parameters[0].name
        for link in chain:
            answer = f"ask(self, {link}{{{answer}}})"
        statements.append(f"ret = {answer};")
    return [*lines, *_function("void forward([[maybe_unused]] void* self)", statements), "};"]


def _address(call: Call) -> list[str]:
    (place,) = (each for each in call.parameters if each.name == call.marks["address"])
    parts = place.name if place.type == "CONST_LOOKUP" else f"ret, {place.name}"
    return [
        *_function("u64 address() const", [f"return call_address({parts});"]),
        *_function("bool is_indirect() const", [f"return is_cell({parts});"]),
        *_function(
            "void set_address(u64 to, bool indirect)", [f"set_call_address({parts}, to, indirect);"]
        ),
    ]


def _visits(call: Call) -> Iterator[str]:
    """An expression that goes through a null pointer counts as zero."""
    pointers = {parameter.name for parameter in call.parameters if parameter.mode != "value"}
    for expression in call.marks["embeds"]:
        start = expression.lstrip("*").partition("->")[0]
        yield (
            f"visit({start} ? {expression} : 0);" if start in pointers else f"visit({expression});"
        )


def _flag(call: Call, mark: str) -> str:
    return "true" if mark in call.marks else "false"


def _io_scalar(parameter: Parameter) -> bool:
    return parameter.mode == "io" and parameter.type in _SCALARS


def _key(call: Call) -> Iterator[str]:
    pointers = [parameter.name for parameter in call.parameters if parameter.mode != "value"]
    if pointers:
        yield f"out.presence({', '.join(pointers)});"
    for parameter in call.parameters:
        name, mode, kind, length = parameter
        if mode == "value" and kind != "-":
            yield f"out.value({name});"
        elif _io_scalar(parameter):
            yield f"out.value({name}In = {name} ? *{name} : 0);"
        elif mode in ("in", "inarr"):
            yield f"out.keys({name}, {length or 1});"
        elif mode in ("head", "io", "ioarr"):
            yield f"out.heads({name}, {length or 1});"


def _clear(call: Call) -> Iterator[str]:
    for parameter in call.parameters:
        name, mode, kind, length = parameter
        if mode == "blob":
            yield f"clear_outputs({name}, 1);"
        elif _io_scalar(parameter):
            continue
        # Other arrays have no length until the call returns, and are then filled completely.
        elif mode in ("out", "io", "ioarr") or (mode, kind) == ("arr", "z"):
            yield f"clear_outputs({name}, {length or 1});"


def _answer(call: Call) -> Iterator[str]:
    if call.result.mode == "blob":
        yield f"io.blob(ret, {_blob_size(call.result.length)});"
    elif call.result.type != "v":
        yield "io.value(ret);"
    for name, mode, _, length in _in_stored_order(call):
        if mode in ("out", "io"):
            yield f"if ({name}) io.value(*{name});"
        elif mode == "blob":
            yield f"if ({name}) io.blob(*{name}, {_blob_size(length)});"
        elif mode in ("arr", "ioarr"):
            stored = f"io.stored_length([&](auto& ee) {{ return {length}; }})"
            count = stored if re.search(r"\bee\b", length) else length
            yield f"if ({name}) io.array({name}, {count});"


def _blob_size(length: str) -> str:
    """In 64 bits. In 32, a damaged count times a width can wrap round to the true size."""
    return f"[&] {{ return size_t{{1}} * {length}; }}"


def _in_stored_order(call: Call) -> list[Parameter]:
    """Lengths refer to other outputs, so whatever has a length comes last."""
    return sorted(call.parameters, key=lambda parameter: bool(parameter.length))


def _outline(call: Call) -> Iterator[str]:
    """Goes through a stored answer, as far as addresses can follow, with no arguments at hand."""
    if call.result.type != "v" or call.result.mode == "blob":
        yield _outline_of(call.result)
    pointers = [parameter for parameter in reversed(call.parameters) if parameter.mode != "value"]
    for parameter in _in_stored_order(call):
        part = _outline_of(parameter)
        if parameter.mode in ("arr", "ioarr"):
            if parameter.type in ("b", "w", "u"):
                return
            part = f"while (!out.is_done()) {part}"
        elif parameter.mode not in ("out", "io", "blob"):
            continue
        yield f"if (present & {1 << pointers.index(parameter)}) {part}"


def _outline_of(parameter: Parameter) -> str:
    if parameter.mode == "blob" or parameter.type == "z":
        return "out.counted_bytes();"
    if parameter.type == "p":
        return "out.word();"
    if parameter.type in _WIDTHS:
        return f"out.number({_WIDTHS[parameter.type]});"
    return f"{parameter.type}::outline(out);"
