"""What runs on a Dask worker. It travels by value, so a worker with no spmi can still say so."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def _home(job: str, dask_worker: Any) -> Path:
    return Path(dask_worker.local_directory, job)


def spmi_version() -> str | None:
    try:
        import spmi
    except ImportError:
        return None
    return spmi.__version__


def append(job: str, pieces: Sequence[tuple[str, bytes]], dask_worker: Any) -> None:
    for name, data in pieces:
        path = _home(job, dask_worker) / "shared" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)


def mark_ready(job: str, turn: int, dask_worker: Any) -> None:
    (_home(job, dask_worker) / f"ready-{turn}").touch()


def read(job: str, name: str, offset: int, size: int, dask_worker: Any) -> bytes:
    with (_home(job, dask_worker) / name).open("rb") as file:
        file.seek(offset)
        return file.read(size)


def remove(job: str, name: str, dask_worker: Any) -> None:
    shutil.rmtree(_home(job, dask_worker) / name, ignore_errors=True)


def run(job: str, name: str, arguments: Sequence[str], turn: int | None) -> dict[str, Any]:
    """Run spmi in a new folder called `name`, beside the shared files, and list what it left.

    The worker must have been made ready for `turn`, unless that is None.
    """
    from distributed import Reschedule, get_worker

    worker: Any = get_worker()
    home = _home(job, worker)
    key = worker.get_current_task()
    if turn is not None and not (home / f"ready-{turn}").exists():  # it has only just joined
        time.sleep(0.5)
        raise Reschedule

    from spmi.support.processes import Command, Process

    folder = home / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    command = Command(
        arguments=[sys.executable, "-P", "-m", "spmi", *arguments],
        environment=os.environ,
        directory=folder,
        stdout=folder / "stdout.log",
        stderr=folder / "stderr.log",
    )
    process = Process(command)
    done = threading.Event()

    def watch() -> None:
        """Dask cannot stop a running task, but it does note that nobody wants the result."""
        while not done.wait(0.2):
            task = worker.state.tasks.get(key)
            if task is None or task.state == "cancelled":
                process.cancel()

    threading.Thread(target=watch, daemon=True).start()
    ending = process.wait()
    done.set()
    if ending.end == "cancelled":
        shutil.rmtree(folder, ignore_errors=True)
        raise Reschedule
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {
        "address": worker.address,
        "worker": str(worker.name),
        "code": ending.code,
        "seconds": ending.seconds,
        "sizes": {path.relative_to(folder).as_posix(): path.stat().st_size for path in files},
    }
