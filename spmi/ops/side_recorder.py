"""How one side of `compare` records the workload."""

import contextlib
import functools
import json
import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import attrs

from spmi.collect import resume
from spmi.collect.collector import Collector
from spmi.collect.finish import Finished
from spmi.collect.request import Recording
from spmi.compare.sides import SideSpec
from spmi.compare.strategy import Run
from spmi.dotnet.assembly_files import files_to_keep
from spmi.dotnet.builds import Builds
from spmi.dotnet.releases import series_of
from spmi.engines.replay_types import Jit
from spmi.mch.collection import CollectionFile
from spmi.mch.companions import files_of
from spmi.ops.collect import CollectRequest, collect
from spmi.ops.side_places import SidePlace
from spmi.ops.workspace import Workspace
from spmi.support.console import log
from spmi.support.defaults import DEFAULT_TYPE
from spmi.support.errors import SpmiError
from spmi.support.files import learn_sha256, sha256_of
from spmi.support.footprints import Footprint
from spmi.support.locks import without_folder_numbers
from spmi.support.outputs import Outputs
from spmi.support.shelf import Shelf
from spmi.workloads.request import WorkloadRequest

_KEPT = "kept.mch"


@attrs.frozen
class _KeptRecording:
    """Its manifest says all that there is to say."""


@attrs.frozen(slots=False)
class SideRecorder:
    name: str  # "base" or "diff"
    workspace: Workspace
    recording: Recording
    place: SidePlace
    builds: Builds

    def as_asked(self, side: SideSpec) -> Self:
        """With what sets this side apart from the other."""
        workspace, shared = self.workspace, self.recording
        if side.runtime:
            engine = attrs.evolve(workspace.engine_request, runtime=side.runtime, dotnet=None)
            workspace = workspace.with_engine(engine)
        recording = attrs.evolve(
            shared,
            collection_type=shared.collection_type or DEFAULT_TYPE,
            workload=_inside(shared.workload, self.place.directory),
            jit_path=side.jit_path,
            jit_options={**shared.jit_options, **side.jit_options},
        )
        return attrs.evolve(self, workspace=workspace, recording=recording)

    @functools.cached_property
    def collector(self) -> Collector:
        with self.in_the_users_terms():
            return Collector.of(self.workspace.engine, self.recording, self.builds)

    @functools.cached_property
    def jit(self) -> Jit:
        return self.collector.engine.jit(self.recording.jit_path)

    def reads(self, setting: str) -> bool:
        runtime = self.collector.runtime()
        return setting in (self.jit.options or ()) or runtime.knows_setting(setting)

    def without_precompiled_code(self) -> Self:
        return attrs.evolve(self, recording=attrs.evolve(self.recording, disable_r2r=True))

    @contextlib.contextmanager
    def in_the_users_terms(self, what: str = "") -> Iterator[None]:
        try:
            yield
        except SpmiError as error:
            if what or self.place.label:
                error.message = f"in the {what or self.name}, {error.message}"
            raise

    def record(
        self, run: Run, file: Path, outputs: Outputs, steady_with: Path | None = None
    ) -> CollectionFile:
        """It writes `file`, and may return a twin of that which has its assemblies beside it."""
        shadow = run.shadow or SideSpec()
        recording = attrs.evolve(
            self.recording,
            shadow_jit_path=shadow.jit_path,
            shadow_jit_options=shadow.jit_options,
            steady_with=steady_with,
        )
        shelf = self.place.shelf if file.stem == "base" else None
        key = shelf and self._key(recording)
        if shelf and (found := shelf.find(key, _KeptRecording)):
            log.info("== The base recording is that of an earlier run")
            for kept, own in zip(files_of(found[0] / _KEPT), files_of(file), strict=True):
                shutil.copyfile(kept, outputs.reserve(own))
                learn_sha256(own, sha256_of(kept))
            return CollectionFile.open(found[0] / _KEPT)
        named = self._named_files()  # as they are before the run, which takes long
        finished = self._collect(recording, file, outputs)
        collection = CollectionFile.open(file)
        if shelf:
            shelf.note(named)
            if not finished.manifest.partial:
                self._keep(shelf, key, collection, finished.footprint)
        return collection

    def _named_files(self) -> Footprint:
        workload = self.recording.workload
        named = [self.place.workplace / name for name in workload.payloads]
        return Footprint.take(filter(None, [workload.driver_file, *named]))

    def _collect(self, recording: Recording, file: Path, outputs: Outputs) -> Finished:
        log.info("== The %s recording", file.stem)
        request = CollectRequest(
            recording=recording,
            output=file,
            overwrite=True,  # `outputs` decides
            outputs=outputs,
            builds=self.builds,
        )
        with self.in_the_users_terms(f"{file.stem} recording"):
            finished = collect(self.workspace, request).written.finished
        assert finished is not None
        return finished

    def _key(self, recording: Recording) -> object:
        """The processor decides the instructions, and machines can share a cache."""
        collector, runtime = self.collector, self.collector.runtime()
        recording = attrs.evolve(recording, inputs_key=None, fresh=False)
        asked = json.dumps(attrs.asdict(recording), sort_keys=True, default=os.fspath)
        return [
            [without_folder_numbers(asked), attrs.asdict(collector.kind), platform.node()],
            [runtime.root, resume.installation_state(runtime.framework), self.jit.sha256],
            self._sdks(),
            resume.digest((self.recording.inputs_key or b"").hex()),
        ]

    def _sdks(self) -> list[tuple[str, Path]]:
        """No footprint has their files."""
        version = self.collector.runtime().version
        sdks = list(self.builds.sdks(version and series_of(version)))
        if self.recording.workload.driver_file:
            sdks.append(self.collector.engine.sdk())
        return sorted({(sdk.version, sdk.runtime.root) for sdk in sdks})

    def _keep(
        self, shelf: Shelf, key: object, collection: CollectionFile, footprint: Footprint | None
    ) -> None:
        def fill(folder: Path) -> None:
            for own, kept in zip(files_of(collection.path), files_of(folder / _KEPT), strict=True):
                shutil.copyfile(own, kept)
            for name, content in files_to_keep(collection, self.place.root):
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(content)

        shelf.note(footprint and footprint.only(lambda path: not self.builds.has_made(path)))
        shelf.put(key, _KeptRecording(), fill)


def _inside(workload: WorkloadRequest, directory: Path | None) -> WorkloadRequest:
    """Both sides should get the same load, so its files come from here if they are here."""
    driver = workload.driver_file and workload.driver_file.absolute()
    workload = attrs.evolve(workload, driver_file=driver)
    if directory is None:
        return workload
    load = [_from_here(word) for word in workload.service.load]
    service = attrs.evolve(workload.service, load=load)
    return attrs.evolve(workload, directory=directory.absolute(), service=service)


def _from_here(word: str) -> str:
    return os.path.abspath(word) if os.path.isfile(word) else word
