"""JIT options as the user writes them, and whether a JIT will take any notice."""

import re
from collections.abc import Iterable, Mapping

from spmi.dotnet.installation import holds_text
from spmi.dotnet.settings import selects_instruction_set, setting_name
from spmi.engines.replay_types import Jit, ReplaySetup
from spmi.engines.request import CheckedJitRequest
from spmi.support.console import log
from spmi.support.errors import UsageError, suggest

_OPTION = re.compile(r"(\w+)[=#](.*)", re.DOTALL | re.ASCII)
_SHAPES_PROFILES = re.compile(r"Jit(\w+Profiling|Profile(Casts|Values)|Collect64BitCounts)")
_IN_EVERY_JIT = "JitAggressiveInlining"
_HEXADECIMAL = re.compile(r"(0[xX])?[0-9a-fA-F]{1,8}")


def parse_options(texts: Iterable[str]) -> dict[str, str]:
    """From Name=value, or upstream's Name#value. An empty value stands for the JIT's default."""
    options = {}
    for text in texts:
        match = _OPTION.fullmatch(text)
        if match is None:
            raise UsageError(f"{text!r} is not a JIT option", "Write it like JitOptRepeat=*.")
        options[setting_name(match[1])] = match[2]
    return options


def check_values(jit: Jit, options: Mapping[str, str]) -> None:
    for name, value in options.items():
        takes_number = (jit.options or {}).get(name) == "integer"
        if takes_number and value and not _HEXADECIMAL.fullmatch(value):
            raise UsageError(
                f"the JIT option {name} takes a number, not {value!r}",
                "Numbers are hexadecimal, as in DOTNET_ variables.",
            )


def has_no_effect(jit: Jit, name: str) -> bool:
    """On a JIT that is answered by a recording, or by a runtime that has not got the option."""
    return is_unread(jit, name) or selects_instruction_set(name)


def shapes_tiering(name: str) -> bool:
    """Whether it can decide which methods get a profile, or when."""
    return name.startswith(("Tiered", "TC_", "OSR_", "ReadyToRun")) or shapes_profiles(name)


def shapes_profiles(name: str) -> bool:
    """Whether it decides what instrumented code counts. A replay keeps the recorded profiles."""
    return _SHAPES_PROFILES.fullmatch(name) is not None


def is_unread(jit: Jit, name: str) -> bool:
    """Where its options are not known, a JIT still cannot read one whose name it does not hold."""
    if jit.options is not None:
        return name not in jit.options
    is_a_wrapper = not holds_text(jit.path, _IN_EVERY_JIT)
    return not is_a_wrapper and not holds_text(jit.path, f"{name}\0")


def idle_options(jit: Jit, options: Mapping[str, str]) -> list[str]:
    """Warns about the options whose effect no replay shows, and returns their names."""
    check_values(jit, options)
    idle = [name for name in options if has_no_effect(jit, name)]
    for name in idle:
        if is_unread(jit, name):
            hint = suggest(name, jit.options or ()).strip()
            hint = hint or "Only the runtime or a Checked JIT may know it."
            log.warning("the JIT never reads the option %s. %s", name, hint)
        else:
            log.warning("no replay can show %s, as instruction sets come from the recording", name)
    return idle


def wants_raw_listings(setup: ReplaySetup) -> bool:
    return setup.options.get("JitDisasmDiffable") == "0"


def is_about_alignment(sides: Iterable[ReplaySetup]) -> bool:
    return any(name.startswith("JitAlignLoop") for side in sides for name in side.options)


def loop_alignment(request: CheckedJitRequest, *sides: ReplaySetup) -> dict[str, str]:
    """A diff turns it off, as padding would count as code, unless the diff is about alignment."""
    if request.alignloops or is_about_alignment(sides):
        return {}
    return {"JitAlignLoops": "0"}


NO_PRECOMPILED_CODE = {"ReadyToRun": "0"}


def user_settings(jit_options: Mapping[str, str], disable_r2r: bool) -> dict[str, str]:
    return {**NO_PRECOMPILED_CODE, **jit_options} if disable_r2r else dict(jit_options)
