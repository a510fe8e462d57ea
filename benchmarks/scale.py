"""How time and memory grow with a collection. docs/performance.md has the method and figures."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import struct
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from measuring import SPMI, Cost, compile_bytecode, cost_of, print_row, run

from spmi.dotnet.finder import Finder
from spmi.mch import header
from spmi.mch.collection import CollectionFile
from spmi.mch.formats import builtin_v1
from spmi.support.locations import Cache

_PARTS = 10
_TITLES = ("Whole / its 10 parts", "The same, in CPU time", "Seconds", "Peak memory", "Read / size")
_OPTIMIZED_EVERY = 10
_KEYS = (37, builtin_v1.KEY_AT, builtin_v1.KEY_END)  # process, dedup key and method key


def seeds(folder: Path) -> list[bytes]:
    """Real contexts, mostly unoptimized, so that millions replay in minutes."""
    path = folder / "seed.mch"
    run(SPMI, "collect", "-collection_type", "run_pgo", "-output_mch_path", path)
    collection = CollectionFile.open(path)
    return list(
        collection.read(
            [
                info.number
                for info in collection.describe()
                if info.tier in header.UNOPTIMIZED_TIERS or info.number % _OPTIMIZED_EVERY == 0
            ]
        )
    )


def copies(contexts: Sequence[bytes]) -> Iterator[bytearray]:
    """Each round is another process with other methods."""
    for turn in itertools.count():
        for context in contexts:
            copy = bytearray(context)
            for at in _KEYS:
                struct.pack_into("<I", copy, at, turn)
            checksum = zlib.crc32(copy[builtin_v1.VERSION_AT :])
            struct.pack_into("<I", copy, builtin_v1.CHECKSUM_AT, checksum)
            yield copy


def measure(folder: Path, *words: object) -> tuple[Cost, dict[str, object]]:
    """`folder` leaves the page cache first, so that every run starts alike."""
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if words[0] == "md5sum":  # it shows how the machine's own time grows
        return cost_of(*words)[0], {}
    cost, printed = cost_of(SPMI, *words, "--json", "-log_level", "error")
    return cost, json.loads(printed)


def commands(inputs: Path, folder: Path) -> dict[str, list[object]]:
    path = folder / "all.mch"
    dotnet = Finder(Cache.locate()).runtime().root
    # With a cache of its own, as the results of the bases take gigabytes.
    output = ["-output_dir", folder / "diff", "-spmi_location", folder / "cache", "-dotnet", dotnet]
    option = ["-diff_jit_option", "JitScalableProfiling=0"]
    return {
        "merge-mch": ["merge-mch", "-pattern", inputs, "-output_mch_path", path],
        "md5sum": ["md5sum", path],
        "info": ["info", path],
        "upload": ["upload", "-mch_files", path, "-store", folder / "store"],
        "asmdiffs": ["asmdiffs", "-mch_files", path, *option, *output],
        "disasm": ["disasm", path, "-method", "Harness:Run"],
        "two-recordings": ["asmdiffs", "-base_mch_files", path, "-diff_mch_files", path, *output],
    }


def write_parts(count: int, folder: Path) -> list[Path]:
    stream = copies(seeds(folder))
    parts = [folder / "parts" / f"{number}.mc" for number in range(_PARTS)]
    parts[0].parent.mkdir()
    for part in parts:
        with part.open("wb") as file:
            file.writelines(itertools.islice(stream, count // _PARTS))
    return parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contexts", type=int, default=2_500_000)
    optional = ["info", "upload", "asmdiffs", "two-recordings"]
    parser.add_argument("--skip", nargs="+", default=[], choices=optional)
    arguments = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory(prefix="spmi-scale-") as name:
        folder = Path(name)
        parts = write_parts(arguments.contexts, folder)
        size = sum(part.stat().st_size for part in parts)
        # The whole has its turn in the middle of the parts, so that a drift falls on both.
        jobs = [commands(part, folder / part.stem) for part in parts]
        jobs.insert(_PARTS // 2, commands(folder / "parts", folder / "whole"))
        print_row("", _TITLES)
        facts: dict[str, object] = {}
        for label in jobs[0]:
            if label in arguments.skip:
                continue
            results = [measure(folder, *job[label]) for job in jobs]
            whole, printed = results.pop(_PARTS // 2)
            facts = printed | facts
            growth = whole.seconds / sum(cost.seconds for cost, _ in results)
            cpu_growth = whole.user_seconds / sum(cost.user_seconds for cost, _ in results)
            cells = [f"{growth:.2f}", f"{cpu_growth:.2f}"]
            cells += [f"{whole.seconds:.0f}", f"{whole.peak / 1e6:.0f} MB"]
            print_row(label, [*cells, f"{whole.read / size:.2f}"])
    print(
        f"{facts['contexts']:,} contexts, {size / 2**30:.1f} GiB, {facts.get('diffs', 0):,} diffs"
    )


if __name__ == "__main__":
    main()
