"""Pairs the contexts of two recordings: first their methods, and then each method's tiers."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from spmi.compare.likeness import most_alike, stretches_of
from spmi.compare.pairs import Cause, Lack
from spmi.engines.replay_types import Compilation
from spmi.mch.header import TIERS, UNOPTIMIZED_TIERS, ContextInfo, Trait
from spmi.mch.names import ordinals, unnumbered, without_parameters
from spmi.support.spool import Spool, grouped

Item = TypeVar("Item")
_MOST_YARDSTICKS = 8


class Unmatched(NamedTuple):
    """A context of one recording and its replay, in search of a partner."""

    is_base: bool
    info: ContextInfo
    name: str  # as the diff spells it. What is made at run time has no number, as races give those.
    compilation: Compilation  # its digest covers the names of all that the code refers to
    is_certain: bool = True  # an equal digest then means equal code
    details: int | None = None  # a hash of what those names leave out. Format 1 has none.
    il_shape: int = 0
    il_tokens: Sequence[int] = ()  # hashes of their names, or 0
    il: bytes = b""  # with no tokens, and only if the compiler has numbered the method
    edited: Sequence[str] = ()  # of the method and all that it inlined, as the assemblies tell
    rebound: Sequence[str] = ()  # in the diff: its P/Invokes that now lead elsewhere
    has_old_names: bool = False  # it or something in its code was renamed
    is_rebuilt: bool | None = None  # whether its assembly differs between the sides

    def with_digest_of(self, more: Hashable) -> "Unmatched":
        digest = hash((self.compilation.code_digest, more))
        return self._replace(compilation=self.compilation._replace(code_digest=digest))

    @property
    def key(self) -> tuple[bool, int]:
        return self.is_base, self.info.number

    @property
    def is_generated(self) -> bool:
        return self.info.has(Trait.GENERATED)

    @property
    def skips_tiering(self) -> bool:
        """In a process that has tiering."""
        has_tiering = not self.info.has(Trait.TIERING_OFF)
        return has_tiering and self.info.tier in ("FullOpts", "MinOpts")


class Partners(NamedTuple):
    base: Unmatched
    diff: Unmatched


class Single(NamedTuple):
    context: Unmatched
    lacking: Lack | None  # None if its code is that of a context which has another partner
    noise: Sequence[Cause] = ()  # if only that sets a variant apart from one of the other side


class Rivals(NamedTuple):
    """Variants of one method, none with equal code. Their answers must tell which go together."""

    base: Sequence[Unmatched]
    diff: Sequence[Unmatched]
    taken: Sequence[Unmatched] = ()  # those of them that have a partner, and are only a yardstick


Match = Partners | Single | Rivals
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
                    continue
                for context in group:
                    if context.is_rebuilt is False:  # so it has not moved, nor its parameters
                        yield Single(context, "method")
                    else:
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
    if base[0][0].is_rebuilt is False:
        return _match_unedited(base, diff)
    return _match_in_order(base, diff, [_whole_il, _il_shape])


def _whole_il(method: Variants) -> Hashable:
    return method[0].il_shape, tuple(method[0].il_tokens)


def _il_shape(method: Variants) -> Hashable:
    return method[0].il_shape


def _match_unedited(base: Sequence[Variants], diff: Sequence[Variants]) -> Iterator[Match]:
    """Each run may reach other members. Only the numbers of their type arguments can have moved."""
    rest = [*base, *diff]
    keys: list[Key[Variants]] = [lambda method: method[0].name, _whole_il]
    for key in keys:
        groups, rest = _by(rest, key).values(), []
        for group in groups:
            before = [method for method in group if method[0].is_base]
            after = [method for method in group if not method[0].is_base]
            for pair in zip(before, after, strict=False):
                yield from _match_tiers(*pair)
            rest += [*before[len(after) :], *after[len(before) :]]
    yield from (Single(context, "method") for context in itertools.chain(*rest))


def _match_in_order(
    base: Sequence[Variants], diff: Sequence[Variants], keys: Sequence[Key[Variants]]
) -> Iterator[Match]:
    """As a diff of texts does. Methods that changed places are not paired, as that is a change."""
    if keys and base and diff:
        key, *weaker = keys
        for old, new, are_equal in stretches_of([*map(key, base)], [*map(key, diff)]):
            yield from _match_in_order(base[old], diff[new], [] if are_equal else weaker)
    elif len(base) == len(diff):
        for before, after in zip(base, diff, strict=True):
            yield from _match_tiers(before, after)
    else:
        yield from _match_by_likeness(base, diff)


def _match_by_likeness(base: Sequence[Variants], diff: Sequence[Variants]) -> Iterator[Match]:
    """Some were edited while others came or went. A new lambda can take an old one's number."""
    bodies = [[(*method[0].il, *method[0].il_tokens) for method in side] for side in (base, diff)]
    partners = dict(most_alike(*bodies))
    for before, after in partners.items():
        yield from _match_tiers(base[before], diff[after])
    rest = [method for place, method in enumerate(base) if place not in partners]
    taken = set(partners.values())
    rest += [method for place, method in enumerate(diff) if place not in taken]
    yield from (Single(context, "method") for context in itertools.chain(*rest))


def _match_tiers(base: Variants, diff: Variants) -> Iterator[Match]:
    tiers = _by([*base, *diff], lambda context: (context.info.tier, context.info.osr_offset))
    alone = []
    for contexts in tiers.values():
        if all(_sides(contexts)):
            yield from _match_namesakes(contexts)
        else:
            alone += contexts
    if alone:
        yield from _match_across_tiers(alone, base[0].il_shape != diff[0].il_shape)


def _match_across_tiers(contexts: list[Unmatched], is_edited: bool) -> Iterator[Match]:
    """A new loop or an attribute can give a method other tiers. Timing only takes some away."""
    contexts.sort(key=lambda context: (_optimization(context), context.info.osr_offset))
    base, diff = _sides(contexts)
    has_one_process_kind = len({c.info.has(Trait.TIERING_OFF) for c in contexts}) == 1
    is_debuggable = {context.info.tier for context in contexts} == {"FullOpts", "MinOpts"}
    has_a_reason = is_edited or is_debuggable or any(each.skips_tiering for each in contexts)
    lacking: Lack = "tier"
    while base and diff and has_a_reason and has_one_process_kind:
        before, after = base.pop(), diff.pop()
        if before.skips_tiering != after.skips_tiering:  # a change, even if the last code is equal
            after, lacking = after.with_digest_of(after.info.tier), "tiering"
        yield Partners(before, after)
    yield from (Single(context, lacking) for context in (*base, *diff))


def _optimization(context: Unmatched) -> tuple[bool, bool, int]:
    tier = context.info.tier
    is_final = tier in ("Tier1", "FullOpts")
    return tier not in UNOPTIMIZED_TIERS, is_final, TIERS.index(tier) if tier else 0


def _match_namesakes(contexts: list[Unmatched]) -> Iterator[Match]:
    """A method can have variants. Stubs share a name, and so do some overloads."""
    if all(context.details is not None for context in contexts):
        contexts = [context.with_digest_of(context.details) for context in contexts]
    if [context.is_base for context in contexts] == [True, False]:  # as nearly all are
        yield Partners(*contexts)
        return
    rest: list[Unmatched] = []
    spare: list[Unmatched] = []
    for alike in _by(contexts, lambda context: context.compilation.code_digest).values():
        base, diff = _sides(alike)
        yield from map(Partners, base, diff)
        (spare if base and diff else rest).extend([*base[len(diff) :], *diff[len(base) :]])
    # Two variants with equal code may have come apart on the other side.
    base, diff = _sides(rest)
    for own, lacking in zip(
        _sides(spare), (len(diff) - len(base), len(base) - len(diff)), strict=True
    ):
        rest += own[: max(0, lacking)]
        yield from (Single(context, None) for context in own[max(0, lacking) :])
    base, diff = _sides(rest)
    if len(base) == len(diff):
        yield from [Rivals(base, diff)] if rest else []
        return
    has_more_in_base = len(base) > len(diff)
    left_over = {each.key for each in rest}
    others = (c for c in contexts if c.is_base != has_more_in_base and c.key not in left_over)
    taken = list(itertools.islice(others, _MOST_YARDSTICKS))
    yield Rivals(*_sides([*rest, *taken]), taken)


def _sides(contexts: Sequence[Unmatched]) -> tuple[list[Unmatched], list[Unmatched]]:
    base = [context for context in contexts if context.is_base]
    diff = [context for context in contexts if not context.is_base]
    return base, diff


def _by(items: Iterable[Item], key: Key[Item]) -> dict[Hashable, list[Item]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
