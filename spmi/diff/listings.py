"""Replays a few contexts for their listings, and for what the JIT decided."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from spmi.diff.listing_text import diffable, with_names, without_addresses, without_offsets
from spmi.diff.sides import Pair, Side
from spmi.engines.interface import Engine
from spmi.engines.replay_types import Outcome, ReplaySetup
from spmi.mch.collection import Collection
from spmi.support.console import log
from spmi.support.errors import SpmiError

_DIFFABLE = "JitDisasmDiffable"
_TO_BE_MADE_DIFFABLE = {_DIFFABLE: "0", "JitDisasmWithCodeBytes": "0"}
_CURE = "Leave out JitStdOutFile and the JitDisasm options, or use a JIT that can print its code."


def listed(
    engine: Engine, pair: Pair, side: Side, numbers: Sequence[int], options: Mapping[str, str]
) -> Iterator[Outcome]:
    """Each has a diffable listing, with a name for each address where the engine knows them."""
    # What only the base is given makes the comparison quicker, and would show in a dump.
    implied = {**pair.diff.setup.implied, **options}
    setup = attrs.evolve(side.setup, listings=True, implied=implied)
    is_raw = side.setup.options.get(_DIFFABLE) == "0"  # as the user has asked
    if engine.knows_marks:
        setup = attrs.evolve(
            setup,
            meanings=True,
            portable=not pair.is_one_recording,
            options=setup.options if is_raw else {**setup.options, **_TO_BE_MADE_DIFFABLE},
            keeps_outcomes=side is pair.base and not options,
        )
    has_warned = False
    for outcome in engine.replay(side.collection, numbers, setup):
        if outcome.code_bytes and not (outcome.listing.strip() or has_warned):
            where = f"context {outcome.number} of {side.collection.path}"
            if not pair.is_one_recording:
                raise SpmiError(f"the JIT printed no listing for {where}", _CURE)
            log.warning("the JIT printed no listing for %s. %s", where, _CURE)
            has_warned = True
        yield outcome._replace(listing=_named(outcome, pair, is_raw=is_raw))


def _named(outcome: Outcome, pair: Pair, *, is_raw: bool) -> str:
    meaning = outcome.meaning
    if meaning is None:
        return outcome.listing
    if pair.is_one_recording:
        return with_names(outcome.listing, meaning, str if is_raw else diffable)
    # Between two recordings a large constant may be all that changed, so there it stays.
    return with_names(
        outcome.listing, meaning, lambda text: without_addresses(without_offsets(text), meaning)
    )


def printed(
    engine: Engine, collection: Collection, numbers: Sequence[int], setup: ReplaySetup
) -> Iterator[Outcome]:
    """Each has its listing as the JIT prints it, and a name beside each address."""
    setup = attrs.evolve(setup, listings=True, meanings=engine.knows_marks)
    for outcome in engine.replay(collection, numbers, setup):
        if outcome.meaning:
            yield outcome._replace(listing=with_names(outcome.listing, outcome.meaning))
        else:
            yield outcome
