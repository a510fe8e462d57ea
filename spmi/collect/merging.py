"""merge-mch: joins collections and raw recordings, and what their manifests say of them."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import attrs

from spmi.collect.finish import Finished, Target, finish
from spmi.console import log, some
from spmi.engines.interface import Engine
from spmi.errors import InputError, SpmiError, VersionError
from spmi.mch.collection import find_collections
from spmi.mch.framing import EMPTY_SENTINEL, Damage
from spmi.mch.manifest import Manifest, Provenance, read_manifest

Value = TypeVar("Value")


def find_inputs(patterns: Sequence[str], output: Path) -> list[Path]:
    """The files that `patterns` name, each once, sorted by path."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        matches = {path.resolve(): path for path in _matches(pattern)}
        if output.resolve() in matches and Path(pattern).resolve() != output.resolve():
            del matches[output.resolve()]
            log.warning("%s is the output, so it is no input unless you name it outright", output)
        if not matches:
            raise InputError(f"no input matches {pattern}", "Check the pattern.")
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
    return [Path(path) for path in found if os.path.isfile(path) and not path.endswith(companions)]


def merge_files(
    files: Sequence[Path], target: Target, engine: Engine | None, *, ci: bool
) -> Finished:
    """With `ci`, files that hold only upstream's sentinel are named as missing, not as damage."""
    target.check()
    empty = [path for path in files if ci and _is_sentinel(path)]
    files = [path for path in files if path not in empty]
    provenance = combine({path: read_manifest(path) for path in files})
    if provenance.missing and not (target.allow_partial or ci):
        raise SpmiError(
            f"some inputs are partial collections, without {some(provenance.missing)}",
            "Pass --allow_partial to merge them all the same.",
        )
    missing = [*provenance.missing, *(path.name for path in empty)]
    if missing:
        log.warning("the collection is partial: it has nothing from %s", some(missing))
    provenance = attrs.evolve(provenance, missing=missing)
    return finish(files, target, provenance, engine)


def _is_sentinel(path: Path) -> bool:
    return path.stat().st_size < 15 and path.read_bytes().strip() == EMPTY_SENTINEL


def combine(inputs: Mapping[Path, Manifest | None]) -> Provenance:
    """A fact holds for the whole only if every input states it."""
    known = [manifest for manifest in inputs.values() if manifest]
    complete = known if len(known) == len(inputs) else []
    # A cut between two contexts leaves no trace in the file itself.
    truncated = [
        Damage(str(path), size, manifest.size - size, "truncated")
        for path, manifest in inputs.items()
        if manifest and (size := path.stat().st_size) < manifest.size
    ]
    inherited = [damage for m in known for damage in m.damaged if not damage.is_normal]
    guids = {m.jit_ee_version: path for path, m in inputs.items() if m and m.jit_ee_version}
    if len(guids) > 1:
        listed = "".join(f"\n  {guid}  {path}" for guid, path in guids.items())
        raise VersionError(
            f"the inputs have different JIT-EE versions:{listed}", "Merge each separately."
        )
    return Provenance(
        jit_ee_version=next(iter(guids), None),
        collection_type=_common(m.collection_type for m in complete),
        runtime=_common(m.runtime for m in complete),
        jit_options=_common(m.jit_options for m in complete) or {},
        max_failed_percent=_common(m.max_failed_percent for m in complete),
        jits=list(dict.fromkeys(jit for m in known for jit in m.jits)),
        payload_sources=list(dict.fromkeys(text for m in known for text in m.payload_sources)),
        payloads=[payload for m in known for payload in m.payloads],
        missing=[name for m in known for name in m.missing],
        damaged=truncated + inherited,
        dropped_contexts=[context for m in known for context in m.dropped_contexts],
    )


def _common(values: Iterable[Value]) -> Value | None:
    listed = list(values)
    return listed[0] if listed and all(value == listed[0] for value in listed) else None
