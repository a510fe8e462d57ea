"""Which names count as the same method, and that pairing loses no context."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spmi.compare.likeness import most_alike
from spmi.compare.pairing import Partners, Rivals, Single, Unmatched, match
from spmi.engines.replay_types import Compilation
from spmi.mch.header import ContextInfo
from spmi.mch.names import unnumbered


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("C+<>c:<M>b__0_0(int)", "C+<>c:<M>b__12_1(int)"),
        ("C+<>c__DisplayClass3_0:<M>b__1()", "C+<>c__DisplayClass4_1:<M>b__2()"),
        ("C:<M>g__Twice|3_0(int)", "C:<M>g__Twice|14_2(int)"),
        ("B`1[int]:Start[C+<M>d__5](byref)", "B`1[int]:Start[C+<M>d__6](byref)"),
        ("<>f__AnonymousType0`1[int]:ToString()", "<>f__AnonymousType3`1[int]:ToString()"),
        ("Program+total@12-1:Invoke(int)", "Program+total@19-2:Invoke(int)"),
        ("C+_Closure$__1-0:_Lambda$__0()", "C+_Closure$__2-0:_Lambda$__1()"),
    ],
)
def test_a_compilers_numbers_do_not_count(before, after):
    assert unnumbered(before) == unnumbered(after)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Vector2:Dot()", "Vector3:Dot()"),
        ("Func`1[int]:Invoke()", "Func`2[int]:Invoke()"),
        ("C:<M1>b__0_0()", "C:<M2>b__0_0()"),
        ("C:Regex1_Check()", "C:Regex2_Check()"),
        ('"me@1"', '"me@2"'),
    ],
)
def test_other_numbers_do(first, second):
    assert unnumbered(first) != unnumbered(second)


NAMES = ["C:M(int)", "C:M(long)", "C:N()", *(f"C+<>c:<M>b__0_{n}()" for n in range(3))]
CONTEXTS = st.lists(
    st.tuples(st.sampled_from(NAMES), st.sampled_from(["Tier0", "Tier1"]), st.integers(0, 2)),
    max_size=8,
)


def recording(contexts, is_base):
    return [
        Unmatched(
            is_base=is_base,
            info=ContextInfo(number, name, "assembly", tier),
            name=name,
            compilation=Compilation(number, "succeeded", code_digest=code),
            il_shape=code,
        )
        for number, (name, tier, code) in enumerate(contexts)
    ]


@given(CONTEXTS, CONTEXTS)
def test_every_context_is_in_one_match(base, diff):
    contexts = [*recording(base, True), *recording(diff, False)]
    matched = []
    for found in match(contexts):
        if isinstance(found, Single):
            matched.append(found.context)
            continue
        before, after = found[:2] if isinstance(found, Rivals) else ([found.base], [found.diff])
        assert all(context.is_base for context in before)
        assert not any(context.is_base for context in after)
        taken = found.taken if isinstance(found, Rivals) else ()
        matched += [context for context in (*before, *after) if context not in taken]
    assert sorted(matched) == sorted(contexts)


@given(CONTEXTS, st.randoms())
def test_the_order_of_recording_does_not_matter(contexts, chance):
    shuffled = chance.sample(contexts, len(contexts))
    for base, diff in match([*recording(contexts, True), *recording(shuffled, False)]):
        assert (base.name, base.compilation.code_digest) == (
            diff.name,
            diff.compilation.code_digest,
        )


def lambdas(is_base, *bodies):
    """Each body is the tokens of its IL."""
    contexts = [(f"C+<>c:<M>b__0_{n}()", "FullOpts", hash(body)) for n, body in enumerate(bodies)]
    compiled = zip(recording(contexts, is_base), bodies, strict=True)
    return [context._replace(il_tokens=body) for context, body in compiled]


def test_an_edited_lambda_is_paired_beside_a_new_one():
    base, diff = lambdas(True, (1, 2)), lambdas(False, (1, 3, 2), (4,))
    assert list(match(base + diff)) == [Partners(base[0], diff[0]), Single(diff[1], "method")]


def test_a_new_lambda_can_take_the_number_of_an_edited_one():
    base, diff = lambdas(True, (1, 2)), lambdas(False, (4,), (1, 3, 2))
    assert list(match(base + diff)) == [Partners(base[0], diff[1]), Single(diff[0], "method")]


@pytest.mark.parametrize("added", [0, 2500, 5000])
def test_thousands_of_edited_bodies_keep_their_partners_beside_a_new_one(added):
    base = [(number, number, "old") for number in range(5000)]
    diff = [(number, number, "new") for number in range(5000)]
    diff.insert(added, ("another",))
    assert most_alike(base, diff) == [(at, at + (at >= added)) for at in range(5000)]


@pytest.mark.parametrize("names", [NAMES[:2], NAMES[3:5]])
def test_two_methods_of_an_unchanged_assembly_are_no_partners(names):
    base, diff = (
        recording([(names[0], "Tier1", 1)], True),
        recording([(names[1], "Tier1", 2)], False),
    )
    assert [type(found) for found in match(base + diff)] == [Partners]
    unchanged = [context._replace(is_rebuilt=False) for context in base + diff]
    assert [type(found) for found in match(unchanged)] == [Single, Single]


@pytest.mark.parametrize(("il", "kinds"), [(1, [Single, Single]), (2, [Partners])])
def test_only_an_edit_pairs_other_tiers(il, kinds):
    base = recording([("C:N()", "Tier0", 1)], True)
    diff = recording([("C:N()", "InstrumentedTier0", il)], False)
    assert [type(found) for found in match(base + diff)] == kinds
