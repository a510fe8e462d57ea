from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.ops.extract import ExtractRequest, extract
from spmi.ops.workspace import Workspace
from spmi.support.console import count, size

FLAGS = {
    "What to extract": [options.COLLECTIONS, *options.CONTEXTS, *options.ONE_JIT],
    "Output": [flag("-output FILE", "The file to write.", default="repro.mc"), options.OVERWRITE],
    **options.REPLAYING,
}


@spmi_command("extract", "extract app.mch -compile 1937 -output bug.mc", FLAGS)
def command(workspace: Workspace, request: ExtractRequest) -> Shown:
    """Write the contexts that -method or -compile chooses to a file that replays by itself.

    It includes the answers that this JIT and these options borrow. Like any recording, it holds
    IL, string literals and static values.
    """
    result = extract(workspace, request)
    contexts = count(result.contexts, "context")
    return result, f"Wrote {contexts} to {request.output} ({size(result.mc.stat().st_size)})"
