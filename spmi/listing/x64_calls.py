"""The calls in an x64 listing."""

import re
from collections import Counter
from typing import NamedTuple

from spmi.listing.x64_flow import Flow, Region, Step

OUT_OF_BOUNDS = "CORINFO_HELP_RNGCHKFAIL"

_CALLS = ("call", "tail.jmp", "rex.jmp")
_HELPER = re.compile(r"\[?(CORINFO_HELP_\w+)")
# The name follows a vtable's slot, a stub or a register, or it stands in brackets or alone.
_METHOD = re.compile(r"(?:(\[r\w+(?:[+-]\w+)?\])|r\w+ ; |\[)?([^\s:\[][^:;]*:[^;]*)")


class CallSite(NamedTuple):
    callee: str  # a helper, or a method with its parameters. Empty if the listing names none.
    is_virtual: bool
    region: Region
    jumps: int  # how many lead straight to it


def call_sites(flow: Flow) -> list[CallSite]:
    steps = flow.steps
    jumps = Counter(step.target for step in steps if step.target)
    return [
        CallSite(*_callee(step.operand), flow.regions[at], jumps[steps[at - 1].label])
        for at, step in enumerate(steps)
        if _is_call(step)
    ]


def _is_call(step: Step) -> bool:
    """A plain jump that names a method is a tail call too."""
    return step.mnemonic in _CALLS or (step.mnemonic == "jmp" and _callee(step.operand)[0] != "")


def _callee(operand: str) -> tuple[str, bool]:
    if helper := _HELPER.match(operand):
        return helper[1], False
    method = _METHOD.match(operand)
    if method is None or "<unknown" in method[2]:
        return "", False
    # The return type follows. A callee whose signature was not recorded has neither.
    name = method[2][: method[2].rfind(")") + 1] or method[2].rstrip("] ")
    return name, method[1] is not None
