"""Runs payloads under an engine's shim. However a payload ends, the result is a value."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect import resume
from spmi.collect.assemblies import AssemblyFinder
from spmi.collect.case_copies import in_programs_folders
from spmi.collect.case_packing import CasePacker, packed_in, unpacked
from spmi.collect.early_cleaning import EarlyCleaner
from spmi.collect.failures import outcome_beforehand
from spmi.collect.heat import LooseHeat, heat_of_payload
from spmi.collect.inputs import PayloadInputs
from spmi.collect.jits import Jits
from spmi.collect.outcomes import mixed_versions, outcome_of
from spmi.collect.program_settings import overridden_settings
from spmi.collect.settling import has_settled
from spmi.collect.unfinished import Inquiry
from spmi.dotnet.hosting import linked_runtimes
from spmi.engines.interface import Engine, Installation
from spmi.engines.options import check_values
from spmi.engines.recording_types import Lookups, Recorded, RecordingSetup
from spmi.engines.replay_types import Jit
from spmi.executors.local import LocalExecutor, Runner
from spmi.mch.collection import CollectionFile
from spmi.mch.header import ContextInfo
from spmi.mch.manifest import LoadedAssembly, PayloadOutcome
from spmi.sampling.samplers import Sampler
from spmi.support.console import count, log, some
from spmi.support.defaults import PAYLOAD_TIMEOUT
from spmi.support.errors import InputError, suggest
from spmi.support.footprints import Footprint
from spmi.support.locations import as_folder
from spmi.support.processes import Command, Ending
from spmi.support.quotes import quotes_in
from spmi.workloads.benchmarkdotnet.harness import NAMESPACES, coverage
from spmi.workloads.launcher import Launcher, last_words
from spmi.workloads.logs import log_label
from spmi.workloads.payload import Payload, PayloadEnd
from spmi.workloads.programs import find_program

_SYSTEM_DATA = ("/etc/", "/usr/share/", "/usr/lib/terminfo/", "/lib/terminfo/")
_LOAD = "load"  # the folder for its notes
_SAMPLES = "samples-"  # how the folder for those of one command starts
_RUNTIME_SETTINGS = ("TieredCompilation", "TieredPGO", "ReadyToRun", "TC_CallCountingDelayMs")


@attrs.frozen
class PayloadRun:
    outcome: PayloadOutcome
    recorded: Recorded
    duplicates: int = 0  # contexts that were taken out of its recordings already
    last_words: str = ""
    assemblies: Sequence[LoadedAssembly] | None = None
    inputs: str | None = None  # a digest, which could give a secret away as it has no key
    heat: LooseHeat | None = None
    footprint: Footprint | None = None

    @property
    def ok(self) -> bool:
        return self.outcome.status == "ok"


@attrs.frozen
class _KeptRun:
    outcome: PayloadOutcome
    duplicates: int
    assemblies: Sequence[LoadedAssembly] | None = None
    inputs: str | None = None

    def run(self, recorded: Recorded) -> PayloadRun:
        return PayloadRun(self.outcome, recorded, self.duplicates, "", self.assemblies, self.inputs)


@attrs.frozen(kw_only=True)
class PayloadRecorder:
    engine: Engine
    launcher: Launcher
    journal: resume.Journal
    conditions: str  # a digest of what else decides the recordings
    jits: Jits
    setup: RecordingSetup
    sampler: Sampler | None
    is_strict: bool  # a process of another version of .NET fails its payload
    assemblies: AssemblyFinder
    side: Path | None  # the folder of a comparison's side, if the payloads' inputs are wanted
    early_cleaner: EarlyCleaner | None

    def run(
        self, payloads: Mapping[int, Payload], partitions: Sequence[Sequence[int]]
    ) -> list[PayloadRun]:
        """`partitions` hold the keys of `payloads`, and the runs come in the order of those."""
        fingerprints = resume.Fingerprints(self.launcher.stage.folder)
        keys = {
            number: resume.digest(self.conditions, fingerprints.of(payload))
            for number, payload in payloads.items()
        }
        log.info(
            "Recording %s in %s", count(len(keys), "payload"), count(len(partitions), "partition")
        )

        def work(number: int, runner: Runner) -> tuple[int, PayloadRun]:
            key = keys[number]
            run = self._earlier(payloads[number], key) or self._run_one(
                payloads[number], number, key, runner
            )
            return number, run

        return [run for _, run in sorted(LocalExecutor(len(partitions)).run(partitions, work))]

    def _earlier(self, payload: Payload, key: str) -> PayloadRun | None:
        found = self.journal.find(key, _KeptRun)
        if found is None:
            return None
        directory, kept = found
        log.info("  %-7s %6.1f s  %s", "resumed", kept.outcome.seconds, kept.outcome.name)
        _warn_of(kept.outcome)
        recorded = self._recorded(directory, directory / "no log")
        return attrs.evolve(kept.run(recorded), heat=self._heat(payload, recorded, directory))

    def _run_one(self, payload: Payload, number: int, key: str, runner: Runner) -> PayloadRun:
        if payload.problem:
            words = quotes_in(payload.problem)
            return PayloadRun(outcome_beforehand(payload), Recorded(files=[]), last_words=words)
        directory = self.journal.begin(key, number)
        command = self.launcher.command(payload, number)
        setup = attrs.evolve(self.setup, discarded=NAMESPACES if payload.cases else ())
        environment = self.engine.recorder.prepare(directory, command.environment, setup)
        timeout = command.timeout or PAYLOAD_TIMEOUT
        command = attrs.evolve(command, environment=environment, timeout=timeout)
        if self.side and payload.service.load:
            runner = self._watching_the_load(runner, command, directory / _LOAD)
        if self.sampler:
            runner = _sampling(runner, command, self.sampler, directory)
        packer = CasePacker(directory)
        if payload.cases and not self.engine.request.skip_cleanup:
            runner = packer.after_each(runner)
        try:
            with self._cleaning(payload, directory):
                end = self.launcher.run(payload, command, runner)
        finally:
            recorded = self._recorded(directory, command.stderr)
        label = log_label(number, payload.name)
        inquiry = Inquiry(self.engine, self.jits, self.launcher.stage.logs, label, command.stderr)
        findings = inquiry.findings(recorded.unfinished, end.crash or end.ending)
        recorded = attrs.evolve(recorded, unfinished=())
        outcome = outcome_of(payload, end, recorded, findings)
        if self.is_strict and recorded.other_series and outcome.status == "ok":
            outcome = attrs.evolve(
                outcome, status="failed", reason=mixed_versions(recorded), notes=[]
            )
        heat = self._heat(payload, recorded, directory) if outcome.status == "ok" else None
        duplicates = packer.duplicates
        if payload.cases and outcome.status == "ok":
            outcome = self._judge_benchmarks(payload, outcome, recorded)
        kept, footprint = _KeptRun(outcome, duplicates), None
        if outcome.status == "ok":
            outcome = attrs.evolve(outcome, settled=self._has_settled(payload, end, recorded))
            overridden = overridden_settings(payload, command.environment, recorded.read or ())
            outcome = attrs.evolve(outcome, overridden=list(dict.fromkeys(overridden)))
            lasting = in_programs_folders(payload, recorded)
            assemblies = self.assemblies.loaded(lasting.read, command.environment)
            inputs = self._inputs(payload, lasting, directory)
            kept = _KeptRun(outcome, duplicates, assemblies, inputs)
            outcome, footprint = self._keep(payload, kept, recorded, directory)
        log.info("  %-7s %6.1f s  %s", outcome.status, outcome.seconds, _title(outcome))
        _warn_of(outcome)
        words = "" if outcome.status == "ok" else last_words(command.stdout, command.stderr)
        words = quotes_in(end.failure or "") + words
        run = attrs.evolve(kept.run(recorded), outcome=outcome, last_words=words)
        return attrs.evolve(run, heat=heat, footprint=footprint)

    def _recorded(self, directory: Path, stderr: Path) -> Recorded:
        recorded = self.engine.recorder.finish(directory, stderr)
        return attrs.evolve(recorded, files=[*packed_in(directory), *recorded.files])

    def _cleaning(
        self, payload: Payload, directory: Path
    ) -> contextlib.AbstractContextManager[None]:
        """The files of benchmarks are deleted early, which Windows refuses while they are open."""
        if self.early_cleaner is None or payload.cases:
            return contextlib.nullcontext()
        return self.early_cleaner.following(directory)

    def _heat(self, payload: Payload, recorded: Recorded, directory: Path) -> LooseHeat | None:
        if self.sampler is None:
            return None
        folders = sorted(directory.glob(f"{_SAMPLES}*"))
        commands = [list(self.sampler.logs(folder)) for folder in folders]
        heat = heat_of_payload(payload, commands, len(recorded.files))
        for gap in heat.gaps:
            log.warning("%s", gap)
        return heat

    def _watching_the_load(self, runner: Runner, server: Command, directory: Path) -> Runner:
        """The load then notes in `directory` what it reads, and is still not recorded."""
        directory.mkdir()

        def run(command: Command) -> Ending:
            if command.stdout == server.stdout:
                return runner(command)
            environment = self.engine.recorder.watch(directory, command.environment)
            return runner(attrs.evolve(command, environment=environment))

        return run

    def _inputs(self, payload: Payload, recorded: Recorded, directory: Path) -> str | None:
        """None if they are not wanted, or if some cannot be seen, as on Windows."""
        if not (self.side and recorded.read and recorded.lookups.found) or recorded.unrecorded:
            return None
        load = None
        if payload.service.load:
            load = self.engine.recorder.finish(directory / _LOAD, directory / "no log")
        stage = self.launcher.stage
        unrelated = [self.journal.folder, stage.cache.root / "dotnet", *map(Path, _SYSTEM_DATA)]
        unrelated += [
            stage.runtime.root,
            self.launcher.runtime.root,
            *linked_runtimes(stage.folder),
            *filter(None, [self.setup.profiles]),
        ]
        inputs = PayloadInputs(self.side, stage, unrelated, resume.began(directory))
        return inputs.digest(payload, recorded, load)

    def _keep(
        self, payload: Payload, kept: _KeptRun, recorded: Recorded, directory: Path
    ) -> tuple[PayloadOutcome, Footprint | None]:
        """Keeps its work for a rerun, if that can tell whether the inputs have changed."""
        if recorded.read is None and payload.driver == "command" and not find_program(payload):
            # A script starts them.
            return attrs.evolve(kept.outcome, has_unlisted_inputs=True), None
        original = self.launcher.stage.builds.original
        read = self._users(recorded.read or (), directory)
        listed = {original(path).resolve() for path in resume.listed_inputs(payload)}
        unlisted = any(path.exists() and path.resolve() not in listed for path in read)
        outcome = attrs.evolve(kept.outcome, has_unlisted_inputs=unlisted)
        lookups = self._users_lookups(recorded.lookups)
        if (directory / _LOAD).exists():
            load = self.engine.recorder.finish(directory / _LOAD, directory / "no log")
            read += self._users(load.read or (), directory)
        kept = attrs.evolve(kept, outcome=outcome)
        footprint = self.journal.complete(directory, kept, read, lookups)
        named = Footprint.take(self._users(list(resume.listed_inputs(payload))))
        return outcome, footprint and Footprint.of([footprint, named])

    def _users_lookups(self, lookups: Lookups) -> Lookups:
        """Without the places where names come and go in any run."""
        own = [self.journal.folder, self.launcher.stage.cache.root / "logs", Path("/dev")]
        shared = Path(tempfile.gettempdir())
        return Lookups(
            listed=[path for path in self._users(lookups.listed, *own) if path != shared],
            found=self._users(lookups.found, *own),
            absent=self._users(lookups.absent, *own),
            made=self._users(lookups.made, *own),
        )

    def _users(self, paths: Sequence[Path], *own: Path) -> list[Path]:
        """The key of a payload covers spmi's own files, and each run has new copies of some."""
        stage = self.launcher.stage
        places = [*own, stage.folder, stage.cache.root / "dotnet", self.launcher.runtime.root]
        starts = (*map(as_folder, places), *_SYSTEM_DATA)
        originals = map(stage.builds.original, paths)
        return [path for path in originals if not as_folder(path).startswith(starts)]

    def _has_settled(self, payload: Payload, end: PayloadEnd, recorded: Recorded) -> bool | None:
        """Only a program that is the whole command is known to have run until its end."""
        is_alone = (
            payload.driver == "command" and find_program(payload) and len(recorded.files) == 1
        )
        if not is_alone:
            return None
        collection = CollectionFile.open(recorded.files[0])
        return has_settled(collection.describe(), end.ending.seconds)

    def _judge_benchmarks(
        self, payload: Payload, outcome: PayloadOutcome, recorded: Recorded
    ) -> PayloadOutcome:
        found = coverage(payload, self._contexts(recorded))
        if found.unrecorded:
            reason = f"ran, but the method of {some(found.unrecorded)} was not recorded"
            return attrs.evolve(outcome, status="failed", reason=reason)
        notes = list(outcome.notes)
        if found.unoptimized:
            notes.append(f"{some(found.unoptimized)} ended before reaching Tier1")
        return attrs.evolve(outcome, notes=notes, optimized_contexts=found.optimized_contexts)

    def _contexts(self, recorded: Recorded) -> Iterator[ContextInfo]:
        for file in unpacked(recorded.files):
            if file.stat().st_size:
                yield from self.engine.open(CollectionFile.open(file)).describe()


def _sampling(runner: Runner, own: Command, sampler: Sampler, directory: Path) -> Runner:
    """A payload can run several commands. Those with other logs are its load."""
    numbers = itertools.count()

    def run(command: Command) -> Ending:
        if command.stdout != own.stdout:
            return runner(command)
        folder = directory / f"{_SAMPLES}{next(numbers):06}"
        folder.mkdir()
        return runner(sampler.sampled(command, folder))

    return run


def _warn_of(outcome: PayloadOutcome) -> None:
    for note in [*outcome.notes, *outcome.overridden]:
        log.warning("%s: %s", outcome.name, note)


def _title(outcome: PayloadOutcome) -> str:
    if outcome.prepared is None:
        return outcome.name
    return (
        f"{outcome.name}: {count(outcome.prepared, 'method')} prepared, {outcome.skipped:,} skipped"
    )


def check_settings(runtime: Installation, jit: Jit, chosen: Mapping[str, str]) -> None:
    """A setting that nothing reads would be lost without a trace."""
    if jit.options is None:
        return
    check_values(jit, chosen)
    for name in chosen:
        if name not in jit.options and not runtime.knows_setting(name):
            problem = f"neither the JIT nor the runtime reads the setting {name}"
            if hint := suggest(name, [*jit.options, *_RUNTIME_SETTINGS]):
                raise InputError(problem, f"{hint}Names are case-sensitive.")
            log.warning("%s", problem)
