import click

from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import PATH, argument, flag
from spmi.cli.options import OVERWRITE, SAMPLER, SERVER, UNRECORDED_WORKLOAD
from spmi.ops import profile
from spmi.ops.workspace import Workspace
from spmi.support.console import count

RECORD_FLAGS = {
    "Profile": [
        flag("-output FILE", "The pprof file.", default="cpu.pprof"),
        SAMPLER,
        flag("--show_values", "Keep the names that the program gave to its dynamic methods."),
        OVERWRITE,
    ],
    "Workload": [*UNRECORDED_WORKLOAD, *SERVER],
}


@spmi_command("record", "profile record -- dotnet app.dll", RECORD_FLAGS)
def record(workspace: Workspace, request: profile.ProfileRequest) -> Shown:
    """Sample a workload into pprof, folded stacks and a flame graph."""
    result = profile.record_profile(workspace, request)
    lines = [f"Took {count(result.samples, 'sample')}", result.pprof, result.folded, result.svg]
    return result, "\n".join(lines)


MERGE_FLAGS = {
    "Merging": [
        argument("inputs", "INPUTS...", PATH),
        flag("-output FILE", "The merged profile.", required=True),
        OVERWRITE,
    ]
}


@spmi_command("merge", "profile merge a.pprof b.pprof -output all.pprof", MERGE_FLAGS)
def merge(request: profile.ProfileMergeRequest) -> Shown:
    """Merge pprof files, keeping every field and never symbolizing again."""
    merged = profile.merge_profiles(request)
    return merged, f"Wrote {count(merged.samples, 'sample')} to {request.output}"


CHECK_FLAGS = {
    "What to expect": [
        argument("places", "PATH...", PATH),
        flag("-expected FILE", "prof-correctness's expected JSON."),
        flag("--expect_none", "Instead: these folders must be there, and empty."),
    ]
}


@spmi_command("check", "profile check cpu.pprof -expected expected.json", CHECK_FLAGS)
def check(request: profile.ProfileCheckRequest) -> Shown:
    """Check profiles, or folders of them, against what they should show."""
    result = profile.check_profiles(request)
    if result.checks is None:
        return result, "Nothing was written" if result.passed else ""
    lines = [f"{'ok  ' if c.passed else 'FAIL'} {c.file}: {c.message}" for c in result.checks]
    return result, "\n".join(lines)


command = click.Group(
    "profile", [record, merge, check], help="Record, merge and check CPU profiles."
)
