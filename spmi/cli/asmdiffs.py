from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import attrs
import click

from spmi.cli.base import PATH, Many, Result, spmi_command
from spmi.cli.diffing import Reporting, Sides, repeat_command, reporting_options, sides_options
from spmi.cli.options import (
    Running,
    Selected,
    Selection,
    replay_engine,
    running_options,
    runtime_options,
    selection_options,
)
from spmi.console import count
from spmi.diff.asmdiffs import Output, asmdiffs
from spmi.dotnet.finder import Finder
from spmi.errors import SpmiError, UsageError

_SIZES = (
    "diffs",
    "improvements",
    "regressions",
    "base_bytes",
    "diff_bytes",
    "only_in_base",
    "only_in_diff",
)


@spmi_command("asmdiffs")
@selection_options
@sides_options
@click.option(
    "-base_mch_files",
    cls=Many,
    type=PATH,
    metavar="PATH...",
    help="Compare two recordings instead:",
)
@click.option(
    "-diff_mch_files", cls=Many, type=PATH, metavar="PATH...", help="these against those."
)
@reporting_options
@click.option("--fail_on_diffs", is_flag=True, help="Exit with 1 if any code differs.")
@click.option(
    "-top",
    type=click.IntRange(min=0),
    default=100,
    metavar="N",
    help="Diffs to disassemble in each collection.  [default: 100]",
)
@click.option("--produce_repro", is_flag=True, help="Save those, and any failures, as .mc files.")
@runtime_options
@running_options
def command(
    selection: Selection,
    sides: Sides,
    base_mch_files: Sequence[Path],
    diff_mch_files: Sequence[Path],
    reporting: Reporting,
    fail_on_diffs: bool,
    top: int,
    produce_repro: bool,
    finder: Finder,
    running: Running,
) -> Result:
    """Show how the code changes between two JITs, or two sets of options.

    Diffs and misses are results. A failed compilation, or nothing compared, is exit code 1.
    """
    engine = replay_engine(finder)
    if base_mch_files or diff_mch_files:
        recordings = _recordings(selection, base_mch_files, diff_mch_files)
        pairs = sides.recorded_arms(engine, finder, running, *recordings)
    else:
        pairs = sides.arms(engine, finder, running, selection)
    output = Output(folder=reporting.folder(finder, "asmdiffs"), top=top, repros=produce_repro)
    report = asmdiffs(engine, pairs, output, repeat_command("asmdiffs", pairs, *selection.words()))
    totals = report.totals()
    gate = None
    if fail_on_diffs and totals.diffs:
        gate = SpmiError(
            f"the code differs in {count(totals.diffs, 'context')}", "See the reports."
        )
    return reporting.result(
        report, output.folder, {name: getattr(totals, name) for name in _SIZES}, gate
    )


def _recordings(
    selection: Selection, base: Sequence[Path], diff: Sequence[Path]
) -> tuple[Selected, Selected]:
    if selection.mch_files or selection.contexts or not (base and diff):
        raise UsageError(
            "-base_mch_files and -diff_mch_files go together, and not with -mch_files or -compile",
            "Name one recording of the same workload with each. -method narrows both.",
        )
    first, second = (attrs.evolve(selection, mch_files=files).open() for files in (base, diff))
    if len(first) != len(second):
        raise UsageError(
            f"the base has {count(len(first), 'collection')}, and the diff {len(second)}",
            "They are paired in order, so name as many on each side.",
        )
    return first, second
