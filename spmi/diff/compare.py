"""Replays one recording on both sides."""

import contextlib
from collections.abc import Iterator, Sequence

import attrs

from spmi.diff.marks import MarkLedger, Waiting, can_depend_on_marks, may_set_marks
from spmi.diff.open_marks import pack_marks
from spmi.diff.sides import Pair, Side
from spmi.diff.tally import Comparison, are_alike
from spmi.engines.interface import Engine, Replayer
from spmi.engines.replay_types import Outcome
from spmi.support.console import progress
from spmi.support.spool import Spool


def compare(replayer: Replayer, pair: Pair, ranking: str | None = None) -> Comparison:
    """Takes the recorded answers at their word."""
    comparison = Comparison(pair, ranking)
    for base, diff in _replay(replayer, pair, pair.base.own_numbers):
        comparison.add(base, diff)
    return comparison


def compare_with_marks(
    engine: Engine, replayer: Replayer, pair: Pair, ranking: str | None
) -> Comparison:
    """Sets apart the contexts that may owe their likeness to a recorded inlining mark.

    A partition leaves that to the join, as the other partitions have a say in it.
    """
    if pair.has_one_jit or not engine.knows_marks:
        return attrs.evolve(compare(replayer, pair, ranking), marks_checked=pair.has_one_jit)
    comparison = Comparison(pair, ranking, marks_checked=True)
    ledger, partition = MarkLedger(), pair.base.partition
    with contextlib.closing(Spool[Waiting]()) as waiting:
        for base, diff in _replay(replayer, pair, pair.base.own_numbers, marks=True):
            ledger.note(base.marks, diff.marks)
            comparison.add(base, diff)
            if can_depend_on_marks(base.marks, diff.marks) and are_alike(base, diff):
                waiting.add(Waiting.of(base, diff))
        if len(waiting) or partition:
            markers = _unselected_markers(pair.base)
            markers = markers[partition.index :: partition.count] if partition else markers
            for base, diff in _replay(replayer, pair, markers, marks=True):
                ledger.note(base.marks, diff.marks)
        if partition:
            comparison.open_marks = pack_marks(ledger, waiting, pair.base.collection)
            return comparison
        comparison.take_back(ledger.unsure_among(waiting))
    return comparison


def _replay(
    replayer: Replayer, pair: Pair, numbers: Sequence[int], marks: bool = False
) -> Iterator[tuple[Outcome, Outcome]]:
    collection = pair.base.collection
    base = attrs.evolve(pair.base.setup, marks=marks, keeps_outcomes=True)
    diff = attrs.evolve(pair.diff.setup, marks=marks)
    with progress(collection.name, len(numbers), " contexts") as advance:
        for outcomes in replayer.replay_pair(collection, numbers, base, diff) if numbers else ():
            advance(1)
            yield outcomes


def _unselected_markers(side: Side) -> list[int]:
    """The selected contexts may have inherited marks from these."""
    if len(side.numbers) == len(side.collection):
        return []
    selected = set(side.numbers)
    return [
        context.number
        for context in side.collection.describe()
        if context.number not in selected and may_set_marks(context)
    ]
