"""Mutated files are read, or refused with an SpmiError."""

import base64
import contextlib
import gzip
import json
import random
import shutil
import subprocess
import zlib
from pathlib import Path

import attrs
import lz4.frame
import pytest
import zstandard
from support import ROOT, ROUNDS, collect

from spmi.collect.plan import read_plan
from spmi.compare import parts
from spmi.compare.changes import Change
from spmi.compare.explanation import explained
from spmi.compare.source import SideSource, with_place
from spmi.compare.totals import CauseTotal
from spmi.dotnet.csharp import compile_program, copy_references
from spmi.engines.builtin.native.generate import interface_header
from spmi.engines.builtin.native.parts import SOURCES
from spmi.engines.builtin.native.table import load_tables
from spmi.engines.replay_types import Compilation, IlPlace, Meaning
from spmi.listing import x64
from spmi.listing.values import without_values
from spmi.mch import heat
from spmi.mch.census import Census
from spmi.mch.collection import CollectionFile
from spmi.mch.formats.builtin_v1 import CHECKSUM_AT, VERSION_AT
from spmi.ops.summarize import SummarizeRequest, summarize
from spmi.ops.workspace import Workspace
from spmi.profiles import bench, stacks
from spmi.profiles.expectations import Expected
from spmi.profiles.foreign import read_leaves
from spmi.profiles.pgo_text import read_profile
from spmi.profiles.pprof_file import read_pprof
from spmi.report import code_diff
from spmi.sampling.log import read_logs
from spmi.sampling.traces import Trace
from spmi.support import records
from spmi.support.both import Both
from spmi.support.errors import SpmiError

STORED = ROOT / "tests" / "stored"
EXTREMES = [b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\x80" * 12, b"9" * 5000, b"[" * 5000]
ODD_VALUES = [None, 0, -1, 10**30, 10**400, 1e999, "", "../x", "\0", "\ud800", [], {}, True]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        # Headers decide the most, so half of the changes fall near the front.
        at = chance.randrange(min(len(data), chance.choice([300, len(data)])) + 1)
        extreme = chance.choice(EXTREMES)
        size, new = chance.choice(
            [
                (1, chance.randbytes(1)),
                (1, chance.choice([b"0", b"-", b"9"])),
                (len(extreme), extreme),
                (0, extreme),
                (chance.randint(1, 40), b""),
                (len(data), b""),
            ]
        )
        data[at : at + size] = new
    return data


def refusals(path, read):
    original, chance, refused = path.read_bytes(), random.Random(1), 0
    read()
    for _ in range(ROUNDS):
        path.write_bytes(mutated(original, chance))
        try:
            read()
        except SpmiError:
            refused += 1
    return refused


def refusals_of_json(path, read):
    """Most changed bytes only break the JSON, so this also changes one value at a time."""
    original, chance = path.read_text(), random.Random(1)
    refused = refusals(path, read)
    for _ in range(2 * ROUNDS):
        data = json.loads(original)
        container, key = chance.choice(list(places_in(data)))
        container[key] = chance.choice(ODD_VALUES)
        path.write_text(json.dumps(data))
        with contextlib.suppress(SpmiError):
            read()
    return refused


def places_in(container):
    has_items = isinstance(container, list) and all(isinstance(item, dict) for item in container)
    keys = range(min(2 if has_items else 12, len(container)))
    for key in container if isinstance(container, dict) else keys:
        yield container, key
        if isinstance(container[key], (dict, list)):
            yield from places_in(container[key])


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("shapes.jit", read_profile),
        ("go-cpu.pprof", read_pprof),
        ("spin.nettrace", read_leaves),
    ],
)
def test_profiles(shared_data, name, reader):
    data, path = (shared_data / "profiles" / name).read_bytes(), Path(name)
    path.write_bytes(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    assert refusals(path, lambda: reader(path))


EVENTS = [{"type": kind, "frame": 0, "at": at} for at, kind in enumerate("OCOC")]
SPEEDSCOPE = {
    "shared": {"frames": [{"name": "App!P.Main()"}]},
    "profiles": [
        {"type": "evented", "unit": "milliseconds", "events": EVENTS},
        {"type": "sampled", "unit": "seconds", "samples": [[0], [0, 0]], "weights": [1, 2]},
    ],
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress, lz4.frame.compress])
def test_folded_stacks(pack):
    Path("a").write_bytes(pack(b"App!P.Main() 10\nApp!P.Main();App!P.Hot() 30\n" * 9))
    assert refusals(Path("a"), lambda: read_leaves(Path("a")))


def test_speedscope():
    Path("a").write_text(json.dumps(SPEEDSCOPE))
    assert refusals_of_json(Path("a"), lambda: read_leaves(Path("a")))


def test_expectations(shared_data):
    stack = {"regular_expression": "main", "value": 5, "percent": 50, "error_margin": 9}
    stack["labels"] = [{"key": "thread", "values": ["1"]}]
    group = {"profile-type": "cpu", "stack-content": [stack], "value-matching-sum": 5}
    path, profile = Path("e.json"), shared_data / "profiles" / "go-cpu.pprof"
    path.write_text(json.dumps({"stacks": [group], "scale_by_duration": True}))
    assert refusals_of_json(path, lambda: list(Expected.read(path).check([profile])))


def test_a_baseline_of_timings():
    results = bench.Results(conditions={"runtime": "10"}, seconds={"a": [1.0, 1.2, 1.1]})
    Path("b.json").write_text(records.to_json(results, bench.FORMAT_VERSION))

    def read():
        text = Path("b.json").read_bytes()
        baseline = records.from_json(bench.Results, text, bench.FORMAT_VERSION, "b.json", "")
        bench.markdown(list(bench.compare(results, baseline, 1)), results, {})

    assert refusals_of_json(Path("b.json"), read)


def test_the_samples_in_a_manifest():
    path, original = Path("samples"), heat.packed((n, 4 * n, 4000) for n in range(1, 50))
    path.write_bytes(base64.b64decode(original))

    def read():
        assert heat.unpacked(base64.b64encode(path.read_bytes()).decode()) == heat.unpacked(
            original
        )

    assert refusals(path, read)


def test_listings_that_a_faulty_jit_prints():
    report = json.loads((STORED / "5" / "heat" / "diff_summary.json").read_text())
    texts = [each["base_listing"] for each in report["collections"][0]["methods"]]
    original, chance, explanations = max(texts, key=len), random.Random(1), set()
    change = Change(
        context=1, diff_context=1, name="", tier=None, base_bytes=1, diff_bytes=1, approximate=False
    )
    base = Compilation(1, "succeeded", listing=original, meaning=Meaning(True, fields_read=["f"]))
    for _ in range(3 * ROUNDS):
        diff = base._replace(listing=mutated(original.encode(), chance).decode(errors="replace"))
        list(x64.instruction_offsets(x64.diffable(diff.listing)))
        before, after = without_values(base, diff)
        list(code_diff.unified(attrs.evolve(change, base_listing=before, diff_listing=after)))
        explanations.update(explained(change, base, diff).why)
    assert len(explanations) > 3


@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.parametrize("suffix", ["", ".json", ".mct"])
def test_a_damaged_collection_never_gives_other_contexts(version, suffix):
    shutil.copytree(STORED / version / "collection", ".", dirs_exist_ok=True)
    (path,) = Path().glob("*.mch")
    original = path.read_bytes()

    def read():
        collection = CollectionFile.open(path)
        Census.take(collection.describe())
        assert b"".join(collection.read(collection.numbers)) == original

    refused = refusals(Path(f"{path}{suffix}"), read)
    assert refused or suffix == ".mct"  # an index that does not fit is ignored


def test_contexts_whose_checksums_hold():
    """Only such damage gets past the checksum to the readers of a header's fields."""
    (stored,) = STORED.glob("2/collection/*.mch")
    context, chance, read = next(CollectionFile.open(stored).read([1])), random.Random(1), 0
    for _ in range(10 * ROUNDS):
        changed = mutated(context, chance)[: len(context)].ljust(len(context), b"2")
        changed[CHECKSUM_AT:VERSION_AT] = zlib.crc32(changed[VERSION_AT:]).to_bytes(4, "little")
        Path("c.mc").write_bytes(changed)
        with contextlib.suppress(SpmiError):
            collection = CollectionFile.open(Path("c.mc"))
            Census.take(collection.describe())
            read += 1
    assert 0 < read < 10 * ROUNDS


@pytest.mark.parametrize("version", ["1", "2"])
def test_plans(version):
    path = Path(shutil.copy(STORED / version / "plan" / "plan.json", "."))
    assert refusals(path, lambda: read_plan(path))


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("asmdiffs", "2/report/diff_summary.json"),
        ("asmdiffs", "3/part?/diff_summary.json"),
        ("asmdiffs", "5/diff_summary.json"),
        ("asmdiffs", "5/heat/diff_summary.json"),
        ("tpdiff", "5/tpdiff_summary.json"),
        ("asmdiffs", "6/part?/diff_summary.json"),
        ("replay", "3/part?/replay_summary.json"),
    ],
)
def test_reports(kind, pattern):
    shutil.copytree(STORED, "stored")
    paths = sorted(Path("stored").glob(pattern))
    folder = Path("out") if kind == "asmdiffs" else None
    request = SummarizeRequest(kind=kind, summaries=paths, output_dir=folder)
    assert refusals_of_json(paths[0], lambda: summarize(Workspace(), request))


def test_the_pairs_in_a_partitions_report():
    """They are compressed, so a change to the file stops at their checksum."""
    shutil.copytree(STORED / "6", "stored")
    paths = sorted(Path("stored").glob("part?/diff_summary.json"))
    request = SummarizeRequest(kind="asmdiffs", summaries=paths, output_dir=Path("out"))
    report = json.loads(paths[0].read_text())
    blocks = report["collections"][0]["pairs"]["blocks"]
    Path("rows").write_text(json.dumps(parts.unpacked(blocks[0])))

    def read():
        blocks[0] = base64.b64encode(zlib.compress(Path("rows").read_bytes())).decode()
        paths[0].write_text(json.dumps(report))
        summarize(Workspace(), request)

    assert refusals_of_json(Path("rows"), read)


def test_a_damaged_pdb_costs_only_source_lines(sdk):
    shutil.copy(ROOT / "tests" / "programs" / "Marks.cs", ".")
    copy_references(sdk, Path())
    compile_program(sdk, Path.cwd(), "bin/Marks.dll", ["Marks.cs", "-debug:portable", "-embed"])
    collection = CollectionFile.open(collect("c.mch", "--", "dotnet", "bin/Marks.dll"))
    found = []

    def read():
        source = SideSource(collection)
        found.append(source.of_method("Marks:Second(int)"))
        list(
            source.of_listing(
                "       call     [Marks:Mix(int,int)]", [(IlPlace("Marks:First(int)", 9),)]
            )
        )
        with_place(
            CauseTotal(kind="edit", subject="Marks:Mix(int,int)", changes=1, bytes=0),
            Both(source, source),
        )

    assert refusals(Path("bin/Marks.pdb"), read) == 0
    assert found[0].line == 18
    assert None in found


def test_a_log_of_samples_that_the_program_has_overwritten(program):
    collect(
        "c.mch",
        "--heat",
        "--skip_cleanup",
        "-temp_dir",
        "work",
        "--",
        "dotnet",
        program("Paths", "DIFF"),
    )
    (path,) = Path("work").rglob("*.samples")
    path.write_bytes(path.read_bytes().rstrip(b"\0") + bytes(32))
    counts = []

    def read():
        for log in read_logs(path.parent):
            counts.append(stacks.of_log(log, Trace(), False).folded(1).total())

    assert refusals(path, read) == 0
    assert min(counts) < counts[0]


def test_the_native_reader_under_sanitizers(bundled):
    collection = bundled("run_pgo_optrepeat")
    (table,) = (each for each in load_tables() if each.guid == CollectionFile.open(collection).guid)
    Path("interface.h").write_text(interface_header(table, "linux-x64"))
    flags = ["-std=c++17", "-g1", "-Wall", "-Wextra", "-Werror", "-fno-strict-aliasing"]
    flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += [f"-I{folder}" for folder in (".", SOURCES, SOURCES / "common", SOURCES / "replay")]
    source = ROOT / "tests" / "faults" / "fuzz_reader.cpp"
    subprocess.run(["c++", *flags, source, "-o", "fuzz"], check=True)
    done = subprocess.run(["./fuzz", collection, str(50 * ROUNDS)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    accepted, refused = map(int, done.stdout.split())
    assert min(accepted, refused) > ROUNDS
