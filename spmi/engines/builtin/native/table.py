"""The JIT-EE interface tables, parsed. The `legend` in net10.toml explains their notation."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

TABLES = Path(__file__).parent.parent / "tables"

_INTERFACES = ("compiler", "host", "jit_info")
_NAMING_LINE = re.compile(r'^(runtime|guid) = "(.*?)"', re.MULTILINE)
_PARAMETER = re.compile(
    r"(?P<name>\w+):(?:(?P<mode>in|head|out|io|inarr|arr|ioarr)\.)?(?P<type>[\w-]+)"
    r"(?:\((?P<length>.*)\))?"
)
_FIELD_TYPE = re.compile(r"&(?P<target>\w+)\((?P<count>\w+)\)|(?P<type>\w+)(?:\*(?P<repeat>\d+))?")


class Parameter(NamedTuple):
    name: str
    mode: str  # "value" for a scalar, else one of the legend's pointer forms
    type: str
    length: str


class Call(NamedTuple):
    slot: int
    name: str
    kind: str
    result: Parameter
    parameters: list[Parameter]
    marks: dict[str, Any]


class Field(NamedTuple):
    offset: int
    name: str
    type: str
    role: str
    repeat: int
    counted_by: str  # set for a pointer that the JIT follows


class Struct(NamedTuple):
    name: str
    size: int
    fields: list[Field]


class Table(NamedTuple):
    guid: str
    series: str  # of .NET, which speaks it
    platforms: dict[str, int]  # each with its number for setTargetOS
    type_aliases: list[str]
    interfaces: dict[str, list[Call]]
    lacking: list[Call]  # the calls to the runtime that only newer versions have
    chains: dict[str, list[str]]
    unseen: list[str]
    structs: dict[str, Struct]
    constants: dict[str, dict[str, int]]


class Version(NamedTuple):
    name: str  # its table's
    series: str
    guid: str


@functools.cache
def versions() -> list[Version]:
    """Every command needs these, and parsing the tables whole would hold it up."""
    found = []
    for path in sorted(TABLES.glob("*.toml")):
        text = path.read_text(encoding="utf-8")
        about = dict(_NAMING_LINE.findall(text))
        found.append(Version(path.stem, about["runtime"], about["guid"]))
    return found


def load_tables() -> list[Table]:
    return [load_table(version.name) for version in versions()]


@functools.cache
def load_table(name: str) -> Table:
    data = _read(name)
    about = data["interface"]
    interfaces = {
        interface: [_call(entry, slot) for slot, entry in enumerate(data[interface]["slots"])]
        for interface in _INTERFACES
    }
    if len(interfaces["jit_info"]) != about["jit_info_slots"]:
        raise ValueError(f"{name}: [jit_info] does not have jit_info_slots entries")
    return Table(
        guid=about["guid"],
        series=about["runtime"],
        platforms=about["platforms"],
        type_aliases=about["type_aliases"],
        interfaces=interfaces,
        lacking=[_call(entry, 0) for entry in data["jit_info"].get("lacking", [])],
        chains=data["jit_info"].get("chains", {}),
        unseen=about["unseen"],
        structs={
            struct: Struct(struct, entry["size"], [_field(*field) for field in entry["fields"]])
            for struct, entry in data["structs"].items()
        },
        constants={**data["constants"], "flag_bit": data["flags"]},
    )


def _read(name: str) -> dict[str, Any]:
    """With all that it takes from the table that it is like."""
    own = tomllib.loads((TABLES / f"{name}.toml").read_text(encoding="utf-8"))
    if "like" not in own:
        for interface in _INTERFACES:
            slots = [entry["slot"] for entry in own[interface]["slots"]]
            if slots != list(range(len(slots))):
                raise ValueError(f"{name}: the slots of [{interface}] must count up from 0")
        return own
    data = _read(own.pop("like"))
    for section, entries in own.items():
        if section in _INTERFACES:
            _change_calls(data[section], entries)
        else:
            data[section] |= entries
    return data


def _change_calls(interface: dict[str, Any], changes: dict[str, Any]) -> None:
    slots = interface["slots"]

    def slot_of(name: str) -> int:
        return [entry["name"] for entry in slots].index(name)

    for name in changes.get("lacks", []):
        interface.setdefault("lacking", []).append(slots.pop(slot_of(name)))
    for entry in changes.get("adds", []):
        slots.insert(slot_of(entry["after"]) + 1, entry)
    for entry in changes.get("changes", []):
        slots[slot_of(entry["name"])] |= entry
    interface.setdefault("chains", {}).update(changes.get("chains", {}))


def _call(entry: dict[str, Any], slot: int) -> Call:
    return Call(
        slot=slot,
        name=entry["name"],
        kind=entry.get("kind", "special"),
        result=_parameter("ret:" + entry["ret"]),
        parameters=[_parameter(text) for text in entry["params"]],
        marks=entry,
    )


def _parameter(text: str) -> Parameter:
    match = _PARAMETER.fullmatch(text)
    if match is None:
        raise ValueError(f"cannot parse the parameter {text!r}")
    mode = "blob" if match["type"] == "blob" else match["mode"] or "value"
    return Parameter(match["name"], mode, match["type"], match["length"] or "")


def _field(offset: int, name: str, text: str, role: str = "") -> Field:
    match = _FIELD_TYPE.fullmatch(text)
    if match is None:
        raise ValueError(f"cannot parse the type {text!r} of {name}")
    kind = match["target"] or match["type"]
    return Field(offset, name, kind, role, int(match["repeat"] or 1), match["count"] or "")
