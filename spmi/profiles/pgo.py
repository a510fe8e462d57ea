"""Collecting PGO data from a workload, applying it, and making a .mibc from a trace."""

import re
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spmi.profiles.pgo_merge import merge
from spmi.profiles.pgo_text import MethodProfile, read_profile, write_profile
from spmi.profiles.running import Session
from spmi.sampling import nettrace
from spmi.support.console import command_line
from spmi.support.errors import InputError, SpmiError
from spmi.support.files import StagedFile, replace, scratch_directory
from spmi.support.processes import run_tool
from spmi.workloads.payload import Payload

_WRITING = {"TieredCompilation": "1", "TieredPGO": "1", "WritePGOData": "1"}
_PRINTING = {"JitDisasm": "*", "JitDisasmDiffable": "1", "JitDisasmSummary": "1"}
# Every call is counted, exactly, from the start. That is slow, and repeats byte for byte.
EXACT = {
    "TieredPGO_InstrumentOnlyHotCode": "0",
    "TC_CallCounting": "0",
    "JitScalableProfiling": "0",
}

# Level 4 has no event for the start of a compilation, and a .mibc then lacks every method.
_TRACING = {"EnableEventPipe": "1", "EventPipeConfig": f"{nettrace.RUNTIME}:0x1E000080018:5"}
_MIBC_EVENTS = {
    "method details": {72},
    "types": {15},
    "module loads": {152},
    "compilations (level 5)": {145, 159},
    "instrumentation data": {298},
}
_SUMMARY = re.compile(r"JIT compiled (.*) \[([^\[]*), IL size=\d+, code size=(\d+)")
_LISTING = "; Assembly listing for method "


def collect(session: Session, *, exact: bool, trace: Path | None) -> list[MethodProfile]:
    if trace and len(session.payloads) > 1:
        raise InputError("a trace is of one process", "Name one payload.")
    profiles = []
    for payload in session.payloads:
        folder = session.new_folder()
        data, events = folder / "data.jit", folder / "data.nettrace"
        settings = _WRITING | {"PGODataPath": str(data)}
        if trace:
            settings |= _TRACING | {"EventPipeOutputPath": str(events)}
        if exact:
            settings |= EXACT
        session.profile(payload, settings, folder)
        processes = len(list(folder.glob("*.process")))
        if processes > 1:
            raise SpmiError(
                f"{payload.name} started {processes} .NET processes, which overwrite one profile",
                "Make each process a payload, with no launcher such as `dotnet run`.",
            )
        methods = read_profile(data) if data.exists() else []
        if not methods:
            raise SpmiError(
                f"{payload.name} left no PGO data",
                "Only hot methods of a Release build are profiled. Run it longer, or pass --exact.",
            )
        profiles.append(methods)
        if trace:
            check_trace(events)
            with events.open("rb") as file, StagedFile(trace) as copy:
                shutil.copyfileobj(file, copy)
                copy.commit()
    return merge(profiles)


class _Compilation(NamedTuple):
    mode: str  # such as "FullOpts with Textual PGO"
    size: int
    code_hash: int


class AppliedProfile(NamedTuple):
    payload: str
    name: str
    changed: bool
    bytes_without: int
    bytes_with: int


def apply(
    session: Session, methods: Sequence[MethodProfile], *, tiered: bool
) -> Iterator[AppliedProfile]:
    """Runs each payload without the profile and with it, and yields the methods that used it."""
    # The runtime ignores a profile while its own PGO is on, and a compressed one always.
    settings = {"TieredCompilation": str(int(tiered)), "TieredPGO": "0"}
    for payload in session.payloads:
        copy = session.new_folder() / "data.jit"
        write_profile(copy, methods)
        without = _compilations(session, payload, settings)
        reading = {"ReadPGOData": "1", "PGODataPath": str(copy)}
        for name, after in _compilations(session, payload, settings | reading).items():
            before = without.get(name)
            if before and "PGO" in after.mode and after.mode != before.mode:
                changed = (after.size, after.code_hash) != (before.size, before.code_hash)
                yield AppliedProfile(payload.name, name, changed, before.size, after.size)


def _compilations(
    session: Session, payload: Payload, settings: dict[str, str]
) -> dict[str, _Compilation]:
    """Each method's last compilation."""
    output = session.new_folder() / "jit.txt"
    session.profile(payload, settings | _PRINTING | {"JitStdOutFile": str(output)}, output.parent)
    text = output.read_text(encoding="utf-8", errors="replace") if output.exists() else ""
    found = {}
    for listing in text.split(_LISTING)[1:]:
        instructions = tuple(line for line in listing.splitlines() if line.startswith(" " * 7))
        for name, mode, size in _SUMMARY.findall(listing):
            found[name] = _Compilation(mode, int(size), hash(instructions))
    return found


def check_trace(path: Path) -> None:
    ids = {event.kind[1] for event in nettrace.events(path) if event.kind[0] == nettrace.RUNTIME}
    if lacking := [name for name, wanted in _MIBC_EVENTS.items() if not wanted & ids]:
        hint = "Record it with `spmi pgo collect -trace FILE`."
        raise InputError(f"{path} has no events for {', '.join(lacking)}", hint)


def make_mibc(trace: Path, output: Path, tool: Sequence[str], references: Sequence[str]) -> None:
    check_trace(trace)
    with scratch_directory(output.absolute().parent) as folder:
        # A compressed .mibc stops working when it is renamed, and the tool writes beside its trace.
        made, copy = folder / output.name, folder / "trace.nettrace"
        shutil.copyfile(trace, copy)
        shown = command_line(*_create_mibc(tool, trace, output, references))
        run_tool(_create_mibc(tool, copy, made, references), "make the .mibc", shown=shown)
        if not _is_mibc(made):
            problem = f"{tool[-1]} did not write a valid {output.name}"
            raise SpmiError(problem, "Check that it is dotnet-pgo.")
        replace(made, output)


def _create_mibc(
    tool: Sequence[str], trace: Path, output: Path, references: Sequence[str]
) -> list[str]:
    command = [*tool, "create-mibc", "--trace", str(trace), "--output", str(output)]
    for reference in references:
        command += ["--reference", reference]
    return command


def _is_mibc(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.is_file() and path.read_bytes().startswith(b"MZ")
    with zipfile.ZipFile(path) as archive:
        entry = f"{path.name}.dll"
        return entry in archive.namelist() and archive.read(entry).startswith(b"MZ")
