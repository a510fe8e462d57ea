"""Each diff is traced to the answers that differ, and the outcome follows from those."""

import json
import shutil
from pathlib import Path

import pytest
from support import ROOT, collect, follow, manifest, methods, payload_file, spmi, spmi_json

from spmi.dotnet.csharp import compile_program, copy_references

RUN = ["--", "dotnet", "bin/Causes.dll"]


def lay_out(base, diff, folder=Path()):
    for side, program in (("base", base), ("diff", diff)):
        shutil.copytree(program.parent, folder / side / "bin")


def compare(*flags, **settings):
    sides = ["-base_dir", "base", "-diff_dir", "diff", "-output_dir", "out"]
    return spmi_json("compare", *sides, *flags, **settings)


def causes(methods):
    """By the methods' names, with no parameters."""
    return {
        each["name"].partition("(")[0]: {(c["kind"], c["subject"]) for c in each["causes"]}
        for each in methods
    }


@pytest.fixture(scope="module")
def edited(once, program):
    def build(folder):
        lay_out(program("Causes"), program("Causes", "NEW"), folder)
        (folder / "result.json").write_text(json.dumps(compare(*RUN, cwd=folder)))

    return json.loads((once("causes", build) / "result.json").read_text())


@pytest.fixture
def equal(program):
    lay_out(program("Causes"), program("Causes"))


def test_an_edit_needs_no_control(edited):
    assert (edited["outcome"], edited["reasons"]) == ("different", [])
    assert list(edited["recordings"]) == ["base", "diff"]


def test_the_order_of_initialization_is_noise(edited):
    expected = {name: {("order", "Keys")} for name in ("Order:First", "Order:Second")}
    assert (causes(edited["noise_methods"]), edited["noise"]) == (expected, 2)


def test_moved_fields_have_one_cause(edited):
    found = causes(edited["changes"])
    assert found["Box:GetA"] == found["Box:GetB"] == {("layout", "Box")}
    (box,) = (each for each in edited["causes"] if each["subject"] == "Box")
    assert box["changes"] == sum(("layout", "Box") in each for each in found.values())


def test_another_token_is_an_edit(edited):
    changes = [each for each in edited["changes"] if each["name"].startswith("Tokens:")]
    assert len(changes) == 5
    for change in changes:
        assert change["il_changed"] is True
        assert any(change["name"].startswith(each["subject"]) for each in change["causes"])


def test_an_edit_shows_behind_an_inlining_mark(edited):
    found = causes(edited["changes"])
    assert found["Marked:First"] == found["Marked:Second"] == {("edit", "Marked:Fee(int)")}


def test_a_declaration_is_not_taken_for_the_order_of_initialization(edited):
    found = causes(edited["changes"])
    assert found["Statics:PerThread"] == {("declaration", "Statics:calls")}
    assert found["Statics:Rarely"] == {("declaration", "Lazy")}


def test_a_pinvoke_of_another_function_changes_its_caller(edited):
    assert causes(edited["changes"])["Native:Wave"] == {("declaration", "Native:Trig(double)")}


def test_the_instantiations_of_an_edited_method_have_one_cause(edited):
    (cause,) = (each for each in edited["causes"] if "Scaled" in each["subject"])
    assert (cause["subject"], cause["changes"]) == ("Generic:Scaled", 2)


def test_edited_lambdas_get_the_most_similar_partners(edited):
    lambdas = [each for each in edited["changes"] if each["name"].startswith("Lambdas+")]
    assert [abs(each["diff_bytes"] - each["base_bytes"]) < 9 for each in lambdas] == [True, True]
    assert "Lambdas+<>c:<Run>b__1_0(int[])" in edited["added"]


def test_what_the_workload_never_reached_is_listed(edited):
    assert edited["edited_not_run"] == ["Values:Fancy(int[])"]


@pytest.mark.parametrize("form", ["markdown", "short_markdown", "html"])
def test_every_form_has_the_causes(edited, form):
    text = Path(edited["reports"][form]).read_text()
    for words in ("Box</code>", "order (Keys)", "Edited, but not run"):
        assert words in text


def test_a_value_from_a_file_stays_open(equal):
    Path("base/days.txt").write_text("120")
    Path("diff/days.txt").write_text("150")
    result = compare(*RUN)
    assert (result["outcome"], "control" in result["recordings"]) == ("inconclusive", True)
    assert causes(result["changes"])["Values:IsOld"] == {("value", "Values:Keep")}
    assert "Values:Keep" in result["reasons"][0]


def test_a_value_that_varies_by_itself_is_noise(equal):
    result = compare(*RUN, env={"CLOCK": "1"})
    assert result["outcome"] == "same"
    assert causes(result["noise_methods"])["Values:Elapsed"] == {("value", "Values:Start")}
    without_control = result["command"].partition(" -control_mch_files")[0]
    assert follow([without_control])["outcome"] == "inconclusive"


def test_a_part_of_a_value_that_varies_does_not_hide_the_rest(equal):
    Path("diff/days.txt").write_text("8")
    result = compare("-method", "Days", *RUN, env={"CLOCK": "1"})
    assert result["outcome"] == "inconclusive"
    assert causes(result["changes"]) == {"Values:Days": {("value", "Values:Clock")}}


def test_each_variant_is_kept_and_paired_with_its_like(program):
    lay_out(program("Causes"), program("Causes", "NEW"))
    plain = ["dotnet", "bin/Causes.dll"]
    fancy = {"command": plain, "env": {"MODE": "fancy"}}
    payload_file(Path("base/p.toml"), first=plain, again=plain, fancy=fancy)
    payload_file(Path("diff/p.toml"), fancy=fancy, first=plain, again=plain)
    result = compare("-payload", "p.toml", "-method", "Variant")
    assert (result["contexts"], result["compared"]) == (2, 2)
    assert causes(result["changes"]) == {"Values:Variant": {("edit", "Values:Fancy(int[])")}}


def test_a_further_variant_is_a_doubt(equal):
    plain = ["dotnet", "bin/Causes.dll"]
    payload_file(Path("base/p.toml"), first=plain, second=plain)
    payload_file(
        Path("diff/p.toml"), first=plain, second={"command": plain, "env": {"MODE": "fancy"}}
    )
    result = compare("-payload", "p.toml", "-method", "Variant")
    assert (result["outcome"], result["compared"], result["ambiguous"]) == ("inconclusive", 1, 1)


def test_a_method_has_a_variant_for_each_build_of_a_library(sdk):
    copy_references(sdk, Path())
    Path("App.cs").write_text("System.Console.WriteLine(Lib.F());")
    for folder, value in (("a", 1), ("b", 2)):
        Path("Lib.cs").write_text(
            f"public class Lib {{ public static int F() => {value}; static void Main() {{}} }}"
        )
        compile_program(sdk, Path(), f"{folder}/Lib.dll", ["Lib.cs"])
    compile_program(sdk, Path(), "a/App.dll", ["App.cs", "-r:a/Lib.dll"])
    for file in Path("a").glob("App.*"):
        shutil.copy(file, "b")
    collect("c.mch", "--", "sh", "-c", "dotnet a/App.dll; dotnet b/App.dll; dotnet a/App.dll")
    assert len(methods("c.mch", "Program:<Main>$")) == 2


def test_a_process_that_was_not_recorded_rules_out_same(equal):
    result = compare(*RUN, "parent")
    assert (result["outcome"], list(result["recordings"])) == ("inconclusive", ["base", "diff"])
    for form in ("markdown", "short_markdown", "html"):
        assert "was not recorded" in Path(result["reports"][form]).read_text()


def test_precompiled_code_that_differs_is_compiled(sdk):
    (library,) = sdk.runtime.root.glob("sdk/*/NuGet.Versioning.dll")
    shutil.copy(ROOT / "tests/programs/Versions.cs", ".")
    copy_references(sdk, Path())
    compile_program(sdk, Path(), "bin/Versions.dll", ["Versions.cs", f"-r:{library}"])
    lay_out(Path("bin/Versions.dll"), Path("bin/Versions.dll"))
    shutil.copy(library, "base/bin")
    old, new = (text.encode("utf-16le") for text in (" && ", " || "))
    Path("diff/bin", library.name).write_bytes(library.read_bytes().replace(old, new))
    result = compare("--", "dotnet", "bin/Versions.dll")
    assert list(causes(result["changes"])) == ["NuGet.Versioning.VersionRangeFormatter:PrettyPrint"]

    for side in ("base", "diff"):
        collect(f"{side}.mch", "--", "dotnet", Path(side, "bin/Versions.dll").absolute())
    plain = spmi_json("asmdiffs", "-base_mch_files", "base.mch", "-diff_mch_files", "diff.mch")
    assert plain["outcome"] == "inconclusive"
    assert "precompiled code of NuGet.Versioning" in plain["reasons"][0]
    assert follow(plain["advice"])["outcome"] == "different"


def hot(program, base_mix, diff_mix, *flags):
    lay_out(program("Hot"), program("Hot"))
    Path("base/mix.txt").write_text(base_mix)
    Path("diff/mix.txt").write_text(diff_mix)
    quick = ["-collection_type", "run_pgo", "-jitoption", "TC_CallCountingDelayMs=1"]
    return compare(*quick, *flags, "--", "dotnet", "bin/Hot.dll")


def test_the_diff_gets_the_profile_of_the_base(program):
    result = hot(program, "0", "0")
    assert (result["outcome"], list(result["recordings"])) == ("same", ["base", "diff"])
    assert len({manifest(each)["inputs"] for each in result["recordings"].values()} - {None}) == 1
    listings = []
    for recording in result["recordings"].values():
        assert manifest(recording)["dropped"] == 0
        printed = spmi("disasm", recording, "-method", "Sum", "-tier", "Tier1").stdout
        listings.append([line for line in printed.splitlines() if "fgCalledCount" in line])
    assert listings[0] == listings[1] != []


def test_data_that_shifts_a_profile_is_never_same(program):
    result = hot(program, "0", "0111", "-method", "Measure Apply Sum")
    assert result["outcome"] == "inconclusive"
    assert set(causes(result["changes"])) == {"Hot:Measure", "Hot:Apply", "Hot:Sum"}
    for change in result["changes"]:
        assert change["causes"] == [{"kind": "profile", "subject": change["name"]}]


def test_a_setting_that_only_one_side_has_rules_out_same(equal):
    config = Path("diff/bin/Causes.runtimeconfig.json")
    settings = json.loads(config.read_text())
    settings["runtimeOptions"]["configProperties"] = {"System.Runtime.TieredPGO": False}
    config.write_text(json.dumps(settings))
    result = compare("-collection_type", "run_pgo", *RUN)
    assert result["outcome"] == "inconclusive"
    assert "Only in the diff, Causes sets TieredPGO=0" in result["reasons"][0]
