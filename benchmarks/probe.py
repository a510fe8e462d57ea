"""Checks a table against the real runtime: python benchmarks/probe.py 8.0

It runs the bundled payloads and the tests' awkward programs with probe_shim.cpp. It prints how far
the runtime wrote into each struct and which calls the JIT never made, and fails on an overrun.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Sdk
from spmi.dotnet.settings import variables
from spmi.engines.builtin import binaries, recording
from spmi.engines.builtin.native.generate import interface_header
from spmi.engines.builtin.native.parts import SOURCES
from spmi.engines.builtin.native.table import Table, load_table
from spmi.engines.recording_types import RecordingSetup
from spmi.support.locations import Cache
from spmi.workloads import bundled

HERE = Path(__file__).parent
SETTINGS = [
    {"ReadyToRun": "0", "TieredCompilation": "0"},
    {"ReadyToRun": "0", "TC_CallCountingDelayMs": "0"},
]


def poisoned_calls(table: Table) -> Iterator[str]:
    for call in table.interfaces["jit_info"]:
        for name, mode, layout, _ in call.parameters:
            if mode in ("out", "io") and layout in table.structs:
                kind = f"jit_info::{call.name}"
                yield f"void forward({kind}& call, void* runtime) {{"
                yield f'    Poisoned<{kind}, {layout}> poisoned(call.{name}, "{layout}");'
                yield "    call.forward(runtime);\n}"


def build_probe(table: Table, folder: Path) -> Path:
    (folder / "interface.h").write_text(interface_header(table, "linux-x64"))
    (folder / "poisoned_calls.h").write_text("\n".join(poisoned_calls(table)))
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    flags += [f"-I{folder}", f"-I{SOURCES / 'common'}"]
    subprocess.run(["c++", *flags, HERE / "probe_shim.cpp", "-o", folder / "probe.so"], check=True)
    return folder / "probe.so"


def commands(sdk: Sdk, cache: Cache, folder: Path) -> Iterator[tuple[list[str], Path]]:
    """The arguments of `dotnet`, and where to run it."""
    for name in ("samples", "compilers"):
        copy = shutil.copytree(bundled.built(name, sdk, cache), folder / name)
        for payload in bundled.read_set(name).members:
            yield list(payload.command[1:]), copy
    programs = shutil.copytree(HERE.parent / "tests" / "programs", folder / "programs")
    copy_references(sdk, programs)
    compile_program(sdk, programs, "plugin/Plugin.dll", ["Plugin.cs"])
    compile_program(sdk, programs, "bin/Workload.dll", ["Workload.cs", "-r:plugin/Plugin.dll"])
    yield ["bin/Workload.dll", "awkward"], programs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series")
    version = binaries.version_of(parser.parse_args().series)
    if version is None:
        parser.error("there is no table for that series")
    table, cache = load_table(version.name), Cache.locate()
    sdk = Finder(cache).sdk(None, table.series)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        base = sdk.runtime.environment(os.environ) | {"PROBE_REPORT": str(folder / "report")}
        setup = RecordingSetup(guid=table.guid)
        environment = recording.prepare(folder, base, setup, build_probe(table, folder))
        for arguments, directory in commands(sdk, cache, folder):
            for settings in SETTINGS:
                subprocess.run(
                    [sdk.runtime.host, *arguments],
                    cwd=directory,
                    env=environment | variables(settings),
                    stdout=subprocess.DEVNULL,
                    check=True,
                )
        rows = [line.split() for line in (folder / "report").read_text().splitlines()]

    overruns = 0
    for layout in sorted({layout for _, layout, _ in rows} - {"-"}):
        written = max(int(end) for _, name, end in rows if name == layout)
        size = table.structs[layout].size
        overruns += written > size
        print(f"{layout:28} {written:4} of {size:4} bytes")
    seen = {call for call, _, _ in rows}
    print("unseen:", *(call.name for call in table.interfaces["jit_info"] if call.name not in seen))
    sys.exit(1 if overruns else 0)


if __name__ == "__main__":
    main()
