"""Writes a report's files, under the names that upstream gives them."""

from pathlib import Path

from spmi.diff.report import html, markdown
from spmi.diff.report.model import FORMAT_VERSION, PART_FORMAT_VERSION, Report
from spmi.support import records
from spmi.support.files import write_file


def write_reports(report: Report, folder: Path) -> dict[str, str]:
    prefix = "diff" if report.kind == "asmdiffs" else report.kind
    version = PART_FORMAT_VERSION if report.part else FORMAT_VERSION
    forms = {
        "markdown": (f"{prefix}_summary.md", markdown.render(report)),
        "short_markdown": (f"{prefix}_short_summary.md", markdown.render(report, short=True)),
        "json": (f"{prefix}_summary.json", records.to_json(report, version, indent=None)),
    }
    if report.kind == "asmdiffs" and not report.part:
        forms["html"] = (f"{prefix}_summary.html", html.render(report))
    for name, content in forms.values():
        write_file(folder / name, content)
    return {form: str(folder / name) for form, (name, _) in forms.items()}
