import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import command, spmi, spmi_json, wait_until

from spmi.profiles import pgo_merge
from spmi.profiles.pgo_text import MethodProfile, SchemaEntry, format_profile, read_profile
from spmi.support.errors import InputError


@pytest.fixture
def collect(shapes):
    def run(output, *arguments, flags=(), **settings):
        return spmi_json(
            "pgo",
            "collect",
            "--exact",
            "-output",
            output,
            *flags,
            "--",
            "dotnet",
            shapes,
            *arguments,
            **settings,
        )

    return run


def edges(path, name):
    (method,) = [method for method in read_profile(Path(path)) if method.name == name]
    return sorted(record.values[0] for record in method.records if record.kind == 385)


@pytest.fixture
def merged(collect):
    collect("a.jit.gz", "circle", 1000)
    collect("b.jit.gz", "circle", 2000)
    collect("c.jit.gz", "square", 300)
    spmi("pgo", "merge", "-output", "all.jit", "c.jit.gz", "a.jit.gz", "b.jit.gz")


def test_an_exact_profile_repeats_byte_for_byte(collect):
    collect("first.jit.gz", "square", 300)
    collect("again.jit.gz", "square", 300)
    assert Path("first.jit.gz").read_bytes() == Path("again.jit.gz").read_bytes()


def test_a_merged_profile_has_the_sums(merged):
    parts = [edges(f"{name}.jit.gz", "Shapes.Branchy") for name in "abc"]
    sums = [sum(counts) for counts in zip(*parts, strict=True)]
    assert edges("all.jit", "Shapes.Branchy") == sums == [33, 3267]


def test_a_merged_profile_guards_the_dominant_type(merged, shapes, runtime):
    settings = {
        "ReadPGOData": "1",
        "PGODataPath": "all.jit",
        "TieredCompilation": "0",
        "JitDisasm": "Measure",
    }
    environment = os.environ | {f"DOTNET_{name}": value for name, value in settings.items()}
    listing = subprocess.check_output(
        [runtime.host, shapes, "square", "1"], env=environment, text=True
    )
    assert f"0x{2222:X}" in listing  # Circle's body, inlined behind the guard
    assert f"0x{1111:X}" not in listing


def test_tables_that_would_make_the_file_unreadable_keep_only_their_shares():
    names = [f"TypeHandle: {letter * 100_000}" for letter in "AB"]
    tables = [[names[0]] * 24 + [names[1]] * 8, ["TypeHandle: NULL"] * 32]
    run = [MethodProfile(1, 2, "s", "n", 3, [SchemaEntry(195, n, 0, tables[n]) for n in (0, 1)])]
    Path("all.jit").write_bytes(format_profile(pgo_merge.merge([run] * 100)))
    (method,) = read_profile(Path("all.jit"))
    assert [record.values for record in method.records] == [tables[0], ["TypeHandle: NULL"]]


def test_run_shows_what_a_profile_changes(collect, shapes):
    collect("a.jit.gz", "circle", 1000)
    result = spmi_json("pgo", "run", "-profile", "a.jit.gz", "--", "dotnet", shapes, "square", 1)
    (measure,) = [each for each in result["changed"] if each["name"] == "Shapes:Measure(IShape)"]
    assert measure["bytes_with"] > measure["bytes_without"]


def test_a_profile_that_nothing_uses_is_an_error(shapes):
    Path("a.jit").write_bytes(
        format_profile([MethodProfile(1, 2, "s", "n", 3, [SchemaEntry(385, 0, 0, [1])])])
    )
    assert (
        "no method used"
        in spmi(
            "pgo", "run", "-profile", "a.jit", "--", "dotnet", shapes, "square", 1, code=1
        ).stderr
    )


def test_update_rewrites_only_on_a_change_of_meaning(collect):
    for name, arguments in {
        "a": ("square", 1000),
        "more": ("square", 3000),
        "other": ("circle", 1000),
    }.items():
        collect(f"{name}.jit", *arguments)
    assert "added" in spmi("pgo", "merge", "a.jit", "--update", "kept.jit.gz").stdout
    first = Path("kept.jit.gz").read_bytes()
    assert not spmi_json("pgo", "merge", "more.jit", "--update", "kept.jit.gz")["changed"]
    assert Path("kept.jit.gz").read_bytes() == first
    assert (
        "the dominant target is now Circle"
        in spmi("pgo", "merge", "other.jit", "--update", "kept.jit.gz").stdout
    )


@pytest.mark.parametrize("kind", ["plain", "graceful"])
def test_a_server_stopped_by_sigterm_yields_its_profile(shapes, kind):
    arguments = [
        "pgo",
        "collect",
        "--exact",
        "-output",
        "s.jit",
        "--",
        "dotnet",
        shapes,
        "square",
        500,
        kind,
    ]
    with subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL) as driver:
        wait_until(Path("serving").exists)
        driver.terminate()
    assert (driver.returncode, sum(edges("s.jit", "Shapes.Branchy"))) == (0, 500)
    assert Path("drained").exists() == (kind == "graceful")


def test_duration_stops_a_server(collect):
    assert collect("s.jit", "square", 500, "plain", flags=["-duration", 4])["methods"] > 0


def test_a_setting_that_would_prevent_the_profile_is_named(shapes):
    flags = ["--exact", "-output", "a.jit", "-jitoption", "TieredPGO=0"]
    done = spmi("pgo", "collect", *flags, "--", "dotnet", shapes, "circle", 1000)
    assert "TieredPGO=0 is ignored" in done.stderr


def test_no_data_is_an_error(shapes):
    start = ["pgo", "collect", "-output", "a.jit"]
    assert "no PGO data" in spmi(*start, "--", "true", code=1).stderr
    assert not Path("a.jit").exists()


def test_overwritten_data_is_an_error(shapes):
    start = ["pgo", "collect", "-output", "a.jit"]
    twice = ["sh", "-c", 'dotnet "$0" square 9 && dotnet "$0" circle 9', shapes]
    assert "2 .NET processes" in spmi(*start, "--exact", "--", *twice, code=1).stderr
    assert not Path("a.jit").exists()


MIBC = ["pgo", "mibc", "-output", "app.mibc", "-reference", "bin/*.dll"]


def test_mibc_checks_the_trace(shared_data):
    refused = spmi(*MIBC, "-trace", shared_data / "profiles/spin.nettrace", code=1)
    assert "instrumentation data" in refused.stderr


def test_mibc_checks_what_the_tool_wrote(collect):
    collect("a.jit", "square", 1000, flags=["-trace", "a.nettrace"])
    refused = spmi(*MIBC, "-trace", "a.nettrace", "-dotnet_pgo", "true", code=1)
    assert "did not write" in refused.stderr


def test_a_failed_mibc_shows_the_users_own_paths(collect):
    collect("a.jit", "square", 1000, flags=["-trace", "a.nettrace"])
    failed = spmi(*MIBC, "-trace", "a.nettrace", "-dotnet_pgo", "false", code=1)
    assert "was: false create-mibc --trace a.nettrace --output app.mibc" in failed.stderr


def test_mibc_keeps_the_final_name(collect):
    collect("a.jit", "square", 1000, flags=["-trace", "a.nettrace"])
    Path("tool").write_text(
        f"#!{sys.executable}\nimport os, sys, zipfile\n"
        "assert sys.argv[1:3] + sys.argv[4::2] == "
        "['create-mibc', '--trace', '--output', '--reference']\n"
        "with zipfile.ZipFile(sys.argv[5], 'w') as z: "
        "z.writestr(os.path.basename(sys.argv[5]) + '.dll', 'MZ')\n"
    )
    Path("tool").chmod(0o755)
    spmi(*MIBC, "-trace", "a.nettrace", "-dotnet_pgo", "./tool")
    assert b"app.mibc.dll" in Path("app.mibc").read_bytes()


@pytest.fixture(scope="module")
def real(shared_data):
    return (shared_data / "profiles" / "shapes.jit").read_bytes()


@pytest.fixture(scope="module")
def clean(shared_data):
    return read_profile(shared_data / "profiles" / "shapes.jit")


def test_a_real_profile_is_written_back_as_it_was(real, clean):
    Path("a.jit").write_bytes(real)
    assert (len(clean), edges("a.jit", "W.Branchy")) == (59, [10, 970])
    assert sorted(format_profile(clean).splitlines()) == sorted(
        line.rstrip(b"\r") for line in real.splitlines()
    )


def test_a_real_profile_survives_however_it_was_saved(real, clean):
    for saved in (gzip.compress(real), real.decode().replace("\n", "\r\n\r\n").encode("utf-16")):
        Path("a.jit").write_bytes(saved)
        assert read_profile(Path("a.jit")) == clean


def test_trimming_keeps_a_method_that_has_only_a_table(clean):
    assert "W.Measure" in {method.name for method in pgo_merge.trim(clean, 10**9)}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[: data.rindex(b"***", 0, -6)], "cut short"),
        (lambda data: gzip.compress(data)[:-20], "cut short"),
        (lambda data: data + data, "text follows the end"),
        (lambda data: b"hello", "line 1"),
        (lambda data: data.replace(b"\n970\n", b"\n4294967297\n"), "32 bits"),
    ],
)
def test_bad_profiles_are_named(real, spoil, message):
    Path("a.jit").write_bytes(spoil(real))
    with pytest.raises(InputError, match=message):
        read_profile(Path("a.jit"))


@given(
    st.lists(
        st.tuples(st.integers(0, 2**32 - 1), st.integers(0, 2**32 - 1)), min_size=1, max_size=4
    )
)
def test_counts_add_and_widen_together(tmp_path_factory, runs):
    profiles = [
        [
            MethodProfile(
                1, 2, "s", "n", 3, [SchemaEntry(385, 0, 5, [a]), SchemaEntry(385, 0, 9, [b])]
            )
        ]
        for a, b in runs
    ]
    path = tmp_path_factory.getbasetemp() / "sum.jit"
    path.write_bytes(format_profile(pgo_merge.merge(profiles)))
    (method,) = read_profile(path)
    assert [record.values[0] for record in method.records] == list(
        map(sum, zip(*runs, strict=True))
    )
    assert len({record.kind for record in method.records}) == 1


def test_edge_sets_that_differ_are_never_mixed():
    small, large = (
        MethodProfile(1, 2, "s", "n", 3, [SchemaEntry(385, 0, target, [n])])
        for target, n in ((5, 1), (9, 7))
    )
    assert pgo_merge.merge([[small], [large]]) == [large]
