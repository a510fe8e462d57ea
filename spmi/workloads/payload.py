"""Payloads: the units of work whose compilations are recorded, profiled or timed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import attrs

from spmi.support.processes import Ending
from spmi.workloads.service import Service

# How the launcher runs a payload. A "command" runs once, as it is written.
Driver = Literal["command", "pmi", "benchmarks", "upstream_pmi", "crossgen2", "ilc"]


@attrs.frozen(kw_only=True)
class Case:
    """A benchmark method with one set of parameters, under one job. It runs as one process."""

    name: str  # such as Space.Class.Method(Size: 10)
    program: str  # the assembly that BenchmarkDotNet built, relative to the payload's directory
    arguments: Sequence[str]
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    paths: Mapping[str, str] = attrs.Factory(dict)  # variables that hold such a relative path

    @property
    def benchmark(self) -> str:
        """The name without its parameters."""
        return self.name.partition("(")[0]


@attrs.frozen(kw_only=True)
class Payload:
    name: str
    command: Sequence[str]
    directory: Path  # where it runs, and what its paths are relative to
    files: Sequence[str] = ()
    unlisted: Sequence[str] = ()  # further files that it may read; a plan takes only the needed
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    timeout: float | None = None
    weight: float | None = None
    driver: Driver = "command"
    inputs: Sequence[Path] = ()  # folders of assemblies elsewhere, which its command names
    cases: Sequence[Case] = ()  # for a class of benchmarks
    problem: str | None = None  # why it cannot run, where that is known beforehand
    exit_codes: Sequence[int] = ()  # those that mean success, if that is not 0
    service: Service = attrs.Factory(Service)
    project: Path | None = None  # until that is built, `command` holds only its arguments
    driver_file: Path | None = None  # the source of the program, if the project is its library
    built: Sequence[Path] = ()  # once it is: what its program needs, in spmi's copy

    def exit_problem(self, ending: Ending) -> str | None:
        if ending.code in (self.exit_codes or [0]):
            return None
        if ending.end == "stopped" and self.service.is_given:
            return None
        if self.exit_codes and ending.code is not None:
            return f"{ending.describe()}, and not with {' or '.join(map(str, self.exit_codes))}"
        return ending.describe()


@attrs.frozen
class PayloadEnd:
    ending: Ending  # of its last process, with the seconds of them all
    notes: Sequence[str] = ()
    failure: str | None = None  # a cause that its driver knows, and the exit code does not show
    prepared: int | None = None  # for pmi: methods, like the next
    skipped: int | None = None
    crash: Ending | None = None  # of an earlier process, after which its driver went on
