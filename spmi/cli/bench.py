import click

from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.ops.bench import BenchRequest, run_benchmarks
from spmi.ops.workspace import Workspace
from spmi.profiles import bench
from spmi.support.console import table

FLAGS = {
    "Workload": options.UNRECORDED_WORKLOAD,
    "Comparing": [
        flag("-save FILE", "Keep the timings as a baseline."),
        flag("-baseline FILE", "Compare with these."),
        flag("-threshold PERCENT", "The least change that counts.", default=5),
        flag("--fail_on_regression", "Exit with 1 if a payload is slower."),
        flag("--flame_graphs", "Profile each payload, in a run of its own."),
        flag("-output_dir DIR", "Write the report here.  [default: a new folder in the cache]"),
        options.OVERWRITE,
    ],
    "Measuring": [
        flag("-runs N", "Timed runs.", kind=click.IntRange(min=3), default=10),
        flag("-warmup N", "Untimed runs first.", kind=click.IntRange(min=0), default=1),
        flag("-cpus LIST", "Such as 2,3.  [default: all but the first]"),
        flag("-prepare COMMAND", "Runs first, with no shell.", default=""),
        flag("-restore COMMAND", "Runs last, whatever happens.", default=""),
    ],
}


@spmi_command("bench", "bench -baseline before.json -- dotnet app.dll", FLAGS)
def command(workspace: Workspace, request: BenchRequest) -> Shown:
    """Time payloads, pinned to CPUs, and compare them with a baseline."""
    timings = run_benchmarks(workspace, request)
    rows = [bench.TITLES, *bench.rows(timings.payloads)]
    return timings, f"{table(rows)}\nReport: {timings.markdown}"
