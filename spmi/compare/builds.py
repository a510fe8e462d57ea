"""Temporary."""

from collections.abc import Iterable, Sequence

import attrs

from spmi.mch.collection import CollectionFile
from spmi.support.both import Both
from spmi.support.outputs import Outputs


@attrs.frozen
class BuildChanges:
    precompiled: Sequence[str] = ()
    unrecorded: Sequence[str] = ()
    has_equal_inputs: bool = False
    edited: Sequence[str] = ()
    has_renames: bool = False
    has_two_builds: bool = True

    def in_diff(self, name: str) -> str:
        return name

    def is_added(self, assembly: str, name: str) -> bool:
        return False

    def is_removed(self, assembly: str, name: str) -> bool:
        return False

    def not_run(self, reached: Iterable[str]) -> list[str]:
        return []

    def is_edited(self, name: str) -> bool:
        return False

    def differs(self, assembly: str) -> bool | None:
        return None


def build_changes(collections: Both[CollectionFile]) -> BuildChanges:
    return BuildChanges()


def keep_assemblies(collections: Both[CollectionFile], outputs: Outputs) -> None:
    pass
