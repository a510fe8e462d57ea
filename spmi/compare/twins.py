"""Finds the contexts of two recordings whose JIT got the same answers. They need no replay."""

import contextlib
import itertools
from array import array
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import attrs

from spmi.compare.builds import BuildChanges
from spmi.compare.pairs import Pair
from spmi.compare.sides import Comparison, Side
from spmi.compare.unmatched import SeenMethods, Unsettled
from spmi.engines.replay_types import Compilation
from spmi.engines.replayer import Replayer
from spmi.mch.names import unnumbered
from spmi.support.both import Both
from spmi.support.console import progress
from spmi.support.spool import grouped


class _Fingerprinted(NamedTuple):
    family: int  # a hash of the name by which its partner would be sought
    is_base: bool
    compilation: Compilation  # as it was recorded, with the fingerprint for a digest


@attrs.define
class Twins:
    """A method is settled only with all its tiers, variants and lambdas, or some could mispair."""

    replayer: Replayer
    comparison: Comparison
    builds: BuildChanges
    seen: SeenMethods
    _rebuilt: Both["array[int]"] = attrs.Factory(lambda: Both(array("q"), array("q")))
    _others: Both["array[int]"] = attrs.Factory(lambda: Both(array("q"), array("q")))

    def pairs(self) -> Iterator[Pair]:
        with contextlib.ExitStack() as stack:
            sides = (
                stack.enter_context(contextlib.closing(self._fingerprinted(side)))
                for side in self.comparison.sides
            )
            for family in grouped(itertools.chain.from_iterable(sides), lambda each: each.family):
                yield from self._settle(family)

    @property
    def unsettled(self) -> Both[Unsettled]:
        """Once the pairs have all come."""
        base, diff = map(Unsettled, self._rebuilt, (array("q", sorted(n)) for n in self._others))
        return Both(base, diff)

    def _fingerprinted(self, side: Side) -> Generator[_Fingerprinted, None, None]:
        is_base = side is self.comparison.sides.base
        collection, numbers = side.collection, self._numbers(side)
        rebuilt = self._rebuilt.base if is_base else self._rebuilt.diff
        if self.comparison.has_two_jits_or_options or not side.is_as_recorded:
            rebuilt.extend(numbers)
            return
        families, candidates = array("q"), array("q")
        for info in collection.describe(numbers):
            if self.builds.differs.get(info.assembly or ""):
                rebuilt.append(info.number)
                continue
            self.seen.note(side, info, (), self.builds)
            candidates.append(info.number)
            families.append(hash((info.assembly, unnumbered(info.name or ""))))
        setup = attrs.evolve(side.setup, fingerprints=True, borrow=False)
        with (
            contextlib.closing(self.replayer.replay(collection, candidates, setup)) as recorded,
            progress(collection.name, len(candidates), " contexts") as advance,
        ):
            for family, compilation in zip(families, recorded, strict=False):
                yield _Fingerprinted(family, is_base, compilation)
                advance(1)

    def _numbers(self, side: Side) -> Sequence[int]:
        if self.comparison.partition is None:
            return side.numbers
        respelt = self.builds.in_diff if side is self.comparison.sides.base else str
        return self.comparison.partition.families_of(side.collection, side.numbers, respelt)

    def _settle(self, family: list[_Fingerprinted]) -> Iterator[Pair]:
        family.sort(key=lambda each: each.compilation.code_digest)
        base = [each.compilation for each in family if each.is_base]
        diff = [each.compilation for each in family if not each.is_base]
        fingerprints = [each.code_digest for each in base]
        if all(fingerprints) and fingerprints == [each.code_digest for each in diff]:
            yield from (Pair("same", *both) for both in zip(base, diff, strict=True))
            return
        for others, compilations in zip(self._others, (base, diff), strict=True):
            others.extend(each.number for each in compilations)
