"""Adding PGO profiles, trimming them, and telling whether two mean something different."""

import itertools
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from spmi.profiles.packed import MAX_BYTES
from spmi.profiles.pgo_text import MethodProfile, SchemaEntry
from spmi.profiles.shifts import Measured, shift
from spmi.support.console import log

# Each 32-bit counter and its 64-bit form: edges, blocks, and the counters in front of tables.
_WIDE = {385: 386, 65: 66, 177: 130, 561: 514}
_NARROW = {wide: narrow for narrow, wide in _WIDE.items()}
_FLOW = (385, 65)
_TABLES = (195, 196, 578)
_NUMBER_OF_RUNS = 320  # the runtime misreads the counts of a method that has this
_EMPTY_SLOTS = frozenset({"TypeHandle: NULL", "MethodHandle: NULL", 0})
_SLOTS = 32  # in a table of the runtime's
_MOST_TABLE_BYTES = MAX_BYTES // 4  # so that the merged file can be read again
_PLACE = operator.attrgetter("kind", "offset", "other")

_Key = tuple[int, int, int]


def _narrow_kind(record: SchemaEntry) -> int:
    return _NARROW.get(record.kind, record.kind)


def _key(record: SchemaEntry) -> _Key:
    return _narrow_kind(record), record.offset, record.other


def _flow(method: MethodProfile) -> dict[_Key, int]:
    counters = (record for record in method.records if _narrow_kind(record) in _FLOW)
    return {_key(record): int(record.values[0]) for record in counters if record.values}


def merge(profiles: Iterable[Sequence[MethodProfile]]) -> list[MethodProfile]:
    merged: dict[object, MethodProfile] = {}
    for method in itertools.chain.from_iterable(profiles):
        records = [record for record in method.records if record.kind != _NUMBER_OF_RUNS]
        method = method._replace(records=records)
        merged[method.key] = _add(merged[method.key], method) if method.key in merged else method
    methods = list(merged.values())
    tables = (each for method in methods for each in method.records if each.kind in _TABLES)
    if sum(len(str(value)) for table in tables for value in table.values) <= _MOST_TABLE_BYTES:
        return methods
    return [each._replace(records=list(map(_thinned, each.records))) for each in methods]


def _thinned(record: SchemaEntry) -> SchemaEntry:
    """A table as long as one run's, in which each target has the share that it had."""
    if record.kind not in _TABLES or len(record.values) <= _SLOTS:
        return record
    filled = sorted(itertools.filterfalse(_EMPTY_SLOTS.__contains__, record.values), key=str)
    if len(filled) > _SLOTS:
        filled = [filled[(2 * slot + 1) * len(filled) // (2 * _SLOTS)] for slot in range(_SLOTS)]
    return record._replace(values=filled or record.values[:1])


def _add(first: MethodProfile, second: MethodProfile) -> MethodProfile:
    if list(map(_PLACE, first.records)) == list(map(_PLACE, second.records)):  # as is usual
        records = list(map(_add_records, first.records, second.records))
        return first._replace(records=_of_one_width(records))
    if _flow(first).keys() != _flow(second).keys():
        # Edge probes make sense only as a complete set.
        log.warning(
            "%s was instrumented in two ways, so only its larger profile is kept", first.name
        )
        return max(first, second, key=lambda method: sum(_flow(method).values()))
    groups = _groups(first)
    for key, group in _groups(second).items():
        groups[key] = list(map(_add_records, groups[key], group)) if key in groups else group
    return first._replace(records=_of_one_width(list(itertools.chain(*groups.values()))))


def _of_one_width(records: list[SchemaEntry]) -> list[SchemaEntry]:
    """The JIT wants that for all of a method's counters of a kind."""
    wide = {_narrow_kind(record) for record in records if _needs_64_bits(record)}
    return [each._replace(kind=_WIDE[each.kind]) if each.kind in wide else each for each in records]


def _needs_64_bits(record: SchemaEntry) -> bool:
    overflows = record.kind in _WIDE and any(int(value) >= 2**32 for value in record.values)
    return overflows or record.kind in _NARROW


def _groups(method: MethodProfile) -> dict[object, list[SchemaEntry]]:
    """The JIT looks for a table directly after its counter, so they stay together."""
    groups: list[list[SchemaEntry]] = []
    for record in method.records:
        if record.kind in _TABLES and groups:
            groups[-1].append(record)
        else:
            groups.append([record])
    seen: Counter[object] = Counter()
    keyed: dict[object, list[SchemaEntry]] = {}
    for group in groups:
        shape = tuple(map(_key, group))
        seen[shape] += 1
        keyed[shape, seen[shape]] = group
    return keyed


def _add_records(first: SchemaEntry, second: SchemaEntry) -> SchemaEntry:
    if first.kind in _TABLES:
        return SchemaEntry(*_PLACE(first), [*first.values, *second.values])
    if _narrow_kind(first) not in _WIDE:
        return first
    pairs = itertools.zip_longest(first.values, second.values, fillvalue=0)
    sums = [int(left) + int(right) for left, right in pairs]
    kind = second.kind if second.kind in _NARROW else first.kind
    return SchemaEntry(kind, first.offset, first.other, sums)


def _samples(method: MethodProfile) -> dict[_Key, Counter[str]]:
    return {
        _key(record): Counter(
            _target(value) for value in record.values if value not in _EMPTY_SLOTS
        )
        for record in method.records
        if record.kind in _TABLES
    }


def _target(value: int | str) -> str:
    return str(value).removeprefix("TypeHandle: ").partition(", ")[0]


def trim(methods: Iterable[MethodProfile], least: int) -> list[MethodProfile]:
    """Whole methods only, as a missing edge can turn a branch round. Sampled targets keep one."""
    return [
        method
        for method in methods
        if sum(_flow(method).values()) >= least or any(_samples(method).values())
    ]


def changes(
    old: Sequence[MethodProfile], new: Sequence[MethodProfile]
) -> Iterator[tuple[str, str]]:
    """Each method whose profile now says something else. Raw counts differ in every run."""
    before = {method.key: method for method in old}
    after = {method.key: method for method in new}
    for key in sorted(before.keys() | after.keys()):
        if key not in before:
            yield after[key].name, "added"
        elif key not in after:
            yield before[key].name, "removed"
        else:
            was, now = (Measured(_flow(each), _samples(each)) for each in (before[key], after[key]))
            if what := shift(was, now):
                yield after[key].name, what
