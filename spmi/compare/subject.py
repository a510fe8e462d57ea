"""What was compared, in the user's words. A report is passed on, so those hold no whole path."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from spmi.compare.model import Subject
from spmi.compare.sides import Comparison, Side
from spmi.support.both import Both
from spmi.support.console import some


def side_words(
    place: str, runtime: str | None, jit: Path | None, options: Mapping[str, str]
) -> str:
    parts = [place, runtime and f".NET {runtime}", jit and f"the JIT {jit.parent.name}/{jit.name}"]
    settings = " ".join(f"{name}={value}" for name, value in options.items())
    words = ", ".join(part for part in parts if isinstance(part, str) and part)
    return f"{words} with {settings}" if settings else words


def subject_of(comparisons: Sequence[Comparison]) -> Subject:
    """For where only the collections are known."""
    first = comparisons[0]
    names = Both(*zip(*(each.sides.map(_name) for each in comparisons), strict=True))

    def words(side: Side, own: Sequence[str]) -> str:
        manifest, jit = side.collection.manifest, side.setup.jit
        is_recorded = manifest and jit.sha256 in [each.sha256 for each in manifest.jits]
        runtime = manifest.runtime if manifest and is_recorded else None
        place = "" if first.is_one_recording else some(own)
        options = {} if first.is_one_recording or not manifest else manifest.jit_options
        return side_words(
            place, runtime, None if runtime else jit.path, {**options, **side.setup.options}
        )

    base, diff = map(words, first.sides, names)
    manifests = filter(None, (each.sides.base.collection.manifest for each in comparisons))
    payloads = dict.fromkeys(payload.name for each in manifests for payload in each.payloads)
    workload = some(names.base if first.is_one_recording or not payloads else payloads)
    return Subject(base=base, diff=diff, workload=workload)


def _name(side: Side) -> str:
    return side.collection.path.name
