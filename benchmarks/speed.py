"""Measures spmi's speed as ratios. docs/performance.md has the method and the figures."""

from __future__ import annotations

import argparse
import contextlib
import functools
import itertools
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from measuring import SPMI, compile_bytecode, print_row, ratio, run
from scale import copies
from tools import Spmi, Tools, Upstream

from spmi.engines.recording_types import RecordingSetup
from spmi.store.packing import chunks_of, pack

_FIFTH_BYTES = 80e6
_LARGE = 150_000
_MANY_DIFFS = "JitOptRepeat=*"
_FEW_DIFFS = "JitConstCSE=3"


def record(tools: Tools, rounds: int) -> str:
    """Recording Roslyn / no shim"""
    return ratio(
        lambda: tools.compile(recorded=True), lambda: tools.compile(recorded=False), rounds
    )


def instructions(tools: Tools, rounds: int) -> str:
    """The same, in instructions"""
    if not shutil.which("valgrind"):
        return "needs valgrind"
    valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no"]

    def count(recorded: bool) -> int:
        counts = tools.folder / f"cachegrind.{recorded}"
        tools.compile(recorded=recorded, under=[*valgrind, f"--cachegrind-out-file={counts}"])
        return int(counts.read_text().rpartition("summary:")[2])

    with ThreadPoolExecutor() as threads:  # each takes minutes, and neither disturbs a count
        with_shim, without = threads.map(count, (True, False))
    return f"{with_shim / without:.3f}"


def shadow(tools: Tools, rounds: int) -> str:
    """Recording with a shadow / plain"""
    if not isinstance(tools, Spmi):
        return ""
    setup = RecordingSetup(shadow=tools.second_jit(), shadow_options={"JitNoInline": "1"})
    return _against_plain(tools, setup, rounds)


def wide(tools: Tools, rounds: int) -> str:
    """Recording wide / plain"""
    if not isinstance(tools, Spmi):
        return ""
    return _against_plain(tools, RecordingSetup(wide=tools.second_jit()), rounds)


def _against_plain(tools: Spmi, setup: RecordingSetup, rounds: int) -> str:
    sizes = {}

    def compile_with(name: str, chosen: RecordingSetup) -> None:
        tools.setup = chosen
        tools.compile(recorded=True)
        sizes[name] = sum(file.stat().st_size for file in tools.recordings.glob("*.mc"))

    times = ratio(
        lambda: compile_with("changed", setup),
        lambda: compile_with("plain", RecordingSetup()),
        rounds,
    )
    return f"{times}, and {sizes['changed'] / sizes['plain']:.2f} of the bytes"


def merge(tools: Tools, rounds: int) -> str:
    """Merging 400 MB, a fifth distinct / md5sum"""
    collection = tools.collection
    size = next((end for end in collection.bounds if end >= _FIFTH_BYTES), None)
    if size is None:
        return "too few contexts"
    folder = Path(tempfile.mkdtemp(dir=tools.folder))
    files = [folder / f"part{number}.mch" for number in range(5)]
    with collection.path.open("rb") as source:
        fifth = source.read(size)
    for file in files:
        file.write_bytes(fifth)
    run("sync")
    outputs = (folder / f"all{number}.mch" for number in itertools.count())
    return ratio(
        lambda: tools.merge(folder / "part*.mch", next(outputs)),
        lambda: run("md5sum", *files),
        rounds,
    )


def share(tools: Tools, rounds: int) -> str:
    """Replay time inside the JIT (of the worker's)"""
    if not shutil.which("perf"):
        return "needs perf"
    data = tools.folder / "perf.data"
    run("perf", "record", "-N", "-e", "cpu-clock", "-F", 2000, "-o", data, *tools.replay_command(1))
    samples = run("perf", "script", "-i", data, "-F", "pid,ip,dso").splitlines()
    processes = Counter(sample.split()[0] for sample in samples)
    inside = sum("libclrjit" in sample for sample in samples)
    return f"{inside / len(samples):.1%} ({inside / max(processes.values()):.1%})"


def workers(tools: Tools, rounds: int) -> str:
    """Replay on one worker / on two"""
    one, two = (functools.partial(run, *tools.replay_command(count)) for count in (1, 2))
    return ratio(one, two, rounds)


def stored(tools: Tools, rounds: int) -> str:
    """Stored bytes for an optimized context"""
    with tools.collection.path.open("rb") as file:
        size = sum(map(len, pack(chunks_of(file), tools.packing, "roslyn.mch")))
    return f"{size / len(tools.collection):,.0f}"


def asmdiffs(tools: Tools, rounds: int) -> str:
    """A further asmdiffs, many diffs / one replay"""
    return _further_diff(tools, rounds, _MANY_DIFFS)


def totals(tools: Tools, rounds: int) -> str:
    """The same with no listings (-top 0)"""
    return _further_diff(tools, rounds, _MANY_DIFFS, "-top", 0)


def few(tools: Tools, rounds: int) -> str:
    """A further asmdiffs, few diffs / one replay"""
    return _further_diff(tools, rounds, _FEW_DIFFS)


def _further_diff(
    tools: Tools, rounds: int, option: str, *flags: object, collection: Path | None = None
) -> str:
    if not isinstance(tools, Spmi):
        return ""
    words = ["-mch_files", collection or tools.collection.path, "--parallelism", 2]
    changed = ["-diff_jit_option", option, "-output_dir", tools.folder / "diff"]
    diff = functools.partial(run, SPMI, "asmdiffs", *words, *changed)
    diff()  # replays the base
    replay = functools.partial(run, SPMI, "replay", *words, "-jitoption", option)
    return ratio(functools.partial(diff, *flags), replay, rounds)


def compare(tools: Tools, rounds: int) -> str:
    """compare for a JIT option / no shim"""
    if not isinstance(tools, Spmi):
        return ""

    def run_compare() -> None:
        with tempfile.TemporaryDirectory(dir=tools.folder) as output:
            words = ["--disable_r2r", "-diff_jit_option", _FEW_DIFFS, "-output_dir", output]
            run(SPMI, "compare", *words, "--", *tools.workload(), cwd=tools.sources)

    return ratio(run_compare, lambda: tools.compile(recorded=False), rounds)


def collect(tools: Tools, rounds: int) -> str:
    """collect of Roslyn / no shim"""
    return ratio(tools.collect, lambda: tools.compile(recorded=False), rounds)


def builds(tools: Tools, rounds: int) -> str:
    """compare of two built programs / no shim"""
    if not isinstance(tools, Spmi):
        return ""
    folder = _compiler_in_git(tools)
    shutil.copytree(folder, folder.with_name("old"), ignore=shutil.ignore_patterns(".git"))
    return _compare_builds(tools, rounds, folder, "-base_dir", folder.with_name("old"))


def kept(tools: Tools, rounds: int) -> str:
    """The same, with the base kept"""
    if not isinstance(tools, Spmi):
        return ""
    return _compare_builds(tools, rounds, _compiler_in_git(tools), "-base_ref", "HEAD")


def _compiler_in_git(tools: Spmi) -> Path:
    folder = shutil.copytree(tools.sources, Path(tempfile.mkdtemp(dir=tools.folder), "new"))
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for step in (["init"], ["add", "--all"], ["commit", "--message=Start"]):
        run(*git, *step, cwd=folder)
    return folder


def _compare_builds(tools: Spmi, rounds: int, folder: Path, *flags: object) -> str:
    words = [*flags, "--disable_r2r", "-output_dir", folder.with_name("report"), "--"]
    work = functools.partial(run, SPMI, "compare", *words, *tools.workload(), cwd=folder)
    work()
    return ratio(work, lambda: tools.compile(recorded=False), rounds)


def equal(tools: Tools, rounds: int) -> str:
    """asmdiffs of two equal recordings / one replay"""
    if not isinstance(tools, Spmi):
        return ""
    base, again = tools.collection.path, tools.folder / "again.mch"
    tools.compile(recorded=True)
    tools.merge(tools.recordings / "*.mc", again)

    def diff() -> None:
        with tempfile.TemporaryDirectory(dir=tools.folder) as cache:  # so that no base is kept
            sides = ["-base_mch_files", base, "-diff_mch_files", again, "-spmi_location", cache]
            run(SPMI, "asmdiffs", *sides, "-dotnet", tools.sdk.runtime.root, "--parallelism", 2)

    return ratio(diff, functools.partial(run, *tools.replay_command(2)), rounds)


def large(tools: Tools, rounds: int) -> str:
    """A further asmdiffs of 150,000 / one replay"""
    if not isinstance(tools, Spmi):
        return ""
    folder = Path(tempfile.mkdtemp(dir=tools.folder))
    contexts = list(tools.collection.read(tools.collection.numbers))
    with (folder / "part.mc").open("wb") as file:
        file.writelines(itertools.islice(copies(contexts), _LARGE))
    tools.merge(folder / "*.mc", folder / "large.mch")
    (folder / "part.mc").unlink()
    return _further_diff(tools, rounds, _MANY_DIFFS, collection=folder / "large.mch")


def disk(tools: Tools, rounds: int) -> str:
    """Peak disk of collecting benchmarks / kept"""
    if not isinstance(tools, Spmi):
        return ""
    if tools.benchmarks is None:
        return "needs --benchmark_project"
    folder = Path(tempfile.mkdtemp(dir=tools.folder))
    flags = ["-benchmark_project", tools.benchmarks, "-output_mch_path", folder / "all.mch"]
    flags += ["-temp_dir", folder / "work"]
    peak = without_builds = 0
    with ThreadPoolExecutor() as threads:
        collecting = threads.submit(run, SPMI, "collect", "-collection_type", "run_pgo", *flags)
        while wait([collecting], timeout=0.05).not_done:
            size = _bytes_in([folder])
            peak = max(peak, size)
            without_builds = max(without_builds, size - _bytes_in(folder.glob("work/.spmi-*")))
        collecting.result()
    kept = _bytes_in([folder])
    return f"{peak / kept:.2f} of {kept / 1e6:.0f} MB, {without_builds / kept:.2f} without builds"


def _bytes_in(folders: Iterable[Path]) -> int:
    """A file with several links counts once."""
    sizes = {}
    for parent, _, names in itertools.chain(*map(os.walk, folders)):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                status = Path(parent, name).lstat()
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def start(tools: Tools, rounds: int) -> str:
    """spmi --help / import click"""
    if not isinstance(tools, Spmi):
        return ""
    click = functools.partial(run, sys.executable, "-c", "import click")
    return ratio(lambda: run(SPMI, "--help"), click, 5 * rounds)


_RECORDING = (record, instructions, shadow, wide, collect, compare, builds, kept, disk)
_REPLAYING = (share, workers, asmdiffs, totals, few, equal, large)
ROWS = {row.__name__: row for row in (*_RECORDING, merge, stored, *_REPLAYING, start)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--core_root", type=Path, help="measure its tools too")
    parser.add_argument("--csc", type=Path, help="a csc.dll that the Core_Root can run")
    parser.add_argument("--source", type=Path, help="a C# file that this csc.dll can compile")
    parser.add_argument("--benchmark_project", type=Path, help="a BenchmarkDotNet project")
    arguments = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory(prefix="spmi-speed-") as name:
        all_tools: list[Tools] = [Spmi(Path(name), arguments.benchmark_project)]
        if arguments.core_root:
            paths = (arguments.core_root, arguments.csc, arguments.source)
            all_tools.append(Upstream(Path(name), *(path and path.resolve() for path in paths)))
        print_row("", [tools.name for tools in all_tools])
        for row in (ROWS[name] for name in arguments.only):
            print_row(str(row.__doc__), [row(tools, arguments.rounds) for tools in all_tools])


if __name__ == "__main__":
    main()
