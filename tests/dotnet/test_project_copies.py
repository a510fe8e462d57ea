"""The copy in which a project is built has all that the build reads, and nothing else."""

import os
import subprocess
from pathlib import Path

import pytest
from support import snapshot, spmi_json

from spmi.dotnet.builds import Builds
from spmi.dotnet.finder import Finder
from spmi.dotnet.source_copy import SideFolders, SourceCopy
from spmi.support.errors import SpmiError
from spmi.support.locations import Cache

NO_SOURCES = "<configuration><packageSources><clear/></packageSources></configuration>"
CALLER = """module Shared
open System.Runtime.CompilerServices
open System.Runtime.InteropServices
type Caller =
    static member Path([<CallerFilePath; Optional; DefaultParameterValue("")>] path: string) = path
let path () = Caller.Path()
let incomplete (items: int list) = match items with [ only ] -> only
"""


@pytest.fixture
def finder(sdk, tools_cache, once, monkeypatch):
    monkeypatch.setenv("DOTNET_CLI_HOME", str(once("dotnet-home", lambda folder: None)))
    write("nuget.config", NO_SOURCES)
    return Finder(Cache(tools_cache, offline=True))


@pytest.fixture
def builds(finder):
    with Builds(finder) as opened:
        yield opened


def write(path, text=""):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def project(path, properties="", rest=""):
    properties += "<OutputType>Exe</OutputType><TargetFramework>net10.0</TargetFramework>"
    body = f"<PropertyGroup>{properties}</PropertyGroup>{rest}"
    return write(path, f'<Project Sdk="Microsoft.NET.Sdk">{body}</Project>')


def step(command):
    return f'<Target Name="Step" BeforeTargets="Build"><Exec Command="{command}" /></Target>'


def build(copy):
    framework = copy.framework_for("10.0")
    return copy.build(framework, copy.sdks.for_target(framework.series)).assembly


def test_a_build_has_its_imports_and_tools_but_no_earlier_output(builds):
    name = "<PropertyGroup><AssemblyName>Imported</AssemblyName></PropertyGroup>"
    write("é eng/name.props", f"<Project>{name}</Project>")
    outside = "$(MSBuildThisFileDirectory)../é eng/name.props"
    imports = f'<Import Project="{outside}" Condition="Exists(\'{outside}\')" />'
    write("repo/Directory.Build.props", f"<Project>{imports}</Project>")
    subprocess.run(["git", "init", "--quiet", "repo"], check=True)
    mode = '<ItemGroup><None Update="mode" CopyToOutputDirectory="PreserveNewest" /></ItemGroup>'
    tool = step("sh node_modules/.bin/tool")
    project("shared/App/App.csproj", "<OutputPath>out/</OutputPath>", mode + tool)
    Path("repo/App").symlink_to("../shared/App")
    write("repo/App/Main.cs", "return 0;")
    os.utime(write("repo/App/mode", "new"), (1e9, 1e9))
    write("repo/App/out/net10.0/mode", "old")
    write("repo/App/out/net10.0/Removed.dll")
    write("repo/App/node_modules/tool/run", '. "$(dirname "$(readlink "$0")")/module"')
    write("repo/App/node_modules/tool/module", "echo > data; echo > node_modules/cache")
    Path("repo/App/node_modules/.bin").mkdir()
    Path("repo/App/node_modules/.bin/tool").symlink_to("../tool/run")
    os.truncate(write("repo/App/data"), 70 << 20)
    before = snapshot(Path())

    assembly = build(builds.project(Path("repo/App/App.csproj")))
    assert assembly.name == "Imported.dll"
    assert assembly.with_name("mode").read_text() == "new"
    assert not assembly.with_name("Removed.dll").exists()
    assert snapshot(Path()) == before


def test_a_submodule_comes_with_its_superproject(tmp_path):
    write("super/.gitmodules")
    write("super/lib/.git", "gitdir: ../.git/modules/lib")
    Path("super/.git").mkdir()
    script = write("super/eng/generate.sh")
    sources = SourceCopy(tmp_path / ".spmi-0", None, [])
    sources.add_project(project("super/lib/App/App.csproj"))
    assert sources.of(script).is_file()


def test_an_absolute_output_path_is_refused(builds):
    drop = Path("drop").absolute()
    path = project("App/App.csproj", f"<OutputPath>{drop}</OutputPath>")
    with pytest.raises(SpmiError, match="would write to") as refused:
        build(builds.project(path))
    assert str(drop) in refused.value.message
    assert not drop.exists()


def test_the_diff_gets_no_source_of_the_base_inside_it(finder):
    path = project("App.csproj")
    base = write("main/Main.cs").parent
    with Builds(finder, sides=SideFolders(path.parent, base)) as builds:
        copy = builds.project(path)
        assert copy.series == "10.0"
        assert not copy.sources.of(base).exists()


def test_fsharp_source_paths_are_relative_in_any_folder(finder):
    items = '<Compile Include="../../shared/Shared.fs" /><Compile Include="Main.fs" />'
    path = project("é, x=1/a, b/F/F.fsproj", rest=f"<ItemGroup>{items}</ItemGroup>")
    write("é, x=1/shared/Shared.fs", CALLER)
    write(path.with_name("Main.fs"), "System.Console.Write(Shared.Caller.Path())")
    with Builds(finder, sides=SideFolders(path.parents[1], Path("other").absolute())) as builds:
        code = build(builds.project(path)).read_bytes()
    for source in ("./F/Main.fs", "../shared/Shared.fs"):
        assert source.encode("utf-16-le") in code
    assert "x=1".encode("utf-16-le") not in code


@pytest.mark.usefixtures("finder")
def test_a_failed_build_of_a_benchmark_folder_says_that_it_was_a_copy():
    project("Bench/Bench.csproj", rest=step("exit 1"))
    write("Bench/Main.cs", "return 0;")
    failed = spmi_json("collect", "-collection_type", "run", "-benchmark_project", "Bench", code=1)
    assert "cannot build Bench.csproj" in failed["error"]
    assert "built a copy" in failed["hint"]
    assert "name its assembly" in failed["hint"]


def test_a_copy_is_told_from_one_whose_name_starts_alike():
    first, tenth = (Path(name).absolute() for name in (".spmi-1", ".spmi-10"))
    text = SourceCopy(first, None, []).original_text(f"{first}/a.cs {tenth}/b.cs")
    assert text == f"/a.cs {tenth}/b.cs"
