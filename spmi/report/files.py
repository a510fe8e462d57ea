"""Writes a report's files, under the names that upstream gives them."""

from collections.abc import Callable
from pathlib import Path

from spmi.compare.model import FORMAT_VERSION, PART_FORMAT_VERSION, Report
from spmi.report import html, markdown
from spmi.support import records
from spmi.support.outputs import Outputs


def report_files(kind: str, folder: Path) -> dict[str, Path]:
    """By their forms."""
    prefix = "diff" if kind == "asmdiffs" else kind
    files = {
        "markdown": folder / f"{prefix}_summary.md",
        "short_markdown": folder / f"{prefix}_short_summary.md",
        "json": folder / f"{prefix}_summary.json",
    }
    if kind == "asmdiffs":
        files["html"] = folder / f"{prefix}_summary.html"
    return files


def write_reports(report: Report, outputs: Outputs) -> dict[str, Path]:
    files = report_files(report.kind, outputs.folder)
    version = PART_FORMAT_VERSION if report.part else FORMAT_VERSION
    # One at a time, as each can take a hundred megabytes.
    renderers: dict[str, Callable[[], str]] = {
        "markdown": lambda: markdown.render(report),
        "short_markdown": lambda: markdown.render(report, short=True),
        "json": lambda: records.to_json(report, version, indent=None),
    }
    if "html" in files and not report.part:
        renderers["html"] = lambda: html.render(report)
    for form, render in renderers.items():
        outputs.write(files[form], render())
    outputs.remove(path for form, path in files.items() if form not in renderers)
    return {form: files[form] for form in renderers}
