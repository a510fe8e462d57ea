"""Replays a new collection with the JIT that recorded it, to find what does not come out alike."""

from collections import Counter
from collections.abc import Sequence

import attrs

from spmi.collect.early_cleaning import EarlyCleaner
from spmi.collect.request import Recording
from spmi.engines.interface import Engine
from spmi.engines.replay_types import REPROS_PER_REASON, Compilation, Jit, ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import DroppedContext
from spmi.mch.names import public_name
from spmi.support.console import progress
from spmi.support.outputs import NumberedFiles


def cleaning_setup(engine: Engine, jit: Jit, workers: int) -> ReplaySetup:
    return ReplaySetup(jit=jit, workers=workers, implied=engine.request.implied_options)


@attrs.frozen
class Cleaner:
    engine: Engine
    request: Recording
    jits: Sequence[Jit]  # a workload's processes can bring their own
    repros: NumberedFiles  # where each dropped context is saved, beside its reason
    early: EarlyCleaner | None = None

    def unfit(self, collection: CollectionFile) -> dict[int, DroppedContext]:
        numbers = self.early.unchecked(collection) if self.early else collection.numbers
        reasons: dict[int, str] = {}
        for jit in self.jits:
            with progress("Cleaning", len(numbers), " contexts") as advance:
                reasons = {}
                self.engine.replayer.check(collection, jit)
                setup = cleaning_setup(self.engine, jit, self.request.workers.count)
                for compilation in self.engine.replayer.replay(collection, numbers, setup):
                    advance(1)
                    if reason := _reason(compilation):
                        reasons[compilation.number] = reason
            numbers = list(reasons)
        return self._save(self.engine.open(collection), reasons)

    def _save(
        self, collection: CollectionFile, reasons: dict[int, str]
    ) -> dict[int, DroppedContext]:
        dropped = {}
        numbers = list(reasons)
        seen: Counter[str] = Counter()
        for info, data in zip(collection.describe(numbers), collection.read(numbers), strict=True):
            name, reason, repro = public_name(info), reasons[info.number], None
            seen[reason] += 1
            if seen[reason] <= REPROS_PER_REASON:
                repro = self.repros.write(info.number, ".mc", data).name
                self.repros.write(info.number, ".txt", f"{name or repro}\n{reason}\n")
            dropped[info.number] = DroppedContext(name=name, reason=reason, repro=repro)
        return dropped


def _reason(compilation: Compilation) -> str | None:
    if compilation.status == "missed":
        return f"the recording has no answer for {compilation.detail}"
    if compilation.status == "failed":
        return compilation.detail
    return "its replay differs from its recording" if compilation.identical is False else None
