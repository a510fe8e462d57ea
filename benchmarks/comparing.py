"""Running `spmi compare` as a user does, for the benchmarks that judge its verdicts."""

import argparse
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from measuring import SPMI

Result = Mapping[str, Any]  # what `spmi compare --json` prints, or one of its changes


def parse_with_a_workload(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The words after -- are the `workload`. The parser has a -folder for it."""
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:end])
    arguments.workload = words[end + 1 :]
    if bool(arguments.folder) != bool(arguments.workload):
        parser.error("-folder and a workload after -- need each other")
    return arguments


def compare(base: Path, diff: Path, kind: str, output: Path, workload: Sequence[str]) -> Result:
    """A failure is the outcome `failed`, so that it costs a long benchmark only one case.

    The reports go into the folder `output`, and the JSON beside it.
    """
    flags = ["-base_dir", str(base), "-diff_dir", str(diff), "-collection_type", kind]
    flags += ["-top", "1000", "-output_dir", str(output), "--json"]
    done = subprocess.run(
        [SPMI, "compare", *flags, *workload], capture_output=True, text=True, errors="replace"
    )
    output.with_name(f"{output.name}.json").write_text(done.stdout, encoding="utf-8")
    if done.returncode:
        reason = f"spmi exited with {done.returncode}: {done.stderr[-1000:].strip()}"
        return {"outcome": "failed", "reasons": [reason], "changes": [], "added": [], "removed": []}
    result: Result = json.loads(done.stdout)
    return result
