"""Replays on a Dask cluster. Only compilations come back, so the rest is as in a local run."""

import collections
import contextlib
import itertools
import math
import pickle
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from spmi.engines.compilation_files import CompilationWriter, read_compilations
from spmi.engines.interface import Engine
from spmi.engines.replay_types import Compilation, ReplaySetup
from spmi.engines.replayer import Replayer
from spmi.engines.request import EngineRequest
from spmi.executors.cluster import SHARED, Cluster, Task, connect
from spmi.mch.collection import CollectionFile
from spmi.mch.index import index_path, write_index
from spmi.replay.partition import runs
from spmi.support.console import count, log
from spmi.support.errors import SpmiError, VersionError
from spmi.support.files import StagedFile, scratch_directory, write_file
from spmi.support.links import link_file
from spmi.support.processes import tail

_COMPILATIONS = "compilations"
_CONTEXTS_IN_A_TASK = 10_000  # a lost worker costs about that many
_TASKS_FOR_A_WORKER = 4


@attrs.frozen
class ReplayTask:
    """It travels as a pickle, as Dask's own messages do. Its paths are in the shared folder."""

    engine: EngineRequest
    collection: Path
    sha256: str
    numbers: Sequence[int]
    sides: Sequence[ReplaySetup]

    @classmethod
    def read(cls, path: Path) -> "ReplayTask":
        task: ReplayTask = pickle.loads(path.read_bytes())
        return task

    def check(self, engine: Engine) -> None:
        """That this worker has the very files, and can load the JITs."""
        collection = CollectionFile.open(self.collection)
        if collection.sha256 != self.sha256:
            raise VersionError(f"{self.collection.name} was damaged on its way to this worker")
        for setup in self.sides:
            jit = engine.jit(setup.jit.path)
            if jit.sha256 != setup.jit.sha256:
                raise VersionError(f"{jit.path.name} was damaged on its way to this worker")
            engine.replayer.check(collection, jit)

    def run(self, engine: Engine) -> None:
        collection = engine.open(CollectionFile.open(self.collection, sha256=self.sha256))
        sides = [
            attrs.evolve(side, jit=attrs.evolve(side.jit, path=side.jit.path.absolute()), workers=1)
            for side in self.sides
        ]
        rows: Iterator[Sequence[Compilation]]
        if len(sides) == 1:
            rows = (
                [compilation]
                for compilation in engine.replayer.replay(collection, self.numbers, sides[0])
            )
        else:
            rows = engine.replayer.replay_pair(collection, self.numbers, *sides)
        with StagedFile(Path(_COMPILATIONS), durable=False) as file:
            writer = CompilationWriter(file)
            for row in rows:
                writer.add(row)
            writer.commit()


@attrs.frozen
class RemoteReplayer(Replayer):
    engine: Engine
    cluster: Cluster
    folder: Path
    partition_count: int | None
    _serial: Iterator[int] = attrs.Factory(itertools.count)

    def replay(
        self, collection: CollectionFile, numbers: Sequence[int], setup: ReplaySetup
    ) -> Generator[Compilation, None, None]:
        for (compilation,) in self._replay(collection, numbers, [setup]):
            yield compilation

    def replay_pair(
        self,
        collection: CollectionFile,
        numbers: Sequence[int],
        base: ReplaySetup,
        diff: ReplaySetup,
    ) -> Iterator[tuple[Compilation, Compilation]]:
        return self._replay(collection, numbers, [base, diff])

    def _replay(
        self, collection: CollectionFile, numbers: Sequence[int], sides: Sequence[ReplaySetup]
    ) -> Iterator[Any]:
        if not numbers:
            return
        whole = ReplayTask(
            engine=self.engine.shipper.request_for_workers,
            collection=self._share_collection(collection),
            sha256=collection.sha256,
            numbers=(),
            sides=[self._share_jit(side) for side in sides],
        )
        check = [*self._task(whole).arguments, "--check"]
        shares = self._divide(collection, numbers)
        tasks = [self._task(attrs.evolve(whole, numbers=share)) for share in shares]
        log.info("Replaying %s in %s", collection.name, count(len(tasks), "partition"))

        ended: set[Path] = set()
        waiting = collections.deque(task.destination for task in tasks)
        for end in self.cluster.run(self.folder / "shared", check, tasks):
            if end.code != 0:
                printed = tail(end.task.destination / "stderr.log")
                raise SpmiError(
                    f"partition {tasks.index(end.task)} of {collection.name} failed:\n"
                    + (printed or "  Every worker that tried it was lost."),
                    "See the workers' logs, or leave out -executor.",
                )
            ended.add(end.task.destination)
            while waiting and waiting[0] in ended:
                path = waiting.popleft() / _COMPILATIONS
                yield from read_compilations(path)
                path.unlink()

    def _divide(self, collection: CollectionFile, numbers: Sequence[int]) -> list[Sequence[int]]:
        for_balance = _TASKS_FOR_A_WORKER * self.cluster.size
        total = self.partition_count or max(
            for_balance, math.ceil(len(numbers) / _CONTEXTS_IN_A_TASK)
        )
        return [run for run in runs(collection, numbers, min(total, len(numbers))) if run]

    def _task(self, task: ReplayTask) -> Task:
        number = next(self._serial)
        write_file(self.folder / "shared" / f"{number}.task", pickle.dumps(task), durable=False)
        # Earlier ones go first, as their compilations are needed first.
        return Task(["run-replay", f"{SHARED}/{number}.task"], -number, self.folder / str(number))

    def _share_collection(self, collection: CollectionFile) -> Path:
        name = f"{collection.sha256[:16]}.mch"
        copy = self.folder / "shared" / name
        if not copy.exists():
            write_index(index_path(copy), collection.bounds[:-1])
            link_file(collection.path, copy)
        return Path(SHARED, name)

    def _share_jit(self, setup: ReplaySetup) -> ReplaySetup:
        name = Path(setup.jit.sha256[:16], setup.jit.path.name)
        copy = self.folder / "shared" / name
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            link_file(setup.jit.path, copy)
        return attrs.evolve(setup, jit=attrs.evolve(setup.jit, path=SHARED / name))


@contextlib.contextmanager
def on_a_cluster(
    engine: Engine, address: str, wait: float, partition_count: int | None
) -> Iterator[RemoteReplayer]:
    work = engine.finder.cache.work
    with connect(address, wait) as cluster, scratch_directory(work) as folder:
        yield RemoteReplayer(engine, cluster, folder, partition_count)
