"""Frozen records to and from versioned JSON, with every field's type checked on the way in."""

import hashlib
import json
import os
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import attrs

from spmi.support.errors import DamagedError, VersionError

Record = TypeVar("Record")
MAX_BYTES = 256 << 20


def to_json(record: attrs.AttrsInstance, version: int, indent: int | None = 2) -> str:
    return json.dumps({"format_version": version, **attrs.asdict(record)}, indent=indent) + "\n"


def digest(facts: object) -> str:
    """The SHA-256 of their sorted JSON. Stored ids rest on it, so its text must not change."""
    text = json.dumps(facts, sort_keys=True, default=os.fspath)
    return hashlib.sha256(text.encode()).hexdigest()


def pick(kind: type[Record], *sources: object) -> Record:
    """A record made of the attributes of those names. The first source that has one gives it."""
    values = {}
    for field in attrs.fields(typing.cast(Any, kind)):
        for source in sources:
            if hasattr(source, field.name):
                values[field.name] = getattr(source, field.name)
                break
    return kind(**values)


def read(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise DamagedError(f"{path} is larger than 256 MiB", "Check that it is the right file.")
    return path.read_bytes()


def from_json(kind: type[Record], text: str | bytes, version: int, where: str, hint: str) -> Record:
    """Unknown keys are ignored, so a later release may add some without a new format version."""
    try:
        data = json.loads(text)
        found = data.get("format_version") if isinstance(data, dict) else None
        if not isinstance(found, int) or found < 1:
            raise ValueError("it has no format_version")
        if found > version:
            raise VersionError(
                f"{where} has format version {found}, and this spmi reads up to version {version}",
                "Upgrade spmi.",
            )
        return typing.cast(Record, _convert(kind, data, "the file"))
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"{where} is damaged: {error}", hint) from None


def _convert(kind: Any, value: Any, name: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # always "something | None"
        return None if value is None else _convert(arguments[0], value, name)
    if origin is Literal and value in arguments:
        return value
    if origin in (Sequence, tuple) and isinstance(value, list):
        return tuple(_convert(arguments[0], item, name) for item in value)
    if origin is Mapping and isinstance(value, dict):
        return {key: _convert(arguments[1], item, f"`{key}`") for key, item in value.items()}
    if origin is None and attrs.has(kind) and isinstance(value, dict):
        return _convert_record(kind, value)
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise ValueError(f"{name} has a value of the wrong kind")


def _convert_record(kind: Any, values: dict[str, Any]) -> Any:
    arguments = {}
    for field in attrs.fields(attrs.resolve_types(kind)):
        if field.name in values:
            arguments[field.name] = _convert(field.type, values[field.name], f"`{field.name}`")
        elif field.default is attrs.NOTHING:
            raise ValueError(f"`{field.name}` is missing")
    return kind(**arguments)
