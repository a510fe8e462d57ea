"""The causes of changes and of noise, in the words that all forms share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spmi.compare import instructions
from spmi.compare.causes import UNNAMED_ANSWER
from spmi.compare.changes import Change, ListedCause
from spmi.compare.explanation import EDITED_CALLEES, brief_subject
from spmi.compare.model import Report
from spmi.compare.totals import CauseTotal, group_of
from spmi.dotnet.redeclarations import Redeclaration
from spmi.mch.names import uninstantiated, without_namespaces
from spmi.mch.source_names import short_name, without_generics
from spmi.report.times import path_line
from spmi.support.console import count, percent, some

NOISE_TITLE = "Set aside as noise"
_CAUSES_SHOWN = 3
_EFFECTS_SHOWN = 2
_CAUSES_SUMMED_UP = 200
_WORDS_BEFORE_A_NAME = re.compile(r"(?:[a-z]+ )+")  # as in "a lambda in"
_GENERIC_NAME = re.compile(r"(?<!\S)[^\s[]*\[\S*[^\s,]")
_BACKING_FIELD = re.compile(r"<(.*)>k__BackingField")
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
    causes: Sequence[CauseTotal]  # one, an edit with its declaration, or layouts that follow others

    @property
    def sentence(self) -> str:
        return self.before + self.name + self.after


def summaries(report: Report) -> list[CauseSummary]:
    """The weightiest first."""
    changes = defaultdict(list)
    for change in report.changes:
        for listed in change.causes:
            changes[listed].append(change)
    groups = _grouped(report.causes)
    names = Counter((first.kind, short_name(first.subject)) for first, *_ in groups)
    found = []
    for group in groups[:_CAUSES_SUMMED_UP]:
        cause = group[0]
        name = short_name(cause.subject)
        if names[cause.kind, name] > 1:
            name = without_namespaces(cause.subject)
        if cause.kind == "layout" and len(group) > 1:
            types = some(dict.fromkeys(short_name(each.subject) for each in group), _CAUSES_SHOWN)
            sentence = f"Offsets also moved in types whose own fields are the same: {types}"
            found.append(CauseSummary(sentence, "", "", (), group))
        else:
            own = changes[ListedCause(cause.kind, cause.subject)]
            found.append(_summary(report, group, name, own))
    return found


def more_causes(report: Report, shown: Sequence[CauseSummary]) -> str:
    return count(len(report.causes) - sum(len(each.causes) for each in shown), "more cause")


def _grouped(causes: Sequence[CauseTotal]) -> list[list[CauseTotal]]:
    """An edit goes with the same method's declaration. Layouts that only follow others go last.

    One new field in a base class moves those of all derived classes.
    """
    has_a_leading_layout = any(each.kind == "layout" and each.redeclaration for each in causes)
    edited = {each.subject for each in causes if each.kind == "edit"}
    groups, following = defaultdict(list), []
    for each in causes:
        if each.kind == "layout" and has_a_leading_layout and not each.redeclaration:
            following.append(each)
        elif each.kind == "declaration" and each.subject in edited:
            groups["edit", each.subject].append(each)
        else:
            groups[each.kind, each.subject].insert(0, each)
    return list(filter(None, [*groups.values(), following]))


def _summary(
    report: Report, group: Sequence[CauseTotal], name: str, changes: Sequence[Change]
) -> CauseSummary:
    cause, redeclaration = group[0], group[-1].redeclaration
    before, _, after = _CAUSES[cause.kind].partition("{}")
    if cause.has_same_source:
        after = " has other IL from the same lines"
    if cause.kind == "jit" or cause.subject == UNNAMED_ANSWER:
        before, name, after = _in_words(cause), "", ""
    elif redeclaration and cause.kind == "layout":
        before, after = "", f" {_of_members(redeclaration)}"
    elif redeclaration:
        edited = f"{after} and" if cause.kind == "edit" else ""
        before, after = "", f"{edited} is {_of_modifiers(redeclaration)}"
    elif len(group) > 1:
        after += " and declared anew"
    if cause.file:
        after += f" ({cause.file.rpartition('/')[2]}:{cause.line})"
    lasting = [change for change in changes if not change.is_folded]
    after += f", which {_extent(report, cause, lasting)}"
    effects = list(_effects(cause, lasting))
    if words := _WORDS_BEFORE_A_NAME.match(name):
        before, name = before + words[0], name[words.end() :]
    return CauseSummary(before[:1].upper() + before[1:], name, after, effects, group)


def _of_modifiers(modifiers: Redeclaration) -> str:
    by_lead = {"now": modifiers.added, "no longer": modifiers.removed}
    return ", and ".join(f"{lead} {some(words)}" for lead, words in by_lead.items() if words)


def _of_members(members: Redeclaration) -> str:
    added, removed = (
        [_BACKING_FIELD.sub(r"\1", name) for name in names]
        for names in (members.added, members.removed)
    )
    by_verb = {
        "gained": [name for name in added if name not in removed],
        "lost": [name for name in removed if name not in added],
        "has another type for": [name for name in added if name in removed],
    }
    parts = [f"{verb} {some(names, _CAUSES_SHOWN)}" for verb, names in by_verb.items() if names]
    return ", and ".join(parts) or "has its members in another order"


def _extent(report: Report, cause: CauseTotal, changes: Sequence[Change]) -> str:
    """A method with an edit of its own counts for that, so that no bytes count twice for edits."""
    if cause.changes == cause.folded:
        return f"changed only unoptimized code, in {count(cause.folded, 'method')}"
    shared = f"had a part in {count(cause.shared, 'edited method')}"
    if not cause.own:
        return shared
    methods = count(cause.own, "method")
    if cause.own == len(changes) and not cause.shared:  # all are known, and tiers share a name
        names = {change.name for change in changes}
        is_another = len(names) == 1 and not _is_of(changes[0], cause)
        methods = short_name(changes[0].name) if is_another else count(len(names), "method")
    parts = [f"changed {methods}", f"{cause.own_bytes:+,} bytes"]
    if (share := percent(cause.samples or 0, report.samples or 0)) >= 0.5:
        parts.append(f"{share:.0f}% of the time")
    return ", ".join([*parts, f"and {shared}"] if cause.shared else parts)


def _is_of(change: Change, cause: CauseTotal) -> bool:
    return uninstantiated(change.name) == cause.subject


def _effects(cause: CauseTotal, changes: Sequence[Change]) -> Iterator[str]:
    """An edited method speaks for itself. Otherwise those do that no other edit has reached."""
    total = cause.changes - cause.folded
    told = [change for change in changes if change.counts or change.why]
    told = [change for change in told if group_of(change.tier) == "FullOpts"] or told
    own = [change for change in told if _is_of(change, cause)]
    this = ListedCause(cause.kind, cause.subject)
    others = [
        change
        for change in told
        if not _is_of(change, cause)
        and not any(each.kind == "edit" and each != this for each in change.causes)
    ]
    if not (own or cause.own == len(others) == 1):
        yield from _commonest_lines(others, total, _EFFECTS_SHOWN)
        yield from _summed_counts(others, total)
        return
    why = _with_plain_names((own or others)[0].why)
    lines = [line for line in why if not line.endswith(EDITED_CALLEES)]
    figures = list(filter(instructions.is_count_line, lines))
    yield from [line for line in lines if line not in figures][:_EFFECTS_SHOWN]
    yield from figures[:_EFFECTS_SHOWN]
    if own:
        shared = _commonest_lines(others, total, 1)
        yield from (line for line in shared if not line.endswith(tuple(lines)))


def _with_plain_names(lines: Sequence[str]) -> list[str]:
    """Type arguments stay only where they alone tell two names apart."""
    names = {name for line in lines for name in _GENERIC_NAME.findall(line)}
    namesakes = Counter(map(without_generics, names))

    def plain(name: re.Match[str]) -> str:
        return without_generics(name[0]) if namesakes[without_generics(name[0])] == 1 else name[0]

    return [_GENERIC_NAME.sub(plain, line) for line in lines]


def _commonest_lines(changes: Sequence[Change], total: int, limit: int) -> Iterator[str]:
    lines = Counter(
        line
        for change in changes
        for line in _with_plain_names(change.why)
        if not (instructions.is_count_line(line) or line.endswith(EDITED_CALLEES))
    )
    for line, number in lines.most_common(limit):
        yield line if number == total else f"in {number:,} of them, {line}"


def _summed_counts(changes: Sequence[Change], total: int) -> Iterator[str]:
    scope = "" if len(changes) == total else f" of {len(changes):,} of them"
    in_loops = instructions.summed([each.loop_counts for each in changes if each.loop_counts])
    if words := instructions.moved_counts(in_loops):
        yield f"in the loops{scope}: {words}"
    in_all = instructions.summed([each.counts for each in changes if each.counts])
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
