import gc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyml_array import InputError, set_threads
from pyml_trees import frequent_itemsets

ALGORITHMS = ("eclat", "lcm", "fp-growth", "apriori")
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


def brute_force(baskets, min_count, max_length=None, closed=False):
    counts = Counter(
        frozenset(subset)
        for basket in map(set, baskets)
        for length in range(1, len(basket) + 1)
        for subset in combinations(basket, length)
    )
    absorbed = {
        items - {item}
        for items, count in counts.items()
        for item in items
        if closed and counts.get(items - {item}) == count
    }
    return {
        items: count
        for items, count in counts.items()
        if count >= min_count and len(items) <= (max_length or len(items)) and items not in absorbed
    }


def assert_all_find(baskets, min_count, max_length=None, closed=False):
    support = min_count / len(baskets)
    first, *others = (
        frequent_itemsets(baskets, support, max_length, closed=closed, algorithm=algorithm)
        for algorithm in ALGORITHMS
    )
    assert first == brute_force(baskets, min_count, max_length, closed)
    for other in others:
        assert list(other.items()) == list(first.items())


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from("abcdefgh"), max_size=10), min_size=1, max_size=25),
    st.integers(1, 6),
    st.none() | st.integers(1, 5),
    st.booleans(),
)
def test_small_baskets_agree_with_brute_force(baskets, min_count, max_length, closed):
    assert_all_find(baskets, min(min_count, len(baskets)), max_length, closed)


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(
    ("size", "items", "draws", "skew", "min_count", "max_length"),
    [
        (2000, 12, 8, 0.5, 30, None),  # bitsets of many words
        (4000, 3000, 5, 1.0, 1, None),  # many items, of which each basket has few
        (30_000, 400, 4, 0.0, 2, None),  # lists below the first level
        (30_000, 150, 5, 1.3, 2, 4),  # bitsets that thin out, and a stack that has to grow
    ],
)
def test_large_baskets_agree_with_brute_force(
    size, items, draws, skew, min_count, max_length, closed
):
    chances = 1 / np.arange(1, items + 1) ** skew
    drawn = np.random.default_rng(0).choice(items, (size, draws), p=chances / chances.sum())
    assert_all_find(drawn.tolist(), min_count, max_length, closed)


@each_algorithm
def test_the_manuals_receipts(shared_data, algorithm):
    table = pd.read_csv(shared_data / "clml/pos.csv.gz")
    options = {"key": "ID番号", "item": "商品名", "algorithm": algorithm}
    found = frequent_itemsets(table, 0.02, 3, **options)
    assert Counter(map(len, found)) == {1: 43, 2: 325, 3: 647}
    assert found[frozenset({"野菜", "菓子"})] == 384
    assert len(frequent_itemsets(table, 1e-9, 1, **options)) == 73


@each_algorithm
@pytest.mark.parametrize("support", [0.07, np.float32(0.07)])
def test_support_on_the_boundary(algorithm, support):
    baskets = [["tea", "milk"]] * 7 + [["bread"]] * 93
    assert frequent_itemsets(baskets, support, algorithm=algorithm)[frozenset({"tea", "milk"})] == 7
    assert frequent_itemsets(baskets, 0.0700001, algorithm=algorithm) == {frozenset({"bread"}): 93}


@each_algorithm
def test_a_longer_superset_keeps_a_set_from_being_closed(algorithm):
    baskets = [["a", "b", "c"], ["a", "b", "c"], ["a"]]
    found = frequent_itemsets(baskets, 0.5, 2, closed=True, algorithm=algorithm)
    assert found == {frozenset("a"): 3}


@pytest.mark.parametrize("algorithm", ["eclat", "lcm"])
def test_closed_sets_are_found_without_their_subsets(algorithm):
    baskets = [range(500), range(200, 700), range(500)]
    assert frequent_itemsets(baskets, 0.1, closed=True, algorithm=algorithm) == {
        frozenset(range(200, 500)): 3,
        frozenset(range(500)): 2,
        frozenset(range(200, 700)): 1,
    }


@each_algorithm
def test_very_many_frequent_items(algorithm):
    baskets = [(item, item + 1) for item in range(120_000)]
    found = frequent_itemsets(baskets, 1e-9, algorithm=algorithm)
    assert Counter(map(len, found)) == {1: 120_001, 2: 120_000}


def test_shorter_sets_come_first_and_single_items_by_count_then_name():
    found = frequent_itemsets([["c", "b"], ["c", "a"]], 0.5)
    assert ["".join(sorted(items)) for items in found] == ["c", "a", "b", "ac", "bc"]


@each_algorithm
def test_threads_change_nothing(algorithm):
    matrix = np.random.default_rng(0).random((10_000, 40)) < 0.2

    def search(_=None):
        return list(frequent_itemsets(matrix, 0.008, algorithm=algorithm).items())

    try:
        set_threads(1)
        expected = search()
        set_threads(5)
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(search, range(2))) == [expected] * 2
    finally:
        set_threads(None)
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 2}, "fraction.*percentage"),
        ({"min_support": 0}, r"min_support must be a number in \(0, 1\]"),
        ({"min_support": float("nan")}, "min_support"),
        ({"min_support": "2%"}, "min_support"),
        ({"max_length": 0}, "max_length"),
        ({"max_length": 2.5}, "max_length"),
        ({"algorithm": "fpgrowth"}, "'fp-growth'"),
        ({"closed": "yes"}, "closed"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(InputError, match=message):
        frequent_itemsets([["tea"]], **{"min_support": 0.5, **options})
