"""Asks MSBuild about a project, and has it build one. spmi itself reads no project file."""

import collections
import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.dotnet.installation import Sdk
from spmi.dotnet.releases import series_of
from spmi.support.errors import InputError, SpmiError
from spmi.support.processes import run_tool

_TARGETS = Path(__file__).with_name("spmi.targets")
_HOOKS = ("CustomAfterMicrosoftCommonTargets", "CustomAfterMicrosoftCommonCrossTargetingTargets")
_PROPERTIES = "TargetPath,UsingMicrosoftNETSdkWeb,IsTestProject,IsTestingPlatformApplication"
_PROPERTIES += ",GenerateProgramFile"
# No property or item lists the imports, so they are read from the log.
_LOG_IMPORTS = {"MSBUILDLOGIMPORTS": "1", "DOTNET_CLI_UI_LANGUAGE": "en"}
_UNEXPANDED_WILDCARDS = {"MsBuildSkipEagerWildCardEvaluationRegexes": "[*?]"}
_SIGN_OF_A_TEST = re.compile(
    r"is-test true|package (Microsoft\.NET\.Test\.Sdk|MSTest|NUnit|TUnit|xunit)", re.IGNORECASE
)
_IMPORT = re.compile(r'Importing project "(.+?)" into project "')


@attrs.frozen
class TargetFramework:
    name: str  # as the project has it, such as net8.0-windows
    series: str | None  # None for .NET Framework and .NET Standard
    platform: str
    is_listed: bool  # in TargetFrameworks, so that a build must name it


class Description(NamedTuple):
    """The paths are of the project and of all that it refers to."""

    frameworks: Sequence[TargetFramework]
    projects: Sequence[Path]
    imports: Sequence[Path]
    inputs: Sequence[Path]
    other_files: Sequence[Path]  # None items, among which may be the output of an earlier build
    output_folders: Sequence[Path]  # the intermediate ones too
    other_outputs: Sequence[Path]
    assemblies: Sequence[str]  # their file names
    is_program: bool
    has_floating_versions: bool  # of packages, so that the next restore may choose others


class SolutionMember(NamedTuple):
    project: Path
    references: list[Path]
    facts: list[str]

    @property
    def is_test(self) -> bool:
        """Its packages say so only once they are restored."""
        return any(map(_SIGN_OF_A_TEST.match, self.facts))


class Built(NamedTuple):
    assembly: Path
    is_web: bool
    needs_test_runner: bool  # its Main is empty


def escaped(text: object) -> str:
    """For the value of a property."""
    return re.sub(r"""[%$@';,?*"]""", lambda match: f"%{ord(match[0]):02X}", str(text))


def hooks() -> dict[str, str]:
    """The properties that add spmi.targets to a project."""
    return dict.fromkeys(_HOOKS, escaped(_TARGETS))


def describe(
    sdk: Sdk, project: Path, environment: Mapping[str, str], directory: Path
) -> Description:
    """This writes nothing beside the project."""
    with tempfile.TemporaryDirectory(prefix="spmi-") as scratch:
        log = Path(scratch, "log")
        logger = f'-fileLoggerParameters:LogFile="{log}";Verbosity=detailed;Encoding=UTF-8'
        flags = ["-target:SpmiDescribe", logger]
        lines = _notes(sdk, project, flags, {**environment, **_LOG_IMPORTS}, directory)
        imported = _IMPORT.findall(log.read_text(encoding="utf-8-sig"))
    imports = [Path(os.path.normpath(text)) for text in imported]
    found = collections.defaultdict(list)
    for line in dict.fromkeys(lines):
        kind, _, text = line.partition(" ")
        found[kind].append(text)
    return Description(
        frameworks=[_framework(text, found["listed"]) for text in found["framework"]],
        projects=[Path(text) for text in found["project"]],
        imports=[path for path in dict.fromkeys(imports) if path != _TARGETS],
        inputs=[Path(text) for text in found["input"]],
        other_files=[Path(text) for text in found["other-file"]],
        output_folders=[Path(text) for text in found["output-folder"]],
        other_outputs=[Path(text) for text in found["other-output"]],
        assemblies=found["assembly"],
        is_program=any(text.lower().endswith("exe") for text in found["output-type"]),
        has_floating_versions=any("*" in text for text in found["version"]),
    )


def input_patterns(
    sdk: Sdk, project: Path, environment: Mapping[str, str], directory: Path
) -> list[Path]:
    """The inputs, with their wildcards as written. So a pattern that matches nothing is there."""
    environment = {**environment, **_UNEXPANDED_WILDCARDS}
    lines = _notes(sdk, project, ["-target:SpmiDescribe"], environment, directory)
    return [Path(line.removeprefix("pattern ")) for line in lines if line.startswith("pattern ")]


def survey(sdk: Sdk, solution: Path, environment: Mapping[str, str]) -> list[SolutionMember]:
    members: list[SolutionMember] = []
    for line in _notes(sdk, solution, ["-target:SpmiSurvey"], environment, solution.parent):
        kind, _, text = line.partition(" ")
        if kind == "project":
            members.append(SolutionMember(Path(text), [], []))
        elif kind == "reference":
            members[-1].references.append(Path(text))
        else:
            members[-1].facts.append(line)
    return members


def _notes(
    sdk: Sdk, project: Path, flags: Sequence[str], environment: Mapping[str, str], directory: Path
) -> list[str]:
    """The lines that a target of spmi's writes."""
    with tempfile.TemporaryDirectory(prefix="spmi-") as scratch:
        notes = Path(scratch, "notes")
        notes.touch()
        properties = {**hooks(), "SpmiNotes": escaped(notes), "Configuration": "Release"}
        # What an earlier restore left there may be stale.
        properties |= {f"ImportProjectExtension{kind}": "false" for kind in ("Props", "Targets")}
        arguments = ["msbuild", str(project), *flags, "-noAutoResponse", "-maxCpuCount:1"]
        arguments += [f"-p:{name}={text}" for name, text in properties.items()]
        _run(sdk, arguments, f"read {project.name}", environment, directory)
        return notes.read_text(encoding="utf-8-sig").splitlines()


def _framework(text: str, listed: Sequence[str]) -> TargetFramework:
    name, family, version, platform = text.split(",")
    series = series_of(version.removeprefix("v")) if family == ".NETCoreApp" else None
    return TargetFramework(name, series, platform, name in listed)


def build(
    sdk: Sdk,
    project: Path,
    environment: Mapping[str, str],
    directory: Path,
    framework: TargetFramework,
) -> Built:
    """In Release."""
    arguments = ["build", str(project), "--configuration", "Release", "--disable-build-servers"]
    arguments += ["-target:Build", f"-getProperty:{_PROPERTIES}"]
    if framework.is_listed:
        arguments += ["--framework", framework.name, f"-p:SpmiFramework={escaped(framework.name)}"]
        arguments.append(f"-p:SpmiProject={escaped(project.name)}")
    printed = _run(sdk, arguments, f"build {project.name}", environment, directory)
    properties = _properties(printed)
    assembly = Path(properties.get("TargetPath", ""))
    if not assembly.is_file():
        raise InputError(
            f"the build of {project.name} made no assembly",
            "Build it yourself, and name the assembly instead.",
        )
    flags = {name: value.lower() for name, value in properties.items()}
    has_own_main = (
        flags["IsTestingPlatformApplication"] == "true" or flags["GenerateProgramFile"] == "false"
    )
    return Built(
        assembly=assembly,
        is_web=flags["UsingMicrosoftNETSdkWeb"] == "true",
        needs_test_runner=flags["IsTestProject"] == "true" and not has_own_main,
    )


def _run(
    sdk: Sdk,
    arguments: Sequence[str],
    purpose: str,
    environment: Mapping[str, str],
    directory: Path,
) -> str:
    command = [str(sdk.runtime.host), *arguments]
    hint = "Check that `dotnet build -c Release` builds it."
    try:
        return run_tool(command, purpose, environment=environment, directory=directory).stdout
    except SpmiError as error:
        headline, *lines = error.message.splitlines()
        errors = [line for line in lines if ": error " in line]  # warnings would bury them
        raise SpmiError("\n".join([headline, *(errors or lines)]), hint) from None


def _properties(printed: str) -> dict[str, str]:
    """They come last, after anything that the build itself printed."""
    try:
        return dict(json.loads(printed[printed.rindex('{\n  "Properties"') :])["Properties"])
    except ValueError:
        return {}
