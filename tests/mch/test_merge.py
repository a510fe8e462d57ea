import hashlib
import json
import shutil
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LONG, files_in, manifest, spmi, spmi_json

from spmi.mch import formats
from spmi.mch.collection import CollectionFile
from spmi.mch.formats import builtin_v1
from spmi.mch.formats.upstream import thin
from spmi.mch.framing import ContextFile, with_loans
from spmi.mch.index import read_offsets
from spmi.mch.packets import BODY, packets


def contexts_of(path):
    collection = CollectionFile.open(Path(path))
    return list(collection.read(collection.numbers))


def merge(*flags, pattern="*.mc", output="out/all.mch", **settings):
    return spmi_json(
        "merge-mch", "-pattern", pattern, "-output_mch_path", output, *flags, **settings
    )


def resealed(context, at, replacement):
    changed = bytearray(context)
    changed[at : at + len(replacement)] = replacement
    changed[15:19] = zlib.crc32(changed[19:]).to_bytes(4, "little")
    return bytes(changed)


@pytest.fixture(scope="module")
def contexts(small):
    return contexts_of(small)


@pytest.fixture(
    scope="module", params=[pytest.param("builtin", marks=pytest.mark.slow), "upstream"]
)
def either(request):
    """Distinct contexts of each engine."""
    if request.param == "builtin":
        return request.getfixturevalue("contexts")[:12]
    return contexts_of(request.getfixturevalue("upstream") / "merged.mch")[:12]


def test_thinning_matches_upstream_byte_for_byte(upstream):
    expected = (upstream / "process1.thin.mch").read_bytes()
    assert b"".join(map(thin, contexts_of(upstream / "process1.mc"))) == expected
    merge(pattern=upstream / "process1.mc")
    assert Path("out/all.mch").read_bytes() == expected


def test_with_no_mcs_only_equal_bytes_are_duplicates(upstream):
    for name in ("process1.mc", "process2.mc", "process3.mc"):
        shutil.copyfile(upstream / name, name)
    shutil.copyfile(upstream / "process1.thin.mch", "again.mc")
    result = merge()
    assert (result["recorded"], result["contexts"], result["duplicates"]) == (83, 62, 21)


def test_the_index_is_upstreams(upstream):
    merge(pattern=upstream / "merged.mch")
    ours, theirs = Path("out/all.mch.mct"), upstream / "merged.mch.mct"
    assert read_offsets(ours) == read_offsets(theirs)
    assert len(read_offsets(ours)) == 21
    entries = range(8, 8 + 21 * 48, 48)  # the hash differs, and upstream's padding is garbage
    assert all(ours.read_bytes()[n : n + 12] == theirs.read_bytes()[n : n + 12] for n in entries)


def test_info_on_upstreams_files_says_what_it_cannot_know(upstream):
    info = spmi_json("info", upstream / "merged.mch")
    assert (info["engine"], info["contexts"]) == ("core_root", 21)
    assert (info["jit_ee_version"], info["methods"], info["tiers"]) == (None, None, None)
    assert info["jit_options"]["AltJit"] == "*"


def test_info_counts_what_mcs_left_after_stripping(upstream):
    assert spmi_json("info", upstream / "merged.without-2-5-6-7.mch")["contexts"] == 17


def test_the_first_wins_by_path_and_the_result_is_deterministic(contexts):
    variant = resealed(contexts[0], 37, b"another!")  # the same method, from another process
    Path("b.mc").write_bytes(contexts[0] + contexts[1])
    Path("a").mkdir()
    Path("a/z.mc").write_bytes(contexts[2] + variant)
    assert merge()["duplicates"] == 1
    assert Path("out/all.mch").read_bytes() == contexts[2] + variant + contexts[1]
    merge(output="again/all.mch")
    for name in files_in(Path("out")):
        assert Path("out", name).read_bytes() == Path("again", name).read_bytes()
    digest = hashlib.sha256(Path("out/all.mch").read_bytes()).hexdigest()
    assert manifest("out/all.mch")["sha256"] == digest


def test_dedup_keeps_tiers_and_options_apart(bundled):
    kinds = ["run", "run_pgo", "run_pgo_optrepeat"]
    for kind in kinds:
        Path(f"{kind}.mch").symlink_to(bundled(kind, "samples" if LONG else "samples/loops"))
    result = merge(pattern="*.mch")
    # Only stubs, which never tier, are the same with and without tiering.
    assert result["duplicates"] <= spmi_json("info", "run_pgo.mch")["tiers"]["FullOpts"]


def test_an_empty_file_and_a_torn_tail_are_normal(either):
    Path("a.mc").write_bytes(b"")
    Path("b.mc").write_bytes(either[0] + either[1][:-9])
    result = merge()
    assert result["contexts"] == 1
    assert [(d["file"], d["offset"], d["bytes"]) for d in result["damaged"]] == [
        ("a.mc", 0, 0),
        ("b.mc", len(either[0]), len(either[1]) - 9),
    ]
    assert not result["partial"]


def test_garbage_fails_the_merge_unless_allowed_and_costs_only_itself(either):
    broken = either[1][:-1] + b"!"
    Path("a.mc").write_bytes(either[0] + broken + either[2] + b"mc junk" + either[3])
    refused = merge(code=1)
    assert f"a.mc, offset {len(either[0])}" in refused["error"]
    assert files_in(Path("out")) == []
    result = merge("--allow_partial")
    assert [damage["bytes"] for damage in result["damaged"]] == [len(broken), 7]
    assert result["damaged"] == refused["damaged"]
    assert Path("out/all.mch").read_bytes() == either[0] + either[2] + either[3]
    assert manifest("out/all.mch")["partial"]


@given(st.data())
def test_every_byte_is_kept_or_named(either, tmp_path_factory, data):
    def spoil(context):
        cut = st.integers(1, len(context) - 1).map(lambda size: context[:size])
        return st.one_of(st.just(context), cut, st.binary(max_size=40))

    pieces = [data.draw(spoil(context)) for context in either[:6]]
    path = tmp_path_factory.getbasetemp() / "spoilt.mc"
    path.write_bytes(b"".join(pieces))
    with ContextFile(path) as file:
        found = [file.data[start:end] for start, end in file.scan()]
        assert sum(map(len, found)) + sum(damage.bytes for damage in file.damage) == file.size
    assert [piece for piece in pieces if piece in either] == [c for c in found if c in pieces]


def test_every_flipped_byte_of_a_builtin_context_is_caught(contexts):
    context = min(contexts, key=len)
    for at in range(len(context)):
        flipped = bytearray(context)
        flipped[at] ^= 0x10
        Path("a.mc").write_bytes(flipped + context)
        with ContextFile(Path("a.mc")) as file:
            assert list(file.scan()) == [(len(context), 2 * len(context))]


def test_a_truncated_collection_is_not_a_torn_tail(small, contexts, tmp_path):
    shutil.copytree(small.parent, tmp_path, dirs_exist_ok=True)
    Path(small.name).write_bytes(b"".join(contexts[:50]))
    assert "lost its last" in merge(pattern="*.mch", code=1)["error"]
    assert "its manifest says" in spmi("info", small.name, code=1).stderr
    assert merge("--allow_partial", pattern="*.mch")["contexts"] == 50


def test_a_stale_index_is_ignored(small, contexts):
    Path("a.mch").write_bytes(b"".join(contexts[1:]))
    shutil.copy(f"{small}.mct", "a.mch.mct")
    done = spmi("info", "a.mch")
    assert "does not fit" in done.stderr
    assert spmi_json("info", "a.mch")["contexts"] == len(contexts) - 1


def test_kinds_never_mix(upstream, contexts):
    Path("a.mc").write_bytes(contexts[0])
    shutil.copyfile(upstream / "process1.mc", "b.mc")
    assert "upstream's format" in merge("--allow_partial", code=1)["error"]
    assert files_in(Path("out")) == []


def test_jit_ee_versions_never_mix(contexts):
    Path("a.mc").write_bytes(contexts[0])
    Path("b.mc").write_bytes(resealed(contexts[1], 21, bytes(16)))
    assert "00000000-0000-0000-0000-000000000000" in merge(code=1)["error"]
    assert files_in(Path("out")) == []


def test_a_newer_format_version_is_refused_by_name(contexts):
    Path("a.mc").write_bytes(contexts[0])
    Path("b.mc").write_bytes(resealed(contexts[1], 19, bytes([99])))
    assert "format version 99" in merge(code=1)["error"]
    assert files_in(Path("out")) == []


def test_format_versions_share_a_file(contexts, monkeypatch):
    class Later(builtin_v1.Version1):
        def describe(self, front, number):
            return super().describe(front, number)._replace(name="later")

    monkeypatch.setitem(formats._BUILTIN_VERSIONS, 99, Later())
    Path("a.mc").write_bytes(contexts[0] + resealed(contexts[1], 19, bytes([99])) + contexts[2])
    collection = CollectionFile.open(Path("a.mc"))
    for infos in (collection.describe(), collection.check_and_describe(collection.numbers)):
        assert [info.name == "later" for info in infos] == [False, True, False]


def test_loans_add_up_and_leave_the_context_whole(contexts):
    Path("a.mc").write_bytes(with_loans(with_loans(contexts[0], b"first"), b"second"))
    (context,) = contexts_of("a.mc")
    assert dict(packets(context))[3][BODY] == b"firstsecond"


def test_the_sentinel_of_an_empty_work_item_needs_ci(contexts):
    Path("a.mc").write_bytes(b"ZEROLENGTH")
    assert "no contexts" in merge("--ci", code=1)["error"]
    Path("b.mc").write_bytes(contexts[0])
    assert "ZEROLENGTH" in merge(code=1)["error"]
    assert merge("--ci")["missing"] == ["a.mc"]
    assert Path("a.mc").exists()


def test_manifests_are_carried_over(small):
    merge(pattern=small)
    assert manifest("out/all.mch")["collection_type"] == manifest(small)["collection_type"]
    assert manifest("out/all.mch")["payloads"] == manifest(small)["payloads"]


def copy_with_manifest(source, name, **changes):
    shutil.copy(source, name)
    Path(f"{name}.json").write_text(json.dumps(manifest(source) | changes))


def test_what_the_inputs_dropped_is_still_counted(small, contexts):
    copy_with_manifest(small, "a.mch", dropped=len(contexts))
    merge(pattern="a.mch")
    merged = manifest("out/all.mch")
    assert (merged["dropped"], merged["dropped_percent"]) == (len(contexts), 50)
    assert merged["recorded"] == 2 * len(contexts)


def test_upstreams_way_to_merge_heeds_the_manifests_too(small):
    copy_with_manifest(small, "a.mch", missing=["bad"], partial=True)
    words = ["collect", "--merge_mch_files", "-mch_files", "a.mch", "-output_mch_path", "b.mch"]
    assert "nothing from bad" in spmi(*words, code=1).stderr
    assert spmi_json(*words, "--allow_partial")["missing"] == ["bad"]


def test_a_changed_byte_in_upstreams_format_is_caught_by_the_manifest(upstream):
    merge(pattern=upstream / "merged.mch", output="a.mch")
    data = bytearray(Path("a.mch").read_bytes())
    data[20] ^= 1
    Path("a.mch").write_bytes(data)
    assert "SHA-256" in spmi("info", "a.mch", code=1).stderr
    assert "SHA-256" in merge(pattern="a.mch", code=1)["error"]


def test_a_cut_collection_with_only_its_index_is_not_a_torn_tail(small):
    Path("a.mch").write_bytes(small.read_bytes()[:-9])
    shutil.copy(f"{small}.mct", "a.mch.mct")
    assert "cut short" in merge(pattern="a.mch", code=1)["error"]


def test_a_dangling_link_is_not_skipped(contexts):
    Path("a.mc").write_bytes(contexts[0])
    Path("b.mc").symlink_to("gone")
    assert "b.mc" in merge(code=1)["error"]


def test_one_method_with_100_profiles_is_one_method(contexts):
    variants = (resealed(contexts[0], builtin_v1.KEY_AT, bytes([n])) for n in range(100))
    Path("a.mc").write_bytes(b"".join(variants))
    facts = spmi_json("info", merge()["mch"])
    assert (facts["contexts"], facts["methods"]) == (100, 1)


def test_the_output_is_an_input_only_when_named_outright(contexts):
    Path("a.mch").write_bytes(contexts[0])
    Path("all.mch").write_bytes(contexts[1])
    arguments = ["merge-mch", "-output_mch_path", "all.mch", "--overwrite", "-pattern"]
    assert spmi_json(*arguments, "a.mch", "all.mch")["contexts"] == 2
    assert "is the output" in spmi(*arguments, "*.mch").stderr
    assert contexts_of("all.mch") == [contexts[0]]
