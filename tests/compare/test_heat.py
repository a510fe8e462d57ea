"""Heat from real runs: whose samples they are, where they are kept, and how reports use them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import collect, follow, in_long_run, manifest, payload_file, require, spmi, spmi_json

from spmi.profiles.pprof_file import read_pprof

PATHS = ["--", "dotnet", "Paths.dll"]


def samples_by_name(collection):
    rows = spmi_json("methods", collection, "--show_values")["methods"]
    return [(f"{row['name']} {row['tier']}", row["samples"]) for row in rows]


def samples_of(collection, pattern):
    return sum(count for name, count in samples_by_name(collection) if re.search(pattern, name))


def can_use_perf():
    probe = ["perf", "record", "-N", "-e", "cpu-clock", "true"]
    return shutil.which("perf") and subprocess.run(probe, capture_output=True).returncode == 0


def check_shares(program, scenario, *flags):
    kind = "run_tiered" if scenario == "Tiers" else "run"
    collect(
        "c.mch",
        "--heat",
        "-log_dir",
        "logs",
        *flags,
        "--",
        "dotnet",
        program,
        scenario,
        2,
        kind=kind,
    )
    sampled = samples_by_name("c.mch")
    lines = Path("logs/0001-Shares.stdout.log").read_text().splitlines()
    own = {pattern: float(share) for pattern, share in map(str.split, lines, "\t" * len(lines))}
    found = {p: sum(count for name, count in sampled if re.search(p, name)) for p in own}
    assert sum(found.values()) > 0.85 * sum(count for _, count in sampled) > 200
    for pattern, share in own.items():
        expected = share / sum(own.values())
        assert found[pattern] / sum(found.values()) == pytest.approx(expected, abs=0.1), pattern
        assert share > 0.1 or found[pattern] <= 2, pattern


@pytest.mark.parametrize(
    "scenario",
    [
        *("Leaves", "Instantiations", "DynamicMethods", "Tiers"),
        *map(in_long_run, ("Overloads", "Lambdas", "Async", "Unloading", "GcPolls", "Threads")),
    ],
)
def test_samples_agree_with_the_programs_own_clock(program, scenario):
    check_shares(program("Shares"), scenario)


@pytest.fixture(scope="module")
def compared(once, program):
    """The folder of one comparison of Paths.cs, as it is and with DIFF."""

    def build(folder):
        shutil.copytree(program("Paths").parent, folder / "old")
        shutil.copytree(program("Paths", "DIFF").parent, folder / "new")
        flags = ["-base_dir", "old", "-diff_dir", "new", "-output_dir", "out", "--json"]
        (folder / "result.json").write_text(spmi("compare", *flags, *PATHS, cwd=folder).stdout)

    return once("paths", build)


@pytest.fixture
def result(compared):
    return json.loads((compared / "result.json").read_text())


def test_time_moves_in_unchanged_and_removed_methods(result):
    moved = [(each["name"], each["code"]) for each in result["time_moved"]]
    assert moved[:2] == [("Paths:Walk(long)", "same"), ("Paths:Slowly(long)", "removed")]
    base, diff = result["time_moved"][0]["cpu_ms"]
    assert base > 8 * diff
    assert "the CPU time fell from" in result["verdict"]
    (removed,) = result["removed_methods"]
    assert removed["bytes"] > 0
    assert removed["cpu_ms"] == result["time_moved"][1]["cpu_ms"][0]
    first_screen = Path(result["reports"]["markdown"]).read_text().splitlines()[:40]
    assert any("Paths:Walk(long) | same" in line for line in first_screen)


def test_each_side_has_its_own_time(result):
    for side in (0, 1):
        changed = sum(change["cpu_ms"][side] for change in result["changes"])
        assert 0 < changed <= result["cpu_ms"][side] - result["cpu_ms_outside"][side]
    profile = read_pprof(Path(result["profile"]))
    assert profile.folded(1).total() == pytest.approx(1e6 * sum(result["cpu_ms"]))


def test_a_change_in_a_loop_is_hot_and_one_before_a_throw_is_cold(result):
    paths = {change["name"]: change["changed_path"] for change in result["changes"]}
    assert paths["Paths:InTheLoop(long)"] == "hot"
    assert paths["Paths:OffThePath(long)"] == "cold"
    assert "lie on a cold path, with 0 of its" in Path(result["reports"]["markdown"]).read_text()


def test_only_the_instructions_of_the_loop_have_heat(result):
    printed = spmi("disasm", result["recordings"]["base"], "-method", "*InTheLoop").stdout
    (label,) = set(re.findall(r"j\w+ +SHORT (G_M000_IG\d+)\n(?= *\nG_M)", printed)[-1:])
    loop = printed.partition(f"{label}:")[2].partition("\nG_M")[0]
    assert sum(map(float, re.findall(r"([\d.]+)% ", loop))) > 95
    (listing,) = spmi_json("disasm", result["recordings"]["base"], "-method", "*InTheLoop")[
        "listings"
    ]
    assert "%" not in listing["listing"]
    assert sum(count for _, count in listing["heat"]) == samples_of(listing["mch"], "InTheLoop")


def test_partitions_give_the_same_times(result):
    for index in (0, 1, 2):
        flags = f" -partition_count 3 -partition_index {index} -output_dir part{index}"
        follow([result["command"] + flags])
    parts = ["-summary_type", "asmdiffs", "-summaries", *Path().glob("part*/diff_summary.json")]
    whole = spmi_json("summarize", *parts, "-output_dir", "whole")
    for key in ("changes", "time_moved", "cpu_ms", "removed_methods", "causes", "verdict"):
        assert whole[key] == result[key], key


def test_samples_outlive_merges_and_stores(result, program):
    base, diff = (result["recordings"][side] for side in ("base", "diff"))
    again = collect("again.mch", "--heat", "--", "dotnet", program("Paths"))
    spmi(
        "merge-mch",
        "-pattern",
        diff,
        "-pattern",
        base,
        "-pattern",
        again,
        "-output_mch_path",
        "all.mch",
    )
    spmi("upload", "-mch_files", "all.mch", "-store", "store")
    sums = sum(samples_of(each, "OffThePath") for each in (base, diff, again))
    assert samples_of("all.mch", "OffThePath") == sums
    changed = ["-diff_jit_option", "JitAlignLoops=0"]
    ranked = spmi_json("asmdiffs", "-store", "store", "-filter", "all", *changed)
    samples = [change["samples"] for change in ranked["changes"]]
    assert samples == sorted(samples, reverse=True)
    assert samples[0] > 50
    assert ranked["changes"][0]["cpu_ms"][1] is None  # the diff's JIT never ran
    assert (ranked["time_moved"], ranked["unsampled"]) == ([], [])


def test_a_merge_with_an_unsampled_collection_says_so(result, small):
    inputs = ["-pattern", result["recordings"]["base"], "-pattern", small]
    spmi("merge-mch", *inputs, "-output_mch_path", "all.mch")
    assert samples_of("all.mch", "Walk") > 0
    assert "had no samples" in manifest("all.mch")["heat"]["gaps"][0]


def test_a_plans_partitions_take_samples(program):
    command = ["dotnet", str(program("Shares"))]
    file = payload_file(
        Path("p.toml"), a=[*command, "Leaves", "0.3"], b=[*command, "Overloads", "0.3"]
    )
    spmi(
        "plan",
        "-collection_type",
        "run",
        "-payload",
        file,
        "--heat",
        "-partition_count",
        2,
        "-output_dir",
        "plan",
    )
    for index in (0, 1):
        spmi(
            "run-partition",
            "plan",
            "-partition_index",
            index,
            "-output_mch_path",
            f"part{index}.mch",
        )
    spmi("merge-mch", "-plan", "plan", "-pattern", "part*.mch", "-output_mch_path", "all.mch")
    assert samples_of("all.mch", "LeafA") > 20 < samples_of("all.mch", r"Mix\(long")


def test_the_jits_time_is_left_out(workload):
    """With no precompiled code, a short program does little else than compile."""
    written = spmi_json(
        "collect",
        "--heat",
        "--disable_r2r",
        "-output_mch_path",
        "c.mch",
        "--",
        "dotnet",
        workload,
        "plain",
    )
    heat = manifest("c.mch")["heat"]
    sampled = sum(heat["outside"].values()) + heat["period"] * samples_of("c.mch", "")
    assert sampled < 0.5e6 * written["payloads"][0]["seconds"]


def test_the_runtimes_time_is_counted_but_not_compared(program):
    command = ["-expect_exit", 7, "--", "dotnet", program("Odd"), "NullReferences"]
    result = spmi_json(
        "compare", "-diff_jit_option", "JitNoInline=1", "-output_dir", "out", *command
    )
    assert result["cpu_ms_outside"][0] > 0.8 * result["cpu_ms"][0] > 0
    assert "runtime" in manifest("out/shadowed.mch")["heat"]["outside"]


def test_precompiled_code_has_its_own_time(program):
    collect("c.mch", "--heat", "--", "dotnet", program("Shares"), "Precompiled", 1)
    outside = manifest("c.mch")["heat"]["outside"]
    assert max(outside, key=outside.get) == "precompiled"


def test_a_program_that_cannot_be_sampled_is_still_compared(program):
    folder = program("Odd").parent
    sides = ["-base_dir", folder, "-diff_dir", folder, "-expect_exit", 7]
    result = spmi_json("compare", *sides, "--", "dotnet", "Odd.dll", "TheSamplersSignal")
    assert result["compared"] > 0
    assert "uses or blocks SIGURG" in result["unsampled"][0]
    assert "Some time is missing" in Path(result["reports"]["markdown"]).read_text()


def test_a_busy_thread_that_blocks_signals_is_a_gap(program, fault_library):
    library = {"ODD_LIBRARY": fault_library("busy_threads")}
    run = ["-expect_exit", 7, "--", "dotnet", program("Odd"), "BlockedSignals"]
    (gap,) = manifest(collect("c.mch", "--heat", *run, env=library))["heat"]["gaps"]
    assert "SIGURG" in gap


def test_code_that_osr_made_has_the_callers_of_what_it_replaced(program):
    spmi("profile", "record", "-output", "cpu.pprof", "--", "dotnet", program("Replaced"))
    (heavy, most), (light, fewer) = read_pprof(Path("cpu.pprof")).folded(0).most_common(2)
    assert heavy[-3:] == ("Replaced.Main", "Replaced.Heavy", "Replaced.Work")
    assert light[-3:] == ("Replaced.Main", "Replaced.Light", "Replaced.Work")
    assert most > 1.5 * fewer


def test_no_heat(compared):
    sides = ["-base_dir", compared / "new", "-diff_dir", compared / "new"]
    result = spmi_json("compare", *sides, "--no_heat", *PATHS)
    assert [result[key] for key in ("samples", "cpu_ms", "profile")] == [None] * 3
    assert "contradict" in spmi("compare", *sides, "--heat", "--no_heat", *PATHS, code=2).stderr


@pytest.mark.parametrize("sampler", ["eventpipe", "perf"])
def test_another_sampler_takes_the_addresses_in_the_same_run(compared, sampler):
    if sampler == "perf" and not can_use_perf():
        pytest.skip("perf cannot record here")
    sides = ["-base_dir", compared / "old", "-diff_dir", compared / "new"]
    done = spmi("compare", *sides, "-sampler", sampler, "--json", *PATHS)
    result = json.loads(done.stdout)
    assert done.stderr.count("Recording 1 payload") == 2
    assert result["time_moved"][0]["name"] == "Paths:Walk(long)"
    assert {each["name"] for each in result["changes"][:2]} == {
        "Paths:InTheLoop(long)",
        "Paths:OffThePath(long)",
    }


def test_sampling_needs_no_privilege(program, fault_library):
    """The recorded process has no capability, and the system would kill it if it called perf."""
    require(os.geteuid() == 0 and shutil.which("setpriv"), "it takes root and setpriv")
    command = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"]
    command += [
        "sh",
        "-c",
        'LD_PRELOAD="$LD_PRELOAD:$0" exec dotnet "$1"',
        fault_library("no_perf"),
    ]
    collect("c.mch", "--heat", "--", *command, program("Paths", "DIFF"))
    assert samples_of("c.mch", "InTheLoop") > 10
