"""A payload that is a project. It is built first, and then runs as a command."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.dotnet.build import PROJECT_FILES, build_lock, build_project
from spmi.dotnet.installation import Runtime, Sdk
from spmi.dotnet.projects import (
    pinned_sdk_series,
    series_of_framework,
    target_frameworks,
    target_series,
)
from spmi.dotnet.releases import RELEASES
from spmi.dotnet.settings import without_strays
from spmi.mch.manifest import COMMAND_SOURCE
from spmi.support.console import some
from spmi.support.errors import InputError
from spmi.workloads.command import with_named_files
from spmi.workloads.payload import Payload
from spmi.workloads.source import Listed, Stage

_WEB_CONTENT = ("appsettings*.json", "wwwroot")


def typed_project(path: Path, arguments: Sequence[str], directory: Path) -> Listed:
    project = find_project(directory / path)
    payload = Payload(name=project.stem, command=arguments, directory=directory, project=project)
    return Listed(name=project.stem, labels=[COMMAND_SOURCE], members=[payload])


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
    project = payload.project
    if project is None:
        return payload
    sdk = _sdk_for(project, stage).runnable()
    environment = sdk.runtime.environment(without_strays(os.environ)[0])
    framework = _framework(project, stage)
    with build_lock(stage.cache, project):
        assembly, is_web = build_project(sdk, project, environment, project.parent, framework)
    if not assembly.with_suffix(".runtimeconfig.json").is_file():
        raise InputError(
            f"{project.name} builds a library, which cannot run",
            "Name the program that uses it, or pass -collection_type pmi -assemblies.",
        )
    command = ["dotnet", _path_from(payload.directory, assembly), *payload.command]
    payload = attrs.evolve(payload, command=command, project=None)
    if is_web:
        payload = _with_web_content(payload, project.parent, assembly.parent)
    return with_named_files(payload)


def _sdk_for(project: Path, stage: Stage) -> Sdk:
    """The user's own if that will do. A newer one that is fetched would need NuGet's packages."""
    finder = stage.engine.finder
    pinned = pinned_sdk_series(project.parent)
    series = pinned or next(iter(target_series(project)), None)
    if series not in RELEASES:
        return stage.engine.sdk()
    own = finder.own_sdk(series)
    if own and not pinned:
        return own
    if finder.can_provide(series):
        return finder.sdk(own.runtime if own else None, series)
    return own or stage.engine.sdk()


def _framework(project: Path, stage: Stage) -> str | None:
    """Of several, the newest that the runtime can run."""
    frameworks = target_frameworks(project)
    if len(frameworks) < 2 or not isinstance(stage.runtime, Runtime):
        return None
    for series in target_series(project):
        if float(series) <= float(stage.runtime.series):
            # A name with no platform, such as -windows, is the shortest.
            return min(
                (name for name in frameworks if series_of_framework(name) == series), key=len
            )
    return None


def _path_from(folder: Path, path: Path) -> str:
    """On Windows, no relative path leads to another drive."""
    return os.path.relpath(path, folder) if folder.absolute().drive == path.drive else str(path)


def _with_web_content(payload: Payload, content: Path, output: Path) -> Payload:
    """As under `dotnet run`, its settings and static files are those beside the project."""
    root = {"ASPNETCORE_CONTENTROOT": _path_from(output, content)}  # from the assembly
    found = (path for pattern in _WEB_CONTENT for path in content.glob(pattern))
    files = [_path_from(payload.directory, path) for path in found]
    return attrs.evolve(payload, env=root | dict(payload.env), files=[*payload.files, *files])
