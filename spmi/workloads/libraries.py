"""What a project or a solution builds."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from spmi.dotnet.builds import ProjectCopy
from spmi.dotnet.images import is_managed
from spmi.dotnet.source_copy import PROJECT_FILES, SOLUTION_FILES, is_solution
from spmi.support.console import some
from spmi.support.errors import InputError

_DEEPEST = 4  # levels of folders in which a project is looked for
_NO_SOURCES = ("bin", "obj", "node_modules", "artifacts")


class BuiltAssemblies(NamedTuple):
    """By their file names."""

    own: dict[str, Path]  # those of the projects
    all: dict[str, Path]  # with those of packages


def find_buildable(path: Path) -> Path:
    """In a folder, the nearest project counts, and a solution comes before it."""
    if not path.exists():
        raise InputError(f"there is no project at {path}", "Check the path.")
    if is_solution(path):
        return path.absolute()
    found = buildables_in(path)
    if len(found) == 1:
        return found[0].absolute()
    if found:
        names = some(each.relative_to(path).as_posix() for each in found)
        raise InputError(f"{path} has {names}", "Name one of them with -project.")
    raise InputError(
        f"{path} has no project and no solution",
        "Name one with -project, or name a command to run after --.",
    )


def buildables_in(path: Path) -> list[Path]:
    """Those of the first level that has any."""
    level = [path]
    for _ in range(_DEEPEST + 1):
        for patterns in (SOLUTION_FILES, PROJECT_FILES):
            if found := [
                each for each in level if each.is_file() and any(map(each.match, patterns))
            ]:
                return found
        folders = (each for each in level if each.is_dir() and (each == path or _has_sources(each)))
        level = sorted(entry for folder in folders for entry in folder.iterdir())
    return []


def _has_sources(folder: Path) -> bool:
    return not (folder.name.startswith(".") or folder.name in _NO_SOURCES or folder.is_symlink())


def built_assemblies(projects: Sequence[ProjectCopy], series: str | None) -> BuiltAssemblies:
    """Each project is built for the newest .NET that runs on `series`."""
    found = BuiltAssemblies({}, {})
    for project in projects:
        framework = project.framework_for(series)
        built = project.build(framework, project.sdks.for_target(framework.series))
        for file in (built.assembly, *sorted(built.assembly.parent.glob("*.dll"))):
            if file.name not in found.all and is_managed(file):
                found.all[file.name] = file
        found.own.update({name: found.all[name] for name in project.assemblies & found.all.keys()})
    return found
