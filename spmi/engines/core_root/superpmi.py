"""Runs upstream's `superpmi` on a list of contexts, and gives each a compilation whatever happens.

Its own parallel mode is not used: that loses a whole child's work to one crash, and does not quote.
"""

import contextlib
import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.installation import library_name
from spmi.engines import valgrind
from spmi.engines.core_root import results
from spmi.engines.core_root.details import read_details
from spmi.engines.core_root.layout import DISASSEMBLER, CoreRoot
from spmi.engines.core_root.tool_folder import ToolFolder
from spmi.engines.replay_types import Compilation, ReplaySetup, Status
from spmi.executors.local import Runner
from spmi.support.console import command_line
from spmi.support.errors import SpmiError, UsageError, VersionError
from spmi.support.processes import ToolOutput, run_tool

Row = tuple[Compilation, ...]  # one context, on one side or on two

_SECONDS_PER_CONTEXT = 0.05
_HOPELESS_CRASHES = 20
_RAN = (0, 1, 2, 3)  # clean, errors, diffs, misses
_UNUSABLE = (255, 2**32 - 1)
_NO_JIT = (254, 2**32 - 2)
_LISTING_FILE = "JitStdOutFile"
_LISTING = {
    "JitDisasm": "*",
    "JitUnwindDump": "*",
    "JitEHDump": "*",
    "JitDisasmDiffable": "1",
    "JitDisasmWithGC": "1",
}


class _CrashError(Exception):
    pass


class _NoDetailsError(Exception):
    """These tools are older than -details."""


@attrs.define
class Superpmi:
    core_root: CoreRoot
    folder: ToolFolder
    runner: Runner
    flags: Sequence[str] = ()
    launcher: Sequence[str] = ()
    has_details: bool = True
    cpu_seconds: float = 0.0
    _has_worked: set[int] = attrs.Factory(set)  # with one side, with two
    _crashes: int = 0
    _verdict: str = ""

    def replay(self, numbers: Sequence[int], sides: Sequence[ReplaySetup]) -> list[Row]:
        if self._verdict:  # else each context would cost two processes
            untried = (Compilation(n, "failed", self._verdict, identical=None) for n in numbers)
            return [(compilation,) * len(sides) for compilation in untried]
        try:
            rows = self._attempt(numbers, sides)
        except _CrashError as crash:
            if len(numbers) > 1:
                half = len(numbers) // 2
                return self.replay(numbers[:half], sides) + self.replay(numbers[half:], sides)
            return [self._blame(numbers[0], sides, str(crash))]
        self._has_worked.add(len(sides))
        return rows

    def _blame(self, number: int, sides: Sequence[ReplaySetup], crash: str) -> Row:
        if len(sides) not in self._has_worked:
            self._crashes += 1
        if self._crashes >= _HOPELESS_CRASHES:
            self._verdict = f"{crash}, in every context until spmi stopped trying"
        failed = Compilation(number, "failed", crash, identical=None)
        if len(sides) == 1:
            return (failed,)
        alone = tuple(self.replay([number], [setup])[0][0] for setup in sides)
        return (
            alone
            if any(compilation.status == "failed" for compilation in alone)
            else (failed, failed)
        )

    def listing(self, number: int, setup: ReplaySetup) -> Row:
        """A JIT does not mark where one context's output ends, so each gets a process."""
        with self.folder.passing_input() as data:
            file = data.with_suffix(".dasm")
            printing = {**_LISTING, **setup.implied, _LISTING_FILE: str(file)}
            ((compilation,),) = self.replay([number], [attrs.evolve(setup, implied=printing)])
            text = file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""
        return (compilation._replace(listing=text),)

    def _attempt(self, numbers: Sequence[int], sides: Sequence[ReplaySetup]) -> list[Row]:
        try:
            if self.has_details:
                return self._with_details(numbers, sides)
        except _NoDetailsError:
            self.has_details = False
        if len(sides) == 1:
            return self._with_lists(numbers, sides[0])
        base, diff = [self._with_lists(numbers, setup) for setup in sides]
        changed = self._differing(numbers, sides)
        return [
            (a, b._replace(code_digest=int(b.number in changed)))
            for (a,), (b,) in zip(base, diff, strict=True)
        ]

    def _with_details(self, numbers: Sequence[int], sides: Sequence[ReplaySetup]) -> list[Row]:
        with self.folder.passing_input() as data:
            details = data.with_suffix(".csv")
            done = self._run(data, numbers, sides, "-details", details)
            with _reading(done, "wrote no whole -details file"):
                why = results.explanations(done.stdout)
                by_number = {row[0].number: row for row in read_details(details, why, len(sides))}
                found = [by_number[number] for number in numbers]
        return _checked(found, done)

    def _with_lists(self, numbers: Sequence[int], setup: ReplaySetup) -> list[Row]:
        with self.folder.passing_input() as data:
            done = self._run(data, numbers, [setup], "-emitMethodStats", "na")
            with _reading(done, "wrote no whole list of failures"):
                listed = results.numbers_in(data.with_suffix(".failed.mcl"))
            with _reading(done, "wrote no method statistics"):
                sizes = results.code_sizes(data.with_suffix(".mch.stats"))
        why = results.explanations(done.stdout)
        rows: list[Row] = []
        for number in numbers:
            status: Status = "failed"
            if number in sizes and number not in listed:
                status = "succeeded"
            elif (number, "missed") in why:
                status = "missed"
            detail, size = results.detail_of(number, status, why), sizes.get(number, 0)
            rows.append((Compilation(number, status, detail, identical=None, code_bytes=size),))
        return _checked(rows, done)

    def _differing(self, numbers: Sequence[int], sides: Sequence[ReplaySetup]) -> set[int]:
        with self.folder.passing_input() as data:
            done = self._run(data, numbers, sides, "-diffMCList", data.with_suffix(".diffs.mcl"))
            with _reading(done, "wrote no whole list of diffs"):
                return results.numbers_in(data.with_suffix(".diffs.mcl"))

    def _run(
        self, data: Path, numbers: Sequence[int], sides: Sequence[ReplaySetup], *extra: str | Path
    ) -> ToolOutput:
        chosen = data.with_suffix(".mcl")
        chosen.write_bytes(b"".join(b"%d\r\n" % number for number in sorted(numbers)))
        command: list[str | Path] = [*self.launcher, self._program(sides), *self._switches(sides)]
        command += ["-c", chosen, "-f", data.with_suffix(".failed.mcl"), *extra]
        slowdown = valgrind.SLOWDOWN if self.launcher else 1
        by_hand = "; ".join(command_line(*self.by_hand(numbers, setup)) for setup in sides)
        done = run_tool(
            [*command, *self._jits(sides), data],
            "replay",
            environment=self.core_root.tool_environment(),
            directory=self.core_root.root,
            timeout=sides[0].timeout + (len(numbers) - 1) * _SECONDS_PER_CONTEXT * slowdown,
            check=False,
            runner=self.runner,
            shown=None if self.folder.is_kept else by_hand,
        )
        self.cpu_seconds += done.ending.cpu_seconds
        _raise_unless_it_ran(done, len(numbers))
        _raise_if_an_option_was_lost(done)
        return done

    def _switches(self, sides: Sequence[ReplaySetup]) -> list[str]:
        switches = ["-v", "ewmin", *self.flags]
        if len(sides) == 2:
            switches.append("-a")
        if sides[0].ignores_recorded_options:
            switches.append("-ignoreStoredConfig")
        for flag, setup in zip(("-jitoption", "-jit2option"), sides, strict=False):
            for name, value in setup.all_options.items():
                switches += [flag, "force", f"{name}={value}"]  # else a recorded value would win
        return switches

    def by_hand(self, numbers: Sequence[int], setup: ReplaySetup) -> list[str | Path]:
        """A command that needs none of the temporary files."""
        implied = {name: text for name, text in setup.implied.items() if name != _LISTING_FILE}
        switches = self._switches([attrs.evolve(setup, implied=implied)])
        inputs: list[str | Path] = ["-c", _ranges(numbers), setup.jit.path, self.folder.source]
        return [self.core_root.tool("superpmi"), *switches, *inputs]

    def _program(self, sides: Sequence[ReplaySetup]) -> Path:
        """To compare, superpmi loads coredistools from its own folder, and sees through a link."""
        program = self.core_root.tool("superpmi")
        if len(sides) == 1 or program.resolve().with_name(DISASSEMBLER).is_file():
            return program
        self.folder.copy_of(self.core_root.require_disassembler(), DISASSEMBLER)
        return self.folder.copy_of(program, program.name)

    def _jits(self, sides: Sequence[ReplaySetup]) -> list[Path]:
        """A JIT that is named twice is loaded once, and both sides then get the same options.

        Pin counts only in files that have "clrjit" in their names.
        """
        paths = [setup.jit.path for setup in sides]
        suffix = Path(library_name("")).suffix or library_name("")
        for index, path in enumerate(paths):
            is_uncounted = sides[index].meter == "pin" and "clrjit" not in path.name
            if path.suffix != suffix or is_uncounted or (index and path.samefile(paths[0])):
                name = f"clrjit-{sides[index].jit.sha256[:16]}-side{index}{suffix}"
                paths[index] = self.folder.copy_of(path, name)
        return paths


def _ranges(numbers: Sequence[int]) -> str:
    """As -c takes them: 5,10-99."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def _raise_if_an_option_was_lost(done: ToolOutput) -> None:
    """superpmi only warns, and goes on with the recorded value."""
    if unread := results.unread_number(done.stderr):
        name, value = unread
        raise UsageError(
            f"the JIT option {name} takes a number, not {value!r}",
            "Numbers are hexadecimal. superpmi cannot restore a default, so give its value.",
        )


def _raise_unless_it_ran(done: ToolOutput, expected: int) -> None:
    code = done.ending.code
    printed = done.stderr.strip()[-1000:]
    if done.ending.end == "unstarted":
        raise SpmiError(f"superpmi {done.ending.describe()}", "`spmi doctor` checks the tools.")
    if code in _UNUSABLE and "-details" in printed:
        raise _NoDetailsError
    if code in _NO_JIT:
        raise VersionError(
            f"superpmi cannot load the JIT:\n{printed}", "Use a JIT with the tools' JIT-EE version."
        )
    if code in _UNUSABLE:
        problem = f"superpmi {done.ending.describe()}:\n{printed}"
        raise SpmiError(problem, "`spmi doctor` checks the tools.")
    if done.ending.end == "timeout":
        raise _CrashError("the JIT hung, and was stopped")
    if code not in _RAN:
        raise _CrashError(f"the JIT crashed: superpmi {done.ending.describe()}")
    if (loaded := results.loaded(done.stdout)) not in (None, expected):
        raise _unaccounted(done, f"loaded {loaded} of {expected} contexts")


def _checked(rows: list[Row], done: ToolOutput) -> list[Row]:
    names_one = any(compilation.status == "failed" for row in rows for compilation in row)
    if done.ending.code == 1 and not names_one:
        raise _unaccounted(done, "reported errors, but named no context")
    return rows


@contextlib.contextmanager
def _reading(done: ToolOutput, problem: str) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, csv.Error):
        raise _unaccounted(done, problem) from None


def _unaccounted(done: ToolOutput, problem: str) -> SpmiError:
    return SpmiError(
        f"superpmi {done.ending.describe()}, and {problem}\n{done.stderr[-1000:]}".strip(),
        "Check that the tools fit the collection. --skip_cleanup keeps their files.",
    )
