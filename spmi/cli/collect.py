from pathlib import Path

import attrs

from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.cli.merge_mch import describe_written
from spmi.cli.superpmi_flags import STEPS, StepFlags, TypeFlags
from spmi.cli.upload import describe_uploaded
from spmi.collect.request import Recording
from spmi.ops.collect import CollectRequest, Leftovers, collect
from spmi.ops.workspace import Workspace
from spmi.support.commands import SpmiCommand

FLAGS = {
    "What to record": options.WHAT_TO_RECORD,
    "Output": [
        options.OUTPUT_MCH,
        options.COLLECTION_NAME,
        options.OVERWRITE,
        flag("-store STORE", "Publish the collection there too."),
        flag("--allow_shrink", "Publish it even if it is under half of what it replaces."),
        options.LOG_DIR,
        flag("-temp_dir DIR", "Keep recordings here meanwhile.  [default: in the cache]"),
        flag("--fresh", "Do not resume an interrupted run."),
        *STEPS,
    ],
    **options.RECORDING,
    "Spreading the work": [
        *options.PARTITIONS,
        flag("-partition_index I", "Run only this partition, from 0."),
        *options.EXECUTOR,
    ],
}


@spmi_command("collect", "collect -collection_type run_pgo -- dotnet app.dll", FLAGS)
def command(
    workspace: Workspace, request: CollectRequest, types: TypeFlags, steps: StepFlags
) -> Shown:
    """Record a workload's JIT compilations into a collection.

    The workload is a command after --, the payloads named, or the bundled samples. Running an
    interrupted command again redoes only the payloads that had not finished.
    """
    recording = types.apply(request.recording, workspace.engine_at_hand)
    request = attrs.evolve(request, recording=recording, index=not steps.skip_toc_step)
    files = steps.existing_recordings(recording.temp_dir)
    if files is not None:
        leftovers = Leftovers(files, steps.clean, steps.ci, steps.keeps_duplicates)
        request = attrs.evolve(request, leftovers=leftovers)
    collected = collect(workspace, request)
    if collected.written.mch is None:
        return collected, ""

    lines = describe_written(collected.written)
    if collected.logs:
        lines.append(f"Logs: {collected.logs}")
    lines.append(f"Next: {_next_step(collected.written.mch, recording, workspace)}")
    if collected.published:
        lines += describe_uploaded(collected.published)
    return collected, "\n".join(lines)


def _next_step(collection: Path, recording: Recording, workspace: Workspace) -> SpmiCommand:
    if recording.has_shadow:
        command = SpmiCommand("asmdiffs", "-mch_files", collection)
        command.add_given("-base_jit_path", recording.jit_path)
        command.add_given("-diff_jit_path", recording.shadow_jit_path or recording.jit_path)
        command.add_options("-diff_jit_option", recording.shadow_jit_options)
    else:
        command = SpmiCommand("replay", "-mch_files", collection)
        command.add_given("-jit_path", recording.jit_path)
    for name in ("dotnet", "runtime", "core_root"):
        command.add_given(f"-{name}", getattr(workspace.engine_request, name))
    return command
