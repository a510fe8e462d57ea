"""Payloads: the commands whose compilations are recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.errors import InputError
from spmi.userfiles import Section, read_toml

_KEYS = ("name", "command", "files", "env", "timeout", "weight")


@attrs.frozen(kw_only=True)
class Payload:
    name: str
    command: Sequence[str]
    directory: Path  # where it runs, and what its paths are relative to
    files: Sequence[str] = ()
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    timeout: float | None = None
    weight: float | None = None
    resumes: bool = False  # it is the pmi driver, which goes on past a method that crashes it
    inputs: Sequence[Path] = ()  # folders of assemblies elsewhere, which its command names
    # For a BenchmarkDotNet host, which runs in this and hands the shim to its children alone.
    host_environment: Mapping[str, str] | None = attrs.field(default=None, repr=False)


@attrs.frozen
class PayloadFile:
    description: str
    payloads: Sequence[Payload]


def read_payload_file(path: Path) -> PayloadFile:
    file = read_toml(path, ["description", "payload"])
    payloads = [
        _payload(entry, path.absolute().parent) for entry in file.sections("payload", _KEYS)
    ]
    if not payloads:
        file.fail("it lists no payload", "Add a [[payload]] with a `name` and a `command`.")
    return PayloadFile(file.text("description", ""), payloads)


def _payload(entry: Section, directory: Path) -> Payload:
    name, command = entry.text("name"), entry.texts("command")
    if not name.strip():
        entry.fail("`name` is empty")
    if not command or not command[0]:
        entry.fail("`command` is missing", 'Write it like command = ["dotnet", "app.dll"].')
    return Payload(
        name=name,
        command=command,
        directory=directory,
        files=entry.texts("files"),
        env=entry.variables("env"),
        timeout=entry.seconds("timeout"),
        weight=entry.seconds("weight"),
    )


def command_payload(command: Sequence[str]) -> Payload:
    """Named after its program: `app` for `dotnet app.dll`."""
    program = next((word for word in command[:3] if word.lower().endswith(".dll")), command[0])
    path = Path(program)
    files = []
    if not path.is_absolute() and ".." not in path.parts and path.is_file():
        beside = (
            p
            for p in path.parent.iterdir()
            if p == path
            or p.suffix in (".dll", ".so")
            or p.name.endswith((".deps.json", ".runtimeconfig.json"))
        )
        files = sorted(file.as_posix() for file in beside)
    return Payload(name=path.stem or "command", command=command, directory=Path.cwd(), files=files)


def check_payloads(payloads: Sequence[Payload]) -> None:
    for name, times in Counter(payload.name for payload in payloads).items():
        if times > 1:
            raise InputError(f"{times} payloads are called {name!r}", "Give each its own name.")
    for payload in payloads:
        if payload.command[0].lower().endswith(".dll"):
            raise InputError(
                f"the payload {payload.name!r} starts with an assembly, which cannot run by itself",
                "Put `dotnet` in front of it.",
            )
        for file in payload.files:
            if not (payload.directory / file).exists():
                raise InputError(
                    f"the payload {payload.name!r} needs {payload.directory / file}, "
                    "which is missing",
                    "Build it first. Paths are relative to the payload file.",
                )
