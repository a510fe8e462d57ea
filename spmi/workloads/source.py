"""The interface of a source of payloads."""

import abc
import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.engines.interface import Engine, Installation
from spmi.support.files import scratch_directory
from spmi.support.locations import Cache, plain_folder
from spmi.support.outputs import Outputs
from spmi.workloads.payload import Payload
from spmi.workloads.programs import needed_series


@attrs.frozen
class Stage:
    """Where a source makes its payloads ready. All that it leaves there lasts until they end."""

    engine: Engine
    runtime: Installation
    settings: Mapping[str, str]  # those that the payloads will run with
    folder: Path
    logs: Outputs
    cleanup: contextlib.ExitStack  # for what a source must keep outside `folder`

    @property
    def cache(self) -> Cache:
        return self.engine.finder.cache


@contextlib.contextmanager
def open_stage(
    engine: Engine, runtime: Installation, settings: Mapping[str, str], parent: Path, logs: Outputs
) -> Iterator[Stage]:
    # .NET cannot start a program from a path with a colon.
    if sys.platform != "win32" and ":" in str(parent.resolve()):
        parent = plain_folder()
    with scratch_directory(parent) as folder, contextlib.ExitStack() as cleanup:
        yield Stage(engine, runtime, settings, folder, logs, cleanup)


@attrs.frozen(kw_only=True)
class Source(abc.ABC):
    """Something that the user can name, and that yields payloads."""

    name: str  # what a collection of its payloads is called by default
    labels: Sequence[str]  # how a manifest names it; a command is not kept, as it can hold secrets
    needs_sdk: bool = False

    @abc.abstractmethod
    def payloads(self, stage: Stage) -> list[Payload]:
        """All of them, with the names and weights that they are partitioned by."""

    def needs(self) -> dict[str, str]:
        """The series of .NET that its programs ask for, by name. Some take any."""
        return {}

    def prepare(self, stage: Stage, chosen: Sequence[Payload]) -> list[Payload]:
        """`chosen`, ready to run. This is for work that only the chosen ones should cost."""
        return list(chosen)


@attrs.frozen(kw_only=True)
class Listed(Source):
    """One whose payloads are known before there is a runtime."""

    members: Sequence[Payload]

    def payloads(self, stage: Stage) -> list[Payload]:
        return list(self.members)

    def needs(self) -> dict[str, str]:
        asked = {payload.name: needed_series(payload) for payload in self.members}
        return {name: series for name, series in asked.items() if series}
