"""The generated project under real MSBuild, and its work items run as Helix runs them."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from core_roots import make_standin, standin_jit
from services.helix import add_sdk
from support import manifest, methods, payload_file, spmi, spmi_json

from spmi.executors.helix import time_span

WEB_PROJECT = """<Project Sdk="Microsoft.NET.Sdk.Web"><PropertyGroup>
<TargetFramework>net10.0</TargetFramework><NuGetAudit>false</NuGetAudit>
</PropertyGroup></Project>"""
WEB_PROGRAM = 'Microsoft.AspNetCore.Http.PathString.FromUriComponent("/a");'


@pytest.fixture
def dotnet(sdk, tmp_path):
    """Runs the SDK in a folder whose global.json names a stand-in for the Helix SDK."""
    (tmp_path / "feed").mkdir()
    add_sdk(tmp_path, tmp_path / "feed")
    agent = {"BUILD_SOURCEBRANCH": "main", "BUILD_REPOSITORY_NAME": "a", "BUILD_REASON": "Manual"}
    agent |= {"SYSTEM_TEAMPROJECT": "public", "MSBUILDDISABLENODEREUSE": "1"}
    agent |= {"DOTNET_CLI_HOME": str(tmp_path), "NUGET_PACKAGES": str(tmp_path / "packages")}

    def run(*arguments, cwd=None, env=(), code=0):
        environment = sdk.runtime.environment(os.environ) | agent | dict(env)
        command = [sdk.runtime.host, *arguments]
        done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def send(dotnet):
    def run(files, **settings):
        folder = Path(files["project"]).parent
        return dotnet("msbuild", "collect.proj", "-restore", "-t:Test", cwd=folder, **settings)

    return run


@pytest.fixture
def evaluate(dotnet):
    def run(files):
        queries = ["-getItem:HelixWorkItem", "-getProperty:HelixTargetQueues,Creator"]
        folder = Path(files["project"]).parent
        return json.loads(dotnet("msbuild", "collect.proj", *queries, cwd=folder))

    return run


def results(files):
    return ["-plan", files["plan"], "-pattern", Path(files["project"]).with_name("results")]


def test_work_items_run_with_no_spmi_installed_and_merge_into_the_type(send, evaluate):
    flags = ["-collection_type", "run_pgo_optrepeat", "-partition_count", 2]
    flags += ["-payload", "samples/loops", "samples/virtuals", "samples/structs"]
    files = spmi_json("helix", "generate", *flags, "-output_dir", "a;b$(c)%41 é'&")
    evaluated = evaluate(files)
    assert evaluated["Properties"] == {
        "HelixTargetQueues": "azurelinux.3.amd64.open",
        "Creator": "spmi",
    }
    timeouts = sorted(item["Timeout"] for item in evaluated["Items"]["HelixWorkItem"])
    assert timeouts == ["01:30:00", "02:30:00"]
    send(files)
    info = spmi_json("info", spmi_json("merge-mch", *results(files))["mch"])
    assert info["jit_options"] == {"JitOptRepeat": "*"}
    assert info["with_profile"] > 20
    for key in ("project", "pipeline"):
        assert "JitOptRepeat" not in Path(files[key]).read_text()


def test_a_web_app_gets_its_apphost_and_its_shared_framework(dotnet, send):
    Path("web").mkdir()
    Path("web/Web.csproj").write_text(WEB_PROJECT)
    Path("web/Program.cs").write_text(WEB_PROGRAM)
    dotnet("build", "web", "-c", "Release", "-o", "bin", "--disable-build-servers")
    generate = ["helix", "generate", "-collection_type", "run", "--disable_r2r"]
    files = spmi_json(*generate, "--", "bin/Web")
    shutil.rmtree("bin")
    send(files)
    merged = spmi_json("merge-mch", *results(files))
    assert methods(merged["mch"], "Microsoft.AspNetCore.Http.PathString:FromUriComponent")


def test_a_core_root_work_item_runs_a_checked_jit_on_a_release_runtime(send, standin, tmp_path):
    release = make_standin(tmp_path / "release").root
    standin_jit(standin.root / "libclrjit.so", checked=True)
    (release / "only-in-release").touch()
    shutil.copy(standin.app, tmp_path)
    good = {"command": ["dotnet", "app.dll"], "files": ["app.dll"]}
    file = payload_file(tmp_path / "p.toml", good=good, bad=["dotnet", "absent.dll"])
    flags = ["-collection_type", "run_pgo_optrepeat", "-payload", file]
    flags += ["-release_core_root_directory", release]
    files = spmi_json("helix", "generate", *standin.flags, *flags)
    shipped = Path("helix-job/correlation/core_root")
    assert (shipped / "only-in-release").exists()
    assert json.loads((shipped / "libclrjit.so").read_text()) == {"checked": True}
    assert json.loads((release / "libclrjit.so").read_text()) == {}
    send(files, code=1)
    assert "bad exited with code 1" in standin.run("merge-mch", *results(files), code=1)["error"]
    assert manifest(standin.run("merge-mch", *results(files), "--ci")["mch"])["contexts"] == 600
    logs = b""
    for path in Path("helix-job/results").rglob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            logs += b"".join(map(archive.read, archive.namelist()))
    assert b"no absent.dll" in logs


@pytest.mark.parametrize(
    ("flags", "message"), [([], "needs Python 3.11"), (["-python", "python"], "ok ")]
)
def test_an_old_python_is_named_and_another_can_be_shipped(send, standin, tmp_path, flags, message):
    old = tmp_path / "old-python"
    pretend = "import runpy, sys; sys.version_info = (3, 6); "
    pretend += "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    old.write_text(f'#!/bin/sh\nexec {sys.executable} -c "{pretend}" "$@"\n')
    shipped = Path(standin_jit("python/bin/python3.12"))
    Path("python/bin/python3").symlink_to("python3.12")  # as in a conda environment
    Path("python/bin/dangling").symlink_to("nowhere")
    shipped.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    for script in (old, shipped):
        script.chmod(0o755)
    shutil.copy(standin.app, tmp_path)
    words = ["-collection_type", "run", *flags, "--", "dotnet", "app.dll"]
    files = spmi_json("helix", "generate", *standin.flags, *words)
    assert message in send(files, env={"HELIX_STANDIN_PYTHON": str(old)}, code=0 if flags else 1)


def test_a_windows_job_is_generated_with_no_tool_of_windows_run(evaluate, standin):
    Path("windows").mkdir()
    words = ["-collection_type", "run", "-timeout", 100_000, "-core_root", "windows"]
    words += ["-host_os", "windows", "-queue", "Windows.10.Amd64.Open", "--", "dotnet", "app.dll"]
    for name in ("superpmi.exe", "mcs.exe", "corerun.exe", "superpmi-shim-collector.dll"):
        Path("windows", name).touch()
    assert "has no clrjit.dll" in spmi("helix", "generate", *words, code=1).stderr
    Path("windows/clrjit.dll").touch()
    (item,) = evaluate(spmi_json("helix", "generate", *words))["Items"]["HelixWorkItem"]
    assert item["Command"] == r'"%HELIX_PYTHONPATH%" "%HELIX_CORRELATION_PAYLOAD%\run.py" 0'
    assert item["Timeout"] == "1.04:16:40"
    assert Path("helix-job/merge/mcs.exe").exists()


def test_a_container_queue(evaluate, standin):
    queue = "(Debian.12)Ubuntu.2204@registry.example/prereqs:debian-12"
    words = ["-collection_type", "run", "-queue", queue, "--", "dotnet", "app.dll"]
    files = spmi_json("helix", "generate", *standin.flags, *words)
    assert evaluate(files)["Properties"]["HelixTargetQueues"] == queue


def test_a_whole_day_is_no_clock_time():
    assert time_span(86399.5) == "1.00:00:00"


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["-queue", "Windows.10.Amd64.Open", "--", "true"], 2, "does not run linux"),
        (["--", "dotnet", "run"], 1, "get no SDK"),
    ],
)
def test_what_cannot_work_on_the_queue_is_refused(standin, words, code, message):
    flags = [*standin.flags, "-collection_type", "run"]
    assert message in spmi("helix", "generate", *flags, *words, code=code).stderr
    assert not Path("helix-job").exists()


def test_a_program_at_an_absolute_path_travels_with_the_job(standin):
    words = [*standin.flags, "-collection_type", "run", "--", "dotnet", standin.app]
    files = spmi_json("helix", "generate", *words)
    (payload,) = json.loads(Path(files["plan"]).read_text())["payloads"]
    assert payload["command"] == ["dotnet", "program/app.dll"]
    (copy,) = Path("helix-job").rglob("program/app.dll")
    assert copy.read_bytes() == standin.app.read_bytes()


def test_a_job_that_msbuild_could_not_send_gets_a_warning(standin):
    words = [*standin.flags, "-collection_type", "run", "--", "true"]
    assert "no global.json there or above" in spmi("helix", "generate", *words).stderr


@pytest.mark.parametrize(
    "entry",
    [
        {"command": ["dotnet", "--info", "http://127.0.0.1/c?sv=1&sig=MADEUP"]},
        {"command": ["true"], "load": ["true", "http://bob:MADEUP@127.0.0.1/"]},
    ],
)
def test_a_payload_files_secret_stays_out_of_a_job(runtime, tmp_path, entry):
    file = payload_file(tmp_path / "p.toml", leaky=entry)
    refused = spmi("helix", "generate", "-collection_type", "run", "-payload", file, code=2).stderr
    assert "holds a credential" in refused
    assert "MADEUP" not in refused
    assert not Path("helix-job").exists()


def test_a_replay_on_work_items_equals_the_local_one(send, small):
    flags = ["-mch_files", small, "-jitoption", "JitNoInline=1", "--exact"]
    files = spmi_json("helix", "generate", *flags, "-partition_count", 2)
    send(files)
    reports = Path(files["project"]).with_name("results").rglob("replay_summary.json")
    joined = spmi_json("summarize", "-summary_type", "replay", "-summaries", *reports)
    assert joined | {"collections": []} == spmi_json("replay", *flags) | {"collections": []}


@pytest.mark.parametrize(
    "flags",
    [["-diff_jit_option", "JitNoInline=1"], ["-mch_files", "c.mch", "-collection_type", "run"]],
)
def test_a_job_either_collects_or_replays(flags):
    printed = spmi("helix", "generate", *flags, code=2).stderr
    assert "-mch_files" in printed
    assert "-collection_type" not in flags or "takes -collection_type" in printed
