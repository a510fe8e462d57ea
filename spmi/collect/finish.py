"""From recordings to a collection: merge, clean, check, and only then put it in place."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.collect.check import check_type
from spmi.collect.clean import Cleaner
from spmi.console import count, log, percent
from spmi.errors import DamagedError, SpmiError
from spmi.files import check_output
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


def finish(
    files: Sequence[Path],
    output: Path,
    provenance: Provenance,
    *,
    allow_partial: bool,
    overwrite: bool,
    cleaner: Cleaner | None = None,
) -> Finished:
    with contextlib.ExitStack() as stack:
        writer = stack.enter_context(CollectionWriter(output))
        merged = merge(files, writer)
        damaged = [*provenance.damaged, *merged.damaged]
        _check_damage(damaged, allow_partial)
        if merged.flavor is None:
            raise SpmiError(
                f"there are no contexts in {count(len(files), 'input file')}",
                "Check the logs of the runs that should have recorded them.",
            )
        collection = writer.finish(merged.flavor)
        distinct = len(collection)

        dropped = cleaner.unfit(collection) if cleaner else {}
        if cleaner and dropped:
            _check_dropped(list(dropped.values()), distinct, cleaner)
            writer = stack.enter_context(CollectionWriter(output))
            collection = _copy_without(collection, dropped, writer)

        census = None
        if provenance.collection_type:
            census = Census.take(collection.describe())
            check_type(provenance.collection_type, census)

        all_dropped = [*provenance.dropped_contexts, *dropped.values()]
        facts = attrs.evolve(provenance, damaged=damaged, dropped_contexts=all_dropped)
        manifest = Manifest(
            **attrs.asdict(facts, recurse=False),
            engine=merged.flavor.engine,
            jit_ee_version=merged.flavor.guid,
            recorded=merged.recorded,
            contexts=len(collection),
            duplicates=merged.duplicates,
            dropped=len(dropped),
            dropped_percent=round(percent(len(dropped), distinct), 4),
            partial=bool(facts.missing) or not all(damage.is_normal for damage in damaged),
            size=writer.size,
            sha256=writer.sha256,
        )
        check_output(output, overwrite=overwrite)  # it may have appeared in the meantime
        writer.commit(manifest)
    return Finished(output, manifest, census)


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


def _copy_without(
    collection: Collection, dropped: dict[int, DroppedContext], writer: CollectionWriter
) -> Collection:
    for context in collection.read(n for n in collection.numbers if n not in dropped):
        writer.add(context)
    return writer.finish(collection.flavor)
