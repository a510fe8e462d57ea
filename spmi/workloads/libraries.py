"""What a project or a solution builds, and a driver: one C# file that is run against that."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.dotnet.builds import ProjectCopy
from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.images import is_managed
from spmi.dotnet.source_copy import PROJECT_FILES, SOLUTION_FILES, is_solution, mapped_path
from spmi.support.console import some
from spmi.support.errors import InputError, SpmiError
from spmi.workloads.payload import Payload
from spmi.workloads.source import Stage

_DEEPEST = 4  # levels of folders in which a project is looked for
_NO_SOURCES = ("bin", "obj", "node_modules", "artifacts")
_DRIVER = "SpmiDriver"
_NAMESPACES = ("", ".Collections.Generic", ".IO", ".Linq", ".Threading", ".Threading.Tasks")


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


def with_driver(payload: Payload, file: Path, stage: Stage) -> Payload:
    assert payload.project is not None
    built = built_assemblies(
        stage.builds.projects(payload.project, payload.directory), stage.series
    )
    folder = stage.builds.new_folder()  # a report reads the assemblies, after the stage has gone
    for output in dict.fromkeys(assembly.parent for assembly in reversed(built.all.values())):
        shutil.copytree(output, folder / "bin", dirs_exist_ok=True)
    _compile(file, list(built.all), folder, stage)
    command = ["dotnet", str(folder / "bin" / f"{_DRIVER}.dll"), *payload.command]
    return attrs.evolve(
        payload, command=command, project=None, driver_file=None, built=[folder / "bin"]
    )


def _compile(file: Path, references: Sequence[str], folder: Path, stage: Stage) -> None:
    """It has the implicit usings of a new project."""
    sdk = stage.engine.sdk()
    copy_references(sdk, folder)
    (folder / "source").mkdir()
    shutil.copyfile(file, folder / "source" / file.name)
    usings = "".join(f"global using global::System{name};\n" for name in _NAMESPACES)
    (folder / "Usings.cs").write_text(usings, encoding="utf-8")
    flags = [f'-r:"bin/{name}"' for name in references if not (folder / "ref" / name).exists()]
    flags += ["-debug:embedded", "-embed", f"-pathmap:{mapped_path(folder / 'source')}=."]
    try:
        compile_program(
            sdk, folder, f"bin/{_DRIVER}.dll", ["-recurse:source/*", "Usings.cs", *flags]
        )
    except SpmiError as error:
        lines = [line for line in error.message.splitlines()[1:] if "error" in line]
        problem = "\n".join([f"cannot compile {file.name}:", *lines]).replace("source/", "")
        raise InputError(problem, "A driver can use only what is public on both sides.") from None
