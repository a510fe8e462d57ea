"""The one model of stacks, which is pprof's, and its merge."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.support.errors import InputError

ValueType = tuple[str, str]  # a name and a unit
SAMPLE_COUNTS = ("samples", "count")
CPU_TIME = ("cpu", "nanoseconds")
_NANOSECONDS = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}
_USUAL_PERIOD = 10**7  # in nanoseconds


class Function(NamedTuple):
    name: str
    system_name: str = ""
    file: str = ""
    start_line: int = 0


class FrameLine(NamedTuple):
    function: Function
    line: int = 0
    column: int = 0


class Mapping(NamedTuple):
    start: int
    limit: int
    offset: int
    file: str
    build_id: str
    has: tuple[int, ...]  # functions, file names, line numbers, inlined frames


class Location(NamedTuple):
    lines: tuple[FrameLine, ...]  # the innermost inlined call first
    mapping: Mapping | None = None
    address: int = 0
    folded: int = 0


class Label(NamedTuple):
    key: str
    text: str = ""
    number: int = 0
    unit: str = ""


class Stack(NamedTuple):
    locations: tuple[Location, ...]  # the leaf first
    labels: tuple[Label, ...] = ()

    @classmethod
    def of(cls, names: Iterable[str], *labels: Label) -> Stack:
        return cls(tuple(Location((FrameLine(Function(name, name)),)) for name in names), labels)

    def names(self) -> list[str]:
        """The root first."""
        names = []
        for location in self.locations:
            names += [line.function.name for line in location.lines] or [f"{location.address:#x}"]
        return names[::-1]


@attrs.define(kw_only=True)
class Profile:
    types: Sequence[ValueType]
    samples: dict[Stack, list[int]] = attrs.Factory(dict)
    mappings: list[Mapping] = attrs.Factory(list)  # the first is the program's
    period_type: ValueType = ("", "")
    period: int = 0
    time: int = 0
    duration: int = 0
    comments: Sequence[str] = ()
    drop_frames: str = ""
    keep_frames: str = ""
    default_type: str = ""
    doc_url: str = ""

    def add(self, stack: Stack, values: Sequence[int]) -> None:
        sums = self.samples.setdefault(stack, [0] * len(self.types))
        for column, value in enumerate(values):
            sums[column] += value

    def folded(self, column: int) -> Counter[tuple[str, ...]]:
        totals: Counter[tuple[str, ...]] = Counter()
        for stack, values in self.samples.items():
            totals[tuple(stack.names())] += values[column]
        return +totals  # only those above zero

    def sample_counts(self) -> dict[Stack, int] | None:
        """Where it has only CPU time, that in periods. None if it has neither."""
        if SAMPLE_COUNTS in self.types:
            column = self.types.index(SAMPLE_COUNTS)
            return {stack: values[column] for stack, values in self.samples.items()}
        for column, (name, unit) in enumerate(self.types):
            if name == "cpu" and unit in _NANOSECONDS:
                times = {s: row[column] * _NANOSECONDS[unit] for s, row in self.samples.items()}
                stated = self.period * _NANOSECONDS.get(self.period_type[1], 0)
                # No stack's time may round to nothing.
                period = min([stated or _USUAL_PERIOD, *(t for t in times.values() if t > 0)])
                return {stack: round(time / period) for stack, time in times.items()}
        return None

    def functions(self) -> set[Function]:
        locations = (location for stack in self.samples for location in stack.locations)
        return {line.function for location in locations for line in location.lines}


def merge(profiles: Sequence[tuple[Path, Profile]]) -> Profile:
    """By pprof's rules, and never symbolizing: that loses the start lines which Go's PGO needs."""
    first_path, first = profiles[0]
    merged = attrs.evolve(first, samples={}, mappings=[], duration=0)
    mappings: dict[object, Mapping] = {}

    def canonical(mapping: Mapping) -> Mapping:
        pages = (mapping.limit - mapping.start + 4095) // 4096
        identity = pages, mapping.offset, mapping.build_id or mapping.file
        return mappings.setdefault(identity, mapping)

    def moved(location: Location) -> Location:
        if location.mapping is None:
            return location
        target = canonical(location.mapping)
        address = (location.address - location.mapping.start + target.start) % 2**64
        return location._replace(mapping=target, address=address)

    for path, profile in profiles:
        if (profile.types, profile.period_type) != (first.types, first.period_type):
            raise InputError(
                f"{first_path} measures {_kinds(first)}, but {path} measures {_kinds(profile)}",
                "Merge profiles of one kind.",
            )
        for mapping in profile.mappings:
            canonical(mapping)
        for stack, values in profile.samples.items():
            labels = sorted(stack.labels, key=lambda label: label.key)
            merged.add(Stack(tuple(map(moved, stack.locations)), tuple(labels)), values)
        merged.duration += profile.duration
        merged.period = max(merged.period, profile.period)
        merged.time = min(filter(None, (merged.time, profile.time)), default=0)
        merged.comments = list(dict.fromkeys([*merged.comments, *profile.comments]))
        merged.default_type = merged.default_type or profile.default_type
        merged.doc_url = merged.doc_url or profile.doc_url
    merged.samples = {stack: values for stack, values in merged.samples.items() if any(values)}
    program = list(mappings.values())[:1]
    used = (location.mapping for stack in merged.samples for location in stack.locations)
    merged.mappings = list(dict.fromkeys([*program, *filter(None, used)]))
    return merged


def _kinds(profile: Profile) -> str:
    return ", ".join(map("/".join, profile.types)) + f" by {'/'.join(profile.period_type)}"
