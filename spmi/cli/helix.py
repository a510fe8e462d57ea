import attrs
import click

from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.cli.superpmi_flags import TypeFlags
from spmi.collect.pipeline_rows import CommandLine
from spmi.ops.helix import HelixRequest, generate
from spmi.ops.helix_replay import ReplayJobRequest, generate_replay
from spmi.ops.workspace import Workspace

FLAGS = {
    "What to record": options.WHAT_TO_RECORD,
    "Or what to replay, or with flags for a side, to diff": [
        flag("-mch_files PATH...", "Collections, or folders of them."),
        *options.METHODS,
        *options.SIDES,
        options.EXACT,
        options.TOP,
        options.FAIL_ON_DIFFS,
    ],
    "The job": [
        flag("-output_dir DIR", "Its folder.", default="helix-job"),
        options.OVERWRITE,
        flag("-queue QUEUE", "The Helix queue.", default="azurelinux.3.amd64.open"),
        options.COLLECTION_NAME,
        *options.PARTITIONS,
        flag("-python DIR", "Ship this Python 3.11 or later too."),
        flag(
            "-release_core_root_directory DIR",
            "Run on this, with -core_root's JIT.",
            name="release_core_root",
        ),
        flag("-log_dir DIR", "Put the logs of planning here."),
    ],
    "The pipelines": [
        flag("-store URL", "The container to upload to.", name="pipeline_store", default="none"),
        flag("-matrix ROW", "Also NAME,TYPE,OS-ARCH,QUEUE[,CORE_ROOT].", repeatable=True),
        flag("-spmi_source SOURCE", "Where pip finds spmi.", default="./spmi"),
        flag(
            "-trigger_path GLOB",
            "Only a change to this counts.",
            name="trigger_paths",
            repeatable=True,
        ),
        flag("-merge_core_root DIR", "Has an x64 mcs, for a job of another architecture."),
    ],
    **options.RECORDING,
}


@spmi_command("generate", "helix generate -collection_type run_pgo -output_dir job", FLAGS)
def generate_command(
    workspace: Workspace, request: HelixRequest, types: TypeFlags, job: ReplayJobRequest
) -> Shown:
    """Write a Helix project with its payloads, and Azure Pipelines YAML that runs it.

    The job records a collection. With -mch_files it replays those instead, or diffs them.
    """
    command_line = CommandLine(types.words.options, types.words.others())
    if job.is_given:
        written = generate_replay(workspace, request, job, command_line)
    else:
        recording = types.apply(request.recording, workspace.engine_at_hand)
        written = generate(workspace, attrs.evolve(request, recording=recording), command_line)
    paths = {key.replace("_", " ").capitalize(): path for key, path in written.facts().items()}
    return written, "\n".join(f"{label}: {path}" for label, path in paths.items() if path)


command = click.Group("helix", [generate_command], help="Work on Helix and in Azure Pipelines.")
