"""Compiles the native parts: the loader, and a shim and a replayer for each table.

setup.py calls this before any dependency is installed, so it uses the standard library alone.
"""

import os
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .compilers import BuildError, Compiler, find_compiler, words_of, zig_compiler
from .generate import interface_header
from .parts import PARTS, SOURCES, UNAVAILABLE, USUAL_TABLE
from .table import Table, load_table, load_tables

_FLAGS = ["-std=c++17", "-O2", "-fno-strict-aliasing", "-Wall", "-Wextra"]
_FLAGS += [f"-I{SOURCES}", f"-I{SOURCES / 'common'}"]
_SYSTEM_FLAGS = {
    "linux": ["-fPIC", "-fvisibility=hidden", "-fno-plt", "-fno-semantic-interposition"],
    "windows": ["-fms-extensions"],
}
_ZIG_FLAGS = ["-s", "-Wno-nullability-completeness"]


def build_or_explain(destination: Path, platform: str | None = None) -> str | None:
    """Build into `destination`. Where that is impossible, leave the reason there and return it.

    With a `platform`, it builds for any machine of that kind.
    """
    problem = None
    destination.parent.mkdir(parents=True, exist_ok=True)
    # The old parts stay until the end, as another spmi may be running.
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        built = Path(scratch, "parts")
        try:
            compiler = zig_compiler(platform) if platform else find_compiler()
            # The others are built at their first use, but pip does not keep ziglang that long.
            tables = load_tables() if compiler.is_zig else [load_table(USUAL_TABLE)]
            build(built, tables, compiler)
        except BuildError as error:
            problem = str(error)
            built = Path(scratch, "reason")
            built.mkdir()
            (built / UNAVAILABLE).write_text(problem, encoding="utf-8")
        shutil.rmtree(destination, ignore_errors=True)
        built.rename(destination)
    return problem


def build(
    destination: Path, tables: Sequence[Table], compiler: Compiler, *, with_loader: bool = True
) -> None:
    """Each table's parts go into a folder that is named by its GUID, beside the loader."""
    with tempfile.TemporaryDirectory(prefix="spmi-build-") as scratch:
        builder = Builder(compiler, Path(scratch))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = [pool.submit(builder.shim, t, destination / t.guid) for t in tables]
            jobs += [pool.submit(builder.replayer, t, destination / t.guid) for t in tables]
            if with_loader:
                jobs.append(pool.submit(builder.loader, destination))
        for job in jobs:
            job.result()


class Builder:
    def __init__(self, compiler: Compiler, scratch: Path) -> None:
        self._compiler = compiler
        self._scratch = scratch
        self._system = compiler.platform.partition("-")[0]
        self._parts = PARTS[self._system]
        self._flags = [*_FLAGS, *_SYSTEM_FLAGS[self._system]]
        self._flags += _ZIG_FLAGS if compiler.is_zig else []
        self._flags += words_of("CXXFLAGS")

    def loader(self, folder: Path) -> None:
        sources = [f"loader/{self._system}/*.cpp"]
        sources += [f"system/{self._system}/{name}.cpp" for name in ("files", "sampling")]
        if self._system == "windows":
            unit = self._unit(*sources, "system/windows/process.cpp")
            self._link(folder / self._parts.loader, "-shared", unit, "-lbcrypt")
            return
        # This one enters every process of a workload, so it brings no C++ runtime along.
        bare = ["-fno-exceptions", "-fno-rtti", "-Wl,--as-needed"]
        unit = self._unit(*sources)
        self._link(folder / self._parts.loader, "-shared", *bare, unit, "-ldl", "-pthread")

    def shim(self, table: Table, folder: Path) -> None:
        exports = [SOURCES / "system/windows/shim.def"] if self._system == "windows" else []
        objects = self._compile(table, "record", "files", "process")
        self._link_with_runtime(folder / self._parts.shim, "-shared", *objects, *exports)

    def replayer(self, table: Table, folder: Path) -> None:
        objects = self._compile(table, "replay", "files", "process", "replaying")
        self._link_with_runtime(folder / self._parts.replayer, *objects)

    def _compile(self, table: Table, part: str, *system_files: str) -> list[Path]:
        # As one unit, the table's calls are parsed once and inlined across files.
        main = self._unit("common/*.cpp", f"{part}/*.cpp")
        header = interface_header(table, self._compiler.platform)
        main.with_name("interface.h").write_text(header, encoding="utf-8")
        system = self._unit(*(f"system/{self._system}/{name}.cpp" for name in system_files))
        for unit in (main, system):
            arguments = [f"-I{unit.parent}", "-c", str(unit), "-o", str(unit.with_suffix(".o"))]
            self._compiler.run(*self._flags, *arguments)
        return [main.with_suffix(".o"), system.with_suffix(".o")]

    def _unit(self, *patterns: str) -> Path:
        """A file that includes those sources, in a folder of its own."""
        sources = [source for pattern in patterns for source in sorted(SOURCES.glob(pattern))]
        lines = [f'#include "{source.relative_to(SOURCES).as_posix()}"\n' for source in sources]
        unit = Path(tempfile.mkdtemp(dir=self._scratch), "unit.cpp")
        unit.write_text("".join(lines), encoding="utf-8")
        return unit

    def _link_with_runtime(self, output: Path, *inputs: str | Path) -> None:
        if self._system == "windows":
            self._link(output, *inputs, "-lbcrypt", "-lshell32")
            return
        inputs += ("-ldl", "-pthread")
        # A private C++ library cannot clash with the one that the runtime brings. The unwinder must
        # be libgcc_s: with two of them, an exception from the runtime aborts in the shim.
        if self._compiler.is_zig:
            self._link(output, *inputs, self._unwinder_stub())
            return
        private = ["-static-libstdc++", "-Wl,--exclude-libs,ALL", "-Wl,--gc-sections"]
        try:
            self._link(output, *inputs, *private)
        except BuildError:
            self._link(output, *inputs)

    def _unwinder_stub(self) -> Path:
        """ziglang would link in an unwinder of its own, unless a library has those functions."""
        stub = self._unit("system/linux/unwinder_stub.cpp")
        library = stub.with_name("libunwinder.so")
        self._link(library, "-shared", stub, "-Wl,-soname,libgcc_s.so.1")
        return library

    def _link(self, output: Path, *inputs: str | Path) -> None:
        """In the scratch folder, as a linker for Windows leaves further files."""
        linked = Path(tempfile.mkdtemp(dir=self._scratch), output.name)
        self._compiler.run(*self._flags, *inputs, "-o", linked)
        output.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(linked, output)
