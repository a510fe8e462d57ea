"""One of the partitions into which a replay or a diff is divided, for a machine of its own."""

import bisect
import hashlib
import itertools
import zlib
from array import array
from collections.abc import Callable, Sequence
from pathlib import Path

import attrs

from spmi.engines.replay_types import ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.mch.names import unnumbered, without_parameters
from spmi.support.console import some
from spmi.support.errors import InputError, SpmiError
from spmi.support.records import digest

_MISSING_SHOWN = 1000


@attrs.frozen
class Partition:
    index: int
    count: int

    def run_of(self, collection: CollectionFile, numbers: Sequence[int]) -> Sequence[int]:
        return runs(collection, numbers, self.count)[self.index]

    def families_of(
        self, collection: CollectionFile, numbers: Sequence[int], respelt: Callable[[str], str]
    ) -> list[int]:
        """Contexts of two recordings that may be partners are in the same partition."""
        return [
            info.number
            for info in collection.describe(numbers)
            if zlib.crc32(_family(respelt(info.name or ""))) % self.count == self.index
        ]


def runs(collection: CollectionFile, numbers: Sequence[int], count: int) -> list[Sequence[int]]:
    """Of neighbours, as those borrow from one another. Their bytes tell how long they take."""
    ends = array("q", itertools.accumulate(map(collection.size_of, numbers)))
    total = ends[-1] if ends else 0
    edges = [bisect.bisect_right(ends, total * edge // count) for edge in range(count + 1)]
    return [numbers[start:end] for start, end in itertools.pairwise(edges)]


def _family(name: str) -> bytes:
    return without_parameters(unnumbered(name)).encode()


@attrs.frozen(kw_only=True)
class PartitionId:
    """How a report says which partition it is of."""

    work: str  # the same for all partitions of one replay or diff, on whatever machine
    partition: Partition

    @classmethod
    def of(cls, partition: Partition, *facts: object) -> "PartitionId":
        return cls(work=digest(facts)[:16], partition=partition)


def deciding_facts(
    collection: CollectionFile, numbers: Sequence[int], setup: ReplaySetup
) -> object:
    """All that decides the compilations of a replay, and no path."""
    chosen = hashlib.sha256(array("q", numbers)).hexdigest()
    return [collection.stated_sha256, chosen, setup.key]


def in_order(reports: Sequence[tuple[PartitionId, Path]]) -> list[Path]:
    """The files of the partitions of one piece of work. Raises unless each is there once."""
    first, first_path = reports[0]
    by_index: dict[int, Path] = {}
    for own, path in reports:
        if (own.work, own.partition.count) != (first.work, first.partition.count):
            raise InputError(
                f"{first_path} and {path} are partitions of different work",
                "All need the same collections, JITs, flags and -partition_count.",
            )
        index = own.partition.index
        if index in by_index:
            problem = f"partition {index} is doubled: {by_index[index]} and {path}"
            raise InputError(problem, "Name each once.")
        by_index[index] = path
    total = first.partition.count
    absent = (str(index) for index in range(total) if index not in by_index)
    if missing := list(itertools.islice(absent, _MISSING_SHOWN)):
        raise SpmiError(
            f"of the {total:,} partitions, the report of {some(missing)} is missing",
            f"Run each, as with -partition_index {missing[0]}, and name its report too.",
        )
    return [by_index[index] for index in range(total)]
