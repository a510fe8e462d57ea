"""Gives changes the heat of their instructions, and says whether the changed ones are hot."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import attrs

from spmi.compare.changes import Change
from spmi.compare.heat import SidesHeat
from spmi.compare.sides import Comparison
from spmi.engines.replayer import LocalReplayer
from spmi.listing.heat import heat_by_line, sampled_instructions, samples_in_changed_blocks

_FEWEST_SAMPLES = 20  # with fewer, a path with none may still take a seventh of the time
_HOT_SHARE, _COLD_SHARE = 0.5, 0.05


def with_line_heat(
    replayer: LocalReplayer, comparison: Comparison, heat: SidesHeat, changes: Sequence[Change]
) -> Iterator[Change]:
    """They have listings. One recording's samples go to the side that gives its code again."""
    sampled = [heat.sides.base] * 2 if comparison.is_one_recording else list(heat.sides)
    numbers = [each.context for each in changes], [each.diff_context for each in changes]
    before, after = (
        sampled_instructions(replayer, side.collection, own.of_contexts(wanted), side.setup)
        if own
        else {}
        for side, own, wanted in zip(comparison.sides, sampled, numbers, strict=True)
    )
    for change in changes:
        base = heat_by_line(change.listings.base, before.get(change.context, ()))
        diff = heat_by_line(change.listings.diff, after.get(change.diff_context, ()))
        is_placed = bool(base) and comparison.is_one_recording
        yield attrs.evolve(change, base_heat=base, diff_heat=() if is_placed else diff)


def with_changed_samples(changes: Iterable[Change]) -> Iterator[Change]:
    """Apart from the rest, as a Helix work item cannot align listings."""
    for change in changes:
        if any(change.line_heat):
            samples = samples_in_changed_blocks(change.aligned(), change.line_heat)
            change = attrs.evolve(change, changed_samples=samples)
        yield change


def changed_path(change: Change) -> Literal["hot", "warm", "cold"] | None:
    """None where there are too few samples to tell."""
    if change.changed_samples is None or change.placed_samples < _FEWEST_SAMPLES:
        return None
    share = change.changed_samples / change.placed_samples
    if share >= _HOT_SHARE:
        return "hot"
    return "cold" if share < _COLD_SHARE else "warm"
