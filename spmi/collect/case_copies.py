"""Each case of a benchmark runs in a copy of its program's folder, which is gone afterwards."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.engines.recording_types import Lookups, Recorded
from spmi.support.files import is_temporary
from spmi.workloads.payload import Payload


def in_programs_folders(payload: Payload, recorded: Recorded) -> Recorded:
    """As if the cases had run where they were built."""
    folders = {(payload.directory / case.program).parent.resolve() for case in payload.cases}
    if not folders or recorded.read is None:
        return recorded

    def original(path: Path) -> Path:
        for folder in folders:
            if folder.parent in path.parents:
                copy, *rest = path.relative_to(folder.parent).parts
                if is_temporary(Path(copy)):
                    return folder.joinpath(*rest)
        return path

    def originals(paths: Sequence[Path]) -> list[Path]:
        return list(dict.fromkeys(map(original, paths)))

    lookups = attrs.asdict(recorded.lookups, recurse=False)
    return attrs.evolve(
        recorded,
        read=originals(recorded.read),
        native=originals(recorded.native),
        overwritten=originals(recorded.overwritten),
        lookups=Lookups(**{kind: originals(paths) for kind, paths in lookups.items()}),
    )
