"""Replays with spmi's own replayer."""

import contextlib
import functools
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs

from spmi.engines import valgrind
from spmi.engines.builtin import jits
from spmi.engines.builtin.worker import Worker
from spmi.engines.builtin.worker_pool import replay_sides
from spmi.engines.guids import guid_and_series
from spmi.engines.interface import Engine
from spmi.engines.options import loop_alignment, wants_raw_listings
from spmi.engines.replay_types import Compilation, Jit, ReplaySetup, total_costs
from spmi.engines.replayer import LocalReplayer
from spmi.engines.request import CheckedJitRequest
from spmi.mch.collection import CollectionFile
from spmi.support.both import Both
from spmi.support.errors import VersionError
from spmi.support.platforms import host_platform


@attrs.frozen
class BuiltinReplayer(LocalReplayer):
    engine: Engine

    def setup(self, jit: Jit, *, exact: bool) -> ReplaySetup:
        return ReplaySetup(jit=jit, implied=self.engine.request.implied_options, borrow=not exact)

    def check(self, collection: CollectionFile, jit: Jit) -> None:
        if collection.flavor.engine != "builtin":
            raise VersionError(
                f"{collection.path} is in upstream's format, which needs upstream's tools",
                "Pass -core_root DIR, from the build that recorded it.",
            )
        target = collection.flavor.target
        if target and target.platform != host_platform():
            raise VersionError(
                f"{collection.path} holds code for {target.platform}, and {jit.path} is a JIT "
                f"for {host_platform()}",
                f"Replay it on {target.platform}.",
            )
        if collection.flavor.guid != jit.guid:
            raise VersionError(
                "the collection and the JIT have different JIT-EE versions:\n"
                f"  {guid_and_series(collection.flavor.guid)}  {collection.path}\n"
                f"  {guid_and_series(jit.guid)}  {jit.path}",
                "Use a JIT of the .NET release that recorded the collection, or collect again. "
                "`spmi compare` records and compares two releases.",
            )
        jits.version_of(jit)

    def replay(
        self, collection: CollectionFile, numbers: Sequence[int], setup: ReplaySetup
    ) -> Generator[Compilation, None, None]:
        with contextlib.closing(self._replay(collection, numbers, [setup])) as results:
            for (compilation,) in results:
                yield compilation

    def replay_pair(
        self,
        collection: CollectionFile,
        numbers: Sequence[int],
        base: ReplaySetup,
        diff: ReplaySetup,
    ) -> Iterator[tuple[Compilation, Compilation]]:
        with contextlib.closing(self._replay(collection, numbers, [base, diff])) as results:
            yield from ((first, second) for first, second in results)

    def _replay(
        self, collection: CollectionFile, numbers: Sequence[int], sides: Sequence[ReplaySetup]
    ) -> Generator[tuple[Compilation, ...], None, None]:
        for setup in sides:
            self.check(collection, setup.jit)
        replayer = jits.replayer_for(sides[0].jit, self.engine.finder.cache)
        return replay_sides(replayer, collection, numbers, sides, self.engine.finder.cache)

    def meters(self, jit: Jit) -> list[str]:
        replayer = jits.replayer_for(jit, self.engine.finder.cache)
        has_counters = jits.probe(replayer, jit.path, "counters").returncode == 0
        available = {"counters": has_counters, "time": True, "valgrind": valgrind.is_installed()}
        return [meter for meter, is_available in available.items() if is_available]

    def cost(
        self,
        collection: CollectionFile,
        numbers: Sequence[int],
        base: ReplaySetup,
        diff: ReplaySetup,
    ) -> tuple[int, int]:
        if base.meter == "valgrind":
            count = functools.partial(_count, jits.replayer_for(base.jit, self.engine.finder.cache))
            with ThreadPoolExecutor(min(2, base.workers)) as pool:
                counts = [pool.submit(count, collection, numbers, setup) for setup in (base, diff)]
            return counts[0].result(), counts[1].result()
        return total_costs(self.replay_pair(collection, numbers, base, diff))

    def for_asmdiffs(
        self, request: CheckedJitRequest, setups: Both[ReplaySetup]
    ) -> Both[ReplaySetup]:
        if refused := attrs.evolve(request, alignloops=False).flags:
            self.engine.core_root_for(refused[0])
        implied = loop_alignment(request, *setups)
        return setups.map(lambda setup: attrs.evolve(setup, implied=implied))

    def for_listings(self, setup: ReplaySetup, *, with_origins: bool) -> ReplaySetup:
        """The JIT must print the addresses, so that they can be named before they are hidden.

        The bytes of the code give each instruction's offset, and so its source.
        """
        setup = super().for_listings(setup, with_origins=with_origins)
        if wants_raw_listings(setup):
            return setup
        plain = {"JitDisasmDiffable": "0"}
        if with_origins:
            plain |= {"JitDisasmWithCodeBytes": "1", "RichDebugInfo": "1"}
        return attrs.evolve(setup, options={**setup.options, **plain})

    def report_folder(self, kind: str) -> Path:
        return self.engine.finder.cache.new_folder("reports", kind)


def _count(
    replayer: Path, collection: CollectionFile, numbers: Sequence[int], setup: ReplaySetup
) -> int:
    slow = attrs.evolve(setup, timeout=setup.timeout * valgrind.SLOWDOWN)
    with valgrind.Callgrind(within="spmi::Replayer::compile*") as callgrind:
        with contextlib.closing(
            Worker([*callgrind.launcher, replayer], collection, slow)
        ) as worker:
            for at in range(0, len(numbers), 1024):
                for compilation in worker.replay(numbers[at : at + 1024]):
                    compilation.measured_cost()
        return callgrind.instructions_in(setup.jit.path)
