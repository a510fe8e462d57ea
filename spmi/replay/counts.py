"""What the compilations of a replay add up to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import attrs

from spmi.engines.replay_types import Compilation, ReplaySetup
from spmi.engines.replayer import Replayer
from spmi.mch.collection import CollectionFile
from spmi.replay.details import with_details
from spmi.replay.failures import Failure, check_error_limit, failure
from spmi.replay.partition import PartitionId
from spmi.support import records
from spmi.support.console import progress


@attrs.define
class Counts:
    contexts: int = 0
    succeeded: int = 0
    identical: int | None = 0  # None where the engine keeps nothing to compare with
    approximate: int = 0
    missed: int = 0
    failed: int = 0

    @classmethod
    def of(cls, parts: Sequence["Counts"]) -> "Counts":
        columns = zip(*map(attrs.astuple, parts), strict=True)
        sums: list[Any] = [None if None in column else sum(column) for column in columns]
        return cls(*sums)

    def add(self, compilation: Compilation) -> None:
        self.contexts += 1
        self.missed += compilation.status == "missed"
        self.failed += compilation.status == "failed"
        if compilation.status == "succeeded":
            self.succeeded += 1
            self.approximate += compilation.approximate
            if compilation.identical is None or self.identical is None:
                self.identical = None
            else:
                self.identical += compilation.identical


@attrs.frozen(kw_only=True)
class ReplayPart:
    """The report of one partition of a replay."""

    FORMAT_VERSION: ClassVar[int] = 1
    FILE: ClassVar[str] = "replay_summary.json"

    of: PartitionId
    files: Sequence[str]
    counts: Sequence[Counts]  # for each of those
    missed_calls: Mapping[str, int]
    failures: Sequence[Failure]
    unread_options: Sequence[str]

    def to_json(self) -> str:
        return records.to_json(self, self.FORMAT_VERSION)


@attrs.define
class ReplayCounter:
    """What the replays of some collections add up to."""

    total: Counts = attrs.Factory(Counts)
    missed_calls: Counter[str] = attrs.Factory(Counter)

    def replay(
        self,
        replayer: Replayer,
        collection: CollectionFile,
        numbers: Sequence[int],
        setup: ReplaySetup,
        details: Path | None = None,
    ) -> tuple[Counts, list[Failure]]:
        """Returns this collection's own."""
        counts, failures = Counts(), []
        rows: Iterable[tuple[Compilation]] = zip(replayer.replay(collection, numbers, setup))
        with progress(collection.name, len(numbers), " contexts") as advance:
            for (compilation,) in with_details(rows, collection, details) if details else rows:
                advance(1)
                counts.add(compilation)
                if compilation.status == "missed":
                    self.missed_calls[compilation.detail] += 1
                elif compilation.status == "failed":
                    failures.append(failure(collection, compilation, setup))
                    check_error_limit(failures, setup)
        self.total = Counts.of([self.total, counts])
        return counts, failures
