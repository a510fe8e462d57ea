"""Frozen records to and from versioned JSON, with every field's type checked on the way in."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import attrs

from spmi.support.errors import DamagedError, VersionError

Record = TypeVar("Record")
MAX_BYTES = 256 << 20
UNLISTED = {"facts": "never"}  # the metadata of a field that `--json` leaves out


def to_json(record: attrs.AttrsInstance, version: int, indent: int | None = 2) -> str:
    return json.dumps({"format_version": version, **attrs.asdict(record)}, indent=indent) + "\n"


def digest(facts: object) -> str:
    """The SHA-256 of their sorted JSON. Stored ids rest on it, so its text must not change."""
    text = json.dumps(facts, sort_keys=True, default=os.fspath)
    return hashlib.sha256(text.encode()).hexdigest()


def read(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise DamagedError(f"{path} is larger than 256 MiB", "Check that it is the right file.")
    return path.read_bytes()


def from_json(
    kind: type[Record],
    text: str | bytes,
    version: int,
    where: str,
    hint: str,
    migrate: Callable[[Any], None] = lambda data: None,
) -> Record:
    """Unknown keys are ignored, so a later release may add some without a new format version.

    `migrate` changes the data of an earlier version in place.
    """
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
        migrate(data)
        return from_plain(kind, data)
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"{where} is damaged: {error}", hint) from None


def from_plain(kind: type[Record], data: dict[str, Any]) -> Record:
    """From JSON's own types. A ValueError names the first field that is wrong."""
    from spmi.support.structuring import structure  # cattrs is slow to import

    return structure(kind, data)
