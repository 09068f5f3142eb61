"""The two public functions."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from pyml_array.errors import InputError
from pyml_array.parameters import choice, flag, real, whole
from pyml_trees._itemsets.baskets import MOST_INDICES, Baskets, frequent_part
from pyml_trees._itemsets.budget import Budget
from pyml_trees._itemsets.reading import read_purchases
from pyml_trees._itemsets.rules import Rules
from pyml_trees._itemsets.search import ALGORITHMS, PRUNE_TO_CLOSED, closed_sets, frequent_sets
from pyml_trees._itemsets.splitting import find_rules

Algorithm = Literal["eclat", "lcm", "fp-growth", "apriori"]
Columns = str | int | Sequence[str | int] | None
_ROUNDING = 1e-12  # a measure this close to its threshold has reached it


def frequent_itemsets(
    transactions: Any,
    min_support: float,
    max_length: int | None = None,
    *,
    closed: bool = False,
    algorithm: Algorithm = "eclat",
    key: Columns = None,
    item: Columns = None,
) -> dict[frozenset[Any], int]:
    """Return each set of items that enough baskets hold, with the number of those baskets.

    Shorter sets come first, and the order is the same for every algorithm.

    >>> frequent_itemsets([["tea", "milk"], ["tea"], ["jam"]], min_support=0.5)
    {frozenset({'tea'}): 2}

    Args:
        transactions: An iterable of baskets, each an iterable of hashable items; a 0/1 array,
            sparse matrix or data frame with a column for each item; or a table, with `item`.
        min_support: The least fraction of baskets, above 0 and at most 1. It is inclusive.
        max_length: The most items in a set.
        closed: Keep only sets that have no superset, of any length, in as many baskets.
        algorithm: All give the same result; the default is the fastest.
        key: The table's column or columns that tell which basket a row belongs to. Without it,
            each row is a basket.
        item: The table's column of items. Several columns give items such as "colour = red".
    """
    algorithm, closed = _algorithm(algorithm), flag(closed, "closed")
    length = _length(max_length, 1)
    baskets = _read(transactions, min_support, key, item)
    advice = "Raise min_support, or limit the sets with max_length"
    if not closed:
        trie = frequent_sets(baskets, algorithm, length, Budget(f"{advice} or closed=True."))
        return trie.all_counts()
    if algorithm not in PRUNE_TO_CLOSED:
        advice += ", or use algorithm='eclat' or 'lcm', which skip the sets that aren't closed"
    trie, sets = closed_sets(baskets, algorithm, length, Budget(f"{advice}."))
    return trie.counts_of(sets)


def association_rules(
    transactions: Any,
    min_support: float,
    min_confidence: float = 0,
    min_lift: float = 0,
    min_conviction: float = 0,
    max_length: int | None = None,
    *,
    algorithm: Algorithm = "eclat",
    key: Columns = None,
    item: Columns = None,
) -> Rules:
    """Return each split of a frequent set into two sides that reaches all the thresholds.

    Thresholds are inclusive, and `Rule` defines the measures. `max_length` counts the items of
    both sides together. The other arguments are those of `frequent_itemsets`.

    >>> association_rules([["tea", "milk"], ["tea"], ["jam"]], 0.3, min_confidence=0.6)
    1 rule
       support  confidence        lift  conviction  rule
        0.3333           1         1.5         inf  milk -> tea
    """
    thresholds = (
        _fraction(min_confidence, "min_confidence", "[]"),
        _threshold(min_lift, "min_lift"),
        _threshold(min_conviction, "min_conviction"),
    )
    algorithm, length = _algorithm(algorithm), _length(max_length, 2)
    baskets = _read(transactions, min_support, key, item)
    every_rule = thresholds[0] <= baskets.min_count / baskets.size and not any(thresholds[1:])
    advice = "Raise min_support, or limit the rules with max_length"
    budget = Budget(advice + (" or min_confidence." if every_rule else "."), every_rule)
    trie = frequent_sets(baskets, algorithm, length, budget)
    budget = Budget("Raise min_support, min_confidence or min_lift, or set max_length.")
    return Rules(trie, find_rules(trie, thresholds, budget))


def _read(transactions: Any, min_support: float, key: Columns, item: Columns) -> Baskets:
    support = _fraction(min_support, "min_support", "(]")
    purchases = read_purchases(transactions, key, item)
    return frequent_part(purchases, max(1, math.ceil(support * purchases.size)))


def _algorithm(name: object) -> Any:
    return choice(name, "algorithm", ALGORITHMS)


def _length(max_length: object, least: int) -> int:
    return MOST_INDICES if max_length is None else whole(max_length, "max_length", least)


def _fraction(value: Any, name: str, ends: str) -> float:
    if isinstance(value, numbers.Real) and not value <= 1 and value == value:
        raise InputError(
            f"{name} is a fraction of at most 1, got {value!r}. Divide a percentage by 100"
            + ", and a count by the number of baskets" * (name == "min_support")
        )
    return _threshold(value, name, 1, ends)


def _threshold(value: Any, name: str, high: float = math.inf, ends: str = "[]") -> float:
    """Return the least measure that counts as reaching `value`."""
    if isinstance(value, np.floating):
        value = float(str(value))  # float32's 0.07 means 0.07
    return real(value, name, 0, high, ends) * (1 - _ROUNDING)
