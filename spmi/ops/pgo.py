"""`pgo collect`, `merge`, `run` and `mibc`."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.ops.result import OPTIONAL, Result
from spmi.ops.workspace import Workspace
from spmi.profiles import pgo, pgo_merge
from spmi.profiles.pgo_text import read_profile, write_profile
from spmi.profiles.running import Job, session
from spmi.support import markup
from spmi.support.console import count
from spmi.support.errors import InputError, SpmiError, UsageError
from spmi.support.files import check_output

_CHANGES_SHOWN = 100


@attrs.frozen(kw_only=True)
class PgoCollectRequest:
    job: Job
    output: Path
    trace: Path | None = None
    exact: bool = False
    overwrite: bool = False


@attrs.frozen(kw_only=True)
class PgoFile(Result):
    output: Path
    methods: int | None = attrs.field(default=None, metadata=OPTIONAL)
    changed: bool | None = attrs.field(default=None, metadata=OPTIONAL)
    text: str | None = attrs.field(default=None, metadata=OPTIONAL)  # for a pull request


def collect_pgo(workspace: Workspace, request: PgoCollectRequest) -> PgoFile:
    for path in filter(None, (request.output, request.trace)):
        check_output(path, overwrite=request.overwrite)
    with session(workspace.on_stock_runtime().engine, request.job, "pgo") as running:
        methods = pgo.collect(running, exact=request.exact, trace=request.trace)
    write_profile(request.output, methods)
    return PgoFile(output=request.output.absolute(), methods=len(methods))


@attrs.frozen(kw_only=True)
class PgoMergeRequest:
    inputs: Sequence[Path]
    output: Path | None = None
    update: Path | None = None  # a file to rewrite only if its meaning changes
    min_count: int = 0
    overwrite: bool = False


def merge_pgo(request: PgoMergeRequest) -> PgoFile:
    path = request.output or request.update
    if path is None or (request.output and request.update):
        raise UsageError("one of -output and --update is needed", "Name the file to write.")
    check_output(path, overwrite=request.overwrite or bool(request.update))
    methods = pgo_merge.trim(pgo_merge.merge(map(read_profile, request.inputs)), request.min_count)
    if not methods:
        raise InputError("no method is left", "Lower -min_count, or collect for longer.")
    before = read_profile(path) if request.update and path.exists() else []
    changes = list(pgo_merge.changes(before, methods))
    if changes:
        write_profile(path, methods)
    text = _describe(changes, len(methods)) if request.update else None
    return PgoFile(output=path.absolute(), methods=len(methods), changed=bool(changes), text=text)


def _describe(changes: Sequence[tuple[str, str]], methods: int) -> str:
    if not changes:
        return "The PGO profile means what it did, and was left alone."
    lead = f"The PGO profile changed for {len(changes):,} of {count(methods, 'method')}."
    shown = changes[:_CHANGES_SHOWN]
    lines = [f"- {markup.code(name)}: {markup.escape(what)}" for name, what in shown]
    return markup.within_limit([lead, "\n".join(lines)], "")


@attrs.frozen(kw_only=True)
class PgoRunRequest:
    job: Job
    profile: Path
    tiered: bool = False


@attrs.frozen(kw_only=True)
class PgoEffect(Result):
    applied: int
    changed: Sequence[pgo.AppliedProfile]


def run_with_pgo(workspace: Workspace, request: PgoRunRequest) -> PgoEffect:
    methods = read_profile(request.profile)
    with session(workspace.on_stock_runtime().engine, request.job, "pgo") as running:
        used = list(pgo.apply(running, methods, tiered=request.tiered))
    failure = None
    if not used:
        hint = "Collect it from this build. Precompiled methods need --disable_r2r."
        failure = SpmiError("no method used the profile", hint)
    changed = [method for method in used if method.changed]
    return PgoEffect(applied=len(used), changed=changed, failure=failure)


@attrs.frozen(kw_only=True)
class MibcRequest:
    trace: Path
    output: Path
    dotnet_pgo: str
    references: Sequence[str] = ()
    overwrite: bool = False


def make_mibc(request: MibcRequest) -> PgoFile:
    if request.output.suffix != ".mibc":
        raise UsageError(f"{request.output} does not end in .mibc", "dotnet-pgo insists on that.")
    check_output(request.output, overwrite=request.overwrite)
    tool = request.dotnet_pgo
    command = ["dotnet", tool] if tool.endswith(".dll") else [tool]
    pgo.make_mibc(request.trace, request.output, command, request.references)
    return PgoFile(output=request.output.absolute())
