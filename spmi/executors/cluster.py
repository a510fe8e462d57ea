"""Runs spmi commands on a Dask cluster whose workers share no disk. Dask does the scheduling."""

from __future__ import annotations

import contextlib
import itertools
import logging
import re
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from spmi import __version__
from spmi.executors import dask_tasks
from spmi.support.console import log, size
from spmi.support.errors import SpmiError, UnavailableError, UsageError, VersionError
from spmi.support.files import StagedFile

SHARED = "../shared"  # where a command finds the shared files
_CHUNK_BYTES = 8 << 20
_POLL_SECONDS = 0.1
_MAX_ATTEMPTS = 3
_ADDRESS = re.compile(r"(tcp|tls)://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?/?")


@attrs.frozen
class Task:
    arguments: Sequence[str]
    priority: float
    destination: Path  # for the files that it leaves, with stdout.log and stderr.log


@attrs.frozen
class TaskEnd:
    task: Task
    worker: str | None  # None if it took down every worker that tried it
    code: int | None = None
    seconds: float = 0.0


@contextlib.contextmanager
def connect(address: str, wait: float) -> Iterator[Cluster]:
    """TLS is set up through Dask's own configuration."""
    if not _ADDRESS.fullmatch(address):  # it is not repeated, as the rest may be a secret
        raise UsageError(
            "-executor is not tcp://HOST:PORT or tls://HOST:PORT",
            "Dask takes its credentials from its own configuration.",
        )
    try:
        import cloudpickle
        from distributed import Client
    except ImportError:
        hint = "Install spmi with its `dask` extra."
        raise UnavailableError("-executor needs Dask", hint) from None
    cloudpickle.register_pickle_by_value(dask_tasks)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=wait, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UnavailableError(
            f"cannot reach a Dask scheduler at {address}: {error}",
            "Check -executor, and Dask's TLS settings.",
        ) from None
    with client:
        cluster = Cluster(client, address, wait)
        try:
            yield cluster
        finally:
            cluster.clean_up()


class Cluster:
    def __init__(self, client: Any, address: str, wait: float) -> None:
        self._client = client
        self._address = address
        self._wait = wait
        self._job = f"spmi-{uuid.uuid4().hex}"
        self._turn = 0
        self._ready: set[str] = set()
        self._sent: dict[str, set[Path]] = {}  # by worker
        self._serial = itertools.count()
        self._pending: dict[Any, tuple[str, Task, int]] = {}

    @property
    def size(self) -> int:
        """How many tasks its workers can run at once, as it stands."""
        return max(1, sum(self._client.nthreads().values()))

    def run(self, shared: Path, check: Sequence[str], tasks: Sequence[Task]) -> Iterator[TaskEnd]:
        """A worker must pass the command `check` before it gets work.

        It gets each file of `shared` once, even where a later run adds more.
        """
        self._turn += 1
        self._ready = set()
        last_had_workers = time.monotonic()
        submitted = False
        while self._pending or not submitted:
            workers = self._workers()
            for lost in self._sent.keys() - workers:  # another may come up at its address
                log.warning("the worker %s was lost, and others take over its work", lost)
                self._ready.discard(lost)
                del self._sent[lost]
            for worker in workers.keys() - self._ready:
                self._unless_lost(worker, self._admit, workers[worker], shared, check)
            if workers:
                last_had_workers = time.monotonic()
            elif time.monotonic() - last_had_workers > self._wait:
                raise UnavailableError(
                    f"the cluster at {self._address} has had no worker for {self._wait:g} s",
                    "Start some with `dask worker`, or allow a longer -worker_wait.",
                )
            if self._ready and not submitted:
                submitted = True
                for task in tasks:
                    self._submit(task, 1)
            for future in [future for future in self._pending if future.done()]:
                yield from self._collect(future)
            time.sleep(_POLL_SECONDS)

    def clean_up(self) -> None:
        with contextlib.suppress(Exception):  # whatever went wrong before matters more
            if self._client.status == "running":
                self._client.cancel(list(self._pending))
                self._client.run(dask_tasks.remove, self._job, "", on_error="ignore")

    def _workers(self) -> dict[str, str]:
        try:
            identity = self._client.sync(
                self._client.scheduler.identity, n_workers=-1, callback_timeout=self._wait
            )
        except (OSError, AttributeError):
            raise UnavailableError(
                f"the Dask scheduler at {self._address} is gone", "Run the command again."
            ) from None
        return {address: str(facts["name"]) for address, facts in identity["workers"].items()}

    def _call(self, worker: str, function: Callable[..., Any], *arguments: object) -> Any:
        """Runs `function` there, with the job as its first argument."""
        return self._client.run(function, self._job, *arguments, workers=[worker])[worker]

    def _unless_lost(self, worker: str, action: Callable[..., None], *arguments: object) -> bool:
        """False if the worker went away meanwhile. Its other errors are errors."""
        try:
            action(worker, *arguments)
        except (OSError, KeyError) as error:
            time.sleep(1)  # the scheduler may not have noticed yet
            if worker in self._workers():
                raise SpmiError(f"the worker {worker} failed: {error}", "See its log.") from None
            return False
        return True

    def _admit(self, worker: str, name: str, shared: Path, check: Sequence[str]) -> None:
        version = self._client.run(dask_tasks.spmi_version, workers=[worker])[worker]
        if version != __version__:
            raise VersionError(
                f"the worker {name} has spmi {version or 'missing'}, and this is {__version__}",
                "Install the same spmi everywhere.",
            )
        sent = 0
        if worker not in self._sent:  # one that comes back may have a part of some file
            self._call(worker, dask_tasks.remove, "shared")
        has = self._sent.setdefault(worker, set())
        files = sorted(path for path in shared.rglob("*") if path.is_file() and path not in has)
        has.update(files)
        for pieces in _pieces(shared, files):
            self._call(worker, dask_tasks.append, pieces)
            sent += sum(len(data) for _, data in pieces)
        future = self._client.submit(
            dask_tasks.run, self._job, "check", check, None, workers=[worker], pure=False
        )
        while not future.done():
            if worker not in self._workers():
                raise KeyError(worker)
            time.sleep(_POLL_SECONDS)
        if future.result()["code"] != 0:
            stderr = self._call(worker, dask_tasks.read, "check/stderr.log", 0, 4000)
            printed = stderr.decode(errors="replace").strip()
            raise VersionError(f"the worker {name} cannot take part:\n{printed}")
        self._call(worker, dask_tasks.mark_ready, self._turn)
        self._ready.add(worker)
        log.info("The worker %s is ready, with %s of files", name, size(sent))

    def _submit(self, task: Task, attempt: int) -> None:
        name = str(next(self._serial))
        call = (dask_tasks.run, self._job, name, task.arguments, self._turn)
        future = self._client.submit(*call, key=f"{self._job}-{name}", priority=task.priority)
        self._pending[future] = name, task, attempt

    def _collect(self, future: Any) -> Iterator[TaskEnd]:
        """A result counts once its files are here. Until then, a lost worker means another run."""
        from distributed import KilledWorker

        name, task, attempt = self._pending[future]
        try:
            end = future.result(timeout=1)
        except TimeoutError:  # its worker has just died, and Dask is running it again
            return
        except KilledWorker:
            end, attempt = None, _MAX_ATTEMPTS
        del self._pending[future]
        future.release()
        if end and self._unless_lost(end["address"], self._fetch, name, end["sizes"], task):
            yield TaskEnd(task, end["worker"], end["code"], end["seconds"])
        elif attempt < _MAX_ATTEMPTS:
            log.warning("a worker was lost before its result came back, so that runs again")
            self._submit(task, attempt + 1)
        else:
            yield TaskEnd(task, None)

    def _fetch(self, worker: str, name: str, sizes: dict[str, int], task: Task) -> None:
        for file_name, length in sizes.items():
            source = f"{name}/{file_name}"
            with StagedFile(task.destination / file_name, durable=False) as file:
                for offset in range(0, length, _CHUNK_BYTES):
                    file.write(self._call(worker, dask_tasks.read, source, offset, _CHUNK_BYTES))
                file.commit()
        self._call(worker, dask_tasks.remove, name)


def _pieces(folder: Path, files: Sequence[Path]) -> Iterator[list[tuple[str, bytes]]]:
    """Those files of the folder, in messages of bounded size. Small files share one."""
    message: list[tuple[str, bytes]] = []
    room = _CHUNK_BYTES
    for path in files:
        with path.open("rb") as file:
            while True:
                data = file.read(room)
                message.append((path.relative_to(folder).as_posix(), data))
                room -= len(data)
                if room:
                    break
                yield message
                message, room = [], _CHUNK_BYTES
    yield message
