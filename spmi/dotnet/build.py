"""Builds a user's project with `dotnet build`, in Release and in its own folder."""

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from spmi.dotnet.installation import Sdk
from spmi.support.console import log
from spmi.support.errors import InputError, SpmiError
from spmi.support.files import locked
from spmi.support.locations import Cache
from spmi.support.processes import run_tool

PROJECT_FILES = ("*.csproj", "*.fsproj", "*.vbproj")
_PROPERTIES = "TargetPath,TargetFrameworks,UsingMicrosoftNETSdkWeb"


class Built(NamedTuple):
    assembly: Path
    is_web: bool


def build_lock(cache: Cache, project: Path) -> contextlib.AbstractContextManager[None]:
    """Two builds of one project would write to the same obj folder."""
    digest = hashlib.sha256(os.fsencode(project.resolve())).hexdigest()[:16]
    return locked(cache.root / "work" / f"{project.stem}-{digest}")


def build_project(
    sdk: Sdk,
    project: Path,
    environment: Mapping[str, str],
    directory: Path,
    framework: str | None = None,
) -> Built:
    """Of several target frameworks, it takes the SDK's own unless `framework` names one."""
    log.info("Building %s", project)
    command: list[str | Path] = [sdk.runtime.host, "build", project, "--configuration", "Release"]
    command += ["--framework", framework] if framework else []
    command += ["--disable-build-servers", "-target:Build", f"-getProperty:{_PROPERTIES}"]
    try:
        printed = run_tool(
            command, f"build {project.name}", environment=environment, directory=directory
        )
    except SpmiError as error:
        if "compatible .NET SDK was not found" in error.message:
            error.hint = _sdk_hint(sdk, project)
        headline, *lines = error.message.splitlines()
        if errors := [line for line in lines if ": error " in line]:  # warnings would bury them
            raise SpmiError("\n".join([headline, *errors]), error.hint) from None
        raise
    properties = _properties(printed.stdout)
    assembly = Path(properties.get("TargetPath", ""))
    if assembly.is_file():
        return Built(assembly, properties.get("UsingMicrosoftNETSdkWeb") == "true")
    if properties.get("TargetFrameworks") and not framework:
        return build_project(sdk, project, environment, directory, f"net{sdk.runtime.series}")
    raise InputError(
        f"the build of {project.name} made no assembly",
        "Build it yourself, and name the assembly instead.",
    )


def _properties(printed: str) -> dict[str, str]:
    """They come last, after anything that the build itself printed."""
    try:
        return dict(json.loads(printed[printed.rindex('{\n  "Properties"') :])["Properties"])
    except ValueError:
        return {}


def _sdk_hint(sdk: Sdk, project: Path) -> str:
    name = f"global.net{sdk.version.partition('.')[0]}.json"
    for folder in project.parents:
        if (folder / name).is_file():
            return f"For the SDK {sdk.version}, copy {folder / name} over global.json."
    return f"Install the SDK that global.json asks for, or let it accept {sdk.version}."
