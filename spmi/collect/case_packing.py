"""Packs the recordings of benchmarks as they come.

Every case records the same 20 MB of start-up, and there can be thousands of cases.
"""

import gzip
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import attrs

from spmi.executors.local import Runner
from spmi.mch.framing import ContextFile
from spmi.support.files import scratch_directory
from spmi.support.processes import Command, Ending

_ENDING = ".packed-mc"  # gzip, as a Helix work item has no quicker packer


@attrs.define
class CasePacker:
    """For one class. It may not lean on another, which can fail or be run again."""

    directory: Path
    duplicates: int = 0
    _seen: set[bytes] = attrs.Factory(set)

    def after_each(self, runner: Runner) -> Runner:
        def run(command: Command) -> Ending:
            ending = runner(command)
            for recording in sorted(self.directory.glob("*.mc")):
                self._pack(recording)
            return ending

        return run

    def _pack(self, recording: Path) -> None:
        with ContextFile(recording) as file:
            bounds = list(file.scan())
            if file.damage:  # the merge accounts for that
                return
            with gzip.open(recording.with_suffix(_ENDING), "wb", compresslevel=1) as packed:
                for start, end in bounds:
                    key, thinned = file.format.for_merging(file.data, start, end)
                    if key in self._seen:
                        self.duplicates += 1
                    else:
                        self._seen.add(key)
                        packed.write(thinned or file.data[start:end])
        recording.unlink()


def packed_in(directory: Path) -> list[Path]:
    return sorted(directory.glob(f"*{_ENDING}"))


def unpacked_size(recording: Path) -> int:
    if recording.suffix != _ENDING:
        return recording.stat().st_size
    with recording.open("rb") as file:
        file.seek(-4, os.SEEK_END)  # where gzip states it
        return int.from_bytes(file.read(), "little")


def unpacked(recordings: Iterable[Path]) -> Iterator[Path]:
    """One that was packed is there only until the next is asked for."""
    for recording in recordings:
        if recording.suffix != _ENDING:
            yield recording
            continue
        with scratch_directory(recording.parent) as folder:
            plain = folder / f"{recording.stem}.mc"
            with gzip.open(recording) as packed, plain.open("wb") as file:
                shutil.copyfileobj(packed, file)
            if plain.stat().st_size:
                yield plain
