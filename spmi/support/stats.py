"""Confidence intervals for the few samples that a timed comparison can afford."""

import math
import statistics
from collections.abc import Sequence

import attrs

_LARGEST_LOG = 700  # few runs that differ wildly give an interval past any float
CONFIDENCE = 99

# Student's t for a two-sided 99% interval, by degrees of freedom.
_T = {1: 63.66, 2: 9.925, 3: 5.841, 4: 4.604, 5: 4.032, 6: 3.707, 7: 3.499, 8: 3.355, 9: 3.25}
_T |= {10: 3.169, 12: 3.055, 15: 2.947, 20: 2.845, 30: 2.75, 60: 2.66, 120: 2.617}


@attrs.frozen
class RelativeChange:
    """A relative change in percent, with its confidence interval."""

    percent: float
    low: float
    high: float

    def exceeds(self, floor: float) -> bool:
        """Whether the change is clearly not zero, and at least `floor` percent in size."""
        return (self.low > 0 or self.high < 0) and abs(self.percent) >= floor


def paired_change(base: Sequence[float], diff: Sequence[float]) -> RelativeChange:
    """For measurements taken in pairs. A single pair is taken to be exact."""
    logs = [math.log(second / first) for first, second in zip(base, diff, strict=True)]
    error = statistics.stdev(logs) / math.sqrt(len(logs)) if len(logs) > 1 else 0.0
    return _change(statistics.fmean(logs), error, max(1, len(logs) - 1))


def unpaired_change(base: Sequence[float], diff: Sequence[float]) -> RelativeChange:
    """Welch's interval, for two series of at least two that were taken at different times."""
    base_logs, diff_logs = list(map(math.log, base)), list(map(math.log, diff))
    base_variance = statistics.variance(base_logs) / len(base)
    diff_variance = statistics.variance(diff_logs) / len(diff)
    variance = base_variance + diff_variance
    spread = base_variance**2 / (len(base) - 1) + diff_variance**2 / (len(diff) - 1)
    freedom = variance**2 / spread if spread else 1
    mean = statistics.fmean(diff_logs) - statistics.fmean(base_logs)
    return _change(mean, math.sqrt(variance), max(1, freedom + 1e-9))


def _change(mean: float, error: float, freedom: float) -> RelativeChange:
    margin = error * _T[max(known for known in _T if known <= freedom)]
    logs = (min(value, _LARGEST_LOG) for value in (mean, mean - margin, mean + margin))
    return RelativeChange(*(100 * math.expm1(value) for value in logs))
