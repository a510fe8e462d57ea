"""What the API returns. The fields have the names and meanings of the commands' JSON keys."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

import attrs

from spmi.api.commands import run
from spmi.cli import methods


@attrs.frozen(kw_only=True)
class Method:
    """One context. None stands for what cannot be known."""

    context: int
    name: str | None
    assembly: str | None
    tier: str | None
    il_bytes: int | None
    code_bytes: int | None


@attrs.frozen(kw_only=True)
class Collection:
    """A checked collection. It goes wherever a path does."""

    path: Path
    engine: str
    jit_ee_version: str | None
    contexts: int
    methods: int | None
    tiers: Mapping[str, int] | None
    jit_options: Mapping[str, str]
    partial: bool
    _core_root: str | os.PathLike[str] | None = attrs.field(default=None, repr=False, eq=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def find(self, *globs: str) -> list[Method]:
        """The contexts whose method matches one of `globs`, or all with none. No match raises."""
        facts = run(methods.command, {"method": globs, "core_root": self._core_root}, [self.path])
        return [Method(**method) for method in facts["methods"]]


@attrs.frozen(kw_only=True)
class Replayed:
    contexts: int
    succeeded: int
    identical: int | None
    approximate: int
    missed: int
    missed_calls: Mapping[str, int]
    unread_options: list[str]


@attrs.frozen(kw_only=True)
class Diffs:
    """Sizes count only the contexts that were compared."""

    verdict: str
    contexts: int
    compared: int
    approximate: int
    missed: int
    missed_calls: Mapping[str, int]
    diffs: int
    improvements: int
    regressions: int
    base_bytes: int
    diff_bytes: int
    reports: Mapping[str, Path]  # "markdown", "html", "json" and "short_markdown"
