from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.ops.replay import ReplayRequest, ReplayResult, replay
from spmi.ops.workspace import Workspace
from spmi.replay.counts import Counts
from spmi.support.console import count, percent, some

FLAGS = {
    "What to replay": [*options.CONTEXTS, *options.ONE_JIT],
    "Failures": [
        flag("--produce_repro", "Save each failed context as an .mc file."),
        flag(
            "-output_dir DIR", "Save them, and a partition's report, here.  [default: in the cache]"
        ),
        options.OVERWRITE,
        options.DETAILS,
    ],
    **options.REPLAYING,
    **options.SPREADING,
}


@spmi_command("replay", "replay -mch_files app.mch -jit_path libclrjit.so", FLAGS)
def command(workspace: Workspace, request: ReplayRequest) -> Shown:
    """Compile a collection's methods again, with no runtime.

    Misses and differences are results. A failed compilation is exit code 1.
    """
    result = replay(workspace, request)
    return result, describe_replayed(result)


def describe_replayed(result: ReplayResult) -> str:
    lines = []
    if len(result.collections) > 1:
        lines += [f"{each.mch}: {_summary(each.counts)}" for each in result.collections]
    lines.append(f"Replayed {_summary(result.counts)}")
    if result.missed_calls:
        calls = (f"{call} ({number:,})" for call, number in result.missed_calls.items())
        lines.append(f"Calls with no recorded answer: {some(calls)}")
    if result.repros is not None:
        lines.append(f"Saved {count(len(result.repros), 'repro')} in {result.repro_folder}")
    if result.report:
        lines.append(f"Report: {result.report}")
    return "\n".join(lines)


def _summary(counts: Counts) -> str:
    notes = []
    if counts.identical is not None:
        notes.append(f"{counts.identical:,} identical to the recording")
    if counts.approximate:
        notes.append(f"{counts.approximate:,} approximate")
    succeeded = f"{counts.succeeded:,} succeeded"
    if notes:
        succeeded += f" ({', '.join(notes)})"
    missed = f"{counts.missed:,} missed ({percent(counts.missed, counts.contexts):.2f}%)"
    return f"{count(counts.contexts, 'context')}: {succeeded}, {missed}, {counts.failed:,} failed"
