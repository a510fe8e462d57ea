"""The ways through an x64 listing: which of its code is in a loop, and which can only throw."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from spmi.listing.x64 import LABEL

Region = Literal["loop", "straight", "throw"]

# A label, or an instruction that can lead elsewhere than to the next one.
_STEP = re.compile(r"\n(?:(G_M\d+_IG\d+):| +(call|ret|int3|(?:tail\.|rex\.)?j[a-z]+)\b *(.*))")
_CASE = re.compile(r"\tdd\t(?:\w+ ; case )?(G_M\d+_IG\d+)")
_THROWS = re.compile(r"CORINFO_HELP_(RNGCHKFAIL|OVERFLOW|FAIL_FAST|(RE)?THROW)")
_REGISTER = re.compile(r"r\w\w\s*$")


class Step(NamedTuple):
    label: str
    mnemonic: str
    operand: str
    target: str  # the label that it jumps to, if any
    text: str  # with the plain instructions that lead up to it


class Flow:
    def __init__(self, listing: str) -> None:
        self.steps = _steps("\n" + listing)
        self.labels = {step.label: at for at, step in enumerate(self.steps)}
        cases = {self.labels.get(label, -1) for label in _CASE.findall(listing)}
        ways = {at: self._ways_from(at, cases) for at in range(len(self.steps))}
        throwing, looping = _throw_paths(self.steps, ways), _on_cycles(ways)
        self.regions: list[Region] = [
            "throw" if at in throwing else "loop" if at in looping else "straight" for at in ways
        ]

    def _ways_from(self, at: int, cases: set[int]) -> list[int]:
        step = self.steps[at]
        if _ends_in_a_throw(step):
            return []
        if step.mnemonic == "jmp" and _REGISTER.match(step.operand):
            return sorted(cases)
        ways = [self.labels.get(step.target, -1)] if step.target else []
        return ways if step.mnemonic.endswith(("jmp", "ret")) else [*ways, at + 1]


def _steps(listing: str) -> list[Step]:
    steps, start = [], 0
    for found in _STEP.finditer(listing):
        label, mnemonic, operand = found.groups("")
        target = LABEL.search(operand) if mnemonic.startswith("j") else None
        text, start = listing[start : found.end()], found.end()
        steps.append(Step(label, mnemonic, operand, target[0] if target else "", text))
    return steps


def _ends_in_a_throw(step: Step) -> bool:
    """The JIT puts a breakpoint behind a call that does not return."""
    return step.mnemonic == "int3" or _THROWS.search(step.operand) is not None


def _sources(ways: Mapping[int, Sequence[int]]) -> Mapping[int, list[int]]:
    sources = defaultdict(list)
    for at, own in ways.items():
        for way in own:
            sources[way].append(at)
    return sources


def _throw_paths(steps: Sequence[Step], ways: Mapping[int, Sequence[int]]) -> set[int]:
    """The steps from which every way ends in a throw. A loop may never end, so it is not one."""
    sources = _sources(ways)
    open_ways = Counter({at: len(own) for at, own in ways.items()})
    pending = [at for at, step in enumerate(steps) if _ends_in_a_throw(step)]
    throwing = set()
    while pending:
        throwing.add(at := pending.pop())
        for source in sources[at]:
            open_ways[source] -= 1
            if not open_ways[source]:
                pending.append(source)
    return throwing


def _on_cycles(ways: Mapping[int, Sequence[int]]) -> set[int]:
    """By Kosaraju's method. A jump back is not enough, as rare code lies behind the rest."""
    if all(way > at for at, own in ways.items() for way in own):
        return set()
    sources, seen, looping = _sources(ways), set(), set()
    for start in reversed(_by_finish(ways)):
        component = [] if start in seen else [start]
        seen.add(start)
        for at in component:
            new = [source for source in dict.fromkeys(sources[at]) if source not in seen]
            seen.update(new)
            component += new
        if len(component) > 1:
            looping.update(component)
    return looping


def _by_finish(ways: Mapping[int, Sequence[int]]) -> list[int]:
    """In the order in which a search in depth is done with them."""
    finished, seen = [], set()
    stack = [(-1, iter(ways))]
    while stack:
        _, rest = stack[-1]
        way = next((way for way in rest if way in ways and way not in seen), None)
        if way is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(way)
            stack.append((way, iter(ways[way])))
    return finished[:-1]
