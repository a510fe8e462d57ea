"""Checks the samples against programs' own clocks, and measures false moves and the sampler's cost.

heat.py                                         # all three, on the bundled programs
heat.py --only moves -folder bin -- dotnet app.dll
"""

import argparse
import json
import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from comparing import compare, parse_with_a_workload
from measuring import SPMI, print_row, run

from spmi.compare.heat import CollectionHeat
from spmi.dotnet.csharp import compile_program, copy_references
from spmi.mch.collection import CollectionFile
from spmi.ops.workspace import Workspace

PROGRAMS = Path(__file__).parents[1] / "tests" / "programs"
SCENARIOS = (
    "Leaves", "Overloads", "Instantiations", "Lambdas", "Async", "DynamicMethods", "Unloading",
    "Tiers", "GcPolls", "Threads", "ShortThreads",
)  # fmt: skip
SECONDS = 8  # 2,000 samples at the usual 250 a second
MOST_POINTS_OFF = 3
MOST_PERCENT_OF_ONE_CALL = 1
MOST_FALSE_MOVES = 1 / 20
MOST_COST = 1.02


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=("shares", "moves", "cost"))
    parser.add_argument("-count", type=int, default=20, help="comparisons, or pairs of runs: 20")
    parser.add_argument("-collection_type", default="run", help="for moves and cost: run")
    parser.add_argument("-runtime", help="for shares")
    parser.add_argument("-folder", type=Path, metavar="DIR", help="that of your own workload")
    return parse_with_a_workload(parser)


def compiled(name: str, folder: Path, series: str | None = None) -> Path:
    folder.mkdir()
    sdk = Workspace().finder.sdk(None, series) if series else Workspace().engine.sdk()
    copy_references(sdk, folder)
    shutil.copy(PROGRAMS / f"{name}.cs", folder)
    compile_program(sdk, folder, f"bin/{name}.dll", [f"{name}.cs"])
    return folder / "bin"


def collect(root: Path, folder: Path, flags: Sequence[object]) -> dict[str, object]:
    places = ["-output_mch_path", root / "c.mch", "-log_dir", root / "logs", "--overwrite"]
    return dict(json.loads(run(SPMI, "collect", *places, "--json", *flags, cwd=folder)))


def check_shares(root: Path, runtime: str | None) -> bool:
    folder, passed = compiled("Shares", root / "shares", runtime and f"{runtime}.0"), True
    print_row("Scenario", ["Samples", "Most points off", "Of one call"])
    for scenario in SCENARIOS:
        kind = "run_tiered" if scenario == "Tiers" else "run"
        flags = ["--heat", "-collection_type", kind, "--", "dotnet", "Shares.dll"]
        collect(root, folder, [*flags, scenario, SECONDS])
        collection = CollectionFile.open(root / "c.mch")
        heat = CollectionHeat.of(collection)
        assert heat is not None
        times = [
            (f"{info.name} {info.tier}", heat.milliseconds(info.number))
            for info in collection.describe()
        ]
        worst = of_one_call = 0.0
        for line in (root / "logs" / "0001-Shares.stdout.log").read_text().splitlines():
            pattern, own = line.split("\t")
            matching = [time for name, time in times if re.search(pattern, name)]
            sampled = 100 * sum(matching) / heat.side_time.total
            worst = max(worst, abs(sampled - float(own)))
            of_one_call = max(of_one_call, sampled if float(own) < 0.1 else 0)
        print_row(scenario, [f"{heat.side_time.samples:,}", f"{worst:.1f}", f"{of_one_call:.1f}%"])
        passed &= worst <= MOST_POINTS_OFF and of_one_call <= MOST_PERCENT_OF_ONE_CALL
    return passed


def check_moves(root: Path, folder: Path, kind: str, workload: Sequence[str], count: int) -> bool:
    claims = 0
    for _ in range(count):
        result = compare(folder, folder, kind, root / "itself", workload)
        if result["outcome"] == "failed":
            sys.exit(result["reasons"][0])
        report = Path(result["reports"]["markdown"]).read_text(encoding="utf-8")
        has_claim = "Where time moved" in report or "the CPU time" in result["verdict"]
        print(f"    {result['cpu_ms']} ms, moved: {result['time_moved'] or has_claim}", flush=True)
        claims += has_claim
    print(f"Comparisons of a build with itself that claim moved time: {claims} of {count}")
    return claims <= MOST_FALSE_MOVES * count


def check_cost(root: Path, folder: Path, kind: str, workload: Sequence[str], count: int) -> bool:
    def seconds(*flags: str) -> float:
        payloads = collect(root, folder, ["-collection_type", kind, *flags, *workload])["payloads"]
        assert isinstance(payloads, list)
        return float(sum(payload["seconds"] for payload in payloads))

    ratios = sorted(seconds("--heat") / seconds() for _ in range(count))
    median = statistics.median(ratios)
    print(
        f"A sampled run against a recorded one: {median:.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})"
    )
    return median <= MOST_COST


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        folder = (arguments.folder or compiled("Paths", root / "paths")).resolve()
        workload = arguments.workload or ["dotnet", "Paths.dll"]
        workload = workload if workload[0].startswith("-") else ["--", *workload]
        own = (root, folder, arguments.collection_type, workload, arguments.count)
        checks: dict[str, Callable[[], bool]] = {
            "shares": lambda: check_shares(root, arguments.runtime),
            "moves": lambda: check_moves(*own),
            "cost": lambda: check_cost(*own),
        }
        passed = [checks[name]() for name in arguments.only or checks]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
