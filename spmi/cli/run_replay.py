from pathlib import Path

from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import PATH, argument, flag
from spmi.ops.spread import run_task
from spmi.ops.workspace import Workspace

FLAGS = {"The task": [argument("task", "TASK", PATH), flag("--check", "Only check this worker.")]}


@spmi_command("run-replay", "run-replay ../shared/1.task", FLAGS)
def command(workspace: Workspace, task: Path, check: bool) -> Shown:
    """Run a Dask worker's share of a replay. Only spmi starts this."""
    return run_task(workspace, task, only_check=check), ""
