"""What docs/api.md says of the API's behaviour. Its names and signatures are in surface.txt."""

from pathlib import Path

import pytest
from core_roots import standin_jit
from support import ROOT

import spmi

(STORED,) = ROOT.glob("tests/stored/2/collection/*.mch")

WRONG_USAGE = [
    (lambda: spmi.replay(STORED, methods="Main"), "`methods` takes list[str], not 'Main'"),
    (lambda: spmi.replay(STORED, methods=None), "`methods` takes"),
    (lambda: spmi.replay([STORED]), "`mch_files` takes str | PathLike[str], not ["),
    (lambda: spmi.replay(STORED, parallelism="1"), "`parallelism` takes int | None, not '1'"),
    (lambda: spmi.replay(STORED, parallelism=True), "`parallelism` takes"),
    (lambda: spmi.asmdiffs(STORED, parallelism=1.5), "`parallelism` takes"),
    (lambda: spmi.asmdiffs(STORED, diff_jit_options={"JitNoInline": 10}), "takes dict[str, str]"),
    (lambda: spmi.asmdiffs(STORED, diff_jit_options="JitNoInline=1"), "takes dict[str, str]"),
    (lambda: spmi.compare(base_runtime=9.0), "`base_runtime` takes"),
    (lambda: spmi.open_collection(None), "`path` takes"),
    (lambda: spmi.open_collection(STORED).find(["Main"]), "`globs` takes str"),
    (lambda: record(payloads="samples"), "`payloads` takes list["),
    (lambda: record(command=["sleep", 1]), "`command` takes list["),
    (lambda: record(timeout="600"), "`timeout` takes"),
    (lambda: record(overwrite="no"), "`overwrite` takes bool"),
    (lambda: record(timeout=0), "above 0"),
    (lambda: record(timeout=float("nan")), "above 0"),
    (lambda: record(jit_options={"a b": "1"}), "is not a JIT option"),
    (lambda: spmi.asmdiffs(), "no collection"),
    (lambda: spmi.replay(STORED, parallelism=1025), "parallelism"),
]


def record(**arguments):
    return spmi.record("run", "c.mch", **{"command": ["true"], **arguments})


@pytest.fixture(autouse=True)
def _local_only(tmp_path, monkeypatch):
    monkeypatch.setenv("SPMI_OFFLINE", "1")
    monkeypatch.setenv("SPMI_STORE", str(tmp_path / "store"))


@pytest.mark.parametrize(("call", "cause"), WRONG_USAGE)
def test_wrong_usage(call, cause):
    with pytest.raises(spmi.SpmiError) as caught:
        call()
    assert cause in caught.value.message


def test_results_are_frozen_and_a_collection_goes_wherever_a_path_does(runtime):
    collection = spmi.open_collection(STORED)
    assert spmi.open_collection(collection) == collection
    replayed, diffs = spmi.replay(collection), spmi.asmdiffs(collection, output_dir="out")
    assert replayed.contexts == diffs.contexts == len(collection.find())
    assert diffs.reports["html"].is_file()
    for result in (collection, replayed, diffs):
        with pytest.raises(AttributeError):
            result.contexts = 0


def test_an_error_of_the_system_is_an_spmi_error(runtime):
    Path("file").touch()
    with pytest.raises(spmi.SpmiError, match="file"):
        spmi.asmdiffs(STORED, output_dir="file/reports")


def test_with_a_core_root(standin):
    collection = record(command=[standin.root / "corerun", standin.app], core_root=standin.root)
    (method,) = collection.find("*:Method4")  # only that Core_Root can name it
    assert (method.assembly, method.code_bytes) == (None, None)
    assert spmi.replay(collection, core_root=standin.root).identical is None
    assert (
        spmi.asmdiffs(collection, diff_jit_options={"A": "1"}, core_root=standin.root).unsure
        is None
    )
    jit = standin_jit("jit.so", **{"assert": ["Method4"]})
    with pytest.raises(spmi.SpmiError) as caught:
        spmi.asmdiffs(collection, diff_jit_path=jit, core_root=standin.root)
    assert caught.value.facts["failures"][0]["name"].startswith(method.name.partition("(")[0])
