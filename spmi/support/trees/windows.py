"""A process tree as a job object. The guard joins it, and so do all its descendants."""

import sys

assert sys.platform == "win32"

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from ctypes import wintypes
from typing import Any, ClassVar

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = wintypes.HANDLE
_THIS_PROCESS = wintypes.HANDLE(-1)

# Kinds of information about a job.
_ACCOUNTING = 1
_PROCESS_LIST = 3
_LIMITS = 9

_KILL_ON_CLOSE = 0x2000
_MORE_DATA = 234
_ENDING_SECONDS = 20.0


class _Limits(ctypes.Structure):
    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("sizes", ctypes.c_size_t * (15 if sys.maxsize > 2**32 else 23)),
    )


class _Accounting(ctypes.Structure):
    _fields_ = (("times", ctypes.c_int64 * 4), ("counts", wintypes.DWORD * 4))


class _ProcessList(ctypes.Structure):
    _fields_ = (
        ("assigned", wintypes.DWORD),
        ("listed", wintypes.DWORD),
        ("pids", ctypes.c_size_t * 1024),
    )


def _check(outcome: int) -> None:
    if not outcome:
        raise ctypes.WinError(ctypes.get_last_error())


class WindowsTree:
    own_group: ClassVar[dict[str, Any]] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}

    def __init__(self) -> None:
        """The job ends its processes when this one exits, however that happens."""
        self._job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        limits = _Limits(flags=_KILL_ON_CLOSE)
        size = ctypes.sizeof(limits)
        _check(_kernel.SetInformationJobObject(self._job, _LIMITS, ctypes.byref(limits), size))
        _check(_kernel.AssignProcessToJobObject(self._job, _THIS_PROCESS))

    def pin(self, cpus: list[int]) -> int:
        mask = ctypes.c_size_t(sum(1 << cpu for cpu in cpus))
        _check(_kernel.SetProcessAffinityMask(_THIS_PROCESS, mask))
        return 0

    def cpu_seconds(self) -> float:
        accounting = _Accounting()
        self._query(_ACCOUNTING, accounting)
        user, kernel = accounting.times[:2]  # in units of 100 ns, with the guard's own
        return float(user + kernel) / 1e7 - time.process_time()

    def has_orphans(self) -> bool:
        return bool(self._members())

    def ask_to_stop(self, child: subprocess.Popen[bytes]) -> None:
        """Only Ctrl-Break can be sent to one group. .NET takes it as it takes SIGQUIT."""
        child.send_signal(signal.CTRL_BREAK_EVENT)

    def end(self, child: subprocess.Popen[bytes]) -> None:
        """Now, so that no file is still in use when the driver hears of the end."""
        child.kill()
        child.wait()
        deadline = time.monotonic() + _ENDING_SECONDS
        while (members := self._members()) and time.monotonic() < deadline:
            for pid in members:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGTERM)  # which terminates it
            time.sleep(0.005)

    def _members(self) -> list[int]:
        processes = _ProcessList()
        self._query(_PROCESS_LIST, processes)
        return [pid for pid in processes.pids[: processes.listed] if pid != os.getpid()]

    def _query(self, kind: int, answer: ctypes.Structure) -> None:
        arguments = (self._job, kind, ctypes.byref(answer), ctypes.sizeof(answer), None)
        is_whole = _kernel.QueryInformationJobObject(*arguments)
        _check(is_whole or ctypes.get_last_error() == _MORE_DATA)
