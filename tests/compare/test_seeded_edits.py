"""The quick part of benchmarks/edits.py, with its edits, its truth and its judge."""

import itertools

import pytest
from edited_builds import Builds
from judging import Truth, judge, names_an_edit, passes
from real_code import changed_methods, parse
from seeded import Edit, MisfitError, conflict, planted, random_pairs, read_edits, read_sources

EDITS = {edit.name: edit for edit in read_edits()}
SOURCES = read_sources()


def case(names):
    return tuple(EDITS[name] for name in names.split())


REAL = case(
    "root inlined_library_callee callee_outgrows_inlining lambda async generic "
    "caller_makes_callee_polymorphic callee catch_type literal anonymous_type wide_const table "
    "static_readonly_initializer added_before struct_size no_inlining sealed new_virtual_slot "
    "finalizer initializing_calls"
)
HARMLESS = case(
    "inert renamed_field renamed_method renamed_type renamed_namespace renamed_parameter methods "
    "types assembly_version library_version comment never_run added_method title"
)
# Each of these is alone in what could make its comparison other than `same`.
VALUE = case("folded_value")
PROFILE = case("polymorphic_call")


@pytest.fixture(scope="module")
def builds(once, sdk):
    def build(folder):
        Builds(sdk, folder).build([REAL, HARMLESS, VALUE, PROFILE])

    return Builds(sdk, once("seeded-edits", build))


@pytest.mark.parametrize(
    ("edits", "kind", "outcome"),
    [
        pytest.param(REAL, "run", "different", id="real-run"),
        pytest.param(REAL, "run_pgo", "different", id="real-run_pgo"),
        pytest.param(HARMLESS, "run", "same", id="harmless-run"),
        pytest.param(HARMLESS, "run_pgo", "same", id="harmless-run_pgo"),
        pytest.param(VALUE, "run", "inconclusive", id="value-run"),
        pytest.param(PROFILE, "run_pgo", "inconclusive", id="profile-run_pgo"),
    ],
)
def test_compare_agrees_with_real_runs(builds, edits, kind, outcome):
    for _ in range(3):  # on a busy machine real runs can disagree, and then they show nothing
        truth = builds.truth(edits, kind, [builds.real_run((), kind) for _ in range(2)])
        if truth.right_outcome == outcome:
            break
    assert truth.right_outcome == outcome, truth.methods

    result = builds.compare(edits, kind)
    assert judge(edits, truth, result).faults == []
    if edits is REAL:
        changes = result["changes"]
        assert [e.name for e in edits if not any(names_an_edit(c, (e,)) for c in changes)] == []


def test_every_edit_changes_the_sources():
    assert len(EDITS) == len(read_edits())
    assert [name for name, edit in EDITS.items() if planted(SOURCES, [edit]) == SOURCES] == []


def test_an_edit_that_no_longer_fits_is_an_error():
    with pytest.raises(MisfitError, match="0 times"):
        planted(SOURCES, case("root root"))


def test_pairs_follow_their_seed_and_do_not_conflict():
    edits = list(EDITS.values())
    pairs = random_pairs(SOURCES, edits, 20, seed=1)
    assert len(pairs) == 20
    assert pairs == random_pairs(SOURCES, edits, 20, seed=1)
    assert pairs != random_pairs(SOURCES, edits, 20, seed=2)
    assert conflict(SOURCES, EDITS["root"], Edit("bodies", "other", [["i * 13", "i * 14"]]))
    assert not any(conflict(SOURCES, *pair) for pair in itertools.combinations(REAL[:5], 2))


def listing(operand, name="A:M()"):
    return parse(f"; Assembly listing for method {name} (Tier1)\n       mov      rax, {operand}\n")


def test_the_truth_ignores_addresses_but_not_wide_constants():
    assert not changed_methods([listing("0x7F6DBCC00720")], [listing("0x7A11C5C2D418")])
    assert changed_methods([listing("0x2545F4914F6CDD1D")], [listing("0x2545F4914F6CDD1F")])


def test_the_truth_has_new_methods_but_none_that_vary_or_were_renumbered():
    assert len(changed_methods([listing(1)], [listing(1, "A:N()")])) == 2
    assert not changed_methods([listing(1), listing(2)], [listing(3), listing(3)])
    assert not changed_methods([listing(1, "A:<M>b__0_0()")], [listing(1, "A:<M>b__3_0()")])


EDITED = Truth({"Shop.Pricing:Total"}, by_edit=True)
BY_DATA = Truth({"Shop.Shipping:Marked"})


def result(outcome, *changes, **keys):
    empty = {"reasons": [], "added": [], "removed": []}
    return {"outcome": outcome, "changes": list(changes), **empty, **keys}


def change(*causes):
    causes = [{"kind": kind, "subject": subject} for kind, subject in causes]
    return {"name": "Shop.Pricing:Total(int)", "tier": "FullOpts", "causes": causes}


@pytest.mark.parametrize(
    ("truth", "outcome", "counted", "passed"),
    [
        (EDITED, "different", "right", True),
        (EDITED, "inconclusive", "inconclusive", True),
        (EDITED, "same", "false same", False),
        (EDITED, "failed", "failed", False),
        (Truth(), "same", "right", True),
        (Truth(), "different", "false different", False),
        (BY_DATA, "inconclusive", "right", True),
        (BY_DATA, "same", "false same", False),
        (BY_DATA, "different", "false different", False),
    ],
)
def test_the_judge_flags_a_false_verdict(truth, outcome, counted, passed):
    judgement = judge((), truth, result(outcome))
    assert judgement.counts[counted] == 1
    assert passes(judgement.counts) == passed
    assert bool(judgement.faults) == (counted != "right")


@pytest.mark.parametrize(
    ("causes", "passed"),
    [
        ([("edit", "Shop.Pricing:Total(int)")], True),
        ([("profile", "Shop.Fees:Fee(int)"), ("edit", "Shop.Pricing:Total(int)")], True),
        ([], False),
        ([("edit", "Shop.Pricing:Totals(int)")], False),
        ([("layout", "Shop.Pricing:Total(int)")], False),
    ],
)
def test_the_judge_wants_the_planted_kind_and_subject(causes, passed):
    judgement = judge(case("root"), EDITED, result("different", change(*causes)))
    assert passes(judgement.counts) == passed
    assert bool(judgement.faults) != passed
    assert judgement.counts["listed"] == 1


def test_the_order_of_initialization_may_be_doubted_but_is_no_difference():
    edits = case("initialization_order")
    outcomes = ("same", "inconclusive", "different")
    assert [judge(edits, Truth(), result(each)).counts["right"] for each in outcomes] == [1, 1, 0]


def test_the_judge_wants_renames_and_edits_that_never_ran_listed():
    edits = case("renamed_field never_run")
    assert len(judge(edits, Truth(), result("same", renamed=[], edited_not_run=[])).faults) == 2
    keys = {"renamed": ["Shop.Names:Sold(int)"], "edited_not_run": ["Shop.Refunds:Refund(int)"]}
    assert judge(edits, Truth(), result("same", **keys)).faults == []
