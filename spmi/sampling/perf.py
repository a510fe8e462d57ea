"""Runs Linux's perf, and reads its samples."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.sampling.addresses import Sample
from spmi.support.errors import SpmiError, UnavailableError
from spmi.support.processes import Command, run_tool
from spmi.support.quotes import quoted

_RECORD = ("perf", "record", "-N", "-e", "cpu-clock", "-F997", "-k", "CLOCK_MONOTONIC")
_SCRIPT = ("perf", "script", "--ns", "-F", "pid,tid,time,period,ip,sym")
_SAMPLE = re.compile(r"^ *(\d+)/(\d+) +(\d+)\.(\d{9}): +(\d+)(.*(?:\n\t.*)*)", re.MULTILINE)
_FRAME = re.compile(r"^[ \t]*([0-9a-f]+) (.*)", re.MULTILINE)


class PerfSample(NamedTuple):
    pid: int
    sample: Sample
    symbols: list[str]  # one for each address


def check_installed() -> None:
    if shutil.which("perf") is None:
        raise UnavailableError("perf is not installed", "Install it, or leave out -sampler.")


def sampled(command: Command, data: Path, *, with_stacks: bool) -> Command:
    stacks = ["--call-graph", "fp"] if with_stacks else []
    arguments = [*_RECORD, *stacks, "-o", str(data), "--", *command.arguments]
    return attrs.evolve(command, arguments=arguments)


def read_samples(data: Path, hint: str) -> Iterator[PerfSample]:
    check_installed()
    script = run_tool([*_SCRIPT, "-i", data], "read perf's samples", check=False)
    if not script.ending.succeeded:  # its input may be temporary, so the command is of no use
        printed = quoted(script.stderr.splitlines()[-20:])
        problem = f"cannot read perf's samples: perf script {script.ending.describe()}\n{printed}"
        raise SpmiError(problem.strip(), hint)
    for pid, thread, seconds, fraction, period, rest in _SAMPLE.findall(script.stdout):
        if frames := _FRAME.findall(rest):
            stack = [int(address, 16) for address, _ in frames]
            sample = Sample(int(seconds + fraction), int(thread), int(period), stack)
            yield PerfSample(int(pid), sample, [symbol.strip() for _, symbol in frames])
