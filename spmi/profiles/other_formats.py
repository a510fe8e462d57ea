"""Recognizes profiles that people take for pprof files, to say what to do with them."""

import re
from pathlib import Path

from spmi.support.errors import InputError

_WITH_PPROF = "Convert it with `go tool pprof -proto -output NEW.pprof PROGRAM FILE`."
_LEGACY_TEXT = rb"heap profile:|\w+ profile: total \d|--- (contention|mutex|threadz|heapz)"
# gperftools starts with the words 0, 3 and 0, or 1 for Java, in the machine's width and order.
_LEGACY_CPU = (
    rb"\0{8}\x03\0{7}[\0\x01]\0{7}|\0{4}\x03\0{3}[\0\x01]\0{3}"
    rb"|\0{15}\x03\0{7}[\0\x01]|\0{7}\x03\0{3}[\0\x01]"
)
_TO_PPROF = "Have the profiler write pprof, or run the program under `spmi profile record`."
NETTRACE, PERF_DATA = b"Nettrace", b"PERFILE2"
SPEEDSCOPE = (
    rb'(?s)(\xef\xbb\xbf)?\s*\{.*?"(https://www\.speedscope\.app/|shared"\s*:\s*\{\s*"frames)'
)
FOLDED = rb"[^\0-\x1f]+ \d+(\.\d+)?\r?(\n|\Z)"  # a line of frames, and their count
# How each starts, its name, and the way to a pprof file.
_FORMATS = (
    (_LEGACY_TEXT, "a profile in pprof's legacy text format", _WITH_PPROF),
    (_LEGACY_CPU, "a CPU profile in gperftools' legacy binary format", _WITH_PPROF),
    (
        NETTRACE,
        "a nettrace file",
        "Run the program under `spmi profile record`, which converts its trace to pprof.",
    ),
    (PERF_DATA, "a perf.data file", "Convert it with perf_to_profile, of perf_data_converter."),
    (SPEEDSCOPE, "a speedscope file", _TO_PPROF),
    (FOLDED, "a file of folded stacks", _TO_PPROF),
)


def refuse_other_formats(path: Path, data: bytes) -> None:
    for start, name, hint in _FORMATS:
        if re.match(start, data):
            raise InputError(f"{path} is {name}, and this takes pprof's protobuf", hint)
