"""What differs between the assemblies of two recordings."""

import hashlib
import operator
import random
import shutil
from pathlib import Path

import attrs
import pytest
from support import ROUNDS, methods

from spmi.compare.builds import BuildChanges, build_changes
from spmi.dotnet.assembly_changes import changes_between
from spmi.dotnet.assembly_files import files_to_keep, keep_files
from spmi.dotnet.counterparts import Renames
from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.outline import read_outline
from spmi.dotnet.printed_names import MethodIndex
from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import LoadedAssembly
from spmi.support.both import Both
from spmi.support.outputs import output_folder
from spmi.support.recent import RecentValues


def loaded(path, name="Builds", **facts):
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return LoadedAssembly(name=name, sha256=sha256, path=str(path), precompiled=True, **facts)


@pytest.fixture
def recordings(small):
    """recordings(base, diff) are two collections that claim to have loaded those assemblies."""
    collection = CollectionFile.open(small)

    def claiming(assemblies):
        manifest = attrs.evolve(collection.manifest, assemblies=assemblies, inputs="equal")
        return attrs.evolve(collection, path=Path("out", "side.mch"), manifest=manifest)

    return lambda base, diff: Both(base, diff).map(claiming)


@pytest.fixture
def changes(program, recordings):
    def of(symbol):
        sides = recordings([loaded(program("Builds"))], [loaded(program("Builds", symbol))])
        return build_changes(sides)

    return of


def test_order_versions_and_numbers_do_not_count(changes):
    found = changes("MOVED")
    assert (found.precompiled, found.edited, found.has_equal_inputs) == ([], [], True)
    assert found.in_diff("Order+<Wait>d__12:MoveNext()") == "Order+<Wait>d__12:MoveNext()"


def test_renames(changes):
    found = changes("RENAMED")
    assert (found.precompiled, found.edited, found.has_equal_inputs) == (["Builds"], [], False)
    spellings = {
        "Shop.Till+Drawer`1[int]:Open(int)": "Store.Register+Drawer`1[int]:Open(int)",
        "List`1[Shop.Till[]]:Add(Shop.Till[])": "List`1[Store.Register[]]:Add(Store.Register[])",
        "Order:Total(Shop.Till)": "Order:Total(Store.Register)",
        "Order:h (getFieldInfo 0)": "Order:height (getFieldInfo 0)",
        "Order:get_Left()": "Order:get_Rest()",
        "Order:<Count>k__BackingField": "Order:<Amount>k__BackingField",
        "Order:Pick(int)": "Order:Choose(int)",
        "Order+<Wait>d__:MoveNext()": "Order+<Pause>d__:MoveNext()",
        "Order+<>c__DisplayClass:<Wait>b__(int)": "Order+<>c__DisplayClass:<Pause>b__(int)",
        "Order+<>c:<Pick>b__(int)": "Order+<>c:<Choose>b__(int)",
    }
    assert {name: found.in_diff(name) for name in spellings} == spellings
    for name in ("Order:Pick(System.String)", '"Shop.Till"', "Shop.Tiller", "Other:h"):
        assert found.in_diff(name) == name
    assert not found.is_added("Builds", "Order:Choose(int)")
    assert not found.is_removed("Builds", "Order:Pick(int)")


def test_a_user_of_a_renamed_library_is_not_edited(program, recordings, sdk, tmp_path):
    copy_references(sdk, tmp_path)

    def side(library, till):
        Path("User.cs").write_text(f"new {till}.Drawer<int>().Open(1);")
        shutil.copy(library, "Builds.dll")
        compile_program(sdk, tmp_path, f"{till}/User.dll", ["User.cs", "-r:Builds.dll"])
        return [loaded(tmp_path / till / "User.dll", "User"), loaded(library)]

    base = side(program("Builds"), "Shop.Till")
    diff = side(program("Builds", "RENAMED"), "Store.Register")
    assert build_changes(recordings(base, diff)).edited == []
    alone = build_changes(recordings(base[:1], diff[:1]))
    assert alone.edited == ["Program:<Main>$(System.String[])"]


def test_what_only_resembles_a_rename(changes):
    found = changes("EDITED")
    assert not found.has_equal_inputs
    # These two are renamed and edited, so their bodies are compared.
    assert found.in_diff("Edits.Outer+Slow") == "Edits.Outer+Fast"
    assert found.in_diff("Edits.Outer:Sooner()") == "Edits.Outer:Later()"
    assert [name for name in found.edited if "<Lambda>" not in name] == [
        "Edits.Outer+<Later>d__7:MoveNext()",
        "Edits.Outer+Fast:Speed()",
        "Edits.Outer+Inner`1:Twice(System.DayOfWeek,System.Collections.Generic.List`1[T],T)",
        "Edits.Outer+Inner`1:Twice(int,System.Collections.Generic.List`1[T],byref)",
        *(f"Edits.Outer:{name}()" for name in ("Catch", "Literal", "Switch", "Table")),
    ]
    assert [name[-7:] for name in found.edited if "<Lambda>" in name] == ["_1(int)"]
    for name in ("Older", "Legs", "Twin1", "Twin2"):
        assert found.is_removed("Builds", f"Edits.Outer:{name}()"), name
    for name in (":Newer()", ":Eyes()", "+<>c:<Inserted>b__(int)"):
        assert found.is_added("Builds", f"Edits.Outer{name}"), name
    assert not found.is_added("Builds", "Edits.Outer:Switch()")
    assert not found.is_added("Other", "Edits.Outer:Newer()")


def test_edited_methods_that_were_not_reached(changes):
    found = changes("EDITED")
    twice = "Edits.Outer+Inner`1[System.__Canon]:Twice(int,"
    whole = f"{twice}System.Collections.Generic.List`1[System.__Canon],System.__Canon)"

    def reached(*names):
        return [name[-9:] for name in found.edited if name not in found.not_run(names)]

    assert reached("Edits.Outer:Run()", "Other:Table()") == []
    assert reached(whole, "Edits.Outer:Table()") == ["t`1[T],T)", "r:Table()"]
    assert reached(f"{twice}System.Coll") == ["T],byref)"]


def test_every_name_of_the_jit_finds_its_method(small, runtime):
    outline = read_outline((runtime.framework / "System.Console.dll").read_bytes())
    index = MethodIndex(outline.definitions.values())
    names = [each["name"] for each in methods(small) if each["assembly"] == "System.Console"]
    names = [name for name in names if "IL_STUB" not in name]
    assert len(names) > 20
    assert [name for name in names if len(index.find(name)) != 1] == []


def test_one_name_for_several_files(program, recordings):
    def side(folder, second):
        paths = [Path(folder, name, "Builds.dll").absolute() for name in "ab"]
        for path, source in zip(paths, (program("Builds"), second), strict=True):
            path.parent.mkdir(parents=True)
            shutil.copy(source, path)
        return list(map(loaded, paths))

    sides = recordings(side("base", program("Builds")), side("diff", program("Builds", "EDITED")))
    expected = build_changes(sides).edited
    assert "Edits.Outer:Table()" in expected

    with output_folder(Path("out"), "compare") as outputs:
        keep_files([each for side in sides for each in files_to_keep(side, Path())], outputs)
    shutil.rmtree("base")
    shutil.rmtree("diff")
    assert build_changes(sides).edited == expected

    with output_folder(Path("out"), "compare") as outputs:
        keep_files([], outputs)
    assert list(Path("out").rglob("*.dll")) == []
    gone = build_changes(sides)
    assert (gone.edited, gone.precompiled, gone.has_equal_inputs) == ([], ["Builds"], False)


def test_assemblies_of_one_side_and_of_runtimes(program, recordings):
    one, other = program("Builds"), program("Builds", "MOVED")
    framework = loaded(one, "Core", in_runtime=True)
    assert build_changes(recordings([], [framework])).has_equal_inputs
    found = build_changes(recordings([], [loaded(one)]))
    assert (found.precompiled, found.has_equal_inputs) == (["Builds"], False)
    found = build_changes(recordings([framework], [loaded(other, "Core", in_runtime=True)]))
    assert (found.precompiled, found.has_equal_inputs) == (["Core"], False)


def test_an_older_manifest_tells_nothing(recordings):
    assert build_changes(Both(*recordings(None, []))) == BuildChanges()


def test_a_damaged_assembly_is_unknown(program, recordings):
    whole = program("Builds").read_bytes()
    assert read_outline(whole[: len(whole) // 2]) is None
    chance, path, unread = random.Random(1), Path("Builds.dll").absolute(), 0
    for _ in range(ROUNDS):
        damaged = bytearray(whole)
        for at in chance.sample(range(len(whole)), 3):
            damaged[at] ^= chance.randrange(1, 256)
        path.write_bytes(damaged)
        found = build_changes(recordings([loaded(program("Builds"))], [loaded(path)]))
        found.not_run([found.in_diff("Order:Pick(int)")])
        unread += read_outline(bytes(damaged)) is None
    assert 0 < unread < ROUNDS


def test_many_assemblies_are_each_read_and_compared_once(program):
    whole = program("Builds").read_bytes()

    def compare_all():
        pairs = (Both(whole + b"a" * size, whole + b"b" * size) for size in range(1, 7))
        return [changes_between(pair.map(read_outline), Renames()) for pair in pairs]

    assert all(map(operator.is_, compare_all(), compare_all()))


def test_what_was_used_longest_ago_makes_room():
    recent = RecentValues(len, limit=4)
    for key in "abac":
        recent.get(key, lambda: "xx")
    assert [recent.get(key, lambda: "") for key in "abc"] == ["xx", "", "xx"]
