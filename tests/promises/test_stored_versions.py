"""Work that an earlier release began can go on: in its stores, and from its partitions."""

import json
import shutil
from pathlib import Path

import pytest
from stores import part_of
from support import ROOT, methods, spmi, spmi_json

from spmi.collect.plan import read_plan

NAME = "shapes.run.linux.x64.release"


@pytest.mark.parametrize(
    "release", sorted(p.parent.name for p in ROOT.glob("tests/stored/*/store"))
)
def test_its_numbers_go_on(release, tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / release, tmp_path, dirs_exist_ok=True)
    original = Path("collection", f"{NAME}.mch")
    smaller = part_of(original, slice(1, None), f"smaller/{NAME}.mch")
    commands = [
        ["upload", "-mch_files", smaller],
        ["prune", "-keep", 1],
        ["upload", "-mch_files", original],
        ["download", "-filter", f"{NAME}@3"],
    ]
    flags = ["-store", "store", "-spmi_location", "cache"]
    runs = [spmi(*arguments, *flags) for arguments in commands]
    assert runs[1].stdout.startswith(f"{NAME}@1\n")
    assert Path(runs[3].stdout.strip()).read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    ("version", "plan_id"),
    [("1", "f9b13086925308e6"), ("2", "16bb6b68f6024db9"), ("3", "33638197ba6ae48f")],
)
def test_its_plan_runs_and_keeps_its_id(version, plan_id, runtime):
    shutil.copytree(ROOT / "tests" / "stored" / version / "plan", "plan")
    assert spmi_json("plan", "-show", "plan")["id"] == plan_id
    spmi("run-partition", "plan", "-partition_index", 0, "-output_mch_path", "parts/0.mch")
    spmi("merge-mch", "-plan", "plan", "-pattern", "parts/*.mch", "-output_dir", "out")
    assert len(methods(Path("out", f"{NAME}.mch"), "Shapes:Measure*")) == 1


def test_a_pmi_plan_of_version_1_keeps_its_driver_and_its_id():
    stored = json.loads((ROOT / "tests" / "stored" / "1" / "plan" / "plan.json").read_text())
    stored["payloads"][0]["resumes"] = True
    Path("plan.json").write_text(json.dumps(stored))
    plan, folder = read_plan(Path("plan.json"))
    assert (plan.payloads[0].unpacked(folder).driver, plan.id) == ("pmi", "4764640f4cd914f9")


def test_the_reports_of_partitions_are_joined():
    shutil.copytree(ROOT / "tests" / "stored" / "3", ".", dirs_exist_ok=True)
    flags = ["summarize", "-spmi_location", "cache", "-summary_type"]
    replayed = spmi_json(*flags, "replay", "-summaries", "part?/replay_summary.json")
    assert replayed["identical"] == replayed["contexts"] > 0
    compared = spmi_json(*flags, "asmdiffs", "-summaries", "part?/diff_summary.json")
    assert (compared["outcome"], compared["contexts"]) == ("different", replayed["contexts"])


@pytest.mark.parametrize("reports", ["5/diff_summary.json", "6/part?/diff_summary.json"])
def test_the_causes_of_a_report_are_kept(reports):
    stored = ROOT / "tests" / "stored" / reports
    flags = ["summarize", "-spmi_location", "cache", "-summary_type", "asmdiffs"]
    whole = spmi_json(*flags, "-summaries", stored)
    assert whole["outcome"] == "different"
    assert "Prices.Limit</code> was edited" in Path(whole["reports"]["markdown"]).read_text()


def test_the_samples_of_a_collection_are_kept():
    stored = ROOT / "tests" / "stored" / "5" / "heat" / "diff.mch"
    spmi("merge-mch", "-pattern", stored, "-output_mch_path", "c.mch")
    hottest = max(spmi_json("methods", "c.mch")["methods"], key=lambda row: row["samples"])
    assert (hottest["name"], hottest["samples"]) == ("Sums:Total(long)", 106)


def test_the_times_and_the_source_of_a_report_are_kept():
    stored = ROOT / "tests" / "stored" / "5" / "heat" / "diff_summary.json"
    flags = ["summarize", "-spmi_location", "cache", "-summary_type", "asmdiffs"]
    whole = spmi_json(*flags, "-summaries", stored)
    report = Path(whole["reports"]["markdown"]).read_text()
    assert "their blocks have 144 of its 144 samples" in report
    assert "sum += i % 7;" in report


def test_a_report_of_two_recordings_from_before_causes_keeps_its_outcome():
    stored = ROOT / "tests" / "stored" / "2" / "two-recordings" / "diff_summary.json"
    flags = ["summarize", "-spmi_location", "cache", "-summary_type", "asmdiffs"]
    assert spmi_json(*flags, "-summaries", stored)["outcome"] == "different"


def test_the_pairs_of_partitions_are_counted():
    shutil.copytree(ROOT / "tests" / "stored" / "4", ".", dirs_exist_ok=True)
    flags = ["summarize", "-spmi_location", "cache", "-summary_type", "asmdiffs"]
    whole = spmi_json(*flags, "-summaries", "part?/diff_summary.json")
    assert (whole["outcome"], whole["contexts"], whole["diffs"]) == ("different", 5, 2)
