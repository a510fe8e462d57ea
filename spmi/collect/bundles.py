"""Bundles: the files of a plan's payloads. Those with the same files share one."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect.plan import Plan, PlannedPayload, content_id
from spmi.dotnet.settings import setting_name
from spmi.support.errors import InputError
from spmi.support.files import is_temporary, sha256_of, stays_inside
from spmi.support.quotes import without_quotes
from spmi.support.receipts import FOLDER, Receipts
from spmi.workloads.needed_files import has_literal, needed_files
from spmi.workloads.payload import Case, Payload
from spmi.workloads.programs import Program, find_program

_PLANNERS = ("plan", "helix generate")


def bundle_id(files: Mapping[str, Path]) -> str:
    return content_id({name: sha256_of(path) for name, path in files.items()})


@attrs.define
class Bundler:
    """Fills files/ in a plan's folder. A bundle is named by its content."""

    folder: Path
    carries_every_program: bool = False  # even one at an absolute path, which workers may share
    executables: list[str] = attrs.Factory(list)
    carried: dict[Path, str] = attrs.Factory(dict)  # each file, and its name in a bundle
    passed_over: set[Path] = attrs.Factory(set)  # what one payload might read, and does not get
    withheld_variables: set[str] = attrs.Factory(set)
    _names: dict[object, str] = attrs.Factory(dict)
    _literals: dict[tuple[str, str], bool] = attrs.Factory(dict)

    def add(self, payload: Payload, seconds: float | None, timeout: float | None) -> PlannedPayload:
        payload = _with_needed_files(payload)
        outside = {source: f"inputs/{number}" for number, source in enumerate(payload.inputs)}
        command = [_moved(word, outside) for word in payload.command]
        program = self._distant_program(payload)
        if program:
            command[program.position] = _travelling_name(
                program.path, _program_root(payload, program)
            )
        if Path(command[0]).stem == "corerun":
            command[0] = "dotnet"  # which is each machine's own host
        _check_files(attrs.evolve(payload, command=command))
        if payload.service.load:
            _check_files(attrs.evolve(payload, command=payload.service.load))
        key = (payload.directory, tuple(payload.files), tuple(outside), program)
        if key not in self._names:
            self._names[key] = self._bundle(payload, outside, program)
        bundle = self._names[key]
        return PlannedPayload(
            name=payload.name,
            command=command,
            bundle=bundle,
            env=payload.env,
            timeout=timeout or payload.timeout,
            seconds=seconds and round(seconds, 3),
            driver=payload.driver,
            cases=[self._without_read_values(case, bundle) for case in payload.cases],
            problem=payload.problem and without_quotes(payload.problem),
            exit_codes=payload.exit_codes,
            service=payload.service if payload.service.is_given else None,
        )

    def _without_read_values(self, case: Case, bundle: str) -> Case:
        """A host can pass on what it read, as from the user's environment or from a file."""
        env = {}
        for name, value in case.env.items():
            is_a_knob = setting_name(name) != name and re.fullmatch(r"[0-9A-Fa-f]{1,16}", value)
            if is_a_knob or self._has_literal(bundle, value):
                env[name] = value
            else:
                self.withheld_variables.add(name)
        return attrs.evolve(case, env=env)

    def _has_literal(self, bundle: str, text: str) -> bool:
        if (bundle, text) not in self._literals:
            assemblies = (self.folder / "files" / bundle).rglob("*.dll")
            self._literals[bundle, text] = has_literal(assemblies, text)
        return self._literals[bundle, text]

    def _distant_program(self, payload: Payload) -> Program | None:
        """One outside the payload's folder, which its `files` cannot name."""
        program = find_program(payload)
        if program is None or stays_inside(word := payload.command[program.position]):
            return None
        may_be_shared = Path(word).is_absolute() and not payload.built
        return program if self.carries_every_program or not may_be_shared else None

    def _bundle(
        self, payload: Payload, outside: Mapping[Path, str], program: Program | None
    ) -> str:
        files = {
            path.relative_to(payload.directory).as_posix(): path
            for name in payload.files
            for path in _files_at(payload.directory / name)
        }
        for source, name in outside.items():
            for path in source.glob("*"):
                if path.suffix.lower() in (".dll", ".exe"):
                    files[f"{name}/{path.name}"] = path
        if program:
            root = _program_root(payload, program)
            for entry in payload.built or needed_files(program):
                files |= {_travelling_name(path, root): path for path in _files_at(entry)}
        self.carried |= {path: name for name, path in files.items()}
        self.passed_over |= _left_out(payload, files.values())
        bundle = bundle_id(files)
        target = self.folder / "files" / bundle
        if not target.exists():
            target.mkdir(parents=True)
            for name, path in files.items():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target / name)
                if path.suffix not in (".dll", ".so") and path.stat().st_mode & 0o100:
                    self.executables.append(f"{bundle}/{name}")
        return bundle


def _program_root(payload: Payload, program: Program) -> Path:
    return Path(os.path.commonpath([program.path.parent, *payload.built]))


def _travelling_name(path: Path, root: Path) -> str:
    return f"program/{path.relative_to(root).as_posix()}"


def _programs(payload: Payload) -> Iterator[Program]:
    """Its own, and its load's."""
    for command in filter(None, [payload.command, payload.service.load]):
        if program := find_program(attrs.evolve(payload, command=command)):
            yield program


def _with_needed_files(payload: Payload) -> Payload:
    """For a program whose files nobody has listed."""
    unlisted = {payload.directory / name for name in payload.unlisted}
    needed = [
        path.relative_to(payload.directory).as_posix()
        for program in _programs(payload)
        if program.assembly in unlisted
        for path in needed_files(program)
    ]
    return attrs.evolve(payload, files=sorted({*payload.files, *needed}))


def _left_out(payload: Payload, files: Collection[Path]) -> set[Path]:
    """By name, as a web project has its settings both beside itself and beside its assembly."""
    near = {payload.directory / name for name in payload.unlisted}
    for program in _programs(payload):
        if program.assembly in files:
            near.update(program.path.parent.iterdir())
    taken = {part for file in files for part in file.parts}
    return {path for path in near if not (path.name in taken or is_temporary(Path(path.name)))}


def _files_at(root: Path) -> Iterator[Path]:
    """The plan itself may be in the making below `root`, and so may an earlier one."""
    if root.is_file():
        yield root
    for folder, subfolders, names in os.walk(root, followlinks=True):
        plans = [each.name for each in Receipts(Path(folder)) if each.writer in _PLANNERS]
        skipped = {FOLDER, *plans}
        subfolders[:] = [name for name in subfolders if name not in skipped]
        for path in (Path(folder, name) for name in names if name not in skipped):
            if path.is_file() and not is_temporary(path.relative_to(root)):
                yield path


def _check_files(payload: Payload) -> None:
    """A worker has only what the plan carries."""
    for name in payload.files:
        if not stays_inside(name):
            raise InputError(
                f"the payload {payload.name!r} needs {name}, which cannot travel to a worker",
                "Keep its `files` below the payload file's folder.",
            )
    for name in _local_files(payload):
        if not stays_inside(name):
            raise InputError(
                f"the payload {payload.name!r} names {name}, which cannot travel to a worker",
                "Start it from a folder that has all its files below it.",
            )
        if not any(Path(name).is_relative_to(listed) for listed in payload.files):
            raise InputError(
                f"the payload {payload.name!r} needs {name}, which is not among its `files`",
                f'A worker gets only those. Add "{name}", or a folder that holds it.',
            )


def _local_files(payload: Payload) -> Iterator[str]:
    """Those that its command names by a relative path, and what such a program cannot lack."""
    words = list(payload.command)
    if os.path.basename(words[0]) == words[0] and payload.driver == "command":
        del words[0]  # that comes from PATH
    program = find_program(payload)
    if program and not Path(word := payload.command[program.position]).is_absolute():
        assembly = Path(word).with_name(program.assembly.name)
        words += [assembly.as_posix(), assembly.with_suffix(".runtimeconfig.json").as_posix()]
    for word in words:
        if not Path(word).is_absolute() and os.path.isfile(payload.directory / word):
            yield word


def _moved(word: str, outside: Mapping[Path, str]) -> str:
    path = Path(word)
    if path in outside:
        return outside[path]
    if path.parent in outside:
        return f"{outside[path.parent]}/{path.name}"
    return word


def unpack(plan: Plan, bundle: str, folders: Sequence[Path], scratch: Path) -> None:
    """A copy, as the original may be shared or read-only. An empty bundle may not arrive."""
    (scratch / bundle).mkdir()
    files = {
        file.relative_to(source).as_posix(): file
        for source in (folder / "files" / bundle for folder in folders)
        for file in source.rglob("*")
        if file.is_file()
    }
    if bundle_id(files) != bundle:
        raise InputError(
            f"the plan's files/{bundle} is missing or has changed", "Copy the plan's whole folder."
        )
    for name, file in files.items():
        (scratch / bundle / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, scratch / bundle / name)
    for name in plan.executables:
        if name.startswith(f"{bundle}/"):
            (scratch / name).chmod(0o755)
