"""`disasm`: the listings of a few methods."""

import re
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.compare.heat import CollectionHeat
from spmi.listing.heat import heat_by_line, sampled_instructions
from spmi.listing.lines import LineHeat
from spmi.listing.replayed import printed
from spmi.mch.names import public_name
from spmi.ops.replay import SomeMethodsRequest, select_for_replay
from spmi.ops.result import Result
from spmi.ops.workspace import Workspace
from spmi.replay.failures import (
    failure,
    failure_error,
)
from spmi.support.console import count
from spmi.support.errors import InputError, SpmiError, UsageError


@attrs.frozen(kw_only=True)
class DisasmRequest(SomeMethodsRequest):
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
    heat: LineHeat  # if the collection has samples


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
        compilations = printed(workspace.engine.replayer, collection, numbers, setup_to_print)
        heat = CollectionHeat.of(collection)
        sampled = heat.of_contexts(numbers) if heat else {}
        ran = sampled_instructions(workspace.engine.replayer, collection, sampled, setup)
        for info, compilation in zip(collection.describe(numbers), compilations, strict=True):
            if compilation.status == "failed":
                failures.append(failure(collection, compilation, setup))
            elif compilation.status == "missed":
                name = public_name(info)  # an error goes to the log too
                missed.append(f"  context {info.number} ({name}) asked {compilation.detail}")
            elif pattern is None or pattern.search(compilation.listing):
                text = (
                    compilation.listing or f"; {info.name} did not compile when recorded, either\n"
                )
                about = (collection.path, info.number, info.name, info.tier)
                lines = heat_by_line(text, ran[info.number]) if info.number in ran else []
                listings.append(Listing(*about, compilation.approximate, text, lines))
    problem = failure_error(failures)
    if missed and not problem:
        problem = SpmiError(
            "\n".join([f"{count(len(missed), 'context')} missed:", *missed[:10]]),
            "Collect with this JIT and these options to see their code.",
        )
    if not (listings or problem):
        problem = InputError(f"no listing matches {request.grep}", "Check -grep.")
    return Listings(listings=listings, failure=problem)
