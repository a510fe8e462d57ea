"""Reads any tool's CPU profile, as far as ranking needs: how often each function's own code ran."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from spmi.profiles import stacks
from spmi.profiles.other_formats import FOLDED, NETTRACE, PERF_DATA, SPEEDSCOPE
from spmi.profiles.packed import read_packed
from spmi.profiles.pprof import Profile
from spmi.profiles.pprof_file import parse_pprof
from spmi.sampling import perf, traces
from spmi.support.errors import InputError
from spmi.support.userfiles import decode_text

Weighed = tuple[Sequence[str], float]  # a stack with its leaf last, and its samples

# dotnet-trace ends each stack in one of these. The second is mostly a thread that waits.
_ON_THE_CPU, _NOT_IN_MANAGED_CODE = "CPU_TIME", "UNMANAGED_CODE_TIME"
_POLL = re.compile(rf"(?:[\w.]+!)?{traces.POLL}")
_MILLISECONDS = {"nanoseconds": 1e-6, "microseconds": 1e-3, "milliseconds": 1, "seconds": 1e3}
_SAMPLES_IN_A_UNIT = {**_MILLISECONDS, "none": 1}  # where there is only time, each ms is a sample


def read_leaves(path: Path) -> Counter[str]:
    """By the names that the file has."""
    weights: dict[str, float] = defaultdict(float)
    for stack, weight in _stacks(path):
        if _NOT_IN_MANAGED_CODE not in stack[-1:]:
            own = (name for name in reversed(stack) if name != _ON_THE_CPU)
            weights[next((name for name in own if not _POLL.match(name)), "")] += weight
    leaves = +Counter({name: round(weight) for name, weight in weights.items()})
    if not leaves:
        raise InputError(f"{path} has no sample", "Profile a program that runs for longer.")
    return leaves


def _stacks(path: Path) -> Iterable[Weighed]:
    with path.open("rb") as file:  # these two may be larger than all others
        start = file.read(8)
    if start == NETTRACE:
        return _of_profile(stacks.of_trace(traces.read_trace(path), shows_values=True), path)
    if start == PERF_DATA:
        hint = "Fold its stacks on the machine that recorded it, and name that file."
        return [(each.symbols[:1], 1) for each in perf.read_samples(path, hint)]
    data = read_packed(path)
    if re.match(SPEEDSCOPE, data):
        try:
            return list(_of_speedscope(json.loads(data)))
        except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
            hint = "Export it again, as a profile of time or of samples."
            raise InputError(f"{path} is no whole speedscope file of CPU time", hint) from None
    if re.match(FOLDED, data):
        return _of_folded(decode_text(data, path), path)
    try:
        return _of_profile(parse_pprof(data, path), path)
    except InputError as error:
        error.hint += " The other formats are .nettrace, speedscope, perf.data and folded stacks."
        raise


def _of_profile(profile: Profile, path: Path) -> Iterator[Weighed]:
    counts = profile.sample_counts()
    if counts is None:
        hint = "Name a CPU profile, as `spmi profile record` writes."
        raise InputError(f"{path} counts no samples", hint)
    for stack, count in counts.items():
        # A frame's last line is the method that holds the inlined ones.
        names = [frame.lines[-1].function.name if frame.lines else "" for frame in stack.locations]
        yield names[::-1], count


def _of_speedscope(document: Any) -> Iterator[Weighed]:
    names = [str(frame["name"]) for frame in document["shared"]["frames"]]
    for profile in document["profiles"]:
        scale = _SAMPLES_IN_A_UNIT[profile["unit"]]
        is_sampled = profile["type"] == "sampled"
        for frames, weight in _sampled(profile) if is_sampled else _evented(profile):
            # Only the end of a stack is of use. `round` refuses what is no finite number.
            yield [names[frame] for frame in frames[-8:]], round(1e6 * scale * weight) / 1e6


def _sampled(profile: Any) -> Iterator[tuple[Sequence[int], float]]:
    return zip(profile["samples"], profile["weights"], strict=True)


def _evented(profile: Any) -> Iterator[tuple[Sequence[int], float]]:
    frames: list[int] = []
    since = 0.0
    for event in profile["events"]:
        at = float(event["at"])
        if frames:
            yield frames, at - since
        if event["type"] == "O":
            frames.append(event["frame"])
        else:
            frames.pop()
        since = at


def _of_folded(text: str, path: Path) -> Iterator[Weighed]:
    for number, line in enumerate(text.splitlines(), 1):
        if found := re.fullmatch(r"(.*\S)\s+(\d{1,30}(?:\.\d+)?)\s*", line):
            yield found[1].split(";"), float(found[2])
        elif line.strip():
            problem = f"{path}, line {number}: a folded stack does not end in its count"
            raise InputError(problem, "Export the profile again.")
