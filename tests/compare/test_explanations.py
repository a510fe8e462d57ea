"""What a report says of each change, and that it says nothing untrue."""

import json
import shutil

import pytest
from support import spmi

from spmi.compare.changes import Callees, Change
from spmi.compare.explanation import explained
from spmi.compare.pairs import Pair
from spmi.engines.replay_types import Compilation, Meaning, Resolution

NET10 = "; Emitting BLENDED_CODE for generic X64 + VEX on Unix"
NET9 = "; Emitting BLENDED_CODE for X64 with AVX - Unix"


@pytest.fixture(scope="module")
def changes(once, program):
    def build(folder):
        shutil.copytree(program("Callees").parent, folder / "old")
        shutil.copytree(program("Callees", "NEW").parent, folder / "new")
        flags = ["-base_dir", "old", "-diff_dir", "new", "-output_dir", "out", "--json"]
        done = spmi("compare", *flags, "--", "dotnet", "Callees.dll", cwd=folder)
        (folder / "result.json").write_text(done.stdout)

    result = json.loads((once("callees", build) / "result.json").read_text())
    return {each["name"].partition(":")[2].partition("(")[0]: each for each in result["changes"]}


def test_a_helper_that_went_is_named(changes):
    put = changes["Put"]
    assert "no longer calls CORINFO_HELP_ARRADDR_ST (covariance check)" in put["why"]
    assert "throw paths now call Callees:Fail" in put["why"]
    assert put["called"]["removed"] == ["CORINFO_HELP_ARRADDR_ST"]
    assert (put["counts"]["calls"], put["counts"]["throw_path_calls"]) == ([1, 1], [0, 1])


def test_building_an_exception_is_neither_a_call_nor_an_allocation(changes):
    counts = changes["Checks"]["counts"]
    assert counts["calls"] == counts["allocations"] == [0, 0]
    assert counts["throw_path_calls"][1] >= 4


def test_inlining_is_said_only_of_a_call_that_both_sides_make(changes):
    refused, deleted = changes["Refused"], changes["Deleted"]
    assert refused["why"][0].startswith("no longer inlines Callees:Tax (noinline")
    assert refused["called"]["added"] == ["Callees:Tax(int)"]
    assert not any("now calls" in line for line in refused["why"])
    assert deleted["why"] == ["drops inlined calls of Callees:Twice"]
    assert deleted["inlined"]["removed"] == ["Callees:Twice(int)"]


def test_overloads_are_told_apart(changes):
    assert changes["Overload"]["why"] == [
        "no longer calls Callees:Write(char)",
        "now calls Callees:Write(ushort)",
        "drops inlined calls of Callees:Scale(int)",
        "adds inlined calls of Callees:Scale(int,int)",
    ]


def test_a_deleted_virtual_call_has_not_become_virtual(changes):
    why = " ".join(changes["Virtual"]["why"])
    assert "Square:Area" in why
    assert "devirtualizes" not in why


def test_a_renumbered_callee_neither_came_nor_went(changes):
    assert changes["Local"]["called"] == {"added": [], "removed": []}


def compiled(code, header=NET10, **meaning):
    """Instructions and labels are separated by bars."""
    lines = [line if line.startswith("G_M") else f"       {line}" for line in code.split("|")]
    listing = "\n".join([header, "G_M0_IG01:", *lines, ""])
    meaning = Meaning(is_complete=True, **meaning)
    return Compilation(number=1, status="succeeded", listing=listing, meaning=meaning)


def explain(base, diff):
    return explained(Change.of(Pair("changed", base, diff), None, None), base, diff)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ushort", "char"),
        ("ubyte", "bool"),  # .NET 9
        ("bool", "bool"),  # .NET 8
        ("ubyte", "byte"),
        ("byte", "sbyte"),
        ("long", "nint"),
        ("ulong", "nuint"),
        ("ulong", "ptr"),
    ],
)
def test_an_older_spelling_is_the_same_callee(old, new):
    call = "call [Shared`1[{0}]:Rent({0}[],{0}):{0}[]:this]"
    target = f"Shared`1[{new}]:Rent({new}[],{new})"
    resolutions = [Resolution(target.replace("Shared", "Pool"), f"Shared`1[{new}]", target)]
    base = compiled(
        call.format(old) + "|call CORINFO_HELP_NEWARR_1_OBJ", NET9, resolutions=resolutions
    )
    diff = compiled(call.format(new) + "|call CORINFO_HELP_NEWARR_1_PTR", resolutions=resolutions)
    change = explain(base, diff)
    assert (change.why, change.called) == ([], Callees(added=[], removed=[]))


def test_one_of_two_calls_that_is_no_longer_inlined():
    base = compiled("ret", inlined=["A:M()", "A:M()"])
    diff = compiled("call [A:M()]|ret", inlined=["A:M()"], refusals={"A:M()": "over budget"})
    assert explain(base, diff).why[0] == "inlines fewer calls of A:M (over budget)"


def test_a_call_that_both_sides_refuse_does_not_stand_for_a_deleted_one():
    diff = compiled("call [A:M()]|ret", refusals={"A:M()": "rarely run"})
    base = diff._replace(meaning=diff.meaning._replace(inlined=["A:M()"]))
    assert explain(base, diff).why == ["drops inlined calls of A:M"]


@pytest.mark.parametrize(
    ("call", "why"),
    [("[rax+0x30]A:M():this", []), ("[A:M():this]", ["now devirtualizes A:M for A"])],
)
def test_a_call_that_stays_virtual_is_not_called_devirtualized(call, why):
    diff = compiled(f"call {call}", resolutions=[Resolution("A:M()", "A", "A:M()")])
    assert explain(compiled("call [rax+0x30]A:M():this"), diff).why == why


def test_a_generated_callees_name_is_hidden():
    change = explain(compiled("ret"), compiled("call [(dynamicClass):secret(int):int]|ret"))
    assert change.called.added == ["(dynamicClass):<hidden>(int)"]
    assert "secret" not in str(change)


THROW = "call CORINFO_HELP_NEWSFAST|call CORINFO_HELP_THROW|int3"


@pytest.mark.parametrize(
    ("code", "counts"),
    [
        (
            "jae SHORT G_M0_IG03|jae G_M0_IG03|call CORINFO_HELP_NEWARR_1_VC|tail.jmp [A:B()]|"
            "G_M0_IG03:|call CORINFO_HELP_RNGCHKFAIL|int3",
            (1, 1, 2, 0),
        ),
        # Both arms of a branch end in the throw.
        (
            "je G_M0_IG02|ret|G_M0_IG02:|call [A:B()]|je G_M0_IG03|call [A:C()]|"
            f"G_M0_IG03:|{THROW}",
            (0, 0, 0, 4),
        ),
        (f"call [A:B()]|je G_M0_IG02|{THROW}|G_M0_IG02:|jmp A:C():int", (2, 0, 0, 2)),
        # A loop that only an exception ends is no throw path.
        (f"G_M0_IG02:|call [A:B()]|jne G_M0_IG02|{THROW}", (1, 0, 0, 2)),
    ],
)
def test_counts(code, counts):
    side = compiled(f"push rbp|sub rsp, 0x100|G_M0_IG09:|{code}")
    names = ("calls", "allocations", "bounds_checks", "throw_path_calls", "frame_bytes")
    found = explain(side, side).counts
    assert [found[name][0] for name in names] == [*counts, 264]


def test_another_instruction_set_has_no_counts_and_no_callees():
    side = compiled("ret", "; Emitting BLENDED_CODE for generic ARM64 on Unix")
    change = explain(side, side)
    assert change.counts is change.called is None
