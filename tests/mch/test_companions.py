"""A collection's manifest and index are found through links, and believed only if its own."""

import json
import shutil
from pathlib import Path

import pytest
from stores import stored_copy
from support import manifest, spmi, spmi_json

from spmi.mch.collection import CollectionFile

STORE = ["-store", "store", "-spmi_location", "cache"]


def edited(name, **changes):
    path = stored_copy(name)
    Path(f"{path}.json").write_text(json.dumps(manifest(path) | changes))
    return path


def merge(pattern, *flags, **settings):
    return spmi("merge-mch", "-pattern", pattern, "-output_mch_path", "out.mch", *flags, **settings)


def test_a_link_to_a_partial_collection_is_partial():
    edited("runs/part.mch", partial=True, missing=["bad"])
    Path("runs/newest.mch").symlink_to("part.mch")
    Path("latest.mch").symlink_to("runs/newest.mch")
    shutil.copy(f"{stored_copy('whole.mch')}.json", "latest.mch.json")  # the target's comes first
    assert "is partial" in spmi("upload", "-mch_files", "latest.mch", *STORE, code=1).stderr
    assert "nothing from bad" in merge("latest.mch", code=1).stderr
    merge("latest.mch", "--allow_partial")
    assert manifest("out.mch")["partial"]


def test_a_link_to_a_whole_collection_has_its_companions():
    whole = stored_copy("runs/whole.mch")
    Path("latest.mch").symlink_to(whole)
    assert CollectionFile.open(Path("latest.mch")).is_indexed
    spmi("upload", "-mch_files", "latest.mch", *STORE)
    (path,) = spmi_json("download", *STORE)["files"]
    assert (Path(path).name, manifest(path)) == ("latest.mch", manifest(whole))


def test_a_link_keeps_its_own_companions_if_the_target_has_none():
    path = stored_copy("a.mch")
    path.symlink_to(path.rename("object"))
    collection = CollectionFile.open(path)
    assert collection.is_indexed
    assert collection.manifest.contexts == len(collection)


def test_overwriting_a_link_leaves_its_target_alone():
    target = edited("target.mch", partial=True, missing=["bad"])
    Path("out.mch").symlink_to(target)
    merge(stored_copy("whole.mch"), "--overwrite")
    assert not Path("out.mch").is_symlink()
    assert (manifest(target)["partial"], manifest("out.mch")["partial"]) == (True, False)
    assert CollectionFile.open(target).is_indexed


@pytest.fixture
def foreign():
    """Its manifest and index are those of a collection of the same size."""
    path = stored_copy("a.mch")
    collection = CollectionFile.open(path)
    path.write_bytes(b"".join(collection.read(reversed(collection.numbers))))
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        ["info"],
        ["merge-mch", "-output_mch_path", "out.mch", "-pattern"],
        ["upload", *STORE, "-mch_files"],
        ["replay", "-mch_files"],
        ["asmdiffs", "-mch_files"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_another_collections_manifest_is_refused(foreign, arguments, runtime):
    assert "manifest's SHA-256" in spmi(*arguments, foreign, code=1).stderr


def test_what_is_merged_despite_another_collections_manifest_is_partial(foreign):
    merge(foreign, "--allow_partial")
    assert "is partial" in spmi("upload", "-mch_files", "out.mch", *STORE, code=1).stderr


def test_a_merge_of_collections_does_not_call_their_contexts_recorded():
    for name in ("parts/0.mch", "parts/1.mch"):
        edited(name, recorded=1005, duplicates=1000)
    summary = merge("parts").stdout
    assert ": 10 in the inputs, 5 duplicates, 0 dropped" in summary
    assert "2,000 more duplicates went when the inputs were made" in summary
