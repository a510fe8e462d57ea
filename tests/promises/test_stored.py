"""What an earlier release wrote still opens whole. tests/stored/ is never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
from support import GUID, ROOT, manifest, methods, spmi, spmi_json

NAME = "shapes.run.linux.x64.release.mch"
DOWNLOAD = ["download", "-store", "store", "-jit_ee_version", GUID, "-spmi_location", "cache"]


@pytest.fixture(
    autouse=True, params=sorted(p.parent.name for p in ROOT.glob("tests/stored/*/store"))
)
def _stored(request, tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / request.param, tmp_path, dirs_exist_ok=True)


def test_the_collection_replays_identically(runtime):
    path = Path("collection", NAME)
    assert len(methods(path, "Shapes:Measure*")) == 1
    result = spmi_json("replay", "-mch_files", path)
    assert result["identical"] == result["contexts"] == manifest(path)["contexts"]


def test_the_store_gives_the_collection_back():
    spmi(*DOWNLOAD)
    for original in Path("collection").iterdir():
        (copy,) = Path("cache").rglob(original.name)
        assert copy.read_bytes() == original.read_bytes()


def test_the_report_is_summarized():
    flags = ["-summary_type", "asmdiffs", "-summaries", "report/diff_summary.json"]
    (stored,) = json.loads(Path("report/diff_summary.json").read_text())["collections"]
    compared = sum(group["compared"] for group in stored["groups"].values())
    assert f"; {compared} of" in spmi_json("summarize", *flags, "-spmi_location", "c")["verdict"]


@pytest.mark.parametrize(
    ("pattern", "arguments"),
    [
        ("collection/*.json", ["info", f"collection/{NAME}"]),
        ("plan/plan.json", ["plan", "-show", "plan"]),
        ("store/**/versions/*.json", DOWNLOAD),
    ],
)
def test_a_newer_format_is_refused_by_name(pattern, arguments):
    (path,) = Path().glob(pattern)
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    error = spmi(*arguments, code=1).stderr
    assert "version 99" in error
    assert "Upgrade spmi" in error
