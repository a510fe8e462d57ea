"""Joins the reports of a diff's partitions into the report that one machine would have written."""

import heapq
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs

from spmi.diff.describe import nonzero_metrics
from spmi.diff.heat import method_key
from spmi.diff.listing_files import ListingFiles
from spmi.diff.marks import MarkLedger
from spmi.diff.open_marks import waiting_blocks
from spmi.diff.recordings import NAMES_KEPT
from spmi.diff.remedy import curable_doubts
from spmi.diff.replay import commonest_first
from spmi.diff.report.model import (
    GROUPS,
    Choice,
    CollectionReport,
    Method,
    Metric,
    Pairing,
    Report,
    Totals,
    Unsure,
    add_fields,
)
from spmi.diff.tally import EXAMPLES_KEPT, Examples, set_apart
from spmi.diff.top_methods import Chooser
from spmi.support.console import command_line, split_command
from spmi.support.outputs import Outputs


def join(parts: Sequence[Report], outputs: Outputs) -> Report:
    """`parts` are in order. `outputs` get the listings."""
    first = parts[0]
    assert first.part is not None
    rows = zip(*(part.collections for part in parts), strict=True)
    files = ListingFiles(outputs, first.part.tag)
    for collection in first.collections:
        files.check(collection.name)
    collections = [_join_collection(row, first.part.choice, files) for row in rows]
    shown = dict.fromkeys(name for part in parts for name in part.shown_metrics)
    report = attrs.evolve(first, collections=collections, shown_metrics=list(shown), part=None)
    if report.samples is not None:
        hot = {method_key(each.name): each.samples for each in report.methods if each.samples}
        report = attrs.evolve(report, changed_samples=sum(hot.values()))
    return _with_remedy(report, parts, outputs.folder)


def _with_remedy(report: Report, parts: Sequence[Report], folder: Path) -> Report:
    """Takes the advice of the partition whose doubts are closest to those of the whole."""

    def kinds(of: Report) -> set[str]:
        return curable_doubts(of) - {"partition"}

    if not kinds(report):
        return attrs.evolve(report, remedy="", advice=())
    part = min(parts, key=lambda each: len(kinds(each) ^ kinds(report))).part
    assert part is not None

    def moved(text: str) -> str:
        return text.replace(part.folder + os.sep, str(folder) + os.sep)

    advice = [command_line(*map(moved, split_command(command))) for command in part.advice]
    return attrs.evolve(report, remedy=moved(part.remedy), advice=advice)


def _join_collection(
    parts: Sequence[CollectionReport], choice: Choice, files: ListingFiles
) -> CollectionReport:
    groups = {group: Totals.of(part.groups[group] for part in parts) for group in GROUPS}
    metrics: dict[str, Metric] = defaultdict(Metric)
    missed_calls: Counter[str] = Counter()
    for part in parts:
        missed_calls.update(part.missed_calls)
        for name, metric in part.metrics.items():
            add_fields(metrics[name], metric)
    unsure = _settle_marks(parts, groups, metrics)
    misses = [miss for part in parts for miss in part.misses]
    failures = [failure for part in parts for failure in part.failures]
    pairings = [part.pairing for part in parts if part.pairing]
    methods = [method for part in parts for method in part.methods]
    return attrs.evolve(
        parts[0],
        groups=groups,
        missed_calls=commonest_first(missed_calls),
        misses=sorted(misses, key=lambda miss: miss.context)[:EXAMPLES_KEPT],
        unsure=[Unsure(context=number, name=name) for number, name in unsure.first().items()],
        open_marks=None,
        pairing=_join_pairings(pairings) if pairings else None,
        failures=sorted(failures, key=lambda failure: failure.context),
        histogram=[sum(bars) for bars in zip(*(part.histogram for part in parts), strict=True)],
        methods=_choose(methods, choice, files, parts[0].name),
        metrics=nonzero_metrics(metrics),
    )


def _settle_marks(
    parts: Sequence[CollectionReport], groups: dict[str, Totals], metrics: dict[str, Metric]
) -> Examples:
    """Moves the unsure contexts out of the compared ones. Returns the first, with their names."""
    unsure, ledger = Examples(), MarkLedger()
    for part in parts:
        for each in part.unsure:
            unsure.add(each.context, each.name)
    open_marks = [part.open_marks for part in parts if part.open_marks]
    for marks in open_marks:
        ledger.agreed.update(marks.agreed)
        ledger.disputed.update(marks.disputed)
    for block in (block for marks in open_marks for block in waiting_blocks(marks)):
        for context in ledger.unsure_among(waiting for waiting, _ in block.values()):
            set_apart(context, groups, metrics)
            unsure.add(context.number, block[context.number][1])
    return unsure


def _choose(
    methods: Sequence[Method], choice: Choice, files: ListingFiles, collection: str
) -> list[Method]:
    samples = {method.context: method.samples for method in methods if method.samples}
    chooser = Chooser(choice, lambda: methods, samples)
    chosen = chooser.choose({each.context: each.counts for each in methods}, for_a_part=False)
    texts = {
        each.context: (each.base_listing or "", each.diff_listing or "") for each in chosen.top
    }
    files.write_listings(collection, texts)

    listed = {method.context for method in chosen.listed}
    explained = listed | {method.context for method in chooser.important if choice.count}

    def trimmed(method: Method) -> Method:
        if method.context not in listed:
            method = attrs.evolve(method, base_listing=None, diff_listing=None)
        if method.context not in explained:
            method = attrs.evolve(method, inlined=None, counts=None, why=())
        return method

    return [trimmed(method) for method in chosen.methods]


def _join_pairings(parts: Sequence[Pairing]) -> Pairing:
    def first_of(lists: Iterable[Sequence[str]]) -> list[str]:
        return heapq.nsmallest(NAMES_KEPT, {name for names in lists for name in names})

    noise = [part.noise for part in parts if part.noise is not None]
    return Pairing(
        added=first_of(part.added for part in parts),
        removed=first_of(part.removed for part in parts),
        edits=sum(part.edits for part in parts),
        is_tiered=any(part.is_tiered for part in parts),
        has_two_jits=parts[0].has_two_jits,
        has_two_builds=any(part.has_two_builds for part in parts),
        noise=sum(noise) if noise else None,
        only_in_control=sum(part.only_in_control for part in parts),
    )
