"""The tally, the verdict and the reports, on pairs that are built by hand."""

import base64
import gzip
import json
import random
import re

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spmi.compare import rank, verdict
from spmi.compare.changes import Ranking
from spmi.compare.instructions import sole_difference
from spmi.compare.marks import MarkLedger
from spmi.compare.model import CollectionReport, ComparedJit, Pairing, PartOfWork, Report
from spmi.compare.pairs import Cause, Identity, Pair
from spmi.compare.parts import PairWriter, whole_report
from spmi.compare.sides import SideSpec
from spmi.compare.strategy import runs_for
from spmi.compare.tally import Tally
from spmi.engines.replay_types import Compilation, Jit, Marks
from spmi.listing.align import align, hunks
from spmi.listing.lines import lines_of
from spmi.ops.result import plain
from spmi.replay.partition import Partition, PartitionId
from spmi.report import code_diff, facts, html, markdown, terminal, text
from spmi.support.both import Both

RANKING = Ranking(top=3, limit=5)
JIT = ComparedJit(jit="jit", sha256="0" * 64, options={})
MISSED = Compilation(1, "missed", "getClassSize")
OPEN = Pairing(
    proven=0, is_tiered=False, has_two_jits=False, has_two_builds=True, has_control=False
)
VALUE = [Cause("value", "C:f")]


def compiled(number=1, size=10, **more):
    return Compilation(number, "succeeded", code_bytes=size, code_digest=size, **more)


def sized(number, base, diff, **more):
    pair = Pair.of(compiled(number, base, **more), compiled(number, diff, **more))
    return pair._replace(method=Identity(f"C:M{number}()"))


def counted(pairs, pairing=None, ranking=RANKING):
    about = CollectionReport(name="c", sources=[], marks_checked=True, pairing=pairing)
    tally = Tally(ranking)
    tally.add_all(pairs)
    return tally.report(about)


def chosen(collection, **more):
    changes = rank.choose(RANKING, collection.methods, lambda changes, _: changes, **more).changes
    return attrs.evolve(collection, methods=changes)


def report_of(collection, **more):
    return Report(kind="asmdiffs", base=JIT, diff=JIT, command="", collections=[collection], **more)


def test_each_pair_counts_once_by_its_kind():
    alone = compiled(9)
    pairs = [
        sized(1, 10, 10, tier="Tier0"),
        sized(2, 20, 15),
        sized(3, 30, 37, approximate=True),
        Pair.of(compiled(4), MISSED),
        Pair.of(Compilation(5, "failed"), MISSED),
        sized(6, 10, 10)._replace(kind="unsure"),
        sized(7, 10, 99)._replace(kind="noise"),
        Pair("unpaired", None, alone, lacks="method", method=Identity("C:New()")),
        Pair("unpaired", alone, None, lacks="tier"),
        Pair("unpaired", alone, None, lacks="variant"),
    ]
    collection = counted(pairs, OPEN)
    totals = {name: value for name, value in attrs.asdict(collection.totals()).items() if value}
    ones = "approximate missed missed_by_diff failed unsure noisy only_in_base only_in_diff"
    assert totals == {
        **dict.fromkeys([*ones.split(), "ambiguous", "improvements", "regressions"], 1),
        "contexts": 10,
        "compared": 3,
        "diffs": 2,
        "base_bytes": 60,
        "diff_bytes": 62,
        "bytes_saved": 5,
        "bytes_added": 7,
    }
    assert collection.totals("MinOpts").contexts == 1
    assert collection.missed_calls == {"getClassSize": 1}
    assert (collection.pairing.added, collection.pairing.removed) == (["C:New()"], [])
    assert [change.name for change in collection.methods] == ["C:M3()", "C:M2()"]


SAME = [sized(number, 10, 10) for number in range(2, 202)]


@pytest.mark.parametrize(
    ("pairs", "pairing", "outcome"),
    [
        (SAME, None, "same"),
        ([], None, "inconclusive"),
        ([*SAME, sized(1, 10, 11)], None, "different"),
        ([*SAME, Pair.of(MISSED, compiled())], None, "inconclusive"),
        ([*SAME, Pair.of(MISSED, MISSED)], None, "same"),
        ([*SAME[:50], Pair.of(MISSED, MISSED)], None, "inconclusive"),
        ([*SAME, sized(1, 9, 9)._replace(kind="unsure")], None, "inconclusive"),
        ([*SAME, sized(1, 10, 11)], attrs.evolve(OPEN, proven=1), "different"),
        ([*SAME, sized(1, 10, 11)], OPEN, "inconclusive"),
        ([*SAME, sized(1, 10, 11)._replace(causes=VALUE)], OPEN, "inconclusive"),
        ([*SAME, sized(1, 10, 11)._replace(kind="noise", causes=VALUE)], OPEN, "same"),
        ([*SAME, sized(1, 10, 10)._replace(kind="renamed")], OPEN, "same"),
        (SAME, attrs.evolve(OPEN, precompiled=["Library"]), "inconclusive"),
        ([*SAME, Pair("unpaired", compiled(), None, lacks="tier")], OPEN, "inconclusive"),
    ],
)
def test_every_form_gives_the_outcome(pairs, pairing, outcome):
    report = report_of(counted(pairs, pairing))
    assert facts.render(report, 3)["outcome"] == outcome
    assert ("No diffs" in text.verdict(report)) == (outcome == "same")
    for form in (terminal, markdown, html):
        assert f"Outcome: {outcome}" in form.render(report)


def joined(*shares):
    """The whole of partitions of two recordings. Each is a list of pairs."""
    parts = []
    methods = {pair.context: pair.method for share in shares for pair in share}
    for index, pairs in enumerate(shares):
        writer, tally = PairWriter(lambda _: methods), Tally(RANKING)
        tally.add_all(writer.keep(pairs))
        pairing = attrs.evolve(OPEN, proven=sum(pair.is_proven for pair in pairs))
        own = tally.report(CollectionReport(name="c", sources=[], pairing=pairing))
        kept = rank.choose_for_the_whole(RANKING, own.methods, with_listings, tally.restless)
        own = attrs.evolve(own, methods=kept.changes, pairs=writer.finish(MarkLedger()))
        share = PartitionId(work="", partition=Partition(index, len(shares)))
        parts.append(report_of(own, part=PartOfWork(of=share, choice=RANKING, folder="")))
    return whole_report(parts, "")


def with_listings(changes, _):
    return [attrs.evolve(change, base_listing="a", diff_listing="b") for change in changes]


def restless(number, size):
    causes = [Cause("profile", "List:Add")]
    return sized(number, 10, size)._replace(is_restless=True, causes=causes)


@pytest.mark.parametrize("is_proven", [False, True])
def test_restless_profiles_are_noise_only_beside_a_proven_change(is_proven):
    other = sized(2, 10, 12)._replace(is_proven=is_proven, causes=VALUE)
    whole, _ = joined([restless(1, 11)], [other])
    assert (whole.noise, whole.totals().diffs) == ((1, 1) if is_proven else (0, 2))
    assert ("may have had a part" in terminal.render(whole)) == is_proven


def test_restless_profiles_take_no_listing_from_a_change_of_their_partition():
    proven = sized(99, 10, 11)._replace(is_proven=True, causes=VALUE)
    _, ((listed,),) = joined(
        [*(restless(number, 50) for number in range(1, 20)), proven], SAME[-1:]
    )
    assert (listed.context, listed.diff_listing) == (99, "b")


@pytest.mark.parametrize(("kind", "names"), [("same", ["C:M1()"]), ("unsure", [])])
def test_an_edit_is_without_effect_only_if_that_is_sure(kind, names):
    pairing = attrs.evolve(OPEN, edited=["C:M1()"])
    report = report_of(counted([sized(1, 10, 10)._replace(kind=kind)], pairing))
    assert report.edited_to_no_effect == names


@pytest.mark.parametrize(("number", "words"), [(4, "4 changes"), (40, "at least")])
def test_folded_changes_are_counted_only_as_far_as_they_are_listed(number, words):
    pairs = [sized(n, 10, 11, tier="Tier0") for n in range(number)]
    assert f"Folded away: {words}" in markdown.render(report_of(chosen(counted(pairs))))


def test_a_method_is_called_added_only_if_the_other_build_lacks_it():
    def alone(name, **more):
        return Pair("unpaired", None, compiled(), lacks="method", method=Identity(name), **more)

    pairs = [*SAME, alone("C:New()", is_proven=True), alone("C:Unused()")]
    report = report_of(counted(pairs, attrs.evolve(OPEN, proven=1)))
    lists = {
        "Added methods": ["C:New(), 10 bytes"],
        "Compiled only in the diff": ["C:Unused(), 10 bytes"],
    }
    assert (text.name_lists(report), verdict.outcome(report)) == (lists, "different")
    assert "No diffs" not in text.verdict(report)


def test_shares_with_no_pairs_are_never_the_same():
    assert verdict.outcome(report_of(counted(SAME), is_sum_of_shares=True)) == "inconclusive"


def test_a_later_context_can_put_an_earlier_one_in_doubt():
    ledger = MarkLedger()

    def pairs():
        yield sized(1, 10, 10, marks=Marks(False, candidates=[7]))
        yield sized(2, 10, 10, marks=Marks(False, candidates=[8], inherited=[8]))
        yield sized(3, 10, 10, marks=Marks(False, candidates=[9], inherited=[9]))
        yield sized(4, 10, 10, marks=Marks(True, candidates=[7]))
        ledger.note(Marks(False, set=[7, 8]), Marks(False, set=[8]))

    kinds = {pair.context: pair.kind for pair in ledger.decide(pairs())}
    assert kinds == {1: "unsure", 2: "same", 3: "unsure", 4: "same"}


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), max_size=40), st.integers(1, 4))
def test_partitions_give_the_report_of_the_whole(sizes, count):
    marks = Marks(False, candidates=[7])
    pairs = [sized(number, *both, marks=marks) for number, both in enumerate(sizes, 1)]
    parts = []
    for index in range(count):
        writer = PairWriter(lambda numbers: {n: pairs[n - 1].method for n in numbers})
        collection = chosen(counted(writer.keep(pairs[index::count])), is_partition=True)
        stored = writer.finish(MarkLedger(disputed={7} if index == count - 1 else set()))
        share = PartitionId(work="", partition=Partition(index, count))
        part = PartOfWork(of=share, choice=RANKING, folder="")
        parts.append(report_of(attrs.evolve(collection, pairs=stored), part=part))
    whole = report_of(chosen(counted(MarkLedger(disputed={7}).decide(pairs))))
    assert plain(attrs.evolve(whole_report(parts, "")[0], advice=())) == plain(whole)


def test_a_tally_keeps_few_changes_and_chooses_as_from_all():
    sizes = random.Random(1)
    pairs = [sized(n, sizes.randrange(1, 999), sizes.randrange(1, 999)) for n in range(45_000)]
    kept, everything = counted(pairs), counted(pairs, ranking=Ranking(top=0, limit=len(pairs)))
    assert len(kept.methods) <= 20 < len(everything.methods)
    assert chosen(kept) == chosen(everything)


def blocks(*instructions):
    lines = (
        f"G_M1_IG{n:02}:\n  {each}\n  jmp G_M1_IG{n + 1:02}" for n, each in enumerate(instructions)
    )
    return "\n".join(lines)


def test_every_form_shows_one_inserted_block_as_the_same_lines():
    before = [f"add eax, {number}" for number in range(12)]
    listings = {"base_listing": blocks(*before), "diff_listing": blocks("nop", *before)}
    collection = counted([sized(1, 10, 11)])
    change = attrs.evolve(collection.methods[0], **listings)
    report = report_of(attrs.evolve(collection, methods=[change]))

    added = [line[1:] for line in code_diff.unified(change) if line[0] in "+-"]
    assert len(added) == 3
    assert "  nop" in added
    example = markdown.render(report).partition("```diff")[2].partition("```")[0]
    assert re.findall(r"^[+-](.*)", example, re.MULTILINE) == added
    packed = re.search(r'type="text/plain">(.*?)</script>', html.render(report))[1]
    texts, (runs,) = json.loads(gzip.decompress(base64.b64decode(packed)))
    (changed,) = [sides for kind, *sides in runs if kind == "changed"]
    assert [[texts[at] for at in side] for side in changed] == [[], added]


def unified(base, diff):
    change = counted([sized(1, 10, 11)]).methods[0]
    return list(code_diff.unified(attrs.evolve(change, base_listing=base, diff_listing=diff)))


def listing(*blocks):
    lines = (
        [f"G_M1_IG{n:02}:", *(f"       {each}" for each in block)] for n, block in enumerate(blocks)
    )
    return "\n".join(line for block in lines for line in block)


def test_a_line_with_other_registers_does_not_pass_for_unchanged():
    base = listing(["mov      edi, eax", "mov      rdi, gword ptr [rcx+8*rdi]", "ret"])
    diff = listing(["mov      rdi, gword ptr [rcx+8*rax]", "ret"])
    assert "".join(line[0] for line in unified(base, diff)) == "@ --+ "
    base, diff = (f"{base}\n       inc      ecx", f"{diff}\n       inc      edx")
    assert "".join(line[0] for line in unified(base, diff)) == "@ -~ ~@"


def test_moved_blocks_and_other_registers_do_not_bury_a_removed_instruction():
    names = ("add", "sub", "xor", "imul", "and", "or")
    base = [[*(f"{name:8} eax, {n}" for n in range(20)), "ret"] for name in names]
    diff = [[line.replace("eax", "ecx") for line in block] for block in reversed(base)]
    del diff[2][5]
    changed = [line for line in unified(listing(*base), listing(*diff)) if line[0] in "+-"]
    assert [line for line in changed if "G_M1" not in line] == ["-       imul     eax, 5"]


@pytest.mark.parametrize(
    ("diff", "sentence"),
    [
        ([["mov      ecx, dword ptr [rdi+0x08]", "add      ecx, 4"], ["ret"]], "registers differ"),
        ([["mov      eax, dword ptr [rdi+0x10]", "add      eax, 4"], ["ret"]], "offsets differ"),
        ([["mov      eax, dword ptr [rdi+0x08]", "add      eax, 5"], ["ret"]], "constants differ"),
        (
            [["ret"], ["mov      eax, dword ptr [rdi+0x08]", "add      eax, 4"]],
            "the order of blocks differs",
        ),
        ([["mov      eax, dword ptr [rdi+0x08]", "sub      eax, 4"], ["ret"]], None),
    ],
)
def test_what_alone_differs(diff, sentence):
    base = listing(["mov      eax, dword ptr [rdi+0x08]", "add      eax, 4"], ["ret"])
    assert sole_difference(Both(base, listing(*diff))) == (sentence and f"only {sentence}")


def test_removed_lines_name_the_labels_that_are_shown():
    base = [
        "cmp",
        "jae G_M1_IG03",
        "js G_M1_IG02",
        "load",
        "G_M1_IG02:",
        "ret",
        "G_M1_IG03:",
        "int3",
    ]
    diff = ["G_M1_IG02:", "cmp", "load", "G_M1_IG03:", "ret"]
    lines = unified("\n".join(base), "\n".join(diff))
    assert lines[lines.index(" ret") - 1] == " G_M1_IG03:"
    removed = [line[1:] for line in lines if line.startswith("-")]
    assert removed == ["jae G_M1_IG03_base", "js G_M1_IG03", "G_M1_IG03_base:", "int3"]


@given(st.lists(st.sampled_from("abc"), max_size=30), st.lists(st.sampled_from("abc"), max_size=30))
def test_hunks_have_every_changed_line_and_runs_every_line(base, diff):
    base, diff = (lines_of("\n".join(side)) for side in (base, diff))
    runs = align(Both(base, diff))
    assert [line for run in runs for line in run.base] == base
    assert [line for run in runs for line in run.diff] == diff
    for run in runs:
        before, after = ([line.text for line in side] for side in (run.base, run.diff))
        assert run.is_changed == (before != after)
    shown = [run for hunk in hunks(runs) for run in hunk if run.is_changed]
    assert shown == [run for run in runs if run.is_changed]


@pytest.mark.parametrize(
    ("option", "guid", "is_one_program", "names"),
    [
        ("JitNoInline", "a", True, "shadowed"),
        ("JitNoInline", "a", False, "base diff"),
        ("JitNoInline", "b", True, "base diff"),
        ("EnableAVX2", "a", True, "base diff"),
        ("JitClassProfiling", "a", True, "base diff"),
        ("TieredPGO", "a", True, "base diff"),
    ],
)
def test_which_recordings_two_sides_need(option, guid, is_one_program, names):
    read = dict.fromkeys(["JitNoInline", "EnableAVX2", "JitClassProfiling"], "integer")
    jits = Both(Jit("jit", "0", "a", read), Jit("jit", "0", guid, read))
    sides = Both(SideSpec(), SideSpec(jit_options={option: "1"}))
    assert list(runs_for(sides, jits, {}, is_one_program=is_one_program)) == names.split()
