"""A plan: all that any machine needs to run its share of a collection, in one folder.

plan.json
files/BUNDLE/...    the payloads' files
jit/...             the JIT to record with, if it is not the runtime's own
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi import __version__, records
from spmi.collect.payloads import Payload
from spmi.errors import DamagedError, InputError
from spmi.files import sha256_of
from spmi.mch.collection import default_name
from spmi.mch.framing import EngineName
from spmi.mch.manifest import CollectionType, Part

FORMAT_VERSION = 1
FILE = "plan.json"


@attrs.frozen(kw_only=True)
class PlannedPayload:
    name: str
    command: Sequence[str]
    bundle: str
    env: Mapping[str, str]
    timeout: float | None
    resumes: bool
    seconds: float | None  # expected


@attrs.frozen(kw_only=True)
class Plan:
    spmi_version: str = __version__
    name: str
    os: str
    arch: str
    config: str
    engine: EngineName
    jit_ee_version: str | None
    runtime: str | None
    jit: str | None
    jit_sha256: str | None
    collection_type: CollectionType
    jit_options: Mapping[str, str]
    max_failed_percent: float | None
    max_dropped_percent: float
    payload_sources: Sequence[str]
    payloads: Sequence[PlannedPayload]
    partitions: Sequence[Sequence[int]]
    executables: Sequence[str] = ()  # some carriers lose the permission

    @property
    def id(self) -> str:
        """The same for any two plans whose partitions do the same work."""
        payloads = [attrs.evolve(payload, seconds=None) for payload in self.payloads]
        facts = attrs.asdict(attrs.evolve(self, payloads=payloads, payload_sources=()))
        return _content_id(facts)

    def members(self, index: int) -> list[PlannedPayload]:
        return [self.payloads[number] for number in self.partitions[index]]

    def part(self, index: int) -> Part:
        return Part(
            plan=self.id,
            index=index,
            count=len(self.partitions),
            max_dropped_percent=self.max_dropped_percent,
        )

    def seconds(self, index: int) -> float:
        return sum(payload.seconds or 0 for payload in self.members(index))

    def file_name(self, index: int | None = None) -> str:
        platform = (self.os, self.arch, self.config)
        return default_name(self.name, self.collection_type.name, index, platform)

    def to_json(self) -> str:
        return records.to_json(self, FORMAT_VERSION)


def read_plan(path: Path) -> tuple[Plan, Path]:
    """`path` is the file or its folder. Also returns the folder."""
    file = path / FILE if path.is_dir() else path
    hint = "Write it again with `spmi plan`."
    plan = records.from_json(Plan, records.read(file), FORMAT_VERSION, str(file), hint)
    placed = sorted(number for partition in plan.partitions for number in partition)
    if not placed or placed != list(range(len(plan.payloads))):
        raise DamagedError(f"{file} does not have every payload in exactly one partition", hint)
    names = [plan.jit or "", *plan.executables, *(payload.bundle for payload in plan.payloads)]
    if not all(map(_stays_inside, names)) or not all(payload.command for payload in plan.payloads):
        raise DamagedError(f"{file} has an empty command, or a path that leaves its folder", hint)
    return plan, file.absolute().parent


def bundle_id(files: Mapping[str, Path]) -> str:
    return _content_id({name: sha256_of(path) for name, path in files.items()})


def _content_id(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _stays_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


class Bundler:
    """Gathers payloads' files. Those with the same files share a bundle, named by its content."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[object, str] = {}
        self.executables: list[str] = []

    def add(self, payload: Payload, seconds: float | None, timeout: float | None) -> PlannedPayload:
        for name in payload.files:
            if not _stays_inside(name):
                raise InputError(
                    f"the payload {payload.name!r} needs {name}, which cannot travel to a worker",
                    "Keep its `files` below the payload file's folder.",
                )
        outside = {source: f"inputs/{number}" for number, source in enumerate(payload.inputs)}
        key = (payload.directory, tuple(payload.files), tuple(outside))
        if key not in self._names:
            self._names[key] = self._bundle(payload, outside)
        return PlannedPayload(
            name=payload.name,
            command=[_moved(word, outside) for word in payload.command],
            bundle=self._names[key],
            env=payload.env,
            timeout=timeout or payload.timeout,
            resumes=payload.resumes,
            seconds=seconds and round(seconds, 3),
        )

    def _bundle(self, payload: Payload, outside: Mapping[Path, str]) -> str:
        files: dict[str, Path] = {}
        for root in (payload.directory / name for name in payload.files):
            below = (
                Path(top, name)
                for top, _, names in os.walk(root, followlinks=True)
                for name in names
            )
            files |= {
                p.relative_to(payload.directory).as_posix(): p
                for p in (root, *below)
                if p.is_file()
            }
        for source, name in outside.items():
            files |= {
                f"{name}/{p.name}": p
                for p in source.iterdir()
                if p.suffix.lower() in (".dll", ".exe")
            }
        bundle = bundle_id(files)
        target = self._folder / "files" / bundle
        if not target.exists():
            target.mkdir(parents=True)
            for name, path in files.items():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target / name)
                if path.suffix not in (".dll", ".so") and path.stat().st_mode & 0o100:
                    self.executables.append(f"{bundle}/{name}")
        return bundle


def _moved(word: str, outside: Mapping[Path, str]) -> str:
    path = Path(word)
    if path in outside:
        return outside[path]
    return f"{outside[path.parent]}/{path.name}" if path.parent in outside else word
