"""The built-in engine against the real JIT: what it records, and what it leaves alone."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import (
    GUID,
    ROOT,
    files_in,
    in_long_run,
    manifest,
    methods,
    payload_file,
    spmi,
    spmi_json,
)

from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.installation import Sdk

APPHOST_PLACEHOLDER = b"c3ab8ff13720e8ad9047dd39466b3c8974e592c2fa383d4a3960714caef0c4f2"


def collect(*command, kind="run", flags=(), **settings):
    arguments = ["-collection_type", kind, "-output_mch_path", "out.mch", "--overwrite", *flags]
    return spmi_json("collect", *arguments, "--", *command, **settings)


def printed(result):
    return next(Path(result["logs"]).glob("*.stdout.log")).read_text()


def make_host(sdk, folder, workload, template, self_contained):
    shutil.copytree(workload.parent, folder)
    native = next(sdk.runtime.root.glob("packs/*.Host.*/*/runtimes/*/native"))
    name = workload.name.encode().ljust(len(APPHOST_PLACEHOLDER), b"\0")
    host = folder / "Workload"
    host.write_bytes((native / template).read_bytes().replace(APPHOST_PLACEHOLDER, name))
    host.chmod(0o755)
    if self_contained:
        for file in [*sdk.runtime.framework.iterdir(), *sdk.runtime.root.glob("host/fxr/*/*.so")]:
            shutil.copy(file, folder)
        included = [{"name": "Microsoft.NETCore.App", "version": sdk.runtime.version}]
        properties = {"System.Globalization.Invariant": True}
        options = {"includedFrameworks": included, "configProperties": properties}
        (folder / "Workload.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return host


@pytest.mark.parametrize(
    ("kind", "payloads", "least"),
    [
        ("run", "samples", 3000),
        ("run_pgo_optrepeat", "samples", 3000),
        ("run_tiered", "samples/linq", 1500),
        ("run_pgo", "samples/linq", 1500),
        in_long_run("run", "compilers", 3000),
        in_long_run("run_tiered", "samples", 3000),
        in_long_run("run_pgo", "samples", 3000),
        in_long_run("run_pgo_optrepeat", "compilers", 3000),
    ],
)
def test_every_context_replays_identically(bundled, kind, payloads, least):
    collection = bundled(kind, payloads)
    result = spmi_json("replay", "-mch_files", collection)
    assert result["identical"] == result["contexts"] == manifest(collection)["contexts"] > least
    assert (result["missed"], result["failed"], manifest(collection)["dropped"]) == (0, 0, 0)


def test_the_first_seconds_of_the_compilers_replay_identically(sdk):
    flags = ["-collection_type", "run_pgo_optrepeat", "-payload", "compilers", "-duration", 3]
    result = spmi_json("collect", *flags)
    assert [(each["name"], each["status"]) for each in result["payloads"]] == [
        ("csc", "ok"),
        ("fsc", "ok"),
    ]
    assert result["dropped"] == 0
    assert spmi_json("replay", "-mch_files", result["mch"])["identical"] == result["contexts"] > 0


def test_a_changed_option_is_not_identical(small):
    result = spmi_json("replay", "-mch_files", small, "-jitoption", "JitOptRepeat=*")
    assert 0 < result["identical"] < result["succeeded"]


def test_the_main_job(bundled):
    collection = bundled("run_pgo_optrepeat")
    assert collection.name == "samples.run_pgo_optrepeat.linux.x64.release.mch"
    info = spmi_json("info", collection)
    assert (info["engine"], info["jit_ee_version"]) == ("builtin", GUID)
    assert info["contexts"] >= 10_000 > info["methods"]
    assert info["tiers"]["Tier1"] >= 1500
    assert info["tiers"]["OSR"] > 0
    assert info["instrumented"] > 1000 < info["with_profile"]
    assert info["jit_options"] == {"JitOptRepeat": "*"}
    assert len(info["manifest"]["payloads"]) >= 12


@pytest.mark.parametrize(
    ("payloads", "least"), [("samples/linq", 300), in_long_run("samples", 1500)]
)
def test_run_tiered_has_no_profile_data(bundled, payloads, least):
    info = spmi_json("info", bundled("run_tiered", payloads))
    assert info["tiers"]["Tier1"] >= least
    assert (info["instrumented"], info["with_profile"], info["jit_options"]) == (0, 0, {})


@pytest.mark.parametrize("mode", ["twins", "awkward"])
def test_the_methods_are_those_that_the_jit_lists_with_no_shim(runtime, workload, mode):
    summary = {"JitDisasmSummary": "1", "JitStdOutFile": "listed.txt"}
    settings = {"TieredCompilation": "0", "ReadyToRun": "0", **summary}
    environment = os.environ | {f"DOTNET_{name}": value for name, value in settings.items()}
    subprocess.run([runtime.host, workload, mode], env=environment, check=True, capture_output=True)
    pattern = r"JIT compiled (.*) \[(\w+).*, IL size=(\d+), code size=\d+\]"
    listed = set(re.findall(pattern, Path("listed.txt").read_text()))

    collect("dotnet", workload, mode, flags=["--disable_r2r"])
    compiled = [method for method in methods("out.mch") if method["code_bytes"]]
    recorded = {(m["name"], m["tier"], str(m["il_bytes"])) for m in compiled}
    assert len(listed) > 300
    # The finalizer thread runs these two at a time of its own.
    racy = re.compile("Finalize|DestroyScout")
    assert {row for row in recorded ^ listed if not racy.search(row[0])} == set()


def test_a_method_that_the_jit_optimizes_unasked_has_that_tier(workload):
    flags = ["--disable_r2r", "-jitoption", "TC_QuickJitForLoops=0"]
    collect("dotnet", workload, "twins", kind="run_tiered", flags=flags)
    listings = spmi_json("disasm", "out.mch", "-method", "*")["listings"]
    switched = {each["context"] for each in listings if "switched to FullOpts" in each["listing"]}
    tiers = {each["tier"] for each in methods("out.mch") if each["context"] in switched}
    assert tiers == {"FullOpts"}


@pytest.mark.parametrize("kind", ["run", "run_pgo"])
def test_the_workload_behaves_as_it_does_with_no_shim(runtime, workload, kind):
    environment = os.environ | {"DOTNET_TieredCompilation": "0" if kind == "run" else "1"}
    alone = subprocess.check_output([runtime.host, workload, "awkward"], env=environment, text=True)
    assert "1.234,5" in alone
    assert "InvalidProgramException" in alone
    assert "FileNotFoundException" in alone
    result = collect("dotnet", workload, "awkward", kind=kind)
    assert printed(result) == alone
    # The two compilations that failed are recorded, and fail again in the same way.
    failed = [method["name"] for method in methods("out.mch") if not method["code_bytes"]]
    assert len(failed) == 2
    replayed = spmi_json("replay", "-mch_files", "out.mch")
    assert replayed["identical"] == replayed["contexts"]


def test_dedup_keeps_methods_that_only_look_alike(workload):
    result = collect("sh", "-c", 'dotnet "$0" twins && dotnet "$0" twins', workload)
    names = Counter(method["name"].rpartition(":")[2] for method in methods("out.mch"))
    assert (names["First()"], names["Second()"]) == (1, 1)
    assert names["Generic[int]()"] == 3
    assert names["ByRef(byref)"] == 2
    assert names["literal()"] == 2
    assert names["caller()"] == 2
    assert result["duplicates"] >= result["contexts"] - 2


def test_dedup_tells_builds_of_an_assembly_apart(sdk, workload, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(workload.parent.parent, source)
    changed = (source / "Workload.cs").read_text().replace("value * value", "value + value")
    (source / "Workload.cs").write_text(changed)
    compile_program(sdk, source, "bin/Workload.dll", ["Workload.cs", "-r:plugin/Plugin.dll"])
    script = 'dotnet "$0" plain && dotnet "$1" plain'
    collect("sh", "-c", script, workload, source / "bin" / "Workload.dll")
    assert len(methods("out.mch", "Workload:Sum")) == 2


@pytest.mark.parametrize("self_contained", [False, True])
def test_hosts(sdk, workload, tmp_path, self_contained):
    collect(make_host(sdk, tmp_path / "app", workload, "apphost", self_contained), "plain")
    assert [method["name"] for method in methods("out.mch", "Sum")] == ["Workload:Sum(int)"]


def test_a_single_file_program_is_explained(sdk, workload, tmp_path):
    host = make_host(sdk, tmp_path / "app", workload, "singlefilehost", self_contained=True)
    result = collect(host, "plain", code=1)
    assert "single-file program" in result["error"]
    assert result["payloads"][0]["exit_code"] == 0


def test_a_process_of_another_version_runs_untouched(foreign_runtime):
    command = ["env", foreign_runtime.host, "old/Plugin.dll"]
    sdk = Sdk.beside(foreign_runtime)
    shutil.copy(ROOT / "tests" / "programs" / "Plugin.cs", ".")
    copy_references(sdk, Path())
    compile_program(sdk, Path(), "old/Plugin.dll", ["Plugin.cs"])
    alone = collect(*command, code=1)
    assert printed(alone) == "plugin\n"
    assert "is that of .NET 9.0. Pass -runtime 9.0" in alone["error"]


def test_a_process_with_its_own_jit_is_cleaned_with_that_jit(older_runtime, workload):
    script = '"$0" "$1" plain && dotnet "$1" plain'
    result = collect("sh", "-c", script, older_runtime.host, workload, flags=["--disable_r2r"])
    assert result["dropped"] == 0
    assert len(manifest("out.mch")["jits"]) == 2


def test_64_threads_compile_at_once(workload):
    result = collect("dotnet", workload, "threads")
    assert len(methods("out.mch", "thread*_*")) == 64 * 20
    assert (result["dropped"], result["damaged"]) == (0, [])


def test_an_exit_in_the_middle_of_compilations(workload):
    script = 'for i in 1 2 3 4 5 6; do dotnet "$0" exit-early || exit; done'
    result = collect("sh", "-c", script, workload)
    assert result["dropped"] == 0
    assert {damage["kind"] for damage in result["damaged"]} <= {"torn"}


def test_a_full_disk_spares_the_workload_and_fails_the_run(workload, full_disk):
    result = collect("dotnet", workload, "twins", env=full_disk(".mc", 2), code=1)
    assert "No space left on device" in result["error"]
    assert result["payloads"][0]["exit_code"] == 0
    assert printed(result) == "328350\n"
    assert files_in(Path()) == []


def test_a_file_size_limit_spares_the_workload_and_fails_the_run(workload):
    script = 'ulimit -f 16; DOTNET_EnableWriteXorExecute=0 exec dotnet "$0" twins'
    result = collect("sh", "-c", script, workload, code=1)
    assert "File too large" in result["error"]
    assert result["payloads"][0]["exit_code"] == 0


def test_the_installation_is_not_changed(runtime, workload):
    def state():
        # The builds of other tests try whether they may write to that folder.
        paths = (path for path in runtime.root.rglob("*") if "metadata" not in path.parts)
        return {path: path.lstat().st_mtime_ns for path in paths}

    before = state()
    collect("dotnet", workload, "plain")
    assert state() == before


def test_16_partitions_at_once_add_up(workload, tmp_path):
    one = collect("dotnet", workload, "plain")
    commands = {f"p{number}": ["dotnet", workload, "plain"] for number in range(16)}
    arguments = ["-payload", payload_file(tmp_path / "many.toml", **commands)]
    result = spmi_json("collect", "-collection_type", "run", "-partition_count", 16, *arguments)
    assert result["recorded"] == 16 * one["recorded"] == result["contexts"] + result["duplicates"]


def test_recording_with_another_jit_and_options(older_runtime, workload):
    flags = ["-jit_path", older_runtime.jit, "-jitoption", "JitNoInline=1"]
    collect("dotnet", workload, "plain", flags=flags)
    assert [jit["path"] for jit in manifest("out.mch")["jits"]] == [str(older_runtime.jit)]
    assert spmi_json("info", "out.mch")["jit_options"] == {"JitNoInline": "1"}
    assert len(methods("out.mch", "Workload:Square")) == 1


def test_a_recording_cannot_make_a_replay_write_files(workload):
    flags = ["-jitoption", "JitStdOutFile=jit.txt", "-jitoption", "JitDisasm=Sum"]
    collect("dotnet", workload, "plain", flags=flags)
    Path("jit.txt").unlink()
    spmi("replay", "-mch_files", "out.mch")
    assert not Path("jit.txt").exists()


@pytest.mark.parametrize("count", [40, in_long_run(200)])
def test_a_script_that_starts_many_short_processes(shapes, count):
    def collect(processes):
        script = f'for i in $(seq {processes}); do dotnet "$0" square 1 & done; wait'
        arguments = ["-collection_type", "run", "-output_mch_path", f"{processes}.mch"]
        spmi("collect", *arguments, "--", "sh", "-c", script, shapes)
        return manifest(f"{processes}.mch")

    one, many = collect(1), collect(count)
    assert (many["recorded"], many["contexts"]) == (count * one["recorded"], one["contexts"])
