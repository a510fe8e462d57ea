"""`profile record`, `merge` and `check`."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.ops.result import OPTIONAL, Result
from spmi.ops.workspace import Workspace
from spmi.profiles import pprof, sampling
from spmi.profiles.expectations import Expected, Finding
from spmi.profiles.pprof_file import read_pprof, write_pprof
from spmi.profiles.running import Job, session
from spmi.support.console import count, log, some
from spmi.support.errors import InputError, SpmiError, UsageError
from spmi.support.files import check_output
from spmi.support.outputs import output_files


@attrs.frozen(kw_only=True)
class ProfileRequest:
    job: Job
    output: Path
    sampler: str
    show_values: bool = False
    overwrite: bool = False


@attrs.frozen(kw_only=True)
class Profiled(Result):
    samples: int
    pprof: str
    folded: str
    svg: str


def record_profile(workspace: Workspace, request: ProfileRequest) -> Profiled:
    paths = list(sampling.form_files(request.output).values())
    with output_files(paths, "profile record", overwrite=request.overwrite) as outputs:
        with session(workspace.on_stock_runtime().engine, request.job, "profile") as running:
            profile = sampling.record(
                running, list(running.payloads), request.sampler, shows_values=request.show_values
            )
        files = sampling.write_forms(profile, outputs, request.output, running.name)
    samples = profile.folded(0).total()
    return Profiled(samples=samples, pprof=files["pprof"], folded=files["folded"], svg=files["svg"])


@attrs.frozen(kw_only=True)
class ProfileMergeRequest:
    inputs: Sequence[Path]
    output: Path
    overwrite: bool = False


@attrs.frozen(kw_only=True)
class MergedProfile(Result):
    samples: int
    stacks: int


def merge_profiles(request: ProfileMergeRequest) -> MergedProfile:
    check_output(request.output, overwrite=request.overwrite)
    merged = pprof.merge([(path, read_pprof(path)) for path in request.inputs])
    go_functions = [each for each in merged.functions() if each.file.endswith(".go")]
    if lacking := sorted(each.name for each in go_functions if not each.start_line):
        log.warning(
            "the inputs have no start line for %s, so Go's PGO will misplace or refuse their calls",
            some(lacking),
        )
    write_pprof(request.output, merged)
    samples = stacks = len(merged.samples)
    if pprof.SAMPLE_COUNTS in merged.types:
        samples = merged.folded(merged.types.index(pprof.SAMPLE_COUNTS)).total()
    return MergedProfile(samples=samples, stacks=stacks)


@attrs.frozen(kw_only=True)
class ProfileCheckRequest:
    places: Sequence[Path]
    expected: Path | None = None
    expect_none: bool = False


@attrs.frozen(kw_only=True)
class CheckedProfiles(Result):
    passed: bool
    checks: Sequence[Finding] | None = attrs.field(default=None, metadata=OPTIONAL)
    files: Sequence[Path] | None = attrs.field(default=None, metadata=OPTIONAL)  # none is expected


def check_profiles(request: ProfileCheckRequest) -> CheckedProfiles:
    if bool(request.expected) == request.expect_none:
        raise UsageError("one of -expected and --expect_none is needed", "Say what to expect.")
    for place in request.places:
        if not place.exists():
            hint = "Make the folder before the run, so that a wrong path cannot pass."
            raise InputError(f"{place} does not exist", hint)
    failure = None
    if request.expected is None:
        below = (path for place in request.places for path in (place, *place.rglob("*")))
        files = [path for path in below if path.is_file()]
        if files:
            problem = f"with profiling off, there is {some(map(str, files))}"
            failure = SpmiError(problem, "Find out what wrote that.")
        return CheckedProfiles(passed=not files, files=files, failure=failure)
    findings = list(Expected.read(request.expected).check(request.places))
    if failed := sum(not finding.passed for finding in findings):
        problem = f"{failed} of {count(len(findings), 'check')} failed"
        failure = SpmiError(problem, "See the lines marked FAIL.")
    return CheckedProfiles(passed=not failed, checks=findings, failure=failure)
