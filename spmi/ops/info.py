"""`info`: what a collection holds."""

from collections.abc import Mapping
from pathlib import Path

import attrs

from spmi.mch.census import Census
from spmi.mch.collection import CollectionFile
from spmi.mch.companions import Snapshot
from spmi.mch.header import Feature, Trait
from spmi.mch.manifest import Manifest, ShadowJit
from spmi.ops.result import Result
from spmi.ops.workspace import Workspace
from spmi.support.records import UNLISTED


@attrs.frozen
class InfoRequest:
    file: Path


@attrs.frozen(kw_only=True)
class Info(Result):
    census: Census = attrs.field(metadata=UNLISTED)
    engine: str
    jit_ee_version: str | None
    contexts: int
    methods: int | None
    tiers: Mapping[str, int] | None
    assemblies: Mapping[str, int] | None
    jit_options: Mapping[str, str]
    instrumented: int | None
    with_profile: int | None
    shadow: ShadowJit | None
    shadowed: int  # contexts, like the next
    wide: int
    size: int
    manifest: Manifest | None


def info(workspace: Workspace, request: InfoRequest) -> Info:
    """This checks every context, and the manifest's SHA-256."""
    workspace.cache.claim(request.file)
    with Snapshot.take(request.file).unchanged():
        collection = CollectionFile.open(request.file)
        census = workspace.engine_at_hand.survey(collection)

    def having(trait: Trait) -> int | None:
        return census.count(having=trait) if census.knows_traits else None

    return Info(
        census=census,
        engine=collection.flavor.engine,
        jit_ee_version=collection.guid,
        contexts=census.contexts,
        methods=census.methods,
        tiers=census.tiers,
        assemblies=census.assemblies,
        jit_options=census.jit_options,
        instrumented=having(Trait.INSTRUMENTED),
        with_profile=having(Trait.DYNAMIC_PROFILE),
        shadow=collection.manifest.shadow if collection.manifest else None,
        shadowed=census.recorded_with(Feature.SHADOWED),
        wide=census.recorded_with(Feature.WIDE),
        size=collection.bounds[-1],
        manifest=collection.manifest,
    )
