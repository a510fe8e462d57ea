"""Sets a recording up, and reads what the shim reported. native/common/notes.h is the other end."""

import collections
import errno
import os
import re
import struct
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from spmi.engines.builtin import other_users
from spmi.engines.builtin.binaries import version_with
from spmi.engines.builtin.loading import with_loader
from spmi.engines.recording_types import (
    UNWRITTEN,
    Lookups,
    Recorded,
    RecordingSetup,
    Role,
    Unfinished,
)
from spmi.mch.formats.builtin_v1 import Version1, with_answers
from spmi.mch.packets import FIRST_PACKET_AT, FRAME_BYTES, packets_fit

_LAST_RESORT = b"spmi: cannot record this process: "
_JOURNAL_FRONT = struct.Struct("<II")
_SIGNAL = re.compile(r"[0-9]{1,10}")
_ROLES: Mapping[int, Role] = {1: "real", 2: "shadow", 3: "wide"}
_READING, _WRITING = {"read", "updated"}, {"made", "updated", "extended"}  # kinds of note

# The wide JIT inlines more than the real one, so that it also asks what a bolder change would.
_WIDE_OPTIONS = {"JitExtDefaultPolicyMaxIL": "400", "JitExtDefaultPolicyMaxBB": "20"}


def prepare(
    directory: Path, environment: Mapping[str, str], setup: RecordingSetup, shim: Path
) -> dict[str, str]:
    (directory / "intact").touch()
    halves = struct.unpack("<QQ", uuid.UUID(setup.guid).bytes_le)
    settings = {
        "SPMI_SHIM_PATH": shim,
        "SPMI_SHIM_GUID": " ".join(f"{half:x}" for half in halves),
        "SPMI_JIT_PATH": setup.jit,
        "SPMI_SHADOW_PATH": setup.shadow,
        "SPMI_WIDE_PATH": setup.wide,
        "SPMI_PROFILES_PATH": setup.profiles,
    }
    options = {"SHADOW": setup.shadow_options, "WIDE": _WIDE_OPTIONS if setup.wide else {}}
    for role, chosen in options.items():
        for index, (name, value) in enumerate(chosen.items()):
            settings[f"SPMI_{role}_OPTION_{index}"] = f"{name}={value}"
    for index, namespace in enumerate(setup.discarded):
        settings[f"SPMI_RECORDING_DISCARDED_{index}"] = namespace
    given = {name: str(value) for name, value in settings.items() if value}
    return _with_notes(directory, environment) | given


def watch(directory: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """With no shim to open, the loader leaves each process its own JIT."""
    if sys.platform == "win32":  # there it sees only assemblies
        return dict(environment)
    return _with_notes(directory, environment)


def _with_notes(directory: Path, environment: Mapping[str, str]) -> dict[str, str]:
    places = {"SPMI_RECORDING_DIRECTORY": str(directory)}
    if notes := other_users.open_notes(directory):
        places["SPMI_RECORDING_PUBLIC_NOTES"] = str(notes)
    return with_loader(environment, directory) | places


def finish(directory: Path, stderr: Path, guid_of: Callable[[Path], str]) -> Recorded:
    notes = _notes(directory)
    unrecorded = [
        f"{program} is a single-file program, whose JIT is linked in and cannot be recorded "
        "(publish it without PublishSingleFile)"
        for program in notes["single-file"]
    ]
    other_series = []
    for jit in notes["foreign"]:
        guid = guid_of(Path(jit))
        if version := version_with(guid):
            other_series.append(version.series)
            cause = f"is that of .NET {version.series}"
        else:
            cause = f"has the unsupported JIT-EE version {guid}"
        unrecorded.append(f"a process ran unrecorded, as its JIT {jit} {cause}")
    unrecorded += [
        f"{program} ran unrecorded, as its parent took LD_PRELOAD or the SPMI_ variables away"
        for program in notes["cleared"]
    ]
    failures = [f"the shim did not load: {cause}" for cause in notes["error"]]
    failures += [f"a process could not record: {cause}" for cause in notes["denied"]]
    signals = dict(text.partition(" ")[::2] for text in notes["killed"])  # by pid
    return Recorded(
        files=sorted(directory.glob("*.mc")),
        jits=[Path(jit) for jit in notes["jit"]],
        unrecorded=unrecorded,
        other_series=other_series,
        failure=failures[0] if failures else _failed_write(directory, stderr),
        unfinished=list(_take_journals(directory, signals)),
        read=[Path(path) for path in notes["read"]] or None,
        lookups=Lookups(
            listed=[Path(path) for path in notes["listed"]],
            found=[Path(path) for path in notes["found"]],
            absent=[Path(path) for path in notes["absent"]],
            made=[Path(path) for path in notes["made"]],
        ),
        native=[Path(path) for path in notes["native"]],
        overwritten=[Path(path) for path in notes["overwritten"]],
    )


def _notes(directory: Path) -> Mapping[str, list[str]]:
    """The distinct texts of each kind."""
    path = directory / "notes"
    content = other_users.take_notes(directory) + (path.read_bytes() if path.exists() else b"")
    words = os.fsdecode(content).split("\0")
    notes = collections.defaultdict(list)
    distinct = dict.fromkeys(zip(words[::2], words[1::2], strict=False))
    for kind, text in distinct:
        notes[kind].append(text)
    notes["overwritten"] = _overwritten(distinct)
    return notes


def _overwritten(notes: Iterable[tuple[str, str]]) -> list[str]:
    """The files that were there before, and were both read and written."""
    uses = collections.defaultdict(list)
    for kind, text in notes:
        if kind in _READING | _WRITING:
            uses[os.path.normpath(text)].append(kind)
    earlier = {path: set(kinds) for path, kinds in uses.items() if kinds[0] != "made"}
    return [path for path, kinds in earlier.items() if kinds & _READING and kinds & _WRITING]


def _take_journals(directory: Path, signals: Mapping[str, str]) -> Iterator[Unfinished]:
    """native/record/journal.h has their layout. Each name ends in a pid."""
    for path in sorted(directory.glob("*.journal")):
        journal = path.read_bytes()
        path.unlink()
        if len(journal) < _JOURNAL_FRONT.size:  # its process ended while making it
            continue
        stage, size = _JOURNAL_FRONT.unpack_from(journal)
        if stage in _ROLES and (context := _context_in(journal[_JOURNAL_FRONT.size : size])):
            signal = signals.get(path.stem.rpartition("-")[2], "")
            yield Unfinished(
                _ROLES[stage], context, int(signal) if _SIGNAL.fullmatch(signal) else None
            )


def _context_in(content: bytes) -> bytes | None:
    """None if it is damaged. A journal is in the memory of a process that may have gone wrong."""
    end = int.from_bytes(content[2:FIRST_PACKET_AT], "little") + FRAME_BYTES
    if end > len(content) or not packets_fit(content, FIRST_PACKET_AT, end - 2):
        return None
    if Version1().check(memoryview(content), 0, end) is None:  # every version has its checksum
        return None
    return with_answers(content[:end], content[end:])


def _failed_write(directory: Path, stderr: Path) -> str | None:
    if not (directory / "intact").exists():
        codes = (int(path.suffix[1:]) for path in directory.glob("failed.*"))
        cause: str | None = os.strerror(next(codes, errno.EIO))
    else:
        cause = _last_resort(stderr)
    return cause and f"{UNWRITTEN} to {directory}: {cause}"


def _last_resort(stderr: Path) -> str | None:
    """A process that may not touch the folder at all can only say so on its stderr."""
    if stderr.exists():
        with stderr.open("rb") as file:
            for line in iter(lambda: file.readline(1 << 16), b""):
                if _LAST_RESORT in line:
                    return line.partition(_LAST_RESORT)[2].decode(errors="replace").strip()
    return None
