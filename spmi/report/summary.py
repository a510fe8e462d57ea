"""What the first screen of every form says beside the causes and the time."""

from collections.abc import Iterator, Sequence

from spmi.compare.model import LoneMethod, Report
from spmi.mch.source_names import short_name
from spmi.report import times
from spmi.support.console import count, some

CAUSES_SHOWN = 6
_NAMES_SHOWN = 4


def subject_rows(report: Report) -> list[tuple[str, str]]:
    subject = report.subject
    if subject is None:
        return []
    return [("Base", subject.base), ("Diff", subject.diff), ("Workload", subject.workload)]


def lone_methods(report: Report) -> dict[str, list[LoneMethod]]:
    """Those that only one side compiled, under their titles."""
    in_both = {name for pairing in report.pairings for name in pairing.perhaps_in_both}
    added, removed = report.lone_methods("added"), report.lone_methods("removed")
    return {
        "Added methods": [each for each in added if each.name not in in_both],
        "Removed methods": [each for each in removed if each.name not in in_both],
        "Compiled only in the diff": [each for each in added if each.name in in_both],
        "Compiled only in the base": [each for each in removed if each.name in in_both],
    }


def other_lines(report: Report) -> Iterator[str]:
    """One for each kind of thing that is no listed change."""
    for title, methods in lone_methods(report).items():
        if methods:
            largest = sorted(methods, key=lambda each: (-(each.cpu_ms or 0), -(each.bytes or 0)))
            names = _briefly([each.name for each in largest])
            yield (
                f"{title}: {names} ({figures(methods)})"
                if figures(methods)
                else f"{title}: {names}"
            )
    if report.renamed:
        yield f"Renamed, with the same code: {_briefly(report.renamed)}"
    if report.edited_not_run:
        yield f"Edited, but not run: {_briefly(report.edited_not_run)}"
    if edited := report.edited_to_no_effect:
        yield f"Edited, with the same code for this processor: {_briefly(edited)}"
    if folded := sum(change.is_folded for change in report.changes):
        changes = count(folded, "change")
        if len(report.changes) < report.totals().diffs:
            changes = f"at least {changes}"
        yield f"Folded away: {changes} in unoptimized code that is not hot"


def figures(methods: Sequence[LoneMethod]) -> str:
    """A report of an earlier release has none."""
    size = sum(each.bytes or 0 for each in methods)
    time = sum(each.cpu_ms or 0 for each in methods)
    parts = [count(size, "byte")] if size else []
    return ", ".join([*parts, times.milliseconds(time)] if time else parts)


def _briefly(names: Sequence[str]) -> str:
    return some(dict.fromkeys(map(short_name, names)), _NAMES_SHOWN)
