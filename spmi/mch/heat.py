"""The sampled time of a collection's run, as its manifest keeps it. All times are microseconds."""

import base64
import zlib
from array import array
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence

import attrs

from spmi.support.errors import DamagedError
from spmi.support.records import MAX_BYTES

NO_OFFSET = -1  # the time is that of a duplicate whose code was another
Offsets = Mapping[int, int]  # the time at each offset in a context's code


@attrs.frozen(kw_only=True)
class Heat:
    period: int  # the time that one sample stands for; after a merge, the longest
    outside: Mapping[str, int]  # the time in no context, by "precompiled", "runtime" and so on
    has_fixed_duration: bool  # faster code does more work there, and does not end sooner
    gaps: Sequence[str]  # a sentence for each reason why samples are missing
    contexts: str  # as `packed` gives them
    # The times in the contexts of each case of a benchmark, with no offsets.
    benchmarks: Mapping[str, str] = attrs.Factory(dict)

    def by_context(self, numbers: Container[int]) -> dict[int, Offsets]:
        """`numbers` are the collection's. One that was cut short has fewer than were sampled."""
        return {n: offsets for n, offsets in unpacked(self.contexts).items() if n in numbers}


def unpacked(text: str) -> dict[int, Offsets]:
    numbers, expander = array("q"), zlib.decompressobj()
    try:
        numbers.frombytes(expander.decompress(base64.b64decode(text), MAX_BYTES))
        if not expander.eof:
            raise ValueError("they are cut short")
        rows = list(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))
    except (ValueError, zlib.error) as error:
        hint = "Restore it, or remove its key `heat`."
        raise DamagedError(f"the samples in a manifest are damaged: {error}", hint) from None
    contexts: dict[int, dict[int, int]] = defaultdict(dict)
    for context, offset, time in rows:
        contexts[context][offset] = time
    return dict(contexts)


def packed(rows: Iterable[tuple[int, int, int]]) -> str:
    """Each row is a context's number, an offset and a time."""
    numbers = array("q", [number for row in sorted(rows) for number in row])
    return base64.b64encode(zlib.compress(numbers.tobytes())).decode()
