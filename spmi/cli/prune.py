from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.ops.retention import PruneRequest, prune
from spmi.ops.workspace import Workspace
from spmi.support.console import count, size

FLAGS = {
    "What to keep": [
        flag("-keep N", "The newest N versions of each collection.", required=True),
        options.FILTER,
        flag("--dry_run", "Only say what would go."),
    ],
    **options.FROM_A_STORE,
}


@spmi_command("prune", "prune -keep 5 --dry_run", FLAGS)
def command(workspace: Workspace, request: PruneRequest) -> Shown:
    """Remove a store's old versions, except pinned ones, and what failed uploads left."""
    pruned = prune(workspace, request)
    verb = "Would remove" if request.dry_run else "Removed"
    summary = f"{verb} {count(len(pruned.removed), 'version')}, {size(pruned.freed_bytes)}"
    return pruned, "\n".join([*pruned.removed, summary])
