"""Builds a BenchmarkDotNet project. Its program is called the host."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.build import PROJECT_FILES, build_lock, build_project
from spmi.dotnet.installation import Sdk
from spmi.dotnet.projects import pinned_sdk_series, series_of_framework, target_series
from spmi.dotnet.settings import without_strays
from spmi.support.errors import InputError
from spmi.support.locations import Cache
from spmi.support.userfiles import read_text

_FRAMEWORKS = "PERFLAB_TARGET_FRAMEWORKS"  # dotnet/performance's projects read this
_TREE_MARKS = ("*.sln", "*.slnx", "global.json", *PROJECT_FILES)


@attrs.frozen
class Project:
    path: Path  # a project file, or its assembly if that is built already
    filters: Sequence[str]

    def __attrs_post_init__(self) -> None:
        if not self.path.is_file():
            raise InputError(f"there is no benchmark project at {self.path}", "Check the path.")

    @property
    def directory(self) -> Path:
        """Where the host starts. It looks for its project file from there."""
        return self.path.parent if is_in_a_tree(self.path.parent) else Path.cwd()

    def wanted_series(self) -> str | None:
        """That of the .NET which it asks for, if it asks for one."""
        if self.path.suffix.lower() == ".dll":
            return None
        if _FRAMEWORKS not in read_text(self.path):
            return next(iter(target_series(self.path)), None)
        # Its own frameworks are only fallbacks, and spmi always sets the variable.
        if named := os.environ.get(_FRAMEWORKS):
            return series_of_framework(named.split(";")[0])
        return pinned_sdk_series(self.path.parent)

    def lock(self, cache: Cache) -> contextlib.AbstractContextManager[None]:
        return build_lock(cache, self.path)

    def build(self, sdk: Sdk, environment: Mapping[str, str]) -> Path:
        """The host's assembly."""
        if self.path.suffix.lower() == ".dll":
            return self.path
        framework = environment[_FRAMEWORKS].split(";")[0]
        return build_project(sdk, self.path, environment, self.directory, framework).assembly


def build_environment(sdk: Sdk) -> dict[str, str]:
    """For the build and the host, which get no shim and no JIT settings."""
    environment = sdk.runtime.environment(without_strays(os.environ)[0])
    environment.setdefault(_FRAMEWORKS, f"net{sdk.runtime.series}")
    return environment


def is_in_a_tree(folder: Path) -> bool:
    """Whether BenchmarkDotNet finds a solution or a project from there upwards."""
    above = (folder, *folder.parents)
    return any(any(parent.glob(mark)) for parent in above for mark in _TREE_MARKS)
