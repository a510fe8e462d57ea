"""Checks that a collection holds what its type says, by its contexts and not by its settings."""

from collections.abc import Iterator, Sequence

from spmi.engines.interface import Installation
from spmi.engines.options import is_unread
from spmi.engines.replay_types import Jit
from spmi.mch.census import Census
from spmi.mch.header import Trait
from spmi.mch.manifest import CollectionType, Expectations, PayloadOutcome
from spmi.support.console import count, log
from spmi.support.errors import SpmiError

# A handful of Tier1 methods may all be too simple to have a profile. This many are not.
_TIERED_UP = 20


class TypeCheckError(SpmiError):
    """A collection does not hold what its type says."""


def check_readers(kind: CollectionType, jit: Jit, runtime: Installation) -> None:
    """Fails before the run where it is certain that its contexts would."""
    for name in kind.expect.jit_options:
        if is_unread(jit, name):
            raise TypeCheckError(
                f"the type {kind.name} needs the setting {name}, which the JIT of "
                f"{runtime.describe()} does not read",
                "Take a type without it, or a newer .NET with -runtime.",
            )


def check_type(kind: CollectionType, census: Census, payloads: Sequence[PayloadOutcome]) -> None:
    problems = list(_option_problems(kind.expect, census))
    if census.knows_traits:
        problems += _tiering_problems(kind.expect, census)
        problems += _pgo_problems(kind.expect, census)
    elif kind.expect.tiering is not None or kind.expect.pgo is not None:
        log.warning("tiering and PGO were not checked: that takes an mcs which has -jitflags")
    if problems:
        raise TypeCheckError(
            f"the recorded contexts are not a {kind.name} collection:\n"
            + "\n".join(f"  {problem}" for problem in problems),
            "Look for a payload, script or -jitoption that overrides the settings that "
            "`spmi types` shows.",
        )
    if kind.expect.tiering and census.knows_traits:
        _check_benchmarks(kind, census, payloads)
    if kind.expect.tiering and census.knows_traits and not _tiered_up(kind.expect, census):
        log.warning(
            "the workload ended before it had tiered up (%s). Have it repeat its work for a few "
            "seconds, in a Release build. TC_CallCountingDelayMs=0 is no cure: it gives code that "
            "is optimized for start-up.",
            count(census.count("Tier1"), "Tier1 context"),
        )
    # No runtime setting hides these, short of ignoring the images that hold them.
    if kind.expect.pgo is False and (static := census.count(having=Trait.STATIC_PROFILE)):
        log.warning(
            "PGO was off, but in %s the JIT saw the static profiles that ship inside precompiled "
            "assemblies. Pass --disable_r2r to be rid of those too.",
            count(static, "context"),
        )


def _check_benchmarks(
    kind: CollectionType, census: Census, payloads: Sequence[PayloadOutcome]
) -> None:
    """A user's command may well be short. Benchmarks are run for their optimized code."""
    counts = [each.optimized_contexts for each in payloads if each.optimized_contexts is not None]
    if counts and not (any(counts) and _tiered_up(kind.expect, census)):
        raise TypeCheckError(
            f"the recorded contexts are not a {kind.name} collection: tiering optimized none of "
            "the benchmarks' own code",
            "Look for a job or -jitoption that holds tiering back, and for a Debug build. A "
            "benchmark that takes seconds for one call cannot tier up: use -collection_type run.",
        )


def _tiered_up(expect: Expectations, census: Census) -> bool:
    return census.count("Tier1", having=Trait.DYNAMIC_PROFILE if expect.pgo else None) > 0


def _option_problems(expect: Expectations, census: Census) -> Iterator[str]:
    for name, value in expect.jit_options.items():
        having = sum(
            number
            for (recorded_name, recorded), number in census.options.items()
            if recorded_name == name and _same_value(recorded, value)
        )
        if lacking := census.contexts - having:
            yield f"{name}={value} did not reach the JIT in {count(lacking, 'context')}"


def _same_value(recorded: str, expected: str) -> bool:
    try:
        return recorded == expected or int(recorded, 16) == int(expected, 16)
    except ValueError:
        return False


def _tiering_problems(expect: Expectations, census: Census) -> Iterator[str]:
    tiered = census.count(having=Trait.TIERED)
    if expect.tiering is False and tiered:
        yield f"tiering was on for {count(tiered, 'context')}"
    if expect.tiering or expect.pgo:
        untiered = census.count(having=Trait.TIERING_OFF)
        if not (untiered or tiered):  # stubs and debuggable code never tier, so they show nothing
            untiered = census.count("FullOpts", lacking=Trait.GENERATED)
        if untiered:
            yield f"tiering was off for {count(untiered, 'context')}"


def _pgo_problems(expect: Expectations, census: Census) -> Iterator[str]:
    if expect.pgo is False:
        if instrumented := census.count(having=Trait.PGO_ON):
            yield f"PGO was on for {count(instrumented, 'context')}"
        if profiled := census.count(having=Trait.DYNAMIC_PROFILE):
            yield f"there is profile data in {count(profiled, 'context')}"
    elif expect.pgo:
        if unprofiled := census.count("Tier0", lacking=Trait.PGO_ON):
            yield f"PGO was off for {count(unprofiled, 'Tier0 context')}"
        if (tier1 := census.count("Tier1")) >= _TIERED_UP:
            if not census.count(having=Trait.INSTRUMENTED):
                yield f"{tier1:,} methods reached Tier1, but no context is instrumented"
            if not _tiered_up(expect, census):
                yield f"none of the {tier1:,} Tier1 contexts has profile data"
