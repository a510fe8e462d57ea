"""Who takes the addresses in a recorded process. native/loader/sampler.h is the other end."""

import re
from collections.abc import Iterator
from pathlib import Path

import attrs

from spmi.dotnet.settings import variables
from spmi.sampling import perf, traces
from spmi.sampling.addresses import Sample
from spmi.sampling.log import ProcessLog, read_logs
from spmi.support.defaults import DEFAULT_SAMPLER
from spmi.support.errors import SpmiError, UsageError, suggest
from spmi.support.processes import Command

_SUSPECT_SHARE = 0.02
_PERF_DATA = "perf.data"


class Sampler:
    """The loader's own. Whoever samples, the loader logs where the code lies."""

    name = DEFAULT_SAMPLER

    def check(self) -> None:
        """Raises if it is not there."""

    def sampled(self, command: Command, folder: Path) -> Command:
        """`command` has the loader already. `folder` is for it alone."""
        return _with_variables(command, loader_variables(folder, "addresses"))

    def logs(self, folder: Path) -> Iterator[ProcessLog]:
        return read_logs(folder)


class _Perf(Sampler):
    name = "perf"

    def check(self) -> None:
        perf.check_installed()

    def sampled(self, command: Command, folder: Path) -> Command:
        command = perf.sampled(command, folder / _PERF_DATA, with_stacks=False)
        return _with_variables(command, loader_variables(folder))

    def logs(self, folder: Path) -> Iterator[ProcessLog]:
        logs = sorted(read_logs(folder), key=lambda log: -log.start)
        try:
            for pid, sample, _ in perf.read_samples(folder / _PERF_DATA, ""):
                # After an exec, one pid has two logs.
                own = (log for log in logs if log.pid == pid and log.start <= sample.time)
                if log := next(own, None):
                    log.samples.append(sample)
                    log.period = sample.nanoseconds
        except SpmiError:
            for log in logs:
                log.gaps.append("perf did not finish its file")
        return iter(logs)


class _EventPipe(Sampler):
    name = "eventpipe"

    def sampled(self, command: Command, folder: Path) -> Command:
        settings = variables(traces.settings(folder, traces.SAMPLES))
        return _with_variables(command, settings | loader_variables(folder))

    def logs(self, folder: Path) -> Iterator[ProcessLog]:
        logs = list(read_logs(folder))
        files = (traces.trace_file(folder, log.pid) for log in logs)
        taken = [traces.read_trace(file, may_be_cut=True) for file in files]
        for log, trace in zip(logs, taken, strict=True):
            log.period, log.samples = trace.period, list(_without_polls(trace))
            if not (trace.running or trace.elsewhere):
                log.gaps.append("EventPipe wrote no sample")
            elif has_hardly_any_running(*taken):
                log.gaps.append("EventPipe saw hardly a thread in managed code, as on .NET 9")
        return iter(logs)


SAMPLERS = {sampler.name: sampler for sampler in (Sampler(), _EventPipe(), _Perf())}


def find_sampler(name: str) -> Sampler:
    if name not in SAMPLERS:
        hint = suggest(name, SAMPLERS) or f"Name one of {', '.join(SAMPLERS)}."
        raise UsageError(f"there is no sampler {name}", hint)
    SAMPLERS[name].check()
    return SAMPLERS[name]


def loader_variables(folder: Path, samples: str = "") -> dict[str, str]:
    """`samples` is "addresses" or "stacks", if the loader is to take any."""
    wanted = {"SPMI_SAMPLES": samples} if samples else {}
    return {"SPMI_SAMPLES_DIRECTORY": str(folder), **wanted}


def has_hardly_any_running(*taken: traces.Trace) -> bool:
    """Some runtimes mark all samples, or nearly all, as taken outside managed code."""
    running = sum(len(trace.running) for trace in taken)
    return running < _SUSPECT_SHARE * (running + sum(len(trace.elsewhere) for trace in taken))


def _without_polls(trace: traces.Trace) -> Iterator[Sample]:
    methods = trace.code_map()

    def is_poll(address: int, time: int) -> bool:
        code = methods.at(address, time)
        return code is not None and re.match(traces.POLL, ".".join(code.owner[:2])) is not None

    for sample in trace.running:
        if stack := [address for address in sample.stack if not is_poll(address, sample.time)]:
            yield sample._replace(stack=stack)


def _with_variables(command: Command, added: dict[str, str]) -> Command:
    return attrs.evolve(command, environment={**command.environment, **added})
