"""The revisions of the user's git repository. Nothing here writes to that repository."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import attrs

from spmi.dotnet.source_copy import inherited_files
from spmi.support import records
from spmi.support.console import command_line, log, some
from spmi.support.errors import InputError, SpmiError, UnavailableError
from spmi.support.files import sha256_of
from spmi.support.locations import checkout_around
from spmi.support.processes import ToolOutput, run_command, run_tool, run_unguarded

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")
# In a hook, these would lead git to the user's index or folder.
_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_WHOLE_AND_PRIVATE = ["core.sparseCheckout", "index.sparse", "core.splitIndex", "core.fsmonitor"]
_SETTINGS = (".props", ".targets", ".user", ".rsp", ".snk", "nuget.config", "global.json")
_SUBMODULE = "160000 commit "
_LONGEST_SUBJECT = 100


class Revision(NamedTuple):
    commit: str
    label: str  # in the user's words


class Layout(NamedTuple):
    root: Path
    digest: str  # of all that is there


@attrs.frozen
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        if checkout_around(folder) is None:
            return None
        if shutil.which("git") is None:
            raise UnavailableError("git is not installed", "Install it, or pass -base_dir DIR.")
        return cls(Path(cls(folder)._git("rev-parse", "--show-toplevel")).resolve())

    def revision(self, ref: str) -> Revision:
        commit = self._commit(ref)
        if commit is None:
            hint = (
                self._how_to_fetch() if self._is_shallow else "Check the name, or `git fetch` it."
            )
            raise InputError(f"the repository has no commit {ref}", hint)
        title = self._title(commit)
        return Revision(commit, title if commit.startswith(ref) else f"{ref} ({title})")

    def start_of(self, revision: Revision | None) -> Revision:
        """Where its branch began, or that of the working tree.

        A revision that is on the default branch is one change, and starts at its parent.
        """
        tip = revision or self.revision("HEAD")
        branches = self._default_branches()
        start = branches and self._try("merge-base", tip.commit, *branches)
        if not start:
            raise self._no_start(branches)
        if start != tip.commit:
            return Revision(start, f"{self._title(start)}, where the branch left {branches[0]}")
        if revision is None:
            return tip
        parent = self.revision(f"{tip.commit[:12]}~").commit
        return Revision(parent, f"{self._title(parent)}, the commit before it")

    def working_tree(self) -> str:
        """In the user's words."""
        branch = self._try("symbolic-ref", "--quiet", "--short", "HEAD")
        head = self._commit("HEAD")
        if head and not self.has_edits():
            return f"{branch or 'HEAD'} ({self._title(head)})"
        return f"the working tree of {branch}" if branch else "the working tree"

    def has_edits(self) -> bool:
        return bool(self._git("status", "--porcelain", "--untracked-files=normal"))

    def lay_out(self, revision: Revision, folder: Path) -> Layout:
        """Below `folder`, the files have the very path that the repository has, and its neighbours.

        So a build finds outside the repository what it finds for the working tree.
        """
        root = folder / self.root.relative_to(self.root.anchor)
        root.mkdir(parents=True)
        commits = list(self._write_files(revision.commit, root, folder / ".index"))
        self._write_history(revision.commit, root)
        inherited = [*self._add_surroundings(root), *self._add_local_settings(root)]
        return Layout(root, records.digest([self.root, commits, inherited]))

    def _write_files(self, commit: str, root: Path, index: Path) -> Iterator[str]:
        """Yields the commits that it has written, which are those of submodules too."""
        flags = [word for name in _WHOLE_AND_PRIVATE for word in ("-c", f"{name}=false")]
        flags += [
            f"--git-dir={self._git('rev-parse', '--absolute-git-dir')}",
            f"--work-tree={root}",
        ]
        for step in (["read-tree", commit], ["checkout-index", "--all"]):
            _run_git([*flags, *step], root, {"GIT_INDEX_FILE": str(index)})
        index.unlink()
        yield commit
        for entry in self._git("ls-tree", "-r", "-z", commit).split("\0"):
            if entry.startswith(_SUBMODULE):
                own, _, path = entry.removeprefix(_SUBMODULE).partition("\t")
                if submodule := self._submodule(commit, path, own):
                    yield from submodule._write_files(own, root / path, index)

    def _submodule(self, commit: str, path: str, own: str) -> "Repository | None":
        """None for one that the user has not checked out either."""
        folder = self.root / path
        if not (folder / ".git").exists():
            settings = ["config", "--blob", f"{commit}:.gitmodules", "-z", "--get-regexp", "path$"]
            entries = (each.partition("\n") for each in (self._try(*settings) or "").split("\0"))
            names = [key[len("submodule.") : -len(".path")] for key, _, at in entries if at == path]
            modules = self.root / self._git("rev-parse", "--git-path", "modules")
            # The working tree may have dropped or moved it, and git then still keeps it.
            if folder.is_dir() or not (names and (modules / names[0]).is_dir()):
                log.info("The submodule %s is not checked out, and stays empty", path)
                return None
            folder = modules / names[0]
        submodule = Repository(folder)
        if submodule._commit(own) is None:
            fetch = command_line("git", "-C", folder, "fetch", "origin", own)
            raise InputError(f"the submodule {path} lacks the commit {own[:12]}", f"Run: {fetch}")
        return submodule

    def _write_history(self, commit: str, root: Path) -> None:
        """Builds ask git for a version. So it becomes a repository, which borrows all objects."""
        shared = self.root / self._git("rev-parse", "--git-common-dir")
        kind = "sha1" if len(commit) == 40 else "sha256"
        _run_git(["init", "--quiet", "--template=", f"--object-format={kind}"], root)
        own = root / ".git"
        (own / "objects/info/alternates").write_bytes(os.fsencode(shared / "objects") + b"\n")
        if (shared / "shallow").exists():
            shutil.copy(shared / "shallow", own)
        tags = self._git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (own / "packed-refs").write_text(tags and f"{tags}\n", encoding="utf-8", newline="")
        (own / "HEAD").write_text(f"{commit}\n", encoding="utf-8", newline="")

    def _add_surroundings(self, root: Path) -> Iterator[tuple[Path, str]]:
        """Yields the build files among them, with their hashes."""
        for real, mirror in zip(self.root.parents, root.parents, strict=False):
            for file in inherited_files(real):
                with contextlib.suppress(OSError):
                    yield file, sha256_of(Path(shutil.copy(file, mirror)))
            with contextlib.suppress(OSError):  # on Windows a link takes a privilege
                for entry in os.scandir(real):
                    if not os.path.lexists(mirror / entry.name):
                        (mirror / entry.name).symlink_to(entry.path, entry.is_dir())

    def _add_local_settings(self, root: Path) -> Iterator[tuple[Path, str]]:
        """Build files that git ignores belong to no revision, and so hold for all."""
        flags = ["-z", "--others", "--ignored", "--exclude-standard", "--directory"]
        for name in self._git("ls-files", *flags).split("\0"):
            file, copy = self.root / name, root / name
            is_wanted = name.lower().endswith(_SETTINGS) and file.is_file()
            if is_wanted and copy.parent.is_dir() and not os.path.lexists(copy):
                yield file, sha256_of(Path(shutil.copy(file, copy)))

    def _default_branches(self) -> list[str]:
        """A remote one and the local one, of which either may be ahead."""
        refs = self._git(
            "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes"
        )
        targets = dict(line.partition(" ")[::2] for line in refs.splitlines())
        remotes = [f"refs/remotes/{name}" for name in ("upstream", "origin")]
        named = [targets.get(f"{each}/HEAD", "").removeprefix(f"{each}/") for each in remotes]
        configured = self._try("config", "init.defaultBranch")
        current = self._try("symbolic-ref", "--quiet", "HEAD")
        for name in filter(None, [*named, *_USUAL_BRANCHES, configured]):
            found = [
                ref for each in (*remotes, "refs/heads") if (ref := f"{each}/{name}") in targets
            ]
            # On that branch itself, the commits that are not pushed are a part of the change.
            others = [ref for ref in found if ref != current]
            if found:
                return [ref.split("/", 2)[2] for ref in others or found]
        branches = [ref for ref in targets if ref.startswith("refs/heads/")]
        return [branches[0].split("/", 2)[2]] if len(targets) == len(branches) == 1 else []

    def _no_start(self, branches: Sequence[str]) -> SpmiError:
        problem = "the repository has no default branch, such as main"
        if branches:
            problem = f"this branch has no commit in common with {some(branches)}"
        if self._is_shallow:
            return InputError(f"the clone is shallow, and {problem}", self._how_to_fetch())
        return InputError(problem, "Name the revision to compare with: -base_ref REF.")

    def _how_to_fetch(self) -> str:
        remotes = self._git("remote").split()
        remote = "origin" if "origin" in remotes or not remotes else remotes[0]
        branches = f"+refs/heads/*:refs/remotes/{remote}/*"
        return f"Fetch the history: {command_line('git', 'fetch', '--unshallow', remote, branches)}"

    @property
    def _is_shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository") == "true"

    def _commit(self, ref: str) -> str | None:
        found = self._try("rev-parse", "--verify", "--quiet", "--end-of-options", ref)
        return found and self._try("rev-parse", "--verify", "--quiet", f"{found}^{{commit}}")

    def _title(self, commit: str) -> str:
        title = self._git(
            "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%h %s", commit
        )
        return title if len(title) <= _LONGEST_SUBJECT else f"{title[: _LONGEST_SUBJECT - 3]}..."

    def _git(self, *arguments: str) -> str:
        return _run_git(arguments, self.root).stdout.removesuffix("\n")

    def _try(self, *arguments: str) -> str | None:
        done = _run_git(arguments, self.root, check=False)
        return done.stdout.removesuffix("\n") if done.ending.succeeded else None


def _run_git(
    arguments: Sequence[str],
    folder: Path,
    added: dict[str, str] | None = None,
    *,
    check: bool = True,
) -> ToolOutput:
    """Even `git status` would write to the index, were that not forbidden."""
    environment = {name: text for name, text in os.environ.items() if name not in _PLACES}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", **(added or {})}
    return run_tool(
        ["git", *arguments],
        "read the repository",
        environment=environment,
        directory=folder,
        check=check,
        runner=run_command if "checkout-index" in arguments else run_unguarded,  # it runs filters
    )
