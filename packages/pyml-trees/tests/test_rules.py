import math
import pickle
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyml_array import InputError
from pyml_trees import Rule, association_rules

ALGORITHMS = ("eclat", "lcm", "fp-growth", "apriori")
BASKETS = [["milk", "bread"], ["bread", "butter"], ["beer"], ["milk", "bread", "butter"]]


def subsets(items):
    sizes = range(1, len(items) + 1)
    return [frozenset(subset) for size in sizes for subset in combinations(items, size)]


def exact_rules(baskets):
    def share(items):
        return Fraction(sum(items <= basket for basket in baskets), len(baskets))

    for whole in {subset for basket in baskets for subset in subsets(basket)}:
        for left in subsets(whole)[:-1]:
            confidence, prior = share(whole) / share(left), share(whole - left)
            conviction = (1 - prior) / (1 - confidence) if confidence < 1 else math.inf
            yield Rule(left, whole - left, share(whole), confidence, confidence / prior, conviction)


@settings(max_examples=150)
@given(st.lists(st.frozensets(st.sampled_from("abcde")), min_size=1, max_size=20), st.data())
def test_rules_agree_with_exact_arithmetic_on_the_boundary(baskets, data):
    rules = list(exact_rules(baskets))
    limits = []
    for field, lowest in zip(range(2, 6), (Fraction(1, 100), 0, 0, 0), strict=True):
        reached = sorted({rule[field] for rule in rules}) or [lowest]
        limits.append(data.draw(st.just(lowest) | st.sampled_from(reached)))
    max_length = data.draw(st.integers(2, 5))
    expected = {
        Rule(*rule[:2], *map(float, rule[2:]))
        for rule in rules
        if all(value >= limit for value, limit in zip(rule[2:], limits, strict=True))
        and len(rule.antecedent | rule.consequent) <= max_length
    }
    algorithm = data.draw(st.sampled_from(ALGORITHMS))
    found = association_rules(baskets, *map(float, limits), max_length, algorithm=algorithm)
    assert len(found) == len(expected)
    assert set(found) == expected


def test_the_manuals_receipts(shared_data):
    table = pd.read_csv(shared_data / "clml/pos.csv.gz")
    rules, *others = (
        association_rules(table, 0.02, max_length=3, key="ID番号", item="商品名", algorithm=name)
        for name in ALGORITHMS
    )
    assert len(rules) == 4532
    assert others == [rules] * 3
    (rule,) = (rule for rule in rules if rule[:2] == ({"野菜"}, {"菓子"}))
    assert rule.support == 384 / 2274
    assert rule[3:] == pytest.approx((0.3144963145, 1.1053548982, 1.0437279138), abs=1e-10)


def test_thresholds_that_were_rounded_on_the_way_are_reached():
    baskets = [["a", "b"]] * 7 + [["a"]] * 3 + [["b"]] * 14 + [[]] * 76
    confidence = 0.07 / 0.1
    lift, conviction = confidence / 0.21, (1 - 0.21) / (1 - confidence)
    assert confidence > 0.7
    assert len(association_rules(baskets, 0.07, confidence, lift, conviction)) == 1
    for limits in np.diag([confidence, lift, conviction]):
        assert not association_rules(baskets, 0.07, *(limits + 1e-9))


def test_more_rules_than_the_first_buffer_holds():
    rules = association_rules(np.ones((3, 13)), 1)
    assert len(rules) == 3**13 - 2**14 + 1
    assert rules[-1].antecedent | rules[-1].consequent == set(range(13))


def test_rules_are_a_sequence():
    rules = association_rules(BASKETS, 0.25)
    listed = list(rules)
    assert [rules[index] for index in range(-len(rules), len(rules))] == listed * 2
    assert rules[1::2] == listed[1::2]
    assert rules[1:] != rules[:-1]
    assert listed[3] in rules
    assert pickle.loads(pickle.dumps(rules)) == rules
    assert rules.sorted_by("lift") == sorted(listed, key=lambda rule: -rule.lift)
    with pytest.raises(IndexError):
        rules[len(rules)]


def test_printing():
    rules = association_rules(BASKETS, 0.25, min_confidence=1)
    assert str(rules[-1]) == (
        "butter, milk -> bread (support 0.25, confidence 1, lift 1.333, conviction inf)"
    )
    assert str(rules[:0]) == "0 rules"
    lines = str(association_rules(np.ones((1, 4)), 1)).splitlines()
    assert (lines[0], len(lines), lines[-1]) == ("50 rules", 23, "and 30 more")


@pytest.mark.parametrize("support", [0.25, 1])
def test_data_frames(support):
    rules = association_rules(BASKETS, support)
    in_pandas, in_polars = rules.to_frame(), rules.to_frame("polars")
    assert list(in_pandas.columns) == in_polars.columns == list(Rule._fields)
    assert list(in_pandas.itertuples(index=False)) == list(rules)
    assert [(set(a), set(c), *rest) for a, c, *rest in in_polars.rows()] == list(rules)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_confidence": 60}, "min_confidence is a fraction.*percentage"),
        ({"min_lift": -1}, "min_lift"),
        ({"min_conviction": math.nan}, "min_conviction"),
        ({"max_length": 1}, "max_length.*at least 2"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(InputError, match=message):
        association_rules(BASKETS, 0.5, **options)


def test_items_of_mixed_types_become_text_in_polars():
    frame = association_rules([["a", 1]], 1.0).to_frame("polars")
    assert sorted(frame["antecedent"].to_list()) == [["1"], ["a"]]
