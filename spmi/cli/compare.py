from spmi.cli import options
from spmi.cli.asmdiffs import CODE_REPORT, describe_compared
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import flag
from spmi.cli.merge_mch import describe_settling
from spmi.cli.options import jit_option
from spmi.ops.compare import CompareRequest, compare
from spmi.ops.workspace import Workspace

FLAGS = {
    "What differs": [
        flag("-base_ref REF", "A git revision.  [default: where the diff's branch began]"),
        flag("-diff_ref REF", "The changed revision.  [default: the working tree]"),
        flag(
            "-base_dir DIR",
            "Instead, the folder of the build to compare with. The workload runs there.",
            name="base_directory",
        ),
        flag(
            "-diff_dir DIR",
            "The changed build.  [default: the current folder]",
            name="diff_directory",
        ),
        flag("-base_runtime VERSION", "The .NET to compare with, fetched if need be."),
        flag("-diff_runtime VERSION", "The other .NET."),
        flag("--jit_only", "Compare only the JITs of those two, and not their libraries."),
        jit_option("-diff_jit_option", "diff_jit_options", "A setting of the changed side."),
        jit_option("-base_jit_option", "base_jit_options", "A setting of the other side."),
        flag("-diff_jit_path FILE", "The changed JIT."),
        flag("-base_jit_path FILE", "The JIT to compare with."),
    ],
    "Workload": [
        flag(
            "-collection_type TYPE",
            "See `spmi types`.  [default: run, or pmi for two builds with no workload]",
        ),
        flag("-project PATH", "A program to run, or a library or solution to compile whole."),
        flag("-driver FILE", "Run this C# file against each side's project.", name="driver_file"),
        flag("-payload NAME...", "Bundled sets or payload files.", name="payloads"),
        options.COMMAND,
        options.EXPECT_EXIT,
        options.DISABLE_R2R,
        jit_option("-jitoption", "jit_options", "A setting of both sides."),
        *options.RUNTIME,
        *options.WORKERS,
        flag("--fresh", "Build and record a revision again, though it is kept."),
    ],
    "Whole assemblies": options.ASSEMBLIES,
    **{title: options.RECORDING[title] for title in ("Servers", "Benchmarks", "Failures")},
    "Report": [
        flag("--heat", "Sample the runs, and put the hottest changes first.  [default]"),
        flag("--no_heat", "Take no samples."),
        options.SAMPLER,
        *options.METHODS,
        *CODE_REPORT,
        flag("-output_dir DIR", "Keep the collections and reports here.  [default: in the cache]"),
        options.OVERWRITE,
        options.MAX_MISSED,
    ],
}


@spmi_command("compare", "compare -base_ref main -project src/App", FLAGS)
def command(workspace: Workspace, request: CompareRequest, show: str | None) -> Shown:
    """Show what a change does to a program's code, and why.

    With no flag, that is what this repository's working tree has changed since its branch began,
    and the project or solution here is compiled whole. The change can also be another build, .NET,
    JIT or setting. The `asmdiffs` command that spmi prints takes a second look with no run.
    """
    result = compare(workspace, request)
    notes = [
        f"{name.capitalize()} run: {line.strip()}"
        for name, payloads in result.payloads.items()
        for line in describe_settling(payloads)
    ]
    return result, "\n".join([*notes, describe_compared(result.code, show)])
