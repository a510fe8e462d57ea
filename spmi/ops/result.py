"""What every operation returns. `--json` prints a result's facts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from spmi.support.errors import SpmiError
from spmi.support.records import UNLISTED

# For the metadata of a field that is not simply a key.
OPTIONAL = {"facts": "unless None"}
INLINE = {"facts": "inline"}  # its own fields are the keys


@attrs.frozen(kw_only=True)
class Result:
    """With a `failure` it is still shown, and then the command exits with 1."""

    failure: SpmiError | None = attrs.field(default=None, metadata=UNLISTED)

    def facts(self) -> dict[str, Any]:
        return _fields(self)


def _fields(record: attrs.AttrsInstance) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for field in attrs.fields(type(record)):
        value = getattr(record, field.name)
        if field.metadata == UNLISTED:
            continue
        if value is None and field.metadata in (OPTIONAL, INLINE):
            continue
        if field.metadata == INLINE:
            facts |= _fields(value)
        else:
            facts[field.name] = plain(value)
    return facts


def plain(value: Any) -> Any:
    if attrs.has(type(value)):
        return _fields(value)
    if hasattr(value, "_asdict"):  # a named tuple
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value
