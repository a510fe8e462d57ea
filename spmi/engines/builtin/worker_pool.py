"""Spreads a replay over worker processes, and gives the outcomes back in order."""

import contextlib
import itertools
import queue
from collections.abc import Generator, Sequence
from pathlib import Path

from spmi.engines.builtin.worker import Worker
from spmi.engines.interface import Outcome, ReplaySetup
from spmi.mch.collection import Collection
from spmi.support.threads import map_ahead

# Large enough to hide the exchange with a worker, small enough for the workers to end together.
_LARGEST_BATCH = 128
_LARGEST_TIMED_BATCH = 16


def replay_sides(
    replayer: Path, collection: Collection, numbers: Sequence[int], sides: Sequence[ReplaySetup]
) -> Generator[tuple[Outcome, ...], None, None]:
    """For each context, its outcome on every side.

    The sides take turns on each batch, in alternating order, so a change in the machine's speed
    falls on all alike.
    """
    width = max(1, min(sides[0].workers, len(numbers)))
    largest = _LARGEST_TIMED_BATCH if sides[0].meter else _LARGEST_BATCH
    size = max(1, min(largest, len(numbers) // (8 * width)))
    batches = enumerate(numbers[at : at + size] for at in range(0, len(numbers), size))
    teams = [[Worker([replayer], collection, setup) for setup in sides] for _ in range(width)]
    idle: queue.SimpleQueue[list[Worker]] = queue.SimpleQueue()
    for team in teams:
        idle.put(team)

    def replay_batch(numbered: tuple[int, Sequence[int]]) -> list[list[Outcome]]:
        turn, batch = numbered
        team = idle.get()
        in_turn = reversed(team) if turn % 2 else team
        try:
            outcomes = {worker: worker.replay(batch) for worker in in_turn}
            return [outcomes[worker] for worker in team]
        finally:
            idle.put(team)

    def cancel() -> None:
        for worker in itertools.chain(*teams):
            worker.cancel()

    with contextlib.ExitStack() as stack:
        for worker in itertools.chain(*teams):
            stack.callback(worker.close)
        results = map_ahead(replay_batch, batches, width, ahead=16 * width, cancel=cancel)
        for outcomes in stack.enter_context(contextlib.closing(results)):
            yield from zip(*outcomes, strict=True)
