from collections import Counter

import numpy as np
from scipy import stats

from pyml_array.shuffling import shuffle


def shuffled(count, seed):
    order = np.arange(count)
    shuffle(order, seed)
    return tuple(order)


def test_neighbouring_seeds_give_all_orders_equally_often():
    counts = Counter(shuffled(4, seed) for seed in range(12_000))
    assert len(counts) == 24
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_no_row_is_lost():
    assert sorted(shuffled(1000, 2**63 - 1)) == list(range(1000))
