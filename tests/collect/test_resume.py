"""Running an interrupted `collect` again."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import (
    command,
    manifest,
    payload_file,
    spmi_json,
    wait_until,
)


@pytest.fixture
def interrupted(workload, tmp_path):
    """The arguments of a run whose second payload waits until there is a folder called go."""
    shutil.copytree(workload.parent, "bin")
    Path("run.sh").write_text("read size < data.txt; cd bin; dotnet Workload.dll plain")
    Path("data.txt").write_text("1\n")
    script = "echo >> ran-$0; [ $0 = first ] || [ -d go ] || sleep 600; sh run.sh"
    entries = {
        n: {"command": ["sh", "-c", script, n], "weight": w}
        for n, w in (("first", 2), ("second", 1))
    }
    Path("temp").mkdir()
    Path("temp/mine.txt").touch()
    arguments = [
        "collect",
        "-collection_type",
        "run",
        "-payload",
        payload_file(tmp_path / "p.toml", **entries),
    ]
    arguments += [
        "-partition_count",
        1,
        "-temp_dir",
        "temp",
        "-output_mch_path",
        "c.mch",
        "-spmi_location",
        "cache",
    ]
    return arguments


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ("nothing", 1),
        ("setting", 2),
        ("environment", 2),
        ("fresh", 2),
        ("bin/Workload.dll", 2),
        ("data.txt", 2),
    ],
)
def test_resume_reuses_only_the_same_work(interrupted, runtime, change, runs):
    arguments = [*interrupted, "-dotnet", runtime.root]
    with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as driver:
        wait_until(Path("ran-second").exists)
        driver.terminate()
    Path("go").mkdir()
    if Path(change).is_file():  # written again, with its size and its date as they were
        shutil.copy2(shutil.copy2(change, "rebuilt"), change)
    flags = {"setting": ["--disable_r2r"], "fresh": ["--fresh"]}.get(change, [])
    result = spmi_json(
        *arguments, *flags, env={"MODE": 1} if change == "environment" else {"SHLVL": 7}
    )
    assert [payload["status"] for payload in result["payloads"]] == ["ok", "ok"]
    assert (len(Path("ran-first").read_text()), len(Path("ran-second").read_text())) == (runs, 2)
    assert "Workload" in [each["name"] for each in manifest("c.mch")["assemblies"]]
    assert [path.name for path in Path("temp").iterdir() if path.suffix != ".lock"] == ["mine.txt"]
