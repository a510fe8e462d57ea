"""A JIT developer's day: a checkout with superpmi.py's downloads in it, and two builds of a JIT."""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from core_roots import standin_jit
from standin_tools import GUID
from stores import stored_copy
from support import snapshot, spmi

from spmi.engines.core_root.layout import GUID_HEADER
from spmi.engines.core_root.tool_folder import tool_folder
from spmi.engines.request import EngineRequest
from spmi.mch.collection import CollectionFile
from spmi.ops.download import DownloadRequest, download
from spmi.ops.workspace import Workspace
from spmi.support import known_hashes
from spmi.support.locations import Cache

DIFF = ["-mch_files", "c.mch", "-diff_jit_option", "TailCallOpt=0"]
SCRIPTS_FOLDER = f"mch/{GUID}.linux.x64"
CLANG = "RyuJIT built by Clang 19.1.0 targeting unix-x64 (without native PGO)"


@pytest.fixture
def checkout():
    Path(standin_jit(GUID_HEADER)).touch()


@pytest.fixture
def store(collected):
    """As superpmi.py uploads to it."""
    folder = Path("store", GUID, "linux/x64")
    folder.mkdir(parents=True)
    for name in ("libraries.pmi.mch", "libraries_tests.run.mch"):
        with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
            archive.write("c.mch", name)
    return ["-store", "store"]


def add_pin(cache):
    tool = standin_jit(f"{cache}/pintools/1.0/linux/clrjit_inscount_x64/libclrjit_inscount.so")
    pin = Path(tool).parent.with_name("pin")
    pin.write_text(
        '#!/bin/sh\n[ "$1 $2 $4 $5" = "-follow_execv -t -quiet --" ] &&\n'
        'shift 5 && STANDIN_PIN=1 exec "$@"\n'
    )
    pin.chmod(0o755)


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("about", "reason"),
    [
        (CLANG.replace("without", "with"), "The diff JIT was built with native PGO"),
        (CLANG.replace("Clang 19", "GCC 14"), "by Clang 19.1.0, and the diff by GCC 14.1.0"),
        (CLANG, None),
    ],
)
def test_tpdiff_of_jits_that_were_built_differently(standin, collected, about, reason):
    add_pin("cache")
    sides = ["-base_jit_path", standin_jit("base.so", about=CLANG)]
    sides += ["-diff_jit_path", standin_jit("diff.so", grow=1, about=about)]
    result = standin.run("tpdiff", *DIFF[:2], *sides)
    assert result["diff"] - result["base"] == 200_000
    assert result["significant"] == (reason is None)
    assert result["outcome"] == ("inconclusive" if reason else "different")
    text = Path(result["reports"]["markdown"]).read_text()
    assert (reason or "The JIT is slower") in text
    assert ("-p:NoPgoOptimize=true" in text) == bool(reason)


def test_tpdiff_finds_the_scripts_pin_and_ranks_methods(standin, collected, checkout):
    add_pin("artifacts/spmi")
    jit = ["-base_jit_path", standin.root / "libclrjit.so"]
    result = standin.run("tpdiff", *DIFF, *jit, "-details", "costs.csv", "--sequential")
    assert (result["measured_with"], result["diff"] - result["base"]) == ("pin", 250_000)
    first = result["changes"][0]
    assert first["name"].endswith(f":Method{first['context'] - 1}(int,long)")
    assert first["diff"] - first["base"] == 5000
    assert sum("-a" in call and call.count("-c") for call in standin.calls("superpmi")) == 1
    assert sum(int(row["Diff instructions"]) for row in rows_of("costs.csv")) == result["diff"]


def test_tpdiff_by_time_shares_the_contexts_among_the_workers(standin, collected):
    standin.run("tpdiff", *DIFF, "-repeat", 2, "-parallelism", 4)
    assert sum("-a" not in call for call in standin.calls("superpmi")) == 2 * 2 * 4


def test_downloads_leave_the_scripts_folder_alone_and_use_what_is_there(standin, store):
    theirs = Path("cache", SCRIPTS_FOLDER)
    theirs.mkdir(parents=True)
    shutil.copy("c.mch", theirs / "libraries.pmi.mch")
    (theirs / "libraries_tests.run.mch").write_bytes(Path("c.mch").read_bytes()[:-100])
    before = snapshot(Path("cache/mch"))
    whole, cut_short = map(Path, standin.run("download", *store, "-filter", "libraries")["files"])
    assert whole.samefile(theirs / "libraries.pmi.mch")
    assert cut_short.read_bytes() == Path("c.mch").read_bytes()
    assert snapshot(Path("cache/mch")) == before


def test_a_replay_goes_on_from_the_cache_of_that_store(standin, store):
    standin.run("download", *store)
    Path("store").rename("gone")
    done = spmi("replay", *standin.flags, *store, "-filter", "tests", "--json")
    assert json.loads(done.stdout)["succeeded"] == 200
    assert "Going on with what is here" in done.stderr
    assert "is not a folder" in standin.run("replay", "-store", "another", code=1)["error"]


def test_offline_a_checkout_replays_what_the_script_has(standin, collected, checkout):
    Path("artifacts/spmi", SCRIPTS_FOLDER).mkdir(parents=True)
    shutil.copy("c.mch", f"artifacts/spmi/{SCRIPTS_FOLDER}/libraries.pmi.mch")
    assert standin.run("replay")["succeeded"] == 200


def test_a_download_is_hashed_once(standin, store, monkeypatch):
    hashed, sha256_of, later = [], known_hashes.sha256_of, time.time() + 60
    monkeypatch.setattr(known_hashes, "LARGE_BYTES", 0)
    monkeypatch.setattr(known_hashes.time, "time", lambda: later)
    monkeypatch.setattr(known_hashes, "sha256_of", lambda p: hashed.append(p) or sha256_of(p))
    engine = EngineRequest(core_root=standin.root)
    workspace = Workspace(
        cache=Cache(Path("cache").absolute()), engine_request=engine, store="store"
    )
    for _ in range(3):
        (file,) = download(workspace, DownloadRequest(filters=["pmi"])).files
    assert hashed == [file]
    file.write_bytes(file.read_bytes().replace(b"Method7", b"Method8"))
    download(workspace, DownloadRequest(filters=["pmi"]))
    assert file.read_bytes() == Path("c.mch").read_bytes()


def test_a_diff_takes_its_names_from_the_replay(standin, collected):
    result = standin.run("asmdiffs", *DIFF, "-top", 1, "-details", "all.csv")
    assert result["changes"][0]["name"].endswith(":Method3(int,long)")
    assert standin.calls("mcs") == [["-printJITEEVersion"]]
    rows = rows_of("all.csv")
    assert (len(rows), sum(row["Has diff"] == "True" for row in rows)) == (200, 50)
    assert rows[3]["Method full name"] == result["changes"][0]["name"]
    assert (rows[3]["Base PerfScore"], rows[3]["Diff PerfScore"]) == ("13.5", "16")


def test_details_of_the_built_in_engine(small):
    Path("mine.csv").write_text("mine")
    replay = ["replay", "-mch_files", small, "-details"]
    assert "--overwrite" in spmi(*replay, "mine.csv", code=1).stderr
    for _ in range(2):
        spmi(*replay, ".")
    rows, collection = rows_of("small.mch.csv"), CollectionFile.open(small)
    assert {row["Result"] for row in rows} == {"Success"}
    assert sum(int(row["Context size"]) for row in rows) == small.stat().st_size
    assert rows[0]["Method full name"] == next(collection.describe()).name


def test_break_on_assert_gives_the_first_failure_the_terminal(standin, collected):
    jit = standin_jit("jit.so", **{"assert": ["Method4", "Method8"]})
    words = ["-mch_files", "c.mch", "-jit_path", jit, "--break_on_assert", "--json"]
    done = spmi("replay", *standin.flags, *words, code=1, fresh=True)
    assert done.stderr.count("Attach a debugger?") == 1
    assert json.loads(done.stdout)["failed"] == 2


def test_with_no_right_to_link_the_collection_is_not_copied(collected, monkeypatch):
    link = os.link

    def within_this_volume(source, target):
        if not Path(target).is_relative_to(Path.cwd()):
            raise OSError("another volume")
        link(source, target)

    def refuse(*_):
        raise OSError("no privilege")

    monkeypatch.setattr(os, "link", within_this_volume)
    monkeypatch.setattr(os, "symlink", refuse)
    with tool_folder(CollectionFile.open(Path("c.mch"))) as folder:
        assert folder.new_input().samefile("c.mch")
    assert not folder.folder.exists()


def test_a_killed_run_leaves_nothing_beside_the_collection_for_good():
    path = stored_copy("mine/c.mch").absolute()
    script = f"""
import os, pathlib, sys
from spmi.engines.core_root import tool_folder as module
from spmi.mch.collection import CollectionFile
module._try_link = lambda *_, **__: False
collection = CollectionFile.open(pathlib.Path({str(path)!r}))
with module.tool_folder(collection, keep=sys.argv[1] == "keep") as folder:
    if sys.argv[1] == "kill":
        os._exit(0)
    if sys.argv[1] == "fail":
        folder.keep()
"""
    left = []
    for ending in ("kill", "end", "keep", "fail", "end"):
        subprocess.run([sys.executable, "-c", script, ending], check=True)
        left.append(len(list(path.parent.glob(".spmi-*"))))
    assert left == [1, 0, 1, 2, 2]
