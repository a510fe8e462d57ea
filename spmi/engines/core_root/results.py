"""Reads what one run of `superpmi` left behind. Columns move between versions, so go by name."""

import csv
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from spmi.engines.replay_types import ASSERTED, Compilation, Status

_STATUSES: Mapping[str, Status] = {"Success": "succeeded", "Miss": "missed", "Error": "failed"}
_NOT_METRICS = {"result", "instructions", "size", "context", "context size", "method full name"}
_ASSERT = re.compile(r"ISSUE: <ASSERT> #(\d+) (.*?) \((\d+)\) - Assertion failed '(.*?)' in '")
_MISS = re.compile(r"MISSING: Method context (\d+) failed to replay: (.*)")
# Current tools name the map that lacks the answer. Older ones print the C++ condition that failed.
_MISSED_MAP = re.compile(r'\(missing (?:key ".*?" in )?map (\w+)\)')
_MISSED_CONDITION = re.compile(r"\b(?!this\b)(\w+)(?:->|: | != nullptr)")
_UNREAD_NUMBER = re.compile(r"Can't convert int config value .*?key: (\w+), string value: ?(.*)")
_SUMMARY = re.compile(r"^Loaded (\d+)\s+Jitted", re.MULTILINE)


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


def compilation(number: int, status: Status, why: Mapping[tuple[int, Status], str]) -> Compilation:
    fallback = {"missed": "an unnamed call", "failed": "the JIT failed to compile it"}
    detail = why.get((number, status), fallback.get(status, ""))
    return Compilation(number, status, detail, identical=None)


def from_details(
    path: Path, why: Mapping[tuple[int, Status], str], sides: int
) -> Iterator[tuple[tuple[Compilation, ...], str]]:
    """Each context's compilations, and the name of its method if the JIT reports one.

    Raises KeyError or ValueError where the file lacks a column or is cut short.
    """
    for row in _rows(path):
        cells = {name.lower(): value for name, value in row.items()}
        compilations = []
        for prefix in ("Base ", "Diff ") if sides == 2 else ("",):
            own = {
                name.removeprefix(prefix): value
                for name, value in row.items()
                if name.startswith(prefix)
            }
            metrics = dict(_metrics(own))
            status = _STATUSES[cells[f"{prefix}result".lower()]]
            size = metrics.get("ActualCodeBytes") or cells.get(f"{prefix}size".lower(), 0)
            compilations.append(
                compilation(int(cells["context"]), status, why)._replace(
                    tier="MinOpts" if cells.get("minopts") == "True" else "FullOpts",
                    code_bytes=int(size),
                    code_digest=int(prefix == "Diff " and cells["has diff"] == "True"),
                    cost=int(cells.get(f"{prefix}instructions".lower(), 0)),
                    metrics=metrics,
                )
            )
        yield tuple(compilations), cells.get("method full name", "")


def code_sizes(path: Path) -> dict[int, int]:
    """From the file of -emitMethodStats."""
    return {int(row["METHOD_NUMBER"]): int(row["ASM_CODE_SIZE"]) for row in _rows(path)}


def numbers_in(path: Path) -> set[int]:
    return set(map(int, path.read_text(encoding="ascii").split())) if path.exists() else set()


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file)
        titles = next(rows, [])
        yield from (dict(zip(titles, row, strict=True)) for row in rows if row)


def _metrics(cells: Mapping[str, str]) -> Iterator[tuple[str, float]]:
    for name, text in cells.items():
        try:
            value = float(text)
        except ValueError:
            continue
        if name.lower() not in _NOT_METRICS and math.isfinite(value):
            yield name, value
