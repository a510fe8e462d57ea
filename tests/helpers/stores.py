"""Stores of both kinds for tests, with a way in behind spmi's back."""

import io
import shutil
import uuid
import zipfile
from pathlib import Path

import pytest
from support import AWKWARD, ROOT, spmi_json

from spmi.mch.collection import CollectionFile
from spmi.store.address import open_store
from spmi.support.locations import Cache

OLD_GUID = "d609bed1-7831-49fc-bd49-b6f054dd4d46"
OLD = ["-jit_ee_version", OLD_GUID]


class Bench:
    """A store, and a cache to go with it."""

    def __init__(self, address):
        self.address = str(address)
        self.cache = Cache(Path("cache").absolute())
        self.store = open_store(self.address, self.cache, writing=True)
        self.flags = ["-store", self.address, "-spmi_location", self.cache.root]
        self.blobs()  # makes the container

    def run(self, name, *arguments, **settings):
        return spmi_json(name, *self.flags, *arguments, **settings)

    def upload(self, path, *arguments, **settings):
        return self.run("upload", "-mch_files", path, *arguments, **settings)

    def downloaded(self, *arguments):
        return [Path(path).read_bytes() for path in self.run("download", *arguments)["files"]]

    def blobs(self, suffix=""):
        return {
            b.name: b
            for b in self.store.blobs("")
            if b.name.endswith(suffix) and ".lock" not in b.name
        }

    def get(self, name):
        return b"".join(self.store.stream(self.blobs()[name]))

    def put(self, name, content):
        self.store.write(name, [content])

    def upstream_path(self, file, system="linux"):
        return f"{self.store.upstream_prefixes[0]}{OLD_GUID}/{system}/x64/{file}"


BOTH_KINDS = ["folder", pytest.param("azure", marks=pytest.mark.slow)]


def bench_of(request, tmp_path, monkeypatch):
    """For a fixture whose parameters are `BOTH_KINDS`."""
    if request.param == "folder":
        (tmp_path / AWKWARD).mkdir()
        return Bench(tmp_path / AWKWARD)
    account = request.getfixturevalue("azurite")
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", account.connection_string)
    return Bench(f"az://c{uuid.uuid4().hex}")


def stored_copy(path):
    """A copy of a small collection of the built-in engine, with both companions."""
    source = next((ROOT / "tests" / "stored" / "2" / "collection").glob("*.mch"))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    for suffix in ("", ".mct", ".json"):
        shutil.copyfile(f"{source}{suffix}", f"{path}{suffix}")
    return Path(path)


def part_of(source, contexts, path):
    """A bare collection with a slice of another's contexts."""
    collection, path = CollectionFile.open(source), Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(collection.read(collection.numbers[contexts])))
    return path


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
