"""Replays the contexts that differ once more, to learn which of their answers do."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

from spmi.compare.answers import Answers, Difference, differences
from spmi.compare.causes import Attribution, Judge, jit_cause
from spmi.compare.pairing import Partners, Rivals, Single
from spmi.compare.pairs import Cause, Lack
from spmi.compare.sides import Comparison, Side
from spmi.compare.unmatched import portable_setup
from spmi.engines.replay_types import Compilation, ReplaySetup
from spmi.engines.replayer import Replayer

_MOST_RIVALS = 16  # those further apart in the order of compilation are not tried together


class Traced(NamedTuple):
    partners: Partners
    differences: Collection[Difference]
    attribution: Attribution


class _Told(NamedTuple):
    answers: Answers
    jit: Cause | None = None  # if the other side's JIT makes other code from those


def traced(
    replayer: Replayer, comparison: Comparison, groups: Iterable[Rivals], judge: Judge
) -> Iterator[Traced | Single]:
    """It goes through `groups` several times."""
    base, diff = comparison.sides
    with contextlib.ExitStack() as stack:

        def replay(side: Side, setup: ReplaySetup) -> Iterator[Compilation]:
            contexts = (group.base if side is base else group.diff for group in groups)
            numbers = [context.info.number for each in contexts for context in each]
            if not numbers:
                return iter(())
            compilations = replayer.replay(side.collection, numbers, setup)
            return stack.enter_context(contextlib.closing(compilations))

        before, after = (
            replay(side, attrs.evolve(portable_setup(side), answers=True)) for side in (base, diff)
        )
        crossed: Iterator[Compilation | None] = itertools.repeat(None)
        if comparison.has_two_jits_or_options and not comparison.has_two_versions:
            options = {**base.setup.options, **comparison.changed_jit_options}
            setup = attrs.evolve(portable_setup(base), jit=diff.setup.jit, options=options)
            crossed = replay(base, setup)

        jit = jit_cause(comparison)
        for group in groups:
            old = []
            for _, own, other in zip(group.base, before, crossed, strict=False):
                is_the_jit = comparison.has_two_versions or (other and _code(other) != _code(own))
                old.append(_Told(_answers(own, comparison), jit if is_the_jit else None))
            new = [
                _Told(_answers(each, comparison))
                for each in itertools.islice(after, len(group.diff))
            ]
            yield from _with_their_likes(group, old, new, judge)


def _code(compilation: Compilation) -> object:
    meaning = compilation.meaning
    return compilation.status, compilation.code_digest, meaning and meaning.address_names


def _answers(compilation: Compilation, comparison: Comparison) -> Answers:
    answers = Answers.of(compilation.meaning.answers if compilation.meaning else "")
    return answers.for_any_version() if comparison.has_two_versions else answers


def _with_their_likes(
    group: Rivals, old: Sequence[_Told], new: Sequence[_Told], judge: Judge
) -> Iterator[Traced | Single]:
    """The fewest causes first, and twins in their order."""
    candidates = []
    for first, base in enumerate(old):
        for second in range(max(0, first - _MOST_RIVALS), min(len(new), first + _MOST_RIVALS)):
            partners, answers = Partners(group.base[first], group.diff[second]), new[second].answers
            found = differences(base.answers, answers, judge.builds)
            attribution = judge.attribution(partners, found, base.jit)
            has_other_il = partners.base.il_shape != partners.diff.il_shape
            rank = (has_other_il, attribution.distance, -base.answers.shared_with(answers))
            candidates.append((rank, first, second, Traced(partners, found, attribution)))
    ranked = [each for *_, each in sorted(candidates, key=lambda each: each[:3])]
    waiting = {each.key: each for each in (*group.base, *group.diff) if each not in group.taken}
    nearest: dict[tuple[bool, int], Attribution] = {}
    for each in ranked:
        for context in each.partners:
            nearest.setdefault(context.key, each.attribution)
        if all(context.key in waiting for context in each.partners):
            for context in each.partners:
                del waiting[context.key]
            yield each
    for key, context in waiting.items():
        near = nearest.get(key)
        is_noise = near and not (near.proven or near.unknown or near.restless)
        # Generated methods of one name are not variants of each other.
        lacking: Lack = "method" if context.is_generated else "variant"
        yield Single(context, lacking, near.noise if near and is_noise else ())
