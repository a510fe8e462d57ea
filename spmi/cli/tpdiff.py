import click

from spmi.cli import options
from spmi.cli.asmdiffs import describe_compared
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag, one_of
from spmi.compare.throughput import METERS
from spmi.ops.diffs import TpdiffRequest, tpdiff
from spmi.ops.workspace import Workspace

FLAGS = {
    "What to compare": [*options.CONTEXTS, *options.TWO_JITS],
    "Measuring": [
        flag(
            f"-measure {'|'.join(METERS)}",
            "[default: counters, or else time]",
            kind=one_of(*METERS),
        ),
        flag("-repeat N", "Rounds.  [default for time: 5 to 20]", kind=click.IntRange(min=2)),
    ],
    "Report": [
        flag("--produce_repro", "Save each failed context as an .mc file."),
        *options.REPORT,
        options.DETAILS,
    ],
    **options.REPLAYING,
}


@spmi_command("tpdiff", "tpdiff -mch_files app.mch -base_runtime 10.0.0", FLAGS)
def command(workspace: Workspace, request: TpdiffRequest) -> Shown:
    """Show how the JIT's own cost changes between two JITs, or two sets of options."""
    result = tpdiff(workspace, request)
    return result, describe_compared(result)
