"""Reads what `superpmi` printed, and the files of versions that have no -details."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path

from spmi.engines.replay_types import ASSERTED, Status

Explanations = Mapping[tuple[int, Status], str]  # why a context missed or failed

_ASSERT = re.compile(r"ISSUE: <ASSERT> #(\d{1,18}) (.*?) \((\d+)\) - Assertion failed '(.*?)' in '")
_MISS = re.compile(r"MISSING: Method context (\d{1,18}) failed to replay: (.*)")
# Current tools name the map that lacks the answer. Older ones print the C++ condition that failed.
_MISSED_MAP = re.compile(r'\(missing (?:key ".*?" in )?map (\w+)\)')
_MISSED_CONDITION = re.compile(r"\b(?!this\b)(\w+)(?:->|: | != nullptr)")
_UNREAD_NUMBER = re.compile(r"Can't convert int config value .*?key: (\w+), string value: ?(.*)")
_SUMMARY = re.compile(r"^Loaded (\d{1,18})\s+Jitted", re.MULTILINE)


def explanations(printed: str) -> dict[tuple[int, Status], str]:
    """An assert's text leaves out its method, so that equal asserts can be grouped."""
    found: dict[tuple[int, Status], str] = {}
    for number, file, line, text in _ASSERT.findall(printed):
        name = re.split(r"[\\/]", file)[-1]
        found.setdefault((int(number), "failed"), f"{ASSERTED} at {name}:{line}: {text}")
    for number, text in _MISS.findall(printed):
        condition = text.partition("assertion")[2] or text
        call = _MISSED_MAP.search(text) or _MISSED_CONDITION.search(condition)
        found.setdefault((int(number), "missed"), call[1] if call else "an unnamed call")
    return found


def unread_number(printed: str) -> tuple[str, str] | None:
    """The first option that takes a number and got something else, with what it got."""
    match = _UNREAD_NUMBER.search(printed)
    return (match[1], match[2].strip()) if match else None


def loaded(printed: str) -> int | None:
    match = _SUMMARY.search(printed)
    return int(match[1]) if match else None


def detail_of(number: int, status: Status, why: Explanations) -> str:
    fallback = {"missed": "an unnamed call", "failed": "the JIT failed to compile it"}
    return why.get((number, status), fallback.get(status, ""))


def code_sizes(path: Path) -> dict[int, int]:
    """From the file of -emitMethodStats."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.DictReader(file, restval="")
        return {int(row["METHOD_NUMBER"]): int(row["ASM_CODE_SIZE"]) for row in rows}


def numbers_in(path: Path) -> set[int]:
    return set(map(int, path.read_text(encoding="ascii").split())) if path.exists() else set()
