"""Checks asmdiffs against real runs. docs/diffs.md has the method and the figures.

The truth is what the JIT itself prints while the program runs with no recorder.
"""

import argparse
import json
import logging
import os
import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs
from measuring import print_row, run

import spmi
from spmi.collect.types import find_type
from spmi.compare.marks import MarkLedger
from spmi.compare.one_recording import replayed_pairs
from spmi.compare.sides import Comparison, Side
from spmi.dotnet.installation import QUIET
from spmi.dotnet.settings import variables
from spmi.engines.replay_types import ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.mch.header import UNOPTIMIZED_TIERS
from spmi.ops.workspace import Workspace
from spmi.support.both import Both
from spmi.support.processes import cpu_count
from spmi.workloads import bundled

# The options to try, by the collection type and the sample that they are tried on.
TRIALS = {
    ("run", "Json"): [
        "JitNoInline=1",
        "JitExtDefaultPolicyMaxIL=200",
        "JitExtDefaultPolicyMaxIL=20",
        "JitExtDefaultPolicyMaxBB=14",
        "JitExtDefaultPolicy=0",
        "JitInlineMethodsWithEH=0",
        "JitInlineBudget=4",
        "JitOptRepeat=*",
        "JitEnablePhysicalPromotion=0",
        "JitObjectStackAllocation=0",
        "JitEnableHeadTailMerge=0",
    ],
    ("run_pgo", "Linq"): [
        "JitDisablePGO=1",
        "JitEnableGuardedDevirtualization=0",
        "JitGuardedDevirtualizationMaxTypeChecks=3",
        "JitExtDefaultPolicyMaxILProf=40",
    ],
}
QUICK_TRIALS = {("run", "Loops"): ["JitExtDefaultPolicyMaxIL=200", "JitExtDefaultPolicy=0"]}
RECORDINGS = ("plain", "wide", "shadowed")
ALIGNMENT = {"JitAlignLoops": "0"}  # as in asmdiffs
PRINTING = {"JitDisasm": "*", "JitDisasmDiffable": "1", **ALIGNMENT}

Code = Mapping[str, Sequence[str]]  # each method's instructions, by its listing's first line


def parse(listings: Sequence[str]) -> Code:
    """Methods that share a first line cannot be told apart, and are left out."""
    titles = Counter(listing.partition("\n")[0] for listing in listings)
    code = {}
    for listing in listings:
        title, *lines = listing.split("\n")
        if titles[title] == 1:
            instructions = (line for line in lines if line.startswith("   "))
            code[title] = [re.sub(r"G_M\d+_IG\d+", "label", line) for line in instructions]
    return code


def agreed(runs: Sequence[Code]) -> Code:
    """The methods that have the same code in all of these."""
    return {
        title: code
        for title, code in runs[0].items()
        if all(other.get(title) == code for other in runs)
    }


@attrs.frozen
class Trial:
    kind: str
    program: Path
    folder: Path
    workspace: Workspace = attrs.Factory(Workspace)

    def real_run(self, options: Mapping[str, str]) -> Code:
        output = self.folder / "listings.txt"
        output.unlink(missing_ok=True)
        settings = {**find_type(self.kind).settings, "ReadyToRun": "0", **options}
        settings |= {**PRINTING, "JitStdOutFile": str(output)}
        environment = {**os.environ, **QUIET, **variables(settings)}
        run(self.workspace.engine.runtime().host, self.program, env=environment)
        return parse(re.split(r"(?=; Assembly listing for method)", output.read_text()))

    def settled(self, options: Mapping[str, str]) -> Code:
        """Timing and random hashes change some methods from run to run. Those show no truth."""
        return agreed([self.real_run(options) for _ in range(2 if self.kind == "run" else 3)])

    def record(
        self, *, wide: bool = False, shadow: Mapping[str, str] | None = None
    ) -> CollectionFile:
        path = self.folder / f"{'shadowed' if shadow else 'wide' if wide else 'plain'}.mch"
        spmi.record(
            self.kind,
            path,
            command=["dotnet", self.program],
            disable_r2r=True,
            wide=wide,
            shadow_jit_options=shadow,
            overwrite=True,
        )
        return CollectionFile.open(path)

    def side(self, collection: CollectionFile, options: Mapping[str, str]) -> Side:
        jit = self.workspace.engine.jit()
        setup = ReplaySetup(
            jit=jit, options=options, implied=ALIGNMENT, borrow=True, workers=cpu_count()
        )
        return Side(collection, collection.numbers, setup, has_named_jit=False)

    def contexts(self, collection: CollectionFile, plain: Code) -> dict[str, int]:
        """The optimized ones that were recorded with the code that plain runs have."""
        setup = attrs.evolve(self.side(collection, {}).setup, listings=True)
        optimized = [c.number for c in collection.describe() if c.tier not in UNOPTIMIZED_TIERS]
        outcomes = list(self.workspace.engine.replayer.replay(collection, optimized, setup))
        numbers = {outcome.listing.partition("\n")[0]: outcome.number for outcome in outcomes}
        recorded = parse([outcome.listing for outcome in outcomes])
        return {title: numbers[title] for title in agreed([recorded, plain])}

    def judge(
        self, collection: CollectionFile, options: Mapping[str, str], plain: Code, changed: Code
    ) -> Counter[str]:
        sides = Both(self.side(collection, {}), self.side(collection, options))
        ledger = MarkLedger()
        replayed = replayed_pairs(self.workspace.engine.replayer, Comparison("", sides), ledger)
        pairs = {pair.context: pair for pair in ledger.decide(replayed)}
        diffs = {
            number: pair.sides[1].code_bytes - pair.sides[0].code_bytes
            for number, pair in pairs.items()
            if pair.kind == "changed"
        }
        compared = {number for number, pair in pairs.items() if pair.kind == "same"}
        counts = Counter(missed=sum(pair.kind == "missed" for pair in pairs.values()))
        for title, number in self.contexts(collection, plain).items():
            if title not in changed:
                continue
            if changed[title] == plain[title]:
                counts["unchanged"] += 1
                counts["false"] += bool(diffs.get(number))  # a listing hides some equal-sized ones
            elif number in diffs:
                counts["found"] += 1
            else:
                counts["hidden" if number in compared else "unknown"] += 1
        return counts


def shares(counts: Counter[str]) -> str:
    real = counts["found"] + counts["unknown"] + counts["hidden"]
    each = " ".join(f"{counts[key] / max(1, real):.1%}" for key in ("found", "unknown", "hidden"))
    return f"{each} /{real}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two options, on a small program")
    parser.add_argument("--json", type=Path, help="write the totals here too")
    arguments = parser.parse_args()
    logging.getLogger("spmi").setLevel(logging.ERROR)

    workspace = Workspace()
    samples = bundled.built("samples", workspace.engine.sdk(), workspace.cache) / "bin"
    totals = {recording: Counter[str]() for recording in RECORDINGS}
    sizes = Counter[str]()
    print_row("Found, unknown and hidden, of so many changes", RECORDINGS)
    for (kind, sample), texts in (QUICK_TRIALS if arguments.quick else TRIALS).items():
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(kind, samples / f"{sample}.dll", Path(folder))
            plain = trial.settled({})
            collections = {"plain": trial.record(), "wide": trial.record(wide=True)}
            if kind == "run":  # under tiering, the two hold different contexts
                sizes.update({name: each.bounds[-1] for name, each in collections.items()})
            for text in texts:
                options = dict([text.split("=")])
                changed = trial.settled(options)
                collections["shadowed"] = trial.record(shadow=options)
                row = [trial.judge(collections[name], options, plain, changed) for name in totals]
                print_row(text, list(map(shares, row)))
                for total, counts in zip(totals.values(), row, strict=True):
                    total.update(counts)
    print_row("All", [shares(total) for total in totals.values()])
    print_row("False alarms", [f"{t['false']} of {t['unchanged']}" for t in totals.values()])
    print_row("Missed contexts", [str(total["missed"]) for total in totals.values()])
    print_row("Bytes, against plain", ["", f"{sizes['wide'] / sizes['plain']:.2f}"])
    if arguments.json:
        arguments.json.write_text(json.dumps(totals))


if __name__ == "__main__":
    main()
