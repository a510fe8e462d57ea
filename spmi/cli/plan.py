from collections.abc import Iterator

import attrs

from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.cli.superpmi_flags import TypeFlags
from spmi.collect.plan import Shadows
from spmi.dotnet.settings import variables
from spmi.ops.plan import PlanRequest, write_plan
from spmi.ops.workspace import Workspace
from spmi.support.commands import SpmiCommand
from spmi.support.console import some, table

FLAGS = {
    "What to record": options.WHAT_TO_RECORD,
    "The plan": [
        flag("-output_dir DIR", "Its folder.", default="plan"),
        options.OVERWRITE,
        flag("-show PLAN", "Show an existing plan instead."),
        options.COLLECTION_NAME,
        *options.PARTITIONS,
    ],
    **options.RECORDING,
}


@spmi_command("plan", "plan -collection_type run_pgo -partition_count 3", FLAGS)
def command(workspace: Workspace, request: PlanRequest, types: TypeFlags) -> Shown:
    """Write a plan: the settings, the payloads with their files, and their partitions.

    `spmi run-partition` runs a share of it anywhere, and `spmi merge-mch -plan` joins the results.
    """
    recording = types.apply(request.recording, workspace.engine_at_hand)
    planned = write_plan(workspace, attrs.evolve(request, recording=recording))
    plan = planned.content
    settings = variables({**plan.collection_type.settings, **plan.jit_options})
    rows = [
        [index, f"{plan.seconds(index):.1f}", some(payload.name for payload in plan.members(index))]
        for index in range(len(plan.partitions))
    ]
    lines = [
        f"Plan {plan.id} for {plan.file_name()}, with the {plan.engine} engine",
        *(f"  {name}={value}" for name, value in settings.items()),
        *_shadow_lines(plan.shadows),
        table([["Partition", "Seconds", "Payloads"], *rows]),
        f"Next: {SpmiCommand('run-partition', planned.plan.parent, '-partition_index', 0)}",
    ]
    return planned, "\n".join(lines)


def _shadow_lines(shadows: Shadows) -> Iterator[str]:
    named = [shadows.jit, *(f"{name}={value}" for name, value in shadows.options.items())]
    if any(named):
        yield f"  Shadow: {', '.join(filter(None, named))}"
    if shadows.wide:
        yield "  Wide"
