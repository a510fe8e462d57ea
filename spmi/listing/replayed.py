"""Replays a few contexts for their listings, and for what the JIT decided."""

from collections.abc import Iterator, Sequence

import attrs

from spmi.engines.options import wants_raw_listings
from spmi.engines.replay_types import Compilation, IlPlace, ReplaySetup
from spmi.engines.replayer import LocalReplayer
from spmi.listing.names import with_names, without_addresses
from spmi.listing.x64 import diffable, instruction_offsets, without_code_bytes, without_offsets
from spmi.mch.collection import CollectionFile
from spmi.support.console import log
from spmi.support.errors import SpmiError

_CURE = "Leave out JitStdOutFile and the JitDisasm options, or use a JIT that can print its code."


def listed(
    replayer: LocalReplayer,
    collection: CollectionFile,
    numbers: Sequence[int],
    setup: ReplaySetup,
    *,
    with_origins: bool,
) -> Iterator[Compilation]:
    """Each has a diffable listing, with a name for each address where the engine knows them."""
    has_warned = False
    listing_setup = replayer.for_listings(setup, with_origins=with_origins)
    for compilation in replayer.replay(collection, numbers, listing_setup):
        if compilation.code_bytes and not (compilation.listing.strip() or has_warned):
            where = f"context {compilation.number} of {collection.path}"
            if setup.portable:
                raise SpmiError(f"the JIT printed no listing for {where}", _CURE)
            log.warning("the JIT printed no listing for %s. %s", where, _CURE)
            has_warned = True
        if with_origins and compilation.meaning and not wants_raw_listings(setup):
            plain, origins = without_code_bytes(compilation.listing), list(_origins(compilation))
            compilation = compilation._replace(listing=plain, origins=origins)
        yield compilation._replace(listing=_named(compilation, setup))


def _origins(compilation: Compilation) -> Iterator[Sequence[IlPlace]]:
    """The JIT marks where statements start. Code that only a jump reaches is not the last's."""
    mappings = compilation.meaning.il_mappings if compilation.meaning else ()
    at = 0
    origin: Sequence[IlPlace] = ()
    for offset, mnemonic in instruction_offsets(compilation.listing) if mappings else ():
        while at < len(mappings) and mappings[at][0] <= offset:
            origin, at = mappings[at][1], at + 1
        yield origin
        if mnemonic.endswith(("jmp", "ret", "int3")):
            origin = ()


def _named(compilation: Compilation, setup: ReplaySetup) -> str:
    listing, meaning = compilation.listing, compilation.meaning
    if meaning is None:
        return listing
    if not setup.portable:
        return with_names(listing, meaning, str if wants_raw_listings(setup) else diffable)
    # Between two recordings a large constant may be all that changed, so there it stays.
    return with_names(
        listing, meaning, lambda raw: without_addresses(without_offsets(raw), meaning)
    )


def printed(
    replayer: LocalReplayer, collection: CollectionFile, numbers: Sequence[int], setup: ReplaySetup
) -> Iterator[Compilation]:
    """Each has its listing as the JIT prints it, and a name beside each address."""
    setup = attrs.evolve(setup, listings=True, meanings=True)
    for compilation in replayer.replay(collection, numbers, setup):
        if compilation.meaning:
            yield compilation._replace(listing=with_names(compilation.listing, compilation.meaning))
        else:
            yield compilation
