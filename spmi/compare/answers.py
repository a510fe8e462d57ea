"""The answers in which two compilations differ. native/replay/answer_sheet.h is the other end."""

import collections
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from spmi.compare.builds import BuildChanges
from spmi.compare.pairs import Cause, CauseKind
from spmi.mch.names import unnumbered
from spmi.profiles.shifts import CounterKey, Measured, shift, shifts_a_sole_target

_END_OF_ANSWER, _END_OF_PART, _END_OF_ITEM = "\x1e", "\x1f", "\x1d"
_KINDS: Mapping[str, CauseKind] = {
    "e": "edit",
    "d": "declaration",
    "l": "layout",
    "j": "jit",
    "v": "value",
    "p": "profile",
    "o": "order",
}
_OF_ONE_VERSION = "dDjJ"
_SIGNATURE = "detail of the signature"
_LOADING = Cause("order", "the loading of an assembly")


class Difference(NamedTuple):
    cause: Cause  # its subject is empty for the method itself
    aspect: str  # which of the subject's answers
    bears: bool  # on the code for certain; a slight shift of a profile does not
    is_of_shares: bool = False  # of a profile, in which no call gained or lost a sole target
    is_exact: bool = True  # or else the subjects' names agree only without their numbers

    @property
    def is_detail(self) -> bool:
        """Those are hashes, which a rename changes too."""
        return self.aspect.startswith("detail")


class _Question(NamedTuple):
    kind: CauseKind
    subject: str
    aspect: str


class Answers(NamedTuple):
    """Those of one compilation."""

    lines: frozenset[str]

    @classmethod
    def of(cls, text: str) -> "Answers":
        return cls(frozenset(text.split(_END_OF_ANSWER)[:-1]))

    def for_any_version(self) -> "Answers":
        """Each version of .NET numbers its flags, helpers and instruction sets in its own way."""
        return Answers(frozenset(line for line in self.lines if line[0] not in _OF_ONE_VERSION))

    def shared_with(self, other: "Answers") -> int:
        return len(self.lines & other.lines)


def differences(base: Answers, diff: Answers, builds: BuildChanges) -> set[Difference]:
    """A question that only one side asked follows from another's answer, and so is no cause."""
    before, after = base.lines - diff.lines, diff.lines - base.lines
    if builds.has_renames:
        before = frozenset(_translated(line, builds.in_diff) for line in before)
    # Few questions have another answer on each side, and only those need a closer look.
    contested = set(map(_question_in, before)) & set(map(_question_in, after))
    contested |= {_question_in(line) for line in before | after if _KINDS.get(line[0]) == "order"}
    common = [line for line in base.lines & diff.lines if _question_in(line) in contested]
    old, new = (
        _Replies(
            [*common, *(line for line in own if _question_in(line) in contested)],
            builds.is_renumbered,
        )
        for own in (before, after)
    )
    found = {
        question: difference
        for question in old.loose.keys() & new.loose.keys()
        if old.loose[question] != new.loose[question]
        and (difference := _difference(question, old, new))
    }
    overloads = {each.subject for each in found if each.aspect == _SIGNATURE} - {""}
    return {each for question, each in found.items() if question.subject not in overloads}


@functools.lru_cache(maxsize=1 << 14)
def _question_in(line: str) -> str:
    return unnumbered(line[1 : line.rindex(_END_OF_PART)])


def _translated(line: str, in_diff: Callable[[str], str]) -> str:
    letter, *parts = line.split(_END_OF_PART)
    return _END_OF_PART.join([letter, *map(in_diff, parts)])


class _Replies:
    """By their questions. One can have several, as in two generic contexts."""

    def __init__(self, lines: Iterable[str], is_renumbered: bool) -> None:
        self.loose: dict[_Question, set[str]] = collections.defaultdict(set)
        self.exact: dict[_Question, dict[str, set[str]]] = collections.defaultdict(dict)
        self.bearing: set[_Question] = set()
        for line in lines:
            letter, subject, aspect, value = line.split(_END_OF_PART)
            question = _Question(_KINDS[letter.lower()], unnumbered(subject), unnumbered(aspect))
            # The targets of a delegate can be lambdas that differ only in their numbers.
            if question.kind != "profile" or is_renumbered:
                value = unnumbered(value)
            self.loose[question].add(value)
            self.exact[question].setdefault(subject, set()).add(value)
            if letter.islower():
                self.bearing.add(question)


def _difference(question: _Question, old: _Replies, new: _Replies) -> Difference | None:
    kind, before, after = question.kind, old.loose[question], new.loose[question]
    if kind != "order" and not _conflict(before, after):
        return None
    if kind != "profile" and any(_is_cut_short(a, b) for a in before for b in after):
        return Difference(_LOADING, "", bears=True)
    old_exact, new_exact = old.exact[question], new.exact[question]
    exact = [name for name in new_exact if _conflict(old_exact.get(name, set()), new_exact[name])]
    subject = min(exact or (name for name in new_exact if new_exact[name] - before), default=None)
    bears = question in old.bearing or question in new.bearing
    is_of_shares = False
    if kind == "profile":
        was, now = _measured(min(before - after)), _measured(min(after - before))
        # Timing decides which methods have a dynamic profile by the time that it is asked for.
        bears = any(was) and any(now) and shift(was, now) is not None
        is_of_shares = not shifts_a_sole_target(was, now)
    return Difference(
        Cause(kind, min(new_exact) if subject is None else subject),
        question.aspect,
        bears=bears,
        is_of_shares=is_of_shares,
        is_exact=bool(exact),
    )


def _conflict(before: set[str], after: set[str]) -> bool:
    """One side may also have asked in further places."""
    return not (before <= after or after <= before)


def _is_cut_short(first: str, second: str) -> bool:
    """A recording names a parameter only if the assembly of its type was loaded."""
    shorter, longer = sorted((first, second), key=len)
    is_open = "(" in shorter and not shorter.endswith(")")
    return is_open and shorter != longer and longer.startswith(shorter)


def _measured(value: str) -> Measured:
    flow: dict[CounterKey, int] = {}
    samples: dict[CounterKey, Counter[str]] = collections.defaultdict(Counter)
    for place, count, target in _items(value):
        if target:
            samples[place][target] += count
        else:
            flow[place] = count
    return Measured(flow, samples)


def _items(value: str) -> Iterator[tuple[CounterKey, int, str]]:
    for item in value.split(_END_OF_ITEM)[1:]:
        kind, offset, other, count, target = item.split(" ", 4)
        yield (int(kind), int(offset), int(other)), int(count), target
