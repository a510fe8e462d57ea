"""What engines and stores leave in files is read when mutated, or refused with an SpmiError."""

import contextlib
import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
import zstandard
from stores import zipped
from support import GUID, ROOT, ROUNDS
from test_fuzz import STORED, mutated, refusals

from spmi.engines.builtin import recording
from spmi.engines.builtin.native.parts import SOURCES
from spmi.engines.core_root import results
from spmi.engines.core_root.superpmi import Superpmi
from spmi.engines.core_root.tool_folder import ToolFolder
from spmi.mch.collection import CollectionFile
from spmi.mch.formats import format_of
from spmi.mch.formats.upstream import thin
from spmi.mch.packets import BODY, frame_context, frame_packet, packets
from spmi.store import catalog
from spmi.store.address import open_store
from spmi.store.packing import PackingError, stated_size, unpack
from spmi.support.errors import DamagedError, SpmiError
from spmi.support.locations import Cache
from spmi.support.processes import Ending, ToolOutput


@pytest.mark.parametrize("victim", ["0-7.journal", "notes"])
def test_what_a_recording_leaves(victim):
    (stored,) = STORED.glob("2/collection/*.mch")
    context = min(CollectionFile.open(stored).read([1, 2, 3]), key=len)
    journal = struct.pack("<II", 1, 8 + len(context)) + context
    notes = b"jit\0/a/jit.so\0killed\x007 11\0foreign\0/b\0read\0/c\0updated\0/c\0"
    files, signals = {"0-7.journal": journal, "notes": notes, "intact": b""}, []
    Path("original").write_bytes(files[victim])

    def read():
        for name, content in {**files, victim: Path("original").read_bytes()}.items():
            Path(name).write_bytes(content)
        for each in recording.finish(Path.cwd(), Path("stderr"), lambda jit: GUID).unfinished:
            Path("saved").write_bytes(each.context)
            assert next(CollectionFile.open(Path("saved")).describe()).name
            signals.append(each.signal)

    assert refusals(Path("original"), read) == 0
    assert signals[0] == 11


def test_a_signal_with_too_many_digits_is_no_signal():
    (stored,) = STORED.glob("2/collection/*.mch")
    context = next(CollectionFile.open(stored).read([1]))
    Path("0-7.journal").write_bytes(struct.pack("<II", 1, 8 + len(context)) + context)
    Path("notes").write_text(f"killed\x007 {'9' * 5000}\0")
    (unfinished,) = recording.finish(Path.cwd(), Path("stderr"), str).unfinished
    assert unfinished.signal is None


def test_upstreams_contexts(upstream):
    path = Path("c.mc")
    path.write_bytes(b"".join(CollectionFile.open(upstream / "process1.mc").read([1, 2])))

    def read():
        collection = CollectionFile.open(path)
        list(collection.describe())
        for context in collection.read(collection.numbers):
            format_of(context).for_merging(context, 0, len(context))

    assert refusals(path, read)


def test_upstreams_packets_whose_framing_holds(upstream):
    """Only such damage gets past the framing to the readers of the options."""
    context, chance = (
        next(CollectionFile.open(upstream / "process1.mc").read([1])),
        random.Random(1),
    )
    for packet_id, packet in packets(context):
        for _ in range(ROUNDS if packet_id in (151, 152) else 1):
            changed = frame_context(frame_packet(packet_id, bytes(mutated(packet[BODY], chance))))
            assert format_of(changed).describe(changed, 1).number == 1
            assert thin(changed) == changed


TOOL_FILES = {
    ".csv": "Context,Method full name,Base result,Diff result,Has diff,Base ActualCodeBytes,"
    'Diff ActualCodeBytes\n1,"A:B(int,int)",Success,Success,True,5,6\n'
    '2,"A:C()",Miss,Miss,False,0,0\n',
    ".mch.stats": "METHOD_NUMBER,ASM_CODE_SIZE\n1,5\n2,0\n",
    ".failed.mcl": "2\r\n",
    ".diffs.mcl": "1\r\n",
    ".stdout": "MISSING: Method context 2 failed to replay: (missing map GetVars)\n"
    "ISSUE: <ASSERT> #1 a/b.cpp (3) - Assertion failed 'x' in 'A:B'\nLoaded 2  Jitted 2\n",
}


@pytest.mark.parametrize("victim", TOOL_FILES)
def test_what_superpmi_writes(upstream, victim):
    class Scripted(Superpmi):
        def _run(self, data, *_):
            files = {suffix: text.encode() for suffix, text in TOOL_FILES.items()}
            files[victim] = Path("original").read_bytes()
            for suffix, content in files.items():
                data.with_suffix(suffix).write_bytes(content)
            printed = files[".stdout"].decode(errors="replace")
            results.loaded(printed)
            return ToolOutput(Ending("exited", 0), printed, "")

    folder = ToolFolder(CollectionFile.open(upstream / "merged.mch"), Path.cwd(), keep=False)
    superpmi = Scripted(None, folder, None, has_details=victim == ".csv")
    Path("original").write_text(TOOL_FILES[victim])
    refused = refusals(Path("original"), lambda: superpmi.replay([1, 2], [None, None]))
    assert refused or victim == ".stdout"
    Path("original").write_text(TOOL_FILES[victim] + "1" * 200_000)  # too long for the csv module
    with contextlib.suppress(SpmiError):
        superpmi.replay([1, 2], [None, None])


@pytest.mark.parametrize("version", ["1", "2"])
def test_the_record_of_a_version(version):
    shutil.copytree(STORED / version / "store", "store")
    store = open_store(str(Path("store").absolute()), Cache(Path("cache")), writing=False)
    (path,) = Path("store").rglob("000001.json")
    assert refusals(path, lambda: catalog.histories(store, GUID)[0].version(1))


@pytest.mark.parametrize("packing", ["zst", "zip"])
def test_packed_data(packing):
    (stored,) = STORED.glob("2/store/**/*.mch.json.zst")
    content = zstandard.ZstdDecompressor().decompressobj().decompress(stored.read_bytes())
    path = Path("packed")
    path.write_bytes(stored.read_bytes() if packing == "zst" else zipped("c", content))

    def read():
        try:
            size = len(content) if packing == "zst" else stated_size(path, packing, "c")
            assert len(b"".join(unpack(path, packing, "c", size))) == size
        except PackingError as error:
            raise DamagedError(str(error), "") from None

    assert refusals(path, read)


def test_the_reader_of_metadata_under_sanitizers(workload):
    flags = ["-std=c++17", "-g1", "-Wall", "-Wextra", "-Werror", "-fno-strict-aliasing"]
    flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += [f"-I{SOURCES}", f"-I{SOURCES / 'common'}"]
    source = ROOT / "tests" / "faults" / "fuzz_metadata.cpp"
    subprocess.run(["c++", *flags, source, "-o", "fuzz"], check=True)
    done = subprocess.run(["./fuzz", workload, str(20 * ROUNDS)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert min(map(int, done.stdout.split())) > ROUNDS
