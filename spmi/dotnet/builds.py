"""The user's projects, each built once in a command, from a copy of its sources."""

import contextlib
import functools
import os
import sys
import typing
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

import attrs

from spmi.dotnet import msbuild
from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Sdk, version_order
from spmi.dotnet.msbuild import Built, Description, TargetFramework
from spmi.dotnet.releases import RELEASES
from spmi.dotnet.sdk_choice import SdkChoice
from spmi.dotnet.settings import without_strays
from spmi.dotnet.source_copy import Checkouts, SourceCopy, has_build_files_above
from spmi.support.console import log
from spmi.support.errors import SpmiError
from spmi.support.files import numbered_directory
from spmi.support.locations import plain_folder

Result = TypeVar("Result")


class ProjectCopy:
    """`path` is the user's file, and `copy` the one that is built."""

    def __init__(
        self, path: Path, sources: SourceCopy, finder: Finder, properties: Mapping[str, str]
    ) -> None:
        """`properties` come as variables, so the project and the user can both override them."""
        self.path = path
        self.copy = sources.of(path)
        self.sources = sources
        self.sdks = SdkChoice(finder, self.copy.parent)
        self._properties = properties
        self._built: dict[str, Built] = {}

    @functools.cached_property
    def frameworks(self) -> Sequence[TargetFramework]:
        """The newest first. Of one version, that for any platform comes first."""
        with self._in_the_users_terms():
            description = self._describe(self.path)
            self.sources.complete(description, self.sdks.first.runtime.root)
            checkouts = self.sources.checkouts
            if checkouts and checkouts.is_inside_the_other:  # whose build files it has inherited
                description = self._describe(self.copy)
        return sorted(
            description.frameworks,
            key=lambda each: (version_order(each.series or "0"), not each.platform),
            reverse=True,
        )

    @property
    def series(self) -> str | None:
        """That of the .NET to run it on: the newest that spmi can record, if it has such."""
        targeted = [each.series for each in self.frameworks if each.series]
        supported = [series for series in targeted if series in RELEASES]
        return next(iter(supported or targeted), None)

    def framework_for(self, runtime: str | None) -> TargetFramework:
        """The newest that runs on this series of .NET."""
        newest = version_order(runtime) if runtime else None
        for framework in self.frameworks:
            if framework.series and (newest is None or version_order(framework.series) <= newest):
                return framework
        return self.frameworks[0]

    def environment(self, sdk: Sdk) -> dict[str, str]:
        """For whatever builds the copy. It has no shim and no JIT settings."""
        return self._plain_environment(sdk) | {
            **msbuild.hooks(),
            "SpmiCopy": msbuild.escaped(self.sources.folder),
            "PathMap": self.sources.path_map(self.path),
        }

    def build(self, framework: TargetFramework, sdk: Sdk) -> Built:
        if framework.name not in self._built:
            log.info("Building %s", self.path)
            with self._in_the_users_terms():
                built = msbuild.build(sdk, self.copy, self.environment(sdk), framework)
            self._built[framework.name] = built
        return self._built[framework.name]

    def _describe(self, file: Path) -> Description:
        sdk = self.sdks.first
        return msbuild.describe(sdk, file, self._plain_environment(sdk), self.copy.parent)

    def _plain_environment(self, sdk: Sdk) -> dict[str, str]:
        return {**self._properties, **sdk.runtime.environment(without_strays(os.environ)[0])}

    @contextlib.contextmanager
    def _in_the_users_terms(self) -> Iterator[None]:
        try:
            yield
        except SpmiError as error:
            error.message = self.sources.original_text(error.message)
            error.hint = self.sources.original_text(error.hint)
            raise


@attrs.define
class Builds:
    finder: Finder
    temp_dir: Path | None = None
    checkouts: Checkouts | None = None  # for one side of a comparison
    _cleanup: contextlib.ExitStack = attrs.Factory(contextlib.ExitStack)
    _projects: dict[object, ProjectCopy] = attrs.Factory(dict)
    _results: dict[Hashable, object] = attrs.Factory(dict)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def project(
        self,
        path: Path,
        workplace: Path | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> ProjectCopy:
        path = path.parent.resolve() / path.name
        properties = properties or {}
        key = (path, *properties.items())
        if key not in self._projects:
            # Its name is the same in every run, and so an interrupted one can be resumed.
            folder = self._cleanup.enter_context(numbered_directory(self._parent))
            own_folders = [self.finder.cache.root.resolve(), self._parent]
            sources = SourceCopy(folder, self.checkouts, own_folders)
            sources.add_project(path, workplace and workplace.resolve())
            self._projects[key] = ProjectCopy(path, sources, self.finder, properties)
        return self._projects[key]

    def once(self, key: Hashable, build: Callable[[], Result]) -> Result:
        """For a further build in a copy, which each recording would repeat."""
        if key not in self._results:
            self._results[key] = build()
        return typing.cast(Result, self._results[key])

    def original(self, path: Path) -> Path:
        """The user's file of which `path` is a copy, or else `path`."""
        originals = (project.sources.original(path) for project in self._projects.values())
        return next(filter(None, originals), path)

    @functools.cached_property
    def work_folder(self) -> Path:
        """For programs to run from. .NET cannot start one from a path with a colon."""
        folder = (self.temp_dir or self.finder.cache.root / "work").resolve()
        return plain_folder() if sys.platform != "win32" and ":" in str(folder) else folder

    @functools.cached_property
    def _parent(self) -> Path:
        """A copy must inherit no build file from the folders above it."""
        return plain_folder() if has_build_files_above(self.work_folder) else self.work_folder
