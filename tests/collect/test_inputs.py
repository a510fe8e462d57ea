"""What a manifest says of the assemblies and the other inputs of its run."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest
from support import collect as collect_by_command
from support import manifest, payload_file, spmi

from spmi.collect.request import Recording
from spmi.mch.manifest import read_manifest
from spmi.ops.collect import CollectRequest, collect
from spmi.ops.workspace import Workspace
from spmi.workloads.request import WorkloadRequest
from spmi.workloads.service import Service

SCRIPT = "dotnet bin/Builds.dll rdata.txt lfolder emarker wown.txt rown.txt nnative.so $1"


def inputs(folder, *command, key=b"key", service=None):
    workload = WorkloadRequest(
        command=command or ["sh", "run.sh"],
        directory=Path(folder).absolute(),
        service=service or Service(),
    )
    request = CollectRequest(
        recording=Recording(workload=workload, inputs_key=key), output=Path("c.mch"), overwrite=True
    )
    collect(Workspace(), request)
    return read_manifest(Path("c.mch")).inputs


@pytest.fixture
def side(program, runtime):
    def make(name, *symbols):
        folder = Path(name)
        shutil.copytree(program("Builds", *symbols).parent, folder / "bin")
        (folder / "folder").mkdir()
        (folder / "data.txt").write_text("one")
        (folder / "run.sh").write_text(SCRIPT)
        shutil.copy(runtime.framework / "libSystem.Native.so", folder / "native.so")
        return folder

    return make


def append(path, text=" "):
    with path.open("a") as file:
        file.write(text)


def test_inputs_follow_what_the_run_took_in(side):
    base = inputs(side("base"))
    assert base
    equal = side("equal", "EDITED")
    (equal / "unread.txt").touch()
    assert inputs(equal) == base
    assert inputs(side("keyed"), key=b"other") not in (base, None)

    changes = {
        "data": lambda folder: (folder / "data.txt").write_text("two"),
        "config": lambda folder: append(folder / "bin" / "Builds.runtimeconfig.json"),
        "native": lambda folder: append(folder / "native.so"),
        "listed": lambda folder: (folder / "folder" / "new").touch(),
        "sought": lambda folder: (folder / "marker").touch(),
    }
    for name, change in changes.items():
        change(side(name))
        assert inputs(name) not in (base, None), name


def test_a_file_that_is_updated_in_place_leaves_them_unknown(side):
    (side("base") / "state").write_text("earlier")
    assert inputs("base", "sh", "run.sh", "ustate") is None


def test_what_the_load_reads_counts(side):
    def served(name, requests):
        (side(name) / "requests").write_text(requests)
        os.mkfifo(Path(name, "started"))
        script = "dotnet bin/Builds.dll; echo >started; exec sleep 60"
        load = ["sh", "-c", "cat started; sed -n p requests"]
        return inputs(name, "sh", "-c", script, service=Service(load=load))

    base = served("base", "one")
    assert base == served("equal", "one")
    assert served("diff", "two") not in (base, None)


def test_a_process_that_ran_unrecorded_leaves_them_unknown(side):
    script = "dotnet bin/Builds.dll; env -u LD_PRELOAD dotnet bin/Builds.dll"
    assert inputs(side("base"), "sh", "-c", script) is None
    (payload,) = read_manifest(Path("c.mch")).payloads
    assert ["ran unrecorded" in sentence for sentence in payload.unrecorded] == [True]


def test_assemblies_outlive_partitions_and_their_merge(program, workload):
    builds = program("Builds")
    payloads = payload_file(
        Path("payloads.toml"),
        one=["dotnet", builds],
        two={"command": ["dotnet", workload, "plain"], "env": {"DOTNET_ReadyToRun": "0"}},
    )
    for index in range(2):
        flags = ["-payload", payloads, "-partition_count", 2, "-partition_index", index]
        collect_by_command(f"part{index}.mch", *flags)
    spmi("merge-mch", "-pattern", "part*.mch", "-output_mch_path", "all.mch")

    def core_is_precompiled(collection):
        found = manifest(collection)["assemblies"]
        return [each["precompiled"] for each in found if each["name"] == "System.Private.CoreLib"]

    assert sorted(map(core_is_precompiled, ["part0.mch", "part1.mch"])) == [[False], [True]]
    assert core_is_precompiled("all.mch") == [True]
    own = {
        each["name"]: each for each in manifest("all.mch")["assemblies"] if not each["in_runtime"]
    }
    assert {"Builds", "Workload"} <= own.keys() <= {"Builds", "Workload", "Plugin"}
    sha256 = hashlib.sha256(builds.read_bytes()).hexdigest()
    assert (own["Builds"]["sha256"], own["Builds"]["precompiled"]) == (sha256, False)
    assert manifest("all.mch")["inputs"] is None
