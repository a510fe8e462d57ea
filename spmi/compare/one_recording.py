"""The pairs of one recording, which is replayed on both sides."""

from collections.abc import Iterator, Sequence

import attrs

from spmi.compare.causes import jit_cause
from spmi.compare.marks import MarkLedger, depends_on_marks, may_set_marks
from spmi.compare.pairs import Pair
from spmi.compare.sides import Comparison, Side
from spmi.engines.replay_types import Compilation
from spmi.engines.replayer import Replayer
from spmi.replay.details import with_details
from spmi.support.console import count, progress


def replayed_pairs(
    replayer: Replayer, comparison: Comparison, ledger: MarkLedger | None = None
) -> Iterator[Pair]:
    """A `ledger` learns of all marks that bear on them. Without one, they have no marks."""
    side, partition = comparison.sides.base, comparison.partition
    numbers = partition.run_of(side.collection, side.numbers) if partition else side.numbers
    causes = [jit_cause(comparison)]
    needs_all_marks = partition is not None  # another may have the context that depends on them
    replayed = _replay(replayer, comparison, numbers, marks=ledger is not None)
    if comparison.details:
        replayed = with_details(replayed, side.collection, comparison.details)
    for base, diff in replayed:
        pair = Pair.of(base, diff)
        if pair.kind == "changed":
            pair = pair._replace(is_proven=True, causes=causes)
        if ledger:
            ledger.note(base.marks, diff.marks)
            needs_all_marks = needs_all_marks or depends_on_marks(pair)
        yield pair
    if ledger and needs_all_marks:
        markers = _unselected_markers(side)
        markers = markers[partition.index :: partition.count] if partition else markers
        for base, diff in _replay(replayer, comparison, markers, marks=True):
            ledger.note(base.marks, diff.marks)


def _replay(
    replayer: Replayer, comparison: Comparison, numbers: Sequence[int], *, marks: bool
) -> Iterator[tuple[Compilation, Compilation]]:
    collection = comparison.sides.base.collection
    base = attrs.evolve(comparison.setups.base, marks=marks)
    base = attrs.evolve(base, is_kept=not base.meter)  # a cost must be measured beside the other
    diff = attrs.evolve(comparison.setups.diff, marks=marks)
    diffs = size = 0
    with progress(collection.name, len(numbers), " contexts") as advance:
        for before, after in (
            replayer.replay_pair(collection, numbers, base, diff) if numbers else ()
        ):
            if before.code_digest != after.code_digest and Pair.of(before, after).kind == "changed":
                diffs, size = diffs + 1, size + after.code_bytes - before.code_bytes
                advance.note(f"{count(diffs, 'diff')}, {size:+,} bytes")
            advance(1)
            yield before, after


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
