"""The causes of changes and of noise, in the words that all forms share."""

from spmi.compare.causes import UNNAMED_ANSWER
from spmi.compare.explanation import EDITED_CALLEES, brief_subject
from spmi.compare.model import Change, ListedCause, Report
from spmi.compare.totals import CauseTotal
from spmi.mch.names import uninstantiated
from spmi.report.times import path_line
from spmi.support.console import count, some

NOISE_TITLE = "Set aside as noise"
_CAUSES_SHOWN = 3
_CAUSES = {
    "edit": "{} was edited",
    "declaration": "the declaration of {} changed",
    "layout": "the layout of {} changed",
    "jit": "compiled with {}",
    "value": "another value in {}",
    "profile": "the profile of {} shifted",
    "order": "the order of events ({})",
}


def cause_lines(report: Report) -> list[str]:
    """The weightiest first."""
    return [
        f"{_in_words(each)}: {count(each.changes, 'method')}, {each.bytes:+,} bytes"
        for each in report.causes
    ]


def noise_lines(report: Report) -> list[str]:
    return [
        f"{method.name} [{method.tier}]: {some(map(_as_noise, method.causes), _CAUSES_SHOWN)}"
        for method in report.noise_methods
    ]


def _in_words(cause: ListedCause | CauseTotal) -> str:
    if cause.subject == UNNAMED_ANSWER:
        return UNNAMED_ANSWER + " differs"
    return _CAUSES[cause.kind].format(cause.subject)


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
