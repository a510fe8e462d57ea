"""The shared frameworks, such as ASP.NET, that a program's runtimeconfig.json asks for."""

import json
import re
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from spmi.dotnet.installation import FRAMEWORK, version_order
from spmi.dotnet.releases import series_of
from spmi.support.errors import InputError
from spmi.support.userfiles import read_text

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_NAME = re.compile(r"[\w.-]{1,200}", re.ASCII)
_VERSION = re.compile(r"\d[\w.+-]{0,100}", re.ASCII)
_DAMAGED = (ValueError, LookupError, TypeError, AttributeError)  # what JSON of another shape raises
UNREADABLE = (InputError, *_DAMAGED)
_TIERING = {
    "System.Runtime.TieredCompilation": "TieredCompilation",
    "System.Runtime.TieredPGO": "TieredPGO",
    "System.Runtime.TieredCompilation.QuickJit": "TC_QuickJit",
    "System.Runtime.TieredCompilation.QuickJitForLoops": "TC_QuickJitForLoops",
}


@attrs.frozen
class Framework:
    name: str
    version: str  # the oldest that will do
    accepts_newer_major: bool

    def accepts(self, version: str) -> bool:
        same_major = version.partition(".")[0] == self.version.partition(".")[0]
        is_new_enough = version_order(version) >= version_order(self.version)
        return is_new_enough and (same_major or self.accepts_newer_major)


def required_frameworks(config: Path) -> list[Framework]:
    """A self-contained program needs none."""
    try:
        options = _options(config)
        entries = options.get("frameworks", [])
        if "framework" in options:
            entries = [options["framework"]]
        newer_major = "major" in options.get("rollForward", "").lower()
        return [Framework(_name_in(entry), version_in(entry), newer_major) for entry in entries]
    except _DAMAGED as error:
        raise InputError(
            f"cannot tell from {config.name} which frameworks it needs: {error}",
            "Build the program again.",
        ) from None


def wanted_series(config: Path) -> str | None:
    """That which the program was built for. None if it wants the newest, or does not say."""
    try:
        options = _options(config)
        if options.get("rollForward", "").lower() == "latestmajor":
            return None
        entries = [*options.get("frameworks", []), *options.get("includedFrameworks", [])]
        entries += [options["framework"]] if "framework" in options else []
        entries.sort(key=lambda entry: entry["name"] != FRAMEWORK)
        return series_of(version_in(entries[0]))
    except UNREADABLE:
        return None  # .NET's host says best what is wrong with it


def tiering_settings(config: Path) -> dict[str, str]:
    """Those that it has, as the DOTNET_ variables which beat them."""
    return switches(config, _TIERING)


def switches(config: Path, names: Mapping[str, str]) -> dict[str, str]:
    """Each as "0" or "1". `names` has the properties to look for, and what to call them."""
    try:
        properties = _options(config).get("configProperties", {})
        given = {name: properties[key] for key, name in names.items() if key in properties}
    except UNREADABLE:
        return {}
    return {name: str(int(str(value).lower() in ("true", "1"))) for name, value in given.items()}


def version_in(entry: Any) -> str:
    return _text_in(entry, "version", _VERSION)


def _name_in(entry: Any) -> str:
    return _text_in(entry, "name", _NAME)


def _text_in(entry: Any, key: str, form: re.Pattern[str]) -> str:
    text = entry[key]
    if not (isinstance(text, str) and form.fullmatch(text)):
        raise ValueError(f"{reprlib.repr(text)} is no {key}")
    return text


def _options(config: Path) -> Any:
    return read_json(config)["runtimeOptions"]


def read_json(path: Path) -> Any:
    """.NET allows comments in its JSON files."""
    try:
        return json.loads(_STRING_OR_COMMENT.sub(r"\1", read_text(path)))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
