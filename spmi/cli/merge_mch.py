from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from spmi.cli.base import PATH, Many, Result, spmi_command
from spmi.cli.summaries import collection_facts, collection_summary
from spmi.cli.toolchain import toolchain, toolchain_options
from spmi.collect.finish import Target
from spmi.collect.merging import find_inputs, merge_files


@spmi_command("merge-mch")
@click.option(
    "-output_mch_path", "output", type=PATH, required=True, metavar="FILE", help="The collection."
)
@click.option(
    "-pattern",
    cls=Many,
    required=True,
    metavar="GLOB...",
    help="The inputs, such as 'results/*.mch'. Subfolders are searched too.",
)
@click.option("--ci", is_flag=True, help="Accept work items that recorded nothing, and name them.")
@click.option("--allow_partial", is_flag=True, help="Keep the whole contexts of damaged files.")
@click.option("--overwrite", is_flag=True, help="Replace an existing collection.")
@toolchain_options
def command(
    output: Path, pattern: Sequence[str], ci: bool, allow_partial: bool, overwrite: bool
) -> Result:
    """Merge collections and recordings into one, without duplicates.

    Of equal contexts the first wins, by sorted path and then by offset.
    """
    files = find_inputs(pattern, output)
    target = Target(output.absolute(), overwrite, allow_partial)
    finished = merge_files(files, target, toolchain().core_root_engine(), ci=ci)
    return Result(collection_facts(finished), collection_summary(finished))
