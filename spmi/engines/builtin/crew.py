"""Spreads a replay over worker processes, and gives the outcomes back in order."""

from __future__ import annotations

import collections
import itertools
import queue
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor

from spmi.engines.builtin.worker import Worker
from spmi.engines.interface import Outcome, Replay
from spmi.mch.collection import Collection

# Large enough to hide the exchange with a worker, small enough for the workers to end together.
_LARGEST_BATCH = 128
_LARGEST_TIMED_BATCH = 16


def replay_sides(
    collection: Collection, numbers: Sequence[int], sides: Sequence[Replay]
) -> Generator[tuple[Outcome, ...], None, None]:
    """For each context, its outcome on every side.

    The sides take turns on each batch, in alternating order, so a change in the machine's speed
    falls on all alike.
    """
    width = max(1, min(sides[0].workers, len(numbers)))
    largest = _LARGEST_TIMED_BATCH if sides[0].meter else _LARGEST_BATCH
    size = max(1, min(largest, len(numbers) // (8 * width)))
    batches = enumerate(numbers[at : at + size] for at in range(0, len(numbers), size))
    teams = [[Worker(collection, how) for how in sides] for _ in range(width)]
    idle: queue.SimpleQueue[list[Worker]] = queue.SimpleQueue()
    for team in teams:
        idle.put(team)

    def run(turn: int, batch: Sequence[int]) -> list[list[Outcome]]:
        team, step = idle.get(), -1 if turn % 2 else 1
        try:
            return [worker.replay(batch) for worker in team[::step]][::step]
        finally:
            idle.put(team)

    pool = ThreadPoolExecutor(width)
    try:
        # Only so many batches are ahead of the reader, which bounds the memory.
        ahead = collections.deque(
            pool.submit(run, *batch) for batch in itertools.islice(batches, 16 * width)
        )
        while ahead:
            outcomes = ahead.popleft().result()
            ahead.extend(pool.submit(run, *batch) for batch in itertools.islice(batches, 1))
            yield from zip(*outcomes, strict=True)
    except BaseException:
        for worker in itertools.chain(*teams):
            worker.cancel()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        for worker in itertools.chain(*teams):
            worker.close()
