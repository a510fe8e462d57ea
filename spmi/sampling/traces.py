"""The samples and the methods in a trace of EventPipe, and the settings that ask for them."""

import contextlib
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.sampling import nettrace
from spmi.sampling.addresses import Code, CodeMap, Sample
from spmi.support.errors import InputError

SAMPLES = "Microsoft-DotNETCore-SampleProfiler:0:5"
METHODS = f"{nettrace.RUNTIME}:0x10:5"  # an event for each that the JIT compiles
POLL = r"System\.Threading\.Thread\.<?PollGC"  # where a thread waits to be sampled

_SAMPLE_EVENT = (SAMPLES.partition(":")[0], 0)
_RUNDOWN = f"{nettrace.RUNTIME}Rundown"  # it lists the methods that are there at the end
_METHOD_EVENTS = ((_RUNDOWN, 144), (nettrace.RUNTIME, 143))
_METHOD = struct.Struct("<16xQI4xI")
_TIER_BITS, _OSR = 7 << 7, 5 << 7  # of its flags
_IN_MANAGED_CODE = b"\x02\x00\x00\x00"


class TracedMethod(NamedTuple):
    owner: str
    name: str
    is_osr: bool


@attrs.define
class Trace:
    running: list[Sample] = attrs.Factory(list)  # of threads in managed code
    elsewhere: list[Sample] = attrs.Factory(list)  # most of those threads were waiting
    methods: list[Code[TracedMethod]] = attrs.Factory(list)
    period: int = 0  # in nanoseconds, like the next two
    duration: int = 0
    rundown_start: int | None = None

    def code_map(self) -> CodeMap[TracedMethod]:
        stacks = {sample.stack for sample in (*self.running, *self.elsewhere)}
        return CodeMap(self.methods, (address for stack in stacks for address in stack))


def settings(folder: Path, events: str) -> dict[str, str]:
    return {
        "EnableEventPipe": "1",
        "EventPipeConfig": events,
        "EventPipeRundown": "1",
        "EventPipeOutputPath": str(folder / "{pid}.nettrace"),
    }


def trace_file(folder: Path, pid: int) -> Path:
    return folder / f"{pid}.nettrace"


def read_trace(path: Path, *, may_be_cut: bool = False) -> Trace:
    """A process that a signal ends leaves its trace cut short."""
    trace = Trace()
    samples = []
    spans: dict[int, tuple[int, int, int]] = {}  # each thread's first and last time, and count
    for event in _whole_events(path) if may_be_cut else nettrace.events(path):
        time = event.nanoseconds
        if event.kind == _SAMPLE_EVENT:
            samples.append((time, event.thread, event.stack, event.payload == _IN_MANAGED_CODE))
            first, last, number = spans.get(event.thread, (time, time, 0))
            spans[event.thread] = min(first, time), max(last, time), number + 1
        elif event.kind in _METHOD_EVENTS and len(event.payload) > _METHOD.size:
            texts = event.payload[_METHOD.size :].decode("utf-16-le", "replace")
            owner, _, rest = texts.partition("\0")
            start, size, flags = _METHOD.unpack_from(event.payload)
            method = TracedMethod(owner, rest.partition("\0")[0], flags & _TIER_BITS == _OSR)
            # A call that ends a method returns to the address behind it.
            trace.methods.append(Code(time, start, size + 1, method))
        if event.kind[0] == _RUNDOWN and trace.rundown_start is None:
            trace.rundown_start = time
    trace.duration = max((last - first for first, last, _ in spans.values()), default=0)
    # The sampler is slower than its nominal millisecond, so the time comes from the time stamps.
    most_samples = max((number for _, _, number in spans.values()), default=1)
    trace.period = trace.duration // max(1, most_samples - 1)
    for time, thread, stack, is_running in samples:
        sample = Sample(time, thread, trace.period, stack)
        (trace.running if is_running else trace.elsewhere).append(sample)
    return trace


def _whole_events(path: Path) -> Iterator[nettrace.Event]:
    with contextlib.suppress(InputError, FileNotFoundError):
        yield from nettrace.events(path)
