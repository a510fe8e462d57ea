from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.engines.guids import guid_and_series
from spmi.ops.download import ListRequest, StoredCollection, list_cached, list_stored
from spmi.ops.workspace import Workspace
from spmi.store.downloads import Entry
from spmi.support.console import size, table

FLAGS = {
    "Which collections": [
        options.FILTER,
        flag("--versions", "The earlier versions too."),
        flag("--all", "Of every JIT-EE version and platform.", name="everywhere"),
        flag("--local", "What the cache holds, not the store."),
    ],
    **options.FROM_A_STORE,
}


@spmi_command("list-collections", "list-collections -store az://collections --versions", FLAGS)
def command(workspace: Workspace, request: ListRequest, local: bool) -> Shown:
    """List a store's collections."""
    if local:
        cached = list_cached(workspace, request)
        rows = [_row(request, each.entry, {"Path": each.path}) for each in cached.collections]
        return cached, _text(workspace, request, rows)
    stored = list_stored(workspace, request)
    rows = [_row(request, each, _store_columns(each)) for each in stored.collections]
    return stored, _text(workspace, request, rows)


def _store_columns(each: StoredCollection) -> dict[str, object]:
    notes = ", ".join(note for note in ("partial", "pinned") if getattr(each, note))
    return {"Stored": size(each.stored_bytes), "Published": each.published, "": notes}


def _row(
    request: ListRequest, each: StoredCollection | Entry, columns: dict[str, object]
) -> dict[str, object]:
    row = {
        "Collection": each.name,
        "Version": each.version,
        "Contexts": each.contexts,
        "Engine": each.engine,
        **columns,
    }
    if request.everywhere:
        row |= {"Platform": each.platform, "JIT-EE version": guid_and_series(each.jit_ee_version)}
    return {title: "?" if value is None else value for title, value in row.items()}


def _text(workspace: Workspace, request: ListRequest, rows: list[dict[str, object]]) -> str:
    if rows:
        return table([rows[0].keys(), *(row.values() for row in rows)])
    if request.everywhere:
        return "No collections."
    return f"No collections for {workspace.target().path.rstrip('/')}; --all looks beyond that."
