"""`methods`: the contexts of a collection, by name, by heat or by what their code holds."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.compare.heat import CollectionHeat
from spmi.compare.named_profile import NamedProfile
from spmi.listing.replayed import printed
from spmi.mch.collection import CollectionFile
from spmi.mch.names import public_name
from spmi.ops.disasm import grep_pattern
from spmi.ops.result import INLINE, OPTIONAL, Result
from spmi.ops.selection import ReplayLimits, Selection
from spmi.ops.workspace import Workspace
from spmi.support.console import count, log
from spmi.support.errors import InputError, UsageError


@attrs.frozen(kw_only=True)
class MethodsRequest:
    file: Path
    selection: Selection = attrs.Factory(Selection)  # it names no file
    grep: str | None = None
    profile: Path | None = None
    show_values: bool = True  # for the API, which prints nothing


@attrs.frozen(kw_only=True)
class Method:
    """One context. None stands for what cannot be known."""

    context: int
    name: str | None
    assembly: str | None
    tier: str | None
    il_bytes: int | None
    code_bytes: int | None


@attrs.frozen
class MethodRow:
    method: Method = attrs.field(metadata=INLINE)
    samples: int | None = attrs.field(metadata=OPTIONAL)
    matches: int | None = attrs.field(metadata=OPTIONAL)


@attrs.frozen(kw_only=True)
class Methods(Result):
    methods: Sequence[MethodRow]


def list_methods(workspace: Workspace, request: MethodsRequest) -> Methods:
    if request.file.is_dir():
        raise UsageError(f"{request.file} is a folder", "Name one collection.")
    profile = NamedProfile.read(request.profile) if request.profile else None
    selection = attrs.evolve(request.selection, mch_files=[request.file])
    ((collection, numbers),) = selection.in_files(workspace.engine_at_hand, only_names=True)
    matches = {}
    if request.grep is not None:
        matches = _matches(workspace, collection, numbers, request.grep)
        numbers = list(matches)
    samples = profile.by_context(collection) if profile else _own_samples(collection)
    rows = []
    for each in collection.describe(numbers):
        method = Method(
            context=each.number,
            name=each.name if request.show_values else public_name(each),
            assembly=each.assembly,
            tier=each.tier,
            il_bytes=each.il_bytes,
            code_bytes=each.code_bytes,
        )
        own_samples = None if samples is None else samples.get(each.number, 0)
        rows.append(MethodRow(method, own_samples, matches.get(each.number)))
    return Methods(methods=sorted(rows, key=lambda row: -(row.samples or 0)))


def _own_samples(collection: CollectionFile) -> dict[int, int] | None:
    heat = CollectionHeat.of(collection)
    return {number: heat.samples(number) for number in heat.offsets} if heat else None


def _matches(
    workspace: Workspace, collection: CollectionFile, numbers: Sequence[int], grep: str
) -> dict[int, int]:
    pattern, engine = grep_pattern(grep), workspace.engine
    setup = ReplayLimits().setup(
        engine, engine.recording_jit(collection), {"JitDisasmDiffable": "0"}
    )
    matches, unlisted = {}, 0
    for compilation in printed(engine.replayer, collection, numbers, setup):
        unlisted += compilation.status != "succeeded"
        if found := sum(1 for _ in pattern.finditer(compilation.listing)):
            matches[compilation.number] = found
    if unlisted:
        log.warning("%s did not replay, and could not be searched", count(unlisted, "context"))
    if not matches:
        raise InputError(f"no listing matches {grep}", "Check -grep.")
    return matches
