from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.listing.lines import lines_of
from spmi.ops.disasm import DisasmRequest, disasm
from spmi.ops.workspace import Workspace
from spmi.support.console import printable

FLAGS = {
    "What to list": [
        options.COLLECTIONS,
        *options.CONTEXTS,
        options.GREP,
        flag("--diffable", "Leave out addresses and offsets."),
        *options.ONE_JIT,
    ],
    **options.REPLAYING,
}


@spmi_command("disasm", "disasm app.mch -method 'Program:Main'", FLAGS)
def command(workspace: Workspace, request: DisasmRequest) -> Shown:
    """Print the listings of the methods that are chosen in each COLLECTION."""
    result = disasm(workspace, request)
    lines = []
    for each in result.listings:
        heading = f"; {each.mch.name}, context {each.context}"
        lines.append(f"{heading}, approximate" if each.approximate else heading)
        name = each.name or ""  # it may even hold a line end
        shown = [line.with_share for line in lines_of(each.listing, each.heat)]
        listing = "\n".join([*shown, ""]) if each.heat else each.listing
        lines.append(listing.replace(name, printable(name)))
    return result, "\n".join(lines).rstrip()
