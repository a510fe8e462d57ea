"""Cleaning beside a recording that still grows."""

import contextlib
from pathlib import Path

import attrs
from support import collect, methods, wait_until

from spmi.collect.early_cleaning import EarlyCleaner
from spmi.engines.replay_types import ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.ops.workspace import Workspace


@attrs.define
class Counting:
    replayer: object
    compilations: int = 0

    def replay(self, *arguments):
        for compilation in self.replayer.replay(*arguments):
            yield compilation
            self.compilations += 1


def cleaned_while_written(path, jit):
    """The file comes in two parts, with a context torn between them."""
    engine, collection = Workspace().engine, CollectionFile.open(path)
    replayer, half = Counting(engine.replayer), len(collection) // 2
    content, tear = path.read_bytes(), collection.bounds[half] + 100
    cleaner = EarlyCleaner(replayer, ReplaySetup(jit=engine.jit(jit), yields=True))
    with contextlib.closing(cleaner), cleaner.following(Path()), open("1.mc", "wb", 0) as file:
        for part, whole in ((content[:tear], half), (content[tear:], len(collection))):
            file.write(part)
            wait_until(lambda whole=whole: replayer.compilations == whole, seconds=600)
    return cleaner


def test_only_the_very_contexts_that_replayed_are_passed(small, runtime, workload):
    cleaner = cleaned_while_written(small, runtime.jit)
    assert cleaner.unchecked(CollectionFile.open(small)) == []

    again = collect("again.mch", "--disable_r2r", "--", "dotnet", workload, "plain")
    duplicates = CollectionFile.open(again)
    assert cleaner.unchecked(duplicates) == list(duplicates.numbers)


def test_what_fails_is_left_to_the_cleaner(small, faulty_jit, monkeypatch):
    (main,) = methods(small, "Workload:Main")
    monkeypatch.setenv("FAULT", "crash")
    monkeypatch.setenv("FAULT_IL_BYTES", str(main["il_bytes"]))
    unchecked = cleaned_while_written(small, faulty_jit).unchecked(CollectionFile.open(small))
    sizes = {each["context"]: each["il_bytes"] for each in methods(small)}
    assert unchecked == [number for number in sorted(sizes) if sizes[number] == main["il_bytes"]]
