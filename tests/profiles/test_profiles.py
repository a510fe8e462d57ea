"""CPU profiles and benchmarks, with Go's own tools as independent readers."""

import gzip
import json
import os
import shutil
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import lz4.frame
import pytest
import zstandard
from support import ROOT, require, spmi, spmi_json

from spmi.profiles import flamegraph, stacks
from spmi.profiles.expectations import Expected
from spmi.profiles.foreign import read_leaves
from spmi.profiles.pprof import Label, Profile, Stack
from spmi.profiles.pprof_file import read_pprof, write_pprof
from spmi.sampling import nettrace
from spmi.sampling.traces import read_trace
from spmi.support.errors import InputError

GO_PROGRAM = """package main
import ("os"; "runtime/pprof"; "time")
func mix(x uint64) uint64 { return x*31 + x>>7 }
//go:noinline
func heavy(x uint64) uint64 { for i := 0; i < 3000000; i++ { x = mix(x) }; return x }
func main() {
    file, _ := os.Create(os.Args[1])
    pprof.StartCPUProfile(file)
    for x, start := uint64(1), time.Now(); time.Since(start) < time.Second/2; { x = heavy(x) }
    pprof.StopCPUProfile()
}"""


@pytest.fixture(scope="session")
def go():
    program = ROOT / ".tools" / "go" / "bin" / "go"
    require(program.exists(), "Go is not installed; scripts/test does that")
    settings = {
        "GOCACHE": str(ROOT / ".tools" / "go-cache"),
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
        "CGO_ENABLED": "0",
    }
    settings |= {
        "XDG_CONFIG_HOME": str(ROOT / ".tools" / "go-config"),
        "GOFLAGS": "-buildvcs=false",
    }

    def run(*words):
        return subprocess.run(
            [program, *map(str, words)],
            env=os.environ | settings,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    run("telemetry", "off")
    return run


def expectation(path, *stacks, kind="cpu", top=None, **group):
    Path(path).write_text(
        json.dumps(
            {"stacks": [{"profile-type": kind, "stack-content": stacks, **group}], **(top or {})}
        )
    )
    return path


def test_merging_go_profiles_as_gos_own_tool_does(go, shared_data):
    Path("main.go").write_text(GO_PROGRAM)
    go("run", "main.go", "a.pprof")
    go("run", "main.go", "b.pprof")
    inputs = ["a.pprof", "b.pprof", *[shared_data / "profiles" / "go-cpu.pprof"] * 2]
    assert spmi_json("profile", "merge", "-output", "ours.pprof", *inputs)["samples"] > 100
    go("tool", "pprof", "-proto", "-symbolize=none", "-output=theirs.pprof", *inputs)
    ours, theirs = (go("tool", "preprofile", "-i", f"{name}.pprof") for name in ("ours", "theirs"))
    assert ours == theirs
    assert "main.heavy\nmain.mix" in ours
    assert read_pprof(Path("ours.pprof")) == read_pprof(Path("theirs.pprof"))


@pytest.mark.parametrize("sampler", ["builtin", "eventpipe", "perf"])
def test_a_three_to_one_split(shapes, go, sampler):
    if sampler == "perf":
        probe = shutil.which("perf") and subprocess.run(
            ["perf", "record", "-N", "-e", "cpu-clock", "true"], capture_output=True
        )
        if not probe or probe.returncode:
            pytest.skip("perf cannot record here")
    files = spmi_json(
        "profile",
        "record",
        "-sampler",
        sampler,
        "-output",
        "out/cpu.pprof",
        "--",
        "dotnet",
        shapes,
        "spin",
        600,
    )
    heavy = {"regular_expression": r"Shapes\.Heavy$", "error_margin": 10}
    spmi("profile", "check", "out", "-expected", expectation("right.json", heavy | {"percent": 75}))
    wrong = spmi(
        "profile",
        "check",
        "out",
        "-expected",
        expectation("wrong.json", heavy | {"percent": 25}),
        code=1,
    )
    assert "FAIL" in wrong.stdout
    assert "Shapes.Heavy" in go("tool", "pprof", "-symbolize=none", "-top", files["pprof"])
    assert (
        sum(int(line.rpartition(" ")[2]) for line in Path(files["folded"]).read_text().splitlines())
        == files["samples"]
    )
    assert "Shapes.Heavy" in "".join(ElementTree.parse(files["svg"]).getroot().itertext())


def test_a_leaf_has_its_own_samples_and_its_callers(program):
    files = spmi_json("profile", "record", "--", "dotnet", program("Shares"), "GcPolls", 1)
    stack, count = read_pprof(Path(files["pprof"])).folded(0).most_common(1)[0]
    assert count > 0.6 * files["samples"]
    assert stack[-1] == "Shares.NeverPolls"
    assert "<GcPolls>b__" in stack[-2]
    assert {"[libcoreclr.so]", "Shares.Main", "Shares.GcPolls"} < set(stack)


def test_freed_dynamic_methods_keep_their_names(program):
    words = ["--show_values", "--", "dotnet", program("Shares"), "DynamicMethods", 1]
    leaves = read_leaves(Path(spmi_json("profile", "record", *words)["pprof"]))
    assert leaves["dynamicClass.Large"] / leaves["dynamicClass.Small"] == pytest.approx(4, abs=1.5)


def test_a_real_trace(shared_data):
    path = shared_data / "profiles" / "spin.nettrace"
    assert sum(1 for _ in nettrace.events(path)) == 1723
    profile = stacks.of_trace(read_trace(path), shows_values=False)
    assert profile.folded(0).total() == 1082
    wall = {stack: value // profile.period for stack, value in profile.folded(1).items()}
    assert profile.folded(0)["C.Main", "C.Round", "C.Heavy"] == 779
    assert wall["C.Main", "System.Threading.Thread.Sleep"] == 268


def test_a_bad_trace_is_named(shared_data):
    path = shared_data / "profiles" / "spin.nettrace"
    for content, message in [
        (path.read_bytes()[:-1], "cut short"),
        (b"", "not a nettrace"),
        (b"Nettrace" + bytes(9), "version 6"),
    ]:
        Path("a").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_trace(Path("a"))


@pytest.mark.parametrize(
    ("offset", "message"), [(35, "nettrace format version 9"), (105, "MetadataBlock version 9")]
)
def test_an_unknown_version_of_a_trace_is_named(shared_data, offset, message):
    data = bytearray((shared_data / "profiles" / "spin.nettrace").read_bytes())
    data[offset] = 9
    Path("a").write_bytes(data)
    assert read_trace(Path("a")).running  # it still says that an older reader will do
    data[offset + 4] = 9
    Path("a").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_trace(Path("a"))


def test_a_runtime_that_marks_no_sample_as_managed_is_named(shapes, older_runtime):
    words = ["-runtime", older_runtime.version, "--", "dotnet", shapes, "spin", 300]
    done = spmi("profile", "record", "-sampler", "eventpipe", *words, code=None)
    assert ".NET 10.0.0 marked" in done.stderr  # a warning, if it marked a few rightly
    assert "Leave out -sampler, or use .NET 10.0.12 or later." in done.stderr


@pytest.mark.parametrize(
    ("content", "name", "cure"),
    [
        (b"heap profile: 1: 16 [1: 16] @ heap/1048576\n", "legacy text", "pprof -proto"),
        (gzip.compress(b"--- contention:\n", mtime=0), "legacy text", "pprof -proto"),
        (b"goroutine profile: total 4\n", "legacy text", "pprof -proto"),
        *(
            (struct.pack(words, 0, 3, 0, 10_000, 0), "gperftools", "pprof -proto")
            for words in ("<5Q", "<5I", ">5Q", ">5I")
        ),
        (b"Nettrace\x14\0\0\0!FastSerialization.1", "nettrace", "spmi profile record"),
        (b"PERFILE2", "perf.data", "perf_to_profile"),
        (
            b'{"$schema": "https://www.speedscope.app/file-format-schema.json"}',
            "speedscope",
            "pprof",
        ),
        (b'{"exporter":"x","shared":{"frames":[]}}', "speedscope", "pprof"),
        (b"Main;Shop.Total(int, int) 12\nMain 3\n", "folded stacks", "pprof"),
    ],
)
def test_a_profile_of_another_format_is_named(content, name, cure):
    Path("a").write_bytes(content)
    with pytest.raises(InputError, match=name) as refused:
        read_pprof(Path("a"))
    assert cure in refused.value.hint


@pytest.fixture
def source(shared_data):
    return shared_data / "profiles" / "go-cpu.pprof"


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress, lz4.frame.compress])
def test_every_packing_is_read_only_when_whole(source, pack):
    packed = pack(gzip.decompress(source.read_bytes()))
    Path("a").write_bytes(packed)
    assert read_pprof(Path("a")) == read_pprof(source)
    Path("a").write_bytes(packed[:-9])
    with pytest.raises(InputError):
        read_pprof(Path("a"))


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress, lz4.frame.compress])
def test_packed_files_that_were_joined_are_read_to_the_end(source, pack):
    data = gzip.decompress(source.read_bytes())
    Path("a").write_bytes(pack(data[:700]) + pack(data[700:]))
    assert read_pprof(Path("a")) == read_pprof(source)


def test_a_field_of_a_later_pprof_is_skipped(source):
    field_20_is_1 = b"\xa0\x01\x01"
    Path("a").write_bytes(gzip.decompress(source.read_bytes()) + field_20_is_1)
    assert read_pprof(Path("a")) == read_pprof(source)


@pytest.mark.parametrize(
    "field",
    [b"\x10\x01", b"\x22\x02\x20\x01", b"\xa5\x01\0\0\0\0"],
    ids=["a number for a sample", "a number for a line", "a form that pprof never has"],
)
def test_a_field_of_the_wrong_form_is_damage(source, field):
    Path("a").write_bytes(gzip.decompress(source.read_bytes()) + field)
    with pytest.raises(InputError, match="unknown form"):
        read_pprof(Path("a"))


def test_odd_bytes_and_negative_numbers_survive():
    profile = Profile(types=[("space", "bytes")], comments=["not UTF-8: \udcff"])
    profile.add(Stack.of(["\udc80"], Label("offset", number=-1)), [-(2**63)])
    write_pprof(Path("a"), profile)
    assert read_pprof(Path("a")) == profile


def test_a_sum_past_64_bits_wraps():
    write_pprof(Path("a"), Profile(types=[("space", "bytes")], samples={Stack(()): [2**64 + 5]}))
    assert read_pprof(Path("a")).samples == {Stack(()): [5]}


def test_a_corrupt_input_stops_a_merge(source):
    for content in (b"", b"not a profile"):
        Path("a").write_bytes(content)
        assert spmi("profile", "merge", "-output", "m", source, "a", code=1).stderr.startswith(
            "error: a is"
        )
    assert not Path("m").exists()


def test_profiles_of_two_kinds_are_not_merged(source):
    write_pprof(Path("a"), Profile(types=[("space", "bytes")]))
    assert "space/bytes" in spmi("profile", "merge", "-output", "m", source, "a", code=1).stderr
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("stack", "more", "passes"),
    [
        ({"value": 300}, {}, True),
        ({"value": 250, "error_margin": 20}, {}, True),
        ({"value": 250}, {"error-margin": 19}, False),
        ({"value": 150}, {"top": {"scale_by_duration": True}}, True),
        ({"percent": 74}, {}, True),  # rounded down
        ({"percent": 74.0}, {"error-margin": 0.0}, True),
        ({"percent": 74, "regular_expression2": "spare"}, {}, True),
        ({"percent": 74, "value": 1}, {}, False),
        ({"value": 100, "labels": [{"key": "thread id", "values": ["7"]}]}, {}, True),
        ({"value": 0, "labels": [{"key": "absent", "values_regex": ".*"}]}, {}, True),
        ({}, {"value-matching-sum": 301}, False),
        ({"value": 1}, {"top": {"allow_first_profile_failure": True}}, True),
        ({"value": 300}, {"pprof-regex": "other"}, False),
    ],
)
def test_expectations(stack, more, passes):
    profile = Profile(types=[("cpu", "nanoseconds")], duration=2 * 10**9)
    profile.add(Stack.of(["leaf", "main"], Label("thread.id", number=7)), [100])
    profile.add(Stack.of(["leaf", "main"]), [200])
    profile.add(Stack.of(["main"]), [101])
    write_pprof(Path("out/profile1"), profile)
    expected = Expected.read(
        Path(
            expectation(
                "e.json", {"regular_expression": "^main;leaf$", "comment": "", **stack}, **more
            )
        )
    )
    findings = [finding.passed for finding in expected.check([Path("out")])]
    assert findings
    assert all(findings) == passes


def test_an_expectation_that_would_check_nothing_is_refused():
    for stack, message in [
        ({"percnt": 5, "value": 1}, "Did you mean percent"),
        ({}, "needs `value`"),
        ({"value": "1"}, "type int"),
        ({"percent": 50.5}, "type int"),
    ]:
        with pytest.raises(InputError, match=message):
            Expected.read(Path(expectation("e.json", {"regular_expression": "x", **stack})))


def test_with_profiling_off_nothing_may_be_written(runtime, shapes):
    spmi("profile", "check", "out", "--expect_none", code=1)
    Path("out").mkdir()
    for switch, code in (("0", 0), ("1", 1)):
        settings = {"DOTNET_EnableEventPipe": switch, "DOTNET_EventPipeOutputPath": "out/any name"}
        subprocess.run([runtime.host, shapes, "square", "1"], env=os.environ | settings, check=True)
        spmi("profile", "check", "out", "--expect_none", code=code)


def test_names_stay_text_in_a_flame_graph():
    name = '<script>&"a\x01'
    assert name[:-1] in "".join(
        ElementTree.fromstring(flamegraph.svg({(name,): 1}, name)).itertext()
    )
