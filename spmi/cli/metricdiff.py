from spmi.cli import options
from spmi.cli.asmdiffs import describe_compared
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.ops.diffs import MetricdiffRequest, metricdiff
from spmi.ops.workspace import Workspace

FLAGS = {
    "What to compare": [*options.CONTEXTS, *options.TWO_JITS],
    "Report": [
        flag("--produce_repro", "Save each failed context as an .mc file."),
        *options.REPORT,
        options.DETAILS,
    ],
    **options.REPLAYING,
}


@spmi_command("metricdiff", "metricdiff -mch_files app.mch -base_runtime 10.0.0", FLAGS)
def command(workspace: Workspace, request: MetricdiffRequest) -> Shown:
    """Show how each metric that the JIT reports changes, summed over the contexts."""
    compared = metricdiff(workspace, request)
    return compared, describe_compared(compared)
