"""A private copy of what a project's build reads. The build then touches nothing of the user's."""

import fnmatch
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.msbuild import Description
from spmi.support.console import log
from spmi.support.errors import InputError
from spmi.support.locations import checkout_around
from spmi.support.processes import run_tool

PROJECT_FILES = ("*.csproj", "*.fsproj", "*.vbproj")
SOLUTION_FILES = ("*.sln", "*.slnx")
# A build takes these from every folder above its project. Their letter case varies.
_BUILD_FILES = ("*.props", "*.targets", "directory.build.rsp", "global.json", "nuget.config")
_INHERITED = (*_BUILD_FILES, ".editorconfig", ".globalconfig")
_MARKS_OF_A_TREE = (*_BUILD_FILES, *SOLUTION_FILES)
_NEVER_READ = {".git", ".hg", ".svn", ".vs", ".venv"}
_NODE_MODULES = "node_modules"  # slow to copy, and few builds read it


@attrs.frozen
class SideFolders:
    """The folders of a comparison's two sides. One may lie inside the other."""

    own: Path
    other: Path

    def hides(self, folder: Path) -> bool:
        """Whether `folder` is above this side's, and yet a part of the other."""
        return folder in self.own.parents and folder.is_relative_to(self.other)

    def is_the_others(self, path: Path) -> bool:
        """Of two folders that both hold it, the inner one owns it."""
        if not path.is_relative_to(self.other):
            return False
        if self.hides(self.own.parent):
            return not path.is_relative_to(self.own)
        return self.own in self.other.parents


@attrs.define
class SourceCopy:
    """Each file keeps its whole path below `folder`, so that every relative one still holds."""

    folder: Path
    sides: SideFolders | None
    skipped: Sequence[Path]  # folders of spmi's own
    _trees: list[Path] = attrs.Factory(list)
    _node_modules: list[Path] = attrs.Factory(list)  # those that are left out

    def of(self, path: Path) -> Path:
        return self.folder / path.relative_to(path.anchor)

    def original(self, path: Path) -> Path | None:
        """None if it lies outside the copy."""
        is_inside = path.is_relative_to(self.folder)
        return Path(path.anchor, path.relative_to(self.folder)) if is_inside else None

    def original_text(self, text: str) -> str:
        """A message of the build, with the user's own paths."""
        return re.sub(re.escape(str(self.folder)) + r"(?!\w)", "", text)

    def add_project(self, project: Path, workplace: Path | None = None) -> None:
        """`workplace` is where the user works. If the project is in there, so is all it needs."""
        tree = self._tree_of(project, workplace)
        if not self._has_tree(project):
            self._add_tree(tree)
        if not self.of(project).exists():  # it is in a folder that was left out
            self._add_tree(project.parent)
        for folder in project.parents:
            if folder.is_relative_to(tree):
                self._clone_history(folder)
            else:
                self._add_files(inherited_files(folder))

    def complete(self, description: Description, sdk_root: Path) -> None:
        """Adds what lies outside the trees. `description` is of the user's project."""
        for project in description.projects:
            if not self._is_the_others(project):
                self.add_project(project)
        files = [*description.imports, *description.inputs, *description.other_files]
        self._add_missing(file for file in files if not file.is_relative_to(sdk_root))

    def clear_outputs(self, description: Description) -> None:
        """Removes what an earlier build left. `description` is of the copy."""
        for path in (*description.output_folders, *description.other_outputs):
            if self.original(path) is None:
                raise InputError(
                    f"the build would write to {path}, outside spmi's copy of the sources",
                    "Make that path relative, or build the project yourself and name its assembly.",
                )
        build_files = [file.resolve() for file in (*description.projects, *description.imports)]
        for folder in map(Path.resolve, description.output_folders):
            if not any(file.is_relative_to(folder) for file in build_files):
                shutil.rmtree(folder, ignore_errors=True)
        self._add_missing(filter(None, map(self.original, description.inputs)))

    def add_node_modules(self) -> bool:
        """False if none was left out."""
        folders, self._node_modules = self._node_modules, []
        for folder in folders:
            log.info("Copying %s, which the build may need", folder)
            self._add_tree(folder)
        return bool(folders)

    def root(self, project: Path) -> Path:
        """The user's folder to which the compilers make source paths relative."""
        if self.sides:
            return self.sides.own
        return checkout_around(project.parent) or project.parent

    def path_map(self, project: Path) -> str:
        """For C# and VB. With relative paths, the code is the same in any folder."""
        root = self.root(project)
        pairs = []
        for levels, folder in enumerate([root, *root.parents]):
            pairs.append(f"{mapped_path(self.of(folder))}={'/'.join(['..'] * levels) or '.'}")
        return ",".join(pairs)

    def folders_beside(self, project: Path) -> list[str]:
        """The outermost in the copy that neither hold the root nor are in it, as paths from it."""
        root = self.root(project)
        return [
            "../" * levels + each.name
            for levels, folder in enumerate([root, *root.parents][:-1], start=1)
            for each in sorted(self.of(folder.parent).glob("*"))
            if each.is_dir() and each.name != folder.name
        ]

    def _tree_of(self, project: Path, workplace: Path | None) -> Path:
        """Its repository or superproject, or else the outermost folder that looks like one."""
        tree = project.parent
        for folder in project.parents:
            if _is_shared(folder) or self._is_hidden(folder):
                break
            is_repository = (folder / ".git").exists()
            if is_repository and not _is_submodule(folder):
                return folder
            if is_repository or folder == workplace or _matching(folder, _MARKS_OF_A_TREE):
                tree = folder
        return tree

    def _is_hidden(self, folder: Path) -> bool:
        return self.sides is not None and self.sides.hides(folder)

    def _is_the_others(self, path: Path) -> bool:
        return self.sides is not None and self.sides.is_the_others(path)

    def _has_tree(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._trees)) and self.of(path).exists()

    def _add_tree(self, tree: Path) -> None:
        self._trees.append(tree)
        for parent, folders, files in os.walk(tree):
            folder = Path(parent)
            self.of(folder).mkdir(parents=True, exist_ok=True)
            self._add_files(folder / name for name in files if not name.startswith(".spmi"))
            folders[:] = [name for name in folders if self._may_be_read(folder / name)]
            if _NODE_MODULES in folders and _NODE_MODULES not in folder.parts:
                folders.remove(_NODE_MODULES)
                self._node_modules.append(folder / _NODE_MODULES)
            for link in filter(Path.is_symlink, (folder / name for name in folders)):
                self._add_linked_folder(link)

    def _may_be_read(self, folder: Path) -> bool:
        if folder.name in _NEVER_READ or folder.name.startswith(".spmi"):
            return False
        if self.sides and folder == self.sides.other and self._is_the_others(folder):
            return False
        return not (folder.resolve() in self.skipped or _is_build_output(folder))

    def _add_linked_folder(self, link: Path) -> None:
        target = link.resolve()
        if _is_shared(target) or os.path.lexists(self.of(link)):
            return
        if not any(map(target.is_relative_to, self._trees)):
            self._add_tree(target)
        self.of(link).symlink_to(self.of(target), target_is_directory=True)

    def _add_missing(self, files: Iterable[Path]) -> None:
        for file in files:
            if file.is_file() and not (self.of(file).exists() or self._is_the_others(file)):
                self._add_files(file.parent.glob("*.dll") if file.suffix == ".dll" else [file])

    def _add_files(self, files: Iterable[Path]) -> None:
        """No link may lead out of the copy, since a build could write through it."""
        for file in files:
            copy = self.of(file)
            if file.name == ".git" or not file.is_file() or os.path.lexists(copy):
                continue
            if self._is_hidden(file.parent) and _matches(file, _INHERITED):
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file.is_symlink() and _NODE_MODULES in file.parts:
                # A tool in .bin finds its modules from where the link leads.
                self._add_files([file.resolve()])
                copy.symlink_to(self.of(file.resolve()))
            elif os.access(file, os.R_OK):  # the build could not read another either
                shutil.copy2(file, copy)

    def _clone_history(self, tree: Path) -> None:
        """Builds ask git for a version, and some install hooks. So they get their own clone."""
        is_wanted = (tree / ".git").exists() and not self.of(tree / ".git").exists()
        if not (is_wanted and shutil.which("git")):
            return
        # In a hook, these variables would lead to the user's repository.
        environment = {name: text for name, text in os.environ.items() if name[:4] != "GIT_"}
        with tempfile.TemporaryDirectory(dir=self.folder) as clone:
            steps: list[list[str | Path]] = [
                ["git", "clone", "--quiet", "--shared", "--no-checkout", "--", tree, clone],
                ["git", "-C", clone, "reset", "--quiet"],
            ]
            for step in steps:
                done = run_tool(step, "copy the history", environment=environment, check=False)
                if not done.ending.succeeded:
                    log.debug("the build gets no git history: %s", done.stderr)
                    return
            Path(clone, ".git").rename(self.of(tree) / ".git")


def has_build_files_above(folder: Path) -> bool:
    return any(map(inherited_files, (folder, *folder.parents)))


def inherited_files(folder: Path) -> list[Path]:
    """Those there that a build in a folder below takes."""
    return sorted(_matching(folder, _INHERITED))


def is_solution(path: Path) -> bool:
    return _matches(path, (*SOLUTION_FILES, "*.slnf"))


def mapped_path(folder: Path) -> str:
    """As a compiler's path map spells it."""
    return str(folder).replace(",", ",,").replace("=", "==")


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [file for file in folder.glob("*") if _matches(file, patterns)]


def _matches(file: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(file.name.lower(), pattern) for pattern in patterns)


def _is_shared(folder: Path) -> bool:
    """Such a one holds much that has nothing to do with a project."""
    shared = (Path.home(), Path(tempfile.gettempdir()))
    return any(each.resolve().is_relative_to(folder.resolve()) for each in shared)


def _is_submodule(repository: Path) -> bool:
    has_modules = ((folder / ".gitmodules").is_file() for folder in repository.parents)
    return (repository / ".git").is_file() and any(has_modules)


def _is_build_output(folder: Path) -> bool:
    """bin itself may hold libraries that were checked in."""
    if folder.name in ("bin", "obj") and folder.parent.name == "artifacts":
        return True
    if folder.name in ("Debug", "Release") and folder.parent.name in ("bin", "obj"):
        return bool(_matching(folder.parent.parent, PROJECT_FILES))
    return False
