"""Payloads from BenchmarkDotNet projects: built once, listed, and run a class at a time."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect.payloads import Payload
from spmi.console import count, log
from spmi.dotnet.installation import Sdk
from spmi.dotnet.settings import without_strays
from spmi.errors import InputError
from spmi.processes import run_tool

HARNESS = ("BenchmarkDotNet.", "Perfolizer.")  # whose methods are no part of any benchmark

# The projects of dotnet/performance, below src/benchmarks.
COLLECTIONS = {
    "benchmarks": ["micro/MicroBenchmarks"],
    "realworld": [
        "real-world/bepuphysics2/DemoBenchmarks",
        "real-world/ILLink/ILLinkBenchmarks",
        "real-world/ImageSharp/ImageSharp.Benchmarks",
        "real-world/Microsoft.ML.Benchmarks/Microsoft.ML.Benchmarks",
        "real-world/Roslyn/CompilerBenchmarks",
        "real-world/PowerShell.Benchmarks/PowerShell.Benchmarks",
    ],
}

# Each benchmark runs once: its compilations matter, not its time.
_ONCE = ["--iterationCount", "1", "--warmupCount", "0", "--invocationCount", "1"]
_ONCE += ["--unrollFactor", "1", "--strategy", "ColdStart"]
_NAME = re.compile(r"[^\s.]+(\.[^.].*)+")
_PER_PAYLOAD = 100  # which keeps the command line short


@attrs.frozen
class Project:
    path: Path  # a project file, or an assembly that is built already
    directory: Path  # where it runs; BenchmarkDotNet looks for the project from there
    filters: Sequence[str] = ()

    def __attrs_post_init__(self) -> None:
        if not self.path.is_file():
            raise InputError(f"there is no benchmark project at {self.path}", "Check the path.")

    def payloads(self, sdk: Sdk, folder: Path, corerun: Path | None) -> Iterator[Payload]:
        """The build and the listing run with no shim and no JIT settings."""
        environment = sdk.runtime.environment(without_strays(os.environ)[0])
        environment.setdefault("PERFLAB_TARGET_FRAMEWORKS", f"net{sdk.runtime.series}")
        binary = self._built(sdk, folder / self.path.stem, environment)
        listing: list[str | Path] = [
            sdk.runtime.host,
            "exec",
            binary,
            "--list",
            "flat",
            "--filter",
            *(self.filters or ["*"]),
        ]
        printed = run_tool(
            listing, "list the benchmarks", environment=environment, directory=self.directory
        )
        names = sorted(
            {line for line in map(str.strip, printed.stdout.splitlines()) if _NAME.fullmatch(line)}
        )
        if not names:
            raise InputError(
                f"{self.path} lists no benchmark",
                "Check -benchmark_filter, and that its Main passes its arguments on.",
            )
        log.info("%s has %s", self.path.name, count(len(names), "benchmark"))
        start = [
            str(sdk.runtime.host),
            str(binary),
            *_ONCE,
            *(["--corerun", str(corerun)] if corerun else []),
        ]
        for owner, members in itertools.groupby(names, key=lambda name: name.rpartition(".")[0]):
            listed = list(members)
            for at in range(0, len(listed), _PER_PAYLOAD):
                chosen = listed[at : at + _PER_PAYLOAD]
                name = f"{self.path.stem}/{owner}" + (f"+{at}" if at else "")
                yield Payload(
                    name=name,
                    command=[*start, "--artifacts", str(folder / "artifacts"), "--filter", *chosen],
                    directory=self.directory,
                    env={"DOTNET_ReadyToRun": "0"},
                    weight=10 + len(chosen),  # it builds a project for its children first
                    host_environment=environment,
                )

    def _built(self, sdk: Sdk, output: Path, environment: Mapping[str, str]) -> Path:
        if self.path.suffix.lower() == ".dll":
            return self.path
        log.info("Building %s", self.path)
        flags = [
            "--configuration",
            "Release",
            "--framework",
            environment["PERFLAB_TARGET_FRAMEWORKS"].split(";")[0],
        ]
        command: list[str | Path] = [
            sdk.runtime.host,
            "build",
            self.path,
            *flags,
            "--output",
            output,
            "--disable-build-servers",
        ]
        run_tool(
            command, f"build {self.path.name}", environment=environment, directory=self.path.parent
        )
        binary = output / f"{self.path.stem}.dll"
        if not binary.is_file():
            raise InputError(
                f"the build made no {binary.name}",
                "Build it yourself, and name the assembly instead.",
            )
        return binary


def performance_projects(checkout: Path, collection: str, filters: Sequence[str]) -> list[Project]:
    root = checkout.absolute()
    return [
        Project(root / "src" / "benchmarks" / f"{name}.csproj", root, filters)
        for name in COLLECTIONS[collection]
    ]


def pass_on(host: Mapping[str, str], wanted: Mapping[str, str]) -> list[str]:
    """The arguments that give the benchmark processes, and only them, the wanted environment."""
    return [
        "--envVars",
        *(f"{name}:{value}" for name, value in wanted.items() if host.get(name) != value),
    ]


def trouble(stdout: Path) -> str | None:
    """Few projects turn a failed benchmark into an exit code."""
    with stdout.open("rb") as lines:
        failed = any(line.startswith(b"Benchmarks with issues") for line in lines)
    return "BenchmarkDotNet reports benchmarks with issues" if failed else None
