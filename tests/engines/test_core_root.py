"""The Core_Root engine. These run against real tools where SPMI_TEST_CORE_ROOT names some."""

import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import attrs
import pytest
from core_roots import standin_jit
from stores import OLD
from support import AWKWARD, files_in, manifest, spmi

from spmi.engines.options import is_unread
from spmi.mch.collection import CollectionFile
from spmi.ops.workspace import Workspace


@pytest.fixture
def collected(once, tools):
    """The result of `collect`, with copies of c.mch and of its recordings in temp/."""

    def build(folder):
        with contextlib.chdir(folder):
            result = tools.collect("--skip_cleanup", "-temp_dir", "temp")
        (folder / "result.json").write_text(json.dumps(result))

    folder = once("core-root-collection", build)
    shutil.copytree(folder / "temp", "temp")
    for path in folder.glob("c.mch*"):
        shutil.copy(path, ".")
    return json.loads((folder / "result.json").read_text())


def test_collect_merges_cleans_and_indexes_for_upstreams_tools(tools, collected):
    assert collected["contexts"] > 100
    assert (collected["dropped"], manifest("c.mch")["engine"]) == (0, "core_root")
    command = [tools.root / "superpmi", "-p", tools.root / "libclrjit.so", Path("c.mch").absolute()]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, env={}).stdout
    assert (
        f"Loaded {collected['contexts']}  Jitted {collected['contexts']}  FailedCompile 0"
        in printed
    )


def test_mcs_decides_what_is_a_duplicate_and_never_sees_damage(tools, collected):
    tools.collect("--skip_cleanup", "-temp_dir", "temp", output="again.mch")
    first, second = sorted(Path("temp").rglob("*.mc"))
    data = first.read_bytes()
    cut = CollectionFile.open(first).bounds[1]
    first.write_bytes(data[: cut - 1] + b"!" + data[cut:])  # mcs would give up on all that follows
    second.rename(second.with_suffix(".bak"))
    arguments = ["-pattern", "temp/*.mc", "-output_mch_path", "all.mch", "--overwrite"]
    tools.run("merge-mch", *arguments, code=1)
    assert (
        tools.run("merge-mch", *arguments, "--allow_partial")["recorded"]
        == collected["recorded"] - 1
    )
    second.with_suffix(".bak").rename(second)
    assert (
        tools.run("merge-mch", *arguments, "--allow_partial")["contexts"] == collected["contexts"]
    )


def test_info_and_methods(tools, collected):
    info = tools.run("info", "c.mch")
    assert info["contexts"] == collected["contexts"] >= info["methods"] > 10
    listed = tools.run("methods", "c.mch")["methods"]
    owner = listed[0]["name"].partition(":")[0]
    chosen = tools.run("methods", "c.mch", "-method", f"{owner}:*")["methods"]
    assert listed[0] in chosen
    assert len(listed) == collected["contexts"]
    assert "-core_root" in spmi("methods", "c.mch", "-method", "x", code=2).stderr


def test_replay_from_an_awkward_path_with_a_stale_index(tools, collected):
    Path(AWKWARD).mkdir()
    data = Path("c.mch").read_bytes()
    Path(AWKWARD, "c.mch").write_bytes(data[CollectionFile.open(Path("c.mch")).bounds[1] :])
    shutil.copy("c.mch.mct", AWKWARD)
    result = tools.run(
        "replay", "-mch_files", AWKWARD, env={"DOTNET_EnableAVX": 0, "COMPlus_EnableAVX": 0}
    )
    assert (result["succeeded"], result["identical"]) == (collected["contexts"] - 1, None)
    assert files_in(Path(AWKWARD)) == ["c.mch", "c.mch.mct"]


def test_misses_are_results(tools, collected):
    result = tools.run("replay", "-mch_files", "c.mch", "-jitoption", "EnableAVX#0")
    assert result["missed"] == result["contexts"] - result["succeeded"] > 0
    assert "ResolveToken" in result["missed_calls"]


@pytest.mark.parametrize("value", ["", "no"])
def test_a_number_that_superpmi_would_ignore_is_refused(tools, collected, value):
    result = tools.run("replay", "-mch_files", "c.mch", "-jitoption", f"EnableAVX={value}", code=2)
    assert f"EnableAVX takes a number, not {value!r}" in result["error"]


def test_the_logged_commands_can_be_run_again(tools, collected):
    flags = ["-diff_jit_option", "TailCallOpt=0", "-compile", "2-40,45", "-top", 1, "--sequential"]
    tools.run("asmdiffs", "-mch_files", "c.mch", *flags, "-log_file", "log")
    tools.run("methods", "c.mch", "-log_file", "log")
    lines = re.findall(r"running (.*/(?:superpmi|mcs)'? .*\.mch.*)", Path("log").read_text())
    printed = [
        subprocess.check_output(["sh", "-ec", line], text=True, env={}, errors="replace")
        for line in lines
    ]
    assert printed[0].count("Loaded 40  Jitted 40") == 2
    assert printed[-1].startswith("index,method name")


def test_asmdiffs_of_one_jit_under_two_sets_of_options(tools, collected):
    same = tools.run(
        "asmdiffs", "-mch_files", "c.mch", "-base_jit_path", tools.root / "libclrjit.so"
    )
    assert (same["diffs"], same["compared"]) == (0, collected["contexts"])
    result = tools.run(
        "asmdiffs", "-mch_files", "c.mch", "-diff_jit_option", "TailCallOpt=0", "-top", 2
    )
    assert result["diffs"] > 0
    assert result["diff_bytes"] != result["base_bytes"] == same["base_bytes"] > 0
    assert result["reports"]["markdown"] == str(Path("cache/diff_summary.md").absolute())
    missing = tools.run(
        "asmdiffs", "-mch_files", "c.mch", "-diff_jit_option", "EnableAVX=0", "-top", 0
    )
    assert missing["compared"] == missing["contexts"] - missing["missed"] < missing["contexts"]


def test_an_option_that_the_jit_cannot_read_is_never_no_diffs(tools, collected):
    if not os.environ.get("SPMI_TEST_CORE_ROOT"):
        standin_jit(tools.root / "libclrjit.so", options=["JitAggressiveInlining"])
    flags = ["-diff_jit_option", "JitAgressiveInlining=1"]
    result = tools.run("asmdiffs", "-mch_files", "c.mch", *flags)
    assert result["outcome"] == "inconclusive"
    assert "JitAgressiveInlining had no effect" in result["verdict"]


def test_a_jit_holds_the_name_of_each_option_that_it_reads(runtime):
    listed = Workspace().engine.jit(runtime.jit)
    unlisted = attrs.evolve(listed, options=None)
    assert len(listed.options) > 100
    assert [name for name in [*listed.options, "JitNo"] if is_unread(unlisted, name)] == ["JitNo"]


def test_tpdiff_by_time(tools, collected):
    result = tools.run(
        "tpdiff", "-mch_files", "c.mch", "-diff_jit_option", "TailCallOpt=0", "-repeat", 2
    )
    assert (result["metric"], result["compared"]) == ("cpu_time_ns", collected["contexts"])
    assert result["base"] > 0 < result["diff"]


def test_through_a_store(tools, collected):
    guid = [] if manifest("c.mch")["jit_ee_version"] else OLD
    tools.run("upload", "-mch_files", "c.mch", "-store", "store", *guid)
    assert tools.run("replay", "-store", "store", *guid)["succeeded"] == collected["contexts"]
    assert "offline mode forbids" in tools.run("download", *guid, code=1)["error"]


def test_a_test_runs_work_item_and_its_merge(tools, collected):
    """The commands of upstream's test pipelines, and of its collection job."""
    Path("none").mkdir()
    for name, folder in (("a", "temp"), ("b", "none")):
        flags = [
            "-log_level",
            "DEBUG",
            "--skip_cleanup",
            "--clean",
            "--ci",
            "--skip_collection_step",
            "--skip_toc_step",
        ]
        places = [
            "-temp_dir",
            folder,
            "-output_mch_path",
            f"up/tests.run.{name}.mch",
            "-log_file",
            f"{name}.log",
        ]
        tools.run("collect", *flags, *places)
    assert files_in(Path("up")) == ["tests.run.a.mch", "tests.run.a.mch.json", "tests.run.b.mch"]
    assert Path("up/tests.run.b.mch").read_bytes() == b"ZEROLENGTH"
    assert len(list(Path("temp").rglob("*.mc"))) == 1
    flags = ["--ci", "-log_level", "DEBUG", "-build_type", "checked"]
    merged = tools.run(
        "merge-mch", *flags, "-pattern", "up/tests.run*.mch", "-output_mch_path", "all.mch"
    )
    assert (merged["contexts"], merged["missing"]) == (collected["contexts"], ["tests.run.b.mch"])


def test_a_failed_workload_is_a_failure(tools):
    arguments = ["corerun", "absent.dll", "-output_mch_path", "c.mch", *tools.recording]
    assert tools.run("collect", *arguments, code=1)["payloads"][0]["status"] == "failed"


def test_doctor(tools):
    statuses = {check["name"]: check["status"] for check in tools.run("doctor")["checks"]}
    assert {statuses[name] for name in ("superpmi", "mcs", "JIT", "shim", "corerun")} == {"ok"}
    Path("empty").mkdir()
    assert (
        "missing: superpmi, mcs, JIT"
        in spmi("doctor", "-core_root", "empty", "--offline", code=1).stderr
    )
