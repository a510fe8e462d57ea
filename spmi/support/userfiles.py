"""Reading the files that people write, however their editor saved them."""

from __future__ import annotations

import codecs
import re
import reprlib
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from spmi.support.errors import InputError, suggest

MAX_TEXT_BYTES = 64 << 20
_MAX_SECONDS = 1e12
# tomllib takes quadratic memory for the parts of a key.
_DEEP_KEY = re.compile(
    r"""^[ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}""",
    re.MULTILINE,
)


def read_text(path: Path) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark, and with any line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than 64 MiB", "Check that it is the right file.")
    return decode_text(data, path)


def decode_text(data: bytes, path: Path) -> str:
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = f"{path}, line {line}: this is not UTF-8 or UTF-16 text"
        raise InputError(problem, "Save the file as UTF-8.") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    """These files start with a byte order mark or with ASCII, so two bytes tell for certain.

    Libraries guess by statistics, and take some short UTF-8 for UTF-16.
    """
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if data[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if data[1:2] == b"\0" else "utf-8"


def read_toml(path: Path, keys: Iterable[str]) -> Section:
    text = read_text(path)
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        return Section(tomllib.loads(text), str(path), keys)
    except (RecursionError, ValueError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        hint = "Correct the file."
        if pasted := re.search("[\u00a0\u200b\u2018\u2019\u201c\u201d]", text):
            line = text.count("\n", 0, pasted.start()) + 1
            hint = f"Line {line} has a {unicodedata.name(pasted[0])}. Type a plain one instead."
        raise InputError(f"{path} is not valid TOML: {cause}", hint) from None


class Section:
    """One table of a user's file. Keys match in any letter case; an unknown one is an error."""

    def __init__(self, values: object, where: str, keys: Iterable[str]) -> None:
        self.where = where
        if not isinstance(values, dict):
            self.fail("expected a table of keys and values")
        known = list(keys)
        self._values: dict[str, Any] = {}
        for key, value in values.items():
            if key.lower() not in known:
                hint = f"{suggest(key, known)}The keys are {', '.join(known)}."
                self.fail(f"unknown key {key!r}", hint)
            if key.lower() in self._values:
                self.fail(f"the key {key!r} is given twice")
            self._values[key.lower()] = value

    def fail(self, problem: str, hint: str = "Correct the file.") -> NoReturn:
        raise InputError(f"{self.where}: {problem}", hint)

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def text(self, key: str, default: str | None = None) -> str:
        value = self._values.get(key, default)
        if value is None:
            self.fail(f"`{key}` is missing")
        return self._text(key, value, "text in quotes")

    def texts(self, key: str) -> tuple[str, ...]:
        values = self._values.get(key, [])
        wanted = 'a list of texts, such as ["a", "b"]'
        if not isinstance(values, list):
            self.fail(f"`{key}` must be {wanted}")
        return tuple(self._text(key, value, wanted) for value in values)

    def integers(self, key: str) -> tuple[int, ...]:
        values = self._values.get(key, [])
        if not isinstance(values, list) or any(type(value) is not int for value in values):
            self.fail(f"`{key}` must be a list of whole numbers, such as [0, 100], with no quotes")
        return tuple(values)

    def flag(self, key: str) -> bool | None:
        value = self._values.get(key)
        if value is not None and not isinstance(value, bool):
            self.fail(f"`{key}` must be true or false")
        return value

    def seconds(self, key: str) -> float | None:
        value = self._values.get(key)
        if value is None:
            return None
        if type(value) not in (int, float) or not 0 < value < _MAX_SECONDS:
            self.fail(f"`{key}` must be a number of seconds above 0 and below 1e12, with no quotes")
        return float(value)

    def variables(self, key: str) -> Mapping[str, str]:
        values = self._values.get(key, {})
        if not isinstance(values, dict):
            self.fail(f'`{key}` must be a table, such as {{ NAME = "value" }}')
        for name in values:
            if not name or "=" in name or "\0" in name:
                self.fail(f"{name!r} in `{key}` is no name for a variable")
        variables = {}
        for name, value in values.items():
            # .NET reads numbers as hexadecimal, so only those that mean the same may go unquoted.
            if isinstance(value, int) and 0 <= value <= 9:
                value = str(int(value))
            variables[name] = self._text(f"{key}.{name}", value, "text in quotes")
        return variables

    def section(self, key: str, keys: Iterable[str]) -> Section:
        return Section(self._values.get(key, {}), f"{self.where}, [{key}]", keys)

    def sections(self, key: str, keys: Iterable[str]) -> list[Section]:
        values = self._values.get(key, [])
        if not isinstance(values, list):
            self.fail(f"write [[{key}]], with two brackets, above each entry")
        known = list(keys)
        return [
            Section(value, f"{self.where}, {key} {number}", known)
            for number, value in enumerate(values, 1)
        ]

    def _text(self, key: str, value: object, wanted: str) -> str:
        if not isinstance(value, str) or "\0" in value:
            self.fail(f"`{key}` must be {wanted}, not {reprlib.repr(value)}")
        return value
