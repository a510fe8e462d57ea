"""Whether real runs of the two sides would generate the same code, as far as a report can tell."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import attrs

from spmi.compare.model import CollectionReport, Report, Totals
from spmi.engines.options import shapes_profiles
from spmi.support.console import count, percent, some

Outcome = Literal["same", "different", "inconclusive"]
DEFAULT_MAX_MISSED_PERCENT = 1.0
MISS_RATES = {"Overall": "contexts", "FullOpts": "optimized contexts"}  # a limit holds for each

# With no change, the diff and the control each stray from the base about as often as the other.
_TIMES_THE_CONTROL = 3
_FEW_METHODS = 10


class Doubt(NamedTuple):
    """Something that the comparison could not see."""

    kind: Literal[
        "option",
        "failure",
        "answers",
        "tiering",
        "names",
        "runs",
        "collections",
        "partition",
        "shares",
    ]
    reason: str


def outcome(report: Report) -> Outcome:
    if report.idle_options:  # then even a diff is not what a real run would give
        return "inconclusive"
    if any(map(_has_real_diffs, report.collections)):
        return "different"
    return "inconclusive" if doubts(report) else "same"


def _has_real_diffs(collection: CollectionReport) -> bool:
    diffs, pairing = collection.totals().diffs, collection.pairing
    if pairing is None or pairing.edits:
        return diffs > 0
    if not pairing.is_tiered:
        return diffs > 0 and (pairing.has_two_jits or pairing.has_two_builds)
    if pairing.noise is None or not pairing.has_two_jits:
        return False
    return diffs > _TIMES_THE_CONTROL * pairing.only_in_control + _FEW_METHODS


def doubts(report: Report) -> list[Doubt]:
    totals = report.totals()
    found = []
    if idle := report.idle_options:
        found.append(Doubt("option", f"No replay can show the effect of {some(idle)}."))
    if profiling := _profiling_options(report):
        reason = f"{some(profiling)} would change the profiles, and the recorded ones stay."
        found.append(Doubt("option", reason))
    if totals.failed:
        found.append(Doubt("failure", f"{count(totals.failed, 'context')} failed to compile."))
    found += (Doubt("answers", reason) for reason in _misses(report))
    found += _unsure(report)
    found += (Doubt("tiering", reason) for reason in _tiering(report))
    found += (Doubt("runs", reason) for reason in _runs(report))
    if report.unpaired_collections:
        found.append(
            Doubt("collections", f"Only one side has {some(report.unpaired_collections)}.")
        )
    if part := report.part:
        index, total = attrs.astuple(part.of.partition)
        found.append(Doubt("partition", f"This is only partition {index} of {total}."))
    if report.is_sum_of_shares:
        found.append(
            Doubt("shares", "An earlier spmi wrote these partitions, without their pairs.")
        )
    if not (totals.compared or found):
        found.append(Doubt("answers", "No context could be compared."))
    return found


def curable_doubts(report: Report) -> set[str]:
    """The kinds of those that new recordings can settle."""
    return {str(doubt.kind) for doubt in doubts(report)} - {"failure", "collections", "shares"}


def _profiling_options(report: Report) -> list[str]:
    sources = [source for collection in report.collections for source in collection.sources]
    if not any(source.may_have_profiles for source in sources):
        return []
    return list(filter(shapes_profiles, {**report.base.options, **report.diff.options}))


def _misses(report: Report) -> Iterator[str]:
    totals = report.totals()
    if one_sided := totals.missed - totals.missed_by_both:
        yield (
            f"{count(one_sided, 'context')} missed on one side only, so the two JITs did not "
            "behave alike there."
        )
    limit = report.max_missed_percent
    if limit is None:
        limit = DEFAULT_MAX_MISSED_PERCENT
    for group, noun in MISS_RATES.items():
        among = report.totals(group)
        share = percent(among.missed_by_both, among.contexts)
        if share > limit:
            yield f"Both sides missed {share:.2f}% of the {noun}, and {limit:g}% is allowed."
            return


def _unsure(report: Report) -> Iterator[Doubt]:
    def among(*, paired: bool) -> int:
        chosen = (each for each in report.collections if (each.pairing is not None) == paired)
        return Totals.of(collection.totals() for collection in chosen).unsure

    if unsure := among(paired=False):
        yield Doubt(
            "answers",
            f"{count(unsure, 'context')} compiled alike, but under recorded inlining marks that "
            "one side might not have set in a real run.",
        )
    if unsure := among(paired=True):
        yield Doubt(
            "names",
            f"{count(unsure, 'context')} compiled alike, but the recordings do not name all that "
            "the code refers to, or hold another JIT's inlining marks.",
        )


def _tiering(report: Report) -> Iterator[str]:
    for collection in report.collections:
        pairing, totals = collection.pairing, collection.totals()
        if pairing is None or not pairing.is_tiered:
            continue
        if not (totals.diffs or totals.unpaired):
            continue
        yield "Under tiering, timing alone can make two recordings differ."
        return


def _runs(report: Report) -> Iterator[str]:
    totals = report.totals()
    if alone := totals.only_in_base + totals.only_in_diff:
        yield f"{count(alone, 'context')} had no partner in the other recording."
    for collection in report.collections:
        is_untiered = collection.pairing and not collection.pairing.is_tiered
        if is_untiered and collection.totals().diffs and not _has_real_diffs(collection):
            yield (
                f"Both recordings of {collection.name} have the same build, JIT and settings, so "
                "the runs themselves differed, as in the value of a static field."
            )
    if totals.ambiguous:
        yield f"{count(totals.ambiguous, 'context')} had several possible partners, none equal."
    has_change = any(each.has_two_jits or each.has_two_builds for each in report.pairings)
    if totals.noisy and has_change:
        yield f"A change could hide in the {count(totals.noisy, 'context')} set aside as noise."
