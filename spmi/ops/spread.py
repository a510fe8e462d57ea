"""Where a replay or a diff runs: here, on a Dask cluster, or as one partition of a pipeline."""

import contextlib
from pathlib import Path

import attrs

from spmi.engines.interface import Engine
from spmi.engines.replayer import Replayer
from spmi.ops.result import Result
from spmi.ops.workspace import Workspace
from spmi.replay.partition import Partition
from spmi.support.console import log
from spmi.support.defaults import DEFAULT_WORKER_WAIT
from spmi.support.errors import UsageError


def check_spread(executor: str, partition_count: int | None, partition_index: int | None) -> None:
    if executor != "local" and not executor.startswith(("tcp://", "tls://")):
        raise UsageError(
            f"{executor!r} is no executor", "Write local, tcp://HOST:PORT or tls://HOST:PORT."
        )
    if partition_index is not None and not partition_count:
        raise UsageError("-partition_index needs -partition_count", "Add that.")
    if partition_index is not None and executor != "local":
        raise UsageError("-partition_index runs its partition here", "Leave out -executor.")


@attrs.frozen(kw_only=True)
class Spread:
    executor: str = "local"
    worker_wait: float = DEFAULT_WORKER_WAIT
    partition_count: int | None = None
    partition_index: int | None = None

    def __attrs_post_init__(self) -> None:
        check_spread(self.executor, self.partition_count, self.partition_index)
        if (partition := self.partition) and partition.index >= partition.count:
            raise UsageError(
                f"there is no partition {partition.index}", f"They are 0 to {partition.count - 1}."
            )

    @property
    def partition(self) -> Partition | None:
        if self.partition_index is None or self.partition_count is None:
            return None
        return Partition(self.partition_index, self.partition_count)

    def replayer(self, engine: Engine) -> contextlib.AbstractContextManager[Replayer]:
        if self.executor == "local":
            if self.partition_count and self.partition is None:
                log.warning("all partitions run here, as there is no -partition_index or -executor")
            return contextlib.nullcontext(engine.replayer)
        from spmi.replay.remote import on_a_cluster

        return on_a_cluster(engine, self.executor, self.worker_wait, self.partition_count)


def run_task(workspace: Workspace, path: Path, *, only_check: bool) -> Result:
    """What a Dask worker does for a `RemoteReplayer`."""
    from spmi.replay.remote import ReplayTask

    task = ReplayTask.read(path)
    engine = workspace.with_engine(task.engine).engine
    if only_check:
        task.check(engine)
    else:
        task.run(engine)
    return Result()
