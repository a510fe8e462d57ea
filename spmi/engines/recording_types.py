"""What an engine is told about a recording, and what the recorded processes leave behind."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import attrs

Role = Literal["real", "shadow", "wide"]  # of a JIT in a recorded process

UNWRITTEN = "the shim could not write"  # how a recording's `failure` starts


@attrs.frozen(kw_only=True)
class RecordingSetup:
    """How to record. A shadow's options are globals of its library, so these two are copies."""

    guid: str | None = None  # that of the processes to record
    jit: Path | None = None  # takes the place of each process's own
    shadow: Path | None = None
    wide: Path | None = None
    shadow_options: Mapping[str, str] = attrs.Factory(dict)
    profiles: Path | None = None  # an earlier run's, from `Recorder.save_profiles`
    discarded: Sequence[str] = ()  # outermost namespaces whose contexts will be stripped


class Unfinished(NamedTuple):
    """A compilation that was under way when its process ended."""

    role: Role  # of the JIT that was at work
    context: bytes
    signal: int | None = None  # that of a crash, if its parent was seen to be told of one


@attrs.frozen(kw_only=True)
class Lookups:
    """What processes learnt of the file system without reading a file."""

    listed: Sequence[Path] = ()  # folders
    found: Sequence[Path] = ()
    absent: Sequence[Path] = ()
    made: Sequence[Path] = ()  # or written to, by the processes themselves


@attrs.frozen(kw_only=True)
class Recorded:
    """What the processes of one command left behind."""

    files: Sequence[Path]
    jits: Sequence[Path] = ()
    unrecorded: Sequence[str] = ()  # processes that ran without the shim, and why
    other_series: Sequence[str] = ()  # of those among them that another run could record
    failure: str | None = None  # why contexts are missing from the files
    unfinished: Sequence[Unfinished] = ()
    read: Sequence[Path] | None = None  # the files that they read, if the engine can tell
    lookups: Lookups = attrs.Factory(Lookups)
    native: Sequence[Path] = ()  # the programs that they started, and the libraries of those
    overwritten: Sequence[Path] = ()  # files that they may have read before they changed them
