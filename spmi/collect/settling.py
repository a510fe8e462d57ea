"""Whether tiering had settled when a program ended: few methods were still being promoted."""

from collections.abc import Iterable

from spmi.mch.header import ContextInfo, Trait

_PROMOTED = ("InstrumentedTier0", "InstrumentedTier1", "Tier1")
_LAST_PART = 0.2  # of the run
_FEW = 0.02  # of all promotions


def has_settled(contexts: Iterable[ContextInfo], seconds: float) -> bool | None:
    """`contexts` are those of one process, which ran for `seconds`. None if it was not tiered."""
    is_tiered = has_tier1 = False
    compiled = set()
    promotions = []
    for context in contexts:
        if context.milliseconds is None:
            return None
        is_tiered |= context.has(Trait.TIERED)
        has_tier1 |= context.tier == "Tier1"
        # A method with a loop is instrumented from its first call.
        is_first_call = context.tier == "InstrumentedTier0" and context.method not in compiled
        compiled.add(context.method)
        if context.tier in _PROMOTED and not is_first_call:
            promotions.append(context.milliseconds / 1000)
    if not is_tiered:
        return None
    late = sum(time > seconds * (1 - _LAST_PART) for time in promotions)
    return has_tier1 and late <= _FEW * len(promotions)
