"""Whether two PGO profiles of a method mean the same. The shim has these rules too."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

CounterKey = tuple[int, int, int]  # a counter's kind, its IL offset, and one more number

_BRANCH_SHIFT = 0.10  # a smaller move in a share is noise
_ENOUGH_COUNTS = 100  # and so is any move in fewer counts than this
_TARGET_SHIFT = 0.20
_STANDARD_ERRORS = 3.5


class Measured(NamedTuple):
    flow: Mapping[CounterKey, int]  # how often each block or edge ran
    samples: Mapping[CounterKey, Counter[str]]  # what each call or cast met


def shift(old: Measured, new: Measured) -> str | None:
    """In words. Raw counts differ in every run."""
    return _target_shift(old, new) or _branch_shift(old.flow, new.flow)


def shifts_a_sole_target(old: Measured, new: Measured) -> bool:
    """Whether a call became polymorphic, or ceased to be, or has another only target."""
    common = old.samples.keys() & new.samples.keys()
    sole = (place for place in common if 1 in (len(old.samples[place]), len(new.samples[place])))
    return (
        _target_shift(old, Measured({}, {place: new.samples[place] for place in sole})) is not None
    )


def _branch_shift(before: Mapping[CounterKey, int], after: Mapping[CounterKey, int]) -> str | None:
    if before.keys() != after.keys():
        return "instrumented in another way"
    old_total, new_total = sum(before.values()), sum(after.values())
    if min(old_total, new_total) < _ENOUGH_COUNTS:
        return None
    if _lacks_a_branch(before, after) or _lacks_a_branch(after, before):
        return "a branch is taken in only one of the profiles"
    moved = max(abs(before[key] / old_total - after[key] / new_total) for key in before)
    return f"a branch's share moved by {100 * moved:.0f} points" if moved >= _BRANCH_SHIFT else None


def _lacks_a_branch(own: Mapping[CounterKey, int], other: Mapping[CounterKey, int]) -> bool:
    """Beside a loop, the share of any other branch is small."""
    scale = min(1, sum(own.values()) / sum(other.values()))
    return any(not own[key] and scale * other[key] >= _ENOUGH_COUNTS for key in own)


def _target_shift(old: Measured, new: Measured) -> str | None:
    for place, after in new.samples.items():
        before = old.samples.get(place)
        if not (before and after):
            continue
        if any(_has_moved(target, before, after) for target in before | after):
            (was, _), (now, _) = before.most_common(1)[0], after.most_common(1)[0]
            if after[now] - after[was] > _TARGET_SHIFT * after.total():
                return f"the dominant target is now {now}"
            return f"the share of the target {was} is now {after[was] / after.total():.0%}"
    return None


def _has_moved(target: str, before: Counter[str], after: Counter[str]) -> bool:
    """A call keeps only a few samples, so a share must move by more than chance would move it."""
    old_total, new_total = before.total(), after.total()
    share = (before[target] + after[target]) / (old_total + new_total)
    error = math.sqrt(share * (1 - share) * (1 / old_total + 1 / new_total))
    moved = abs(before[target] / old_total - after[target] / new_total)
    return moved > max(_TARGET_SHIFT, _STANDARD_ERRORS * error)
