"""From recordings to a collection: merge, clean, check, and only then put it in place."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Container, Sequence
from pathlib import Path

import attrs

from spmi.collect.check import check_type
from spmi.collect.clean import Cleaner
from spmi.console import count, log, percent
from spmi.engines.interface import Engine
from spmi.errors import DamagedError, SpmiError
from spmi.files import check_output, scratch_directory
from spmi.mch.census import Census
from spmi.mch.collection import Collection
from spmi.mch.framing import Damage
from spmi.mch.manifest import DroppedContext, Manifest, Provenance
from spmi.mch.merge import merge
from spmi.mch.writer import CollectionWriter


@attrs.frozen
class Finished:
    path: Path
    manifest: Manifest
    census: Census | None  # taken only where there is a type to check


@attrs.frozen
class Target:
    path: Path
    overwrite: bool = False
    allow_partial: bool = False
    index: bool = True

    def check(self) -> None:
        check_output(self.path, overwrite=self.overwrite)


def finish(
    files: Sequence[Path],
    target: Target,
    provenance: Provenance,
    engine: Engine | None = None,
    cleaner: Cleaner | None = None,
    *,
    remove_duplicates: bool = True,
) -> Finished:
    """Our own merge goes first, so an engine's tools only ever see whole contexts."""
    with contextlib.ExitStack() as stack:
        writer = stack.enter_context(CollectionWriter(target.path))
        merged = merge(files, writer)
        damaged = [*provenance.damaged, *merged.damaged]
        _check_damage(damaged, target.allow_partial)
        if merged.flavor is None:
            raise SpmiError(
                f"there are no contexts in {count(len(files), 'input file')}",
                "Check the logs of the runs that should have recorded them.",
            )
        collection = writer.finish(merged.flavor)

        def rewrite(source: Collection, without: Container[int] = ()) -> Collection:
            nonlocal writer
            previous, writer = writer, stack.enter_context(CollectionWriter(target.path))
            for context in source.read(n for n in source.numbers if n not in without):
                writer.add(context)
            previous.discard()
            return writer.finish(source.flavor)

        if engine and remove_duplicates:
            with scratch_directory(target.path.parent) as folder:
                if fewer := engine.remove_duplicates(collection, folder):
                    collection = rewrite(fewer)
        distinct = len(collection)

        dropped = cleaner.unfit(collection) if cleaner else {}
        if cleaner and dropped:
            _check_dropped(list(dropped.values()), distinct, cleaner)
            collection = rewrite(collection, dropped)

        census = None
        if provenance.collection_type:
            census = engine.census(collection) if engine else Census.take(collection.describe())
            check_type(provenance.collection_type, census)

        all_dropped = [*provenance.dropped_contexts, *dropped.values()]
        guid = merged.flavor.guid or provenance.jit_ee_version or (engine.guid if engine else None)
        facts = attrs.evolve(
            provenance, jit_ee_version=guid, damaged=damaged, dropped_contexts=all_dropped
        )
        manifest = Manifest(
            **attrs.asdict(facts, recurse=False),
            engine=merged.flavor.engine,
            recorded=merged.recorded,
            contexts=len(collection),
            duplicates=merged.recorded - distinct,
            dropped=len(dropped),
            dropped_percent=round(percent(len(dropped), distinct), 4),
            partial=bool(facts.missing) or not all(damage.is_normal for damage in damaged),
            size=writer.size,
            sha256=writer.sha256,
        )
        target.check()  # the file may have appeared in the meantime
        writer.commit(manifest, index=target.index)
    return Finished(target.path, manifest, census)


def _check_damage(damaged: Sequence[Damage], allow_partial: bool) -> None:
    if allow_partial or all(damage.is_normal for damage in damaged):
        for damage in damaged:
            log.warning("%s", damage.describe())
        return
    error = DamagedError(
        "the input is damaged:\n" + "\n".join(f"  {damage.describe()}" for damage in damaged),
        "Pass --allow_partial to keep the contexts that are whole.",
    )
    error.facts["damaged"] = [attrs.asdict(damage) for damage in damaged]
    raise error


def _check_dropped(dropped: Sequence[DroppedContext], total: int, cleaner: Cleaner) -> None:
    share = percent(len(dropped), total)
    reasons = Counter(context.reason for context in dropped).most_common(10)
    summary = (
        f"cleaning dropped {len(dropped):,} of {total:,} contexts ({share:.2f}%):\n"
        + "\n".join(f"  {number:,} because {reason}" for reason, number in reasons)
    )
    saved = f"Each is saved with its reason in {cleaner.repros}."
    if share <= cleaner.max_dropped_percent and len(dropped) < total:
        log.warning("%s\n%s", summary, saved)
        return
    error = SpmiError(
        summary, f"{saved} The limit is {cleaner.max_dropped_percent:g}% (-max_dropped_percent)."
    )
    error.facts["dropped"] = len(dropped)
    raise error
