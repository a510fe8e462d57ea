"""Contexts with equal answers are not replayed. Here they are, to see that their code is equal."""

from pathlib import Path

import attrs
import pytest
from support import collect, spmi_json

from spmi.compare.sides import SideSpec
from spmi.engines.builtin.replayer import BuiltinReplayer
from spmi.engines.replay_types import ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.ops.diffs import AsmdiffsRequest, asmdiffs
from spmi.ops.sides import ComparisonRequest
from spmi.ops.workspace import Workspace
from spmi.support.both import Both


def by_fingerprint(path):
    """What a replay makes of each context that has one."""
    collection, engine = CollectionFile.open(path), Workspace().engine
    setup = ReplaySetup(jit=engine.jit(Path(collection.manifest.jits[0].path)), workers=2)

    def replay(**switches):
        return engine.replayer.replay(
            collection, collection.numbers, attrs.evolve(setup, **switches)
        )

    both = zip(replay(fingerprints=True), replay(meanings=True, portable=True), strict=True)
    return {
        answers.code_digest: (code.code_bytes, code.code_digest, code.meaning.address_names)
        for answers, code in both
        if answers.code_digest
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "version"), [("run", "10.0"), ("run_pgo", "10.0"), ("run", "9.0"), ("run", "8.0")]
)
def test_equal_answers_give_equal_code(kind, version):
    flags = ["-payload", "samples", "-runtime", version, "--disable_r2r"]
    first, second = (
        by_fingerprint(collect(name, *flags, kind=kind)) for name in ("a.mch", "b.mch")
    )
    twins = first.keys() & second.keys()
    assert len(twins) > len(first) / 2
    assert [first[each] for each in twins if first[each] != second[each]] == []


def test_the_order_of_initialization_tells_contexts_of_one_key_apart(program):
    words = ["--", "dotnet", program("Initialized")]
    early, late = collect("early.mch", *words, "early"), collect("late.mch", *words)
    selected = ["-base_mch_files", early, "-diff_mch_files", late, "-method", "Read"]
    (noisy,) = spmi_json("asmdiffs", *selected, "-output_dir", "out")["noise_methods"]
    assert (noisy["name"], noisy["causes"][0]["kind"]) == ("Initialized:Read()", "order")


def test_a_diff_of_equal_recordings_replays_few_contexts(workload, monkeypatch):
    words = ["--disable_r2r", "--", "dotnet", workload, "plain"]
    sides = Both(*(SideSpec(mch_files=[collect(name, *words)]) for name in ("a.mch", "b.mch")))
    compiled, replay = [], BuiltinReplayer.replay

    def noting(self, collection, numbers, setup):
        compiled.extend(() if setup.fingerprints else numbers)
        return replay(self, collection, numbers, setup)

    monkeypatch.setattr(BuiltinReplayer, "replay", noting)
    result = asmdiffs(Workspace(), AsmdiffsRequest(compared=ComparisonRequest(sides=sides)))
    assert len(compiled) < result.facts()["compared"] / 4
