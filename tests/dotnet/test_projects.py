"""Projects as people write them, built away from their checkouts."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from projects import EXE, NET10, NO_SOURCES, git, project, write
from support import ROOT, collect, manifest, snapshot, spmi, spmi_json

from spmi.dotnet.builds import Builds
from spmi.dotnet.finder import Finder
from spmi.dotnet.source_copy import SideFolders
from spmi.support.locations import Cache
from spmi.workloads.benchmarkdotnet.project import Project

APP = """using System.Runtime.CompilerServices;
static class App {
    [MethodImpl(MethodImplOptions.NoInlining)] static int Sum(int a, int b) => a * b + a;
    [MethodImpl(MethodImplOptions.NoInlining)] static string Here() => Shared.Caller();
    static int Main() => Sum(0, Lib.Work(new int[8])) + (System.IO.File.Exists(Here()) ? 0 : 1);
}"""
SHARED = """using System.Runtime.CompilerServices;
static class Shared { public static string Caller([CallerFilePath] string path = "") => path; }"""
LIB = """using System.Runtime.CompilerServices;
public static class Lib {
    [MethodImpl(MethodImplOptions.NoInlining)] public static int Work(int[] a) => BODY;
}"""


@pytest.fixture(autouse=True)
def _dotnet_home(once, monkeypatch):
    monkeypatch.setenv("DOTNET_CLI_HOME", str(once("dotnet-home", lambda folder: None)))


@pytest.fixture
def builds(sdk, tools_cache):
    with Builds(Finder(Cache(tools_cache, offline=True))) as opened:
        yield opened


def props(path, properties, rest=""):
    return write(path, f"<Project>{rest}<PropertyGroup>{properties}</PropertyGroup></Project>")


def checkout(folder):
    """Its build writes beside its sources, and into its repository."""
    items = '<ProjectReference Include="../Lib/Lib.csproj" /><Compile Include="../Shared.cs" />'
    writes = '<Touch Files="../stamp" AlwaysCreate="true" /><Exec Command="git config a.b c" />'
    target = f'<Target Name="Writes" AfterTargets="Build">{writes}</Target>'
    project(folder / "src/App/App.csproj", EXE + NET10, f"<ItemGroup>{items}</ItemGroup>{target}")
    project(
        folder / "src/Lib/Lib.csproj", NET10 + "<IntermediateOutputPath>o/</IntermediateOutputPath>"
    )
    write(folder / "src/App/App.cs", APP)
    write(folder / "src/Shared.cs", SHARED)
    write(folder / "src/Lib/Lib.cs", LIB.replace("BODY", "1"))
    write(folder / "nuget.config", NO_SOURCES)
    write(folder / "global.json", '{"sdk": {"version": "8.0.100", "rollForward": "latestMajor"}}')
    git("init", folder)
    git("-C", folder, "add", "src")
    git("-C", folder, "commit", "-m", "Start")


def test_two_checkouts_of_which_one_is_inside_the_other(sdk):
    checkout(Path())
    checkout(Path("main"))
    own_build = [sdk.runtime.host, "build", "src/Lib", "-c", "Release", "--disable-build-servers"]
    subprocess.run(own_build, check=True, capture_output=True)
    edited = write("src/Lib/Lib.cs", LIB.replace("BODY", "a[0] * a[1] + a[2]"))
    os.utime(edited, (1e9, 1e9))
    props("Directory.Build.props", "<CheckForOverflowUnderflow>true</CheckForOverflowUnderflow>")
    before = snapshot(Path())

    sides = ["-base_dir", "main", "-diff_dir", ".", "-project", "src/App"]
    done = spmi("compare", *sides, "--json")
    result = json.loads(done.stdout)
    changed = sorted(change["name"] for change in result["changes"])
    assert changed == ["App:Main()", "App:Sum(int,int)", "Lib:Work(int[])"]
    assert done.stderr.count("Building") == 2
    assert snapshot(Path()) == before


def test_the_base_inherits_nothing_of_the_diff_that_holds_it(sdk, tools_cache):
    props("Directory.Build.props", "<Above>net8.0</Above>")
    props("diff/Directory.Build.props", "<Above>net9.0</Above>")
    write("diff/global.json", '{"sdk": {"version": "99.0.100"}}')
    write("diff/.editorconfig", "")
    path = project("diff/main/App/App.csproj", "<TargetFramework>$(Above)</TargetFramework>")
    sides = SideFolders(path.parents[1], path.parents[2])
    with Builds(Finder(Cache(tools_cache)), sides=sides) as builds:
        copy = builds.project(path)
        assert copy.series == "8.0"
        assert os.listdir(copy.copy.parents[2]) == ["main"]


def test_what_lies_outside_the_tree_is_built_in_the_copy_too(builds):
    library = project("other/Lib/Lib.csproj", NET10)
    write("other/Lib/Lib.cs", LIB.replace("BODY", "0"))
    write("shared/Shared.cs", SHARED)
    items = f'<ProjectReference Include="{library}" /><Compile Include="../shared/*.cs" />'
    path = project("it's, a=b/App.csproj", EXE + NET10, f"<ItemGroup>{items}</ItemGroup>")
    write(path.with_name("App.cs"), APP)
    for each in (path, library):
        write(each.with_name("nuget.config"), NO_SOURCES)
    before = snapshot(Path())
    copy = builds.project(path)
    framework = copy.framework_for("10.0")
    built = copy.build(framework, copy.sdks.for_target(framework.series))
    assert built.assembly.with_name("Lib.dll").is_file()
    assert "./App.cs".encode("utf-16-le") in built.assembly.read_bytes()
    assert snapshot(Path()) == before


def test_msbuild_says_what_a_project_targets(builds):
    props("Directory.Build.props", "<Old>net8.0</Old>")
    parent = "$([MSBuild]::GetPathOfFileAbove('Directory.Build.props', '..'))"
    parent = parent.replace("'..'", "'$(MSBuildThisFileDirectory)..'")
    props("src/Directory.Build.props", "<New>net9.0</New>", f'<Import Project="{parent}" />')
    several = "<TargetFrameworks>netstandard2.0;$(Old);$(New)-windows;$(New)</TargetFrameworks>"
    path = project("src/A/A.csproj", f"<!-- {NET10} -->{several}")
    path.write_text(path.read_text(), encoding="utf-16")
    copy = builds.project(path)
    assert copy.series == "9.0"
    chosen = [copy.framework_for(series).name for series in ("8.0", "9.0", "10.0", None)]
    assert chosen == ["net8.0", "net9.0", "net9.0", "net9.0"]


def test_a_project_is_built_and_run_for_its_target(sdk, foreign_runtime):
    props("Directory.Build.props", "<Targets>net9.0;net8.0</Targets>")
    project("Shop/Shop.csproj", EXE + "<TargetFrameworks>$(Targets)</TargetFrameworks>")
    write("nuget.config", NO_SOURCES)
    shutil.copy(ROOT / "tests" / "programs" / "Shop.cs", "Shop")
    # The tutorial puts the fetched SDK 10 there, which needs NuGet to build for .NET 9.
    path = os.pathsep.join([str(sdk.runtime.root), os.environ["PATH"]])
    collect("c.mch", "-project", "Shop", env={"PATH": path})
    assert manifest("c.mch")["runtime"] == foreign_runtime.version


def test_the_fallbacks_of_dotnet_performance_do_not_choose_the_version(builds):
    frameworks = "<TargetFrameworks>$(PERFLAB_TARGET_FRAMEWORKS)</TargetFrameworks>"
    frameworks += "<TargetFrameworks Condition=\"'$(TargetFrameworks)' == ''\">net8.0"
    benchmarks = Project(project("a.csproj", f"{frameworks}</TargetFrameworks>"), ["*"], Path.cwd())
    assert benchmarks.wanted_series(builds) == "10.0"


def test_a_test_project_is_told_how_to_run_its_tests(sdk):
    project("Tests.csproj", EXE + NET10 + "<IsTestProject>true</IsTestProject>")
    write("Main.cs", "class Empty { static void Main() { } }")
    write("nuget.config", NO_SOURCES)
    refused = spmi_json("collect", "-project", ".", code=1)
    assert "runs no test" in refused["error"]
    assert f"-- dotnet test {Path('Tests.csproj').absolute()} " in refused["hint"]


def test_a_build_error_names_the_users_own_file(sdk):
    project("A.csproj", EXE + NET10, '<Import Project="absent.props" />')
    error = spmi_json("collect", "-project", ".", code=1)["error"]
    assert f"| {Path('A.csproj').absolute()}(" in error


@pytest.mark.parametrize("start", [["dotnet"], ["sh", "-c", 'dotnet "$0"']])
def test_the_settings_of_a_program_that_its_type_overrides_are_named(program, start):
    shutil.copytree(program("Shop").parent, "bin")
    config = Path("bin/Shop.runtimeconfig.json")
    options = json.loads(config.read_text())["runtimeOptions"]
    options["configProperties"] = {
        "System.Runtime.TieredPGO": False,
        "System.Runtime.TieredCompilation": True,
        "System.Runtime.TieredCompilation.QuickJit": "false",
    }
    config.write_text(json.dumps({"runtimeOptions": options}))
    flags = ["-collection_type", "run_pgo", "-diff_jit_option", "JitNoInline=1"]
    done = spmi("compare", *flags, "-output_dir", "out", "--", *start, "bin/Shop.dll")
    reports = [Path("out", name).read_text() for name in ("diff_summary.md", "diff_summary.html")]
    for text in (done.stderr, done.stdout, *(each.replace("&#95;", "_") for each in reports)):
        assert "Shop sets TieredPGO=0, but was recorded with TieredPGO=1" in text
        assert "Shop sets TC_QuickJit=0, but was recorded with TC_QuickJit=1" in text
        assert "sets TieredCompilation" not in text


@pytest.fixture
def net11(sdk):
    """No .NET 11 can be had, so this is 10 under its names."""
    root, real = Path("net11").absolute(), sdk.runtime.root
    links = {
        "host": real / "host",
        "sdk/11.0.100": sdk.folder,
        "shared/Microsoft.NETCore.App/11.0.0": sdk.runtime.framework,
        "packs/Microsoft.NETCore.App.Ref/11.0.0/ref/net11.0": sdk.references,
    }
    for name, target in links.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(target)
    shutil.copy(sdk.runtime.host, root)
    environment = {"DOTNET_ROOT": root, "DOTNET_ROLL_FORWARD": "Major"}
    return environment | {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1}


def test_a_later_net_is_refused_by_name_but_can_be_profiled(net11, shapes):
    shutil.copytree(shapes.parent, "bin")
    config = Path("bin/Shapes.runtimeconfig.json")
    config.write_text(config.read_text().replace("10.0", "11.0"))
    project("App/App.csproj", EXE + "<TargetFramework>net11.0</TargetFramework>")
    program = ["--", "dotnet", "bin/Shapes.dll", "spin", 100]
    for words in (program, ["-project", "App"], ["-runtime", 11], ["-dotnet", "net11"]):
        refused = spmi_json("collect", "-collection_type", "run", "--offline", *words, code=1)
        assert ".NET 11.0" in refused["error"]
        assert "-core_root" in refused["hint"]

    alone = ["-spmi_location", "empty", "--offline"]
    assert spmi_json("profile", "record", *alone, *program, env=net11)["samples"] > 0


def test_a_runtime_that_neither_side_would_use_is_refused():
    runtimes = ["-runtime", 9, "-base_runtime", 8, "-diff_runtime", 10]
    assert "-runtime would have no effect" in spmi("compare", *runtimes, code=2).stderr
