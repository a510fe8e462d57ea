"""Plans, their partitions, and resuming."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import (
    AWKWARD,
    LONG,
    ROOT,
    command,
    manifest,
    methods,
    payload_file,
    processes_with,
    spmi,
    spmi_json,
    wait_until,
)

from spmi.collect.partition import balance

MERGE = ["merge-mch", "-plan", "plan", "-pattern", "results/*.mch", "--overwrite"]


@pytest.fixture
def three(workload, tmp_path):
    shutil.copytree(workload.parent, tmp_path / "mine" / "bin")
    Path("mine/run.sh").write_text('#!/bin/sh\nexec dotnet bin/Workload.dll "$1"\n')
    Path("mine/run.sh").chmod(0o755)
    entries = {
        name: {"command": ["./run.sh", name], "files": ["bin", "run.sh"], "weight": weight}
        for name, weight in (("plain", 1), ("twins", 5), ("awkward", 3))
    }
    return payload_file(tmp_path / "mine" / "three.toml", **entries)


def plan(payloads, *flags, folder="plan"):
    return spmi_json(
        "plan", "-collection_type", "run", "-payload", payloads, "-output_dir", folder, *flags
    )


def run(index, *flags, folder="plan", **settings):
    arguments = [
        folder,
        "-partition_index",
        index,
        "-output_mch_path",
        f"results/{folder}{index}.mch",
        *flags,
    ]
    return spmi_json("run-partition", *arguments, **settings)


def test_a_plan_runs_with_nothing_but_its_folder_and_gives_what_a_local_run_does(three):
    local = spmi_json("collect", "-collection_type", "run", "-payload", three)
    planned = plan(three, "-partition_count", 2)
    assert planned["collection_type"]["settings"] == {"TieredCompilation": "0"}
    assert "twins" in spmi("plan", "-show", "plan/plan.json").stdout
    shutil.rmtree("mine")
    Path("plan").rename(AWKWARD)
    for index in (0, 1):
        run(index, folder=AWKWARD)
    merged = spmi_json(*MERGE, "-plan", AWKWARD, "-output_dir", "all")
    assert Path(merged["mch"]).name == Path(local["mch"]).name
    assert {m["name"] for m in methods(merged["mch"])} == {m["name"] for m in methods(local["mch"])}
    assert (merged["recorded"], merged["duplicates"]) == (local["recorded"], local["duplicates"])


def test_a_missing_doubled_or_foreign_partition_is_named(three, small):
    plan(three, "-partition_count", 3)
    plan(three, "-partition_count", 3, "--disable_r2r", folder="other")
    run(0)
    run(2)
    assert "is in partition 1, which is missing" in spmi(*MERGE, code=1).stderr
    assert len(spmi_json(*MERGE, "--allow_partial")["missing"]) == 1
    run(1)
    run(1, folder="other")
    shutil.copy(small, "results")
    for suffix in ("", ".json"):
        shutil.copy(f"results/plan0.mch{suffix}", f"results/retry.mch{suffix}")
    stderr = spmi(*MERGE, "--allow_partial", code=1).stderr
    assert "partition 0 is doubled" in stderr
    assert "other1.mch is foreign: it is partition 1 of the plan" in stderr
    assert "small.mch is foreign" in stderr


@pytest.mark.parametrize("planned", [True, False])
def test_partitions_never_pass_for_the_whole(three, planned):
    def record(index):
        if planned:
            return run(index)
        words = ["-partition_count", 2, "-partition_index", index, "-payload", three]
        return spmi(
            "collect", "-collection_type=run", *words, f"-output_mch_path=results/plan{index}.mch"
        )

    plan(three, "-partition_count", 2)
    record(1)
    merge = ["merge-mch", "-pattern", "results/*.mch", "-output_mch_path", "all.mch", "--overwrite"]
    upload = ["upload", "-store", "store", "-mch_files"]
    assert "nothing from partition 0 of the 2" in spmi(*merge, code=1).stderr
    assert "only partition 1 of the 2" in spmi(*upload, "results/plan1.mch", code=1).stderr
    assert spmi_json(*merge, "--ci")["partial"]
    record(0)
    assert not spmi_json(*merge)["partial"]
    spmi(*upload, "all.mch")
    with open("results/plan0.mch", "ab") as file:
        file.write(b"garbage")
    assert "damaged" in spmi(*merge, "--ci", *["-plan", "plan"] * planned, code=1).stderr


def test_the_plan_says_how_many_may_fail(workload, tmp_path):
    file = payload_file(
        tmp_path / "p.toml",
        good={"command": ["dotnet", workload, "plain"], "weight": 9e9},
        fails={"command": ["false"], "weight": 1e-9},
    )
    failing = plan(file, "-partition_count", 2, "-max_failed_percent", 50)["partitions"].index([1])
    run(1 - failing)
    assert run(failing, code=1)["payloads"][0]["status"] == "failed"
    assert Path(f"results/plan{failing}.mch").read_bytes() == b"ZEROLENGTH"
    assert spmi_json(*MERGE)["missing"] == ["fails"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arch": "arm64"}, "platform linux-arm64"),
        ({"jit_ee_version": "other"}, "JIT-EE version other"),
        ({"partitions": [[0], [0, 1]]}, "exactly one partition"),
        ({"executables": ["../x"]}, "leaves its folder"),
        ({"format_version": 99}, "format version 99"),
    ],
)
def test_a_plan_that_does_not_fit_is_refused(three, change, message):
    path = Path(plan(three)["plan"])
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert message in run(0, code=1)["error"]


def test_a_plan_of_another_release_runs_if_its_format_is_known(three):
    path = Path(plan(three)["plan"])
    path.write_text(json.dumps(json.loads(path.read_text()) | {"spmi_version": "9.9"}))
    assert run(0)["contexts"] > 0


def test_changed_files_are_noticed(three):
    plan(three)
    next(Path("plan").rglob("run.sh")).write_text("changed")
    assert "missing or has changed" in run(0, code=1)["error"]


def test_measured_durations_beat_weights(three, runtime):
    own = ["-spmi_location", "cache", "-dotnet", runtime.root]
    assert plan(three, *own, "-partition_count", 2)["partitions"] == [[1], [2, 0]]
    collected = spmi_json("collect", "-collection_type", "run", "-payload", three, *own)
    measured = [payload["seconds"] for payload in collected["payloads"]]
    assert [payload["seconds"] for payload in plan(three, *own, folder="b")["payloads"]] == measured
    shutil.rmtree("cache")
    again = plan(three, *own, "-durations", collected["mch"], folder="c")
    assert [payload["seconds"] for payload in again["payloads"]] == measured


def test_assemblies_travel(workload, tmp_path):
    shutil.copytree(workload.parent.parent / "lib", "lib")
    spmi("plan", "-collection_type", "pmi", "-assemblies", "lib")
    shutil.rmtree("lib")
    assert methods(run(0)["mch"], "Library*:Before")


@pytest.mark.parametrize(
    ("files", "missing"),
    [([], "bin/Workload.dll"), (["bin/Workload.dll"], "bin/Workload.runtimeconfig.json")],
)
def test_a_program_that_is_not_among_the_files_is_refused(workload, tmp_path, files, missing):
    shutil.copytree(workload.parent, "bin")
    app = {"command": ["dotnet", "bin/Workload.dll", "plain"], "files": files}
    flags = ["-collection_type", "run", "-payload", payload_file(tmp_path / "p.toml", app=app)]
    assert f"needs {missing}, which is not among" in spmi("plan", *flags, code=1).stderr


def test_the_files_that_a_command_names_travel(workload):
    shutil.copytree(workload.parent, "bin")
    Path("input.txt").touch()
    spmi("plan", "-collection_type", "run", "--", "dotnet", "bin/Workload.dll", "input.txt")
    travelling = {path.name for path in Path("plan/files").rglob("*")}
    assert {"input.txt", "Workload.dll", "Workload.runtimeconfig.json"} <= travelling


def test_a_plan_of_format_1_keeps_its_id():
    """Its partitions' results name it."""
    assert spmi_json("plan", "-show", ROOT / "tests/stored/1/plan")["id"] == "f9b13086925308e6"


def test_5000_skewed_payloads_over_30_partitions():
    chance = random.Random(1)
    seconds = [chance.lognormvariate(0, 1.8) for _ in range(5000)]
    longest = max(sum(seconds[index] for index in part) for part in balance(seconds, 30))
    assert longest <= 1.02 * max(sum(seconds) / 30, max(seconds))


def test_kill_9_at_random_moments(three, tmp_path):
    arguments = [
        "collect",
        "-collection_type",
        "run",
        "-payload",
        three,
        "--disable_r2r",
        "--overwrite",
    ]
    started = time.monotonic()
    whole = spmi_json(*arguments, "-output_mch_path", "whole.mch")
    seconds, chance = time.monotonic() - started, random.Random(2)
    arguments += ["-output_mch_path", "out/c.mch", "-temp_dir", "temp"]
    kills = 0
    while kills < (20 if LONG else 3):
        environment = os.environ | {"MARK": str(tmp_path)}
        with subprocess.Popen(
            command(*arguments), env=environment, stderr=subprocess.DEVNULL
        ) as driver:
            time.sleep(chance.uniform(0.2, 1) * seconds)
            driver.send_signal(signal.SIGKILL)
        if driver.returncode == -signal.SIGKILL:
            kills += 1
        else:
            assert driver.returncode == 0
            seconds *= 0.7  # it had ended already
        wait_until(lambda: not processes_with(f"MARK={tmp_path}"))
        if Path("out/c.mch").exists():
            spmi("info", "out/c.mch")
    result = spmi_json(*arguments, env={"MARK": tmp_path})
    assert result["contexts"] == pytest.approx(whole["contexts"], abs=5)  # timing decides a few
    assert not manifest("out/c.mch")["partial"]
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "c.mch",
        "c.mch.json",
        "c.mch.mct",
    ]
