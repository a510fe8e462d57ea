import sys

import attrs

from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import PATH, argument, flag
from spmi.ops.methods import MethodsRequest, list_methods
from spmi.ops.workspace import Workspace
from spmi.support.console import table

FLAGS = {
    "Which methods": [
        argument("file", "FILE", PATH),
        *options.METHODS,
        options.GREP,
        options.PROFILE,
        flag("--show_values", "Show names that the program made up, also outside a terminal."),
    ],
    "Engine": options.ENGINE,
}


@spmi_command("methods", "methods app.mch -method '*Dictionary*:Add'", FLAGS)
def command(workspace: Workspace, request: MethodsRequest) -> Shown:
    """List the contexts of the collection FILE, by the numbers that -compile takes."""
    # What goes to a file or a pipe is easily passed on, as a CI log is.
    show_values = request.show_values or sys.stdout.isatty()
    result = list_methods(workspace, attrs.evolve(request, show_values=show_values))
    samples = result.methods[0].samples if result.methods else None
    added = {"Samples": samples, "Matches": request.grep}
    titles = [title for title, given in added.items() if given is not None]
    rows: list[list[object]] = [["Context", "Tier", "IL", "Code", *titles, "Method"]]
    for row in result.methods:
        method = row.method
        number = f"{method.context:>7}"  # as -compile takes it, with no separator
        figures = [figure for figure in (row.samples, row.matches) if figure is not None]
        cells = (number, method.tier, method.il_bytes, method.code_bytes, *figures, method.name)
        rows.append(["?" if cell is None else cell for cell in cells])
    return result, table(rows)
