"""Replays with upstream's `superpmi`."""

import contextlib
import itertools
import math
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.installation import executable_name, library_name
from spmi.engines import valgrind
from spmi.engines.core_root.layout import CoreRoot
from spmi.engines.core_root.names import Names
from spmi.engines.core_root.superpmi import Row, Superpmi
from spmi.engines.core_root.tool_folder import tool_folder
from spmi.engines.interface import Engine
from spmi.engines.options import loop_alignment
from spmi.engines.replay_types import Compilation, Jit, ReplaySetup, total_costs
from spmi.engines.replayer import LocalReplayer
from spmi.engines.request import CheckedJitRequest
from spmi.executors.local import LocalExecutor
from spmi.mch.collection import CollectionFile
from spmi.support.both import Both
from spmi.support.console import command_line, log
from spmi.support.errors import SpmiError, VersionError
from spmi.support.processes import run_at_the_terminal
from spmi.support.threads import map_ahead

_LARGEST_BATCH = 4000  # each run of superpmi reads the whole index first


@attrs.frozen
class CoreRootReplayer(LocalReplayer):
    engine: Engine
    core_root: CoreRoot

    def setup(self, jit: Jit, *, exact: bool) -> ReplaySetup:
        """superpmi borrows nothing."""
        return ReplaySetup(jit=jit, implied=self.engine.request.implied_options)

    def check(self, collection: CollectionFile, jit: Jit) -> None:
        if collection.flavor.engine != self.engine.name:
            raise VersionError(
                f"{collection.path} is in the built-in engine's format, not in upstream's",
                "Leave out -core_root; inside a dotnet/runtime checkout, pass -runtime or -dotnet.",
            )
        recorded = collection.guid
        if recorded and jit.guid and recorded != jit.guid:
            raise VersionError(
                "the collection and the Core_Root have different JIT-EE versions:\n"
                f"  {recorded}  {collection.path}\n  {jit.guid}  {self.core_root.root}",
                "Use the build that recorded it, or collect again.",
            )

    def check_can_compare(self) -> None:
        self.core_root.require_disassembler()

    def replay(
        self, collection: CollectionFile, numbers: Sequence[int], setup: ReplaySetup
    ) -> Generator[Compilation, None, None]:
        with contextlib.closing(self._replay(collection, numbers, [setup])) as rows:
            yield from (row[0] for row in rows)

    def replay_pair(
        self,
        collection: CollectionFile,
        numbers: Sequence[int],
        base: ReplaySetup,
        diff: ReplaySetup,
    ) -> Iterator[tuple[Compilation, Compilation]]:
        launcher = self._pin() if base.meter == "pin" else ()
        with contextlib.closing(self._replay(collection, numbers, [base, diff], launcher)) as rows:
            yield from ((first, second) for first, second in rows)

    def _replay(
        self,
        collection: CollectionFile,
        numbers: Sequence[int],
        sides: Sequence[ReplaySetup],
        launcher: Sequence[str] = (),
    ) -> Generator[Row, None, None]:
        setup = sides[0]
        size = 1 if setup.listings else _batch_size(numbers, setup)
        breaks = bool(self._break_flags())
        with self._superpmi(collection, launcher) as (superpmi, executor):

            def replay_batch(at: int) -> list[Row]:
                batch = numbers[at : at + size]
                if setup.listings:
                    return [superpmi.listing(batch[0], setup)]
                return superpmi.replay(batch, sides)

            batches = map_ahead(
                replay_batch, range(0, len(numbers), size), setup.workers, cancel=executor.cancel
            )
            with contextlib.closing(batches):
                try:
                    for row in itertools.chain.from_iterable(batches):
                        if isinstance(collection.describer, Names):
                            collection.describer.remember(row)
                        if breaks and any(each.status == "failed" for each in row):
                            self._break_in(superpmi, row, sides)
                            breaks = False
                        yield row
                except SpmiError as error:
                    error.message = f"cannot replay {collection.path}: {error.message}"
                    raise

    @contextlib.contextmanager
    def _superpmi(
        self, collection: CollectionFile, launcher: Sequence[str]
    ) -> Iterator[tuple[Superpmi, LocalExecutor]]:
        executor = LocalExecutor(1)
        with tool_folder(collection, keep=self.engine.request.skip_cleanup) as folder:
            flags = self._superpmi_flags()
            yield Superpmi(self.core_root, folder, executor.run_command, flags, launcher), executor

    def _superpmi_flags(self) -> list[str]:
        build = self.core_root.build
        return ["-target", build.target[1]] if build.target[1] != build.arch else []

    def _break_flags(self) -> list[str]:
        request = self.engine.request
        return [*["-boa"] * request.break_on_assert, *["-boe"] * request.break_on_error]

    def _break_in(self, superpmi: Superpmi, row: Row, sides: Sequence[ReplaySetup]) -> None:
        """superpmi then asks for a debugger, so it gets the terminal and no time limit."""
        setup = next(
            setup for each, setup in zip(row, sides, strict=True) if each.status == "failed"
        )
        program, *arguments = superpmi.by_hand([row[0].number], setup)
        command = [program, *self._break_flags(), *arguments]
        log.warning("context %s failed, and runs again: %s", row[0].number, command_line(*command))
        run_at_the_terminal(command, self.core_root.tool_environment(), self.core_root.root)

    def _pin(self) -> list[str]:
        build = self.core_root.build
        for cache in self.engine.script_caches():
            folder = cache / "pintools" / "1.0" / build.os
            program = folder / executable_name("pin")
            tool = folder / f"clrjit_inscount_{build.arch}" / library_name("clrjit_inscount")
            if program.is_file() and tool.is_file():
                return [str(program), "-follow_execv", "-t", str(tool), "-quiet", "--"]
        return []

    def meters(self, jit: Jit) -> list[str]:
        available = {"pin": self._pin(), "time": True, "valgrind": valgrind.is_installed()}
        return [meter for meter, is_available in available.items() if is_available]

    def cost(
        self,
        collection: CollectionFile,
        numbers: Sequence[int],
        base: ReplaySetup,
        diff: ReplaySetup,
    ) -> tuple[int, int]:
        if base.meter == "pin":
            return total_costs(self.replay_pair(collection, numbers, base, diff))
        size = _batch_size(numbers, base)
        with self._superpmi(collection, ()) as (superpmi, executor):

            def measure(turn: int) -> list[int]:
                """One worker runs both sides, so that they meet the same conditions."""
                batch, costs = numbers[turn * size : (turn + 1) * size], [0, 0]
                for side in (1, 0) if turn % 2 else (0, 1):
                    costs[side] = _process_cost(superpmi, batch, (base, diff)[side])
                return costs

            turns = range(math.ceil(len(numbers) / size))
            costs = list(map_ahead(measure, turns, base.workers, cancel=executor.cancel))
        base_total, diff_total = map(sum, zip(*costs, strict=True))
        if not (base_total and diff_total):
            raise SpmiError("no cost could be measured for superpmi", "Select more contexts.")
        return base_total, diff_total

    def for_asmdiffs(
        self, request: CheckedJitRequest, setups: Both[ReplaySetup]
    ) -> Both[ReplaySetup]:
        base, diff = setups
        both = {**diff.implied, "JitEnableNoWayAssert": "1", "JitNoForceFallback": "1"}
        both |= loop_alignment(request, base, diff)
        if request.gcinfo:
            both["JitGCDump"] = "*"
        if request.debuginfo:
            both |= {"JitDebugDump": "*", "JitDisasmWithDebugInfo": "1"}
        base_only = {} if request.full_ir_checks else {"JitEnablePhaseChecks": "0"}
        base = attrs.evolve(base, ignores_recorded_options=request.diff_with_release)
        diff = attrs.evolve(diff, ignores_recorded_options=request.diff_with_release)
        return Both(attrs.evolve(base, implied=both | base_only), attrs.evolve(diff, implied=both))

    def report_folder(self, kind: str) -> Path:
        """That is where upstream's users look."""
        return self.engine.finder.cache.root


def _batch_size(numbers: Sequence[int], setup: ReplaySetup) -> int:
    return max(1, min(_LARGEST_BATCH, math.ceil(len(numbers) / setup.workers)))


def _process_cost(shared: Superpmi, numbers: Sequence[int], setup: ReplaySetup) -> int:
    counting = setup.meter == "valgrind"
    with valgrind.Callgrind() as callgrind:
        launcher = callgrind.launcher if counting else ()
        superpmi = attrs.evolve(shared, launcher=launcher, cpu_seconds=0)
        for (compilation,) in superpmi.replay(numbers, [setup]):
            compilation.measured_cost()
        if counting:
            return callgrind.instructions_in(setup.jit.path)
    return round(superpmi.cpu_seconds * 1e9)
