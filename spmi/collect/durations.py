"""How long payloads took before. That beats any weight for balancing partitions."""

import contextlib
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.mch.manifest import PayloadOutcome, read_manifest
from spmi.support import records
from spmi.support.errors import InputError, SpmiError
from spmi.support.locations import CACHE, Cache, file_name
from spmi.support.outputs import Outputs
from spmi.workloads.payload import Payload

FORMAT_VERSION = 1


@attrs.frozen
class _Measured:
    seconds: Mapping[str, float]


def _path(cache: Cache, type_name: str) -> Path:
    return cache.root / "durations" / f"{file_name(type_name)}.json"


def _seconds(outcomes: Iterable[PayloadOutcome]) -> dict[str, float]:
    return {outcome.name: outcome.seconds for outcome in outcomes if outcome.status != "failed"}


def remembered(cache: Cache, type_name: str) -> Mapping[str, float]:
    try:
        text = _path(cache, type_name).read_bytes()
        return records.from_json(_Measured, text, FORMAT_VERSION, "", "").seconds
    except (OSError, SpmiError):
        return {}


def remember(cache: Cache, type_name: str, outcomes: Iterable[PayloadOutcome]) -> None:
    measured = _Measured({**remembered(cache, type_name), **_seconds(outcomes)})
    with contextlib.suppress(OSError, InputError):  # they are only a help
        text = records.to_json(measured, FORMAT_VERSION)
        Outputs(cache.root, CACHE).write(_path(cache, type_name), text, durable=False)


def from_manifests(paths: Iterable[Path]) -> dict[str, float]:
    seconds: dict[str, float] = {}
    for path in paths:
        manifest = read_manifest(path.with_name(path.name.removesuffix(".json")))
        if manifest is None:
            raise InputError(
                f"{path} has no manifest to take durations from", "Name an earlier collection."
            )
        seconds |= _seconds(manifest.payloads)
    return seconds


def expected(payloads: Sequence[Payload], measured: Mapping[str, float]) -> list[float | None]:
    """Weights are scaled to the measured seconds, where some payloads have both."""
    ratios = [measured[p.name] / p.weight for p in payloads if p.weight and p.name in measured]
    scale = statistics.median(ratios) if ratios else 1.0
    return [
        measured.get(payload.name, payload.weight and payload.weight * scale)
        for payload in payloads
    ]
