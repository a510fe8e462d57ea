"""What some work took from its surroundings. Its result holds for as long as those are the same."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Self

import attrs

from spmi.support import records
from spmi.support.files import state_of

# What a new terminal or a new login changes, and no workload should care about.
_SESSION = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|STY|GPG_TTY|(SSH|TERM|TMUX|XDG_SESSION|DBUS|VSCODE|WT)(_.*)?"
)


@attrs.frozen
class Footprint:
    inputs: Mapping[str, str]  # the state of each file that the work read, by its path
    listings: Mapping[str, str]  # a digest of the names in each folder that it listed
    sought: Mapping[str, bool]  # whether each path that it looked for exists

    @classmethod
    def take(
        cls, read: Iterable[Path], listed: Iterable[Path] = (), sought: Iterable[Path] = ()
    ) -> Self:
        return cls(
            inputs={str(path): state_of(path) for path in read},
            listings={str(path): _listing(path) for path in listed},
            sought={str(path): os.path.exists(path) for path in sought},
        )

    @classmethod
    def of(cls, parts: Iterable["Footprint"]) -> Self:
        parts = list(parts)
        return cls(
            inputs={name: state for part in parts for name, state in part.inputs.items()},
            listings={name: names for part in parts for name, names in part.listings.items()},
            sought={name: exists for part in parts for name, exists in part.sought.items()},
        )

    def only(self, is_wanted: Callable[[str], bool]) -> Self:
        return type(self)(
            inputs={name: state for name, state in self.inputs.items() if is_wanted(name)},
            listings={name: names for name, names in self.listings.items() if is_wanted(name)},
            sought={name: exists for name, exists in self.sought.items() if is_wanted(name)},
        )

    def is_unchanged(self) -> bool:
        return (
            all(state_of(Path(name)) == state for name, state in self.inputs.items())
            and all(_listing(Path(name)) == names for name, names in self.listings.items())
            and all(os.path.exists(name) == exists for name, exists in self.sought.items())
        )


def entries(folder: Path) -> list[str]:
    """Without spmi's locks, receipts and temporary files."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith(".spmi"))
    except OSError:
        return []


def stable(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not _SESSION.fullmatch(name)}


def _listing(folder: Path) -> str:
    return records.digest([os.path.isdir(folder), entries(folder)])[:16]
