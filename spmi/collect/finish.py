"""From recordings to a collection: merge, clean, check, and only then put it in place."""

from __future__ import annotations

import contextlib
import hashlib
from collections import Counter
from collections.abc import Container, Sequence
from pathlib import Path

import attrs

from spmi.collect.check import check_type
from spmi.collect.clean import Cleaner
from spmi.console import count, log, percent
from spmi.engines.interface import Engine
from spmi.errors import DamagedError, SpmiError
from spmi.files import check_output, scratch_directory, write_file
from spmi.mch.census import Census
from spmi.mch.collection import Collection
from spmi.mch.framing import EMPTY_SENTINEL, Damage
from spmi.mch.manifest import DroppedContext, Manifest, Provenance, manifest_path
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
    strip: tuple[str, ...] = (),
    parts: Sequence[Manifest] = (),
) -> Finished:
    """Our own merge goes first, so an engine's tools only ever see whole contexts.

    Methods whose names start with one of `strip` are left out. `parts` are the manifests of a
    plan's partitions, whose counts carry over.
    """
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
        if engine and strip:
            named = engine.open(collection).describe()
            collection = rewrite(
                collection, {i.number for i in named if (i.name or "").startswith(strip)}
            )
        stripped = distinct - len(collection)

        dropped = cleaner.unfit(collection) if cleaner else {}
        if cleaner and dropped:
            check_dropped(
                list(dropped.values()), len(collection), cleaner.max_dropped_percent, cleaner.repros
            )
            collection = rewrite(collection, dropped)

        census = None
        if provenance.collection_type and not provenance.part:
            census = engine.census(collection) if engine else Census.take(collection.describe())
            check_type(provenance.collection_type, census)

        all_dropped = [*provenance.dropped_contexts, *dropped.values()]
        guid = merged.flavor.guid or provenance.jit_ee_version or (engine.guid if engine else None)
        facts = attrs.evolve(
            provenance, jit_ee_version=guid, damaged=damaged, dropped_contexts=all_dropped
        )
        lost = len(dropped) + sum(part.dropped for part in parts)
        manifest = Manifest(
            **attrs.asdict(facts, recurse=False),
            engine=merged.flavor.engine,
            recorded=merged.recorded + sum(part.recorded - part.contexts for part in parts),
            contexts=len(collection),
            duplicates=merged.recorded - distinct + sum(part.duplicates for part in parts),
            stripped=stripped,
            dropped=lost,
            dropped_percent=round(percent(lost, len(collection) + lost), 4),
            partial=bool(facts.missing) or not all(damage.is_normal for damage in damaged),
            size=writer.size,
            sha256=writer.sha256,
        )
        target.check()  # the file may have appeared in the meantime
        writer.commit(manifest, index=target.index)
    return Finished(target.path, manifest, census)


def finish_empty(target: Target, provenance: Provenance, engine: Engine) -> Finished:
    """For a partition whose payloads all failed. Helix would not bring an empty file back."""
    manifest = Manifest(
        **attrs.asdict(provenance, recurse=False),
        recorded=0,
        contexts=0,
        duplicates=0,
        dropped=0,
        dropped_percent=0,
        engine=engine.name,
        partial=True,
        size=len(EMPTY_SENTINEL),
        sha256=hashlib.sha256(EMPTY_SENTINEL).hexdigest(),
    )
    write_file(manifest_path(target.path), manifest.to_json())
    write_file(target.path, EMPTY_SENTINEL)
    return Finished(target.path, manifest, None)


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
    saved = f"Each is saved with its reason in {where}."
    if share <= limit and len(dropped) < total:
        log.warning("%s\n%s", summary, saved)
        return
    error = SpmiError(summary, f"{saved} The limit is {limit:g}% (-max_dropped_percent).")
    error.facts["dropped"] = len(dropped)
    raise error
