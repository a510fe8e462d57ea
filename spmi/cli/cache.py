from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import Number, flag
from spmi.ops.retention import DEFAULT_IDLE_DAYS, CacheRequest, survey_cache
from spmi.ops.workspace import Workspace
from spmi.support.console import size, table

FLAGS = {
    "Pruning": [
        flag("--prune", "Remove superseded collections, and what has long been unused."),
        flag("-older_than DAYS", "What counts as long.", kind=Number(0), default=DEFAULT_IDLE_DAYS),
        flag("--all", "With --prune: everything, runtimes too.", name="everything"),
    ]
}


@spmi_command("cache", "cache --prune -older_than 7", FLAGS)
def command(workspace: Workspace, request: CacheRequest) -> Shown:
    """Show what the cache holds, or prune it. The default store is never touched."""
    contents = survey_cache(workspace, request)
    items = contents.items or contents.removed or []
    rows = [[item.kind, item.name, size(item.size), f"{item.idle_days:.0f} days"] for item in items]
    lines = [table([["Kind", "Name", "Size", "Unused for"], *rows])] if rows else []
    total = f"{size(contents.bytes)} in {contents.root}"
    lines.append(f"Removed {total}" if request.prune else total)
    return contents, "\n".join(lines)
