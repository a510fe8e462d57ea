"""The built-in engine: spmi's own shim and replayer, on a stock .NET."""

from __future__ import annotations

import collections
import itertools
import queue
import uuid
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from spmi.engines.builtin import binaries, recording
from spmi.engines.builtin.worker import Worker
from spmi.engines.interface import Engine, Jit, Outcome, Recorded, Replay
from spmi.errors import InputError, SpmiError, VersionError
from spmi.files import sha256_of
from spmi.mch.collection import Collection
from spmi.processes import run_tool

# Large enough to hide the exchange with a worker, small enough for the workers to end together.
_LARGEST_BATCH = 128


class BuiltinEngine(Engine):
    def __init__(self, default_jit: Callable[[], Path]) -> None:
        """`default_jit` is called only if it is needed, as it may have to fetch a runtime."""
        self.guids = binaries.supported_guids()
        self._default_jit = default_jit

    def jit(self, path: Path | None = None) -> Jit:
        path = (path or self._default_jit()).absolute()
        if not path.is_file():
            raise InputError(f"there is no JIT at {path}", "Name the file, such as libclrjit.so.")
        program = binaries.replayer(self.guids[0])
        probe = run_tool([program, "probe", path], "load the JIT", timeout=60, check=False)
        if not probe.ending.succeeded:
            cause = probe.stderr.strip() or f"the replayer {probe.ending.describe()}"
            raise InputError(
                f"cannot load {path} as a JIT: {cause}", "Name a libclrjit.so built for linux-x64."
            )
        guid, *lines = probe.stdout.splitlines()
        options = {name: kind for kind, _, name in (line.partition(" ") for line in lines)}
        return Jit(path, sha256_of(path), str(uuid.UUID(bytes_le=bytes.fromhex(guid))), options)

    def check_recording(self, jit: Jit) -> None:
        if jit.guid not in self.guids:
            raise VersionError(
                f"{jit.path} has the JIT-EE version {jit.guid}, and the built-in engine supports "
                + ", ".join(self.guids),
                "Leave out -dotnet and -runtime to have .NET 10 fetched, or pass -core_root DIR.",
            )

    def prepare_recording(
        self, directory: Path, environment: Mapping[str, str], jit: Path | None
    ) -> dict[str, str]:
        return recording.prepare(directory, environment, jit)

    def finish_recording(self, directory: Path, stderr: Path) -> Recorded:
        return recording.finish(directory, stderr, self._guid_of)

    def _guid_of(self, path: Path) -> str:
        try:
            return str(self.jit(path).guid)
        except SpmiError:
            return "(unknown)"

    def check_replay(self, collection: Collection, jit: Jit) -> None:
        if collection.flavor.engine != "builtin":
            raise VersionError(
                f"{collection.path} is in upstream's format, which needs upstream's tools",
                "Pass -core_root DIR, from the build that recorded it.",
            )
        if collection.flavor.guid != jit.guid:
            raise VersionError(
                "the collection and the JIT have different JIT-EE versions:\n"
                f"  {collection.flavor.guid}  {collection.path}\n  {jit.guid}  {jit.path}",
                "Use a JIT of the .NET release that recorded the collection, or collect again.",
            )
        self.check_recording(jit)

    def replay(
        self, collection: Collection, numbers: Sequence[int], how: Replay
    ) -> Generator[Outcome, None, None]:
        self.check_replay(collection, how.jit)
        size = max(1, min(_LARGEST_BATCH, len(numbers) // (8 * how.workers)))
        batches = (numbers[at : at + size] for at in range(0, len(numbers), size))
        workers = [Worker(collection, how) for _ in range(max(1, min(how.workers, len(numbers))))]
        idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in workers:
            idle.put(worker)

        def run(batch: Sequence[int]) -> list[Outcome]:
            worker = idle.get()
            try:
                return worker.replay(batch)
            finally:
                idle.put(worker)

        pool = ThreadPoolExecutor(len(workers))
        try:
            # Only so many batches are ahead of the reader, which bounds the memory.
            ahead: collections.deque[Future[list[Outcome]]] = collections.deque(
                pool.submit(run, batch) for batch in itertools.islice(batches, 16 * len(workers))
            )
            while ahead:
                outcomes = ahead.popleft().result()
                ahead.extend(pool.submit(run, batch) for batch in itertools.islice(batches, 1))
                yield from outcomes
        except BaseException:
            for worker in workers:
                worker.cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
            for worker in workers:
                worker.close()
