"""Repeated, pinned runs of payloads, and their comparison with a baseline."""

import contextlib
import os
import platform
import re
import signal
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect.resume import digest
from spmi.profiles.running import Session
from spmi.support import markup
from spmi.support.console import progress
from spmi.support.errors import InputError
from spmi.support.processes import run_tool
from spmi.support.stats import CONFIDENCE, RelativeChange, unpaired_change

FORMAT_VERSION = 1


@attrs.frozen(kw_only=True)
class Results:
    conditions: Mapping[str, str]
    seconds: Mapping[str, Sequence[float]]


@attrs.frozen
class Timing:
    name: str
    seconds: float
    baseline_seconds: float | None = None
    change: RelativeChange | None = None
    significant: bool = False


@contextlib.contextmanager
def hooks(prepare: Sequence[str], restore: Sequence[str]) -> Iterator[None]:
    """`restore` runs even if `prepare` got only half way, and a second Ctrl-C does not stop it."""
    try:
        if prepare:
            run_tool(prepare, "prepare the machine")
        yield
    finally:
        if restore:
            stops = (signal.SIGINT, signal.SIGTERM)
            before = {name: signal.signal(name, signal.SIG_IGN) for name in stops}
            try:
                run_tool(restore, "restore the machine")
            finally:
                for name, handler in before.items():
                    signal.signal(name, handler)


def conditions(session: Session, cpus: Sequence[int]) -> dict[str, str]:
    """What must be the same for timings to be comparable. The priority follows from the runs."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    settings = sorted(session.job.settings.items())
    gc_names = sorted(name for name in os.environ if name.lower().startswith("dotnet_gc"))
    facts = {
        "processor": model[1] if model else platform.processor(),
        "CPUs": ",".join(map(str, cpus)) or "not pinned",
        "runtime": session.runtime.version,
        "settings": " ".join(f"{name}={value}" for name, value in settings),
        "GC settings": " ".join(f"{name}={os.environ[name]}" for name in gc_names),
    }
    for payload in session.payloads:
        # The program's path is left out, as a baseline is often built elsewhere.
        words = [Path(word).name for word in payload.command]
        facts[f"arguments of {payload.name}"] = digest(words, payload.env)
    return facts


def check_conditions(baseline: Results, now: Mapping[str, str]) -> None:
    for name, value in now.items():
        before = baseline.conditions.get(name, value)
        if before != value:
            raise InputError(
                f"the baseline has the {name} {before!r}, and this run {value!r}",
                "Make a new baseline under these conditions, with -save.",
            )


def measure(session: Session, cpus: Sequence[int], runs: int, warmup: int) -> Results:
    """The payloads take turns, so that a slow minute falls on all of them."""
    # On one CPU, .NET would wait ten times as long before it tiers up.
    settings = {"TC_DelaySingleProcMultiplier": "1"}
    seconds: dict[str, list[float]] = {payload.name: [] for payload in session.payloads}
    priority = 0
    with progress("Running", (warmup + runs) * len(seconds), " runs") as advance:
        for round_number in range(warmup + runs):
            for payload in session.payloads:
                pinned = attrs.evolve(session.command(payload, settings), cpus=cpus)
                ending = session.run(payload, pinned)
                if round_number >= warmup:
                    seconds[payload.name].append(ending.seconds)
                priority = ending.niceness
                advance(1)
    facts = conditions(session, cpus) | {"niceness": str(priority)}
    return Results(conditions=facts, seconds=seconds)


def compare(results: Results, baseline: Results | None, floor: float) -> Iterator[Timing]:
    for name, seconds in results.seconds.items():
        mean = statistics.geometric_mean(seconds)
        before = baseline.seconds.get(name, ()) if baseline else ()
        if len(before) < 2 or min(before) <= 0:
            yield Timing(name, mean)
        else:
            change = unpaired_change(before, seconds)
            mean_before = statistics.geometric_mean(before)
            yield Timing(name, mean, mean_before, change, change.exceeds(floor))


def rows(compared: Sequence[Timing]) -> Iterator[tuple[str, str, str, str, str]]:
    for each in compared:
        baseline = interval = mark = ""
        if change := each.change:
            baseline = f"{each.baseline_seconds:.3f} s"
            interval = f"{change.percent:+.1f}% ({change.low:+.1f}% to {change.high:+.1f}%)"
            if each.significant:
                mark = "slower" if change.percent > 0 else "faster"
        yield each.name, baseline, f"{each.seconds:.3f} s", interval, mark


TITLES = ("Payload", "Baseline", "Now", f"Change ({CONFIDENCE}% interval)", "")


def markdown(compared: Sequence[Timing], results: Results, graphs: Mapping[str, str]) -> str:
    table = (
        (markup.escape(name), *figures, f"**{mark}**" if mark else "")
        for name, *figures, mark in rows(compared)
    )
    facts = (
        f"- {name}: {markup.code(value)}"
        for name, value in results.conditions.items()
        if value and not name.startswith("arguments")
    )
    links = "\n".join(
        f"- [Flame graph of {markup.escape(name)}]({Path(path).name})"
        for name, path in graphs.items()
    )
    blocks = [markup.table(TITLES, table), links, markup.details("Conditions", "\n".join(facts))]
    note = "Some parts were left out to fit in one comment."
    return markup.within_limit(filter(None, blocks), note)
