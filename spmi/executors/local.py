"""Runs partitions on this machine: the commands of each in turn, and all of them side by side."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from spmi.support.processes import Command, Ending, Process, thread_runner

Job = TypeVar("Job")
Result = TypeVar("Result")
Runner = Callable[[Command], Ending]


class _CancelledError(Exception):
    pass


class LocalExecutor:
    """On an error or Ctrl-C, every running command has ended by the time that `run` raises."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._lock = threading.Lock()
        self._running: set[Process] = set()
        self._cancelled = False

    def run(
        self, partitions: Sequence[Sequence[Job]], work: Callable[[Job, Runner], Result]
    ) -> list[Result]:
        """Call `work` for each job. It starts its commands through the runner that it is given."""

        def run_partition(jobs: Sequence[Job]) -> list[Result]:
            thread_runner.set(self.run_command)
            return [work(job, self.run_command) for job in jobs]

        with ThreadPoolExecutor(self._workers) as pool:
            try:
                futures = [pool.submit(run_partition, jobs) for jobs in partitions]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self.cancel()
                raise
        return [result for future in futures for result in future.result()]

    def run_command(self, command: Command) -> Ending:
        with self._lock:
            if self._cancelled:
                raise _CancelledError
            process = Process(command)
            self._running.add(process)
        ending = process.wait()
        with self._lock:
            self._running.remove(process)
            if self._cancelled:
                raise _CancelledError
        return ending

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for process in self._running:
                process.cancel()
