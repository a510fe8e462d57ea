"""A partition's report carries its pairs, and `summarize` counts those as one machine would."""

import base64
import itertools
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from spmi.compare import rank, verdict
from spmi.compare.changes import Change, Ranking
from spmi.compare.heat import Weight, hottest
from spmi.compare.hot_paths import with_changed_samples
from spmi.compare.marks import MarkLedger, depends_on_marks
from spmi.compare.model import CollectionReport, Pairing, Report, StoredPairs
from spmi.compare.pairs import Cause, Identity, Pair, with_restless_set_aside
from spmi.compare.tally import Tally
from spmi.compare.times import BenchmarkTime, Times
from spmi.engines.replay_types import Compilation, Marks
from spmi.support.console import command_line, split_command

_PAIRS_IN_A_BLOCK = 4096
# What is stored of a compilation, before its marks. A change to this is a new format version.
_STORED = [
    "number",
    "status",
    "detail",
    "tier",
    "approximate",
    "code_bytes",
    "data_bytes",
    "gc_bytes",
    "metrics",
]


@attrs.define
class PairWriter:
    identify: Callable[[Sequence[int]], Mapping[int, Identity]]  # contexts of the base
    _blocks: list[str] = attrs.Factory(list)

    def keep(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Passes them on."""
        pairs = iter(pairs)
        while block := list(itertools.islice(pairs, _PAIRS_IN_A_BLOCK)):
            methods = self.identify([pair.context for pair in block if _may_be_named(pair)])
            rows = [_row(pair, methods) for pair in block]
            self._blocks.append(packed(rows))
            yield from block

    def finish(self, ledger: MarkLedger) -> StoredPairs:
        agreed, disputed = sorted(ledger.agreed), sorted(ledger.disputed)
        return StoredPairs(blocks=self._blocks, agreed_marks=agreed, disputed_marks=disputed)


def packed(rows: Sequence[Sequence[object]]) -> str:
    text = json.dumps(rows, separators=(",", ":"), default=dict)
    return base64.b64encode(zlib.compress(text.encode())).decode()


def unpacked(block: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(block)))


def _may_be_named(pair: Pair) -> bool:
    return pair.kind in ("changed", "missed", "unsure") or depends_on_marks(pair)


def _row(pair: Pair, methods: Mapping[int, Identity]) -> list[object]:
    def side(compilation: Compilation) -> list[object]:
        marks = compilation.marks._replace(set=()) if depends_on_marks(pair) else [True]
        return [*(getattr(compilation, name) for name in _STORED), marks]

    method = methods[pair.context] if _may_be_named(pair) else pair.method
    sides = [each and side(each) for each in (pair.base, pair.diff)]
    return [
        pair.kind,
        *sides,
        pair.il_changed,
        pair.is_proven,
        pair.lacks,
        method,
        pair.causes,
        pair.is_restless,
    ]


def _read(stored: StoredPairs) -> Iterator[Pair]:
    def side(values: Any) -> Compilation:
        *fields, marks = values
        return Compilation(**dict(zip(_STORED, fields, strict=True)), marks=Marks(*marks))

    for block in stored.blocks:
        for row in unpacked(block):
            kind, base, diff, il_changed, is_proven, lacks, method, causes, is_restless = row
            sides = base and side(base), diff and side(diff)
            causes = [Cause(*cause) for cause in causes]
            yield Pair(
                kind, *sides, il_changed, is_proven, lacks, Identity(*method), causes, is_restless
            )


def whole_report(parts: Sequence[Report], folder: Path) -> tuple[Report, list[Sequence[Change]]]:
    """`parts` are in order. Also returns each collection's changes whose listings go into files."""
    first = parts[0]
    assert first.part is not None
    rows = zip(*(part.collections for part in parts), strict=True)
    wholes = [_whole_collection(row, first.part.choice) for row in rows]
    shown = dict.fromkeys(name for part in parts for name in part.shown_metrics)
    collections = [collection for collection, _ in wholes]
    report = attrs.evolve(first, collections=collections, shown_metrics=list(shown), part=None)
    return _with_advice(report, parts, folder), [top for _, top in wholes]


def _whole_collection(
    parts: Sequence[CollectionReport], ranking: Ranking
) -> tuple[CollectionReport, Sequence[Change]]:
    stored = [part.pairs or StoredPairs() for part in parts]
    ledger = MarkLedger(
        agreed={mark for each in stored for mark in each.agreed_marks},
        disputed={mark for each in stored for mark in each.disputed_marks},
    )
    known = {change.context: change for part in parts for change in part.methods}
    weights = {n: Weight(each.samples or 0, each.cpu_ms) for n, each in known.items()}

    def weigh(pair: Pair) -> Weight:
        return weights.get(pair.context, Weight())

    has_samples = any(change.samples is not None for change in known.values())
    tally = Tally(ranking, weigh if has_samples else None)
    pairs = ledger.decide(pair for each in stored for pair in _read(each))
    tally.add_all(with_restless_set_aside(pairs))
    failures = [failure for part in parts for failure in part.failures]
    about = attrs.evolve(
        parts[0],
        pairs=None,
        pairing=_whole_pairing([part.pairing for part in parts if part.pairing]),
        times=_whole_times([part.times for part in parts if part.times]),
        failures=sorted(failures, key=lambda failure: failure.context),
    )

    def explain(changes: Sequence[Change], with_listings: bool) -> Iterable[Change]:
        explained = (known[change.context] for change in changes)
        if with_listings:
            return with_changed_samples(explained)
        return map(rank.without_listings, explained)

    report = tally.report(about)
    chosen = rank.choose(ranking, report.methods, explain)
    placed = {(each.kind, each.subject): each for part in parts for each in part.causes}
    causes = [
        each.described_as(placed.get((each.kind, each.subject), each)) for each in report.causes
    ]
    return attrs.evolve(report, methods=chosen.changes, causes=causes), chosen.top


def _whole_times(parts: Sequence[Times]) -> Times | None:
    """Each has the totals of the whole, and all tiers of its own methods."""
    methods = hottest(method for part in parts for method in part.methods)
    if not parts:
        return None
    benchmarks = map(_whole_benchmark, zip(*(part.benchmarks for part in parts), strict=True))
    return attrs.evolve(parts[0], methods=methods, benchmarks=list(benchmarks))


def _whole_benchmark(parts: Sequence[BenchmarkTime]) -> BenchmarkTime:
    """Its hottest change is that of the partition with most of its changed code."""
    sides = zip(*(part.changed_ms for part in parts), strict=True)
    most = max(parts, key=lambda part: sum(part.changed_ms))
    return attrs.evolve(most, changed_ms=[round(sum(side), 3) for side in sides])


def _whole_pairing(parts: Sequence[Pairing]) -> Pairing | None:
    if not parts:
        return None
    not_run = set.intersection(*(set(part.edited_not_run) for part in parts))
    return attrs.evolve(
        parts[0],
        is_tiered=any(part.is_tiered for part in parts),
        edited_not_run=sorted(not_run),
        proven=sum(part.proven for part in parts),
    )


def _with_advice(report: Report, parts: Sequence[Report], folder: Path) -> Report:
    """That of the partition whose doubts are closest to those of the whole."""

    def kinds(of: Report) -> set[str]:
        return verdict.curable_doubts(of) - {"partition"}

    if not kinds(report):
        return attrs.evolve(report, remedy="", advice=())
    part = min(parts, key=lambda each: len(kinds(each) ^ kinds(report))).part
    assert part is not None

    def moved(text: str) -> str:
        return text.replace(part.folder + os.sep, str(folder) + os.sep)

    advice = [command_line(*map(moved, split_command(command))) for command in part.advice]
    return attrs.evolve(report, remedy=moved(part.remedy), advice=advice)
