"""The recorder changes nothing that a program can see, and loses nothing without a word."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import ROOT, collect, manifest, methods, require, spmi, spmi_json

from spmi.dotnet.csharp import compile_program, copy_references
from spmi.support.links import link_tree

ODDITIES = "Reflection LoadContexts InMemory Fork ClosedOutput Signals DeepGenerics"
HARD_TO_SAMPLE = (
    "OwnProfiler TheSamplersSignal Blocking Exec ShortThreads NullReferences SmallStack"
)


def record(*command, kind="run", flags=()):
    """Returns what the command printed."""
    collect("c.mch", "--overwrite", "-log_dir", "logs", *flags, "--", *command, kind=kind)
    assert manifest("c.mch")["dropped"] == 0
    (log,) = Path("logs").glob("*.stdout.log")
    printed = log.read_text()
    shutil.rmtree("logs")
    return printed


def compile_here(sdk, output, *sources):
    if not Path("ref").exists():
        copy_references(sdk, Path())
        Path("Main.cs").write_text("class Entry { static void Main() { } }")
    shutil.copy(ROOT / "tests" / "programs" / sources[0], ".")
    compile_program(sdk, Path(), output, sources)


@pytest.mark.parametrize("oddity", [*ODDITIES.split(), *HARD_TO_SAMPLE.split()])
def test_output_events_and_exit_code_are_as_with_no_shim(
    runtime, program, fault_library, monkeypatch, oddity
):
    monkeypatch.setenv("ODD_LIBRARY", str(fault_library("busy_threads")))
    monkeypatch.setenv("DOTNET_EnableWriteXorExecute", "0")  # or a forked child shares its code
    arguments = [program("Odd"), oddity]
    environment = os.environ | {"DOTNET_TieredCompilation": "0"}
    alone = subprocess.run([runtime.host, *arguments], env=environment, capture_output=True)
    assert alone.returncode == 7, alone.stderr
    unsampled = [[], ["-shadow_jit_option", "JitNoInline=1"]] if oddity in ODDITIES.split() else []
    for more in [*unsampled, ["--heat"]]:
        flags = ["-expect_exit", 7, *more]
        assert record("dotnet", *arguments, flags=flags) == alone.stdout.decode()
    if oddity != "ShortThreads":  # those spend much of their time starting and ending
        assert bool(manifest("c.mch")["heat"]["gaps"]) == (oddity == "TheSamplersSignal")


def test_a_closed_descriptor_is_not_written_to(program):
    record("dotnet", program("CloseAll"), kind="run_tiered")
    assert [path.stat().st_size for path in Path().glob("own-*.log")] == [0] * 64
    assert methods("c.mch", "Later")


def test_an_assembly_in_memory_causes_no_search(sdk):
    compile_here(sdk, "lib/Plugin.dll", "Widths.cs", "Main.cs")
    compile_here(sdk, "bin/Resolve.dll", "Resolve.cs", "-r:lib/Plugin.dll", "-nowarn:8602,8625")
    assert record("dotnet", "bin/Resolve.dll", kind="run_tiered") == "0 resolve events\n"


def test_two_builds_in_one_process_stay_two(sdk, program):
    Path("Size.cs").write_text("public struct Size { public int Width; }")
    compile_here(sdk, "a/Plugin.dll", "Widths.cs", "Main.cs", "Size.cs")
    compile_here(sdk, "b/Plugin.dll", "Widths.cs", "Main.cs", "Size.cs", "-define:WIDE")
    builds = ["a/Plugin.dll", "b/Plugin.dll"] * 4
    assert record("dotnet", program("TwoBuilds"), *builds).split() == ["6", "2000"] * 4
    # The JIT's flags differ for an assembly that can be unloaded, so each build is there twice.
    assert len(methods("c.mch", "Plugin:Area")) == len(methods("c.mch", "Touch[Size]")) == 4


def test_a_type_that_doubles_at_each_level_stays_small(program):
    def size(levels):
        assert record("dotnet", program("Nested"), "pair", levels) == "1\n"
        return manifest("c.mch")["size"]

    assert size(24) < 1.2 * size(12)


@pytest.mark.parametrize("arguments", [["box", 8000], ["box", 500, 262144]])
def test_a_deep_type_does_not_overflow_the_stack(program, arguments):
    assert record("dotnet", program("Nested"), *arguments) == "1\n"
    assert len(methods("c.mch", "Touch")[0]["name"]) < 5000


def test_types_that_differ_only_deep_down_stay_distinct(program):
    record("sh", "-c", 'dotnet "$0" box 900 && dotnet "$0" box 901', program("Nested"))
    assert len({method["name"] for method in methods("c.mch", "Touch")}) == 2


def test_a_host_with_the_address_sanitizer(program):
    source = ROOT / "tests" / "programs" / "asan_host.c"
    subprocess.run(["c++", "-x", "c", "-fsanitize=address", source, "-o", "host"], check=True)
    assert record("./host", "/bin/sh", "-c", 'exec dotnet "$0"', program("Shop")) == "shook 7\n"


@pytest.mark.parametrize("clearing", ['env -i "$(command -v dotnet)"', "LD_PRELOAD= dotnet"])
def test_a_child_with_no_recorder_is_reported(program, clearing):
    script = f'dotnet "$0" && {clearing} "$0"'
    done = spmi("collect", "-output_mch_path", "c.mch", "--", "sh", "-c", script, program("Shop"))
    assert re.search("warning: .*dotnet ran unrecorded, as its parent took", done.stderr)
    assert "ran unrecorded" in manifest("c.mch")["payloads"][0]["notes"][0]


def test_a_child_of_another_user_fails_the_payload(runtime, program):
    require(os.geteuid() == 0 and shutil.which("setpriv"), "it takes root and setpriv")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        public = Path(name)
        link_tree(runtime.root.parent.parent, public / "net")
        shutil.copytree(program("Shop").parent, public / "bin")
        for folder in (public, *(path for path in public.rglob("*") if path.is_dir())):
            folder.chmod(0o755)
        nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups"
        script = f'dotnet "$0"; {nobody} sh -c \'dotnet "$0"\' "$0" 2>/dev/null'
        flags = ["-dotnet", public / "net" / "lib" / "dotnet"]
        result = spmi_json(
            "collect", *flags, "--", "sh", "-c", script, public / "bin/Shop.dll", code=1
        )
    assert "could not record: Permission denied, as user 65534" in result["error"]
    assert result["payloads"][0]["exit_code"] == 0
