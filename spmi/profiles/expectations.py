"""Checks profiles against the expected-profile JSON of Datadog's prof-correctness."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import attrs

from spmi.profiles.pprof import Stack
from spmi.profiles.pprof_file import read_pprof
from spmi.support.errors import InputError, suggest
from spmi.support.userfiles import read_text

_USUAL_NAMES = r"(?!.*\.json$)^(profile|.*pprof)"
_KEYS: dict[str, dict[str, type]] = {
    "file": {
        "stacks": list,
        "test_name": str,
        "note": str,
        "scale_by_duration": bool,
        "pprof-regex": str,
        "allow_first_profile_failure": bool,
    },
    "group": {
        "profile-type": str,
        "stack-content": list,
        "pprof-regex": str,
        "error-margin": int,
        "value-matching-sum": int,
    },
    "stack": {
        "regular_expression": str,
        "value": int,
        "percent": int,
        "error_margin": int,
        "labels": list,
    },
    "label": {"key": str, "values": list, "values_regex": str},
}
_ALIASES = {"process.pid": "process_id", "process.id": "process_id", "service.name": "service"}
_SPACED = re.compile(r"thread\.(id|name)|(trace|span|local[._]root[._]span)[._]id")

Table = dict[str, Any]


class Finding(NamedTuple):
    file: str
    passed: bool
    message: str


@attrs.frozen
class Expected:
    path: Path
    top: Table

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            top = _table(json.loads(read_text(path)), "file", "stacks")
            top["stacks"] = [_group(group) for group in top["stacks"]]
            if not (top["stacks"] or top.get("note")):
                raise ValueError("`stacks` is empty, and no `note` says why")
        except (ValueError, re.error, RecursionError, OverflowError) as error:
            problem = f"{path} is not a valid expectation: {error}"
            raise InputError(problem, "Correct the file.") from None
        return cls(path, top)

    def check(self, places: Sequence[Path]) -> Iterator[Finding]:
        """Each file is checked alone. One that is named outright needs no particular name."""
        for group in self.top["stacks"]:
            pattern = group.get("pprof-regex") or self.top.get("pprof-regex") or _USUAL_NAMES
            files = list(_files(places, pattern))
            if not files:
                yield Finding(str(places[0]), False, f"no file's name matches {pattern}")
            for number, file in enumerate(files):
                forgiven = number == 0 and self.top.get("allow_first_profile_failure", False)
                for passed, message in self._check_group(group, file):
                    if forgiven and not passed:
                        passed, message = True, f"{message} (forgiven)"
                    yield Finding(str(file), passed, message)

    def _check_group(self, group: Table, file: Path) -> Iterator[tuple[bool, str]]:
        profile = read_pprof(file)
        names = [name for name, _ in profile.types]
        kind = group["profile-type"]
        if kind not in names:
            raise InputError(f"{file} has no sample type {kind!r}", f"It has {', '.join(names)}.")
        column = names.index(kind)
        samples = [
            (";".join(stack.names()), stack, values[column])
            for stack, values in profile.samples.items()
        ]
        total = sum(value for _, _, value in samples)
        together = 0
        scale: float = 1
        if self.top.get("scale_by_duration") and profile.duration:
            scale = profile.duration / 1e9
        group_margin = group.get("error-margin", 0)
        for item in group["stack-content"]:
            pattern = item["regular_expression"]
            margin = item.get("error_margin", group_margin)
            found = 0
            for text, stack, value in samples:
                if re.search(pattern, text) and all(_has(stack, label) for label in item["labels"]):
                    found += value
            together += found
            if "value" in item:
                yield _near(f"{kind} of {pattern}", found, item["value"] * scale, margin)
            if "percent" in item:
                share = found * 100 // total if total else 0
                passed = abs(share - item["percent"]) <= margin
                yield (
                    passed,
                    f"{kind} of {pattern}: {share}%, expected {item['percent']}% ± {margin}",
                )
        if "value-matching-sum" in group:
            expected = group["value-matching-sum"] * scale
            yield _near(f"{kind} in sum", together, expected, group_margin)


def _files(places: Sequence[Path], pattern: str) -> Iterator[Path]:
    for place in places:
        if place.is_dir():
            paths = sorted(place.rglob("*"))
            yield from (path for path in paths if path.is_file() and re.search(pattern, path.name))
        else:
            yield place


def _near(what: str, found: int, expected: float, margin: int) -> tuple[bool, str]:
    passed = abs(found - expected) * 100 <= margin * abs(expected)
    return passed, f"{what}: {found:,}, expected {expected:,.0f} ± {margin}%"


def _label_key(key: str) -> str:
    return re.sub("[._]", " ", key) if _SPACED.fullmatch(key) else _ALIASES.get(key, key)


def _has(stack: Stack, wanted: Table) -> bool:
    key = _label_key(wanted["key"])
    values = sorted(
        label.text or str(label.number) for label in stack.labels if _label_key(label.key) == key
    )
    if wanted.get("values_regex"):
        return bool(values) and all(re.search(wanted["values_regex"], value) for value in values)
    return bool(values) and values == sorted(map(str, wanted["values"]))


def _table(value: object, kind: str, *required: str) -> Table:
    """Unknown keys are comments, unless they look like an absent key, whose check would be lost."""
    if not isinstance(value, dict):
        raise ValueError(f"a {kind} must be an object")
    table = {key.lower(): _whole(item) for key, item in value.items() if item is not None}
    keys = _KEYS[kind]
    for key, item in table.items():
        if key not in keys and (close := suggest(key, keys)):
            is_spare = close == suggest(key, keys.keys() & table.keys())
            if not is_spare:
                raise ValueError(f"unknown key {key!r}. {close}".strip())
        if key in keys and type(item) is not keys[key]:
            raise ValueError(f"`{key}` must be of the type {keys[key].__name__}")
        if key in keys and keys[key] is int and item.bit_length() > 64:
            raise ValueError(f"`{key}` is too large")
        if key in keys and key.endswith(("regex", "expression")):
            re.compile(item)
    for key in required:
        if key not in table:
            raise ValueError(f"a {kind} needs `{key}`")
    return table


def _whole(item: Any) -> Any:
    """JSON has one kind of number, so 50.0 is 50."""
    return int(item) if isinstance(item, float) and item.is_integer() else item


def _group(value: object) -> Table:
    group = _table(value, "group", "profile-type", "stack-content")
    items = [_table(item, "stack", "regular_expression") for item in group["stack-content"]]
    if not items:
        raise ValueError("`stack-content` is empty")
    for item in items:
        if not ("value" in item or "percent" in item or "value-matching-sum" in group):
            raise ValueError(f"{item['regular_expression']} needs `value` or `percent`")
        item["labels"] = [_table(label, "label", "key") for label in item.get("labels", ())]
        for label in item["labels"]:
            if bool(label.get("values")) == bool(label.get("values_regex")):
                raise ValueError("a label needs one of `values` and `values_regex`")
    return group | {"stack-content": items}
