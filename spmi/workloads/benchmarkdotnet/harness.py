"""Tells the benchmarks' own methods from those of BenchmarkDotNet, in what was recorded."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import attrs

from spmi.mch.header import ContextInfo
from spmi.workloads.benchmarkdotnet import names
from spmi.workloads.payload import Payload

_PACE = "SpmiPace"  # the assembly of payloads/benchmark_pace
PACE_HOOK = f"{_PACE}.dll"
NAMESPACES = ("BenchmarkDotNet", "Perfolizer", "Pragmastat")
_ASSEMBLIES = (*NAMESPACES, "BenchmarkDotNet.Annotations")
_TYPES = re.compile(rf"(?<![\w.])(?:{'|'.join(NAMESPACES)})\.[\w.]*")
_OPTIMIZED_BY_TIERING = ("Tier1", "OSR")
_FIRST_TIERS = {"Tier0", "InstrumentedTier0"}  # a method with a loop is instrumented at once


@attrs.frozen
class Harness:
    """BenchmarkDotNet, its libraries, and the programs that it generated."""

    assemblies: frozenset[str]
    benchmark_namespaces: tuple[str, ...]  # those that look like its own, as its samples' do

    @classmethod
    def of(cls, payloads: Sequence[Payload]) -> Self | None:
        cases = [case for payload in payloads for case in payload.cases]
        if not cases:
            return None
        programs = {Path(case.program).stem for case in cases}
        classes = {names.class_of(case.benchmark) for case in cases}
        namespaces = {name.rpartition(".")[0] + "." for name in classes if _TYPES.match(name)}
        return cls(frozenset([*_ASSEMBLIES, _PACE, *programs]), tuple(namespaces))

    def owns(self, context: ContextInfo) -> bool:
        """Generic code over its types is its own too. A method that only takes one is not."""
        if context.assembly in self.assemblies:
            return True
        class_and_method = (context.name or "").partition("(")[0]
        types = _TYPES.findall(class_and_method)
        return any(not name.startswith(self.benchmark_namespaces) for name in types)


@attrs.frozen
class Coverage:
    """What a class's recordings hold of it."""

    unrecorded: Sequence[str]  # benchmarks whose own method is absent
    unoptimized: Sequence[str]  # benchmarks whose own method did not reach Tier1
    optimized_contexts: int | None  # of any method that is not the framework's or the harness's


def coverage(payload: Payload, contexts: Iterable[ContextInfo]) -> Coverage:
    harness = Harness.of([payload])
    assert harness is not None
    folders = {(payload.directory / case.program).parent for case in payload.cases}
    local = {file.stem for folder in folders for file in folder.glob("*.dll")}
    tiers: dict[str, set[str | None]] = {}
    optimized = 0
    for context in contexts:
        # A benchmark can be inherited, so its class is not compared. Upstream's tools name no
        # assembly.
        if not harness.owns(context) and (context.assembly is None or context.assembly in local):
            tiers.setdefault(_method_name(context), set()).add(context.tier)
            optimized += context.tier in _OPTIMIZED_BY_TIERING
    benchmarks = dict.fromkeys(case.benchmark for case in payload.cases)
    reached = {name: tiers.get(names.method_of(name), set()) for name in benchmarks}
    knows_tiers = not any(None in each for each in tiers.values())
    return Coverage(
        unrecorded=[name for name, each in reached.items() if not each],
        unoptimized=[
            name for name, each in reached.items() if each & _FIRST_TIERS and "Tier1" not in each
        ],
        optimized_contexts=optimized if knows_tiers else None,
    )


def _method_name(context: ContextInfo) -> str:
    return (context.name or "").partition("(")[0].rpartition(":")[2]
