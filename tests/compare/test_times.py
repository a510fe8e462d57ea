"""The rules for samples, on data that is built by hand."""

import base64
import random
import struct
from pathlib import Path

import attrs
import pytest

from spmi.collect.heat import heat_of_payload
from spmi.compare.times import MethodTime, SideTime, Times
from spmi.listing.align import align
from spmi.listing.heat import heat_by_line, samples_in_changed_blocks
from spmi.listing.lines import lines_of
from spmi.mch.heat import Heat, packed
from spmi.sampling.addresses import Code, Sample
from spmi.sampling.log import JitWork, ProcessLog, parse_log
from spmi.support.both import Both
from spmi.support.errors import DamagedError
from spmi.workloads.payload import Payload

MS = 1_000_000
PAYLOAD = Payload(name="app", command=["app"], directory=Path())


def side(total, **changes):
    usual = {"period": 4, "outside": {}, "has_fixed_duration": False, "gaps": []}
    return SideTime(total=total, **usual | changes)


def moved(base, diff, *cpu_ms):
    methods = [MethodTime(name=str(n), cpu_ms=ms, code="same") for n, ms in enumerate(cpu_ms)]
    return [each.name for _, each in Times(base=base, diff=diff, methods=methods).moved_methods()]


def test_only_what_is_beyond_chance_has_moved():
    pairs = [(40, 4), (1000, 1200), (1000, 400), (0, 200)]
    assert moved(side(2040), side(1804), *pairs) == ["2", "3"]
    assert moved(side(2040), side(1804, gaps=["no timer"]), *pairs) == []
    assert moved(side(2040), None, *pairs) == []


def test_chance_alone_moves_nothing_among_many_methods():
    chance = random.Random(1)

    def sampled(rate):
        return 4 * sum(chance.random() < rate / 2000 for _ in range(2000))

    rates = [400 / rank for rank in range(1, 101)]
    for _ in range(10):
        assert moved(side(8000), side(8000), *((sampled(r), sampled(r)) for r in rates)) == []


def test_a_run_of_fixed_duration_compares_shares():
    timed = {"has_fixed_duration": True}
    twice_the_threads = [(1000, 2000), (3000, 6000)]
    assert moved(side(4000), side(8000), *twice_the_threads) == ["0", "1"]
    assert moved(side(4000, **timed), side(8000, **timed), *twice_the_threads) == []
    assert moved(side(4000, **timed), side(8000, **timed), (1000, 500), (3000, 7500)) == ["0"]


def test_a_sample_goes_to_the_code_that_was_there_then():
    log = ProcessLog(pid=1, start=0, period=4 * MS, gaps=[])
    log.compiled = [Code(10, 1000, 50, b"freed"), Code(30, 1020, 50, b"next")]
    log.libraries = [Code(99, 5000, 100, "libcoreclr.so"), Code(0, 6000, 100, "libc.so.6")]
    log.jit_work = [JitWork(7, 40, 60), JitWork(7, 45, 50)]
    taken = [
        (20, 7, 1030),
        (35, 7, 1030),
        (55, 7, 5000),
        (55, 8, 5000),
        (70, 7, 6000),
        (5, 7, 1000),
    ]
    log.samples = [Sample(time, thread, 4 * MS, [address]) for time, thread, address in taken]
    heat = heat_of_payload(PAYLOAD, [[log]], 1)
    assert heat.code == {b"freed": {(50, 30): 4000}, b"next": {(50, 10): 4000}}
    assert heat.outside == {"runtime": 4000, "native": 4000, "precompiled": 4000}
    assert heat_of_payload(PAYLOAD, [[log]], 2).gaps


def test_a_log_whose_threads_were_ended_in_mid_write():
    def record(kind, address):
        return struct.pack("<HHIQQQ", kind, 32, 7, 99, 2, address)

    data = (
        struct.pack("<IIQQ", 1, 0, MS, 0) + record(1, 5) + bytes(24) + record(0, 6) + record(1, 0)
    )
    for padding in (0, 4096):
        samples = parse_log(data + bytes(padding), 0).samples
        assert samples == [Sample(99, 7, 2 * MS, [5]), Sample(99, 7, 2 * MS, [0])]
    chance = random.Random(1)
    for size in range(24, len(data)):
        damaged = bytes(byte if chance.random() < 0.9 else 8 for byte in data[:size])
        assert len(parse_log(damaged, 0).samples) <= 3


def test_damaged_samples_in_a_manifest_are_named():
    rows = packed([(2, 0, 8), (1, 4, 16)])
    heat = Heat(period=4, outside={}, has_fixed_duration=False, gaps=[], contexts=rows)
    assert heat.by_context([1, 2]) == {1: {4: 16}, 2: {0: 8}}
    assert heat.by_context([1]) == {1: {4: 16}}
    for text in ("A", base64.b64encode(b"no zlib").decode(), packed([(1, 2)]), rows[:-12]):
        with pytest.raises(DamagedError, match="samples in a manifest"):
            attrs.evolve(heat, contexts=text).by_context([1, 2])


LISTING = """\
G_M000_IG01:
       test     edi, edi
       js       SHORT G_M000_IG03
G_M000_IG02:
       mulsd    xmm0, qword ptr [reloc @RWD00]
       dec      edi
       jne      SHORT G_M000_IG02
       ret
G_M000_IG03:
       call     CORINFO_HELP_THROW
RWD00  \tdq\t4000000000000000h
"""
RAN = [("test", 0), ("js", 0), ("mulsd", 10), ("dec", 30), ("jne", 0), ("ret", 1), ("call", 0)]


def test_heat_is_shown_only_beside_the_instructions_that_ran():
    heat = heat_by_line(LISTING, RAN)
    assert lines_of(LISTING, heat)[5].with_share == " 73.2% dec      edi"
    assert heat_by_line(LISTING.replace("dec ", "sub "), RAN) == []


@pytest.mark.parametrize(
    ("old", "new", "samples"),
    [
        ("jne ", "jg  ", 40),
        ("       dec", "       nop      \n       dec", 40),
        ("4000", "4008", 40),
        ("THROW", "OVERFLOW", 0),
        ("RWD00  ", "G_M000_IG04:\n       int3     \nRWD00  ", 0),
        ("G_M000_IG01:", "; a remark\nG_M000_IG01:", None),
    ],
)
def test_the_samples_of_the_blocks_that_changed(old, new, samples):
    runs = align(Both(LISTING, LISTING.replace(old, new)).map(lines_of))
    assert samples_in_changed_blocks(runs, Both(heat_by_line(LISTING, RAN), [])) == samples
