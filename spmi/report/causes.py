"""The causes of changes and of noise, in the words that all forms share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spmi.compare import instructions
from spmi.compare.causes import UNNAMED_ANSWER
from spmi.compare.explanation import EDITED_CALLEES, brief_subject
from spmi.compare.model import Change, ListedCause, Report
from spmi.compare.totals import CauseTotal
from spmi.mch.names import uninstantiated, without_namespaces
from spmi.mch.source_names import short_name
from spmi.report.times import path_line
from spmi.support.console import count, percent, some

NOISE_TITLE = "Set aside as noise"
_CAUSES_SHOWN = 3
_EFFECTS_SHOWN = 2
_CAUSES = {
    "edit": "{} was edited",
    "declaration": "the declaration of {} changed",
    "layout": "the layout of {} changed",
    "jit": "compiled with {}",
    "value": "another value in {}",
    "profile": "the profile of {} shifted",
    "order": "the order of events ({})",
}


class CauseSummary(NamedTuple):
    """One sentence, with a name in it that a form may set apart."""

    before: str
    name: str
    after: str
    effects: Sequence[str]  # what it did to the instructions
    cause: CauseTotal

    @property
    def sentence(self) -> str:
        return self.before + self.name + self.after


def summaries(report: Report, limit: int) -> list[CauseSummary]:
    """The weightiest first."""
    causes = report.causes
    changes = defaultdict(list)
    for change in report.changes:
        for listed in change.causes:
            changes[listed].append(change)
    names = Counter((each.kind, short_name(each.subject)) for each in causes)
    found = []
    for cause in causes[:limit]:
        name = short_name(cause.subject)
        if names[cause.kind, name] > 1:
            name = without_namespaces(cause.subject)
        before, _, after = _CAUSES[cause.kind].partition("{}")
        if cause.kind == "jit" or cause.subject == UNNAMED_ANSWER:
            before, name, after = _in_words(cause), "", ""
        if cause.file:
            after += f" ({cause.file.rpartition('/')[2]}:{cause.line})"
        own = changes[ListedCause(cause.kind, cause.subject)]
        lasting = [change for change in own if not change.is_folded]
        after += f", which changed {_extent(report, cause, lasting)}"
        effects = list(_effects(lasting, cause.changes - cause.folded))
        found.append(CauseSummary(before[:1].upper() + before[1:], name, after, effects, cause))
    return found


def _extent(report: Report, cause: CauseTotal, changes: Sequence[Change]) -> str:
    lasting = cause.changes - cause.folded
    if not lasting:
        return f"only unoptimized code, in {count(cause.folded, 'method')}"
    methods = count(lasting, "method")
    if lasting == len(changes) == 1 and uninstantiated(changes[0].name) != cause.subject:
        methods = short_name(changes[0].name)
    parts = [methods, f"{cause.bytes - cause.folded_bytes:+,} bytes"]
    share = percent(cause.samples or 0, report.samples or 0)
    return ", ".join([*parts, f"{share:.0f}% of the time"] if share >= 0.5 else parts)


def _effects(changes: Sequence[Change], total: int) -> Iterator[str]:
    """The commonest lines of its changes, and the sums of their counts."""
    told = [change for change in changes if change.counts or change.why]
    lines = Counter(
        line
        for change in told
        for line in change.why
        if not (instructions.is_count_line(line) or line.endswith(EDITED_CALLEES))
    )
    for line, number in lines.most_common(_EFFECTS_SHOWN):
        yield line if total == 1 or number == total else f"in {number:,} of them, {line}"
    if total == len(told) == 1:
        yield from filter(instructions.is_count_line, told[0].why)
        return
    scope = "" if len(told) == total else f" of {len(told):,} of them"
    in_loops = instructions.summed([each.loop_counts for each in told if each.loop_counts])
    if words := instructions.moved_counts(in_loops):
        yield f"in the loops{scope}: {words}"
    in_all = instructions.summed([each.counts for each in told if each.counts])
    if words := instructions.moved_counts(in_all):
        yield f"in all code{scope}: {words}"


def noise_lines(report: Report) -> list[str]:
    return [
        f"{method.name} [{method.tier}]: {some(map(_as_noise, method.causes), _CAUSES_SHOWN)}"
        for method in report.noise_methods
    ]


def _in_words(cause: ListedCause | CauseTotal) -> str:
    if cause.subject == UNNAMED_ANSWER:
        return UNNAMED_ANSWER + " differs"
    subject = cause.subject if cause.kind == "jit" else without_namespaces(cause.subject)
    return _CAUSES[cause.kind].format(subject)


def _as_noise(cause: ListedCause) -> str:
    return f"{cause.kind} ({cause.subject})"


def change_lines(method: Change) -> list[str]:
    lines = list(method.why)
    if method.il_changed:
        lines.append("its own IL changed")
    # The JIT is the cause of all changes or of none, and the summary names it.
    others = [each for each in method.causes if each.kind != "jit"]
    others = [each for each in others if each != ListedCause("edit", uninstantiated(method.name))]
    said = "".join(line for line in method.why if line.endswith(EDITED_CALLEES))
    others = [
        each for each in others if each.kind != "edit" or brief_subject(each.subject) not in said
    ]
    lines += map(_in_words, others[:_CAUSES_SHOWN])
    if len(others) > _CAUSES_SHOWN:
        lines.append(f"and {count(len(others) - _CAUSES_SHOWN, 'more cause')}")
    if path := path_line(method):
        lines.append(path)
    return lines
