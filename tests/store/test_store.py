"""One suite for both back ends: a folder, and Azure Blob Storage in Azurite."""

import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zstandard
from stores import (
    BOTH_KINDS,
    OLD,
    OLD_GUID,
    Bench,
    bench_of,
    part_of,
    stored_copy,
    unzipped,
    zipped,
)
from support import AWKWARD, GUID, command, files_in, payload_file, spmi, spmi_json

from spmi.store import catalog, downloads, housekeeping, retention, without_store
from spmi.store.choosing import matching
from spmi.store.publish import Candidate, Gates, publish
from spmi.support.errors import InputError
from spmi.support.platforms import Target


@pytest.fixture(params=BOTH_KINDS)
def bench(request, tmp_path, monkeypatch):
    return bench_of(request, tmp_path, monkeypatch)


@pytest.fixture
def folder(tmp_path):
    return Bench(tmp_path / "store")


def test_collect_publish_download_replay(bench, workload, runtime):
    words = [
        "-dotnet",
        runtime.root,
        "-output_mch_path",
        f"{AWKWARD}.mch",
        "--",
        "dotnet",
        workload,
        "twins",
    ]
    collected = bench.run("collect", "-collection_type", "run", *words)
    assert [entry["version"] for entry in collected["uploaded"]] == [1]
    (listed,) = bench.run("list-collections")["collections"]
    assert (listed["name"], listed["contexts"]) == (AWKWARD, collected["contexts"])
    (path,) = bench.run("download")["files"]
    for suffix in ("", ".mct", ".json"):
        assert Path(path + suffix).read_bytes() == Path(collected["mch"] + suffix).read_bytes()
    shutil.rmtree("cache")
    assert bench.run("replay", "-dotnet", runtime.root)["identical"] == collected["contexts"]
    assert bench.run("asmdiffs", "-dotnet", runtime.root)["compared"] == collected["contexts"]
    assert all(name.startswith("spmi/") for name in bench.blobs())


def test_each_version_can_be_fetched(bench, small):
    contents = []
    for size in (100, 110, 120):
        contents.append(part_of(small, slice(size), "a.mch").read_bytes())
        bench.upload("a.mch")
        assert bench.downloaded() == contents[-1:]  # the cache notices each new version
    assert bench.downloaded("-filter", "a@1") == contents[:1]


def test_pruning_keeps_the_newest_and_the_pinned(bench, small):
    for size in (100, 110, 120):
        bench.upload(part_of(small, slice(size), "a.mch"))
    bench.run("pin", "a@1")
    assert bench.run("prune", "-keep", 1, "--dry_run")["removed"] == ["a@2"]
    assert len(bench.blobs(".mch.zst")) == 3
    bench.run("prune", "-keep", 1)
    listed = bench.run("list-collections", "--versions")["collections"]
    assert [(row["version"], row["pinned"]) for row in listed] == [(1, True), (3, False)]
    assert len(bench.blobs(".mch.zst")) == 2
    assert "Its versions: 1, 3" in bench.run("download", "-f", "a@2", code=1)["hint"]


def test_the_same_bytes_move_nothing(bench, upstream):
    bench.upload(upstream / "merged.mch", *OLD)
    before = bench.blobs()
    again = bench.upload(upstream / "merged.mch", *OLD)
    assert (again["uploaded"], len(again["unchanged"])) == ([], 1)
    assert bench.blobs() == before


def test_gates_keep_the_old_bytes(bench, small):
    good = part_of(small, slice(200), "a.mch").read_bytes()
    bench.upload("a.mch")
    before = bench.blobs()
    shrunk = part_of(small, slice(20), "a.mch").read_bytes()
    flipped = good[:5000] + bytes([good[5000] ^ 1]) + good[5001:]
    for content, message in [
        (b"", "empty"),
        (good[:-5], "cut short"),
        (flipped, "damaged"),
        (shrunk, "under half"),
    ]:
        Path("a.mch").write_bytes(content)
        assert message in bench.upload("a.mch", code=1)["error"]
    assert (bench.blobs(), bench.downloaded()) == (before, [good])
    bench.upload("a.mch", "--allow_shrink")
    assert bench.downloaded() == [shrunk]


def test_the_gate_for_partial_collections(folder, workload, tmp_path):
    file = payload_file(tmp_path / "p.toml", good=["dotnet", workload, "plain"], bad=["false"])
    for name, flags in (
        ("unlimited", ["--allow_partial"]),
        ("within", ["-max_failed_percent", 50]),
    ):
        spmi(
            "collect",
            "-collection_type",
            "run",
            "-payload",
            file,
            "-output_mch_path",
            f"{name}.mch",
            *flags,
        )
    assert (
        "50% of its payloads are missing (bad)" in folder.upload("unlimited.mch", code=1)["error"]
    )
    folder.upload("unlimited.mch", "--allow_partial")
    folder.upload("within.mch")
    assert [row["partial"] for row in folder.run("list-collections")["collections"]] == [True, True]


def test_upstreams_script_finds_its_layout(bench, upstream):
    bench.upload(upstream / "merged.mch", *OLD)
    for name in ("merged.mch", "merged.mch.mct"):
        assert unzipped(bench.get(bench.upstream_path(f"{name}.zip"))) == {
            name: (upstream / name).read_bytes()
        }
    assert [row["contexts"] for row in bench.run("list-collections", *OLD)["collections"]] == [21]


def test_upstreams_contexts_need_their_jit_ee_version_named(bench, upstream):
    assert "-jit_ee_version" in bench.upload(upstream / "merged.mch", code=2)["hint"]


def test_what_upstreams_script_wrote_can_be_read(bench, upstream):
    content = (upstream / "merged.mch").read_bytes()
    bench.put(bench.upstream_path("a.mch.zip", "Linux"), zipped("a.mch", content))
    bench.put(bench.upstream_path("a.mch.mct.zip", "Linux"), zipped("a.mch.mct", b"stale"))
    (listed,) = bench.run("list-collections", *OLD)["collections"]
    assert (listed["name"], listed["contexts"], listed["version"]) == ("a", None, None)
    assert bench.downloaded(*OLD) == [content]


def test_what_upstreams_script_wrote_is_guarded_against_shrinking(bench, upstream):
    content = (upstream / "merged.mch").read_bytes()
    bench.put(bench.upstream_path("a.mch.zip", "Linux"), zipped("a.mch", content))
    part_of(upstream / "merged.mch", slice(2), "a.mch")
    assert "stored bytes" in bench.upload("a.mch", *OLD, code=1)["error"]


def test_a_later_upload_by_upstreams_script_is_noticed(folder, upstream):
    folder.upload(upstream / "merged.mch", *OLD)
    newer = (upstream / "process1.thin.mch").read_bytes() * 2
    folder.store.delete(folder.upstream_path("merged.mch.mct.zip"))
    folder.put(folder.upstream_path("merged.mch.zip"), zipped("merged.mch", newer))
    assert folder.downloaded(*OLD) == [newer]


def test_a_private_store(upstream, tmp_path):
    arguments = ["-private_store", "private", *OLD, "-spmi_location", "cache"]
    assert (
        "not a folder"
        in spmi("upload-private", "-mch_files", upstream / "merged.mch", *arguments, code=1).stderr
    )
    Path("private").mkdir()
    spmi("upload-private", "-mch_files", upstream / "merged.mch", *arguments)
    assert Path("private", OLD_GUID, "linux/x64/merged.mch.zip").is_file()
    environment = {"SUPERPMI_PRIVATE_STORE": "private"}
    assert len(spmi_json("download", *arguments[2:], env=environment)["files"]) == 1


@pytest.mark.parametrize("flag", [["-target_os", "windows"], ["-mch_arch", "arm64"]])
def test_an_upload_for_another_platform_is_refused(small, flag):
    upload = ["upload", "-mch_files", small, "-store", "store"]
    assert "is for linux-x64, not for" in spmi(*upload, *flag, code=2).stderr
    spmi(*upload, "-target_os", "linux", "-mch_arch", "x64")


def test_the_default_store_is_in_the_cache(small):
    spmi("upload", "-mch_files", small, "-spmi_location", "cache")
    spmi("cache", "--prune", "--all", "-spmi_location", "cache")
    assert len(spmi_json("download", "-spmi_location", "cache")["files"]) == 1


def test_a_flipped_byte_in_the_cache_is_caught(bench, small):
    bench.upload(small)
    path = Path(bench.run("download")["files"][0])
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    assert "damaged in the cache" in spmi("download", *bench.flags).stderr
    assert path.read_bytes() == small.read_bytes()


def test_a_flipped_byte_in_the_store_is_caught(bench, small):
    bench.upload(small)
    bench.run("download")
    (name,) = bench.blobs(".mch.zst")
    packed = bytearray(bench.get(name))
    packed[len(packed) // 2] ^= 1
    bench.put(name, bytes(packed))
    assert "is damaged in" in bench.run("download", "--force_download", code=1)["error"]
    bench.upload(small, "--force")
    assert bench.downloaded("--force_download") == [small.read_bytes()]


def test_only_what_the_store_lists_is_replayed(folder, small, runtime):
    for name in ("a", "b"):
        folder.upload(part_of(small, slice(10), f"{name}.mch"))
    path = Path(folder.run("download", "-filter", "a")["files"][0])
    shutil.copy(small, path.with_name("stray.mch"))
    assert folder.run("replay", "-dotnet", runtime.root)["contexts"] == 20


def test_an_unknown_guid_lists_those_that_exist(bench, small):
    bench.upload(small)
    assert GUID in bench.run("download", *OLD, code=1)["hint"]
    assert not Path("cache/mch").exists()


def test_listing_all_shows_other_guids(bench, small):
    bench.upload(small)
    listed = bench.run("list-collections", "--all", *OLD)["collections"]
    assert [row["jit_ee_version"] for row in listed] == [GUID]


def test_two_publishers_at_once_do_not_mix(bench, upstream, tmp_path):
    paths = [part_of(upstream / "merged.mch", slice(n, n + 15), f"{n}/a.mch") for n in range(4)]
    together = threading.Barrier(len(paths))
    shelf = Target(OLD_GUID, "linux", "x64")

    def run(path):
        candidate = Candidate.check(path, Gates())
        together.wait()
        return publish(bench.store, shelf, candidate, Gates(), path.parent)[0]

    with ThreadPoolExecutor(len(paths)) as pool:
        published = list(pool.map(run, paths))
    assert sorted(version.version for version in published) == [1, 2, 3, 4]
    for path, version in zip(paths, published, strict=True):
        assert downloads.fetch(version, bench.cache).read_bytes() == path.read_bytes()
    latest = max(published, key=lambda version: version.version)
    for suffix in (".mch", ".mch.mct"):
        assert bench.get(bench.upstream_path(f"a{suffix}.zip")) == bench.get(
            latest.blobs[suffix].name
        )


def test_processes_share_a_cache(folder, small):
    folder.upload(small)
    arguments = command("download", *folder.flags)
    processes = [
        subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        for _ in range(4)
    ]
    outputs = [process.communicate() for process in processes]
    assert len({stdout for stdout, _ in outputs}) == 1
    assert sum(b"Downloading" in stderr for _, stderr in outputs) == 1


def edit_record(bench, change):
    (name,) = bench.blobs("000001.json")
    record = json.loads(bench.get(name))
    change(record)
    bench.put(name, json.dumps(record).encode())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["files"][".mch"].update(size=1000), "past its stated size"),
        (lambda record: record["files"][".mch"].update(size=10**18), "is free"),
        (lambda record: record["files"][".mch"].update(blob="../../x"), "data is missing"),
        (lambda record: record["files"].update({"/../x": record["files"][".mch"]}), "wrong files"),
        (lambda record: record.update(contexts="many"), "`contexts`"),
        (lambda record: record.update(format_version=2), "format version 2"),
    ],
)
def test_a_wrong_record_does_no_harm(folder, small, change, message):
    folder.upload(small)
    edit_record(folder, change)
    assert message in folder.run("download", code=1)["error"]
    assert [name for name in files_in(Path("cache")) if not name.endswith(".lock")] == []


def test_names_in_archives_and_stores_cannot_leave_the_cache(bench, upstream):
    content = (upstream / "merged.mch").read_bytes()
    bench.put(bench.upstream_path("a.mch.zip"), zipped("../../../../../escaped.mch", content))
    bench.put(bench.upstream_path("...mch.zip"), zipped("b.mch", content))
    (path,) = bench.run("download", *OLD)["files"]
    assert Path(path).is_relative_to(bench.cache.root)
    assert not any("escaped" in name for name in files_in(Path()))


def test_builtin_collections_are_zstd_and_smaller_than_deflate(folder, small):
    folder.upload(small)
    packed = folder.get(next(iter(folder.blobs(".mch.zst"))))
    assert zstandard.ZstdDecompressor().decompressobj().decompress(packed) == small.read_bytes()
    assert len(packed) < len(zipped("a", small.read_bytes()))


def test_a_damaged_record_does_not_block_pruning(folder, small):
    for size in (100, 110, 120):
        folder.upload(part_of(small, slice(size), "a.mch"))
    (first,) = folder.blobs("000001.json")
    folder.put(first, b"{")
    assert len(folder.run("list-collections", "--versions")["collections"]) == 2
    folder.run("prune", "-keep", 1)
    assert [Path(name).name for name in folder.blobs(".json")] == ["000003.json"]
    assert folder.downloaded() == [Path("a.mch").read_bytes()]


def test_prune_removes_what_a_failed_upload_left_only_when_it_is_old(folder, small, monkeypatch):
    folder.upload(small)
    (history,) = catalog.histories(folder.store, GUID)
    folder.put(f"{history.folder}data/0123456789abcdef.mch.zst", b"12345")
    (history,) = catalog.histories(folder.store, GUID)
    assert retention.prune(history, 1, dry_run=False) == ([], 0)
    monkeypatch.setattr(retention, "_UPLOAD_SECONDS", -10)
    assert retention.prune(history, 1, dry_run=False) == ([], 5)
    assert folder.downloaded() == [small.read_bytes()]


def upload_three(bench):
    """Returns the history of their name."""
    for size in (3, 4, 5):
        bench.upload(part_of(stored_copy("whole.mch"), slice(size), "a.mch"))
    (history,) = catalog.histories(bench.store, GUID)
    return history


@pytest.mark.parametrize("number", [1, 3], ids=["pinned", "newest"])
@pytest.mark.parametrize("damage", [(b"{", b"["), (b".mch.zst", b".mch.zsT")], ids=["json", "blob"])
def test_pruning_keeps_the_data_of_a_damaged_record_that_stays(folder, monkeypatch, number, damage):
    history = upload_three(folder)
    retention.pin(history, 1, pinned=True)
    data = {blob.name for blob in history.version(number).blobs.values()}
    record = history.folder + catalog.record_path(number)
    folder.put(record, folder.get(record).replace(*damage))
    monkeypatch.setattr(retention, "_UPLOAD_SECONDS", -10)
    retention.prune(history, 1, dry_run=False)
    assert {record, *data} <= set(folder.blobs())


def test_the_cache_knows_every_store_and_version_that_had_the_same_bytes(folder, tmp_path):
    other = Bench(tmp_path / "other")

    def publish_and_use(bench, size):
        bench.upload(part_of(stored_copy("whole.mch"), slice(size), "a.mch"), "--force")
        return [Path(file) for file in bench.run("download")["files"]]

    def offline(bench, *filters):
        target, stores = Target(GUID, "linux", "x64"), [bench.store.location]
        return without_store.cached(bench.cache, stores, target, "builtin", {}, filters)

    first, second = publish_and_use(folder, 3), publish_and_use(folder, 4)
    os.utime(first[0].parent, (1, 1))
    os.utime(second[0].parent, (2, 2))
    assert publish_and_use(other, 3) == first
    assert not any(item.superseded for item in housekeeping.inventory(folder.cache))
    assert [offline(other), offline(folder)] == [first, second]
    assert publish_and_use(folder, 3) == first
    assert offline(other) == offline(folder, "a@1") == offline(folder, "a@3") == first


def test_cache_shows_and_prunes(folder, small):
    for size in (100, 110):
        folder.upload(part_of(small, slice(size), "a.mch"))
        folder.run("download")
    assert len(folder.run("list-collections", "--local")["collections"]) == 2
    removed = spmi_json("cache", "--prune", "-spmi_location", "cache")["removed"]
    assert [item["name"] for item in removed] == ["a@1"]
    assert [item["name"] for item in spmi_json("cache", "-spmi_location", "cache")["items"]] == [
        "a@2"
    ]


NAMES = [
    "benchmarks.run_pgo.linux.x64.checked",
    "benchmarks.run_pgo_optrepeat.linux.x64.checked",
    "libraries.pmi.linux.x64.checked",
    "libraries_tests.run.linux.x64.Release",
]


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("run_pgo", [0]),
        ("RUN", [3]),
        ("benchmarks.run_pgo", [0]),
        ("benchmarks", [0, 1]),
        ("libraries", [2]),
        ("libraries.pmi.linux.x64.checked.mch", [2]),
        ("lib*", [2, 3]),
        ("optrepeat", [1]),
        ("release", [3]),
    ],
)
def test_filters(text, chosen):
    assert matching(NAMES, text, is_exact=True) == [NAMES[index] for index in chosen]


@pytest.mark.parametrize(
    ("text", "chosen"), [("libraries", [2, 3]), ("run_pgo", [0, 1]), (".run_pgo.", [0])]
)
def test_a_filter_selects_what_upstreams_does(text, chosen):
    assert matching(NAMES, text) == [NAMES[index] for index in chosen]


def test_a_filter_that_matches_nothing_suggests():
    with pytest.raises(InputError, match="Did you mean benchmarks"):
        matching(NAMES, "benchmrks")
