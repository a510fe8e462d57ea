"""Replays a few changed contexts again, for their listings and for what the JIT decided."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import attrs

from spmi.diff.sides import Pair, Side
from spmi.engines.interface import Engine, Meaning, Outcome, ReplaySetup
from spmi.mch.collection import Collection
from spmi.support.console import log, printable
from spmi.support.errors import SpmiError

_NUMBER = re.compile(r"\b0x([0-9A-Fa-f]{9,16})\b")
_FROM_A_NUMBER = re.compile(r"0x[0-9A-Fa-f]{9}.*")  # to the end of its line
_INSTRUCTION = re.compile(r" {7}\w")
_INSTRUCTIONS = re.compile(r"\n {7}\w.*")
_COMMENT = "  ; "
_OFFSET = re.compile(r";; offset=0x[0-9A-F]+$", re.MULTILINE)
_TITLE = re.compile(r"^; Assembly listing for method (.*)$", re.MULTILINE)
_BARE_SIZE = re.compile(r"^; Total bytes of code (\d+)$", re.MULTILINE)
_ANY_ADDRESS = "0xD1FFAB1E"  # as the JIT writes it in a diffable listing
_CURE = "Leave out JitStdOutFile and the JitDisasm options, or use a JIT that can print its code."


def listed(
    engine: Engine, pair: Pair, side: Side, numbers: Sequence[int], options: Mapping[str, str]
) -> Iterator[Outcome]:
    """Each has a listing in which names stand for addresses, where the engine knows them.

    A diffable listing hides large constants along with the addresses. Between two recordings
    such a constant may be all that changed, so there they stay.
    """
    # What only the base is given makes the comparison quicker, and would show in a dump.
    implied = {**pair.diff.setup.implied, **options}
    setup = attrs.evolve(side.setup, listings=True, implied=implied)
    if not engine.knows_marks:
        outcomes: Iterable[Outcome] = engine.replay(side.collection, numbers, setup)
    elif pair.is_one_recording:
        diffable = engine.replay(side.collection, numbers, setup)
        outcomes = itertools.starmap(
            _with_comments, zip(diffable, _named(engine, side, numbers, setup), strict=True)
        )
    else:
        outcomes = _named(engine, side, numbers, setup)
    has_warned = False
    for outcome in outcomes:
        if outcome.code_bytes and not (outcome.listing.strip() or has_warned):
            where = f"context {outcome.number} of {side.collection.path}"
            if not pair.is_one_recording:
                raise SpmiError(f"the JIT printed no listing for {where}", _CURE)
            log.warning("the JIT printed no listing for %s. %s", where, _CURE)
            has_warned = True
        yield outcome


def _named(
    engine: Engine, side: Side, numbers: Sequence[int], setup: ReplaySetup
) -> Iterator[Outcome]:
    implied = {**setup.implied, "JitDisasmDiffable": "0"}
    setup = attrs.evolve(setup, meanings=True, implied=implied)
    for outcome in engine.replay(side.collection, numbers, setup):
        listing = "".join(piece.rstrip(" ") for piece in _OFFSET.split(outcome.listing))
        if outcome.meaning:
            listing = _with_names(listing, outcome.meaning, _ANY_ADDRESS)
        yield outcome._replace(listing=listing)


def _with_comments(diffable: Outcome, named: Outcome) -> Outcome:
    """The JIT's own diffable listing, with the name that each instruction has in the other."""
    lines = diffable.listing.split("\n")
    places = [index for index, line in enumerate(lines) if _INSTRUCTION.match(line)]
    others = _INSTRUCTIONS.findall(named.listing)
    if len(places) == len(others):
        for index, other in zip(places, others, strict=True):
            if _COMMENT in other and _COMMENT not in lines[index]:
                lines[index] += other[other.index(_COMMENT) :]
    return diffable._replace(listing="\n".join(lines), meaning=named.meaning)


def printed(
    engine: Engine, collection: Collection, numbers: Sequence[int], setup: ReplaySetup
) -> Iterator[Outcome]:
    """Each has its listing as the JIT prints it, and a name beside each address.

    The names take a replay of their own, as that one changes some constants.
    """
    outcomes = engine.replay(collection, numbers, attrs.evolve(setup, listings=True))
    if not engine.knows_marks:
        yield from outcomes
        return
    named = engine.replay(collection, numbers, attrs.evolve(setup, meanings=True))
    for outcome, other in zip(outcomes, named, strict=True):
        listing = _with_names(outcome.listing, other.meaning) if other.meaning else outcome.listing
        yield outcome._replace(listing=listing)


def _with_names(listing: str, meaning: Meaning, in_place: str | None = None) -> str:
    """Each address gets its name as a comment, and gives way to `in_place` if there is one."""
    names = {address.value: address.name for address in meaning.addresses}

    def named(found: re.Match[str]) -> str:
        line = found[0]
        for number in _NUMBER.finditer(found[0]):
            if (name := names.get(int(number[1], 16))) is not None:
                line = line.replace(number[0], in_place or number[0])
                line += _COMMENT + printable(name)
        return line

    return _FROM_A_NUMBER.sub(named, listing)


def for_jit_analyze(listing: str) -> str:
    """jit-analyze takes a size only from a Checked JIT's last line, so a Release one is completed.

    The size of the prolog is not known.
    """
    title = _TITLE.search(listing)
    if title is None:
        return listing

    def completed(line: re.Match[str]) -> str:
        return f"{line[0]}, prolog size 0, allocated bytes for code {line[1]} for method {title[1]}"

    return _BARE_SIZE.sub(completed, listing)
