"""Searches that are too large: they are refused, or can be interrupted."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from pyml_array import InputError
from pyml_trees import association_rules, frequent_itemsets

each_algorithm = pytest.mark.parametrize("algorithm", ["eclat", "lcm", "fp-growth", "apriori"])
COIN_TOSSES = np.random.default_rng(0).random((10_000, 100)) < 0.5


@pytest.fixture
def _little_memory(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**28))


@each_algorithm
@pytest.mark.usefixtures("_little_memory")
@pytest.mark.parametrize("baskets", [np.ones((50, 300)), COIN_TOSSES], ids=["long", "many"])
def test_too_many_sets_are_refused(algorithm, baskets):
    with pytest.raises(InputError, match=r"GiB.*Raise min_support"):
        frequent_itemsets(baskets, 0.01, algorithm=algorithm)


@pytest.mark.usefixtures("_little_memory")
def test_too_many_closed_sets_are_refused():
    with pytest.raises(InputError, match=r"itemsets needs.*Raise min_support"):
        frequent_itemsets(COIN_TOSSES, 0.01, closed=True)


@pytest.mark.usefixtures("_little_memory")
def test_what_the_advice_suggests_fits():
    assert len(frequent_itemsets(np.ones((50, 300)), 0.01, max_length=2)) == 300 + 300 * 299 // 2
    assert len(frequent_itemsets(np.ones((50, 300)), 0.01, closed=True)) == 1


@pytest.mark.usefixtures("_little_memory")
@pytest.mark.parametrize("min_confidence", [0, 0.9])
def test_too_many_rules_are_refused_although_their_sets_fit(min_confidence):
    baskets = np.repeat([[1], [0]], 16, axis=1)
    assert len(frequent_itemsets(baskets, 0.5)) == 2**16 - 1
    with pytest.raises(InputError, match=r"rules needs.*Raise min_support"):
        association_rules(baskets, 0.5, min_confidence)
    assert not association_rules(baskets[:, :14], 0.5, min_lift=3)


@each_algorithm
def test_ctrl_c_stops_a_search(algorithm, assert_stops_on_ctrl_c):
    matrix = np.tile(COIN_TOSSES, (10, 1))
    frequent_itemsets(matrix[:100], 0.1, algorithm=algorithm)  # compiles
    assert_stops_on_ctrl_c(lambda: frequent_itemsets(matrix, 0.05, algorithm=algorithm))


def test_ctrl_c_stops_the_making_of_rules(assert_stops_on_ctrl_c):
    association_rules(np.ones((2, 2)), 0.5)
    assert_stops_on_ctrl_c(lambda: association_rules(np.ones((2, 19)), 0.5, min_lift=2))
