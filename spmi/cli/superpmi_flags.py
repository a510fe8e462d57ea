"""superpmi.py's older flags, and what they mean in spmi's terms. docs/migrating.md lists them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from spmi.cli.flags import Words, flag, one_of
from spmi.support.console import split_command
from spmi.support.errors import UsageError
from spmi.support.platforms import ARCHITECTURES, SYSTEMS

if TYPE_CHECKING:  # every command imports this module, and few need these
    from spmi.collect.request import Recording
    from spmi.engines.interface import Engine

# These are not taken. Each has what to do instead.
REFUSED = {
    "spmi_log_file": "-log_file has each command, and --skip_cleanup keeps the tools' files",
    "git_diff": "run `git diff --no-index` on the base and diff folders",
}

# These go to the requests as they are, and mostly stay out of the help.
BUILD = [
    *(flag(f"-{name} OS", kind=one_of(*SYSTEMS)) for name in ("host_os", "target_os")),
    *(flag(f"-{n} ARCH", kind=one_of(*ARCHITECTURES)) for n in ("arch", "target_arch", "mch_arch")),
    flag("-build_type TYPE", kind=one_of("Debug", "Checked", "Release")),
    *map(flag, ["-product_location DIR", "-jit_name NAME", "--altjit", "-no_ir_checks"]),
    *map(flag, ["--break_on_assert", "--break_on_error", "--skip_cleanup"]),
]
DRIVERS = [
    *map(flag, ["-pmi_location FILE", "-ilc_rsps PATH..."]),
    flag("-crossgen2_reference_directory DIR", name="references"),
    flag("--crossgen2_composite", name="composite"),
]
BASELINE = [*map(flag, ["-git_hash HASH", "-base_git_hash HASH", "-jit_store STORE"])]
CHECKED_JIT = [
    *map(flag, ["--diff_jit_dump", "--gcinfo", "--debuginfo", "--full_ir_checks"]),
    flag("--alignloops", "Leave the padding before loops in the code."),
    flag("--diff_with_release"),
    flag("-tag TEXT", default=""),
]
ALWAYS_SO = [flag("--summary_as_json")]


@attrs.frozen
class TypeFlags:
    """How upstream names a collection type, and a command."""

    tiered_compilation: bool
    tiered_pgo: bool
    pmi: bool
    crossgen2: bool
    nativeaot: bool
    jitoptrepeat_all: bool
    words: Words

    def apply(self, recording: "Recording", engine: "Engine") -> "Recording":
        types = {"tiered_compilation": "run_tiered", "tiered_pgo": "run_pgo"}
        types |= {name: name for name in ("pmi", "crossgen2", "nativeaot")}
        named = {f"--{name}": kind for name, kind in types.items() if getattr(self, name)}
        if recording.collection_type:
            named["-collection_type"] = recording.collection_type
        if len(named) > 1 or (recording.collection_type and self.jitoptrepeat_all):
            raise UsageError(
                f"{' and '.join(named)} do not go with these flags", "Name the type in one way."
            )
        workload = recording.workload
        if workload.command and self.words.after_dashes is None:
            workload = attrs.evolve(workload, command=_split_command(workload.command, engine))
        return attrs.evolve(
            recording,
            collection_type=next(iter(named.values()), None),
            repeats_optimizations=self.jitoptrepeat_all,
            workload=workload,
        )


TYPES = [flag(f"--{name}") for name in attrs.fields_dict(TypeFlags) if name != "words"]


def _split_command(words: Sequence[str], engine: "Engine") -> list[str]:
    """With no --, it is a program, and its arguments as one string."""
    program, *rest = words
    if len(rest) > 1:
        raise UsageError(
            "there are words after the command's argument string", "Put -- before the command."
        )
    if Path(program).is_file():
        program = str(Path(program).absolute())
    else:
        program = str(engine.find_file(program) or engine.find_file(f"{program}.exe") or program)
    try:
        return [program, *split_command("".join(rest))]
    except ValueError as error:
        raise UsageError(
            f"the argument string is malformed: {error}",
            "Put -- before the command, and its arguments one by one.",
        ) from None


@attrs.frozen
class StepFlags:
    """How upstream skips phases of `collect`."""

    skip_collection_step: bool
    skip_collect_mc_files: bool
    skip_merge_step: bool
    skip_toc_step: bool
    merge_mch_files: bool
    clean: bool
    ci: bool
    mch_files: Sequence[Path]

    @property
    def keeps_duplicates(self) -> bool:
        return self.merge_mch_files or self.skip_merge_step

    def existing_recordings(self, temp_dir: Path | None) -> Sequence[Path] | None:
        """None if there is a workload to run."""
        if self.merge_mch_files != bool(self.mch_files):
            raise UsageError(
                "--merge_mch_files and -mch_files go together", "`spmi merge-mch` is simpler."
            )
        if self.merge_mch_files:
            return self.mch_files
        if not (self.skip_collection_step or self.skip_collect_mc_files):
            if self.skip_merge_step:
                raise UsageError(
                    "--skip_merge_step needs --skip_collection_step", "Add that, or leave it out."
                )
            return None
        if temp_dir is None or not temp_dir.is_dir():
            raise UsageError(
                "there is no -temp_dir to find recordings in", "Name the folder that holds them."
            )
        return [temp_dir / "base.mch"] if self.skip_merge_step else sorted(temp_dir.rglob("*.mc"))


STEPS = [flag(f"--{field.name}") for field in attrs.fields(StepFlags) if field.type is bool]
# -error_limit is ignored. It is for upstream's second replay, which spmi does not need.
STEPS += [flag("-mch_files PATH..."), flag("-error_limit N")]
