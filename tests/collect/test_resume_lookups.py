"""Folders that a payload listed, and paths that it looked for, are among its inputs."""

import subprocess
from pathlib import Path

import attrs
import pytest
from support import command, payload_file, spmi, wait_until

from spmi.collect.resume import Journal, journal
from spmi.engines.recording_types import Lookups

CHANGES = {
    "listed": Path("listed/new.txt").touch,
    "sought": Path("sought.json").touch,
    "opened": Path("opened.json").touch,
    "removed": Path("removed.json").unlink,
}


def test_only_payloads_that_would_find_something_else_run_again(program):
    names = [*CHANGES, "same"]
    for name in names:
        Path(name).mkdir()
    Path("removed.json").touch()
    looks = ["dotnet", program("Looks")]
    payloads = {name: {"command": [*looks, name], "weight": 2} for name in names}
    waits = ["sh", "-c", 'touch waiting; [ -d go ] || sleep 600; "$@"', "sh", *looks, "last"]
    file = payload_file(Path("p.toml"), **payloads, last={"command": waits, "weight": 1})
    arguments = ["collect", "-collection_type", "run", "-payload", file, "--sequential"]
    arguments += ["-output_mch_path", "same/c.mch", "-temp_dir", "same/temp"]
    Path("last").mkdir()
    with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as driver:
        wait_until(Path("waiting").exists)
        driver.terminate()
    Path("go").mkdir()
    for change in CHANGES.values():
        change()
    spmi(*arguments)
    runs = {name: len(Path(name, "out", "runs").read_text()) for name in names}
    assert runs == {**dict.fromkeys(CHANGES, 2), "same": 1}


@attrs.frozen
class Receipt:
    pass


@pytest.mark.parametrize("kind", ["listed", "absent"])
@pytest.mark.parametrize("is_own", [True, False])
def test_a_file_that_comes_while_the_payload_runs_must_be_its_own(tmp_path, kind, is_own):
    late = tmp_path / "data" / "late"
    late.parent.mkdir()
    with journal(tmp_path / "journal", fresh=False, keep=False) as opened:
        folder = opened.begin("key", 0)
        late.touch()
        looked = {kind: [late.parent if kind == "listed" else late]}
        opened.complete(folder, Receipt(), [], Lookups(**looked, made=[late] if is_own else []))
        assert bool(Journal(opened.folder).find("key", Receipt)) == is_own
