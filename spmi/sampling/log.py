"""Reads what the loader logged of one process. native/common/sample_log.h is the other end."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.sampling.addresses import Code, Sample

_FRONT = struct.Struct("<IIQQ")
_RECORD = struct.Struct("<HHIQ")
_LIBRARY = struct.Struct("<QQ")
_COMPILATION = struct.Struct("<QQQ16s")
_WORD = 8
_SAMPLE_KIND, _LIBRARY_KIND, _COMPILATION_KIND = 1, 2, 3
_MOST_UNSAMPLED, _MOST_PERIODS_LOST = 0.1, 10  # the last ticks of each thread are lost anyway
BEHIND_A_REPLACEMENT = 1 << 62  # the bit of a caller that counts only behind OSR code
_GAPS = {
    1: "the system gave a thread no timer",
    2: "the program uses or blocks SIGURG, which the sampler needs",
    4: "there was no room on the disk for more samples",
}


class JitWork(NamedTuple):
    """A time in which a thread ran the JIT or the shim."""

    thread: int
    start: int
    end: int


@attrs.define(kw_only=True)
class ProcessLog:
    pid: int
    start: int
    period: int  # in nanoseconds, like all times here
    gaps: list[str]  # why samples are missing
    samples: list[Sample] = attrs.Factory(list)
    libraries: list[Code[str]] = attrs.Factory(list)  # native ones, by their file names
    compiled: list[Code[bytes]] = attrs.Factory(list)  # by the dedup keys of their contexts
    jit_work: list[JitWork] = attrs.Factory(list)


def read_logs(folder: Path) -> Iterator[ProcessLog]:
    for path in sorted(folder.glob("*.samples")):
        data = path.read_bytes()
        if len(data) >= _FRONT.size:  # or else its process ended while making it
            yield parse_log(data, int(path.stem.partition("-")[0]))


def parse_log(data: bytes, start: int) -> ProcessLog:
    pid, gap_bits, period, cpu_time = _FRONT.unpack_from(data)
    gaps = [reason for bit, reason in _GAPS.items() if gap_bits & bit]
    log = ProcessLog(pid=pid, start=start, period=period, gaps=gaps)
    for kind, thread, time, body in _records(data):
        if kind == _SAMPLE_KIND and len(body) > _WORD:
            periods, *stack = memoryview(body).cast("Q")
            log.samples.append(Sample(time, thread, periods * period, stack))
        elif kind == _COMPILATION_KIND and len(body) == _COMPILATION.size:
            end, address, size, key = _COMPILATION.unpack(body)
            log.compiled.append(Code(end, address, size, key))
            log.jit_work.append(JitWork(thread, time, end))
        elif kind == _LIBRARY_KIND and len(body) > _LIBRARY.size:
            first, last = _LIBRARY.unpack_from(body)
            path = body[_LIBRARY.size :].rstrip(b"\0").decode(errors="replace")
            log.libraries.append(Code(time, first, last - first, os.path.basename(path)))
    unsampled = cpu_time - sum(sample.nanoseconds for sample in log.samples)
    if unsampled > max(_MOST_UNSAMPLED * cpu_time, _MOST_PERIODS_LOST * period) and not gaps:
        log.gaps.append(
            "some threads were too short, blocked the sampler's SIGURG, or could get no timer"
        )
    return log


def _records(data: bytes) -> Iterator[tuple[int, int, int, bytes]]:
    """A thread that was ended in mid-write leaves zeros, or a record of no kind."""
    end = min(len(data.rstrip(b"\0")), len(data) - _RECORD.size)
    at = _FRONT.size
    while at < end:
        kind, size, thread, time = _RECORD.unpack_from(data, at)
        if size < _RECORD.size or size % _WORD or at + size > len(data):
            at += _WORD
            continue
        yield kind, thread, time, data[at + _RECORD.size : at + size]
        at += size
