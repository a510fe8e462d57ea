"""Whose doing a diff is, by the answers in which its two compilations differ."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs

from spmi.compare.answers import Difference
from spmi.compare.builds import BuildChanges
from spmi.compare.pairing import Partners
from spmi.compare.pairs import BY_THE_CHANGE, Cause, CauseKind
from spmi.compare.sides import Comparison
from spmi.mch.names import (
    looks_generated,
    public_name,
    public_subject,
    unnumbered,
    without_parameters,
)

UNNAMED_ANSWER = "an answer that the recordings do not name"
_FOLLOWS: Mapping[CauseKind, Sequence[CauseKind]] = {
    "declaration": ["layout"],  # a class's attributes say whether it holds references
    "profile": ["edit"],
}


class Diagnosis(NamedTuple):
    """The causes of one diff."""

    proven: Sequence[Cause] = ()  # the change's doing
    unknown: Sequence[Cause] = ()  # the change's or the run's
    # Unknown too: branches in .NET's own code, which hash seeds and threads move in every run.
    restless: Sequence[Cause] = ()
    noise: Sequence[Cause] = ()

    @property
    def is_only_restless(self) -> bool:
        return bool(self.restless) and not (self.proven or self.unknown)

    @property
    def distance(self) -> tuple[int, int, int]:
        return len(self.proven), len(self.unknown) + len(self.restless), len(self.noise)


def jit_cause(comparison: Comparison) -> Cause:
    options = (f"{name}={value}" for name, value in comparison.changed_jit_options.items())
    has_two_files = len({setup.jit.sha256 for setup in comparison.setups}) > 1
    return Cause("jit", ", ".join([*["the JIT"] * has_two_files, *options]) or "the JIT")


@attrs.frozen
class Judge:
    builds: BuildChanges
    has_two_settings: bool = False
    framework_methods: Container[str] = ()  # with no parameters
    is_one_program: bool = False  # nothing differs that could reach the two runs
    unsteady: Container[Cause] | None = None  # what also differs in the control, if there is one

    def diagnosis(
        self, partners: Partners, differences: Collection[Difference], jit: Cause | None
    ) -> Diagnosis:
        """`jit` is given if the other side's JIT would have compiled the base otherwise."""
        proven = [jit] if jit else []
        unknown: list[Cause] = []
        noise: list[Cause] = []
        possible = []
        for difference in sorted(differences):
            cause = _named(difference.cause, partners)
            if difference.is_detail and self._may_be_a_rename(cause):
                continue
            if cause.kind == "order" and self.builds.gained_or_lost_an_initializer(cause.subject):
                proven.append(cause._replace(kind="declaration"))
            elif cause.kind == "order" or (cause.kind == "profile" and not difference.bears):
                is_doubted = cause.kind == "profile" and self.has_two_settings
                (unknown if is_doubted else noise).append(cause)
            elif not difference.bears or not (difference.is_exact or cause.kind == "profile"):
                possible.append(cause)
            elif cause.kind in BY_THE_CHANGE and self._is_beyond_doubt(difference, partners):
                proven.append(cause)
            else:
                unknown.append(cause)
        if not proven:  # the assemblies show edits that no answer does
            proven = [Cause("edit", name) for name in partners.base.edited]
        if not (proven or unknown or noise):
            proven = possible
        if not (proven or unknown or noise):
            unknown = [Cause("value", UNNAMED_ANSWER)]

        noise += [_as_noise(cause) for cause in unknown if self._varies(cause)]
        unknown = [cause for cause in unknown if not self._varies(cause)]
        if self.unsteady is not None:  # the base made the same IL twice
            proven += [cause for cause in unknown if cause.kind in BY_THE_CHANGE]
        unknown = [cause for cause in unknown if cause not in proven]
        branches = {_named(each.cause, partners) for each in differences if each.is_of_a_branch}
        restless = [cause for cause in unknown if cause in branches and self._is_dotnets(cause)]
        unknown = [cause for cause in unknown if cause not in restless]
        return Diagnosis(*(_distinct(each, proven) for each in (proven, unknown, restless, noise)))

    def _is_dotnets(self, cause: Cause) -> bool:
        is_framework = without_parameters(cause.subject) in self.framework_methods
        return is_framework and not self.has_two_settings

    def _may_be_a_rename(self, cause: Cause) -> bool:
        return self.builds.has_renames and not self.builds.edited_among([cause.subject])

    def _is_beyond_doubt(self, difference: Difference, partners: Partners) -> bool:
        """A program may generate other IL in every run, and partners may be two methods."""
        if difference.cause.subject:
            return not looks_generated(difference.cause.subject)
        base, diff = partners
        is_one_method = (base.info.assembly, base.name) == (diff.info.assembly, diff.name)
        return not base.is_generated and (is_one_method or bool(base.is_rebuilt))

    def _varies(self, cause: Cause) -> bool:
        if self.is_one_program and (cause.kind != "value" or cause.subject == UNNAMED_ANSWER):
            return True
        return as_in_any_run(cause) in (self.unsteady or ())


def as_in_any_run(cause: Cause) -> Cause:
    return cause._replace(subject=unnumbered(cause.subject))


def _named(cause: Cause, partners: Partners) -> Cause:
    """For a report. The name of a generated method can be a value of the program."""
    subject = public_subject(cause.subject) or public_name(partners.base.info) or ""
    return cause._replace(subject=subject)


def _distinct(causes: Iterable[Cause], proven: Container[Cause]) -> list[Cause]:
    """Without those that follow from another cause with the same subject."""
    return [
        cause
        for cause in dict.fromkeys(causes)
        if not any(Cause(kind, cause.subject) in proven for kind in _FOLLOWS.get(cause.kind, ()))
    ]


def _as_noise(cause: Cause) -> Cause:
    """IL that differs in every run was made from some value."""
    return cause._replace(kind="value") if cause.kind in BY_THE_CHANGE else cause
