from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import argument, flag
from spmi.ops.retention import PinRequest, pin
from spmi.ops.workspace import Workspace

FLAGS = {
    "Pins": [argument("names", "NAME[@N]..."), flag("--remove", "Take the pins away.")],
    **options.FROM_A_STORE,
}


@spmi_command("pin", "pin samples@3", FLAGS)
def command(workspace: Workspace, request: PinRequest) -> Shown:
    """Keep versions of collections from being pruned. With no @N, the current one."""
    result = pin(workspace, request)
    verb = "Unpinned" if request.remove else "Pinned"
    return result, "\n".join(f"{verb} {label}" for label in result.pinned or result.unpinned or [])
