"""Gives each sample to one context and one offset in its code, and carries that through merges."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import attrs

from spmi.mch.collection import CollectionFile
from spmi.mch.framing import Damage
from spmi.mch.heat import NO_OFFSET, Heat, packed, unpacked
from spmi.mch.manifest import Manifest
from spmi.sampling.addresses import CodeMap, Sample
from spmi.sampling.log import JitWork, ProcessLog
from spmi.workloads.payload import Payload

_RUNTIME_LIBRARIES = ("libcoreclr.", "libclrgc", "coreclr.", "clrgc")
_KERNEL_START = 1 << 63
_MICROSECOND = 1000


@attrs.define
class LooseHeat:
    """Heat before its contexts have their numbers. All times are microseconds."""

    period: int = 0
    outside: Counter[str] = attrs.Factory(Counter)
    has_fixed_duration: bool = False
    gaps: list[str] = attrs.Factory(list)
    # By dedup key, and then by the size of the code and an offset in it.
    code: dict[bytes, Counter[tuple[int, int]]] = attrs.Factory(lambda: defaultdict(Counter))
    benchmarks: dict[str, Counter[bytes]] = attrs.Factory(lambda: defaultdict(Counter))  # likewise

    @classmethod
    def of(cls, parts: Iterable["LooseHeat"]) -> Self:
        whole = cls()
        for part in parts:
            whole.period = max(whole.period, part.period)
            whole.outside += part.outside
            whole.has_fixed_duration |= part.has_fixed_duration
            whole.gaps += part.gaps
            for key, times in part.code.items():
                whole.code[key] += times
            for name, own in part.benchmarks.items():
                whole.benchmarks[name] += own
        return whole

    def placed_in(self, collection: CollectionFile) -> Heat:
        times: Counter[tuple[int, int]] = Counter()
        rest, numbers = dict(self.code), {}
        for info in collection.describe():
            if info.key in rest:
                numbers[info.key] = info.number
            for (size, offset), time in rest.pop(info.key or b"", Counter()).items():
                times[info.number, offset if size == info.code_bytes else NO_OFFSET] += time
        unkept = Counter(unkept=sum(each.total() for each in rest.values()))
        return Heat(
            period=self.period,
            outside=dict(sorted((self.outside + unkept).items())),
            has_fixed_duration=self.has_fixed_duration,
            gaps=list(dict.fromkeys(self.gaps)),
            contexts=packed((*place, time) for place, time in times.items()),
            benchmarks={
                name: packed((numbers[key], NO_OFFSET, own[key]) for key in own.keys() & numbers)
                for name, own in self.benchmarks.items()
            },
        )

    def of_a_benchmark(self, name: str) -> Self:
        times = Counter({key: offsets.total() for key, offsets in self.code.items()})
        return attrs.evolve(self, benchmarks={name: times})


def heat_of_payload(
    payload: Payload, commands: Sequence[Sequence[ProcessLog]], processes: int
) -> LooseHeat:
    """Each command that it ran has its logs. `processes` is how many were recorded."""
    parts = [LooseHeat.of(map(_heat_of_process, logs)) for logs in commands]
    if payload.cases:
        cases = zip(parts, payload.cases, strict=False)
        parts = [part.of_a_benchmark(case.name) for part, case in cases]
    heat = LooseHeat.of(parts)
    if sum(map(len, commands)) < processes:
        heat.gaps.append("a process could not make its file of samples")
    reasons = dict.fromkeys(heat.gaps)
    gaps = [f"{payload.name} was not sampled in full, as {reason}" for reason in reasons]
    # A benchmark runs for a set time, however much it gets done by then.
    is_timed = bool(payload.service.duration or payload.cases)
    return attrs.evolve(heat, gaps=gaps, has_fixed_duration=is_timed)


def _heat_of_process(log: ProcessLog) -> LooseHeat:
    heat = LooseHeat(period=log.period // _MICROSECOND, gaps=log.gaps)
    addresses = {sample.stack[0] for sample in log.samples}
    compiled, libraries = CodeMap(log.compiled, addresses), CodeMap(log.libraries, addresses)
    jit_times = _JitTimes(log.jit_work)
    for sample in log.samples:
        address, time = sample.stack[0], sample.nanoseconds // _MICROSECOND
        code = compiled.at(address, sample.time)
        if code and code.time <= sample.time:
            heat.code[code.owner][code.size, address - code.start] += time
        elif sample not in jit_times:
            library = libraries.at(address, sample.time)
            heat.outside[_place(address, library.owner if library else None)] += time
    return heat


def _place(address: int, library: str | None) -> str:
    if library is None:
        return "native" if address >= _KERNEL_START else "precompiled"
    return "runtime" if library.lower().startswith(_RUNTIME_LIBRARIES) else "native"


class _JitTimes:
    def __init__(self, work: Sequence[JitWork]) -> None:
        self._outermost: list[JitWork] = []  # compilations can nest
        for each in sorted(work):
            last = self._outermost[-1] if self._outermost else None
            if last is None or last.thread != each.thread or last.end < each.end:
                self._outermost.append(each)

    def __contains__(self, sample: Sample) -> bool:
        at = bisect.bisect(self._outermost, (sample.thread, sample.time))
        before = self._outermost[at - 1] if at else None
        return before is not None and before.thread == sample.thread and sample.time <= before.end


def heat_of_inputs(
    manifests: Mapping[Path, Manifest | None], damaged: Iterable[Damage]
) -> LooseHeat | None:
    """Those of a merge. In a damaged file, a number may be another context's."""
    if not any(manifest and manifest.heat for manifest in manifests.values()):
        return None
    parts, unsound = [], {damage.file for damage in damaged}
    for path, manifest in manifests.items():
        if manifest and manifest.heat and str(path) not in unsound:
            parts.append(_loosened(manifest.heat, CollectionFile.open(path)))
        else:
            parts.append(
                LooseHeat(gaps=["some of the collections that were merged had no samples"])
            )
    return LooseHeat.of(parts)


def _loosened(heat: Heat, collection: CollectionFile) -> LooseHeat:
    loose = LooseHeat(heat.period, Counter(heat.outside), heat.has_fixed_duration, [*heat.gaps])
    contexts = heat.by_context(collection.numbers)
    keys = {}
    for info in collection.describe(sorted(contexts)):
        keys[info.number] = info.key or b""
        for offset, time in contexts[info.number].items():
            loose.code[keys[info.number]][info.code_bytes or 0, offset] += time
    for name, text in heat.benchmarks.items():
        for number, times in unpacked(text).items():
            loose.benchmarks[name][keys.get(number, b"")] += sum(times.values())
    return loose
