"""How many of a profile's samples each recorded method has."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import attrs

from spmi.mch.collection import CollectionFile
from spmi.profiles.pprof import Stack, dotted_name
from spmi.profiles.pprof_file import read_pprof
from spmi.support.console import log
from spmi.support.errors import InputError

_BRACKETS = re.compile(r"\[[^\[\]]*\]")
_POLL = re.compile(r"System\.Threading\.Thread\.<?PollGC")  # where a thread waits to be sampled
_FEWEST_KNOWN = 0.01
_FINALITY = {"Tier1": 2, "FullOpts": 2, "OSR": 1}


def method_key(name: str) -> str:
    """What a profile's name and a context's agree in. Overloads and instantiations share it."""
    name = name.partition("(")[0]
    removed = 1
    while removed:
        name, removed = _BRACKETS.subn("", name)
    return name.replace("::", ".").replace(":", ".")


class SampleShare(NamedTuple):
    samples: int = 0
    namesakes: int = 0  # other overloads and instantiations, which those samples may belong to


@attrs.frozen
class Heat:
    samples: Counter[str]  # by the key of the method whose own code was running

    def by_context(self, collection: CollectionFile) -> dict[int, SampleShare]:
        """A profile names no tier. So a method's samples go to its most optimized code."""
        hot = [
            (key, info)
            for info in collection.describe()
            if (key := method_key(info.name or "")) in self.samples
        ]
        most_final: Counter[str] = Counter()
        names = defaultdict(set)
        for key, info in hot:
            names[key].add(info.name)
            most_final[key] = max(most_final[key], _FINALITY.get(info.tier or "", 0))
        if sum(self.samples[key] for key in names) < _FEWEST_KNOWN * self.samples.total():
            log.warning(
                "hardly any sample of the profile is in a method of %s. Either it is another "
                "program's, or the hot code is precompiled, and needs --disable_r2r.",
                collection.path,
            )
        return {
            info.number: SampleShare(self.samples[key], len(names[key]) - 1)
            for key, info in hot
            if key and _FINALITY.get(info.tier or "", 0) == most_final[key]
        }


def read_heat(path: Path) -> Heat:
    counts = read_pprof(path).sample_counts()
    if counts is None:
        raise InputError(
            f"{path} counts no samples", "Name a CPU profile, as `spmi profile record` writes."
        )
    samples: Counter[str] = Counter()
    for stack, count in counts.items():
        samples[method_key(dotted_name(_running(stack)))] += count
    if samples.total() <= 0:
        raise InputError(f"{path} has no sample", "Profile a program that runs for longer.")
    return Heat(+samples)


def _running(stack: Stack) -> str:
    """A frame's last line is the method that holds the inlined ones."""
    holders = (frame.lines[-1].function.name if frame.lines else "" for frame in stack.locations)
    return next((name for name in holders if not _POLL.match(name)), "")
