"""Counts what a collection holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import attrs

from spmi.mch.header import ContextInfo, Trait


@attrs.frozen
class Census:
    contexts: int
    methods: int | None
    kinds: Counter[tuple[str | None, int | None]]  # by tier and traits
    options: Counter[tuple[str, str]]  # by name and value

    @classmethod
    def take(cls, contexts: Iterable[ContextInfo]) -> Census:
        methods: set[bytes | None] = set()
        kinds: Counter[tuple[str | None, int | None]] = Counter()
        option_sets: Counter[tuple[tuple[str, str], ...]] = Counter()
        for context in contexts:
            methods.add(context.method)
            kinds[context.tier, context.traits] += 1
            option_sets[tuple((context.options or {}).items())] += 1
        options: Counter[tuple[str, str]] = Counter()
        for option_set, number in option_sets.items():
            options.update(dict.fromkeys(option_set, number))
        return cls(kinds.total(), None if None in methods else len(methods), kinds, options)

    @property
    def knows_traits(self) -> bool:
        return all(traits is not None for _, traits in self.kinds)

    @property
    def tiers(self) -> dict[str, int] | None:
        tiers: Counter[str | None] = Counter()
        for (tier, _), number in self.kinds.items():
            tiers[tier] += number
        return None if None in tiers else {str(tier): n for tier, n in tiers.most_common()}

    @property
    def jit_options(self) -> dict[str, str]:
        """Each option that any context has, with its most common value."""
        return dict(sorted(dict(key for key, _ in reversed(self.options.most_common())).items()))

    def count(self, *tiers: str, having: Trait | None = None, lacking: Trait | None = None) -> int:
        return sum(
            number
            for (tier, traits), number in self.kinds.items()
            if (not tiers or tier in tiers)
            and (having is None or (traits or 0) & having)
            and (lacking is None or not (traits or 0) & lacking)
        )
