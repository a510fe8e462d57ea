"""Matches the results of a plan's partitions with that plan, for their merge."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect.failures import check_failures
from spmi.collect.finish import Inputs, Removed
from spmi.collect.heat import heat_of_inputs
from spmi.collect.merging import check_partitions_dropped, combined_provenance
from spmi.collect.plan import Plan
from spmi.mch.manifest import Manifest, PayloadOutcome, read_manifest
from spmi.support.errors import InputError


def inputs_of_plan(
    plan: Plan, files: Sequence[Path], explanations: Mapping[str, str], *, allow_partial: bool
) -> Inputs:
    """The results of its partitions. `explanations` are the last words of payloads that failed."""
    results = _match(plan, files)
    reported = {each.name: each for _, manifest in results.values() for each in manifest.payloads}
    outcomes = []
    for index in range(len(plan.partitions)):
        reason = f"is in partition {index}, which is missing"
        for payload in plan.members(index):
            absent = PayloadOutcome(name=payload.name, status="failed", seconds=0, reason=reason)
            outcomes.append(reported.get(payload.name, absent))
    check_failures(outcomes, explanations, allow_partial, plan.max_failed_percent)
    manifests = {path: each for _, (path, each) in sorted(results.items()) if each.contexts}
    provenance = attrs.evolve(
        combined_provenance(manifests),
        collection_type=plan.collection_type,
        payload_sources=plan.payload_sources,
        payloads=outcomes,
        missing=[outcome.name for outcome in outcomes if outcome.status != "ok"],
        max_failed_percent=plan.max_failed_percent,
    )
    known = list(manifests.values())
    check_partitions_dropped(known)
    removed = attrs.evolve(Removed.in_all(known), duplicates=sum(each.duplicates for each in known))
    heat = heat_of_inputs(manifests, provenance.damaged)
    return Inputs(list(manifests), provenance, removed, heat=heat)


def _match(plan: Plan, files: Sequence[Path]) -> dict[int, tuple[Path, Manifest]]:
    results: dict[int, tuple[Path, Manifest]] = {}
    problems, identity = [], plan.id
    for path in files:
        manifest = read_manifest(path)
        part = manifest.part if manifest else None
        if manifest is None or part is None:
            problems.append(f"{path} is foreign: it has no manifest that names a partition")
        elif part.plan != identity:
            problems.append(
                f"{path} is foreign: it is partition {part.index} of the plan {part.plan}"
            )
        elif part.index in results:
            problems.append(
                f"partition {part.index} is doubled: {results[part.index][0]} and {path}"
            )
        else:
            results[part.index] = path, manifest
    if problems:
        raise InputError(
            "\n  ".join([f"the inputs do not fit the plan {identity}:", *problems]),
            "Remove those files, or narrow -pattern.",
        )
    return results
