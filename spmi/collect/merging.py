"""Finds the inputs of a merge, and checks what their manifests say against each other."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import attrs

from spmi.collect.assemblies import all_assemblies
from spmi.collect.finish import Inputs, Removed, check_dropped
from spmi.collect.heat import heat_of_inputs
from spmi.engines.guids import guid_and_series
from spmi.mch.collection import find_collections
from spmi.mch.framing import Damage, is_sentinel
from spmi.mch.manifest import CollectionPart, Manifest, Provenance, ShadowJit, read_manifest
from spmi.support.console import log, some
from spmi.support.errors import InputError, SpmiError, VersionError
from spmi.support.files import sha256_of

Value = TypeVar("Value")
_MAX_PARTITIONS = 100_000  # a manifest may claim any number


def find_inputs(patterns: Sequence[str], output: Path) -> list[Path]:
    """The files that `patterns` name, each once, sorted by path."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        matches = {path.resolve(): path for path in _matches(pattern)}
        if output.resolve() in matches and Path(pattern).resolve() != output.resolve():
            del matches[output.resolve()]
            log.warning("%s is the output, so it is no input unless you name it outright", output)
        if not matches:
            raise InputError(f"no input matches {pattern}", "Check it. Only * and ? are special.")
        files |= matches
    return sorted(files.values(), key=lambda path: path.parts)


def _matches(pattern: str) -> list[Path]:
    """As with upstream's `mcs -recursive`, the last part matches in subfolders too.

    Only * and ? are special, so brackets in a path stay text.
    """
    if os.path.exists(pattern):
        return find_collections([Path(pattern)])
    folder, name = os.path.split(pattern.replace("[", "[[]"))
    found = glob.glob(os.path.join(folder, "**", name), recursive=True)
    companions = (".mct", ".mch.json")
    return [Path(path) for path in found if not (os.path.isdir(path) or path.endswith(companions))]


def inputs_of_files(files: Sequence[Path], *, allow_partial: bool, ci: bool) -> Inputs:
    """With `ci`, files that hold only upstream's sentinel are missing, not damaged."""
    empty = [path for path in files if ci and is_sentinel(path)]
    manifests = {path: read_manifest(path) for path in files if path not in empty}
    known = [manifest for manifest in manifests.values() if manifest]
    provenance = combined_provenance(manifests)
    absent = _absent_partitions(filter(None, [*known, *map(read_manifest, empty)]))
    missing = [*provenance.missing, *absent]
    if missing and not (allow_partial or ci):
        raise SpmiError(
            f"the inputs are partial: they have nothing from {some(missing)}",
            "Add what is missing, or pass --allow_partial to merge them all the same.",
        )
    missing += [path.name for path in empty]
    if missing:
        log.warning("the collection is partial: it has nothing from %s", some(missing))
    check_partitions_dropped(known)
    provenance = attrs.evolve(provenance, missing=missing)
    earlier_duplicates = sum(manifest.duplicates for manifest in known) if known else None
    heat = heat_of_inputs(manifests, provenance.damaged)
    return Inputs(list(manifests), provenance, Removed.in_all(known), earlier_duplicates, heat=heat)


def _absent_partitions(manifests: Iterable[Manifest]) -> list[str]:
    present = {manifest.part for manifest in manifests if manifest.part}
    wholes = {attrs.evolve(part, index=0) for part in present}
    expected = (
        attrs.evolve(whole, index=index)
        for whole in sorted(wholes, key=CollectionPart.describe)
        for index in range(min(whole.count, _MAX_PARTITIONS))
    )
    return [part.describe() for part in expected if part not in present]


def check_partitions_dropped(manifests: Sequence[Manifest]) -> None:
    """A plan's partitions leave that to the merge."""
    limits = [m.part.max_dropped_percent for m in manifests if m.part]
    if given := [limit for limit in limits if limit is not None]:
        dropped = [context for m in manifests for context in m.dropped_contexts]
        total = sum(m.contexts + m.dropped for m in manifests)
        check_dropped(dropped, total, min(given), "the partitions' logs")


def combined_provenance(inputs: Mapping[Path, Manifest | None]) -> Provenance:
    """A fact holds for the whole only if every input states it."""
    known = [manifest for manifest in inputs.values() if manifest]
    complete = known if len(known) == len(inputs) else []
    changed = [damage for path, m in inputs.items() if m for damage in _changes(path, m)]
    inherited = [damage for m in known for damage in m.damaged if not damage.is_normal]
    guids = {m.jit_ee_version: path for path, m in inputs.items() if m and m.jit_ee_version}
    if len(guids) > 1:
        listed = "".join(f"\n  {guid_and_series(guid)}  {path}" for guid, path in guids.items())
        raise VersionError(
            f"the inputs have different JIT-EE versions:{listed}", "Merge each separately."
        )
    return Provenance(
        jit_ee_version=next(iter(guids), None),
        collection_type=_common(m.collection_type for m in complete),
        runtime=_common(m.runtime for m in complete),
        platform=_common(m.platform for m in complete),
        jit_options=_common(m.jit_options for m in complete) or {},
        shadow=_common_shadow([m.shadow for m in complete]),
        wide=bool(_common(m.wide for m in complete)),
        rerun=_common(m.rerun for m in complete),
        max_failed_percent=_common(m.max_failed_percent for m in complete),
        jits=list(dict.fromkeys(jit for m in known for jit in m.jits)),
        payload_sources=list(dict.fromkeys(text for m in known for text in m.payload_sources)),
        payloads=[payload for m in known for payload in m.payloads],
        missing=[name for m in known for name in m.missing],
        damaged=changed + inherited,
        dropped_contexts=[context for m in known for context in m.dropped_contexts],
        assemblies=all_assemblies([m.assemblies for m in complete]),
    )


def _changes(path: Path, manifest: Manifest) -> Iterator[Damage]:
    """What leaves no trace in the file: a cut between contexts, or a manifest of other bytes."""
    size = path.stat().st_size
    if size < manifest.size:
        yield Damage(str(path), size, manifest.size - size, "truncated")
    elif sha256_of(path) != manifest.sha256:
        yield Damage(str(path), 0, 0, "altered")


def _common_shadow(shadows: Sequence[ShadowJit | None]) -> ShadowJit | None:
    """Each machine has it at a path of its own."""
    is_one = _common(shadow and (shadow.sha256, shadow.options) for shadow in shadows)
    return shadows[0] if is_one else None


def _common(values: Iterable[Value]) -> Value | None:
    listed = list(values)
    return listed[0] if listed and all(value == listed[0] for value in listed) else None
