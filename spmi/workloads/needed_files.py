"""What a program needs of its folder. The rest may be anything, such as settings with secrets."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from spmi.dotnet.frameworks import UNREADABLE, read_json
from spmi.workloads.programs import Program

LIBRARIES = (".dll", ".so", ".exe")
# What a build puts beside an assembly, under its name. The first two are its apphost.
_COMPANIONS = ["", ".exe", ".runtimeconfig.json", ".deps.json"]
_COMPANIONS += [".staticwebassets.endpoints.json", ".staticwebassets.runtime.json"]


def needed_files(program: Program) -> list[Path]:
    """Files and folders. It follows each assembly's deps.json, and the libraries that it names."""
    folder = program.path.parent
    libraries = {file for file in folder.iterdir() if file.suffix in LIBRARIES}
    needed: set[Path] = set()
    found = {program.path, program.assembly}
    while found := {file for file in found - needed if os.path.isfile(file)}:
        needed |= found
        more = {each for file in found if file.suffix == ".dll" for each in _belonging_to(file)}
        found = more | _named_by(found & libraries, libraries - needed - more)
    return sorted(needed | {path for path in [folder / "runtimes"] if path.is_dir()})


def _belonging_to(assembly: Path) -> Iterator[Path]:
    folder = assembly.parent
    yield from (folder / f"{assembly.stem}{suffix}" for suffix in _COMPANIONS)
    yield from (folder / name for name in _assets(assembly.with_suffix(".deps.json")))
    yield from folder.glob(f"*/{glob.escape(assembly.stem)}.resources.dll")


def _assets(dependencies: Path) -> list[str]:
    """It gives their paths in a package, and a build puts them beside the program."""
    try:
        targets = read_json(dependencies)["targets"]
        return [
            PurePosixPath(path).name
            for target in targets.values()
            for library in target.values()
            for path in (*library.get("runtime", ()), *library.get("native", ()))
        ]
    except UNREADABLE:
        return []  # .NET's host says best what is wrong with it


def _named_by(files: Iterable[Path], libraries: set[Path]) -> set[Path]:
    """In a reference, a native import or a string. A program need have no deps.json."""
    named: set[Path] = set()
    for file in files if libraries else ():
        content = file.read_bytes().lower()
        named |= {each for each in libraries - named if _is_named_in(content, each)}
    return named


def _is_named_in(content: bytes, library: Path) -> bool:
    name = library.name.lower().removeprefix("lib" if library.suffix == ".so" else "")
    stem = name.rpartition(".")[0]
    spellings = (os.fsencode(f"{stem}\0"), os.fsencode(f"{name}\0"), _as_literal(stem))
    return any(spelling in content for spelling in spellings)


def has_literal(assemblies: Iterable[Path], text: str) -> bool:
    return any(_as_literal(text) in assembly.read_bytes() for assembly in assemblies)


def _as_literal(text: str) -> bytes:
    return text.encode("utf-16-le", errors="replace")
