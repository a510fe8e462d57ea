"""A process tree as a process group, and on Linux as the children of a subreaper too."""

import sys

assert sys.platform != "win32"

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import time
from typing import Any, ClassVar

_SET_CHILD_SUBREAPER = 36
_ENDING_SECONDS = 20.0


class PosixTree:
    own_group: ClassVar[dict[str, Any]] = {"start_new_session": True}  # for Popen

    def __init__(self) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def pin(self, cpus: list[int]) -> int:
        """With raised priority, where that is allowed. Returns the niceness that was granted."""
        if sys.platform == "linux":
            os.sched_setaffinity(0, cpus)
            with contextlib.suppress(PermissionError):
                os.nice(-10)
            return os.nice(0)
        return 0

    def cpu_seconds(self) -> float:
        """A running total, so only the difference between two calls has a meaning."""
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def has_orphans(self) -> bool:
        """Whether any process still runs, once the command itself has been waited for."""
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            return True
        return False

    def ask_to_stop(self, child: subprocess.Popen[bytes]) -> None:
        os.killpg(child.pid, signal.SIGTERM)

    def end(self, child: subprocess.Popen[bytes]) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        deadline = time.monotonic() + _ENDING_SECONDS
        while self.has_orphans() and time.monotonic() < deadline:
            for pid in _children():  # ending one hands its own children over for the next round
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.005)


def _children() -> list[int]:
    found: list[int] = []
    if sys.platform == "linux":
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
                parent = int(file.read().rpartition(b")")[2].split()[1])
                if parent == os.getpid():
                    found.append(int(pid))
    return found
