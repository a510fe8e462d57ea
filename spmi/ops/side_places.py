"""Where each side of `compare` lies, as a folder or a revision, and what the user calls it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import attrs

from spmi.compare.sides import SideSpec
from spmi.dotnet.builds import folder_for_copies
from spmi.support.both import Both
from spmi.support.errors import InputError, SpmiError, UsageError
from spmi.support.locations import Cache, checkout_around
from spmi.support.locks import numbered_directory
from spmi.support.shelf import Shelf
from spmi.workloads.libraries import buildables_in
from spmi.workloads.revisions import Repository, Revision


@attrs.frozen
class SidePlace:
    directory: Path | None  # where the workload runs, unless that is the current folder for both
    root: Path  # what the names of source files are relative to
    label: str = ""
    shelf: Shelf | None = None  # a revision's

    @property
    def workplace(self) -> Path:
        return (self.directory or Path()).resolve()


@contextlib.contextmanager
def side_places(
    sides: Both[SideSpec], cache: Cache, *, is_fresh: bool
) -> Iterator[Both[SidePlace]]:
    """With nothing that differs, the base is where the working tree's branch began."""
    _check(sides)
    if not (any(side.ref for side in sides) or sides == (SideSpec(), SideSpec())):
        has_folders = any(side.directory for side in sides)
        yield sides.map(_in_a_folder if has_folders else lambda _: SidePlace(None, _root_here()))
        return
    repository = _repository(sides)
    revisions = _revisions(sides, repository)
    with contextlib.ExitStack() as stack:

        def place(side: SideSpec, revision: Revision | None) -> SidePlace:
            if side.directory:
                return _in_a_folder(side)
            if revision is None:
                return SidePlace(Path.cwd(), repository.root, repository.working_tree())
            mirror = stack.enter_context(numbered_directory(folder_for_copies(cache)))
            layout = repository.lay_out(revision, mirror)
            directory = layout.root / Path.cwd().resolve().relative_to(repository.root)
            directory.mkdir(parents=True, exist_ok=True)
            shelf = Shelf(cache, revision.label.split()[0], layout.digest, mirror, is_fresh)
            return SidePlace(directory, layout.root, revision.label, shelf)

        places = Both(*map(place, sides, revisions))
        try:
            yield places
        except SpmiError as error:
            for each in places:
                if each.shelf:
                    error.message = error.message.replace(str(each.root), f"<{each.shelf.name}>")
            raise


def at_a_project(places: Both[SidePlace]) -> Both[SidePlace]:
    """In a repository, both go up from the current folder until each has something to build."""
    if not any(each.shelf for each in places):
        return places
    while all(each.workplace != each.root for each in places):
        if all(buildables_in(each.workplace) for each in places):
            break
        places = places.map(lambda place: attrs.evolve(place, directory=place.workplace.parent))
    return places


def _check(sides: Both[SideSpec]) -> None:
    for name, side in sides.named().items():
        if side.ref and side.directory:
            raise UsageError(
                f"-{name}_ref and -{name}_dir both name the {name}", "Pass only one of them."
            )
        if side.directory and not side.directory.is_dir():
            raise InputError(
                f"{side.directory} is no folder", "Name the one that the workload runs in."
            )


def _in_a_folder(side: SideSpec) -> SidePlace:
    """A report is passed on, so it has no absolute path."""
    folder = (side.directory or Path()).resolve()
    label = "the current folder"
    if side.directory and folder != Path.cwd().resolve():
        label = f"the folder {folder.name if side.directory.is_absolute() else side.directory}"
    return SidePlace(side.directory, folder, label)


def _root_here() -> Path:
    here = Path.cwd().resolve()
    return checkout_around(here) or here


def _repository(sides: Both[SideSpec]) -> Repository:
    repository = Repository.around(Path.cwd().resolve())
    if repository:
        return repository
    if any(side.ref for side in sides):
        raise InputError(
            f"{Path.cwd()} is in no git repository",
            "Run this inside one, or name two folders with -base_dir and -diff_dir.",
        )
    raise UsageError(
        "nothing is said to differ, and this folder is in no git repository",
        "Pass -base_dir and -diff_dir, -diff_runtime, -diff_jit_option or -diff_jit_path.",
    )


def _revisions(sides: Both[SideSpec], repository: Repository) -> Both[Revision | None]:
    base, diff = (repository.revision(side.ref) if side.ref else None for side in sides)
    if base is None and not sides.base.directory:
        base = repository.start_of(diff)
        is_the_head = diff is None and base.commit == repository.revision("HEAD").commit
        if is_the_head and not repository.has_edits():
            raise UsageError(
                f"nothing differs: the working tree is {base.label}, on the default branch",
                "To review that commit, pass -diff_ref HEAD.",
            )
    return Both(base, diff)
