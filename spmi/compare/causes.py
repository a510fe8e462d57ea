"""Whose doing a diff is, by the answers in which its two compilations differ."""

import collections
from collections.abc import Collection, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from spmi.compare.answers import Difference
from spmi.compare.builds import BuildChanges
from spmi.compare.pairing import Partners
from spmi.compare.pairs import Cause, CauseKind
from spmi.compare.sides import Comparison
from spmi.mch.names import (
    looks_generated,
    public_name,
    public_subject,
    uninstantiated,
    unnumbered,
    without_parameters,
)

UNNAMED_ANSWER = "an answer that the recordings do not name"
_FOLLOWS: Mapping[CauseKind, Sequence[CauseKind]] = {
    "declaration": ["layout"],  # a class's attributes say whether it holds references
    "profile": ["edit"],
}


class Attribution(NamedTuple):
    """The causes of one diff."""

    proven: Sequence[Cause] = ()  # the change's doing
    unknown: Sequence[Cause] = ()  # the change's or the run's
    # Unknown too: shares in .NET's own code, which hash seeds and threads move in every run.
    restless: Sequence[Cause] = ()
    noise: Sequence[Cause] = ()

    @property
    def distance(self) -> tuple[int, int, int]:
        return len(self.proven), len(self.unknown) + len(self.restless), len(self.noise)


def jit_cause(comparison: Comparison) -> Cause:
    changed = {**comparison.changed_settings, **comparison.changed_jit_options}
    subjects = [f"{name}={value}" if value else f"no {name}" for name, value in changed.items()]
    if len({setup.jit.sha256 for setup in comparison.setups}) > 1 or not subjects:
        base, diff = (each.collection.manifest for each in comparison.sides)
        runtime = diff.runtime if base and diff and base.runtime != diff.runtime else None
        subjects.insert(0, f"the JIT of .NET {runtime}" if runtime else "another JIT")
    return Cause("jit", ", ".join(subjects))


@attrs.frozen
class Judge:
    builds: BuildChanges
    settings: Cause | None = None  # those in which the two runs differ
    has_pgo_on_one_side: bool = False
    framework_methods: Container[str] = ()  # with no parameters
    is_one_program: bool = False  # nothing differs that could reach the two runs
    unsteady: Container[Hashable] | None = None  # what also differs in the control, if there is one

    def attribution(
        self, partners: Partners, differences: Collection[Difference], jit: Cause | None
    ) -> Attribution:
        """`jit` is given if the other side's JIT would have compiled the base otherwise."""
        causes: dict[str, list[Cause]] = collections.defaultdict(list)
        causes["proven"] += [jit] if jit else []
        causes["proven"] += [Cause("declaration", name) for name in partners.diff.rebound]
        for difference in sorted(differences):
            cause = _named(difference.cause, partners)
            if not (difference.is_detail and self._may_be_a_rename(cause)):
                weight, cause = self._weighed(difference, cause, partners)
                causes[weight].append(cause)
        if not causes["proven"]:  # the assemblies show edits that no answer does
            causes["proven"] = [Cause("edit", name) for name in partners.base.edited]
        if not any(causes[weight] for weight in Attribution._fields):
            causes["proven"] = causes["possible"]
        if not any(causes.values()) and self.settings and self.has_pgo_on_one_side:
            causes["proven"] = [self.settings]  # the JIT then makes up a profile on one side
        if not any(causes.values()):
            varies = self.is_one_program or _unnamed_in(partners) in (self.unsteady or ())
            weight = "noise" if varies else "unknown"
            causes[weight] = [Cause("value", UNNAMED_ANSWER)]
        return Attribution(
            *(_distinct(causes[each], causes["proven"]) for each in Attribution._fields)
        )

    def _weighed(
        self, difference: Difference, cause: Cause, partners: Partners
    ) -> tuple[str, Cause]:
        """With a field of `Attribution`, or "possible" if it counts only as a last resort."""
        if cause.kind == "order":
            if self.builds.gained_or_lost_an_initializer(cause.subject):
                return "proven", cause._replace(kind="declaration")
            return "noise", cause
        if cause.kind == "profile":
            return self._of_a_profile(difference, cause)
        if cause.kind == "jit" and self.settings:
            return "proven", self.settings
        if cause.kind == "jit" and not difference.bears:  # as when a loop's method tiers up
            return "noise", Cause("order", "the step of tiering")
        if cause.kind == "value":
            return "noise" if self._differs_in_the_control(cause, difference) else "unknown", cause
        if not (difference.bears and difference.is_exact):
            return "possible", cause
        if _is_of_one_fixed_method(difference, partners):
            return "proven", cause
        if self.is_one_program or self._differs_in_the_control(cause, difference):
            return "noise", cause._replace(kind="value")  # such IL was made from one
        return "unknown" if self.unsteady is None else "proven", cause

    def _of_a_profile(self, difference: Difference, cause: Cause) -> tuple[str, Cause]:
        if self.settings and self.has_pgo_on_one_side:
            return "proven", self.settings
        if (
            not difference.bears
            or self.is_one_program
            or self._differs_in_the_control(cause, difference)
        ):
            return "noise", cause
        is_framework = without_parameters(cause.subject) in self.framework_methods
        is_restless = is_framework and difference.is_of_shares
        return "restless" if is_restless else "unknown", cause

    def _may_be_a_rename(self, cause: Cause) -> bool:
        return self.builds.has_renames and not self.builds.edited_among([cause.subject])

    def _differs_in_the_control(self, cause: Cause, difference: Difference) -> bool:
        return _in_any_run(cause, difference) in (self.unsteady or ())


def unsteady_answers(partners: Partners, differences: Collection[Difference]) -> Iterator[Hashable]:
    """For `Judge.unsteady`, from the base and its control. A part of a value may vary alone."""
    if not differences:
        yield _unnamed_in(partners)
    for difference in differences:
        if difference.bears:
            yield _in_any_run(_named(difference.cause, partners), difference)


def _in_any_run(cause: Cause, difference: Difference) -> Hashable:
    return cause.kind, unnumbered(cause.subject), difference.aspect


def _unnamed_in(partners: Partners) -> Hashable:
    return UNNAMED_ANSWER, partners.base.name


def _is_of_one_fixed_method(difference: Difference, partners: Partners) -> bool:
    """A program may generate other IL in every run, and partners may be two methods."""
    if difference.cause.subject:
        return not looks_generated(difference.cause.subject)
    base, diff = partners
    is_one_method = (base.info.assembly, base.name) == (diff.info.assembly, diff.name)
    return not base.is_generated and (is_one_method or bool(base.is_rebuilt))


def _named(cause: Cause, partners: Partners) -> Cause:
    """For a report. The name of a generated method can be a value of the program."""
    subject = public_subject(cause.subject) or public_name(partners.base.info) or ""
    return cause._replace(subject=subject)


def _distinct(causes: Iterable[Cause], proven: Container[Cause]) -> list[Cause]:
    """Without those that follow from another cause with the same subject."""
    own = (
        cause
        for cause in causes
        if not any(Cause(kind, cause.subject) in proven for kind in _FOLLOWS.get(cause.kind, ()))
    )
    return list(dict.fromkeys(map(in_the_source, own)))


def in_the_source(cause: Cause) -> Cause:
    """One edit is one cause, however many instantiations it reaches."""
    is_of_a_definition = cause.kind in ("edit", "declaration")
    return cause._replace(subject=uninstantiated(cause.subject)) if is_of_a_definition else cause
