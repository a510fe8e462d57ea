"""A payload that is a project. It is built first, and then runs as a command."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.dotnet.builds import ProjectCopy
from spmi.dotnet.msbuild import Built
from spmi.dotnet.source_copy import PROJECT_FILES
from spmi.mch.manifest import COMMAND_SOURCE
from spmi.support.console import command_line, some
from spmi.support.errors import InputError
from spmi.support.receipts import files_below
from spmi.workloads.command import with_named_files
from spmi.workloads.driver_file import with_driver
from spmi.workloads.libraries import find_buildable
from spmi.workloads.payload import Payload
from spmi.workloads.source import Listed, Stage

_WEB_SETTINGS = "appsettings.json"


def typed_project(
    path: Path, arguments: Sequence[str], directory: Path, driver_file: Path | None = None
) -> Listed:
    project = (find_buildable if driver_file else find_project)(directory / path)
    payload = Payload(
        name=(driver_file or project).stem,
        command=arguments,
        directory=directory,
        project=project,
        driver_file=driver_file,
    )
    return Listed(name=payload.name, labels=[COMMAND_SOURCE], members=[payload])


def find_project(path: Path) -> Path:
    """`path` is a project file or its folder."""
    if not path.exists():
        raise InputError(f"there is no project at {path}", "Check the path.")
    candidates = sorted(path.iterdir()) if path.is_dir() else [path]
    found = [file for file in candidates if any(map(file.match, PROJECT_FILES))]
    if len(found) == 1:
        return found[0].absolute()
    if found:
        raise InputError(f"{path} has {some(file.name for file in found)}", "Name one of them.")
    raise InputError(
        f"{path} is neither a project file nor the folder of one",
        "Name the .csproj, .fsproj or .vbproj of the program to run.",
    )


def built(payload: Payload, stage: Stage) -> Payload:
    if payload.project is None:
        return payload
    if payload.driver_file:
        return with_named_files(with_driver(payload, payload.driver_file, stage))
    project = stage.builds.project(payload.project, payload.directory)
    framework = project.framework_for(stage.series)
    result = project.build(framework, project.sdks.for_target(framework.series))
    _check_runs(result, payload.project)
    command = ["dotnet", str(result.assembly), *payload.command]
    output = result.assembly.parent
    payload = attrs.evolve(
        payload, command=command, project=None, built=[output], unlisted=[str(output)]
    )
    if result.is_web:
        payload = _with_web_content(payload, project, result.assembly)
    return with_named_files(payload)


def _check_runs(result: Built, project: Path) -> None:
    if result.needs_test_runner:
        tests = command_line("dotnet", "test", project, "-c", "Release", "--no-build")
        raise InputError(
            f"{project.name} is a test project, which runs no test when it is started",
            f"Build it in Release, and name this command in place of -project: -- {tests}",
        )
    if not result.assembly.with_suffix(".runtimeconfig.json").is_file():
        raise InputError(
            f"{project.name} builds a library, which cannot run",
            "Name the program that uses it. `spmi compare` can compile a library whole.",
        )


def _with_web_content(payload: Payload, project: ProjectCopy, assembly: Path) -> Payload:
    """As under `dotnet run`, its settings and static files are those beside the project."""
    content, output = project.copy.parent, assembly.parent
    root = {"ASPNETCORE_CONTENTROOT": os.path.relpath(content, output)}  # from the assembly
    # The web SDK copies every settings file to the output, and those can hold secrets.
    own_files = (f"{assembly.stem}.", _WEB_SETTINGS)
    needed = [
        file
        for file in files_below(output)
        if file.suffix not in (".json", ".config") or file.name.startswith(own_files)
    ]
    listed = ((payload.directory / name).resolve() for name in payload.files)
    folder = project.path.parent.resolve()
    needed += [content / path.relative_to(folder) for path in listed if folder in path.parents]
    needed += [*content.glob(_WEB_SETTINGS), *content.glob("wwwroot")]
    return attrs.evolve(payload, env=root | dict(payload.env), built=needed)
