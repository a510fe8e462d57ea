"""Which differences between two PGO profiles count."""

from collections import Counter

import pytest

from spmi.profiles.shifts import Measured, shift, shifts_a_sole_target


def call(**targets):
    return Measured({}, {(195, 0, 0): Counter(targets)})


def edges(*counts):
    return Measured({(385, offset, 0): count for offset, count in enumerate(counts)}, {})


@pytest.mark.parametrize(
    ("old", "new", "has_shifted", "of_a_sole_target"),
    [
        (call(a=32), call(a=22, b=10), False, False),
        (call(a=32), call(a=21, b=11), True, True),
        (call(a=32), call(b=32), True, True),
        (call(a=12, b=20), call(a=20, b=12), False, False),
        (call(a=15, b=15, c=2), call(a=2, b=19, c=11), True, False),
        (edges(500, 500), edges(5400, 4600), False, False),
        (edges(500, 500), edges(650, 350), True, False),
        (edges(10, 40), edges(40, 10), False, False),
        (edges(99_800, 200, 0), edges(99_800, 0, 200), True, False),
    ],
)
def test_a_shift_is_more_than_chance_gives(old, new, has_shifted, of_a_sole_target):
    for first, second in ((old, new), (new, old)):
        assert (shift(first, second) is not None) == has_shifted
        assert shifts_a_sole_target(first, second) == of_a_sole_target
