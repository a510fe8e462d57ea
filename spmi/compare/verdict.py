"""Whether real runs of the two sides would generate the same code, as far as a report can tell."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import attrs

from spmi.compare.model import CollectionReport, Report
from spmi.compare.pairs import BY_THE_CHANGE
from spmi.compare.totals import Totals
from spmi.engines.options import shapes_profiles
from spmi.support.console import count, percent, some

Outcome = Literal["same", "different", "inconclusive"]
DEFAULT_MAX_MISSED_PERCENT = 1.0
MISS_RATES = {"Overall": "contexts", "FullOpts": "optimized contexts"}  # a limit holds for each

_INCURABLE = {"failure", "collections", "shares", "unrecorded", "overridden"}


class Doubt(NamedTuple):
    """Something that the comparison could not see."""

    kind: Literal[
        "option",
        "failure",
        "answers",
        "tiering",
        "names",
        "runs",
        "precompiled",
        "unrecorded",
        "overridden",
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
    pairing = collection.pairing
    return (pairing.proven if pairing else collection.totals().diffs) > 0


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
    found += _unseen(report)
    if not any(map(_has_real_diffs, report.collections)):
        found += _of_the_runs(report)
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
    if not (
        totals.compared or totals.noisy or found or any(map(_has_real_diffs, report.collections))
    ):
        found.append(Doubt("answers", "No context could be compared."))
    return found


def curable_doubts(report: Report) -> set[str]:
    """The kinds of those that new recordings can settle."""
    return {str(doubt.kind) for doubt in doubts(report)} - _INCURABLE


def may_be_settled_by_a_control(report: Report) -> bool:
    kinds = {doubt.kind for doubt in doubts(report)}
    return outcome(report) == "inconclusive" and kinds <= {"runs", "tiering"}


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


def _unseen(report: Report) -> Iterator[Doubt]:
    if names := dict.fromkeys(name for each in report.pairings for name in each.precompiled):
        reason = f"The precompiled code of {some(names)} differs, and was not compared."
        yield Doubt("precompiled", reason)
    for base, diff, *_ in (each.sources for each in report.collections if each.sources[1:]):
        for side, own, other in (("base", base, diff), ("diff", diff, base)):
            for sentence in sorted({*own.overridden} - {*other.overridden}):
                yield Doubt("overridden", f"Only in the {side}, {sentence}.")
    sources = (source for collection in report.collections for source in collection.sources)
    for sentence in dict.fromkeys(each for source in sources for each in source.unrecorded):
        yield Doubt("unrecorded", f"A change could hide in code that was not recorded: {sentence}.")


def _of_the_runs(report: Report) -> Iterator[Doubt]:
    """With no diff that is the change's doing for certain, each of these may be."""
    totals, causes = report.totals(), report.causes

    def subjects(*kinds: str) -> str:
        return some(cause.subject for cause in causes if cause.kind in kinds)

    if values := subjects("value"):
        yield Doubt("runs", f"The JIT was told other values, by the change or the run: {values}.")
    if profiles := subjects("profile"):
        yield Doubt("tiering", f"A profile shifted, by the change or by timing: {profiles}.")
    if bodies := subjects(*BY_THE_CHANGE):
        yield Doubt("runs", f"The IL differs, which another run alone may do here: {bodies}.")
    if totals.diffs and not causes:
        yield Doubt("runs", "An earlier spmi wrote this report, without the causes of its diffs.")
    if totals.unpaired:
        alone = count(totals.unpaired, "context")
        yield Doubt("runs", f"{alone} had no partner in the other recording.")
