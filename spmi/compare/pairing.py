"""Pairs the contexts of two recordings: first their methods, and then each method's tiers."""

import collections
import contextlib
import difflib
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from spmi.compare.pairs import Lack
from spmi.engines.replay_types import Compilation
from spmi.mch.header import ContextInfo, Trait
from spmi.mch.names import ordinals, unnumbered, without_parameters
from spmi.support.spool import Spool, grouped

Item = TypeVar("Item")


class Unmatched(NamedTuple):
    """A context of one recording and its replay, in search of a partner."""

    is_base: bool
    info: ContextInfo
    compilation: Compilation  # its digest covers the names of all that the code refers to
    is_certain: bool  # an equal digest then means equal code
    details: int | None  # a hash of what those names leave out. Format 1 has none.
    il_shape: int
    il_tokens: Sequence[int]  # hashes of their names, or 0
    decisions: int = 0  # a hash of what it inlined, and of the classes that it resolved calls for

    def with_details(self) -> "Unmatched":
        digest = hash((self.compilation.code_digest, self.details))
        return self._replace(compilation=self.compilation._replace(code_digest=digest))

    @property
    def is_generated(self) -> bool:
        return bool((self.info.traits or 0) & Trait.GENERATED)

    @property
    def name(self) -> str:
        """Methods that are made at run time are numbered in the order of a race."""
        name = self.info.name or ""
        return unnumbered(name) if self.is_generated else name


class Partners(NamedTuple):
    base: Unmatched
    diff: Unmatched


class Single(NamedTuple):
    context: Unmatched
    lacking: Lack  # of a partner in the other recording


Match = Partners | Single
Variants = list[Unmatched]  # the contexts of one side that have one name
Key = Callable[[Item], Hashable]


def _name_in_assembly(context: Unmatched) -> Hashable:
    return context.info.assembly, unnumbered(context.name)


def _name_in_any_assembly(context: Unmatched) -> Hashable:
    return unnumbered(context.name)


def _name_with_any_parameters(context: Unmatched) -> Hashable:
    return context.info.assembly, without_parameters(unnumbered(context.name))


def match(contexts: Iterable[Unmatched]) -> Iterator[Match]:
    """Every context appears in one match."""
    with contextlib.ExitStack() as spools:
        for key in (_name_in_assembly, _name_in_any_assembly, _name_with_any_parameters):
            waiting = spools.enter_context(contextlib.closing(Spool[Unmatched]()))
            for group in grouped(contexts, key):
                base, diff = _methods(group, is_base=True), _methods(group, is_base=False)
                # Where overloads came or went, which one became which is anyone's guess.
                may_pair = key is not _name_with_any_parameters or len(base) == len(diff) == 1
                if base and diff and may_pair:
                    yield from _match_family(base, diff)
                else:
                    for context in group:
                        waiting.add(context)
            contexts = waiting
        yield from (Single(context, "method") for context in contexts)


def _methods(group: Sequence[Unmatched], *, is_base: bool) -> list[Variants]:
    own = [context for context in group if context.is_base == is_base]
    methods = list(_by(own, lambda context: context.name).values())
    if len(methods) > 1:
        methods.sort(key=lambda method: ordinals(method[0].name))
    return methods


def _match_family(base: Sequence[Variants], diff: Sequence[Variants]) -> Iterator[Match]:
    """The lambdas of one method, say. Mostly a family is one method on each side."""
    names = [[method[0].name for method in side] for side in (base, diff)]
    if names[0] == names[1]:
        return _match_in_order(base, diff, [])
    return _match_in_order(base, diff, [_whole_il, _il_shape])


def _whole_il(method: Variants) -> Hashable:
    return method[0].il_shape, tuple(method[0].il_tokens)


def _il_shape(method: Variants) -> Hashable:
    return method[0].il_shape


def _match_in_order(
    base: Sequence[Variants], diff: Sequence[Variants], keys: Sequence[Key[Variants]]
) -> Iterator[Match]:
    """As a diff of texts does. Methods that changed places are not paired, as that is a change."""
    if keys and base and diff:
        key, *weaker = keys
        matcher = difflib.SequenceMatcher(None, [*map(key, base)], [*map(key, diff)], False)
        for kind, base_start, base_end, diff_start, diff_end in matcher.get_opcodes():
            block = base[base_start:base_end], diff[diff_start:diff_end]
            yield from _match_in_order(*block, [] if kind == "equal" else weaker)
    elif len(base) == len(diff):
        for before, after in zip(base, diff, strict=True):
            yield from _match_tiers(before, after)
    else:
        yield from _match_by_number(base, diff)


def _match_by_number(base: Sequence[Variants], diff: Sequence[Variants]) -> Iterator[Match]:
    """Some were edited while others came or went, as when a lambda gains one inside it."""
    namesakes = {method[0].name: method for method in diff}
    paired = set()
    for before in base:
        after = namesakes.get(before[0].name)
        if after and _has_no_closer(before, after, diff) and _has_no_closer(after, before, base):
            paired.add(before[0].name)
            yield from _match_tiers(before, after)
    rest = [context for context in itertools.chain(*base, *diff) if context.name not in paired]
    has_both_sides = all(_sides(rest))
    for context in rest:
        yield Single(context, "certainty" if has_both_sides else "method")


def _has_no_closer(method: Variants, partner: Variants, rivals: Sequence[Variants]) -> bool:
    """By how many of the same things their IL names. A new lambda can take an old one's number."""
    named = set(method[0].il_tokens) - {0}

    def shared(other: Variants) -> int:
        return len(named.intersection(other[0].il_tokens))

    return shared(partner) == max(map(shared, rivals))


def _match_tiers(base: Variants, diff: Variants) -> Iterator[Match]:
    tiers = _by([*base, *diff], lambda context: (context.info.tier, context.info.osr_offset))
    for contexts in tiers.values():
        yield from _match_namesakes(contexts)


def _match_namesakes(contexts: list[Unmatched]) -> Iterator[Match]:
    """Stubs share a name, and so do overloads that differ only in what a name leaves out."""
    if all(context.details is not None for context in contexts):
        contexts = [context.with_details() for context in contexts]
    if [context.is_base for context in contexts] == [True, False]:  # as nearly all are
        yield Partners(*contexts)
        return
    rest = []
    for alike in _by(contexts, lambda context: context.compilation.code_digest).values():
        base, diff = _sides(alike)
        pairs = [Partners(*pair) for pair in zip(base, diff, strict=False)]
        yield from pairs
        rest += [*base[len(pairs) :], *diff[len(pairs) :]]
    keys: list[Key[Unmatched]] = [lambda c: c.info.method, lambda c: c.il_shape, lambda _: None]
    for key in keys:
        groups, rest = _by(rest, key).values(), []
        for group in groups:
            base, diff = _sides(group)
            if len(base) == len(diff) == 1:
                yield Partners(base[0], diff[0])
            else:
                rest += group
    has_both_sides = all(_sides(rest))
    yield from (Single(context, "certainty" if has_both_sides else "tier") for context in rest)


def _sides(contexts: Sequence[Unmatched]) -> tuple[list[Unmatched], list[Unmatched]]:
    base = [context for context in contexts if context.is_base]
    diff = [context for context in contexts if not context.is_base]
    return base, diff


def _by(items: Iterable[Item], key: Key[Item]) -> dict[Hashable, list[Item]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
