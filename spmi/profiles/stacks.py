"""Names the stacks that the samplers took, as profiles."""

import re
from collections.abc import Iterable, Iterator, Sequence

from spmi.mch.names import frame_name
from spmi.profiles.pprof import CPU_TIME, SAMPLE_COUNTS, Label, Profile, Stack
from spmi.sampling.addresses import CodeMap, Sample
from spmi.sampling.log import BEHIND_A_REPLACEMENT, ProcessLog
from spmi.sampling.perf import PerfSample
from spmi.sampling.traces import Trace, TracedMethod

_WALL = ("wall", "nanoseconds")
_UNKNOWN = "[unknown]"
_MANAGED_SYMBOL = re.compile(r".*?\[[^\]]*\] (.+?)::([^(]+)\(.*")


def of_log(log: ProcessLog, trace: Trace, shows_values: bool) -> Profile:
    """The trace has the process's methods. Listing those at the end is no work of the program."""
    end = trace.rundown_start
    samples = [sample for sample in log.samples if end is None or sample.time < end]
    addresses = {_plain(address) for sample in samples for address in sample.stack}
    methods, libraries = CodeMap(trace.methods, addresses), CodeMap(log.libraries, addresses)

    def names(sample: Sample) -> Iterator[str]:
        """A word that is no code's address is one that the walk took for a caller's in error."""
        previous = None
        for depth, address in enumerate(_callers_of_osr(sample, methods)):
            library = libraries.at(address, sample.time)
            if library is None and (method := methods.at(address, sample.time)):
                previous = None
                yield frame_name(method.owner.owner, method.owner.name, shows_values)
            elif library and library.owner != previous:
                previous = library.owner
                yield f"[{library.owner}]"
            elif depth == 0:
                yield _UNKNOWN

    profile = _cpu_profile(samples, log.period)
    for sample in samples:
        values = [sample.nanoseconds // max(1, log.period), sample.nanoseconds]
        profile.add(_stack(names(sample), sample), values)
    return profile


def _callers_of_osr(sample: Sample, methods: CodeMap[TracedMethod]) -> Iterator[int]:
    """The method that OSR code has replaced only looks like its caller."""
    stack = list(reversed(sample.stack))
    while stack:
        if (address := stack.pop()) & BEHIND_A_REPLACEMENT:
            continue
        yield address
        method = methods.at(address, sample.time)
        if method and method.owner.is_osr and stack[1:] and stack[-2] & BEHIND_A_REPLACEMENT:
            stack[-2:] = [_plain(stack[-2])]


def _plain(address: int) -> int:
    return address & ~BEHIND_A_REPLACEMENT


def of_trace(trace: Trace, shows_values: bool) -> Profile:
    """The sampler stops sleeping threads too. Those count for `wall` alone."""
    methods, period = trace.code_map(), trace.period
    profile = Profile(
        types=(SAMPLE_COUNTS, _WALL, CPU_TIME),
        period_type=CPU_TIME,
        period=period,
        duration=trace.duration,
    )

    def names(sample: Sample) -> Iterator[str]:
        for address in sample.stack:
            method = methods.at(address, sample.time)
            yield (
                frame_name(method.owner.owner, method.owner.name, shows_values)
                if method
                else _UNKNOWN
            )

    for sample in trace.running:
        profile.add(_stack(names(sample), sample), [1, period, period])
    for sample in trace.elsewhere:
        profile.add(_stack(names(sample), sample), [0, period, 0])
    return profile


def of_perf(taken: Sequence[PerfSample], shows_values: bool) -> Profile:
    def name(symbol: str) -> str:
        found = _MANAGED_SYMBOL.fullmatch(symbol)
        return frame_name(found[1], found[2], shows_values) if found else symbol

    samples = [each.sample for each in taken]
    profile = _cpu_profile(samples, samples[-1].nanoseconds if samples else 0)
    for _, sample, symbols in taken:
        profile.add(_stack(map(name, symbols), sample), [1, sample.nanoseconds])
    return profile


def _cpu_profile(samples: Sequence[Sample], period: int) -> Profile:
    times = [sample.time for sample in samples] or [0]
    duration = max(times) - min(times)
    return Profile(
        types=(SAMPLE_COUNTS, CPU_TIME), period_type=CPU_TIME, period=period, duration=duration
    )


def _stack(names: Iterable[str], sample: Sample) -> Stack:
    return Stack.of(names, Label("thread id", number=sample.thread))
