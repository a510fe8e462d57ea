"""Running and timing commands, for the benchmarks beside this file."""

from __future__ import annotations

import compileall
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import spmi

Work = Callable[[], object]
SPMI = Path(sys.executable).with_name("spmi")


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


def print_row(label: str, cells: Sequence[str]) -> None:
    print(f"{label:<48}" + "".join(f"{cell:<24}" for cell in cells).rstrip(), flush=True)
