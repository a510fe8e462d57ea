"""The user's projects, each built once in a command, from a copy of its sources."""

import contextlib
import functools
import os
import shutil
import sys
import typing
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

import attrs

from spmi.dotnet import fsharp, msbuild
from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Sdk, version_order
from spmi.dotnet.msbuild import Built, Description, TargetFramework
from spmi.dotnet.releases import RELEASES
from spmi.dotnet.sdk_choice import SdkChoice
from spmi.dotnet.source_copy import SideFolders, SourceCopy, has_build_files_above, is_solution
from spmi.support.console import log, some
from spmi.support.errors import InputError, SpmiError
from spmi.support.footprints import Footprint
from spmi.support.locations import Cache, plain_folder
from spmi.support.locks import numbered_directory
from spmi.support.shelf import Shelf

Result = TypeVar("Result")
_BUILT_A_COPY = (
    "spmi built a copy of the sources, without earlier build output, .venv, and files outside the "
    "repository that MSBuild does not list. If `dotnet build -c Release` builds the project, build "
    "it yourself and name its assembly instead."
)


@attrs.frozen
class _ProjectFacts:
    frameworks: Sequence[TargetFramework]
    assemblies: Sequence[str]
    is_program: bool


@attrs.frozen
class _KeptBuild:
    assembly: str  # its path from the project's folder
    needs_test_runner: bool


class ProjectCopy:
    """`path` is the user's file, and `copy` the one that is built."""

    def __init__(
        self,
        path: Path,
        sources: SourceCopy,
        finder: Finder,
        properties: Mapping[str, str],
        shelf: Shelf | None = None,
    ) -> None:
        """`properties` come as variables, so the project and the user can both override them."""
        self.path = path
        self.copy = sources.of(path)
        self.sources = sources
        # From inside a linked folder, `dotnet` would miss the global.json above the link.
        self._directory = next(each for each in self.copy.parents if each == each.resolve())
        self.sdks = SdkChoice(finder, self._directory)
        self._root = sources.of(sources.root(path))
        self._properties = properties
        self._shelf = shelf
        self._built: dict[str, Built] = {}
        # Python 3.11 has one lock for a cached_property, so two sides would wait for each other.
        self._description = functools.cache(self._describe)
        self._facts = functools.cache(self._find_facts)

    def _describe(self) -> Description:
        """Asking for it makes the copy ready to build."""
        with self._in_the_users_terms():
            sdk = self.sdks.first
            original = msbuild.describe(
                sdk, self.path, self._plain_environment(sdk), self._directory
            )
            self.sources.complete(original, sdk.runtime.root)
            # Only the copy shows which paths are absolute, and is free of the other side's files.
            description = msbuild.describe(sdk, self.copy, self.environment(sdk), self._directory)
            self.sources.clear_outputs(description)
        if self._shelf:
            self._shelf.note(self._footprint(original, self._shelf))
        return description

    def _footprint(self, description: Description, shelf: Shelf) -> Footprint | None:
        """None where a later build could take other packages, or further files from outside."""
        sdk, root = self.sdks.first, self.sources.root(self.path)

        def not_of_the_sdk(paths: Sequence[Path]) -> list[Path]:  # the key names the SDK
            return [each for each in paths if not each.is_relative_to(sdk.runtime.root)]

        def reach_outside(inputs: Sequence[Path]) -> bool:
            own = not_of_the_sdk(inputs)
            return any(shelf.is_outside(each) or not each.is_relative_to(root) for each in own)

        if description.has_floating_versions or reach_outside(description.inputs):
            return None
        build_files = not_of_the_sdk([*description.projects, *description.imports])
        if any(b"*" in file.read_bytes() for file in build_files):  # asking takes a second
            environment = self._plain_environment(sdk)
            if reach_outside(msbuild.input_patterns(sdk, self.path, environment, self._directory)):
                return None
        return Footprint.take(build_files)

    def _find_facts(self) -> _ProjectFacts:
        key = self._shelf and self._key(self.sdks.first)
        if self._shelf and (found := self._shelf.find(key, _ProjectFacts)):
            return found[1]
        about = self._description()
        facts = _ProjectFacts(about.frameworks, about.assemblies, about.is_program)
        if self._shelf:
            self._shelf.put(key, facts)
        return facts

    def _key(self, sdk: Sdk, *more: str) -> object:
        name = os.path.relpath(self.path, self.sources.root(self.path))
        return [name, self._properties, sdk.version, sdk.runtime.root, *more]

    @property
    def assemblies(self) -> set[str]:
        """The file names of its own, and of those of the projects that it refers to."""
        return set(self._facts().assemblies)

    @property
    def is_program(self) -> bool:
        return self._facts().is_program

    @property
    def frameworks(self) -> Sequence[TargetFramework]:
        """The newest first. Of one version, that for any platform comes first."""
        return sorted(
            self._facts().frameworks,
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
        path_map = self.sources.path_map(self.path)
        beside = self.sources.folders_beside(self.path)
        pairs = [f"{{root}}/{each}={each}" for each in beside if not set(",;=") & set(each)]
        properties = {
            "CopyLocalLockFileAssemblies": "true",  # a library's packages are needed beside it
            "SpmiCopy": self.sources.folder,
            "SpmiRoot": self._root,
            "PathMap": path_map,
            "SpmiPathMap": path_map,  # tells whether the project has set its own
            "SpmiFSharpPathMap": ",".join(["{root}=.", *pairs]),
        }
        escaped = {name: msbuild.escaped(value) for name, value in properties.items()}
        return self._plain_environment(sdk) | msbuild.hooks() | escaped

    def build(self, framework: TargetFramework, sdk: Sdk) -> Built:
        if framework.name not in self._built:
            key = self._key(sdk, framework.name)
            self._built[framework.name] = self._restored(key) or self._new(key, framework, sdk)
        return self._built[framework.name]

    def _restored(self, key: object) -> Built | None:
        """A caller with properties of its own goes on to build in the copy, and needs all of it."""
        found = self._shelf and not self._properties and self._shelf.find(key, _KeptBuild)
        if not found:
            return None
        folder, kept = found
        assembly = Path(os.path.normpath(self.copy.parent / kept.assembly))
        shutil.copytree(folder / "output", assembly.parent, dirs_exist_ok=True)
        return Built(assembly, is_web=False, needs_test_runner=kept.needs_test_runner)

    def _new(self, key: object, framework: TargetFramework, sdk: Sdk) -> Built:
        projects = self._description().projects
        log.info("Building %s", self._name)
        with self._in_the_users_terms():
            built = self._build(framework, sdk)
        output = built.assembly.parent
        if any(project.suffix == ".fsproj" for project in projects):
            for assembly in output.glob("*.dll"):
                fsharp.make_paths_relative(assembly, self.sources.folder, self._root)
        # The output of a web project names its copy by the whole path.
        if self._shelf and not (self._properties or built.is_web):
            name = os.path.relpath(built.assembly, self.copy.parent)
            kept = _KeptBuild(name, built.needs_test_runner)
            self._shelf.put(key, kept, lambda folder: shutil.copytree(output, folder / "output"))
        return built

    @property
    def _name(self) -> str:
        """A revision's folder means nothing to the user."""
        if self._shelf is None:
            return str(self.path)
        return f"{os.path.relpath(self.path, self.sources.root(self.path))} of {self._shelf.name}"

    def _build(self, framework: TargetFramework, sdk: Sdk) -> Built:
        try:
            return msbuild.build(sdk, self.copy, self.environment(sdk), self._directory, framework)
        except SpmiError as error:
            if self.sources.add_node_modules():
                return self._build(framework, sdk)
            error.hint = _BUILT_A_COPY
            raise

    def _plain_environment(self, sdk: Sdk) -> dict[str, str]:
        return {**self._properties, **sdk.runtime.tool_environment()}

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
    sides: SideFolders | None = None  # for one side of a comparison
    shelf: Shelf | None = None  # for one that is a revision
    _cleanup: contextlib.ExitStack = attrs.Factory(contextlib.ExitStack)
    _folders: list[Path] = attrs.Factory(list)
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
        path = _as_dotnet_sees(path, workplace or Path.cwd())
        properties = properties or {}
        key = (path, *properties.items())
        if key not in self._projects:
            folder = self.new_folder()
            own_folders = [self.finder.cache.root.resolve(), folder.parent]
            sources = SourceCopy(folder, self.sides, own_folders)
            sources.add_project(path, workplace and workplace.resolve())
            self._projects[key] = ProjectCopy(path, sources, self.finder, properties, self.shelf)
        return self._projects[key]

    def new_folder(self) -> Path:
        """It lasts as long as the builds. Each run gets the same name, and so can be resumed."""
        parent = folder_for_copies(self.finder.cache, self.temp_dir)
        self._folders.append(self._cleanup.enter_context(numbered_directory(parent)))
        return self._folders[-1]

    @property
    def folders(self) -> Sequence[Path]:
        return self._folders

    def has_made(self, path: str) -> bool:
        return any(map(Path(path).is_relative_to, self._folders))

    def sdks(self, series: str | None) -> Iterator[Sdk]:
        """Those that read the projects so far, and that build them to run on this series."""
        for project in self._projects.values():
            yield project.sdks.first
            yield project.sdks.for_target(project.framework_for(series).series)

    def projects(self, path: Path, workplace: Path) -> list[ProjectCopy]:
        """A project, or those of a solution that build all the others. Tests are left out."""
        if not is_solution(path):
            return [self.project(path, workplace)]
        members = self.once(path, lambda: self._outermost(_as_dotnet_sees(path, workplace)))
        return [self.project(member, workplace) for member in members]

    def _outermost(self, solution: Path) -> list[Path]:
        sdk = SdkChoice(self.finder, solution.parent).first
        members = msbuild.survey(sdk, solution, sdk.runtime.tool_environment())
        if tests := [each.project.stem for each in members if each.is_test]:
            log.info("Leaving out the tests of %s: %s", solution.name, some(tests))
        members = [each for each in members if not each.is_test]
        if not members:
            raise InputError(f"{solution.name} has no project but tests", "Name one with -project.")
        used = {project for each in members for project in each.references}
        return sorted(each.project for each in members if each.project not in used)

    def once(self, key: Hashable, build: Callable[[], Result]) -> Result:
        """For a further build in a copy, which each recording would repeat."""
        if key not in self._results:
            self._results[key] = build()
        return typing.cast(Result, self._results[key])

    def original(self, path: Path) -> Path:
        """The user's file of which `path` is a copy, or else `path`."""
        originals = (project.sources.original(path) for project in self._projects.values())
        return next(filter(None, originals), path)

    def original_text(self, text: str) -> str:
        """With the user's own paths in place of those of the copies."""
        for project in self._projects.values():
            text = project.sources.original_text(text)
        return text

    @functools.cached_property
    def work_folder(self) -> Path:
        return _work_folder(self.finder.cache, self.temp_dir)


def _work_folder(cache: Cache, temp_dir: Path | None) -> Path:
    """For programs to run from. .NET cannot start one from a path with a colon."""
    folder = (temp_dir or cache.work).resolve()
    return plain_folder() if sys.platform != "win32" and ":" in str(folder) else folder


def folder_for_copies(cache: Cache, temp_dir: Path | None = None) -> Path:
    """A copy must inherit no build file from the folders above it."""
    folder = _work_folder(cache, temp_dir)
    return plain_folder() if has_build_files_above(folder) else folder


def _as_dotnet_sees(path: Path, workplace: Path) -> Path:
    """Started in `workplace`, it follows no link below that. Build files are those above a link."""
    if path.is_relative_to(workplace):
        path = path.relative_to(workplace)
    return Path(os.path.normpath(workplace.resolve() / path))
