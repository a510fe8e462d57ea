"""The partitions of a replay or a diff, joined, give what one run gives."""

import shutil
from pathlib import Path

import pytest
from support import collect, files_in, spmi, spmi_json

LOOSER = ["-diff_jit_option", "JitExtDefaultPolicyMaxIL=200"]
REPORTS = {"asmdiffs": "diff_summary.json", "replay": "replay_summary.json"}


def run_partitions(command, count, *flags, **settings):
    for index in range(count):
        share = ["-partition_count", count, "-partition_index", index, "-output_dir", f"p{index}"]
        spmi(command, *flags, *share, **settings)
    return [f"p{index}/{REPORTS[command]}" for index in reversed(range(count))]


def summarize(command, reports, *flags, **settings):
    arguments = ["-summary_type", command, "-summaries", *reports]
    if command == "asmdiffs":
        arguments += ["-output_dir", "joined"]
    return spmi_json("summarize", *arguments, *flags, **settings)


def assert_equal_reports(count, *flags):
    local = spmi_json("asmdiffs", *flags, "-output_dir", "joined")
    Path("joined").rename("local")
    assert summarize("asmdiffs", run_partitions("asmdiffs", count, *flags)) == local
    assert files_in(Path("joined")) == files_in(Path("local"))
    for name in files_in(Path("local")):
        assert Path("joined", name).read_text() == Path("local", name).read_text()
    return local


@pytest.mark.parametrize(
    ("count", "flags"),
    [
        (3, ["-diff_jit_option", "JitOptRepeat=*", "-top", 7, "-tag", "mine"]),
        (2, ["-diff_jit_option", "JitOptRepeat=*", "-metrics", "calls", "-top", 5]),
        (2, ["-diff_jit_option", "JitNoInline=1", "-metrics", "GCInfoBytes", "--exact", "-top", 9]),
    ],
)
def test_one_recording(small, count, flags):
    assert assert_equal_reports(count, "-mch_files", small, *flags)["diffs"] > 0


@pytest.mark.parametrize("narrowing", [[], ["-method", "Marks:Second"]])
def test_a_mark_that_another_partition_disputes(program, narrowing):
    collect("c.mch", "--", "dotnet", program("Marks"))
    assert assert_equal_reports(4, "-mch_files", "c.mch", *LOOSER, *narrowing)["unsure"] > 0


def test_two_recordings(program):
    for name, symbols in (("base", []), ("control", []), ("diff", ["NEW"])):
        collect(f"{name}.mch", "--", "dotnet", program("Edited", *symbols))
    flags = [
        word
        for name in ("base", "diff", "control")
        for word in (f"-{name}_mch_files", f"{name}.mch")
    ]
    assert assert_equal_reports(3, *flags)["diffs"] > 0


def test_a_replay_with_misses_and_failures(small, faulty_jit):
    shutil.copy(small, "second.mch")
    flags = ["-mch_files", small, "second.mch", "-jitoption", "JitNoInline=1", "--exact"]
    flags += ["-jit_path", faulty_jit]
    settings = {"env": {"FAULT": "error", "FAULT_IL_BYTES": 7}, "code": None}
    local = spmi_json("replay", *flags, **settings)
    assert local["failed"] > 0 < local["missed"]
    assert summarize("replay", run_partitions("replay", 3, *flags, **settings), code=1) == local


@pytest.mark.parametrize("command", REPORTS)
def test_partitions_that_are_missing_doubled_or_foreign(small, command):
    flags = ["-mch_files", small, "-compile", "1-40"]
    reports = run_partitions(command, 3, *flags)
    assert "the report of 1 is missing" in summarize(command, reports[::2], code=1)["error"]
    shutil.copy(reports[0], "copy.json")
    assert "2 is doubled" in summarize(command, [*reports, "copy.json"], code=1)["error"]
    other = ["-jitoption", "JitNoInline=1", "-partition_count", 3, "-partition_index", 0]
    spmi(command, *flags, *other, "-output_dir", "p0")
    assert "different work" in summarize(command, reports, code=1)["error"]


def test_a_partition_alone_is_never_the_same_and_the_join_is_the_gate(small):
    flags = ["-mch_files", small, "-compile", "1-40", "--fail_on_diffs"]
    part = spmi_json("asmdiffs", *flags, "-partition_count", 2, "-partition_index", 0)
    assert (part["outcome"], part["reasons"]) == (
        "inconclusive",
        ["This is only partition 0 of 2."],
    )
    same = run_partitions("asmdiffs", 2, *flags)
    assert summarize("asmdiffs", same, "--fail_on_diffs")["outcome"] == "same"
    different = run_partitions("asmdiffs", 2, *flags, "-diff_jit_option", "JitNoInline=1")
    assert summarize("asmdiffs", different, code=1)["outcome"] == "different"
    ungated = run_partitions("asmdiffs", 2, *flags[:-1], "-diff_jit_option", "JitNoInline=1")
    assert summarize("asmdiffs", ungated)["outcome"] == "different"
    assert summarize("asmdiffs", ungated, "--fail_on_diffs", code=1)["outcome"] == "different"


def test_a_list_of_contexts_counts_by_its_content(small):
    for index, text in enumerate(["1\n2\n3\n4\n", "5\n6\n7\n8\n"]):
        Path("chosen.mcl").write_text(text)
        share = ["-partition_count", 2, "-partition_index", index, "-output_dir", f"p{index}"]
        spmi("replay", "-mch_files", small, "-compile", "chosen.mcl", *share)
    assert "different work" in summarize("replay", ["p?/replay_summary.json"], code=1)["error"]


@pytest.mark.parametrize(
    "flags",
    [["-partition_index", 0], ["-partition_count", 2, "-partition_index", 2], ["-executor", "x"]],
)
def test_flags_that_name_no_partition(flags):
    spmi("asmdiffs", "-mch_files", "c.mch", *flags, code=2)


def test_a_count_with_no_index_says_that_all_runs_here(small):
    assert (
        "all partitions run here"
        in spmi("replay", "-mch_files", small, "-partition_count", 2).stderr
    )
