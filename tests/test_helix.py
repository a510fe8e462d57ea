"""The generated project under real MSBuild, and its work items run as Helix runs them."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from core_roots import make_standin, standin_jit
from support import AWKWARD, manifest, payload_file, spmi, spmi_json

from spmi.executors.helix import time_span


def evaluate(project, sdk):
    """With an empty stand-in for the Helix SDK."""
    stand_in = Path("sdks/Microsoft.DotNet.Helix.Sdk/Sdk").absolute()
    stand_in.mkdir(parents=True, exist_ok=True)
    for name in ("Sdk.props", "Sdk.targets"):
        (stand_in / name).write_text("<Project />")
    queries = [
        "-getItem:HelixWorkItem,HelixCorrelationPayload",
        "-getProperty:HelixTargetQueues,Creator",
    ]
    environment = os.environ | {
        "MSBuildSDKsPath": str(stand_in.parent.parent),
        "DOTNET_CLI_HOME": os.getcwd(),
    }
    arguments = [sdk.runtime.host, "msbuild", Path(project).name, *queries]
    done = subprocess.run(
        arguments, env=environment, cwd=Path(project).parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    return json.loads(done.stdout) | {"Folder": Path(project).parent}


def deliver(source, target):
    """As a zip does, which may lose permissions and empty folders."""
    for file in (path for path in Path(source).rglob("*") if path.is_file()):
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return target


def run_on_helix(evaluated, folder, python=None):
    """Returns each item's process, and downloads its results."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    (correlation,) = evaluated["Items"]["HelixCorrelationPayload"]
    shared, runs = (
        deliver(
            evaluated["Folder"] / correlation["Identity"], folder / "machine one's" / "correlation"
        ),
        [],
    )
    for item in evaluated["Items"]["HelixWorkItem"]:
        root = deliver(
            evaluated["Folder"] / item["PayloadDirectory"], shared.parent / item["Identity"]
        )
        variables = {"CORRELATION_PAYLOAD": shared, "WORKITEM_PAYLOAD": root, "WORKITEM_ROOT": root}
        variables |= {
            "WORKITEM_UPLOAD_ROOT": root / "uploads",
            "PYTHONPATH": python or folder / "bare/bin/python",
        }
        (root / "uploads").mkdir()
        environment = {f"HELIX_{name}": str(value) for name, value in variables.items()} | {
            "PATH": os.defpath
        }
        runs.append(
            subprocess.run(
                ["/bin/sh", "-xc", item["Command"]],
                cwd=root,
                env=environment,
                capture_output=True,
                text=True,
            )
        )
        (results := folder / "results" / "job" / item["Identity"]).mkdir(parents=True)
        for name in item["DownloadFilesFromResults"].split(";"):
            if (root / "uploads" / name).exists() and (root / "uploads" / name).stat().st_size:
                shutil.copy(root / "uploads" / name, results)
    return runs


def test_work_items_run_with_no_spmi_installed_and_merge_into_the_type(sdk, tmp_path):
    payloads = [
        "-payload",
        "samples/loops",
        "samples/virtuals",
        "samples/structs",
        "-partition_count",
        2,
    ]
    files = spmi_json(
        "helix",
        "generate",
        "-collection_type",
        "run_pgo_optrepeat",
        *payloads,
        "-output_dir",
        "a;b$(c)%41 é'&",
    )
    evaluated = evaluate(files["project"], sdk)
    assert evaluated["Properties"] == {
        "HelixTargetQueues": "azurelinux.3.amd64.open",
        "Creator": "spmi",
    }
    assert sorted(item["Timeout"] for item in evaluated["Items"]["HelixWorkItem"]) == [
        "01:30:00",
        "02:30:00",
    ]
    for done in run_on_helix(evaluated, tmp_path):
        assert done.returncode == 0, done.stderr
    merged = spmi_json("merge-mch", "-plan", files["plan"], "-pattern", "results/*.mch")
    info = spmi_json("info", merged["mch"])
    assert info["jit_options"] == {"JitOptRepeat": "*"}
    assert info["with_profile"] > 20
    assert "JitOptRepeat" not in "".join(
        Path(files[key]).read_text() for key in ("project", "pipeline")
    )


def test_a_core_root_work_item_runs_a_checked_jit_on_a_release_runtime(sdk, standin, tmp_path):
    release = make_standin(tmp_path / "release").root
    standin_jit(standin.root / "libclrjit.so", checked=True)
    (release / "only-in-release").touch()
    shutil.copy(standin.app, tmp_path)
    file = payload_file(
        tmp_path / "p.toml",
        good={"command": ["dotnet", "app.dll"], "files": ["app.dll"]},
        bad=["dotnet", "absent.dll"],
    )
    flags = [
        "-collection_type",
        "run_pgo_optrepeat",
        "-payload",
        file,
        "-release_core_root_directory",
        release,
    ]
    files = spmi_json("helix", "generate", *standin.flags, *flags)
    shipped = Path("helix-job/correlation/core_root")
    assert (shipped / "only-in-release").exists()
    assert json.loads((shipped / "libclrjit.so").read_text()) == {"checked": True}
    assert json.loads((release / "libclrjit.so").read_text()) == {}
    assert sorted(
        done.returncode for done in run_on_helix(evaluate(files["project"], sdk), tmp_path)
    ) == [0, 1]
    arguments = ["-plan", files["plan"], "-pattern", "results/*.mch"]
    assert "bad exited with code 1" in standin.run("merge-mch", *arguments, code=1)["error"]
    assert manifest(standin.run("merge-mch", *arguments, "--ci")["mch"])["contexts"] == 600
    logs = b"".join(
        z.read(n)
        for p in Path("results").rglob("*.zip")
        for z in [zipfile.ZipFile(p)]
        for n in z.namelist()
    )
    assert b"no absent.dll" in logs


def test_an_old_python_is_named_and_another_can_be_shipped(sdk, standin, tmp_path):
    old = tmp_path / "old-python"
    pretend = "import runpy, sys; sys.version_info = (3, 6); "
    pretend += "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    old.write_text(f'#!/bin/sh\nexec {sys.executable} -c "{pretend}" "$@"\n')
    shipped = Path(standin_jit("python/bin/python3"))
    shipped.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    for script in (old, shipped):
        script.chmod(0o755)
    for name, flags, message in (
        ("without", [], "needs Python 3.11"),
        ("with", ["-python", "python"], "ok "),
    ):
        words = [
            "-collection_type",
            "run",
            "-output_dir",
            name,
            *flags,
            "--",
            "dotnet",
            standin.app,
        ]
        files = spmi_json("helix", "generate", *standin.flags, *words)
        (done,) = run_on_helix(
            evaluate(files["project"], sdk), tmp_path / f"{name}-run", python=old
        )
        assert message in done.stderr
        assert done.returncode == (not flags)


def test_windows_and_container_queues(sdk, standin):
    words = ["-collection_type", "run", "-timeout", 100_000, "--", "dotnet", "app.dll"]
    windows = ["-host_os", "windows", "-queue", "Windows.10.Amd64.Open", "-output_dir", "windows"]
    files = spmi_json("helix", "generate", *standin.flags, *windows, *words)
    (item,) = evaluate(files["project"], sdk)["Items"]["HelixWorkItem"]
    assert item["Command"] == r'"%HELIX_PYTHONPATH%" "%HELIX_CORRELATION_PAYLOAD%\run.py" 0'
    assert item["Timeout"] == "1.04:16:40"
    queue = "(Debian.12)Ubuntu.2204@registry.example/prereqs:debian-12"
    files = spmi_json("helix", "generate", *standin.flags, "-queue", queue, *words)
    assert evaluate(files["project"], sdk)["Properties"]["HelixTargetQueues"] == queue
    assert (
        "does not run linux"
        in spmi(
            "helix", "generate", *standin.flags, *windows[2:4], "-output_dir", "x", *words, code=2
        ).stderr
    )
    assert time_span(86399.5) == "1.00:00:00"


@pytest.fixture
def pipelines(standin):
    flags = [
        "-matrix",
        "libraries,run_pgo,windows-x64,Windows.11.Amd64",
        "-store",
        "https://example.invalid/c",
    ]
    words = ["--", "dotnet", str(standin.app), AWKWARD, "$(Secret)", "${{ x }}", "a: b\n# c"]
    return spmi_json(
        "helix", "generate", *standin.flags, "-collection_type", "run", *flags, *words
    ), words


@pytest.mark.parametrize("key", ["pipeline", "matrix_pipeline"])
def test_pipelines_pass_the_schema_and_their_steps_work(pipelines, key, tmp_path):
    files, words = pipelines
    checker = [
        sys.executable,
        "-m",
        "check_jsonschema",
        "--builtin-schema",
        "vendor.azure-pipelines",
    ]
    checker += ["--regex-variant", "nonunicode"]
    done = subprocess.run([*checker, files[key]], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    text = Path(files[key]).read_text()
    assert "$(Secret)" not in text
    assert "${{ x" not in text
    pipeline = yaml.safe_load(text)
    assert pipeline["trigger"]["paths"]["include"] == ["src/coreclr/inc/jiteeversionguid.h"]
    assert pipeline["schedules"][0]["cron"] == "0 17 * * 0"

    steps = {
        step.get("displayName"): step
        for job in pipeline["jobs"]
        for step in job["steps"]
        if isinstance(step, dict)
    }
    assert shlex.split(steps["Plan"]["bash"])[-len(words) :] == words
    row = next(iter(pipeline["jobs"][0].get("strategy", {}).get("matrix", {"": {}}).values()))
    out = tmp_path / "agent out"
    environment = (
        os.environ | {name.upper(): value for name, value in row.items()} | {"OUT": str(out)}
    )
    environment |= {
        "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
        "HELIX_WORKITEM_UPLOAD_ROOT": str(out / "results"),
    }
    record = 'python "$OUT/correlation/run.py" 0'
    for script in (
        steps["Plan"]["bash"],
        record,
        steps["Merge and check"]["bash"],
        steps["Gather logs and repros"]["bash"],
    ):
        done = subprocess.run(
            ["bash", "-c", script], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    assert (out / "collection" / "app.run.linux.x64.checked.mch").exists()
    assert len(list((out / "logs").iterdir())) == 3


def test_no_secret_goes_into_a_pipeline():
    flags = ["-collection_type", "run", "-store", "https://example.invalid/c?sig=hunter2"]
    assert "hunter2" not in spmi("helix", "generate", *flags, code=2).stderr
