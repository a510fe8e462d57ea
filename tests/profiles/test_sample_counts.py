"""CPU profiles of other profilers, which have time but no count."""

import pytest

from spmi.profiles.pprof import Profile, Stack


@pytest.mark.parametrize(
    ("kind", "period", "values", "counts"),
    [
        (("samples", "count"), 0, [3, 1], [3, 1]),
        (("cpu", "nanoseconds"), 0, [30_000_000, 10_000_000], [3, 1]),
        (("cpu", "milliseconds"), 5_000_000, [30, 10], [6, 2]),
        (("cpu", "nanoseconds"), 0, [3_000, 1_000], [3, 1]),
        (("alloc_space", "bytes"), 0, [3, 1], None),
    ],
)
def test_cpu_time_stands_in_for_a_count(kind, period, values, counts):
    samples = {Stack.of([name]): [value] for name, value in zip("AB", values, strict=True)}
    profile = Profile(
        types=[kind], samples=samples, period_type=("cpu", "nanoseconds"), period=period
    )
    found = profile.sample_counts()
    assert (found and list(found.values())) == counts
