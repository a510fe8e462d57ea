"""The outcome of one recording's diff, and the command that settles an inconclusive one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, collect, follow, methods, payload_file, spmi, spmi_json

import spmi as api

LOOSER = ["-diff_jit_option", "JitExtDefaultPolicyMaxIL=200"]
SECOND = ["-method", "Marks:Second"]
FORMAT_1 = ROOT / "tests" / "programs" / "Marks.format1.mch"


def asmdiffs(collection, *flags, **settings):
    return spmi_json("asmdiffs", "-mch_files", collection, "-output_dir", "out", *flags, **settings)


@pytest.fixture(scope="module")
def marks(once, program):
    def build(folder):
        collect(folder / "marks.mch", "--", "dotnet", program("Marks"))

    return once("marks", build) / "marks.mch"


@pytest.fixture(params=["format 1", "format 2"])
def marks_of_each_format(request, marks):
    return FORMAT_1 if request.param == "format 1" else marks


def test_an_inherited_mark_is_unsure(marks_of_each_format):
    result = asmdiffs(marks_of_each_format, *SECOND, *LOOSER, "--fail_on_diffs", code=1)
    assert (result["outcome"], result["unsure"], result["compared"]) == ("inconclusive", 1, 0)
    assert "inlining marks" in result["hint"]


def test_marks_that_both_sides_set_are_no_doubt(marks_of_each_format):
    option = ["-diff_jit_option", "JitObjectStackAllocation=0"]
    for selection in ([], SECOND):
        result = asmdiffs(marks_of_each_format, *selection, *option, "--fail_on_diffs")
        assert (result["outcome"], result["unsure"]) == ("same", 0)


def test_a_mark_whose_context_is_gone_is_unsure(marks, older_runtime):
    spmi("extract", marks, *SECOND, "-output", "second.mc")
    assert asmdiffs("second.mc", "-base_runtime", "10.0.0")["unsure"] == 1
    assert asmdiffs("second.mc")["outcome"] == "same"


def test_no_form_says_no_diffs_when_one_side_missed(marks):
    done = spmi("asmdiffs", "-mch_files", marks, *LOOSER, "-output_dir", "out")
    spmi("summarize", "-summary_type", "asmdiffs", "-summaries", "out/diff_summary.json",
         "-output_long_summary_path", "out/joined.md")  # fmt: skip
    pages = ("diff_summary.md", "diff_short_summary.md", "diff_summary.html", "joined.md")
    for text in (done.stdout, *(Path("out", name).read_text() for name in pages)):
        assert "no diffs" not in text.lower()
        assert "Outcome: inconclusive" in text
        assert "missed on one side only" in text
        assert "-shadow_jit_option" in text


def test_the_api_has_the_outcome(marks):
    result = api.asmdiffs(marks, diff_jit_options={"JitExtDefaultPolicyMaxIL": "200"})
    assert (result.outcome, result.unsure, len(result.advice)) == ("inconclusive", 1, 2)
    assert api.asmdiffs(marks).outcome == "same"


def test_the_advice_finds_what_a_real_run_does(marks, program):
    option = "JitExtDefaultPolicyMaxIL=200"
    aligned = ["--alignloops", *SECOND]
    settled = follow(asmdiffs(marks, *aligned, *LOOSER)["advice"])
    real = collect("real.mch", "-jitoption", option, "--", "dotnet", program("Marks"))
    (change,) = settled["changes"]
    assert (settled["outcome"], settled["unsure"]) == ("different", 0)
    assert change["base_bytes"] == methods(marks, "Marks:Second")[0]["code_bytes"]
    assert change["diff_bytes"] == methods(real, "Marks:Second")[0]["code_bytes"]
    assert change["inlined"] == {"added": ["Marks:Mix(int,int)"], "removed": []}


def test_the_advice_keeps_the_type_file_the_payload_file_and_the_runtime(program, older_runtime):
    shutil.copytree(program("Marks").parent, "a b's/bin")
    Path("a b's/mine.toml").write_text("[settings]\nTieredCompilation = 0")
    payload_file(Path("a b's/payloads.toml"), marks=["dotnet", "bin/Marks.dll"])
    flags = ["-payload", "payloads.toml", "-dotnet", older_runtime.root]
    collect("m.mch", *flags, kind="mine.toml", cwd="a b's")
    result = asmdiffs("a b's/m.mch", "-dotnet", older_runtime.root, *LOOSER)
    settled = follow(result["advice"])
    assert (settled["outcome"], settled["missed"]) == ("different", 0)
    assert settled["collections"][0]["sources"][0]["runtime"] == "10.0.0"


def test_the_advice_undoes_the_bases_options_in_the_shadow(marks):
    settled = follow(asmdiffs(marks, "-base_jit_option", LOOSER[1])["advice"])
    assert (settled["missed"], settled["unsure"], settled["approximate"]) == (0, 0, 0)
    assert settled["outcome"] == "different"


def test_arguments_are_not_kept_and_so_the_advice_is_in_words(program):
    collection = collect("m.mch", "--", "dotnet", program("Marks"), "hunter2")
    result = asmdiffs(collection, *LOOSER)
    assert result["advice"] == []
    assert "collect the workload of m.mch again with" in result["remedy"]
    assert f"-shadow_jit_option {LOOSER[1]}" in result["remedy"]
    assert "hunter2" not in Path("m.mch.json").read_text()


def test_an_option_of_the_runtime_takes_two_recordings(bundled):
    result = asmdiffs(bundled("run", "samples/simd"), "-diff_jit_option", "EnableHWIntrinsic=0")
    assert result["outcome"] == "inconclusive"
    settled = follow(result["advice"])
    assert (settled["outcome"], settled["missed"]) == ("different", 0)


def test_a_limit_on_misses_holds_for_optimized_contexts_by_themselves(bundled):
    flags = [bundled("run_pgo", "samples/loops"), "-diff_jit_option", "JitNoInline=1", "--exact"]
    limit = 1.1 * asmdiffs(*flags)["missed_percent"]
    result = asmdiffs(*flags, "-max_missed_percent", limit, code=1)
    assert "% of the optimized contexts missed" in result["error"]
    assert "% of the optimized ones" in result["verdict"]


def test_what_both_sides_miss_is_allowed_up_to_a_limit(small, faulty_jit):
    (main,) = methods(small, "Workload:Main")
    fault = {"FAULT": "miss", "FAULT_IL_BYTES": main["il_bytes"]}
    flags = ["-base_jit_path", faulty_jit, "-diff_jit_path", faulty_jit]
    assert asmdiffs(small, *flags, env=fault)["outcome"] == "same"
    flags += ["-method", "Workload:*"]
    assert asmdiffs(small, *flags, env=fault)["outcome"] == "inconclusive"
    assert asmdiffs(small, *flags, "-max_missed_percent", 90, env=fault)["outcome"] == "same"


def test_loops_are_aligned_only_on_request(bundled):
    collection = bundled("run", "samples/loops")
    recorded = sum(method["code_bytes"] for method in methods(collection))
    assert asmdiffs(collection)["base_bytes"] < recorded
    assert asmdiffs(collection, "--alignloops")["base_bytes"] == recorded
    assert asmdiffs(collection, "-diff_jit_option", "JitAlignLoops=0")["improvements"] > 0


def test_the_terminal_names_diffs_of_equal_size(bundled, older_runtime):
    flags = ["-base_runtime", "10.0.0", "-method", "HeapSorter:Sort"]
    printed = spmi("asmdiffs", "-mch_files", bundled("run"), *flags).stdout
    assert "HeapSorter:Sort[int]" in printed.partition("Changed, with the same size:")[2]


def test_verdicts_agree_with_real_runs(runtime):
    script = ROOT / "benchmarks" / "truth.py"
    subprocess.run([sys.executable, script, "--quick", "--json", "truth.json"], check=True)
    totals = json.loads(Path("truth.json").read_text())
    assert [counts.get("hidden", 0) for counts in totals.values()] == [0, 0, 0]
    assert totals["plain"]["unknown"] > 0
    assert totals["shadowed"]["found"] > 50
    assert totals["shadowed"].get("unknown", 0) == totals["shadowed"]["missed"] == 0


def test_an_option_that_changes_profiles_is_never_same(bundled):
    flags = ["-diff_jit_option", "JitClassProfiling=0", "-method", "Harness:Near"]
    tiered = bundled("run_pgo", "samples/structs")
    assert "would change the profiles" in asmdiffs(tiered, *flags)["reasons"][0]
    assert asmdiffs(bundled("run"), *flags)["outcome"] == "same"


def test_no_command_contradicts_the_type(marks):
    result = asmdiffs(marks, "-diff_jit_option", "TieredCompilation=1")
    assert (result["outcome"], result["advice"]) == ("inconclusive", [])
    assert "type sets TieredCompilation" in result["remedy"]
