"""A real Dask scheduler and worker processes on the loopback address, each with its own cache."""

import contextlib
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from support import (
    LONG,
    command,
    manifest,
    methods,
    payload_file,
    processes_with,
    spmi,
    spmi_json,
    wait_until,
)

SOME_SAMPLES = ["loops", "linq", "simd", "structs", "virtuals"]


class Cluster:
    def __init__(self, stack, folder, runtime):
        self._stack, self._folder, self._runtime = stack, folder, runtime
        file = folder / "scheduler.json"
        self._start(
            "dask_scheduler",
            "--port",
            0,
            "--scheduler-file",
            file,
            "--dashboard-address",
            "127.0.0.1:0",
        )
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def _start(self, module, *flags, cwd=None, env=()):
        arguments = [
            sys.executable,
            "-m",
            f"distributed.cli.{module}",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(
            [*arguments, *map(str, flags)], cwd=cwd, env=os.environ | dict(env), **quiet
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def add_worker(self, name, **env):
        home = self._folder / name
        home.mkdir()
        own = {
            "SUPERPMI_CACHE_DIRECTORY": str(home / "cache"),
            "DOTNET_ROOT": str(self._runtime.root),
        }
        flags = [
            "--name",
            name,
            "--nthreads",
            1,
            "--no-nanny",
            "--local-directory",
            home,
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        marks = {"WORKER": str(home), "SPMI_OFFLINE": "1"}
        return self._start("dask_worker", self.address, *flags, cwd=home, env=own | marks | env)


@pytest.fixture
def cluster(tmp_path, runtime):
    with contextlib.ExitStack() as stack:
        yield Cluster(stack, tmp_path, runtime)


def test_three_workers_collect_into_azurite_although_one_is_killed(
    cluster, bundled, azurite, tmp_path
):
    samples = ["samples"] if LONG else [f"samples/{name}" for name in SOME_SAMPLES]
    expected = {method["name"] for each in samples for method in methods(bundled("run", each))}
    workers = {name: cluster.add_worker(name) for name in ("w1", "w2", "w3")}
    store, environment = (
        f"az://c{uuid.uuid4().hex}",
        {"AZURE_STORAGE_CONNECTION_STRING": azurite.connection_string},
    )
    arguments = command(
        "collect",
        "--json",
        "-collection_type",
        "run",
        "-payload",
        *samples,
        "-executor",
        cluster.address,
        "-store",
        store,
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, env=os.environ | environment, **pipes) as driver:
        recording = f"SPMI_RECORDING_DIRECTORY={tmp_path / 'w2'}"
        wait_until(lambda: processes_with(recording) or driver.poll() is not None)
        assert driver.poll() is None
        workers["w2"].kill()
        stdout, stderr = driver.communicate()
    assert driver.returncode == 0, stderr
    assert "on w1" in stderr
    assert "on w3" in stderr
    assert stderr.count("is ready") == 3
    payloads = json.loads(stdout)["payloads"]
    assert len({payload["name"] for payload in payloads}) == len(payloads) == (14 if LONG else 5)
    (path,) = spmi_json("download", "-store", store, "-spmi_location", "fresh", env=environment)[
        "files"
    ]
    assert len({method["name"] for method in methods(path)} ^ expected) <= len(expected) / 100
    assert not manifest(path)["partial"]
    assert processes_with(recording) == []


def test_benchmarks_run_on_workers_that_have_no_project(
    cluster, benchmark_projects, built_benchmarks, tmp_path
):
    project = benchmark_projects.write(tmp_path / "p/Bench.csproj") if LONG else built_benchmarks
    for name in ("w1", "w2"):
        cluster.add_worker(name)
    flags = ["-collection_type", "run_pgo_optrepeat", "-executor", cluster.address]
    flags += ["-benchmark_project", project, "-benchmark_filter", "*.Text.*", "*.Variables.*"]
    result = spmi_json("collect", *flags, env=benchmark_projects.environment)
    assert [payload["status"] for payload in result["payloads"]] == ["ok", "ok"]
    assert "Tier1" in {method["tier"] for method in methods(result["mch"], "Bench.Text:Words")}


def test_no_workers_is_an_error_after_a_wait(cluster, workload):
    arguments = ["collect", "-collection_type", "run", "-worker_wait", 2, "-executor"]
    assert "no worker" in spmi(*arguments, cluster.address, "--", "true", code=1).stderr
    assert "no executor" in spmi(*arguments, "somewhere", code=2).stderr


def test_a_worker_that_does_not_fit_stops_the_run_before_it_starts(cluster, older_runtime):
    cluster.add_worker("odd", DOTNET_ROOT=str(older_runtime.root))
    done = spmi(
        "collect", "-collection_type", "run", "-executor", cluster.address, "--", "true", code=1
    )
    assert "the worker odd cannot take part" in done.stderr
    assert "10.0.12" in done.stderr


def test_a_killed_driver_leaves_no_workload_and_resumes(cluster, workload, tmp_path):
    cluster.add_worker("w")
    script = f"echo >> {tmp_path}/ran-$0; "
    script += f"[ $0 = quick ] || [ -d {tmp_path}/go ] || sleep 600; dotnet {workload} $1"
    entries = {
        name: {"command": ["sh", "-c", script, name, mode], "weight": weight}
        for name, mode, weight in (("quick", "plain", 9), ("slow", "fail", 1))
    }
    arguments = [
        "collect",
        "-collection_type",
        "run",
        "-executor",
        cluster.address,
        "-temp_dir",
        "temp",
    ]
    arguments += ["-payload", payload_file(tmp_path / "p.toml", **entries)]
    with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as driver:
        wait_until(lambda: Path("ran-slow").exists() and any(Path("temp").rglob("done.json")))
        driver.kill()
    wait_until(lambda: not processes_with(f"SPMI_RECORDING_DIRECTORY={tmp_path}"))
    Path("go").mkdir()
    assert "the workload's own complaint" in spmi(*arguments, code=1).stderr
    assert (len(Path("ran-quick").read_text()), len(Path("ran-slow").read_text())) == (1, 2)


def test_a_diff_equals_the_local_one_although_a_worker_is_killed(cluster, bundled, small, tmp_path):
    workers = {name: cluster.add_worker(name) for name in ("w1", "w2", "w3")}
    flags = ["-mch_files", bundled("run"), small, "-output_dir", "out", "-top", 5]
    flags += [
        "-diff_jit_option",
        "JitExtDefaultPolicyMaxIL=200",
        "-diff_jit_option",
        "JitOptRepeat=*",
    ]
    local = spmi_json("asmdiffs", *flags)
    report = Path("out/diff_summary.json").read_text()
    assert local["unsure"] > 0 < local["diffs"]

    arguments = command("asmdiffs", "--json", *flags, "-executor", cluster.address)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*arguments, "-partition_count", "4"], **pipes) as driver:

        def is_replaying():
            on_w2 = set(processes_with(f"WORKER={tmp_path / 'w2'}"))
            return on_w2 & set(processes_with("spmi-replay\0replay"))

        wait_until(lambda: is_replaying() or driver.poll() is not None)
        assert driver.poll() is None
        workers["w2"].kill()
        stdout, stderr = driver.communicate()
    assert driver.returncode == 0, stderr
    assert json.loads(stdout) == local
    assert Path("out/diff_summary.json").read_text() == report

    replay = ["replay", "-mch_files", small, "-jitoption", "JitNoInline=1"]
    assert spmi_json(*replay, "-executor", cluster.address, "-partition_count", 2) == spmi_json(
        *replay
    )
