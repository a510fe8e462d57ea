"""Choosing contexts by a method's name."""

import os
import re
import subprocess
from pathlib import Path

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROUNDS, collect, methods, spmi, spmi_json

from spmi.mch import tags
from spmi.mch.collection import CollectionFile
from spmi.mch.formats.builtin_v1 import Version1
from spmi.mch.patterns import Patterns
from spmi.mch.selection import find_methods
from spmi.mch.writer import CollectionWriter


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


def test_selecting_a_method_reads_few_headers_of_each_name(small, monkeypatch):
    once = CollectionFile.open(small)
    with CollectionWriter(Path("many.mch")) as writer:
        for context in [*once.read(once.numbers)] * 20:
            writer.add(context)
        writer.finish(once.flavor)
        writer.commit(attrs.evolve(once.manifest, size=writer.size, contexts=20 * len(once)))
    collection, read, front_size = CollectionFile.open(Path("many.mch")), [], Version1.front_size
    expected = [i.number for i in collection.describe() if Patterns(["*:main"]).match(i.name)]
    monkeypatch.setattr(
        Version1, "front_size", lambda self, front: read.append(front) or front_size(self, front)
    )
    assert find_methods(collection, collection.numbers, ["*:main"]) == expected != []
    assert 0 < len(read) < len(collection) / 8


@pytest.mark.parametrize(
    ("glob", "name", "matches"),
    [
        ("Load", "P+<LoadAsync>d__1:MoveNext()", False),
        ("Q:Load", "P+<Load>d__1:MoveNext()", False),
        ("Load", "Builder:Start[P+<Load>d__1](byref)", False),
        ("Load", "Box`1[int,P+<Load>d__1]:MoveNext()", False),
        ("*(int)", "P+<Load>d__1:MoveNext()", False),
        ("P:Load*(int)", "P+<Load>d__1:MoveNext()", True),
        ("P+Q:Load", "P+Q+<>c__DisplayClass1_0+<<Load>b__0>d:MoveNext()", True),
        ("Program:Main", "Program+<>c:<<Main>$>b__0_0()", True),
        ("P:.ctor", "P:<.ctor>b__1_0()", True),
        ("P:A.I.Get", "P+<A-I-Get>d__2:MoveNext()", True),
        ("P:Load", "P+VB$StateMachine_1_Load:MoveNext()", True),
        ("Shop.M:items", "Shop.M+items@5:GenerateNext(byref)", True),
        ("run", "Shop.M+run@6-1:Invoke(int)", True),
        ("Shop.M:loop", "Shop.M:loop@9(int)", True),
    ],
)
def test_patterns_for_what_a_compiler_made_of_a_method(glob, name, matches):
    assert Patterns([glob]).match(name) == matches


@pytest.fixture(scope="module")
def bodies(once, program):
    def build(folder):
        collect(folder / "bodies.mch", "--", "dotnet", program("Bodies"), kind="run_tiered")

    return CollectionFile.open(once("bodies", build) / "bodies.mch")


PARSE = ["<LoadAsync>g__Parse", "MoveNext"]
LOAD_ASYNC = ["<LoadAsync>b__", *PARSE, "LoadAsync", "MoveNext"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("loadasync", LOAD_ASYNC),
        ("Shelf`1:LoadAsync", LOAD_ASYNC),
        ("Bodies!Shelf`1[int]:LoadAsync[long](int)", LOAD_ASYNC),
        ("*:LoadA*", LOAD_ASYNC),
        ("Shelf`1[long]:LoadAsync", []),
        ("Other!LoadAsync", []),
        ("Parse", PARSE),
        ("Bodies:Load()", ["<>m__Finally", "Load", "MoveNext"]),
    ],
)
@pytest.mark.parametrize("is_indexed", [True, False])
def test_a_name_selects_all_of_the_methods_source(bodies, pattern, expected, is_indexed):
    assert bodies.is_indexed
    found = find_methods(attrs.evolve(bodies, is_indexed=is_indexed), bodies.numbers, [pattern])
    names = [re.search(r":([^\d|(\[]+)", info.name)[1] for info in bodies.describe(found)]
    assert sorted(names) == sorted(expected)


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
