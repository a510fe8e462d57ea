"""`compare`, and what it adds to a diff: heat, causes, and ways to read the code."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support import follow, payload_file, spmi, spmi_json

import spmi as api

CART = ["--", "dotnet", "bin/Cart.dll"]
HOT = {"Cart:Discounts", "Cart:Histogram", "Cart:Audit", "Cart:Taxes"}


@pytest.fixture(scope="module")
def planted(once, program):
    """The folder of one comparison of Cart.cs with and without its five planted changes."""

    def build(folder):
        shutil.copytree(program("Cart").parent, folder / "old/bin")
        shutil.copytree(program("Cart", "NEW").parent, folder / "new/bin")
        flags = ["-base_dir", "old", "-diff_dir", "new", "-output_dir", "out", "--json"]
        (folder / "result.json").write_text(spmi("compare", *flags, *CART, cwd=folder).stdout)

    return once("planted", build)


@pytest.fixture
def result(planted):
    return json.loads((planted / "result.json").read_text())


def by_name(result):
    return {change["name"].partition("(")[0]: change for change in result["changes"]}


def test_the_hot_changes_come_first(result):
    names = list(by_name(result))
    assert result["outcome"] == "different"
    assert {*names[:5]} > HOT
    assert names.index("Cart:Open") > max(map(names.index, HOT))
    assert max(result["changes"], key=lambda change: change["diff_bytes"])["name"] == "Cart:Open()"
    assert result["changed_samples"] > result["samples"] / 4
    assert "% of the samples" in result["verdict"]


def test_each_change_has_its_cause(result):
    changes = by_name(result)
    discounts = changes["Cart:Discounts"]
    assert discounts["inlined"] == {"added": [], "removed": ["Cart:Discount(long)"]}
    assert discounts["why"][0] == "no longer inlines Cart:Discount (noinline per IL/cached result)"
    assert discounts["il_changed"] is False
    assert changes["Cart:Histogram"]["counts"]["bounds_checks"] == [0, 1]
    assert changes["Cart:Audit"]["counts"]["allocations"] == [0, 1]
    assert "no longer devirtualizes ITax:Add for FlatTax" in changes["Cart:Taxes"]["why"]
    assert changes["Cart:Main"]["why"] == [
        "inlines Cart:Rounds, whose IL changed",
        "only constants differ",
    ]
    assert result["counts"]["calls"][1] == sum(c["counts"]["calls"][1] for c in result["changes"])


def test_a_second_look_needs_no_run(result):
    again = follow([result["command"]])
    assert again["changes"] == result["changes"]
    ranked = follow([result["command"] + " -metrics bounds_checks -assembly cart -tier fullopts"])
    assert ranked["changes"][0]["name"] == "Cart:Open()"
    assert {change["assembly"] for change in ranked["changes"]} == {"Cart"}


@pytest.mark.parametrize(("form", "line"), [("unified", r"^\+ +"), ("side_by_side", r" [|>] +")])
def test_the_terminal_shows_the_code_with_its_names(result, form, line):
    sides = ["-base_mch_files", result["recordings"]["base"]]
    sides += ["-diff_mch_files", result["recordings"]["diff"]]
    printed = spmi(
        "asmdiffs", *sides, "-method", "Cart:Audit", "-show", form, env={"COLUMNS": 200}
    ).stdout
    assert re.search(line + r"mov +rdi, 0xD1FFAB1E  ; Money$", printed, re.MULTILINE)


def test_methods_by_their_code_and_by_their_heat(result):
    file = result["recordings"]["diff"]
    narrowed = ["-method", "Cart:Audit Cart:Histogram"]
    (found,) = spmi_json("methods", file, *narrowed, "-grep", "; Money$")["methods"]
    assert (found["name"], found["matches"]) == ("Cart:Audit(int[])", 1)
    (listing,) = spmi_json("disasm", file, *narrowed, "-grep", "RNGCHKFAIL")["listings"]
    assert listing["name"].startswith("Cart:Histogram")
    assert "no regular expression" in spmi("methods", file, "-grep", "(", code=2).stderr
    hottest = spmi_json("methods", file, "-profile", result["profile"])["methods"][:3]
    assert all(each["samples"] and each["name"].startswith("Cart:") for each in hottest)


def test_a_stores_versions_are_two_sides(result):
    for side in ("base", "diff"):
        for suffix in ("", ".json", ".mct"):
            shutil.copy(result["recordings"][side] + suffix, f"cart.mch{suffix}")
        spmi("upload", "-mch_files", "cart.mch", "-store", "store")
    sides = ["-base_mch_files", "cart@1", "-diff_mch_files", "cart@2", "-store", "store"]
    assert set(by_name(spmi_json("asmdiffs", *sides))) >= HOT


def test_a_jit_option_takes_one_recording_and_names_the_guards(program):
    options = {"JitEnableGuardedDevirtualization": "0"}
    command = ["dotnet", program("Cart", "NEW")]
    result = api.compare("run_pgo", command=command, diff_jit_options=options, output_dir="out")
    assert [path.name for path in Path("out").glob("*.mch")] == ["shadowed.mch"]
    assert (result.outcome, result.missed, result.approximate) == ("different", 0, 0)
    causes = [" ".join(c["why"]) for c in result.changes if c["name"].startswith("Cart:Taxes")]
    assert any("no longer guards ITax:Add for NoTax" in cause for cause in causes)


def test_a_setting_of_the_runtime_takes_two(program):
    flags = ["-diff_jit_option", "ReadyToRun=0", "-top", 0]
    result = spmi_json("compare", *flags, "--", "dotnet", program("Shop"))
    assert list(result["recordings"]) == ["base", "diff", "control"]
    assert result["only_in_diff"] > 50


def test_a_build_is_never_different_from_itself(planted):
    flags = [
        "-collection_type",
        "run_pgo",
        "-base_dir",
        planted / "old",
        "-diff_dir",
        planted / "old",
    ]
    result = spmi_json("compare", *flags, *CART)
    assert (result["outcome"], result["changes"]) == ("same", [])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (CART, "nothing is said to differ"),
        (["-base_dir", "..", "--jit_only", *CART], "cannot compare two builds"),
    ],
)
def test_flags_that_make_no_comparison(flags, cause):
    assert cause in spmi("compare", *flags, code=2).stderr


def test_what_would_give_a_false_same_is_refused(planted):
    sides = ["-base_dir", planted / "old", "-diff_dir", planted / "new"]
    refused = spmi("compare", *sides, "--", "dotnet", "../old/bin/Cart.dll", code=2)
    assert "both sides would run the same" in refused.stderr
    shared = payload_file(Path("shared.toml").absolute(), cart=["dotnet", "bin/Cart.dll"])
    refused = spmi("compare", *sides, "-payload", shared, code=2)
    assert "both sides would run the same" in refused.stderr
    refused = spmi("compare", "-diff_jit_option", "Nonsense=1", *CART, code=2)
    assert "reads the setting Nonsense" in refused.stderr
