"""One replayer process, started again whenever the JIT takes it down.

native/replay/worker.h is the other end.
"""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from spmi.engines.builtin.results import decode
from spmi.engines.replay_types import Compilation, ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.support.errors import SpmiError
from spmi.support.processes import APART, describe_exit

_CANNOT_RUN = 70
_TIMED_OUT = 71 if sys.platform == "win32" else -14  # on Linux, SIGALRM ends it


class Worker:
    def __init__(
        self,
        replayer: Sequence[str | Path],
        collection: CollectionFile,
        setup: ReplaySetup,
        pools: str = "",
    ) -> None:
        """`pools` starts the paths of the files in which it may keep answers to borrow."""
        self._pools = pools
        self._collection = collection
        self._setup = setup
        self._replayer = replayer  # with a program that starts it, if there is one
        self._results = _memory_file()
        self._printed = _memory_file()
        self._loans = _memory_file()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled = False

    def replay(self, numbers: Sequence[int], digests: Mapping[int, int] = {}) -> list[Compilation]:
        """A context whose recorded code has the digest given for it may need no compilation."""
        if not self._setup.repros:
            return self._replay(numbers, digests)
        return [self._replay([n], {})[0]._replace(loans=_take(self._loans)) for n in numbers]

    def _replay(self, numbers: Sequence[int], digests: Mapping[int, int]) -> list[Compilation]:
        compilations: list[Compilation] = []
        bounds = self._collection.bounds
        while rest := numbers[len(compilations) :]:
            process = self._process or self._start()
            offsets = " ".join([f"{bounds[n - 1]} {digests.get(n, 0)}" for n in rest])
            alive = _exchange(process, offsets.encode() + b"\n")
            compilations += decode(_take(self._results), rest, self._setup)
            printed = _take(self._printed)
            if not alive:
                cause = self._cause_of_death(printed)
                if len(compilations) < len(numbers):
                    compilations.append(Compilation(numbers[len(compilations)], "failed", cause))
        return compilations

    def cancel(self) -> None:
        """Safe from any thread."""
        with self._lock:
            self._cancelled = True
            if self._process is not None:
                self._process.kill()

    def close(self) -> None:
        if self._process is not None:
            self._finish()
        for file in (self._results, self._printed, self._loans):
            file.close()

    def _start(self) -> subprocess.Popen[bytes]:
        setup = self._setup
        settings = {
            "results": _handle(self._results),
            "timeout": math.ceil(min(setup.timeout, 10**9)),
            "meter": setup.meter,
            "pools": self._pools,
            "yields": int(setup.yields),
            **{name: int(is_on) for name, is_on in setup.switches.items()},
            "loans": _handle(self._loans) if setup.repros else -1,
        }
        options = setup.all_options
        if setup.listings:
            options = {"JitDisasmDiffable": "1", **options, "JitDisasm": "*"}
        arguments = [*self._replayer, "replay", setup.jit.path, self._collection.path]
        arguments += [f"{name}={value}" for name, value in settings.items()]
        arguments += [f"option={name}={value}" for name, value in options.items()]
        with self._lock:
            if self._cancelled:
                raise SpmiError("the replay was cancelled")
            self._process = process = subprocess.Popen(
                [str(argument) for argument in arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._printed,
                bufsize=0,
                **_passing([_handle(self._results), _handle(self._loans)]),
            )
        if not _exchange(process, b""):
            raise self._cannot_run(self._finish(), _take(self._printed))
        return process

    def _finish(self) -> int:
        assert self._process is not None
        self._process.communicate()
        with self._lock:
            code, self._process = self._process.returncode, None
        return code

    def _cause_of_death(self, printed: bytes) -> str:
        code = self._finish()
        if code == _CANNOT_RUN:
            raise self._cannot_run(code, printed)
        if code == _TIMED_OUT:
            return f"the JIT hung, and was stopped after {self._setup.timeout:g} s"
        return f"the JIT crashed: the replayer {describe_exit(code)}{_last_line(printed)}"

    def _cannot_run(self, code: int, printed: bytes) -> SpmiError:
        return SpmiError(
            f"cannot replay with {self._setup.jit.path}: the replayer {describe_exit(code)}"
            + _last_line(printed),
            "Check the JIT and its options.",
        )


def _exchange(process: subprocess.Popen[bytes], request: bytes) -> bool:
    """Send a request and wait for its answer. False if the process died first."""
    assert process.stdin is not None
    assert process.stdout is not None
    with contextlib.suppress(OSError):  # Windows has no error of its own for a broken pipe
        process.stdin.write(request)
    return bool(process.stdout.read(1))


def _handle(file: IO[bytes]) -> int:
    """What the replayer knows it by."""
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.get_osfhandle(file.fileno())
    return file.fileno()


def _passing(handles: Sequence[int]) -> dict[str, Any]:
    if sys.platform == "win32":
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
        return {"startupinfo": startup, **APART}
    return {"pass_fds": handles, **APART}  # Ctrl-C must not look like a crash of the JIT


def _memory_file() -> IO[bytes]:
    """On Linux in memory, so that a full disk fails no replay. The replayer shares its position."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("spmi"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


def _take(file: IO[bytes]) -> bytes:
    file.seek(0)
    data = file.read()
    file.seek(0)
    file.truncate()
    return data


def _last_line(printed: bytes) -> str:
    lines = printed[-1000:].decode(errors="replace").strip().splitlines()
    return f" ({lines[-1]})" if lines else ""
