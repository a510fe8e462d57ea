"""Reading and writing pprof files. protobuf is slow to import, so that waits until it is needed."""

import functools
from collections import defaultdict
from pathlib import Path
from typing import Any

from spmi.profiles.other_formats import refuse_other_formats
from spmi.profiles.packed import gzipped, read_packed
from spmi.profiles.pprof import FrameLine, Function, Label, Location, Mapping, Profile, Stack
from spmi.support.errors import InputError
from spmi.support.files import write_file

MAX_FRAMES = 50_000_000

# Each message's fields, numbered from 1. A field is a uint64 unless it names a type; [] is a list.
# Text is an index into `strings`, which are bytes because they need not be UTF-8.
_SCHEMA = {
    "Profile": "types:ValueType[] samples:Sample[] mappings:Mapping[] locations:Location[] "
    "functions:Function[] strings:bytes[] drop_frames keep_frames time duration "
    "period_types:ValueType[] period comments:uint64[] default_type doc_url",
    "ValueType": "name unit",
    "Sample": "location_ids:uint64[] values:int64[] labels:Label[]",
    "Label": "key text number:int64 unit",
    "Mapping": "id start limit offset file build_id has_functions has_files has_lines has_inlines",
    "Location": "id mapping_id address lines:Line[] folded",
    "Line": "function_id line column",
    "Function": "id name system_name file start_line",
}
_NUMBERS = ("time", "duration", "period")
_TEXTS = ("drop_frames", "keep_frames", "default_type", "doc_url")
_FLAGS = ("has_functions", "has_files", "has_lines", "has_inlines")


@functools.cache
def profile_message() -> Any:
    """The class of a file's top message."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="pprof.proto", syntax="proto3")
    for message_name, declarations in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in enumerate(declarations.split(), 1):
            name, _, kind = declaration.removesuffix("[]").partition(":")
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if "[]" in declaration else field.LABEL_OPTIONAL
            if kind in _SCHEMA:
                field.type_name = kind
            else:
                field.type = field.Type.Value(f"TYPE_{kind or 'uint64'}".upper())
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())["Profile"]


def read_pprof(path: Path) -> Profile:
    return parse_pprof(read_packed(path), path)


def parse_pprof(data: bytes, path: Path) -> Profile:
    from google.protobuf.message import DecodeError

    refuse_other_formats(path, data)
    try:
        message = profile_message().FromString(data)
        _refuse_stray_fields(message)
        return _decode(message)
    except (DecodeError, LookupError):
        cause = "it is cut short, or refers to what it lacks"
    except ValueError as error:
        cause = str(error)
    raise InputError(f"{path} is not a whole pprof profile: {cause}", "Record or copy it again.")


def _refuse_stray_fields(message: Any) -> None:
    """protobuf skips a damaged field as it does one that a later pprof added."""
    from google.protobuf.unknown_fields import UnknownFieldSet

    strays: Any = UnknownFieldSet(message)
    for stray in strays:
        is_number_or_bytes = stray.wire_type in (0, 2)
        if stray.field_number in message.DESCRIPTOR.fields_by_number or not is_number_or_bytes:
            raise ValueError("a field is cut short, or of an unknown form")
    for field, parts in message.ListFields():
        if field.message_type:
            for part in parts:
                _refuse_stray_fields(part)


def _decode(message: Any) -> Profile:
    text = [string.decode(errors="surrogateescape") for string in message.strings]
    if text[:1] != [""] or not message.types:
        raise ValueError("it has no strings or no sample type")
    functions, mappings, locations = {}, {}, {}
    for each in message.functions:
        names = text[each.name], text[each.system_name], text[each.file]
        functions[each.id] = Function(*names, each.start_line)
    for each in message.mappings:
        flags = tuple(getattr(each, flag) for flag in _FLAGS)
        file, build_id = text[each.file], text[each.build_id]
        mappings[each.id] = Mapping(each.start, each.limit, each.offset, file, build_id, flags)
    for each in message.locations:
        lines = [
            FrameLine(functions[line.function_id], line.line, line.column) for line in each.lines
        ]
        mapping = mappings[each.mapping_id] if each.mapping_id else None
        locations[each.id] = Location(tuple(lines), mapping, each.address, each.folded)
    period_types = [(text[each.name], text[each.unit]) for each in message.period_types]
    profile = Profile(
        types=[(text[each.name], text[each.unit]) for each in message.types],
        mappings=list(mappings.values()),
        period_type=period_types[0] if period_types else ("", ""),
        comments=[text[index] for index in message.comments],
        **{name: getattr(message, name) for name in _NUMBERS},
        **{name: text[getattr(message, name)] for name in _TEXTS},
    )
    frames = 0
    for sample in message.samples:
        if len(sample.values) != len(profile.types):
            raise ValueError("a sample has the wrong number of values")
        stack = tuple(locations[number] for number in sample.location_ids)
        frames += sum(len(location.lines) or 1 for location in stack)
        if frames > MAX_FRAMES:
            raise ValueError(f"its stacks expand to more than {MAX_FRAMES:,} frames")
        labels = tuple(
            Label(text[label.key], text[label.text], label.number, text[label.unit])
            for label in sample.labels
        )
        profile.add(Stack(stack, labels), sample.values)
    return profile


def _numbering(first: int) -> dict[Any, int]:
    """A table that gives the next number to whatever is looked up in it for the first time."""
    table: dict[Any, int] = defaultdict(lambda: first + len(table))
    return table


def _int64(value: int) -> int:
    """A sum that has outgrown 64 bits wraps round, as it does in Go."""
    return (value + 2**63) % 2**64 - 2**63


def write_pprof(path: Path, profile: Profile) -> None:
    functions, mappings, locations = _numbering(1), _numbering(1), _numbering(1)
    text = _numbering(0)
    text[""] = 0
    message = profile_message()(
        period_types=[{"name": text[profile.period_type[0]], "unit": text[profile.period_type[1]]}],
        types=[{"name": text[name], "unit": text[unit]} for name, unit in profile.types],
        comments=[text[comment] for comment in profile.comments],
        **{name: getattr(profile, name) % 2**64 for name in _NUMBERS},
        **{name: text[getattr(profile, name)] for name in _TEXTS},
    )
    for number, mapping in enumerate(dict.fromkeys(profile.mappings), 1):
        mappings[mapping] = number
    for stack, values in profile.samples.items():
        sample = message.samples.add(values=[_int64(value) for value in values])
        sample.location_ids.extend(locations[location] for location in stack.locations)
        for key, value, number, unit in stack.labels:
            sample.labels.add(key=text[key], text=text[value], number=number, unit=text[unit])
    for location, number in locations.items():
        entry = message.locations.add(id=number, address=location.address, folded=location.folded)
        entry.mapping_id = mappings[location.mapping] if location.mapping else 0
        for function, line, column in location.lines:
            entry.lines.add(function_id=functions[function], line=line, column=column)
    for mapping, number in mappings.items():
        entry = message.mappings.add(id=number, **dict(zip(_FLAGS, mapping.has, strict=True)))
        entry.start, entry.limit, entry.offset = mapping.start, mapping.limit, mapping.offset
        entry.file, entry.build_id = text[mapping.file], text[mapping.build_id]
    for (name, system_name, file, start_line), number in functions.items():
        entry = message.functions.add(id=number, start_line=start_line)
        entry.name, entry.system_name, entry.file = text[name], text[system_name], text[file]
    message.strings.extend(string.encode(errors="surrogateescape") for string in text)
    write_file(path, gzipped(message.SerializeToString()))
