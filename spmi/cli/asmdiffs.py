import shutil
from collections.abc import Iterator

import click

from spmi.cli import options, superpmi_flags
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag, one_of
from spmi.ops.diffs import AsmdiffsRequest, Compared, asmdiffs
from spmi.ops.workspace import Workspace
from spmi.report import causes, terminal, text
from spmi.report.code_diff import side_by_side, unified
from spmi.support.console import printable

CODE_REPORT = [
    options.FAIL_ON_DIFFS,
    options.TOP,
    flag(
        "-show unified|side_by_side",
        "Print how the code of those differs.",
        kind=one_of("unified", "side_by_side"),
    ),
    flag("--show_values", "Show the values that the program read while it ran."),
    flag("--produce_repro", "Save those, and any failures, as .mc files."),
    flag("-metrics NAME", "Rank by this metric, or by a count such as calls.", repeatable=True),
    options.PROFILE,
]
FLAGS = {
    "What to compare": [*options.CONTEXTS, *options.TWO_JITS],
    "Or two recordings, as files, folders, or a store's NAME@N": [
        flag("-base_mch_files PATH...", "Those to compare with."),
        flag("-diff_mch_files PATH...", "The changed ones."),
        flag("-control_mch_files PATH...", "The base once more, to tell noise from change."),
    ],
    "Report": [*CODE_REPORT, *options.REPORT, options.DETAILS, *superpmi_flags.CHECKED_JIT],
    **options.REPLAYING,
    **options.SPREADING,
}


@spmi_command("asmdiffs", "asmdiffs -mch_files app.mch -diff_jit_option 'JitOptRepeat=*'", FLAGS)
def command(workspace: Workspace, request: AsmdiffsRequest, show: str | None) -> Shown:
    """Show how the code changes between two JITs, or two sets of options.

    The outcome is `same`, `different` or `inconclusive`. Each is a result, with exit code 0. A
    failed compilation, or nothing compared, is exit code 1.
    """
    result = asmdiffs(workspace, request)
    return result, describe_compared(result, show)


def describe_compared(compared: Compared, show: str | None = None) -> str:
    lines = [*_code_diffs(compared, show), terminal.render(compared.report)]
    for form in ("json",) if compared.report.part else ("markdown", "html"):
        if form in compared.reports:
            lines.append(f"Report: {compared.reports[form]}")
    return "\n".join([*lines, "", click.style(text.verdict(compared.report), bold=True)])


def _code_diffs(compared: Compared, show: str | None) -> Iterator[str]:
    if show is None:
        return
    width = shutil.get_terminal_size((160, 24)).columns
    for method in [each for each in compared.report.changes if each.base_listing][: compared.top]:
        title = (
            f"#{method.context} {printable(method.name)} [{method.tier}] {method.delta:+,} bytes"
        )
        yield click.style(title, bold=True)
        yield from (f"  {printable(cause)}" for cause in causes.change_lines(method))
        lines = unified(method) if show == "unified" else side_by_side(method, width)
        yield from list(lines) or [text.SAME_INSTRUCTIONS]
        yield ""
