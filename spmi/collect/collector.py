"""Records a collection on this machine: a runtime, the payloads, their recordings, a collection."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import attrs

from spmi.collect import durations, resume
from spmi.collect.assemblies import AssemblyFinder, all_assemblies
from spmi.collect.check import check_readers
from spmi.collect.clean import Cleaner, cleaning_setup
from spmi.collect.early_cleaning import EarlyCleaner
from spmi.collect.failures import check_beforehand, check_failures
from spmi.collect.finish import Finished, Inputs, Output, Removed, finish, finish_empty
from spmi.collect.heat import LooseHeat
from spmi.collect.inputs import sealed
from spmi.collect.jits import Jits
from spmi.collect.partition import balance
from spmi.collect.record import PayloadRecorder, PayloadRun, check_settings
from spmi.collect.request import Recording
from spmi.collect.rerun import rerun_of
from spmi.collect.stripping import OtherAssemblies, Stripper
from spmi.collect.types import find_type
from spmi.dotnet.builds import Builds
from spmi.engines.interface import Engine, Installation
from spmi.engines.replay_types import Jit
from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import CollectionPart, CollectionType, Provenance, RecordingJit, Rerun
from spmi.sampling.samplers import find_sampler
from spmi.support.console import count, log
from spmi.support.defaults import DEFAULT_TYPE
from spmi.support.errors import SpmiError, UsageError
from spmi.support.footprints import Footprint, stable
from spmi.support.locations import Cache, file_name
from spmi.support.outputs import Outputs
from spmi.workloads.benchmarkdotnet.harness import Harness
from spmi.workloads.launcher import Launcher, workload_environment
from spmi.workloads.logs import DROPPED
from spmi.workloads.payload import Payload
from spmi.workloads.source import Source, Stage, open_stage


@attrs.frozen
class Collector:
    engine: Engine
    request: Recording
    kind: CollectionType
    source: Source
    builds: Builds
    part: CollectionPart | None = None  # it runs a plan's partition, so the merge does the judging
    rerun: Rerun | None = None

    @classmethod
    def of(cls, engine: Engine, request: Recording, builds: Builds) -> Self:
        kind = request.named_type()
        if kind is None and not (request.workload.command or request.workload.project):
            raise UsageError("-collection_type is missing", "`spmi types` lists them.")
        kind = kind or engine.recorder.type_of_bare_command(find_type(DEFAULT_TYPE))
        source = request.workload.source(kind, engine, request.collection_name)
        needs = source.needs(builds)
        engine.recorder.check_series(needs)
        engine = engine.for_programs(needs)
        if request.has_shadow or request.wide:
            engine.recorder.check_shadows()
        return cls(engine, request, kind, source, builds, rerun=rerun_of(request, engine.request))

    @property
    def name(self) -> str:
        return file_name(self.request.collection_name or self.source.name)

    @property
    def cache(self) -> Cache:
        return self.engine.finder.cache

    @property
    def settings(self) -> dict[str, str]:
        return {**self.kind.settings, **self.request.user_settings}

    @property
    def work_folder(self) -> Path:
        return self.request.temp_dir.resolve() if self.request.temp_dir else self.cache.work

    @property
    def is_strict(self) -> bool:
        """Whether a process of another version of .NET fails its payload. A user who names the
        runtime has said which one to record."""
        if self.request.is_strict is not None:
            return self.request.is_strict
        return not (self.engine.request.runtime or self.engine.request.dotnet)

    def runtime(self) -> Installation:
        return self.engine.runtime(with_sdk=self.source.needs_sdk)

    def checked_jits(self) -> Jits:
        """Those to record with, once they are known to suit the engine and to read the settings."""
        runtime = self.runtime()
        log.info("Using %s", runtime.describe())
        jits = Jits.of(self.engine, self.request)
        if self.request.heat and not self.engine.recorder.has_sampler:
            raise UsageError(
                "--heat needs spmi's own shim, as upstream's does not tell where the code lies",
                "Leave it out. `asmdiffs -profile FILE` ranks by another tool's profile.",
            )
        check_readers(self.kind, jits.real, runtime)
        check_settings(runtime, jits.real, self.settings)
        return jits

    def stage(self, logs: Outputs) -> contextlib.AbstractContextManager[Stage]:
        runtime, heat = self.runtime(), self.request.heat
        return open_stage(self.engine, runtime, self.settings, logs, self.builds, is_sampled=heat)

    def journal(self, output: Output) -> contextlib.AbstractContextManager[resume.Journal]:
        keep = self.engine.request.skip_cleanup
        folder = self.cache.add(self.work_folder / f"recordings-{resume.digest(str(output.path))}")
        return resume.journal(folder, fresh=self.request.fresh, keep=keep)

    def expected_seconds(self, payloads: Sequence[Payload]) -> list[float | None]:
        measured = durations.from_manifests(self.request.durations)
        # Machines that each run one partition must agree on all, so none uses its own past.
        if self.request.partition_index is None:
            measured = {**durations.remembered(self.cache, self.kind.name), **measured}
        return durations.expected(payloads, measured)

    def collect(self, output: Output, logs: Outputs) -> Finished:
        jits = self.checked_jits()
        with (
            self.journal(output) as journal,
            self.stage(logs) as stage,
            self._early_cleaner(jits) as early,
        ):
            listed = self.source.payloads(stage)
            partitions, part = self._partitions(listed)
            numbers = sorted(number for partition in partitions for number in partition)
            payloads = self.source.prepare(stage, [listed[number] for number in numbers])
            if self.part is None:
                check_beforehand(payloads, self.request)
            recorder = self._recorder(stage, jits, journal, early)
            runs = recorder.run(dict(zip(numbers, payloads, strict=True)), partitions)
            outcomes = [run.outcome for run in runs]
            durations.remember(self.cache, self.kind.name, outcomes)
            try:
                self._judge(runs)
                only = self.request.only_assemblies
                stripper = OtherAssemblies(only) if only else Harness.of(payloads)
                return self._finish(runs, stripper, early, jits, part, output, logs)
            except SpmiError as error:
                error.facts |= {
                    "payloads": list(map(attrs.asdict, outcomes)),
                    "logs": str(logs.folder),
                }
                raise

    def _partitions(
        self, payloads: Sequence[Payload]
    ) -> tuple[list[list[int]], CollectionPart | None]:
        """Those to run here, and what they are of the whole."""
        wanted = self.request.partition_count or self.request.workers.count
        partitions = balance(self.expected_seconds(payloads), wanted)
        index = self.request.partition_index
        if index is None:
            return partitions, self.part
        if index >= len(partitions):
            raise UsageError(
                f"there is no partition {index}",
                f"{count(len(payloads), 'payload')} fill partitions 0 to {len(partitions) - 1}.",
            )
        division = resume.digest([[payloads[n].name for n in members] for members in partitions])
        part = CollectionPart(plan=division, index=index, count=len(partitions))
        return [partitions[index]], part

    def _early_cleaner(self, jits: Jits) -> contextlib.AbstractContextManager[EarlyCleaner | None]:
        """A payload or the merge always takes one worker."""
        spare = self.request.workers.count - 1
        if not spare:
            return contextlib.nullcontext()
        setup = attrs.evolve(cleaning_setup(self.engine, jits.real, spare), yields=True)
        return contextlib.closing(EarlyCleaner(self.engine.replayer, setup))

    def _recorder(
        self, stage: Stage, jits: Jits, journal: resume.Journal, early: EarlyCleaner | None
    ) -> PayloadRecorder:
        runtime, jit = stage.runtime.runnable(), jits.real
        # A program may turn this off, and then nothing starts at Tier0.
        usual = {"TC_QuickJit": "1"} if self.kind.expect.tiering else {}
        environment = workload_environment(
            runtime, usual | dict(self.kind.settings), jit.options or ()
        )
        launcher = Launcher(
            stage, runtime, jit.path, environment, self.request.user_settings, self.request.timeout
        )
        libraries = resume.installation_state(stage.runtime.framework)
        installation = (stage.runtime.root, libraries, jit.sha256)
        shadows = (jits.shadow and jits.shadow.sha256, jits.shadow_options, jits.wide)
        sampler = find_sampler(self.request.sampler) if self.request.heat else None
        conditions = resume.digest(
            stable(environment),
            self.settings,
            installation,
            shadows,
            sampler and sampler.name,
        )
        setup = jits.install(stage.folder)
        if self.request.steady_with:
            earlier = CollectionFile.open(self.request.steady_with)
            profiles = self.engine.recorder.save_profiles(earlier, stage.folder / "profiles")
            setup = attrs.evolve(setup, profiles=profiles)
        side = self.request.workload.directory or Path.cwd()
        return PayloadRecorder(
            engine=self.engine,
            launcher=launcher,
            journal=journal,
            conditions=conditions,
            jits=jits,
            setup=setup,
            sampler=sampler,
            is_strict=self.is_strict,
            assemblies=AssemblyFinder(self.cache, stage.runtime.root),
            side=side.absolute() if self.request.inputs_key else None,
            early_cleaner=early,
        )

    def _judge(self, runs: Sequence[PayloadRun]) -> None:
        if self.part is None:
            outcomes = [run.outcome for run in runs]
            last_words = {run.outcome.name: run.last_words for run in runs}
            limit = self.request.max_failed_percent
            check_failures(outcomes, last_words, self.request.allow_partial, limit)
            return
        for run in runs:
            if not run.ok:
                log.warning("%s %s%s", run.outcome.name, run.outcome.reason, run.last_words)

    def _finish(
        self,
        runs: Sequence[PayloadRun],
        stripper: Stripper | None,
        early: EarlyCleaner | None,
        jits: Jits,
        part: CollectionPart | None,
        output: Output,
        logs: Outputs,
    ) -> Finished:
        good = [run for run in runs if run.ok]
        paths = [path for run in good for path in run.recorded.jits]
        used = self._recording_jits(jits.real, paths)
        provenance = Provenance(
            collection_type=self.kind,
            runtime=self.runtime().version,
            platform=self.engine.target(jits.real.guid).platform,
            jits=[RecordingJit(path=str(jit.path), sha256=jit.sha256) for jit in used],
            jit_options=self.request.user_settings,
            shadow=jits.described_shadow,
            wide=jits.wide,
            payload_sources=self.source.labels,
            rerun=self.rerun,
            payloads=[run.outcome for run in runs],
            part=part,
            missing=[run.outcome.name for run in runs if not run.ok],
            max_failed_percent=self.request.max_failed_percent,
            assemblies=all_assemblies([run.assemblies for run in good]),
            inputs=sealed(self.request.inputs_key, [run.inputs for run in runs]),
        )
        if not good:
            return finish_empty(output, provenance, self.engine)
        log.info("Merging, and cleaning by replay")
        files = [file for run in good for file in run.recorded.files]
        removed = Removed(duplicates=sum(run.duplicates for run in good))
        heats = [run.heat for run in good if run.heat]
        inputs = Inputs(files, provenance, removed, heat=LooseHeat.of(heats) if heats else None)
        early = early if jits.real in used else None
        cleaner = Cleaner(self.engine, self.request, used, logs.numbered(DROPPED), early)
        finished = finish(inputs, output, self.engine, cleaner, stripper)
        footprints = [run.footprint for run in runs if run.footprint]
        is_known = len(footprints) == len(runs)
        return attrs.evolve(finished, footprint=Footprint.of(footprints) if is_known else None)

    def _recording_jits(self, expected: Jit, paths: Sequence[Path]) -> list[Jit]:
        """The JITs that really recorded. A self-contained program brings its own."""
        by_hash: dict[str, Jit] = {}
        for path in filter(Path.is_file, dict.fromkeys(paths)):
            used = expected if path == expected.path else self.engine.jit(path)
            if used.sha256 == expected.sha256:
                by_hash[used.sha256] = expected
            elif used.sha256 not in by_hash:
                by_hash[used.sha256] = used
                log.warning(
                    "some processes had their own JIT. Replay those with -jit_path %s", path
                )
        return list(by_hash.values()) or [expected]
