"""Which recordings two sides need. `compare` makes them, and a report's advice prints them."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from spmi.compare.sides import SideSpec, changed_values
from spmi.engines.options import has_no_effect, shapes_profiles
from spmi.engines.replay_types import Jit
from spmi.support.both import Both

SHADOWED = "shadowed"


class Run(NamedTuple):
    """One recording to make."""

    side: SideSpec
    shadow: SideSpec | None = None  # its options are those in which it differs from `side`


def runs_for(
    sides: Both[SideSpec],
    jits: Both[Jit],
    usual: Mapping[str, str],
    *,
    is_one_program: bool,
) -> dict[str, Run]:
    """By their names. `usual` has the settings that hold where a side names no other."""
    changed = changed_options(sides, usual)
    needs_own_run = any(has_no_effect(jits.diff, name) or shapes_profiles(name) for name in changed)
    if is_one_program and jits.base.guid == jits.diff.guid and not needs_own_run:
        has_one_jit = changed and jits.base.sha256 == jits.diff.sha256
        path = sides.diff.jit_path if has_one_jit else jits.diff.path
        return {SHADOWED: Run(sides.base, SideSpec(jit_path=path, jit_options=changed))}
    return {name: Run(side) for name, side in sides.named().items()}


def changed_options(sides: Both[SideSpec], usual: Mapping[str, str]) -> dict[str, str]:
    return changed_values(*({**usual, **side.jit_options} for side in sides))


def recorded_sides(runs: Mapping[str, Run], files: Mapping[str, Path]) -> Both[SideSpec]:
    """How to replay those runs. All else that a side asked for is in its recording."""
    if (run := runs.get(SHADOWED)) and run.shadow:
        return Both(SideSpec(jit_path=run.side.jit_path), run.shadow)
    return Both(SideSpec(mch_files=[files["base"]]), SideSpec(mch_files=[files["diff"]]))
