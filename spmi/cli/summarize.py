from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import attrs
import click

from spmi import records
from spmi.cli.base import PATH, Many, Result, spmi_command
from spmi.cli.toolchain import toolchain_options
from spmi.diff import markdown, text
from spmi.diff.report import FORMAT_VERSION, Report
from spmi.errors import InputError
from spmi.files import write_file
from spmi.locations import Cache

_HINT = "Name the JSON reports that spmi wrote. Those of superpmi.py cannot be read."


@spmi_command("summarize")
@click.option(
    "-summary_type", "kind", type=click.Choice(["asmdiffs", "tpdiff", "metricdiff"]), required=True
)
@click.option(
    "-summaries", cls=Many, type=PATH, required=True, metavar="FILE...", help="JSON reports."
)
@click.option(
    "-output_long_summary_path", "output", type=PATH, metavar="FILE", help="[default: in the cache]"
)
@toolchain_options
@click.pass_obj
def command(cache: Cache, kind: str, summaries: Sequence[Path], output: Path | None) -> Result:
    """Join the reports of several runs, such as a pipeline's partitions, into one."""
    reports = [
        records.from_json(Report, path.read_bytes(), FORMAT_VERSION, str(path), _HINT)
        for path in summaries
    ]
    for path, report in zip(summaries, reports, strict=True):
        if report.kind != kind:
            raise InputError(f"{path} is a report of {report.kind}", "Check -summary_type.")
        if _conditions(report) != _conditions(reports[0]):
            raise InputError(
                f"{summaries[0]} compared {_conditions(reports[0])}, "
                f"but {path} {_conditions(report)}",
                "Summarize them separately.",
            )
    joined = attrs.evolve(
        reports[0],
        collections=[collection for report in reports for collection in report.collections],
        command="\n".join(report.command for report in reports),
    )
    files = {
        "markdown": output or cache.root / f"overall_{kind}_summary.md",
        "short_markdown": cache.root / f"overall_{kind}_short_summary.md",
    }
    for form, path in files.items():
        write_file(path, markdown.render(joined, short=form != "markdown"))
    facts = {
        "verdict": text.verdict(joined),
        "reports": {form: str(path) for form, path in files.items()},
    }
    return Result(facts, f"Report: {files['markdown']}\n{text.verdict(joined)}")


def _conditions(report: Report) -> str:
    sides = (f"{side.sha256[:12]} {dict(side.options)}" for side in (report.base, report.diff))
    return " against ".join(sides) + (f" by {report.meter}" if report.meter else "")
