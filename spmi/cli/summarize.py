from spmi.cli import options
from spmi.cli.asmdiffs import describe_compared
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag, one_of
from spmi.cli.replay import describe_replayed
from spmi.ops.diffs import Compared
from spmi.ops.replay import ReplayResult
from spmi.ops.summarize import SummarizeRequest, summarize
from spmi.ops.workspace import Workspace

_KINDS = one_of("asmdiffs", "tpdiff", "metricdiff", "replay")
FLAGS = {
    "Reports": [
        flag(
            "-summary_type COMMAND",
            "The one that wrote them.",
            name="kind",
            kind=_KINDS,
            required=True,
        ),
        flag("-summaries FILE...", "JSON reports.", required=True),
        flag("-output_long_summary_path FILE", "[default: in the cache]", name="output"),
        flag("-output_dir DIR", "Write the reports here.  [default: in the cache]"),
        options.OVERWRITE,
        options.FAIL_ON_DIFFS,
        *options.CORE_ROOT,
    ]
}


@spmi_command("summarize", "summarize -summary_type asmdiffs -summaries */diff_summary.json", FLAGS)
def command(workspace: Workspace, request: SummarizeRequest) -> Shown:
    """Join the reports of several runs into one.

    Those of all partitions of a replay or a diff give the result of the whole.
    """
    result = summarize(workspace, request)
    if isinstance(result, ReplayResult):
        return result, describe_replayed(result)
    if isinstance(result, Compared):
        return result, describe_compared(result)
    return result, f"Report: {result.reports['markdown']}\n{result.verdict}"
