"""BenchmarkDotNet projects, with a real .NET program in BenchmarkDotNet's place."""

import shutil
from pathlib import Path

import pytest
from support import ROOT, manifest, methods, spmi, spmi_json

from spmi.dotnet.csharp import compile_program

PROJECT = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>
<OutputType>Exe</OutputType><TargetFrameworks>$(PERFLAB_TARGET_FRAMEWORKS)</TargetFrameworks>
<NuGetAudit>false</NuGetAudit><UseAppHost>false</UseAppHost><Nullable>enable</Nullable>
</PropertyGroup></Project>"""
WORKING = ["-benchmark_filter", "*.Lists.*", "*Join"]


@pytest.fixture
def seen(tmp_path, monkeypatch):
    (tmp_path / "seen").mkdir()
    monkeypatch.setenv("SEEN", str(tmp_path / "seen"))
    return lambda: {path.read_text() for path in (tmp_path / "seen").iterdir()}


@pytest.fixture(scope="module")
def binary(once, sdk, workload):
    def build(folder):
        shutil.copytree(workload.parent.parent, folder, dirs_exist_ok=True)
        compile_program(sdk, folder, "micro/Micro.dll", ["Benchmarks.cs"])

    return once("benchmarks", build) / "micro" / "Micro.dll"


def test_a_performance_checkout_is_built_and_only_its_children_are_recorded(sdk, seen, tmp_path):
    micro = tmp_path / "performance" / "src" / "benchmarks" / "micro"
    micro.mkdir(parents=True)
    (micro / "MicroBenchmarks.csproj").write_text(PROJECT)
    (micro / "nuget.config").write_text(
        "<configuration><packageSources><clear/></packageSources></configuration>"
    )
    shutil.copy(ROOT / "tests" / "programs" / "Benchmarks.cs", micro)
    flags = ["-collection_type", "run_pgo", "-performance_directory", "performance", *WORKING]
    result = spmi_json("collect", *flags, env={"DOTNET_CLI_HOME": tmp_path})
    assert Path(result["mch"]).name == "benchmarks.run_pgo.linux.x64.release.mch"
    assert [p["name"] for p in result["payloads"]] == [
        "MicroBenchmarks/Micro.Lists",
        "MicroBenchmarks/Micro.Texts",
    ]
    assert seen() == {"host - False", "child 1 True"}
    names = {method["name"] for method in methods(result["mch"])}
    assert {"Micro.Lists:Add()", "Micro.Lists:Sort()", "Micro.Texts:Join()"} <= names
    assert not any(name.startswith("BenchmarkDotNet") for name in names)
    assert manifest(result["mch"])["stripped"] > 0


def test_each_benchmark_is_in_one_partition(binary, seen):
    flags = [
        "-collection_type",
        "run",
        "-benchmark_project",
        binary,
        *WORKING,
        "-partition_count",
        2,
    ]
    found = [
        methods(spmi_json("collect", *flags, "-partition_index", n)["mch"], "Micro.*")
        for n in (0, 1)
    ]
    assert [len(each) for each in found] == [2, 1]
    assert "no partition 2" in spmi("collect", *flags, "-partition_index", 2, code=2).stderr


def test_a_failed_benchmark_fails_although_its_host_exits_with_0(binary, seen):
    flags = [
        "-collection_type",
        "run",
        "-benchmark_project",
        binary,
        "-benchmark_filter",
        "*Broken",
    ]
    assert "benchmarks with issues" in spmi("collect", *flags, code=1).stderr
