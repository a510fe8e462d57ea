"""Choosing contexts by a method's name."""

import os
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROUNDS, collect, methods, spmi, spmi_json

from spmi.mch import tags
from spmi.mch.collection import CollectionFile
from spmi.mch.patterns import Patterns
from spmi.mch.selection import find_methods


@pytest.mark.parametrize(
    ("glob", "matches"),
    [
        ("Add", True),
        ("add", True),
        ("Ad", False),
        ("*List*:Add", True),
        ("*List`1[int]:Add(int)", True),
        ("*List`1[i]*", False),
        ("System.*.L?st*", True),
        ("*List`1", False),
        ("*" * 50 + "x", False),
    ],
)
def test_method_patterns(glob, matches):
    assert Patterns([glob]).match("System.Collections.Generic.List`1[int]:Add(int)") == matches


NAME_PARTS = st.lists(
    st.sampled_from(["k", "K", "\u212a", "b", ":", ":", "(", "[", ")"]), max_size=7
)


@settings(max_examples=5 * ROUNDS)
@given(NAME_PARTS, st.data())
def test_a_tag_never_rules_out_a_match(parts, data):
    pieces = [
        data.draw(st.sampled_from([part, part, part.upper(), "*", "?", ""])) for part in parts
    ]
    name, glob = "".join(parts), "".join(pieces)
    if Patterns([glob]).match(name):
        assert len({tags.of_name(name.encode()), tags.of_glob(glob)} - {tags.NONE}) <= 1


def test_selecting_a_method_reads_only_its_headers(small, monkeypatch):
    collection, read, describe = CollectionFile.open(small), [], CollectionFile.describe
    expected = [i.number for i in collection.describe() if Patterns(["*:main"]).match(i.name)]
    monkeypatch.setattr(
        CollectionFile,
        "describe",
        lambda self, numbers: read.extend(numbers) or describe(self, numbers),
    )
    assert find_methods(collection, collection.numbers, ["*:main"]) == expected != []
    assert len(read) < len(collection) / 20  # those, and the few that have no tag


@pytest.fixture(scope="module")
def shop(once, program):
    def build(folder):
        collect(folder / "shop.mch", "--", "dotnet", program("Shop"), kind="run_tiered")

    return once("shop", build) / "shop.mch"


@pytest.mark.parametrize(
    "pattern",
    [
        "Shop.Bin`1:Shake",
        "Shop.Bin`1[int]:Shake(int)",
        "Shop.Bin`1:Shake(*)",
        "Shop!Shop.Till:Main",
        "Sh*!Count",
        "Shake Count",
        "Shop.Till+Drawer:Count",
        "Shop.*:.ctor",
        "Other!Main Count",
    ],
)
def test_patterns_select_what_they_do_for_the_jit(shop, program, runtime, pattern):
    settings = {"DOTNET_JitDisasm": pattern}
    printed = subprocess.check_output(
        [runtime.host, program("Shop")], env=os.environ | settings, text=True
    )
    listed = set(re.findall(r"; Assembly listing for method (.*?\))", printed))
    assert {method["name"] for method in methods(shop, pattern)} == listed != set()


@pytest.mark.parametrize("pattern", ["Shak", "Bin:Shakes", "*Drawr*"])
def test_a_pattern_that_selects_nothing_shows_the_nearest_names(shop, pattern):
    hint = spmi_json("methods", shop, "-method", pattern, code=1)["hint"]
    nearest = hint.partition("The nearest are:")[2].split()[0]
    assert re.search("Shake|Drawer", nearest)
    assert methods(shop, nearest)


def test_a_printed_number_means_that_context(bundled):
    collection = bundled("run")
    number, *_, name = spmi("methods", collection).stdout.splitlines()[2000].split(maxsplit=4)
    for typed in (number, f"#{number}"):
        (listing,) = spmi_json("disasm", collection, "-compile", typed)["listings"]
        assert listing["name"] == name


def test_a_number_with_a_thousands_separator_is_not_taken_for_two(small):
    assert "looks like one number" in spmi("disasm", small, "-compile", "1,003", code=2).stderr
