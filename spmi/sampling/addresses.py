"""Samples as every sampler gives them, and the code that their addresses lie in."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

Owner = TypeVar("Owner")


class Sample(NamedTuple):
    time: int  # in nanoseconds of the machine's monotonic clock
    thread: int
    nanoseconds: int  # the CPU time that it stands for
    stack: Sequence[int]  # the leaf first


class Code(NamedTuple, Generic[Owner]):
    time: int  # when it was known to be there
    start: int
    size: int
    owner: Owner


class CodeMap(Generic[Owner]):
    """It knows only the addresses that it was made with. Freed code makes way for other code."""

    def __init__(self, pieces: Iterable[Code[Owner]], addresses: Iterable[int]) -> None:
        known = sorted(set(addresses))
        self._tenants: dict[int, list[Code[Owner]]] = defaultdict(list)
        for code in sorted(pieces, key=_time):
            first = bisect.bisect_left(known, code.start)
            for address in known[first : bisect.bisect_left(known, code.start + code.size)]:
                self._tenants[address].append(code)

    def at(self, address: int, time: int) -> Code[Owner] | None:
        """Some code, such as a library, is noticed only after it has run."""
        tenants = self._tenants.get(address)
        if not tenants:
            return None
        return tenants[max(0, bisect.bisect(tenants, time, key=_time) - 1)]


def _time(code: Code[Owner]) -> int:
    return code.time
