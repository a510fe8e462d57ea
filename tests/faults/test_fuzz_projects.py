"""Damaged files of projects, builds and payloads are read, or refused with an SpmiError."""

import contextlib
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from support import ROOT
from test_fuzz import ODD_VALUES, places_in, refusals

from spmi.collect.types import load_type
from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.frameworks import required_frameworks, tiering_settings, wanted_series
from spmi.dotnet.fsharp import make_paths_relative
from spmi.dotnet.installation import FRAMEWORK, version_order
from spmi.dotnet.pdb import pdb_of
from spmi.dotnet.releases import is_too_new
from spmi.dotnet.sdk_choice import pinned_series
from spmi.dotnet.source_files import SourceFiles
from spmi.support.errors import SpmiError
from spmi.workloads.benchmarkdotnet.host import _read_starts
from spmi.workloads.needed_files import needed_files
from spmi.workloads.payload import Payload
from spmi.workloads.payload_files import read_payload_file
from spmi.workloads.pmi import _take_progress
from spmi.workloads.programs import find_program

PAYLOADS = """description = "Two"
[[payload]]
name = "server"
command = ["dotnet", "app.dll"]
files = ["app.dll"]
env = { MODE = "fast" }
timeout = 10
exit_codes = [0, 3]
ready = "http://localhost:5000/"
load = ["curl", "http://localhost:5000/"]
duration = 1.5
[[payload]]
name = "built"
project = "App.csproj"
"""


def fuzz_json(path, content, read):
    """Its bytes, and then each of its values. Returns how often it was refused."""
    original = json.dumps(content)
    path.write_text(original)
    refused = refusals(path, read)
    texts = ["[" * 100_000]
    for number in range(len(list(places_in(content)))):
        for value in [*ODD_VALUES, 8, "9" * 5000]:
            changed = json.loads(original)
            container, key = list(places_in(changed))[number]
            container[key] = value
            texts.append(json.dumps(changed))
    for text in texts:
        path.write_text(text)
        with contextlib.suppress(SpmiError):
            read()
    return refused


def use_series(series):
    if series:
        assert series.isprintable()
        is_too_new(series)
        version_order(series)


def test_a_runtime_config():
    path = Path("app.runtimeconfig.json")
    options = {
        "framework": {"name": FRAMEWORK, "version": "10.0.0-rc.1"},
        "rollForward": "Major",
        "configProperties": {"System.Runtime.TieredPGO": False},
    }

    def read():
        tiering_settings(path)
        use_series(wanted_series(path))
        for framework in required_frameworks(path):
            framework.accepts("10.0.1")
            Path(framework.name).is_dir()

    assert fuzz_json(path, {"runtimeOptions": options}, read)


def test_a_global_json_is_for_dotnet_to_refuse():
    def read():
        use_series(pinned_series(Path.cwd()))

    assert fuzz_json(Path("global.json"), {"sdk": {"version": "10.0.100"}}, read) == 0


def test_a_deps_json_is_for_dotnet_to_refuse():
    for name in ("app.dll", "lib.dll"):
        Path(name).touch()
    program = find_program(Payload(name="app", command=["dotnet", "app.dll"], directory=Path()))
    targets = {"net": {"lib/1.0": {"runtime": {"lib/net/lib.dll": {}}, "native": ["a.so"]}}}
    found = []

    def read():
        found.append(Path("lib.dll") in needed_files(program))

    assert fuzz_json(Path("app.deps.json"), {"targets": targets}, read) == 0
    assert found[0]


def test_a_payload_file():
    Path("App.csproj").touch()
    path = Path("payloads.toml")
    path.write_text(PAYLOADS)
    assert refusals(path, lambda: read_payload_file(path))


def test_a_type_file():
    path = Path(shutil.copy(ROOT / "collection_types" / "run_pgo_optrepeat.toml", "."))
    assert refusals(path, lambda: load_type(path))


def test_the_progress_of_pmi():
    path, taken = Path("progress"), Path("taken")
    path.write_text("12\t10\t2\tAbsent Other\tShop:Total\n")

    def read():
        return _take_progress(Path(shutil.copy(path, taken)))

    assert read() == (12, "Shop:Total", 10, 2, ["Absent", "Other"])
    assert refusals(path, read) == 0


def test_the_starts_of_benchmarks():
    path = Path("starts")
    path.write_bytes("P/bin/é.dll\0A--benchmarkName\0Aé\0VDOTNET_gcServer=1\0".encode())
    assert refusals(path, lambda: _read_starts(path, {})) == 0


def test_shorter_paths_leave_the_size_of_an_assembly():
    copy, path = Path.cwd() / "copy", Path("App.dll")
    text = str(copy / "App.fs").encode("utf-16-le") + b"\1"
    whole = b"MZ" + (0x8000 | len(text)).to_bytes(2, "big") + text

    def read():
        size = path.stat().st_size
        make_paths_relative(path, copy, copy)
        assert path.stat().st_size == size

    path.write_bytes(whole[:-1])
    read()
    path.write_bytes(whole)
    assert refusals(path, read) == 0


@pytest.fixture
def embedded(once, sdk):
    def build(folder):
        shutil.copy(ROOT / "tests" / "programs" / "Marks.cs", folder)
        copy_references(sdk, folder)
        compile_program(sdk, folder, "bin/Marks.dll", ["Marks.cs", "-debug:embedded"])

    return once("embedded-pdb", build) / "bin" / "Marks.dll"


def test_the_pdb_in_a_damaged_assembly(embedded):
    path, found = Path(shutil.copy(embedded, ".")), []
    assert refusals(path, lambda: found.append(pdb_of(path.read_bytes(), None))) == 0
    assert found[0]
    assert None in found


def test_kept_source(embedded):
    whole = SourceFiles.of_build(embedded, embedded.read_bytes()).zipped()
    path, found = Path("source.zip"), []

    def read():
        if source := SourceFiles.of_zip(path):
            found.append(source.lines(0))
            source.zipped()

    path.write_bytes(whole)
    assert refusals(path, read) == 0
    assert found[0]
    # Each entry of the directory, at the end, says how its member is compressed.
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("symbols.pdb", b"\0\0\5\0" + b"\xff" * 50)
    stored = bytearray(path.read_bytes())
    for method in range(100):
        stored[stored.rindex(b"PK\1\2") + 10] = method
        path.write_bytes(stored)
        assert SourceFiles.of_zip(path) is None
