"""A clean build agent, which runs the steps of one job."""

import importlib.util
import json
import os
import re
import shutil
import sysconfig
import time
import uuid
import venv
from dataclasses import dataclass, field
from pathlib import Path

from .definition import step_kind
from .expressions import PipelineError, evaluate, expand_macros
from .machine import files_in, run_process

SET_VARIABLE = re.compile(r"##vso\[task\.setvariable ([^\]]*)\](.*)")
INSTALLED_BY_TASKS = re.compile(r"python.*|pip[\d.]*|dotnet|az")
NO_FEEDS = "<configuration><packageSources><clear /></packageSources></configuration>"


@dataclass
class Tools:
    dotnet: Path | None = None  # the folder that holds `dotnet`
    azure_cli: Path | None = None  # the folder that holds `az`
    dependencies: Path | None = None  # packages that `pip install` finds in place, to save time
    environment: dict[str, str] = field(default_factory=dict)


@dataclass
class Step:
    name: str
    status: str  # Succeeded, SucceededWithIssues, Failed or Skipped
    output: str = ""


class StepError(Exception):
    pass


class Agent:
    def __init__(
        self, folder: Path, repository: Path, artifacts: Path, tools: Tools, variables: dict
    ):
        self.folder = folder
        self.repository = repository
        self.artifacts = artifacts
        self.tools = tools
        self.workspace = folder / "1"
        self.sources = self.workspace / "s"
        self.temp = folder / "_temp"
        self.path = [folder / "bin"]
        self.outputs = {}
        self.failed = False
        self.deadline = 0.0
        self.output = ""

        folders = {
            "pipeline.workspace": self.workspace,
            "agent.builddirectory": self.workspace,
            "agent.tempdirectory": self.temp,
            "build.sourcesdirectory": self.sources,
            "build.repository.localpath": self.sources,
            "system.defaultworkingdirectory": self.sources,
            "build.artifactstagingdirectory": self.workspace / "a",
            "build.binariesdirectory": self.workspace / "b",
        }
        self.variables = {**variables, "agent.os": "Linux", "system.jobid": str(uuid.uuid4())}
        for name, path in folders.items():
            path.mkdir(parents=True, exist_ok=True)
            self.variables[name] = str(path)

        # Without this file NuGet would fall back on nuget.org.
        nuget = folder / "home" / ".nuget" / "NuGet"
        nuget.mkdir(parents=True)
        (nuget / "NuGet.Config").write_text(NO_FEEDS)
        _link_system_programs(folder / "bin")

    def run_steps(self, steps: list[dict], minutes: float) -> list[Step]:
        job_deadline = time.monotonic() + minutes * 60
        records = []
        for step in steps:
            self.deadline = job_deadline
            if seconds := float(step.get("timeoutInMinutes", 0)) * 60:
                self.deadline = min(job_deadline, time.monotonic() + seconds)
            records.append(self._run_step(step))
            if time.monotonic() > job_deadline:
                self.failed = True
        return records

    def _run_step(self, step: dict) -> Step:
        kind = step_kind(step)
        name = self._expand(step.get("displayName", f"{kind}: {step[kind]}"))
        context = {
            "variables": {key: self._expand(value) for key, value in self.variables.items()},
            "always": lambda: True,
            "canceled": lambda: False,
            "succeeded": lambda: not self.failed,
            "failed": lambda: self.failed,
            "succeededorfailed": lambda: True,
        }
        if not evaluate(step.get("condition", "succeeded()"), context):
            return Step(name, "Skipped")
        self.output = ""
        try:
            self._perform(step)
        except StepError as error:
            self.output += f"##[error]{error}\n"
            if step.get("continueOnError", "").lower() == "true":
                return Step(name, "SucceededWithIssues", self.output)
            self.failed = True
            return Step(name, "Failed", self.output)
        finally:
            self._set_variables(step)
        return Step(name, "Succeeded", self.output)

    def _perform(self, step: dict) -> None:
        inputs = {key: self._expand(value) for key, value in step.get("inputs", {}).items()}
        artifact = self._expand(step.get("artifact", ""))
        match step:
            case {"bash": script}:
                self._bash(self._expand(script), step, self.path)
            case {"checkout": "self"}:
                self._run(["git", "clone", "--quiet", self.repository, "."], step, self.path)
            case {"checkout": "none"} | {"download": "none"}:
                pass
            case {"publish": path}:
                self._publish(self.sources / self._expand(path), artifact)
            case {"download": "current"}:
                patterns = self._expand(step.get("patterns", "**"))
                self._download(artifact, patterns, self.workspace / artifact)
            case {"task": "DownloadPipelineArtifact@2"}:
                target = self.sources / inputs.get("targetPath", self.workspace)
                artifact = inputs.get("artifactName", "")
                self._download(artifact, inputs.get("itemPattern", "**"), target)
            case {"task": "UsePythonVersion@0"}:
                _make_python(self.folder / "python")
                self.path.insert(0, self.folder / "python" / "bin")
            case {"task": "UseDotNet@2"}:
                self._use_dotnet(inputs)
            case {"task": "AzureCLI@2"}:
                self._azure_cli(inputs, step)
            case _:
                raise PipelineError(f"unknown step {step}")

    def _expand(self, text: str) -> str:
        return expand_macros(text, self.variables)

    def _run(self, command: list, step: dict, path: list[Path]) -> None:
        environment = {"HOME": str(self.folder / "home"), "LANG": "C.UTF-8"}
        for name, value in self.variables.items():
            environment[name.upper().replace(".", "_")] = self._expand(value)
        environment.update(self.tools.environment)
        environment["PATH"] = os.pathsep.join(map(str, path))
        for name, value in step.get("env", {}).items():
            environment[name] = self._expand(value)
        folder = self.sources / self._expand(step.get("workingDirectory", ""))
        if not folder.is_dir():
            raise StepError(f"the working directory {folder} does not exist")
        seconds = self.deadline - time.monotonic()
        succeeded, self.output = run_process(command, folder, environment, seconds)
        if not succeeded:
            raise StepError(f"{command[0]} failed")

    def _bash(self, script: str, step: dict, path: list[Path]) -> None:
        if self.tools.dependencies and "-m pip install" in script:
            link = _packages_of(self.folder / "python") / "dependencies.pth"
            link.write_text(str(self.tools.dependencies))
        file = self.temp / f"{uuid.uuid4()}.sh"
        file.write_text(script, encoding="utf-8")
        self._run(["bash", "--noprofile", "--norc", file], step, path)

    def _set_variables(self, step: dict) -> None:
        for text, value in SET_VARIABLE.findall(self.output):
            properties = dict(re.findall(r"(\w+)=([^;]*)", text.lower()))
            name = properties["variable"]
            value = value.replace("%0A", "\n").replace("%0D", "\r").replace("%AZP25", "%")
            if properties.get("isoutput") == "true":
                # The service makes up a name for a step that has none.
                name = f"{step.get('name', 'unnamed').lower()}.{name}"
                self.outputs[name] = value
            self.variables[name] = value

    def _use_dotnet(self, inputs: dict) -> None:
        if inputs.get("useGlobalJson", "").lower() == "true":
            files = [json.loads(file.read_bytes()) for file in self.sources.rglob("global.json")]
            if not any(file.get("sdk", {}).get("version") for file in files):
                raise StepError("no global.json names an SDK version")
        elif not inputs.get("version"):
            raise StepError("neither version nor useGlobalJson is given")
        if self.tools.dotnet is None:
            raise PipelineError("UseDotNet@2 needs Tools.dotnet")
        self.path.insert(0, self.tools.dotnet)
        self.variables["dotnet_root"] = str(self.tools.dotnet)

    def _azure_cli(self, inputs: dict, step: dict) -> None:
        if not inputs.get("azureSubscription"):
            raise StepError("azureSubscription is required")
        if (inputs.get("scriptType"), inputs.get("scriptLocation")) != ("bash", "inlineScript"):
            raise PipelineError("AzureCLI@2 is known only with an inline bash script")
        if self.tools.azure_cli is None:
            raise PipelineError("AzureCLI@2 needs Tools.azure_cli")
        self._bash(inputs["inlineScript"], step, [self.tools.azure_cli, *self.path])

    def _publish(self, path: Path, artifact: str) -> None:
        if not re.fullmatch(r'[^\\/":<>|*?]+', artifact):
            raise StepError(f"{artifact!r} is no valid name for an artifact")
        if not path.exists():
            raise StepError(f"the path {path} does not exist")
        if artifact.lower() in [folder.name.lower() for folder in self.artifacts.iterdir()]:
            raise StepError(f"the artifact {artifact} already exists")
        (self.artifacts / artifact).mkdir()
        if path.is_dir():
            _copy_contents(files_in(path), self.artifacts / artifact)
        else:
            _copy_contents({path.name: path}, self.artifacts / artifact)

    def _download(self, artifact: str, patterns: str, target: Path) -> None:
        # With no artifact named, each file's name starts with that of its artifact.
        source = self.artifacts / artifact
        if not source.is_dir():
            raise StepError(f"the artifact {artifact} was not found")
        files = {name: path for name, path in files_in(source).items() if _matches(name, patterns)}
        _copy_contents(files, target)


def _link_system_programs(folder: Path) -> None:
    """The default PATH, less what a pipeline must ask for."""
    folder.mkdir()
    for system_folder in os.defpath.split(os.pathsep):
        for program in Path(system_folder).iterdir():
            link = folder / program.name
            if not INSTALLED_BY_TASKS.fullmatch(program.name) and not link.is_symlink():
                link.symlink_to(program)


def _copy_contents(files: dict[str, Path], target: Path) -> None:
    for name, path in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target / name)


def _matches(name: str, patterns: str) -> bool:
    """Each line is a pattern. One that starts with ! takes back what earlier ones matched."""
    wildcards = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    matched = False
    for pattern in patterns.splitlines():
        parts = re.findall(r"\*\*/|\*\*|.", pattern.strip().removeprefix("!"))
        if re.fullmatch("".join(wildcards.get(part, re.escape(part)) for part in parts), name):
            matched = not pattern.strip().startswith("!")
    return matched


def _packages_of(python: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": python}))


def _make_python(folder: Path) -> None:
    """It has nothing but pip, which is quicker to link than to install."""
    venv.create(folder, symlinks=True)
    (own_pip,) = importlib.util.find_spec("pip").submodule_search_locations
    (_packages_of(folder) / "pip").symlink_to(own_pip)
    pip = folder / "bin" / "pip"
    pip.write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n')
    pip.chmod(0o755)
