"""Copying files and folders, by links where the system allows."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path


def copy_following_links(source: Path, copy: Path, without: Sequence[str] = ()) -> None:
    """Leaves out the links that lead nowhere, and the names that match a pattern in `without`."""

    # copytree's own ignore_dangling_symlinks takes every relative link for such a one.
    def left_out(folder: str, names: list[str]) -> set[str]:
        dangling = {name for name in names if not Path(folder, name).exists()}
        return dangling | shutil.ignore_patterns(*without)(folder, names)

    shutil.copytree(source, copy, ignore=left_out)


def link_tree(source: Path, copy: Path) -> None:
    """A cheap copy of a folder. New files are its own, but the old ones may be shared."""
    shutil.copytree(source, copy, copy_function=link_file, dirs_exist_ok=True)


def link_folder(source: Path, link: Path) -> None:
    """On Windows a symbolic link takes a privilege."""
    if sys.platform == "win32":
        link_tree(source, link)
    else:
        link.symlink_to(source)


def link_file(source: str | Path, destination: str | Path) -> None:
    try:
        os.link(os.path.realpath(source), destination)
    except OSError:
        shutil.copy(source, destination)
