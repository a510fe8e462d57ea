"""Running and timing commands, for the benchmarks beside this file."""

from __future__ import annotations

import compileall
import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import spmi

Work = Callable[[], object]
SPMI = Path(sys.executable).with_name("spmi")


class Cost(NamedTuple):
    seconds: float
    user_seconds: float  # CPU time outside the kernel
    peak: int  # of the anonymous and shared memory of any one process
    read: int  # bytes that came from the disk


def compile_bytecode() -> None:
    """As pip does, but not for an editable install."""
    compileall.compile_dir(Path(spmi.__file__).parent, quiet=1)


def run(*words: object, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
    done = subprocess.run(list(map(str, words)), env=env, cwd=cwd, capture_output=True)
    if done.returncode:
        printed = (done.stderr or done.stdout)[-2000:].decode(errors="replace")
        sys.exit(f"{words[0]} exited with {done.returncode}:\n{printed}")
    return done.stdout.decode(errors="replace")


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ratio(work: Work, reference: Work, rounds: int) -> str:
    """The median and the range. The two take turns, so that a drift falls on both."""
    ratios = [seconds(work) / seconds(reference) for _ in range(rounds)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def own_memory(pid: int) -> int:
    """The largest in a process tree. Mapped files are the page cache's, and do not count."""
    largest = 0
    with contextlib.suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_text()
        largest = 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            largest = max([largest, *map(own_memory, map(int, children.read_text().split()))])
    return largest


def cost_of(*words: object) -> tuple[Cost, bytes]:
    """Also returns what the command printed."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(list(map(str, words)), stdout=output, stderr=errors)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, own_memory(process.pid))
            time.sleep(min(0.05, (time.perf_counter() - started) / 50))
        usage = ended[2]
        cost = Cost(time.perf_counter() - started, usage.ru_utime, peak, usage.ru_inblock * 512)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{words[:2]} failed:\n{errors.read()[-2000:].decode(errors='replace')}")
        return cost, output.read()


def print_row(label: str, cells: Sequence[str]) -> None:
    print(f"{label:<48}" + "".join(f"{cell:<24}" for cell in cells).rstrip(), flush=True)
