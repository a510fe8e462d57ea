"""The built-in engine and the process trees on Windows. These run only with --windows."""

import json
import re
import shutil
import sys
import time
import tomllib
from pathlib import Path

import pytest
from packages import run
from support import ROOT, payload_file

UNDER_WINE = sys.platform != "win32"
LOW_ADDRESS = re.compile(r"0x[0-9A-F]{7,8}\b")
SAMPLES = [
    payload["name"]
    for payload in tomllib.loads((ROOT / "payloads/samples/payloads.toml").read_text())["payload"]
]

COMPILE = """
from pathlib import Path
from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.finder import Finder
from spmi.support.locations import Cache

sdk = Finder(Cache.locate()).sdk(None)
copy_references(sdk, Path())
compile_program(sdk, Path(), "plugin/Plugin.dll", ["Plugin.cs"])
compile_program(sdk, Path(), "bin/Workload.dll", ["Workload.cs", "-r:plugin/Plugin.dll"])
compile_program(sdk, Path(), "bin/Shop.dll", ["Shop.cs"])
compile_program(sdk, Path(), "bin/Paths.dll", ["Paths.cs"])
"""

# It starts a grandchild that adds to a file for as long as it lives.
FAMILY = """
import subprocess, sys, time
if len(sys.argv) < 4:
    subprocess.Popen([sys.executable, *sys.argv, "next"])
    time.sleep(float(sys.argv[1]))
while len(sys.argv) == 4:
    with open("beats", "a") as file:
        file.write(".")
    time.sleep(0.05)
"""


@pytest.fixture(scope="session")
def programs(windows, once):
    def build(folder):
        shutil.copytree(ROOT / "tests" / "programs", folder, dirs_exist_ok=True)
        windows.run("-c", f"import os; os.chdir({str(folder)!r})\n{COMPILE}")

    return once("windows-programs", build) / "bin"


def collect(windows, *arguments, kind="run", **settings):
    flags = ["-collection_type", kind, "-output_mch_path", "c é.mch", "--overwrite"]
    if "-timeout" not in arguments:
        flags += ["-timeout", 300]
    return windows.spmi("collect", *flags, *arguments, **settings)


def is_still_beating():
    before = Path("beats").stat().st_size
    time.sleep(0.5)
    return Path("beats").stat().st_size > before


@pytest.mark.parametrize(
    ("runtime", "kind"), [("10", "run_pgo_optrepeat"), ("9", "run_pgo_optrepeat"), ("8", "run_pgo")]
)
def test_the_main_job(windows, runtime, kind):
    samples = [f"samples/{name}" for name in SAMPLES]
    if runtime == "8" and UNDER_WINE:
        samples.remove("samples/exceptions")  # it hangs there with no shim too
    collected = collect(windows, "-runtime", runtime, "-payload", *samples, kind=kind)
    assert (collected["dropped"], collected["contexts"] > 10_000) == (0, True)
    replayed = windows.spmi("replay", "-mch_files", "c é.mch")
    assert replayed["identical"] == collected["contexts"]

    diffs = windows.spmi("asmdiffs", "-mch_files", "c é.mch", "-diff_jit_option", "JitConstCSE=3")
    assert (diffs["outcome"], diffs["failed"]) == ("different", 0)

    # Only a listing shows whether the JIT gave up on optimizing.
    listings = windows.spmi("disasm", "c é.mch", "-tier", "Tier1")["listings"]
    assert len(listings) > 1500
    for each in listings:
        assert "; optimized code" in each["listing"]
        assert "\r" not in each["listing"]


def test_diffs_with_a_shadow(windows, programs):
    shadow = ["-shadow_jit_option", "JitNoInline=1", "--wide", "--disable_r2r"]
    collect(windows, *shadow, "--", "dotnet", programs / "Workload.dll", "twins")
    diffs = windows.spmi(
        "asmdiffs", "-mch_files", "c é.mch", "-diff_jit_option", "JitNoInline=1", "--exact"
    )
    assert (diffs["outcome"], diffs["missed"], diffs["unsure"]) == ("different", 0, 0)
    assert diffs["changes"][0]["inlined"]["removed"]
    assert (
        windows.spmi("tpdiff", "-mch_files", "c é.mch", "-diff_jit_option", "JitNoInline=1")[
            "percent"
        ]
        < 0
    )


def test_exceptions_of_the_runtime_and_the_jit(windows, programs):
    collected = collect(windows, "--", "dotnet", programs / "Workload.dll", "awkward")
    assert collected["dropped"] == 0
    listed = windows.spmi("methods", "c é.mch")["methods"]
    assert len([method for method in listed if not method["code_bytes"]]) == 2
    assert windows.spmi("replay", "-mch_files", "c é.mch")["identical"] == collected["contexts"]


def test_two_recordings_have_the_same_code(windows, programs):
    flags = ["--disable_r2r", "--", "dotnet", programs / "Shop.dll"]
    for name in ("a.mch", "b.mch"):
        windows.spmi("collect", "-output_mch_path", name, *flags)
    sides = ["-base_mch_files", "a.mch", "-diff_mch_files", "b.mch"]
    diffs = windows.spmi("asmdiffs", *sides, "-output_dir", "out", "--show_values")
    assert diffs["compared"] > 100
    # Wine maps images below 4 GiB, where an address that moves passes for a changed constant.
    base, diff = (
        {path.name: LOW_ADDRESS.sub("", path.read_text()) for path in Path("out").glob(pattern)}
        for pattern in ("asm.*/base/*.dasm", "asm.*/diff/*.dasm")
    )
    assert len(base) == diffs["diffs"]
    assert base == diff
    assert UNDER_WINE or not base


def test_every_method_that_the_jit_lists_is_recorded(windows, programs):
    command = ["dotnet", programs / "Shop.dll"]
    flags = ["-jitoption", "JitDisasmSummary=1", "-jitoption", "JitStdOutFile=listed.txt"]
    collect(windows, "--disable_r2r", *flags, "--", *command)
    pattern = r"JIT compiled (.*) \[(\w+).*, IL size=(\d+), code size=\d+\]"
    listed = set(re.findall(pattern, Path("listed.txt").read_text()))
    methods = windows.spmi("methods", "c é.mch")["methods"]
    assert {(each["name"], each["tier"], str(each["il_bytes"])) for each in methods} == listed


@pytest.mark.parametrize(
    "setting", ["DOTNET_EnableDiagnostics=0", "DOTNET_EnableDiagnostics_Profiler=0"]
)
def test_diagnostics_may_be_off(windows, programs, setting):
    environment = dict([setting.split("=")])
    command = ["--", "cmd", "/c", "dotnet", programs / "Shop.dll"]
    assert collect(windows, *command, env=environment)["contexts"] > 0


def test_heat(windows, programs):
    """The loops of Paths.cs do the same work in each step."""
    collect(windows, "--heat", "--", "dotnet", programs / "Paths.dll")
    rows = windows.spmi("methods", "c é.mch")["methods"]
    assert rows[0]["name"] == "Paths:Walk(long)"
    assert rows[0]["samples"] / sum(row["samples"] for row in rows) == pytest.approx(
        5 / 11, abs=0.1
    )
    (listing,) = windows.spmi("disasm", "c é.mch", "-method", "*Walk")["listings"]
    assert sum(count for _, count in listing["heat"]) == rows[0]["samples"]


def test_a_profile_has_stacks(windows, programs):
    windows.run("-P", "-m", "spmi", "profile", "record", "--", "dotnet", programs / "Paths.dll")
    assert "[coreclr.dll];Paths.Main;Paths.Walk " in Path("cpu.folded").read_text()


def test_a_timeout_ends_the_whole_tree(windows):
    Path("family.py").write_text(FAMILY)
    failed = collect(windows, "-timeout", 8, "--", "python", "family.py", 600, code=1)
    assert failed["payloads"][0]["status"] == "timeout"
    assert not is_still_beating()


def test_processes_that_stay_behind_are_ended_and_reported(windows):
    Path("family.py").write_text(FAMILY)
    failed = collect(windows, "--", "python", "family.py", 2, code=1)
    assert "left processes running" in failed["payloads"][0]["notes"][-1]
    assert not is_still_beating()


def test_arguments_reach_the_program_as_they_are(windows):
    words = ["a b", 'c"d', "e\\", "%PATH%", "*", "é日", ""]
    script = "import json, sys; json.dump(sys.argv[1:], open('words.json', 'w'))"
    payload_file(Path("p.toml"), echo=["python", "-c", script, *words])
    collect(windows, "-payload", "p.toml", code=1)
    assert json.loads(Path("words.json").read_text()) == words


def test_a_crash_is_named_by_its_code(windows):
    crash = "import ctypes; ctypes.windll.kernel32.ExitProcess(0xC0000005)"
    assert "0xC0000005" in collect(windows, "--", "python", "-c", crash, code=1)["error"]


def test_the_structs_of_a_job_are_those_of_the_headers(windows):
    describe = """
from ctypes import sizeof
from spmi.support.trees.windows import _Accounting, _Limits, _ProcessList
print(sizeof(_Accounting), sizeof(_Limits), _Limits.flags.offset, _ProcessList.pids.offset)
"""
    in_headers = [
        "sizeof(JOBOBJECT_BASIC_ACCOUNTING_INFORMATION)",
        "sizeof(JOBOBJECT_EXTENDED_LIMIT_INFORMATION)",
        "offsetof(JOBOBJECT_BASIC_LIMIT_INFORMATION, LimitFlags)",
        "offsetof(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList)",
    ]
    facts = list(zip(in_headers, windows.run("-c", describe).stdout.split(), strict=True))
    facts.append(("offsetof(JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, TotalUserTime)", "0"))
    facts.append(("offsetof(JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, TotalKernelTime)", "8"))
    lines = [f'_Static_assert({fact} == {value}, "");' for fact, value in facts]
    Path("job.c").write_text("\n".join(["#include <stddef.h>", "#include <windows.h>", *lines]))
    run(sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu", "-c", "job.c")


@pytest.mark.skipif(UNDER_WINE, reason="Wine 8 gives every job a CPU time of 0")
def test_cpu_time_counts_the_descendants(windows):
    measure = """
import sys
from spmi.support.processes import run_tool
spin = "import time\\nwhile time.process_time() < 1: pass"
start = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {spin!r}])"
print(run_tool([sys.executable, "-c", start], "spin").ending.cpu_seconds)
"""
    assert float(windows.run("-c", measure).stdout) >= 0.9


def test_a_file_that_is_being_read_can_be_replaced(windows):
    replace = """
import threading
from pathlib import Path
from spmi.support.files import write_file
write_file(Path("file"), "old")
threading.Timer(0.5, open("file").close).start()
write_file(Path("file"), "new")
"""
    windows.run("-c", replace)
    assert Path("file").read_text() == "new"


def test_a_linux_collection_is_refused_by_name_and_shares_a_store(windows, programs):
    (linux,) = (ROOT / "tests" / "stored" / "2" / "collection").glob("*.mch")
    assert re.search(
        "linux-x64.*windows-x64", windows.spmi("replay", "-mch_files", linux, code=1)["error"]
    )
    collect(windows, "--", "dotnet", programs / "Shop.dll")
    windows.spmi("upload", "-store", "store", "-mch_files", linux, "c é.mch")
    listed = windows.spmi("list-collections", "-store", "store", "--all")["collections"]
    assert sorted(each["platform"] for each in listed) == ["linux-x64", "windows-x64"]
    assert windows.spmi("replay", "-store", "store")["failed"] == 0
