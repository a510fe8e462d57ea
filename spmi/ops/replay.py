"""`replay`, `disasm` and `extract`: compile contexts again with one JIT."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.diff.listings import printed
from spmi.diff.replay import Counts, Failure, Tally, failure, failure_error, repros, save_failures
from spmi.engines.interface import ReplaySetup
from spmi.engines.options import idle_options
from spmi.mch.collection import Collection
from spmi.ops.result import INLINE, OPTIONAL, UNLISTED, Result
from spmi.ops.selection import ReplayLimits, Selection
from spmi.ops.workspace import Workspace
from spmi.support.console import count, log
from spmi.support.errors import InputError, SpmiError, UsageError
from spmi.support.files import StagedFile, check_output


@attrs.frozen(kw_only=True)
class _OneJitRequest:
    selection: Selection
    jit_path: Path | None = None
    jit_options: Mapping[str, str] = attrs.Factory(dict)
    limits: ReplayLimits = attrs.Factory(ReplayLimits)


class _Share(NamedTuple):
    """What to replay of one collection, and how."""

    collection: Collection
    numbers: Sequence[int]
    setup: ReplaySetup


def _start(workspace: Workspace, request: _OneJitRequest) -> tuple[list[_Share], list[str]]:
    """The second are the options that will have no effect."""
    engine, selection = workspace.engine, request.selection
    selected = selection.in_files(engine)
    if not selected:
        jit = engine.for_guid(workspace.jit_ee_version).jit(request.jit_path)
        selected = selection.in_store(workspace, jit)
    shares = []
    for collection, numbers in selected:
        jit = engine.for_guid(collection.flavor.guid).jit(request.jit_path)
        engine.check_replay(collection, jit)
        setup = request.limits.setup(engine, jit, request.jit_options)
        shares.append(_Share(collection, numbers, setup))
    jits = {share.setup.jit.path: share.setup.jit for share in shares}
    idle = [name for jit in jits.values() for name in idle_options(jit, request.jit_options)]
    return shares, list(dict.fromkeys(idle))


@attrs.frozen(kw_only=True)
class ReplayRequest(_OneJitRequest):
    produce_repro: bool = False
    output_dir: Path | None = None


@attrs.frozen
class ReplayedCollection:
    mch: Path
    counts: Counts = attrs.field(metadata=INLINE)


@attrs.frozen(kw_only=True)
class Replayed(Result):
    counts: Counts = attrs.field(metadata=INLINE)
    missed_calls: Mapping[str, int]
    failures: Sequence[Failure]
    unread_options: list[str]
    collections: Sequence[ReplayedCollection]
    repro_folder: Path | None = attrs.field(metadata=UNLISTED)
    repros: Sequence[Path] | None = attrs.field(metadata=OPTIONAL)


def replay(workspace: Workspace, request: ReplayRequest) -> Replayed:
    """Misses and differences are results. A failed compilation is a failure."""
    engine = workspace.engine
    shares, unread = _start(workspace, request)
    for path in dict.fromkeys(share.setup.jit.path for share in shares):
        log.info("Replaying with %s", path)
    if "JitDisasm" in request.jit_options:
        log.warning("replay prints no listings; `spmi disasm` does")
    tally, collections, failures = Tally(), [], []
    folder, saved = None, []
    for collection, numbers, setup in shares:
        counts, failed = tally.replay(engine, collection, numbers, setup)
        collections.append(ReplayedCollection(collection.path, counts))
        failures += failed
        if kept := [each for each in failed if request.produce_repro or each.is_assert]:
            folder = folder or request.output_dir or workspace.cache.new_folder("reports", "replay")
            place = folder / f"repro.{collection.name}"
            saved += save_failures(engine, collection, kept, [setup], place)
    return Replayed(
        counts=tally.total,
        missed_calls=dict(tally.missed_calls.most_common()),
        failures=failures,
        unread_options=unread,
        collections=collections,
        repro_folder=folder,
        repros=saved if folder else None,
        failure=failure_error(failures),
    )


@attrs.frozen(kw_only=True)
class _SomeMethodsRequest(_OneJitRequest):
    """These work on a few methods, and never on all by accident."""

    def __attrs_post_init__(self) -> None:
        if not self.chooses_methods:
            raise UsageError("no method is chosen", "Pass -method GLOB or -compile LIST.")

    @property
    def chooses_methods(self) -> bool:
        return bool(self.selection.flags)


@attrs.frozen(kw_only=True)
class DisasmRequest(_SomeMethodsRequest):
    diffable: bool = False
    grep: str | None = None

    @property
    def chooses_methods(self) -> bool:
        return self.grep is not None or bool(self.selection.flags)


@attrs.frozen
class Listing:
    mch: Path
    context: int
    name: str | None
    tier: str | None
    approximate: bool
    listing: str


@attrs.frozen(kw_only=True)
class Listings(Result):
    listings: Sequence[Listing]


def grep_pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except re.error as error:
        problem = f"-grep has no regular expression: {error}"
        raise UsageError(
            problem, "Put a backslash before a bracket that is meant as one."
        ) from None


def disasm(workspace: Workspace, request: DisasmRequest) -> Listings:
    pattern = None if request.grep is None else grep_pattern(request.grep)
    shares, _ = _start(workspace, request)
    options = {"JitDisasmDiffable": str(int(request.diffable)), **request.jit_options}
    listings, failures, missed = [], [], []
    for collection, numbers, setup in shares:
        setup_to_print = attrs.evolve(setup, options=options)
        outcomes = printed(workspace.engine, collection, numbers, setup_to_print)
        for info, outcome in zip(collection.describe(numbers), outcomes, strict=True):
            if outcome.status == "failed":
                failures.append(failure(collection, outcome, setup))
            elif outcome.status == "missed":
                missed.append(f"  context {info.number} ({info.name}) asked {outcome.detail}")
            elif pattern is None or pattern.search(outcome.listing):
                text = outcome.listing or f"; {info.name} did not compile when recorded, either\n"
                about = (collection.path, info.number, info.name, info.tier)
                listings.append(Listing(*about, outcome.approximate, text))
    problem = failure_error(failures)
    if missed and not problem:
        problem = SpmiError(
            "\n".join([f"{count(len(missed), 'context')} missed:", *missed[:10]]),
            "Collect with this JIT and these options to see their code.",
        )
    if not (listings or problem):
        problem = InputError(f"no listing matches {request.grep}", "Check -grep.")
    return Listings(listings=listings, failure=problem)


@attrs.frozen(kw_only=True)
class ExtractRequest(_SomeMethodsRequest):
    output: Path
    overwrite: bool = False


@attrs.frozen(kw_only=True)
class Extracted(Result):
    mc: Path
    contexts: int


def extract(workspace: Workspace, request: ExtractRequest) -> Extracted:
    check_output(request.output, overwrite=request.overwrite)
    shares, _ = _start(workspace, request)
    with StagedFile(request.output) as file:
        for collection, numbers, setup in shares:
            for context in repros(workspace.engine, collection, numbers, [setup]):
                file.write(context)
        file.commit()
    total = sum(len(share.numbers) for share in shares)
    return Extracted(mc=request.output.absolute(), contexts=total)
