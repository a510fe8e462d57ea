"""The calls in an x64 listing, and which of them lie on a path that can only throw."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

OUT_OF_BOUNDS = "CORINFO_HELP_RNGCHKFAIL"

# A label, or an instruction that can lead elsewhere than to the next one.
_STEP = re.compile(r"\n(?:(G_M\d+_IG\d+):| +(call|ret|int3|(?:tail\.|rex\.)?j[a-z]+)\b *(.*))")
_TARGET = re.compile(r"G_M\d+_IG\d+")
_CALLS = ("call", "tail.jmp", "rex.jmp")
_HELPER = re.compile(r"\[?(CORINFO_HELP_\w+)")
_THROWS = re.compile(r"CORINFO_HELP_(RNGCHKFAIL|OVERFLOW|FAIL_FAST|(RE)?THROW)")
# The name follows a vtable's slot, a stub or a register, or it stands in brackets or alone.
_METHOD = re.compile(r"(?:(\[r\w+(?:[+-]\w+)?\])|r\w+ ; |\[)?([^\s:\[][^:;]*:[^;]*)")


class CallSite(NamedTuple):
    callee: str  # a helper, or a method with its parameters. Empty if the listing names none.
    is_virtual: bool
    is_on_throw_path: bool
    jumps: int  # how many lead straight to it


class _Step(NamedTuple):
    label: str
    mnemonic: str
    operand: str

    @property
    def target(self) -> str:
        found = _TARGET.search(self.operand) if self.mnemonic.startswith("j") else None
        return found[0] if found else ""

    @property
    def is_call(self) -> bool:
        """A plain jump that names a method is a tail call too."""
        return self.mnemonic in _CALLS or (
            self.mnemonic == "jmp" and _callee(self.operand)[0] != ""
        )


def call_sites(listing: str) -> list[CallSite]:
    steps = list(map(_Step._make, _STEP.findall("\n" + listing)))
    throwing = _throw_paths(steps)
    jumps = Counter(step.target for step in steps if step.target)
    return [
        CallSite(*_callee(step.operand), at in throwing, jumps[steps[at - 1].label])
        for at, step in enumerate(steps)
        if step.is_call
    ]


def _callee(operand: str) -> tuple[str, bool]:
    if helper := _HELPER.match(operand):
        return helper[1], False
    method = _METHOD.match(operand)
    if method is None or "<unknown" in method[2]:
        return "", False
    # The return type follows. A callee whose signature was not recorded has neither.
    name = method[2][: method[2].rfind(")") + 1] or method[2].rstrip("] ")
    return name, method[1] is not None


def _throw_paths(steps: Sequence[_Step]) -> set[int]:
    """The steps from which every way ends in a throw. A loop may never end, so it is not one."""
    places = {step.label: at for at, step in enumerate(steps)}
    sources = defaultdict(list)
    open_ways: Counter[int] = Counter()
    pending = []
    for at, step in enumerate(steps):
        # The JIT puts a breakpoint behind a call that does not return.
        if step.mnemonic == "int3" or _THROWS.search(step.operand):
            pending.append(at)
            continue
        ways = [places.get(step.target, -1)] if step.target else []
        if not step.mnemonic.endswith(("jmp", "ret")):
            ways.append(at + 1)
        open_ways[at] = len(ways)
        for way in ways:
            sources[way].append(at)
    throwing = set()
    while pending:
        throwing.add(at := pending.pop())
        for source in sources[at]:
            open_ways[source] -= 1
            if not open_ways[source]:
                pending.append(source)
    return throwing
