"""`replay`, `disasm` and `extract`: compile contexts again with one JIT."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.diff.listings import printed
from spmi.diff.partition import Share
from spmi.diff.replay import (
    Counts,
    Failure,
    ReplayPart,
    Tally,
    commonest_first,
    failure,
    failure_error,
    repros,
    save_failures,
)
from spmi.engines.interface import ReplaySetup
from spmi.engines.options import idle_options
from spmi.mch.collection import Collection
from spmi.ops.result import INLINE, OPTIONAL, UNLISTED, Result
from spmi.ops.selection import ReplayLimits, Selection
from spmi.ops.spreading import Spread
from spmi.ops.workspace import Workspace
from spmi.support.console import count, log
from spmi.support.errors import InputError, SpmiError, UsageError
from spmi.support.files import StagedFile, check_output, write_file


@attrs.frozen(kw_only=True)
class _OneJitRequest:
    selection: Selection
    jit_path: Path | None = None
    jit_options: Mapping[str, str] = attrs.Factory(dict)
    limits: ReplayLimits = attrs.Factory(ReplayLimits)


class ToReplay(NamedTuple):
    """What to replay of one collection, and how."""

    collection: Collection
    numbers: Sequence[int]
    setup: ReplaySetup


def select_for_replay(
    workspace: Workspace, request: _OneJitRequest
) -> tuple[list[ToReplay], list[str]]:
    """The second are the options that will have no effect."""
    engine, selection = workspace.engine, request.selection
    found = selection.in_files(engine)
    if not found:
        jit = engine.for_guid(workspace.jit_ee_version).jit(request.jit_path)
        found = selection.in_store(workspace, jit)
    selected = []
    for collection, numbers in found:
        jit = engine.for_guid(collection.flavor.guid).jit(request.jit_path)
        engine.check_replay(collection, jit)
        setup = request.limits.setup(engine, jit, request.jit_options)
        selected.append(ToReplay(collection, numbers, setup))
    jits = {each.setup.jit.path: each.setup.jit for each in selected}
    idle = [name for jit in jits.values() for name in idle_options(jit, request.jit_options)]
    return selected, list(dict.fromkeys(idle))


@attrs.frozen(kw_only=True)
class ReplayRequest(_OneJitRequest):
    produce_repro: bool = False
    output_dir: Path | None = None
    spread: Spread = attrs.Factory(Spread)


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
    report: Path | None = attrs.field(default=None, metadata=OPTIONAL)  # of a partition


def replay(workspace: Workspace, request: ReplayRequest) -> Replayed:
    """Misses and differences are results. A failed compilation is a failure."""
    engine = workspace.engine
    selected, unread = select_for_replay(workspace, request)
    for path in dict.fromkeys(each.setup.jit.path for each in selected):
        log.info("Replaying with %s", path)
    if "JitDisasm" in request.jit_options:
        log.warning("replay prints no listings; `spmi disasm` does")
    partition = request.spread.partition
    tally, collections, failures = Tally(), [], []
    folder, saved = None, []
    with request.spread.replayer(engine) as replayer:
        for collection, numbers, setup in selected:
            own = partition.run_of(collection, numbers) if partition else numbers
            counts, failed = tally.replay(replayer, collection, own, setup)
            collections.append(ReplayedCollection(collection.path, counts))
            failures += failed
            if kept := [each for each in failed if request.produce_repro or each.is_assert]:
                folder = folder or _folder(workspace, request)
                place = folder / f"repro.{collection.name}"
                saved += save_failures(engine, collection, kept, [setup], place)
    result = Replayed(
        counts=tally.total,
        missed_calls=commonest_first(tally.missed_calls),
        failures=failures,
        unread_options=unread,
        collections=collections,
        repro_folder=folder,
        repros=saved if folder else None,
        failure=failure_error(failures),
    )
    if partition is None:
        return result
    path = (folder or _folder(workspace, request)).absolute() / "replay_summary.json"
    write_file(path, _as_a_part(result, Share.of(partition, *_work(request, selected))).to_json())
    return attrs.evolve(result, report=path)


def _folder(workspace: Workspace, request: ReplayRequest) -> Path:
    return request.output_dir or workspace.cache.new_folder("reports", "replay")


def _work(request: ReplayRequest, selected: Sequence[ToReplay]) -> Iterator[object]:
    """All that decides the result, and no path."""
    yield request.selection.flags
    for collection, _, setup in selected:
        sha256 = collection.manifest.sha256 if collection.manifest else collection.sha256
        yield [sha256, setup.jit.sha256, setup.options, setup.borrow]


def _as_a_part(result: Replayed, share: Share) -> ReplayPart:
    return ReplayPart(
        of=share,
        files=[str(each.mch) for each in result.collections],
        counts=[each.counts for each in result.collections],
        missed_calls=result.missed_calls,
        failures=result.failures,
        unread_options=result.unread_options,
    )


def join_replays(parts: Sequence[ReplayPart]) -> Replayed:
    """`parts` are in order."""
    counts = [Counts.of(row) for row in zip(*(part.counts for part in parts), strict=True)]
    files = [Path(name) for name in parts[0].files]
    missed_calls: Counter[str] = Counter()
    for part in parts:
        missed_calls.update(part.missed_calls)
    placed = [(part.files.index(each.mch), each) for part in parts for each in part.failures]
    failures = [each for _, each in sorted(placed, key=lambda entry: entry[0])]
    return Replayed(
        counts=Counts.of(counts),
        missed_calls=commonest_first(missed_calls),
        failures=failures,
        unread_options=list(parts[0].unread_options),
        collections=list(map(ReplayedCollection, files, counts)),
        repro_folder=None,
        repros=None,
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
    selected, _ = select_for_replay(workspace, request)
    options = {"JitDisasmDiffable": str(int(request.diffable)), **request.jit_options}
    listings, failures, missed = [], [], []
    for collection, numbers, setup in selected:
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
    selected, _ = select_for_replay(workspace, request)
    with StagedFile(request.output) as file:
        for collection, numbers, setup in selected:
            for context in repros(workspace.engine, collection, numbers, [setup]):
                file.write(context)
        file.commit()
    total = sum(len(each.numbers) for each in selected)
    return Extracted(mc=request.output.absolute(), contexts=total)
