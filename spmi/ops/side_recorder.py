"""How one side of `compare` records the workload."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import attrs

from spmi.collect.collector import Collector
from spmi.collect.request import Recording
from spmi.compare.sides import SideSpec
from spmi.compare.strategy import Run
from spmi.dotnet.builds import Builds
from spmi.engines.replay_types import Jit
from spmi.mch.manifest import PayloadOutcome
from spmi.ops.collect import CollectRequest, collect
from spmi.ops.workspace import Workspace
from spmi.support.console import log
from spmi.support.errors import SpmiError
from spmi.support.outputs import Outputs
from spmi.workloads.request import WorkloadRequest

DEFAULT_TYPE = "run"


@attrs.frozen(slots=False)
class SideRecorder:
    workspace: Workspace
    recording: Recording
    builds: Builds

    @classmethod
    def of(cls, workspace: Workspace, shared: Recording, side: SideSpec, builds: Builds) -> Self:
        if side.runtime:
            engine = attrs.evolve(workspace.engine_request, runtime=side.runtime, dotnet=None)
            workspace = workspace.with_engine(engine)
        recording = attrs.evolve(
            shared,
            collection_type=shared.collection_type or DEFAULT_TYPE,
            workload=_inside(shared.workload, side.directory),
            jit_path=side.jit_path,
            jit_options={**shared.jit_options, **side.jit_options},
        )
        return cls(workspace, recording, builds)

    @functools.cached_property
    def collector(self) -> Collector:
        return Collector.of(self.workspace.engine, self.recording, self.builds)

    @functools.cached_property
    def jit(self) -> Jit:
        return self.collector.engine.jit(self.recording.jit_path)

    def reads(self, setting: str) -> bool:
        runtime = self.collector.runtime()
        return setting in (self.jit.options or ()) or runtime.knows_setting(setting)

    def without_precompiled_code(self) -> Self:
        return attrs.evolve(self, recording=attrs.evolve(self.recording, disable_r2r=True))

    def record(
        self, run: Run, file: Path, outputs: Outputs, steady_with: Path | None = None
    ) -> Sequence[PayloadOutcome]:
        log.info("== The %s recording", file.stem)
        shadow = run.shadow or SideSpec()
        recording = attrs.evolve(
            self.recording,
            shadow_jit_path=shadow.jit_path,
            shadow_jit_options=shadow.jit_options,
            steady_with=steady_with,
        )
        request = CollectRequest(
            recording=recording,
            output=file,
            overwrite=True,  # `outputs` decides
            outputs=outputs,
            builds=self.builds,
        )
        try:
            return collect(self.workspace, request).written.payloads
        except SpmiError as error:
            error.message = f"in the {file.stem} recording, {error.message}"
            raise


def _inside(workload: WorkloadRequest, directory: Path | None) -> WorkloadRequest:
    """Both sides should get the same load, so its files come from here if they are here."""
    if directory is None:
        return workload
    load = [_from_here(word) for word in workload.service.load]
    service = attrs.evolve(workload.service, load=load)
    return attrs.evolve(workload, directory=directory.absolute(), service=service)


def _from_here(word: str) -> str:
    return os.path.abspath(word) if os.path.isfile(word) else word
