"""Choosing and running one of the four searches."""

import math
import time
from collections.abc import Callable

import numpy as np

from pyml_trees._itemsets.apriori import apriori
from pyml_trees._itemsets.baskets import Baskets, Longs
from pyml_trees._itemsets.budget import Budget
from pyml_trees._itemsets.depth_first import depth_first
from pyml_trees._itemsets.eclat import eclat
from pyml_trees._itemsets.fp_growth import fp_growth
from pyml_trees._itemsets.lcm import lcm
from pyml_trees._itemsets.trie import Trie

ALGORITHMS = ("eclat", "lcm", "fp-growth", "apriori")
PRUNE_TO_CLOSED = ("eclat", "lcm")  # the others find all frequent sets, and then filter them
_PATIENCE = 1.0  # seconds


def frequent_sets(baskets: Baskets, algorithm: str, max_length: int, budget: Budget) -> Trie:
    """Return all frequent sets of up to `max_length` items."""
    if algorithm == "eclat":
        return depth_first(eclat, baskets, max_length, False, budget)
    foresee = _foresight(baskets, max_length, False, budget)
    if algorithm == "apriori":
        return apriori(baskets, max_length, budget, foresee)
    search = lcm if algorithm == "lcm" else fp_growth
    return depth_first(search, baskets, max_length, False, budget, foresee)


def closed_sets(
    baskets: Baskets, algorithm: str, max_length: int, budget: Budget
) -> tuple[Trie, Longs]:
    """Return a trie, and which of its sets are closed and have up to `max_length` items."""
    if algorithm not in PRUNE_TO_CLOSED:
        trie = frequent_sets(baskets, algorithm, max_length + 1, budget)
        stop = trie.levels[min(max_length, trie.longest) + 1]
        return trie, 1 + np.flatnonzero(trie.closed()[1:stop])
    if algorithm == "eclat":
        trie = depth_first(eclat, baskets, max_length, True, budget)
    else:
        foresee = _foresight(baskets, max_length, True, budget)
        trie = depth_first(lcm, baskets, max_length, True, budget, foresee)
    return trie, 1 + np.flatnonzero(trie.counts[1:] > 0)


def _foresight(
    baskets: Baskets, max_length: int, closed: bool, budget: Budget
) -> Callable[[], None]:
    """Return what a slower search calls between slices. If it lasts, Eclat sizes its result.

    A search that is bound to be refused could otherwise take minutes to find that out.
    """
    deadline = time.monotonic() + _PATIENCE

    def foresee() -> None:
        nonlocal deadline
        if time.monotonic() > deadline:
            deadline = math.inf
            depth_first(eclat, baskets, max_length, closed, budget)

    return foresee
