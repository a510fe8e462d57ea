"""A base is replayed once. A faulty JIT shows whether it ran: it fails when it is told to."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import collect, spmi, spmi_json

from spmi.engines.compilation_files import CompilationWriter, read_compilations
from spmi.mch.collection import CollectionFile
from spmi.support.errors import DamagedError
from spmi.support.files import StagedFile

OPTION = ["-diff_jit_option", "JitOptRepeat=*"]
FAILING = {"FAULT": "error", "FAULT_IL_BYTES": 0}


@pytest.fixture
def asmdiffs(runtime):
    def run(collection, *flags, **settings):
        arguments = ["-mch_files", collection, "-output_dir", "out", "-spmi_location", "cache"]
        arguments += ["-dotnet", runtime.root, "-top", 0]
        return spmi_json("asmdiffs", *arguments, *flags, **settings)

    return run


def report():
    return json.loads(Path("out/diff_summary.json").read_text())["collections"]


def kept():
    return [path for path in Path("cache/bases").iterdir() if path.suffix != ".lock"]


def test_a_second_diff_does_not_run_the_base(asmdiffs, small, faulty_jit):
    first = asmdiffs(small, "-base_jit_path", faulty_jit, *OPTION)
    assert first["diffs"] > 0
    assert asmdiffs(small, "-base_jit_path", faulty_jit, *OPTION, env=FAILING) == first
    other = ["-diff_jit_option", "JitNoInline=1"]
    assert asmdiffs(small, "-base_jit_path", faulty_jit, *other, env=FAILING)["failed"] == 0


def test_a_second_diff_does_not_list_the_base_again(asmdiffs, small, faulty_jit):
    flags = ["-base_jit_path", faulty_jit, *OPTION]
    asmdiffs(small, *flags, "-top", 3)
    asmdiffs(small, *flags, "-top", 8)
    partly_kept = report()
    asmdiffs(small, *flags, "-top", 8, env=FAILING)
    assert report() == partly_kept
    shutil.rmtree("cache")
    asmdiffs(small, *flags, "-top", 8)
    assert report() == partly_kept
    assert sum(bool(method["base_listing"]) for method in partly_kept[0]["methods"]) >= 8


@pytest.mark.parametrize(
    "change", [["--exact"], ["-base_jit_option", "JitNoInline=1"], ["-compile", "1-100"]]
)
def test_other_conditions_run_it_again(asmdiffs, small, faulty_jit, change):
    flags = ["-base_jit_path", faulty_jit, *OPTION]
    asmdiffs(small, *flags)
    assert asmdiffs(small, *flags, *change, env=FAILING, code=1)["compared"] == 0


def test_two_failing_sides_are_not_taken_for_two_contexts(asmdiffs, small, faulty_jit):
    flags = ["-base_jit_path", faulty_jit, "-diff_jit_path", faulty_jit, "-compile", "1-3"]
    error = asmdiffs(small, *flags, *OPTION, env=FAILING, code=1)["error"]
    assert "6 compilations of 3 contexts failed" in error


def test_a_failure_is_not_kept(asmdiffs, small, faulty_jit):
    flags = ["-base_jit_path", faulty_jit, *OPTION]
    asmdiffs(small, *flags, env=FAILING, code=1)
    assert asmdiffs(small, *flags)["failed"] == 0


def test_a_changed_jit_with_the_same_name_size_and_date(asmdiffs, small, runtime, older_runtime):
    jits = [runtime.jit.read_bytes(), older_runtime.jit.read_bytes()]
    size, results = max(map(len, jits)), []
    for content in jits:
        Path("libclrjit.so").write_bytes(content.ljust(size, b"\0"))
        os.utime("libclrjit.so", (1, 1))
        results.append(asmdiffs(small, "-base_jit_path", "libclrjit.so", *OPTION))
    assert len(kept()) == 2
    shutil.rmtree("cache")
    assert asmdiffs(small, "-base_jit_path", "libclrjit.so", *OPTION) == results[1]


def test_a_changed_collection_with_the_same_name_size_and_date(asmdiffs, small):
    first, second, *rest = CollectionFile.open(small).read(range(1, 50))
    for contexts in ([first, second, *rest], [second, first, *rest]):
        Path("c.mch").write_bytes(b"".join(contexts))
        os.utime("c.mch", (1, 1))
        asmdiffs("c.mch", *OPTION)
    assert len(kept()) == 2


@pytest.mark.parametrize("cut", [0, 5, 3000, -1])
def test_a_damaged_entry_is_only_slower(asmdiffs, small, cut):
    first = asmdiffs(small, *OPTION)
    (entry,) = kept()
    data = entry.read_bytes()
    entry.write_bytes(
        data[:cut] + bytes([data[cut] ^ 1]) + data[cut:][1:] if cut > 5 else data[:cut]
    )
    assert asmdiffs(small, *OPTION) == first


def test_the_entry_of_another_base_is_not_believed(asmdiffs, small):
    first = asmdiffs(small, *OPTION)
    (entry,) = kept()
    asmdiffs(small, "-base_jit_option", "JitOptRepeat=*")
    (other,) = set(kept()) - {entry}
    shutil.copy(other, entry)
    assert asmdiffs(small, *OPTION) == first


def test_a_lost_frame_is_noticed():
    with StagedFile(Path("outcomes")) as file:
        writer = CompilationWriter(file)
        for number in range(2000):
            writer.add(number)
        writer.commit()
    content = Path("outcomes").read_bytes()
    Path("outcomes").write_bytes(content[8 + int.from_bytes(content[:4], "little") :])
    with pytest.raises(DamagedError):
        next(read_compilations(Path("outcomes")))


def test_a_cache_that_cannot_be_written_costs_only_the_entry(asmdiffs, small):
    Path("cache").mkdir()
    Path("cache/bases").write_text("in the way")
    assert asmdiffs(small, *OPTION)["diffs"] > 0


def test_a_prune_removes_them(asmdiffs, small):
    asmdiffs(small, *OPTION)
    spmi("cache", "--prune", "-spmi_location", "cache", "-older_than", 0)
    assert kept() == []


@pytest.mark.parametrize("flags", [[], ["--wide"], ["-shadow_jit_option", "JitNoInline=1"]])
def test_the_recording_stands_for_its_jit(asmdiffs, runtime, workload, flags):
    """A copy with one more byte is the same JIT, but spmi cannot know that, and replays it."""
    collect("c.mch", "--disable_r2r", *flags, "--", "dotnet", workload, "twins")
    Path("libclrjit.so").write_bytes(runtime.jit.read_bytes() + b"\0")
    for option in ("JitExtDefaultPolicyMaxIL=200", "JitOptRepeat=*"):
        shutil.rmtree("cache", ignore_errors=True)
        asmdiffs("c.mch", "-diff_jit_option", option)
        taken = report()[0]
        asmdiffs("c.mch", "-diff_jit_option", option, "-base_jit_path", "libclrjit.so")
        replayed = json.loads(json.dumps(report()[0]).replace("another JIT, ", ""))
        assert replayed | {"listing_commands": []} == taken | {"listing_commands": []}


def test_the_recording_spares_its_jit_the_methods_that_did_not_change(
    asmdiffs, workload, faulty_jit
):
    collect("c.mch", "--disable_r2r", "-jit_path", faulty_jit, "--", "dotnet", workload, "plain")
    result = asmdiffs("c.mch", "-base_jit_path", faulty_jit, env=FAILING, code=None)
    assert result["compared"] > result["failed"]


def test_saved_answers_lend_as_gathered_ones_do(bundled, runtime):
    def replay():
        flags = ["-spmi_location", "cache", "-dotnet", runtime.root, "-compile", "1-2500"]
        flags += ["-jitoption", "JitEnablePhysicalPromotion=0"]
        listings = spmi_json("disasm", bundled("run"), *flags, code=None)["listings"]
        assert any(listing["approximate"] for listing in listings)
        return listings

    gathered = replay()
    saved = {path: path.read_bytes() for path in Path("cache/pools").iterdir()}
    assert saved
    assert replay() == gathered
    for whole_share in (0, 0.02):  # the table, or only shards, which a compilation meets
        for path, content in saved.items():
            path.write_bytes(content[: int(whole_share * len(content))].ljust(len(content), b"\1"))
        assert replay() == gathered
        repaired = [path.read_bytes() == content for path, content in saved.items()]
        assert any(repaired) if whole_share else all(repaired)  # some read no damaged shard
