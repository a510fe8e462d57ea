"""`compare` in a git repository: revisions, whole libraries, solutions, drivers and benchmarks."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import attrs
import pytest
from projects import EXE, NET10, NO_SOURCES, commit, edit, git, project, write
from support import ROOT, manifest, snapshot, spmi, spmi_json

import spmi as api
from spmi.dotnet.sdk_choice import SdkChoice
from spmi.support.locations import Cache
from spmi.support.locks import numbered_directory
from spmi.workloads.revisions import Repository

SHOP = """public class Item
{
    public long Id;
    public int Price = 1;
}

public class Book : Item
{
    public int Pages;
    public int Thickness() => Pages / 20;
}
public class Pen : Item { public int Ink; public bool IsDry() => Ink == 0; }
public static class Shop
{
    public static int Discount(int price)
    {
        return price - price / 8;
    }

    public static int Total(Item[] items)
    {
        int sum = 0;
        foreach (var item in items)
            sum += Discount(item.Price) + Tax.Of(item.Price);
        return sum;
    }
}
"""
TAX = "static class Tax { public static int Of(int price) => price / 5; }"
DRIVER = """var items = Enumerable.Range(0, 1000).Select(_ => new Item()).ToArray();
for (int i = 0; i < int.Parse(args[0]); i++) Shop.Total(items);
"""


@pytest.fixture(autouse=True)
def _dotnet_home(once, monkeypatch):
    monkeypatch.setenv("DOTNET_CLI_HOME", str(once("dotnet-home", lambda folder: None)))


@pytest.fixture
def repository(monkeypatch):
    """The current folder is then a library on main, with a source file in a submodule."""
    write("tax/Tax.cs", TAX)
    git("init", "tax")
    commit("Tax", "tax")
    git("init", "shop")
    monkeypatch.chdir("shop")
    write("nuget.config", NO_SOURCES)
    project("src/Shop/Shop.csproj", NET10)
    write("src/Shop/Shop.cs", SHOP)
    git("submodule", "add", Path("../tax").resolve(), "src/Shop/tax")
    return commit("Open the shop")


def compare(*flags, code=0):
    done = spmi("compare", "--json", *flags, code=code)
    return json.loads(done.stdout) | {"progress": done.stderr}


def causes(result):
    return {(each["kind"], each["subject"]): each for each in result["causes"]}


def test_with_no_flag_it_reviews_the_branch_and_then_builds_only_the_diff(sdk, repository):
    git("switch", "--create", "faster")
    edit(
        "src/Shop/Shop.cs", "    public long Id;\n", "    public long Id;\n    public long Sold;\n"
    )
    commit("Count what is sold")
    edit("src/Shop/Shop.cs", "price / 8", "(price >> 3)")
    before = snapshot(Path())
    result = compare()
    assert snapshot(Path()) == before

    assert result["subject"]["base"].startswith(
        f"{repository} Open the shop, where the branch left"
    )
    assert result["subject"]["diff"] == "the working tree of faster"
    cause = causes(result)["edit", "Shop:Discount(int)"]
    assert (cause["file"], cause["line"], cause["changes"]) == ("src/Shop/Shop.cs", 18, 2)
    change = next(each for each in result["changes"] if each["name"] == "Book:Thickness()")
    assert (change["file"], change["line"]) == ("src/Shop/Shop.cs", 11)
    assert "only offsets differ" in change["why"]

    text = Path(result["reports"]["markdown"]).read_text()
    first_screen = text.partition("<details>")[0]
    assert "<code>Shop.Discount</code> was edited (Shop.cs:18), which changed 2 " in first_screen
    assert "<code>Item</code> gained Sold (Shop.cs:1)" in first_screen
    assert "Offsets also moved in types whose own fields are the same: Book, Pen\n" in first_screen
    assert "; Shop.cs:18  return price - (price >> 3);" in text
    for folder in (Path.cwd(), ROOT, os.environ["SUPERPMI_CACHE_DIRECTORY"]):
        assert str(folder) not in text

    edit("src/Shop/Shop.cs", "Pages / 20", "Pages / 30")
    edit("src/Shop/Shop.cs", "int sum = 0;", "int sum = 1;")
    with numbered_directory(Cache.locate().root / "work"):  # as another command would hold it
        again = compare()
    assert (result["progress"].count("Building"), again["progress"].count("Building")) == (2, 1)
    assert (result["progress"].count("Recording"), again["progress"].count("Recording")) == (2, 1)
    assert {*causes(again)} - {*causes(result)} == {
        ("edit", "Book:Thickness()"),
        ("edit", "Shop:Total(Item[])"),
    }
    shared = "which changed 1 method, -6 bytes, and had a part in 1 edited method"
    assert f"(Shop.cs:18), {shared}" in Path(again["reports"]["markdown"]).read_text()


@pytest.mark.parametrize("first", ["../Rate.cs", "src/Shop/Rate.cs"], ids=["further", "first"])
def test_a_kept_base_is_not_taken_once_a_pattern_matches_a_new_file(sdk, repository, first):
    write(first, "static partial class Rate { public static int Of(long _) => 8; }")
    pattern = f'<ItemGroup><Compile Include="{Path.cwd().parent}/*.cs"/></ItemGroup>'
    project("src/Shop/Shop.csproj", NET10, pattern)
    edit("src/Shop/Shop.cs", "price / 8", "price / Rate.Of(price)")
    commit("Take the rate from elsewhere")
    edit("src/Shop/Shop.cs", "int sum = 0;", "int sum = 0; // of all")
    assert compare()["outcome"] == "same"
    write("../Closer.cs", "static partial class Rate { public static int Of(int _) => 10; }")
    assert compare()["outcome"] == "same"


def test_a_fresh_base_replaces_the_kept_one(sdk, repository):
    edit("src/Shop/Shop.cs", "int sum = 0;", "int sum = 1;")
    kept, fresh, later = (compare(*flags) for flags in ([], ["--fresh"], []))
    manifests = [
        Path(f"{each['recordings']['base']}.json").read_text() for each in (kept, fresh, later)
    ]
    assert manifests[0] != manifests[1] == manifests[2]


def test_from_a_subfolder_a_generic_rename_and_an_ignored_setting_change_nothing(sdk, repository):
    write(".gitignore", "*.user")
    write(
        "src/Shop/Shop.csproj.user",
        "<Project><PropertyGroup><CheckForOverflowUnderflow>true"
        "</CheckForOverflowUnderflow></PropertyGroup></Project>",
    )
    write("src/Shop/More/Box.cs", "public class Box<T> { public T Held; public T Get() => Held; }")
    commit("Add a box")
    edit("src/Shop/More/Box.cs", "Box", "Cell")
    assert spmi_json("compare", cwd="src/Shop/More")["outcome"] == "same"


def test_the_manuals_recipe_bisects_past_a_rename(sdk, repository):
    edit("src/Shop/Shop.cs", "Discount", "Rebate")
    edit("src/Shop/Shop.cs", "\n    {", " {")
    commit("Rename and reformat")
    edit("src/Shop/Shop.cs", "price / 8", "price / 7")
    culprit = commit("Be generous")
    page = (ROOT / "docs" / "comparing.md").read_text()
    recipe = re.search(r"```sh\n(git bisect .*?)```", page, re.DOTALL)[1]
    git("tag", "v1.0", repository)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    script = recipe.replace("Parser:Parse", "Shop:Total")
    subprocess.run(["bash", "-e", "-c", script], env=os.environ | {"PATH": path}, check=True)
    assert git("rev-parse", "--short", "refs/bisect/bad") == culprit


def test_a_solution_skips_its_tests_and_what_the_change_cannot_reach(sdk, repository):
    uses = '<ItemGroup><ProjectReference Include="../Shop/Shop.csproj"/></ItemGroup>'
    project("src/App/App.csproj", EXE + NET10, uses)
    write("src/App/App.cs", "class App { static int Main(string[] a) => Shop.Discount(a.Length); }")
    project("src/Other/Other.csproj", NET10)
    write("src/Other/Other.cs", "public class Other { public int Twice(int n) => 2 * n; }")
    project("src/Checks/Checks.csproj", NET10 + "<IsTestProject>true</IsTestProject>", uses)
    write("src/Checks/Checks.cs", "this would not build")
    members = (f'<Project Path="src/{n}/{n}.csproj"/>' for n in ("App", "Checks", "Other", "Shop"))
    write("All.slnx", f"<Solution>{''.join(members)}</Solution>")
    commit("Add a program")
    edit("src/Shop/Shop.cs", "price / 8", "price / 7")
    project("src/New/New.csproj", NET10)
    write("src/New/New.cs", "public static class New { public static int One() => 1; }")
    edit("All.slnx", "</Solution>", '<Project Path="src/New/New.csproj"/></Solution>')
    commit("Be generous")
    result = api.compare(diff_ref="HEAD")
    assert {change["assembly"] for change in result.changes} == {"App", "Shop"}
    report = json.loads(result.reports["json"].read_text())
    assert report["subject"]["workload"].startswith("App, New, Shop, compiled whole")
    assert "Added methods: New.One" in result.reports["markdown"].read_text()
    assert report["subject"]["base"].endswith("Add a program, the commit before it")


def test_a_driver_runs_against_each_side(sdk, repository):
    driver = write("../Driver.cs", DRIVER)
    edit("src/Shop/Shop.cs", "price / 8", "price / (8 + price)")
    result = compare("-driver", driver, "--", 100_000)
    hottest = result["changes"][0]
    assert (hottest["name"], hottest["changed_path"]) == ("Shop:Total(Item[])", "hot")
    assert min(hottest["cpu_ms"]) > 0
    assert (hottest["file"], hottest["line"]) == ("src/Shop/Shop.cs", 22)

    assert compare("-driver", driver, "--", 100_000)["progress"].count("Recording") == 1
    write(driver, DRIVER.replace("1000", "10"))
    assert compare("-driver", driver, "--", 100_000)["progress"].count("Recording") == 2

    write(driver, "Shop.Missing();")
    failure = compare("-driver", driver, code=1)
    assert "Driver.cs(1,6): error CS0117" in failure["error"]


def test_each_benchmark_has_its_own_heat(benchmark_projects, repository, monkeypatch):
    for name, value in benchmark_projects.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PERFLAB_TARGET_FRAMEWORKS", "net10.0")
    benchmark_projects.write(Path("bench/Bench.csproj").absolute())
    commit("Add benchmarks")
    edit("bench/Benchmarks.cs", "letter == ' '", "letter <= ' '")
    result = compare("-benchmark_project", "bench", "-benchmark_filter", "*.Text.*")
    assert list(causes(result)) == [("edit", "Bench.Text:Words()")]
    (benchmark,) = result["benchmarks"]
    assert benchmark["name"].endswith("Text.Words")
    assert benchmark["hottest"] == "Bench.Text:Words()"


def test_two_folders_of_assemblies_are_compiled_whole(program):
    for side, built in (("old", program("Builds")), ("new", program("Builds", "EDITED"))):
        shutil.copytree(built.parent, side)
    result = compare("-base_dir", "old", "-diff_dir", "new", "-assemblies", "Builds.dll")
    assert ("edit", "Edits.Outer:Literal()") in causes(result)
    assert {each["file"] for each in [*result["changes"], *result["causes"]]} == {None}  # no PDB


def test_what_merely_lies_beside_a_named_assembly_is_not_compared(program):
    for side, built in (("old", program("Builds")), ("new", program("Builds", "EDITED"))):
        shutil.copytree(built.parent, side)
        shutil.copy(program("Marks"), side)
    result = compare("-base_dir", "old", "-diff_dir", "new", "-assemblies", "Marks.dll")
    assert result["outcome"] == "same"


def test_a_shallow_clone_gets_the_command_that_fetches_the_rest(repository, monkeypatch):
    git("switch", "--create", "topic")
    write("note.txt", "")
    commit("Add a note")
    git("switch", "main")
    git("clone", "--depth=1", "--branch=topic", Path.cwd().as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    failure = spmi_json("compare", code=1)
    assert "the clone is shallow" in failure["error"]
    subprocess.run(failure["hint"].partition(": ")[2], shell=True, check=True)
    assert Repository(Path.cwd()).start_of(None).commit.startswith(repository)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "pass -diff_ref HEAD"),
        (["-base_ref", "mian"], "has no commit mian"),
        (["-base_ref", "main", "-base_dir", "."], "both name the base"),
        (["-base_ref", "main", "-driver", "None.cs"], "there is no driver"),
        (["-base_ref", "main", "-collection_type", "pmi", "--", "app"], "nothing is run"),
    ],
)
def test_what_is_refused_names_only_flags_that_compare_has(repository, flags, words):
    refusal = spmi("compare", *flags, code=None).stderr
    assert words in refusal
    help_text = spmi("compare", "--help").stdout
    assert all(flag in help_text for flag in re.findall(r"(?<= )--?[a-z_]+", refusal))


def test_a_kept_base_is_not_taken_with_another_sdk(sdk, repository, monkeypatch):
    edit("src/Shop/Shop.cs", "int sum = 0;", "int sum = 1;")
    api.compare(output_dir="../first")
    ask = SdkChoice._ask

    def updated(choice, root):
        found = ask(choice, root)
        return found and attrs.evolve(found, version=f"{found.version}-next")

    monkeypatch.setattr(SdkChoice, "_ask", updated)
    api.compare(output_dir="../second")
    assert manifest("../first/base.mch") != manifest("../second/base.mch")


def test_a_driver_that_is_edited_during_the_run_leaves_no_kept_base(sdk, repository):
    """This one edits itself, and only once."""
    driver = Path("../Driver.cs").absolute()
    write(driver, f'Shop.Discount(1); File.WriteAllText(@"{driver}", "Shop.Discount(2);");')
    edit("src/Shop/Shop.cs", "price / 8", "price / 7")
    compare("-driver", driver, "--no_heat")
    again = compare("-driver", driver, "--no_heat")
    assert "that of an earlier run" not in again["progress"]
    base, diff = (manifest(again["recordings"][side])["inputs"] for side in ("base", "diff"))
    assert base is not None
    assert base == diff


def test_a_named_type_runs_the_program_here(sdk, repository):
    project("Shop.csproj", EXE + NET10)
    write("Main.cs", "Shop.Discount(1);")
    commit("Make it a program")
    edit("src/Shop/Shop.cs", "price / 8", "price / 7")
    subject = compare("-collection_type", "run", "--no_heat")["subject"]
    assert subject["workload"].startswith("Shop, run under the type run")


def test_exclude_needs_no_workload_and_ignores_the_folders_above(sdk, repository):
    edit("src/Shop/Shop.cs", "price / 8", "price / 7")
    result = compare("-exclude", Path.cwd().parent.name)
    assert ("edit", "Shop:Discount(int)") in causes(result)


def test_assemblies_of_one_name_are_refused_unless_they_are_equal(program):
    for folder in ("old/a", "old/b", "new/b"):
        shutil.copytree(program("Builds").parent, folder)
    shutil.copytree(program("Builds", "EDITED").parent, "new/a")
    flags = ["-base_dir", "old", "-diff_dir", "new", "-assemblies", "."]
    error = compare(*flags, code=1)["error"]
    assert "a/Builds.dll and b/Builds.dll" in error
    assert ("edit", "Edits.Outer:Literal()") in causes(compare(*flags, "-exclude", "b/B", "new"))


def test_what_is_compiled_whole_needs_no_second_try_without_precompiled_code(
    program, older_runtime
):
    flags = ["-assemblies", program("Builds"), "-base_runtime", older_runtime.version]
    assert "compiles all code" not in compare(*flags)["progress"]
