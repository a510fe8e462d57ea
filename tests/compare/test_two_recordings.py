"""Two recordings, compared method by method."""

import shutil
from pathlib import Path

import pytest
from support import ROOT, collect, manifest, spmi, spmi_json


def asmdiffs(base, diff, *flags, **settings):
    sides = ["-base_mch_files", base, "-diff_mch_files", diff]
    return spmi_json("asmdiffs", *sides, "-output_dir", "out", *flags, **settings)


def changed(result, prefix=""):
    """By their names, with no class and no parameters."""
    return {
        change["name"].partition(":")[2].partition("(")[0]: change
        for change in result["changes"]
        if change["name"].startswith(prefix)
    }


@pytest.fixture(scope="module")
def builds(once, program):
    """builds(name) are recordings of that program, before and after its edit."""

    def get(name, kind="run"):
        def build(folder):
            collect(folder / "old.mch", "--", "dotnet", program(name), kind=kind)
            collect(folder / "new.mch", "--", "dotnet", program(name, "NEW"), kind=kind)

        folder = once(f"builds-{name}-{kind}", build)
        return folder / "old.mch", folder / "new.mch"

    return get


def test_an_edited_program(builds):
    result = asmdiffs(*builds("Edited"), "--fail_on_diffs", code=1)
    edits = {name: change["il_changed"] for name, change in changed(result).items()}
    assert result["outcome"] == "different"
    assert edits == {"Total": True, "Main": True, "Capped": False}
    assert (result["added"], result["removed"]) == (["Prices:Label(int)"], ["Prices:Name(int)"])


def test_a_failure_in_an_added_method_is_reported(builds, faulty_jit):
    flags = ["-method", "*:Label", "-diff_jit_path", faulty_jit]
    fault = {"FAULT": "error", "FAULT_IL_BYTES": "0"}
    result = asmdiffs(*builds("Edited"), *flags, env=fault, code=1)
    assert [each["name"] for each in result["failures"]] == ["Prices:Label(int)"]


def test_a_method_of_one_side_can_be_selected(builds):
    result = asmdiffs(*builds("Edited"), "-method", "Label", "-method", "Total")
    assert (result["added"], result["diffs"]) == (["Prices:Label(int)"], 1)


def test_every_detail_of_the_code_is_compared(builds):
    found = changed(asmdiffs(*builds("Details")), "Changed")
    expected = {"LikeAnAddress", "Data", "Literal", "Lazy", "Callee", "Field", "Class", "Catch"}
    expected |= {"Signature", "Generic[byte]", "Generic[long]", "Run", ".cctor", "Frozen", "Native"}
    expected |= {"ByReference", "Shared[System.__Canon]", "OfAnEnum", "EnumArray", "Pointer"}
    assert {name for name in found if "Swapped" not in name} == expected
    assert len([name for name in found if name.startswith("<Swapped>")]) == 2


def test_listings_show_those_details(builds):
    found = changed(asmdiffs(*builds("Details")), "Changed:")
    for name, text in (("Literal", '"after"'), ("LikeAnAddress", "7F1234567898"), ("Class", "Dog")):
        file = f"{found[name]['context']}.dasm"
        assert text in Path("out/asm.old/diff", file).read_text()
        assert text not in Path("out/asm.old/base", file).read_text()


def test_renumbered_members_are_paired_and_unchanged(builds):
    result = asmdiffs(*builds("Details"), "-method", "Renumbered*")
    assert set(changed(result)) == {"Lambdas", "Run"}
    assert [name.partition(":")[2] for name in result["added"]] == [
        "<Lambdas>b__1_0(int)",
        "Added()",
    ]
    assert (result["removed"], result["ambiguous"], result["unsure"]) == ([], 0, 0)
    assert result["compared"] >= 12


@pytest.mark.parametrize(
    ("name", "diffs"), [("Reordered", 0), ("OneChanged", 1), ("TwoChanged", 2)]
)
def test_generated_methods_with_one_name(builds, name, diffs):
    old, new = builds("Details")
    result = asmdiffs(old, new, "-method", name, "-control_mch_files", old)
    assert (result["outcome"], result["diffs"]) == ("different" if diffs else "same", diffs)


def test_generated_il_may_differ_in_every_run(builds):
    old, new = builds("Details")
    assert asmdiffs(old, new, "-method", "OneChanged")["outcome"] == "inconclusive"
    result = asmdiffs(old, new, "-method", "OneChanged", "-control_mch_files", new)
    assert (result["outcome"], result["noise"]) == ("same", 1)


def test_a_program_recorded_twice_is_the_same(program):
    for name in ("first.mch", "second.mch"):
        collect(name, "--disable_r2r", "--", "dotnet", program("Details"))
    result = asmdiffs("first.mch", "second.mch", "--fail_on_diffs")
    assert result["compared"] == manifest("first.mch")["contexts"] > 100


def test_format_1_does_not_name_enough_to_be_sure(runtime):
    (stored,) = (ROOT / "tests" / "stored" / "1" / "collection").glob("*.mch")
    shutil.copy(stored, "copy.mch")
    result = asmdiffs(stored, "copy.mch")
    assert (result["outcome"], result["diffs"]) == ("inconclusive", 0)
    assert result["unsure"] > 0 < result["compared"]


def test_two_releases_are_paired_and_each_replays_on_its_own(small, workload, older_runtime):
    flags = ["--disable_r2r", "--", "dotnet", workload, "plain"]
    for folder in ("base", "diff"):
        Path(folder).mkdir()
    collect("base/b.mch", "-runtime", "10.0.0", *flags)
    for target in ("base/a.mch", "diff/a.mch", "diff/b.mch", "diff/0.mch"):
        shutil.copy(small, target)
        shutil.copy(f"{small}.json", f"{target}.json")
    result = asmdiffs("base", "diff")
    same, releases = result["collections"]
    assert (same["name"], same["compared"], same["diffs"]) == ("a", same["contexts"], 0)
    assert releases["compared"] >= 0.98 * releases["contexts"]
    assert releases["sources"][0]["replayed_by"] == manifest("base/b.mch")["jits"][0]["sha256"]
    assert releases["sources"][1]["replayed_by"] == manifest(small)["jits"][0]["sha256"]
    assert result["unpaired_collections"] == ["0.mch"]

    Path("base/b.mch.json").unlink()
    assert "recorded with another JIT" in asmdiffs("base/b.mch", small, code=1)["error"]
    Path("base/b.mch").unlink()
    assert asmdiffs("base", "diff")["outcome"] == "inconclusive"


def test_an_empty_listing_is_an_error(builds):
    result = asmdiffs(*builds("Edited"), "-jitoption", "JitStdOutFile=elsewhere.txt", code=1)
    assert "printed no listing" in result["error"]


def test_tiering_is_never_taken_for_a_change(bundled):
    second = collect("second.mch", "-payload", "samples/linq", kind="run_pgo")
    result = asmdiffs(bundled("run_pgo", "samples/linq"), second)
    assert result["outcome"] != "different"
    assert result["noise"] > result["diffs"]
    assert {cause["kind"] for cause in result["causes"]} <= {"profile"}


def test_an_edit_shows_through_tiering_and_its_control(builds):
    old, new = builds("Edited", "run_pgo")
    assert asmdiffs(old, new)["outcome"] == "different"
    assert "Total" in changed(asmdiffs(old, new, "-control_mch_files", new))


def test_the_terminal_lists_what_came_and_went(builds):
    old, new = builds("Edited")
    printed = spmi("asmdiffs", "-base_mch_files", old, "-diff_mch_files", new).stdout
    assert "Added methods:\n  Prices:Label(int)" in printed
    assert "Removed methods:\n  Prices:Name(int)" in printed


def test_no_control_hides_an_edit(builds):
    old, new = builds("Edited")
    result = asmdiffs(old, new, "-control_mch_files", new, "-method", "Capped")
    assert result["outcome"] == "different"
    assert result["changes"][0]["causes"] == [{"kind": "edit", "subject": "Prices:Limit()"}]


def test_a_control_has_the_settings_of_the_base(builds):
    control = builds("Edited", "run_pgo")[0]
    result = asmdiffs(*builds("Edited"), "-control_mch_files", control, code=1)
    assert "second recording of the base" in result["hint"]


def test_an_option_shows_through_tiering(bundled):
    base = bundled("run_pgo", "samples/loops")
    flags = ["-payload", "samples/loops", "-jitoption", "JitDisablePGO=1"]
    result = asmdiffs(base, collect("diff.mch", *flags, kind="run_pgo"))
    assert result["outcome"] == "different"
    assert (result["causes"][0]["kind"], result["causes"][0]["subject"]) == (
        "jit",
        "JitDisablePGO=1",
    )


def test_an_option_that_changes_nothing_is_no_cause_of_noise(program):
    collect("old.mch", "--", "dotnet", program("Causes"))
    collect(
        "new.mch",
        "-jitoption",
        "JitGuardedDevirtualizationChainLikelihood=50",
        "--",
        "dotnet",
        program("Causes", "NEW"),
    )
    result = asmdiffs("old.mch", "new.mch", "-method", "Order:*")
    assert (result["outcome"], result["noise"]) == ("same", 2)
