"""Merges, uploads, prunes and downloads that get in each other's way."""

import json
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import busy_users
import pytest
from stores import BOTH_KINDS, Bench, bench_of, part_of, stored_copy
from support import GUID, LONG, command, files_in, manifest, spmi_json, wait_until

from spmi.mch import writer
from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import read_manifest
from spmi.ops.download import DownloadRequest, download
from spmi.ops.merge import MergeRequest, merge
from spmi.ops.workspace import Workspace
from spmi.store import catalog, housekeeping, retention
from spmi.store.publish import Candidate, Gates, publish
from spmi.support.errors import ChangedError, InputError
from spmi.support.files import sha256_of
from spmi.support.locations import CACHE, Cache
from spmi.support.locks import locked
from spmi.support.receipts import Receipts

ANY_SIZE = Gates(allow_shrink=True)


@pytest.fixture(params=BOTH_KINDS)
def bench(request, tmp_path, monkeypatch):
    return bench_of(request, tmp_path, monkeypatch)


def variant(contexts):
    """A collection called x, with so many contexts."""
    return part_of(stored_copy("source.mch"), slice(contexts), f"{contexts}/x.mch")


def send(store, path):
    candidate = Candidate.check(path, ANY_SIZE)
    target = candidate.collection.flavor.target
    return publish(store, target, candidate, ANY_SIZE, path.parent)[0]


def history(bench):
    (found,) = catalog.histories(bench.store, GUID)
    return found


def downloaded(bench):
    workspace = Workspace(cache=bench.cache, store=bench.address)
    (path,) = download(workspace, DownloadRequest(), GUID).files
    return path.read_bytes()


def publish_and_prune(bench, *sizes):
    for size in sizes:
        send(bench.store, variant(size))
    retention.prune(history(bench), 1, dry_run=False)


def interrupt(monkeypatch, owner, method, rival, when=lambda *_: True):
    """`rival` runs just before the first such call, as if the caller had been paused there.

    Returns a list that gets the arguments of that call.
    """
    original, calls = getattr(owner, method), []

    def paused(*arguments):
        if when(*arguments):
            monkeypatch.setattr(owner, method, original)
            calls.append(arguments)
            rival()
        return original(*arguments)

    monkeypatch.setattr(owner, method, paused)
    return calls


def merged(source, output, overwrite=False):
    request = MergeRequest(pattern=[str(source)], output=Path(output), overwrite=overwrite)
    return merge(Workspace(cache=Cache(Path("cache").absolute())), request)


@pytest.mark.parametrize("paused_at", ["write", "create"])
def test_a_late_upload_never_takes_a_pruned_number(bench, monkeypatch, paused_at):
    send(bench.store, variant(1))
    interrupt(monkeypatch, bench.store, paused_at, lambda: publish_and_prune(bench, 2, 3))
    assert send(bench.store, variant(4)).version == 4
    assert history(bench).recorded == {3, 4}
    assert downloaded(bench) == variant(4).read_bytes()


def test_readers_ignore_a_record_under_a_pruned_number(bench):
    send(bench.store, variant(1))
    (name,) = bench.blobs("000001.json")
    record = bench.get(name)
    publish_and_prune(bench, 2)
    bench.put(name, record)  # a late upload was killed before it noticed
    assert history(bench).versions == [2]
    publish_and_prune(bench)
    assert history(bench).recorded == {2}


def test_an_upload_whose_data_was_pruned_sends_it_again(bench, monkeypatch):
    send(bench.store, variant(1))
    monkeypatch.setattr(retention, "_UPLOAD_SECONDS", -60)
    interrupted = interrupt(
        monkeypatch,
        bench.store,
        "write",
        lambda: publish_and_prune(bench),
        when=lambda name, _: ".mct" in name,
    )
    send(bench.store, variant(2))
    assert interrupted
    assert downloaded(bench) == variant(2).read_bytes()


@pytest.mark.parametrize("reading", ["versions/", "data/"])
def test_a_download_whose_version_is_pruned_takes_the_next(bench, monkeypatch, reading):
    send(bench.store, variant(1))
    interrupt(
        monkeypatch,
        type(bench.store),
        "read",
        lambda: publish_and_prune(bench, 2),
        when=lambda _, blob, *__: reading in blob.name,
    )
    assert downloaded(bench) == variant(2).read_bytes()


def test_a_pin_and_a_prune_heed_each_other(bench):
    for size in (1, 2, 3):
        send(bench.store, variant(size))
    listed = history(bench)
    retention.pin(listed, 1, pinned=True)
    assert retention.prune(listed, 1, dry_run=False)[0] == [2]
    with pytest.raises(InputError, match="x@2 has just been pruned"):
        retention.pin(listed, 2, pinned=True)


def test_of_two_merges_to_one_new_file_one_wins(monkeypatch):
    sources = [variant(2), variant(3)]
    together = threading.Barrier(2, timeout=60)
    commit = writer.CollectionWriter.commit

    def commit_together(*arguments, **settings):
        together.wait()
        commit(*arguments, **settings)

    monkeypatch.setattr(writer.CollectionWriter, "commit", commit_together)
    for number in range(25):
        output = Path(f"out{number}", "all.mch")
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(merged, source, output) for source in sources]
        (winner,) = (run.result() for run in runs if not run.exception())
        (error,) = filter(None, (run.exception() for run in runs))
        assert "already exists" in str(error)
        assert manifest(output)["sha256"] == sha256_of(output) == winner.finished.manifest.sha256
        assert files_in(output.parent) == ["all.mch", "all.mch.json", "all.mch.mct"]


def test_a_reader_waits_for_the_manifest_of_a_file_that_is_being_replaced(monkeypatch, caplog):
    merged(variant(2), "all.mch")
    caplog.set_level("INFO", "spmi")
    readers = []
    with ThreadPoolExecutor(1) as pool:

        def read():
            readers.append(pool.submit(read_manifest, Path("all.mch")))
            wait_until(lambda: readers[0].done() or "Waiting" in caplog.text)

        interrupt(monkeypatch, writer.StagedFile, "commit", read)
        merged(variant(3), "all.mch", overwrite=True)
    assert readers[0].result().contexts == 3


def test_a_file_that_is_replaced_during_its_upload_is_not_published(monkeypatch):
    bench = Bench("store")
    merged(variant(2), "x.mch")
    interrupt(
        monkeypatch,
        bench.store,
        "write",
        lambda: merged(variant(3), "x.mch", overwrite=True),
        when=lambda name, _: ".mct" in name,
    )
    with pytest.raises(ChangedError, match=r"x\.mch changed"):
        send(bench.store, Path("x.mch"))
    assert history(bench).versions == []


def old_entry(name):
    """As a run that has ended left it."""
    path = Path("cache", name)
    path.mkdir(parents=True)
    Receipts(Path("cache")).note(path, CACHE)
    return path


def test_what_is_already_gone_is_no_error_for_a_prune():
    cache = Cache(Path("cache").absolute())
    for number in range(300):
        old_entry(f"logs/{number}")
    first, *_ = housekeeping.inventory(cache)
    arguments = command("cache", "--prune", "--all", "--json", "-spmi_location", "cache")
    prunes = [subprocess.Popen(arguments, stdout=subprocess.PIPE) for _ in range(2)]
    results = [json.loads(prune.communicate()[0]) for prune in prunes]
    assert [prune.returncode for prune in prunes] == [0, 0]
    assert sum(len(result["removed"]) for result in results) == 300
    assert not housekeeping.remove(cache, first)


HOLDER = """
import pathlib, sys
from spmi.ops.download import DownloadRequest, download
from spmi.ops.workspace import Workspace
from spmi.support.locations import Cache
from spmi.support.outputs import Outputs
cache = Cache(pathlib.Path("cache").absolute())
logs = Outputs(cache.new_folder("logs", "running"), "collect")
logs.reserve(logs.folder / "log").touch()
print(*download(Workspace(cache=cache, store="store"), DownloadRequest(), sys.argv[1]).files)
sys.stdin.read()
"""


def test_a_prune_leaves_what_is_in_use_until_its_user_is_gone():
    def pruned():
        removed = spmi_json("cache", "--prune", "--all", "-spmi_location", "cache")["removed"]
        return sorted(item["kind"] for item in removed)

    send(Bench("store").store, variant(2))
    recordings = old_entry("work/recordings-1")
    old_entry("reports/old")
    arguments = [sys.executable, "-u", "-c", HOLDER, GUID]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with locked(recordings), subprocess.Popen(arguments, text=True, **pipes) as holder:
        path = Path(holder.stdout.readline().strip())
        assert pruned() == ["reports"]
        assert len(CollectionFile.open(path)) == 2
        holder.kill()
    assert pruned() == ["collection", "logs", "work"]


def test_eight_users_never_see_a_damaged_or_missing_file(bench, small, runtime):
    for number in range(8):
        part_of(small, slice(5 * number, 5 * number + 5), f"parts/{number}.mch")
    for name in "ab":
        merged(part_of(small, slice(15), "first.mch"), f"out/{name}.mch")
        send(bench.store, Path(f"out/{name}.mch"))
    users = busy_users.work_together(30 if LONG else 2, bench.address, runtime.root)
    print(sum((user.counts for user in users), Counter()))
    assert [fault for user in users for fault in user.faults] == []
    for key in ("published", "created"):
        claimed = Counter(name for user in users for name in getattr(user, key))
        print(len(claimed), key)
        assert max(claimed.values()) == 1, key
    for path in [*Path("out").glob("*.mch"), *Path("new").glob("*.mch")]:
        assert manifest(path)["sha256"] == sha256_of(path)
        assert CollectionFile.open(path).is_indexed
