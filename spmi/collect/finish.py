"""From recordings to a collection: merge, clean, check, and only then put it in place."""

from __future__ import annotations

import contextlib
import hashlib
from collections import Counter
from collections.abc import Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import attrs

from spmi.collect.case_packing import unpacked, unpacked_size
from spmi.collect.check import check_type
from spmi.collect.stripping import Stripper
from spmi.engines.interface import Engine
from spmi.engines.replay_types import REPROS_PER_REASON
from spmi.mch.census import Census
from spmi.mch.collection import CollectionFile
from spmi.mch.companions import Snapshot, files_of
from spmi.mch.framing import EMPTY_SENTINEL, Damage, EngineName
from spmi.mch.manifest import DroppedContext, Manifest, Provenance
from spmi.mch.merge import merge
from spmi.mch.writer import CollectionWriter, check_place, write_sentinel
from spmi.support.console import count, log, percent, progress
from spmi.support.errors import DamagedError, SpmiError
from spmi.support.files import scratch_directory
from spmi.support.footprints import Footprint
from spmi.support.outputs import Outputs

if TYPE_CHECKING:  # they bring in all workloads, which a merge does not need
    from spmi.collect.clean import Cleaner
    from spmi.collect.heat import LooseHeat


@attrs.frozen
class Finished:
    path: Path
    manifest: Manifest
    census: Census | None  # taken only where there is a type to check
    read: int = 0  # how many contexts the inputs held
    earlier_duplicates: int | None = None  # as in `Inputs`
    footprint: Footprint | None = None  # of the run, if all of it is known


@attrs.frozen
class Output:
    path: Path
    overwrite: bool = False
    allow_partial: bool = False
    index: bool = True
    keeps_duplicates: bool = False  # all but those whose bytes are equal
    outputs: Outputs | None = None  # it is one of these, which a rerun or a prune may take

    def check(self) -> None:
        check_place(self.path, overwrite=self.overwrite)

    def reserve(self) -> None:
        if self.outputs:
            for file in files_of(self.path):
                self.outputs.reserve(file)


@attrs.frozen
class Removed:
    """How many recorded contexts are not in a collection, by cause."""

    duplicates: int = 0
    dropped: int = 0
    stripped: int = 0

    @classmethod
    def in_all(cls, inputs: Sequence[Manifest]) -> Self:
        """What a merge inherits. Its duplicates are its own."""
        return cls(0, sum(each.dropped for each in inputs), sum(each.stripped for each in inputs))


@attrs.frozen
class Inputs:
    """Files to merge, with what is known of the whole."""

    files: Sequence[Path]
    provenance: Provenance
    removed: Removed  # what they lack already
    earlier_duplicates: int | None = None  # those that input collections lost, if not in `removed`
    snapshots: Sequence[Snapshot] = ()  # from before their manifests were read
    heat: LooseHeat | None = None


def finish(
    inputs: Inputs,
    output: Output,
    engine: Engine,
    cleaner: Cleaner | None = None,
    stripper: Stripper | None = None,
) -> Finished:
    """Every collection is made here.

    Our own merge goes first, so an engine's tools only ever see whole contexts.
    """
    files, provenance = inputs.files, inputs.provenance
    with contextlib.closing(_Draft(output.path)) as draft:
        with progress("Merging", sum(map(unpacked_size, files)), "B") as advance:
            merged = merge(unpacked(files), draft.writer, advance)
        for snapshot in inputs.snapshots:
            snapshot.check()
        damaged = [*provenance.damaged, *merged.damaged]
        _check_damage(damaged, output.allow_partial)
        if (flavor := merged.flavor) is None:
            raise SpmiError(
                f"there are no contexts in {count(len(files), 'input file')}",
                "Check the logs of the runs that should have recorded them.",
            )
        collection = draft.writer.finish(flavor)

        if not output.keeps_duplicates:
            with scratch_directory(output.path.parent) as folder:
                if fewer := engine.recorder.remove_duplicates(collection, folder):
                    collection = draft.rewrite(fewer)
        distinct = len(collection)
        if stripper:
            owned = stripper.contexts_in(collection, engine.open(collection).describe())
            collection = draft.rewrite(collection, without=owned)
        stripped = distinct - len(collection)

        dropped = cleaner.unfit(collection) if cleaner else {}
        if cleaner and dropped:
            limit = cleaner.request.max_dropped_percent
            check_dropped(list(dropped.values()), len(collection), limit, cleaner.repros.path)
            collection = draft.rewrite(collection, without=dropped)

        census = None
        part = provenance.part
        if provenance.collection_type and not (part and part.is_judged_by_the_merge):
            census = engine.census(collection)
            check_type(provenance.collection_type, census, provenance.payloads)

        provenance = attrs.evolve(
            provenance,
            jit_ee_version=flavor.guid or provenance.jit_ee_version or engine.guid,
            damaged=damaged,
            dropped_contexts=[*provenance.dropped_contexts, *dropped.values()],
        )
        removed = Removed(
            duplicates=inputs.removed.duplicates + merged.recorded - distinct,
            dropped=inputs.removed.dropped + len(dropped),
            stripped=inputs.removed.stripped + stripped,
        )
        size, sha256 = draft.writer.size, draft.writer.sha256
        manifest = _manifest(provenance, flavor.engine, len(collection), removed, size, sha256)
        if inputs.heat:
            manifest = attrs.evolve(manifest, heat=inputs.heat.placed_in(collection))
        output.reserve()
        draft.writer.commit(manifest, index=output.index, overwrite=output.overwrite)
    return Finished(output.path, manifest, census, merged.recorded, inputs.earlier_duplicates)


class _Draft:
    """The collection in the making. Each step that leaves contexts out writes it anew."""

    def __init__(self, path: Path) -> None:
        self.writer = CollectionWriter(path)

    def rewrite(self, source: CollectionFile, without: Container[int] = ()) -> CollectionFile:
        previous, self.writer = self.writer, CollectionWriter(self.writer.path)
        with previous:
            for context in source.read(n for n in source.numbers if n not in without):
                self.writer.add(context)
        return self.writer.finish(source.flavor)

    def close(self) -> None:
        self.writer.discard()


def _manifest(
    facts: Provenance, engine: EngineName, contexts: int, removed: Removed, size: int, sha256: str
) -> Manifest:
    return Manifest(
        **attrs.asdict(facts, recurse=False),
        **attrs.asdict(removed),
        engine=engine,
        recorded=contexts + sum(attrs.astuple(removed)),
        contexts=contexts,
        dropped_percent=round(percent(removed.dropped, contexts + removed.dropped), 4),
        partial=bool(facts.missing) or not all(damage.is_normal for damage in facts.damaged),
        size=size,
        sha256=sha256,
    )


def finish_empty(output: Output, provenance: Provenance, engine: Engine) -> Finished:
    """For a partition whose payloads all failed."""
    sha256 = hashlib.sha256(EMPTY_SENTINEL).hexdigest()
    manifest = _manifest(provenance, engine.name, 0, Removed(), len(EMPTY_SENTINEL), sha256)
    write_sentinel(output.path, manifest, overwrite=output.overwrite)
    return Finished(output.path, manifest, None)


def _check_damage(damaged: Sequence[Damage], allow_partial: bool) -> None:
    if allow_partial or all(damage.is_normal for damage in damaged):
        for damage in damaged:
            log.warning("%s", damage.describe())
        return
    hint = "Pass --allow_partial to keep the contexts that are whole."
    if all(damage.kind == "sentinel" for damage in damaged):
        hint = "Pass --ci to merge the others, and have the manifest name what is missing."
    listed = "\n".join(f"  {damage.describe()}" for damage in damaged)
    error = DamagedError(f"the input is damaged:\n{listed}", hint)
    error.facts["damaged"] = [attrs.asdict(damage) for damage in damaged]
    raise error


def check_dropped(
    dropped: Sequence[DroppedContext], total: int, limit: float, where: Path | str
) -> None:
    if not dropped:
        return
    share = percent(len(dropped), total)
    reasons = Counter(context.reason for context in dropped).most_common(10)
    summary = (
        f"cleaning dropped {len(dropped):,} of {total:,} contexts ({share:.2f}%):\n"
        + "\n".join(f"  {number:,} because {reason}" for reason, number in reasons)
    )
    saved = f"They are saved in {where}, up to {REPROS_PER_REASON} for each reason."
    if share <= limit and len(dropped) < total:
        log.warning("%s\n%s", summary, saved)
        return
    error = SpmiError(summary, f"{saved} The limit is {limit:g}% (-max_dropped_percent).")
    error.facts["dropped"] = len(dropped)
    raise error
