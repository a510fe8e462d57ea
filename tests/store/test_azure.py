"""What only Azure has: requests that fail, pages, and credentials."""

import base64
import datetime
import itertools
import os
import signal
import subprocess
import threading
import time
import uuid
from pathlib import Path

import pytest
from azure.storage.blob import generate_container_sas
from azurite import ACCOUNT, KEY
from stores import OLD, OLD_GUID, Bench, part_of, unzipped, zipped
from support import GUID, command, files_in, in_long_run, spmi, spmi_json, stride

from spmi.store import catalog, downloads, interface
from spmi.store.publish import Candidate, Gates, publish
from spmi.support.errors import SpmiError
from spmi.support.platforms import Target

SHELF = Target(OLD_GUID, "linux", "x64")


@pytest.fixture
def bench(proxy, monkeypatch):
    """A store behind the proxy, where a failed request is not sent again."""
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", proxy.account.connection_string)
    monkeypatch.setenv("SPMI_STORE_RETRIES", "0")
    return Bench(f"az://c{uuid.uuid4().hex}")


def sas_url(account, name, permission):
    expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
    token = generate_container_sas(ACCOUNT, name, KEY, permission=permission, expiry=expiry)
    return f"{account.url}/{name}?{token}", token.partition("sig=")[2].split("&")[0]


def current(bench, name):
    return catalog.history_of(bench.store, SHELF, "core_root", name).current()


# A lost request and a lost answer take turns. A long run also gives each request the other.
@pytest.mark.parametrize("first", [0, in_long_run(1)])
def test_failing_each_request_of_an_upload(bench, proxy, upstream, first):
    def send(path):
        publish(bench.store, SHELF, Candidate.check(path, Gates()), Gates(), path.parent)

    for number in itertools.count(0, stride(3)):
        moment = ("before", "after")[(first + number) % 2]
        name = f"c{number}"
        old, new = (part_of(upstream / "merged.mch", slice(n), f"{n}/{name}.mch") for n in (15, 20))
        send(old)
        requests = itertools.count()
        # A lease whose answer or release is lost only makes the rerun wait until it runs out.
        setattr(
            proxy, moment, lambda r, seen=requests, n=number: "lease" in r.path or next(seen) != n
        )
        try:
            send(new)
        except SpmiError:
            pass
        else:
            if next(requests) <= number:
                break
        setattr(proxy, moment, lambda _: True)
        assert downloads.fetch(current(bench, name), bench.cache).read_bytes() in (
            old.read_bytes(),
            new.read_bytes(),
        )
        send(new)
        assert current(bench, name).version == 2
        mirrored = unzipped(bench.get(bench.upstream_path(f"{name}.mch.zip")))
        assert mirrored == {f"{name}.mch": new.read_bytes()}
        assert bench.upstream_path(f"{name}.mch.mct.zip") in bench.blobs()
    assert number > 15


def test_failing_each_request_of_a_download(bench, proxy, upstream, monkeypatch):
    monkeypatch.setattr(interface, "CHUNK_BYTES", 2000)
    bench.upload(upstream / "merged.mch", *OLD)
    for number in itertools.count(0, stride(3)):
        requests = itertools.count()
        proxy.before = lambda _, seen=requests, n=number: next(seen) != n
        try:
            downloads.fetch(current(bench, "merged"), bench.cache, force=True)
            break
        except SpmiError:
            proxy.before = lambda _: True
        path = downloads.fetch(current(bench, "merged"), bench.cache, force=True)
        assert path.read_bytes() == (upstream / "merged.mch").read_bytes()
    assert number > 8


def test_a_failed_request_is_sent_again(bench, proxy, small):
    requests = itertools.count()
    proxy.after = lambda request: "versions" not in request.path or next(requests) != 0
    assert len(bench.upload(small, env={"SPMI_STORE_RETRIES": 2})["uploaded"]) == 1
    assert next(requests) > 1
    assert [
        row["version"] for row in bench.run("list-collections", "--versions")["collections"]
    ] == [1]


def killed_at(proxy, wanted, arguments):
    with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as process:

        def watch(request):
            if wanted(request):
                process.send_signal(signal.SIGKILL)
                return False
            return True

        proxy.before = watch
    proxy.before = lambda _: True
    assert process.returncode == -signal.SIGKILL


def test_a_killed_upload_leaves_the_old_version(bench, proxy, small):
    old = part_of(small, slice(50), "old/a.mch")
    bench.upload(old)
    Path("a.mch").symlink_to(small)
    killed_at(
        proxy, lambda r: "comp=blocklist" in r.path, ["upload", "-mch_files", "a.mch", *bench.flags]
    )
    assert bench.downloaded() == [old.read_bytes()]
    bench.upload("a.mch")
    assert bench.downloaded() == [Path("a.mch").read_bytes()]


def test_a_killed_download_goes_on_where_it_stopped(bench, proxy, bundled):
    Path("a.mch").symlink_to(bundled("run_pgo_optrepeat"))
    bench.upload("a.mch")

    def second_chunk(request):
        if not request.headers.get("x-ms-range", "").startswith(f"bytes={interface.CHUNK_BYTES}-"):
            return False
        while not any(
            part.stat().st_size >= interface.CHUNK_BYTES for part in Path("cache").rglob("*.part")
        ):
            time.sleep(0.01)
        return True

    killed_at(proxy, second_chunk, ["download", *bench.flags])
    ranges = []
    proxy.before = lambda r: (
        ranges.append(r.headers["x-ms-range"]) if ".mch.zst" in r.path else True
    )
    assert bench.downloaded() == [Path("a.mch").read_bytes()]
    assert ranges
    assert not any(text.startswith("bytes=0-") for text in ranges)
    assert not any(name.endswith((".part", ".tmp")) for name in files_in(Path("cache")))


def test_a_download_uses_several_connections(bench, proxy, upstream, monkeypatch):
    monkeypatch.setattr(interface, "CHUNK_BYTES", 1000)
    bench.put("blob", bytes(8000))
    blob = bench.blobs()["blob"]
    together = threading.Barrier(8, timeout=30)  # no read is answered until eight are under way
    proxy.before = lambda _: together.wait() >= 0
    assert b"".join(bench.store.stream(blob)) == bytes(8000)


def test_anonymous_reading_past_one_page(azurite, proxy, upstream):
    content = (upstream / "merged.mch").read_bytes()
    with azurite.container() as container:
        container.create_container(public_access="container")
        for number in range(7):
            name = f"n{number}.mch"
            container.upload_blob(
                f"collections/{OLD_GUID}/linux/x64/{name}.zip", zipped(name, content)
            )
    pages = []

    def shorten_pages(request):
        if "comp=list" in request.path:
            request.path += "&maxresults=2"
            pages.append(request.path)

    proxy.before = shorten_pages
    flags = [
        "-store",
        f"{proxy.account.url}/{container.container_name}",
        *OLD,
        "-spmi_location",
        "cache",
    ]
    assert len(spmi_json("download", *flags)["files"]) == 7
    assert sum("marker=" in page for page in pages) == 3


def test_a_container_that_spmi_makes_is_private(bench, azurite, small):
    bench.upload(small)
    name = bench.address.removeprefix("az://")
    with azurite.container(name) as container:
        assert container.get_container_properties().public_access is None
    refused = spmi("download", "-store", f"{azurite.url}/{name}", code=1).stderr
    assert "anonymous access" in refused


def test_a_sas_works_and_is_never_shown_or_stored(azurite, proxy, small, runtime):
    with azurite.container() as container:
        container.create_container()
    (writer, first), (reader, second) = (
        sas_url(proxy.account, container.container_name, p) for p in ("rwl", "rl")
    )
    common = ["-spmi_location", "cache", "-log_file", "log", "-log_level", "debug"]
    runs = [spmi("upload", "-mch_files", small, "-store", reader, *common, code=1)]
    assert "the SAS in the URL" in runs[0].stderr
    runs.append(spmi("upload", "-mch_files", small, "-store", writer, *common))
    runs.append(spmi("asmdiffs", "-store", reader, "-dotnet", runtime.root, *common))
    runs.append(spmi("list-collections", "--json", "-store", reader, *common))
    runs.append(spmi("download", reader, code=2))
    proxy.before = lambda _: False
    runs.append(
        spmi("download", "--json", "-store", reader, *common, env={"SPMI_STORE_RETRIES": 0}, code=1)
    )
    seen = "".join(done.stdout + done.stderr for done in runs).encode()
    seen += b"".join(Path(name).read_bytes() for name in files_in(Path()))
    assert not any(secret[:20].encode() in seen for secret in (first, second))


def test_a_wrong_connection_string_is_named_and_not_shown(azurite):
    wrong = base64.b64encode(b"wrong" * 8).decode()
    for text, code in [
        (azurite.connection_string.replace(KEY, wrong), 1),
        (f"AccountKey={wrong}", 2),
        ("", 2),
    ]:
        done = spmi(
            "download",
            "-store",
            "az://any",
            env={"AZURE_STORAGE_CONNECTION_STRING": text},
            code=code,
        )
        assert "AZURE_STORAGE_CONNECTION_STRING" in done.stderr
        assert wrong not in done.stderr


def test_az_login(small, signed_azurite):
    environment = {
        "PATH": f"{signed_azurite.azure_cli}{os.pathsep}{os.environ['PATH']}",
        "REQUESTS_CA_BUNDLE": signed_azurite.certificate,
    }
    flags = ["-store", signed_azurite.store, "-spmi_location", "cache"]
    logged_out = environment | {"LOGGED_OUT": 1}
    refused = spmi("upload", "-mch_files", small, *flags, env=logged_out, code=1).stderr
    assert "service connection: AZURESUBSCRIPTION_TENANT_ID is not set" in refused
    assert "az login: Please run 'az login'" in refused
    spmi("upload", "-mch_files", small, *flags, env=environment)
    assert GUID in spmi("download", *flags, env=environment).stdout


@pytest.mark.parametrize("id_length", [48, 32], ids=["the SDK's", "an earlier spmi's"])
def test_the_blocks_of_a_writer_that_was_cut_off_are_no_obstacle(
    bench, azurite, proxy, upstream, id_length
):
    path = bench.upstream_path("merged.mch.zip")
    with azurite.container(bench.address.removeprefix("az://")) as container:
        container.get_blob_client(path).stage_block("0" * id_length, b"left behind")
    requests = []
    proxy.before = lambda request: requests.append(request.path)
    bench.upload(upstream / "merged.mch", *OLD)
    assert unzipped(bench.get(path)) == {"merged.mch": (upstream / "merged.mch").read_bytes()}
    assert any("uncommitted" in request for request in requests) == (id_length != 48)


@pytest.mark.parametrize("arguments", [["download"], ["prune", "-keep", 1]])
def test_a_missing_container_is_named_as_the_cause(bench, arguments):
    failure = spmi_json(*arguments, "-store", "az://misspelt", code=1)
    assert failure["error"] == "cannot list az://misspelt: the container does not exist"
    assert failure["hint"].startswith("Check its name.")
