"""Spreads a replay over worker processes, and gives the compilations back in order."""

import contextlib
import itertools
import os
import queue
import zlib
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spmi.engines.builtin.base_results import base_results
from spmi.engines.builtin.worker import Worker
from spmi.engines.options import is_about_alignment
from spmi.engines.replay_types import Compilation, ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.support.files import sha256_of
from spmi.support.locations import Cache
from spmi.support.threads import map_ahead

# Large enough to hide the exchange with a worker, small enough for the workers to end together.
_LARGEST_BATCH = 128
_SMALL_BATCH = 16  # for sides that take turns to be timed, and for results with all their answers


def replay_sides(
    replayer: Path,
    collection: CollectionFile,
    numbers: Sequence[int],
    sides: Sequence[ReplaySetup],
    cache: Cache,
) -> Generator[tuple[Compilation, ...], None, None]:
    """For each context, its compilation on every side. The first side may be a base."""
    width = max(1, min(sides[0].workers, len(numbers)))
    largest = _SMALL_BATCH if sides[0].meter or sides[0].answers else _LARGEST_BATCH
    size = max(1, min(largest, len(numbers) // (8 * width)))
    pools = _pools(cache, replayer, collection) if any(setup.borrow for setup in sides) else ""
    teams = [
        [Worker([replayer], collection, setup, pools) for setup in sides] for _ in range(width)
    ]
    idle: queue.SimpleQueue[list[Worker]] = queue.SimpleQueue()
    for team in teams:
        idle.put(team)

    def replay_batch(batch: _Batch) -> list[list[Compilation]]:
        team = idle.get()
        try:
            if sides[0].is_kept:
                return _base_last(team, batch, _may_trust_recording(sides))
            return _in_turns(team, batch)
        finally:
            idle.put(team)

    def cancel() -> None:
        for worker in itertools.chain(*teams):
            worker.cancel()

    with contextlib.ExitStack() as stack:
        if pools:
            stack.callback(_note_pools, cache, Path(pools))
        for worker in itertools.chain(*teams):
            stack.callback(worker.close)
        base = stack.enter_context(base_results(cache, replayer, collection, numbers, sides[0]))
        batches = _batches(numbers, size, base.earlier())
        ahead = width * (4 if sides[0].meanings else 16)  # those compilations are far larger
        results = map_ahead(replay_batch, batches, width, ahead=ahead, cancel=cancel)
        done = 0
        for compilations in stack.enter_context(contextlib.closing(results)):
            for compilation in compilations[0]:
                base.add(compilation)
            done += len(compilations[0])
            if done == len(numbers):  # now, as the caller need not ask beyond the last
                base.commit()
            yield from zip(*compilations, strict=True)


def _pools(cache: Cache, replayer: Path, collection: CollectionFile) -> str:
    """How the paths start under which the workers keep this collection's answers."""
    folder = cache.root / "pools"
    with contextlib.suppress(OSError):  # then each worker gathers its own
        folder.mkdir(parents=True, exist_ok=True)
    place = zlib.crc32(os.fsencode(collection.path.resolve()))
    return str(folder / f"{sha256_of(replayer)[:16]}-{place:08x}-")


def _note_pools(cache: Cache, start: Path) -> None:
    for pool in start.parent.glob(f"{start.name}*"):
        cache.add(pool)


class _Batch(NamedTuple):
    turn: int
    numbers: Sequence[int]
    earlier: Sequence[Compilation | None]  # the base's


def _batches(
    numbers: Sequence[int], size: int, earlier: Iterator[Compilation | None]
) -> Iterator[_Batch]:
    for turn, start in enumerate(range(0, len(numbers), size)):
        chosen = numbers[start : start + size]
        yield _Batch(turn, chosen, list(itertools.islice(earlier, len(chosen))))


def _in_turns(team: Sequence[Worker], batch: _Batch) -> list[list[Compilation]]:
    """In alternating order, so that a change in the machine's speed falls on all sides alike."""
    in_turn = reversed(team) if batch.turn % 2 else team
    compilations = {worker: worker.replay(batch.numbers) for worker in in_turn}
    return [compilations[worker] for worker in team]


def _base_last(team: Sequence[Worker], batch: _Batch, trusts: bool) -> list[list[Compilation]]:
    """The recording stands for its own JIT only where the diff gives that very code."""
    base, *others = team
    diffs = [worker.replay(batch.numbers) for worker in others]
    lacking = [n for n, known in zip(batch.numbers, batch.earlier, strict=True) if known is None]
    digests = {}
    if trusts and lacking:
        digests = {compilation.number: compilation.code_digest for compilation in diffs[0]}
    fresh = iter(base.replay(lacking, digests))
    return [[known or next(fresh) for known in batch.earlier], *diffs]


def _may_trust_recording(sides: Sequence[ReplaySetup]) -> bool:
    """The replayer takes a JIT that aligns loops otherwise for the recording one all the same."""
    return len(sides) == 2 and not is_about_alignment(sides)
