"""The samples that two sides' collections carry, for each pair and for each method."""

import functools
import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import attrs

from spmi.compare.pairs import Identity, Pair
from spmi.compare.sides import Comparison
from spmi.compare.times import BenchmarkTime, CodeStatus, MethodTime, SideTime, Times
from spmi.listing.heat import samples_in
from spmi.mch.collection import CollectionFile
from spmi.mch.heat import Heat, Offsets, unpacked
from spmi.support.both import Both

METHODS_KEPT = 20_000
_MILLISECOND = 1000  # in microseconds


class _MethodName(NamedTuple):
    assembly: str | None
    recorded: str | None
    shown: str


class Weight(NamedTuple):
    """Of one pair."""

    samples: int = 0  # of both sides
    cpu_ms: Sequence[float | None] | None = None  # the base's and the diff's


Weigh = Callable[[Pair], Weight]


@attrs.frozen(slots=False)
class CollectionHeat:
    collection: CollectionFile
    heat: Heat

    @classmethod
    def of(cls, collection: CollectionFile) -> Self | None:
        heat = collection.manifest.heat if collection.manifest else None
        return cls(collection, heat) if heat else None

    @functools.cached_property
    def offsets(self) -> Mapping[int, Offsets]:
        return self.heat.by_context(self.collection.numbers)

    @functools.cached_property
    def _times(self) -> Mapping[int, int]:
        return {number: sum(times.values()) for number, times in self.offsets.items()}

    def milliseconds(self, number: int) -> float:
        return self._times.get(number, 0) / _MILLISECOND

    def samples(self, number: int) -> int:
        return samples_in(self._times.get(number, 0), self.heat.period)

    def of_contexts(self, numbers: Iterable[int]) -> dict[int, Offsets]:
        return {number: self.offsets[number] for number in numbers if number in self.offsets}

    @property
    def side_time(self) -> SideTime:
        heat = self.heat
        return SideTime(
            period=heat.period / _MILLISECOND,
            total=(sum(self._times.values()) + sum(heat.outside.values())) / _MILLISECOND,
            outside={place: time / _MILLISECOND for place, time in heat.outside.items()},
            has_fixed_duration=heat.has_fixed_duration,
            gaps=heat.gaps,
        )

    def contexts_of_sampled_methods(self) -> set[int]:
        sampled = sorted(self.offsets)
        methods = {(info.assembly, info.name) for info in self.collection.describe(sampled)}
        infos = self.collection.describe()
        return {info.number for info in infos if (info.assembly, info.name) in methods}


@attrs.define
class SidesHeat:
    """It sees the pairs go by, and so learns which method of the base is which of the diff."""

    sides: Both[CollectionHeat | None]
    shows_values: bool
    _pairs: list[Pair] = attrs.Factory(list)  # those of methods that have samples

    @classmethod
    def of(cls, comparison: Comparison, *, shows_values: bool) -> Self | None:
        base, diff = (side.collection for side in comparison.sides)
        second = None if comparison.is_one_recording else CollectionHeat.of(diff)
        sides = Both(CollectionHeat.of(base), second)
        return cls(sides, shows_values) if any(sides) else None

    def weigh(self, pair: Pair) -> Weight:
        sides = list(zip(self.sides, _numbers(pair), strict=True))
        return Weight(
            samples=sum(side.samples(number) for side, number in sides if side),
            cpu_ms=[side.milliseconds(number) if side else None for side, number in sides],
        )

    def watch(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Passes them on. Finding the sampled methods reads every context's name."""
        if not (all(self.sides) or any(side.heat.benchmarks for side in self.sides if side)):
            yield from pairs  # nothing would ask for them
            return
        before, after = (side.contexts_of_sampled_methods() if side else () for side in self.sides)
        for pair in pairs:
            numbers = _numbers(pair)
            if numbers.base in before or numbers.diff in after:
                self._pairs.append(pair)
            yield pair

    def times(self) -> Times:
        """Once all pairs have gone by."""
        base, diff = (side.side_time if side else None for side in self.sides)
        methods = hottest(self._method_times()) if base and diff else []
        return Times(base=base, diff=diff, methods=methods, benchmarks=list(self._benchmarks()))

    def _benchmarks(self) -> Iterator[BenchmarkTime]:
        cases = self.sides.map(lambda side: side.heat.benchmarks if side else {})
        changed = [pair for pair in self._pairs if pair.kind == "changed" or pair.is_proven]
        positions = Both(
            {pair.base.number: at for at, pair in enumerate(changed) if pair.base},
            {pair.diff.number: at for at, pair in enumerate(changed) if pair.diff},
        )
        for name in {**cases.base, **cases.diff}:
            times = [_milliseconds(own.get(name)) for own in cases]
            weights = [
                Counter({known[number]: time for number, time in own.items() if number in known})
                for known, own in zip(positions, times, strict=True)
            ]
            both = weights[0] + weights[1]
            most = max(sorted(both), key=both.__getitem__, default=None)
            yield BenchmarkTime(
                name=name,
                cpu_ms=[round(sum(side.values()), 3) for side in times],
                changed_ms=[round(side.total(), 3) for side in weights],
                hottest=None if most is None else self._name_of(changed[most]),
            )

    def _name_of(self, pair: Pair) -> str:
        base, diff = _numbers(pair)
        side, number = (
            (self.sides.base, base) if base and self.sides.base else (self.sides.diff, diff)
        )
        return self._names(side, [number])[number].shown

    def _method_times(self) -> Iterator[MethodTime]:
        for name, pairs in self._by_method():
            times = zip(*(self.weigh(pair).cpu_ms or () for pair in pairs), strict=True)
            cpu_ms = [round(sum(filter(None, side)), 3) for side in times]
            yield MethodTime(name=name.shown, cpu_ms=cpu_ms, code=_code_of(pairs))

    def _by_method(self) -> Iterator[tuple[_MethodName, list[Pair]]]:
        """A lambda can have another number in the diff, and a new one its old number."""
        numbers = list(map(_numbers, self._pairs))
        before = self._names(self.sides.base, (each.base for each in numbers))
        after = self._names(self.sides.diff, (each.diff for each in numbers))
        in_diff = {before[base]: after[diff] for base, diff in numbers if base and diff}
        groups = defaultdict(list)
        for pair, (base, diff) in zip(self._pairs, numbers, strict=True):
            name = after[diff] if diff else in_diff.get(before[base], before[base])
            is_removed = pair.lacks == "method" and not diff
            groups[name, is_removed].append(pair)
        return ((name, pairs) for (name, _), pairs in groups.items())

    def _names(self, side: CollectionHeat | None, numbers: Iterable[int]) -> dict[int, _MethodName]:
        infos = side.collection.describe(sorted(set(numbers) - {0})) if side else ()
        return {
            info.number: _MethodName(
                info.assembly, info.name, Identity.of(info, shows_values=self.shows_values).name
            )
            for info in infos
        }


def _milliseconds(packed: str | None) -> dict[int, float]:
    contexts = unpacked(packed) if packed else {}
    return {number: sum(times.values()) / _MILLISECOND for number, times in contexts.items()}


def _numbers(pair: Pair) -> Both[int]:
    """Zero for a side that is absent."""
    return Both(pair.base.number if pair.base else 0, pair.diff.number if pair.diff else 0)


def hottest(methods: Iterable[MethodTime]) -> list[MethodTime]:
    return heapq.nsmallest(
        METHODS_KEPT, methods, lambda each: (-sum(each.cpu_ms), each.name, each.code)
    )


def _code_of(pairs: Sequence[Pair]) -> CodeStatus:
    if all(pair.kind == "unpaired" and pair.lacks == "method" for pair in pairs):
        return "removed" if pairs[0].base else "added"
    return "changed" if any(pair.kind == "changed" for pair in pairs) else "same"
