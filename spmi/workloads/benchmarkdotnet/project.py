"""Builds a BenchmarkDotNet project. Its program is called the host."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.dotnet.builds import Builds, ProjectCopy
from spmi.dotnet.installation import Sdk
from spmi.dotnet.releases import DEFAULT_SERIES
from spmi.dotnet.sdk_choice import pinned_series
from spmi.dotnet.source_copy import PROJECT_FILES
from spmi.support.errors import InputError
from spmi.workloads.source import Stage

_FRAMEWORKS = "PERFLAB_TARGET_FRAMEWORKS"  # dotnet/performance's projects read this
_TREE_MARKS = ("*.sln", "*.slnx", "global.json", *PROJECT_FILES)


class BuiltHost(NamedTuple):
    assembly: Path
    directory: Path  # where it starts, and from where it looks for its project file
    sdk: Sdk
    environment: Mapping[str, str]  # with no shim and no JIT settings


@attrs.frozen
class Project:
    path: Path  # a project file, or its assembly if that is built already
    filters: Sequence[str]
    workplace: Path  # the folder in which the user named it

    def __attrs_post_init__(self) -> None:
        if not self.path.is_file():
            raise InputError(f"there is no benchmark project at {self.path}", "Check the path.")

    @property
    def is_built(self) -> bool:
        return self.path.suffix.lower() == ".dll"

    def wanted_series(self, builds: Builds) -> str | None:
        """That of the .NET which it asks for, if it asks for one."""
        if self.is_built:
            return None
        return self._copy(
            self.path, builds, pinned_series(self.path.parent) or DEFAULT_SERIES
        ).series

    def build(self, stage: Stage) -> BuiltHost:
        """Even a host that is built builds its project again, so it starts in a copy of that."""
        file = self._project_file()
        if file is None:  # BenchmarkDotNet says best what it misses
            sdk = stage.engine.sdk().runnable()
            environment = sdk.runtime.tool_environment()
            return BuiltHost(self.path, stage.folder, sdk, environment)
        project = self._copy(file, stage.builds, stage.series or DEFAULT_SERIES)
        framework = project.framework_for(stage.series)
        sdk = project.sdks.for_target(framework.series, runs_it=True)
        assembly = self.path if self.is_built else project.build(framework, sdk).assembly
        return BuiltHost(assembly, project.copy.parent, sdk, project.environment(sdk))

    def _project_file(self) -> Path | None:
        """For an assembly, it is found as BenchmarkDotNet does: by name, in the nearest tree."""
        if not self.is_built:
            return self.path
        for folder in (*self.path.parents, self.workplace, *self.workplace.parents):
            if any(any(folder.glob(mark)) for mark in _TREE_MARKS):
                files = (file for pattern in PROJECT_FILES for file in folder.rglob(pattern))
                return next((file for file in files if file.stem == self.path.stem), None)
        return None

    def _copy(self, file: Path, builds: Builds, series: str) -> ProjectCopy:
        return builds.project(file, self.workplace, {_FRAMEWORKS: f"net{series}"})
