"""Work that an earlier release began can go on: in its stores, and from its partitions."""

import shutil
from pathlib import Path

import pytest
from stores import part_of
from support import ROOT, spmi, spmi_json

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


def test_the_reports_of_partitions_are_joined():
    shutil.copytree(ROOT / "tests" / "stored" / "3", ".", dirs_exist_ok=True)
    flags = ["summarize", "-spmi_location", "cache", "-summary_type"]
    replayed = spmi_json(*flags, "replay", "-summaries", "part?/replay_summary.json")
    assert replayed["identical"] == replayed["contexts"] > 0
    compared = spmi_json(*flags, "asmdiffs", "-summaries", "part?/diff_summary.json")
    assert (compared["outcome"], compared["contexts"]) == ("different", replayed["contexts"])
