"""The interface of a source of payloads."""

import abc
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.builds import Builds
from spmi.dotnet.installation import Runtime, version_order
from spmi.engines.interface import Engine, Installation
from spmi.support.files import scratch_directory
from spmi.support.locations import Cache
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
    builds: Builds
    cleanup: contextlib.ExitStack  # for what a source must keep outside `folder`
    is_sampled: bool = False

    @property
    def cache(self) -> Cache:
        return self.engine.finder.cache

    @property
    def series(self) -> str | None:
        """That of .NET. A Core_Root runs a program for any."""
        return self.runtime.series if isinstance(self.runtime, Runtime) else None


@contextlib.contextmanager
def open_stage(
    engine: Engine,
    runtime: Installation,
    settings: Mapping[str, str],
    logs: Outputs,
    builds: Builds,
    *,
    is_sampled: bool = False,
) -> Iterator[Stage]:
    with scratch_directory(builds.work_folder) as folder, contextlib.ExitStack() as cleanup:
        yield Stage(engine, runtime, settings, folder, logs, builds, cleanup, is_sampled)


@attrs.frozen(kw_only=True)
class Source(abc.ABC):
    """Something that the user can name, and that yields payloads."""

    name: str  # what a collection of its payloads is called by default
    labels: Sequence[str]  # how a manifest names it; a command is not kept, as it can hold secrets
    needs_sdk: bool = False

    @abc.abstractmethod
    def payloads(self, stage: Stage) -> list[Payload]:
        """All of them, with the names and weights that they are partitioned by."""

    def needs(self, builds: Builds) -> dict[str, str]:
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

    def needs(self, builds: Builds) -> dict[str, str]:
        asked = {payload.name: _needed_series(payload, builds) for payload in self.members}
        return {name: series for name, series in asked.items() if series}


def _needed_series(payload: Payload, builds: Builds) -> str | None:
    if payload.project:
        series = (each.series for each in builds.projects(payload.project, payload.directory))
        return max(filter(None, series), key=version_order, default=None)
    return needed_series(payload)
