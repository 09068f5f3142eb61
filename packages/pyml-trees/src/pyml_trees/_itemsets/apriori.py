"""Apriori (Agrawal and Srikant): one pass over the baskets for each length.

The candidates are the unions of two sibling sets whose other subsets are frequent too.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.progress import progress
from pyml_trees._itemsets.baskets import MOST_INDICES, Baskets, Ints, Longs
from pyml_trees._itemsets.budget import Budget
from pyml_trees._itemsets.depth_first import depth_first
from pyml_trees._itemsets.lcm import lcm
from pyml_trees._itemsets.slices import SLICE, filled, until_done
from pyml_trees._itemsets.trie import Trie, find

_CANDIDATE_BYTES = 64


def apriori(
    baskets: Baskets, max_length: int, budget: Budget, between: Callable[[], object]
) -> Trie:
    """Return the frequent sets."""

    def check(candidates: int) -> None:
        size = _CANDIDATE_BYTES * candidates if candidates < MOST_INDICES // 2 else 2**50
        budget.require(size, f"Counting at least {candidates:,} of Apriori's candidates")
        between()

    # Every pair would be a candidate, so pairs are counted where they occur, an item at a time.
    trie = depth_first(lcm, baskets, min(2, max_length), False, budget, between)
    with progress(None, "Searching", " sets") as advance:
        for length in range(3, max_length + 1):
            if trie.longest < length - 1:
                break
            first, stop = trie.levels[-2:]
            parents, items = filled(_join, first, stop, 2, trie.parents, *trie.links, check=check).T
            tree = trie.extended(parents, items, np.zeros_like(items))
            arguments = *baskets.contents, tree.items, tree.children, tree.counts, length
            until_done(_count, 0, baskets.size, *arguments, between=between)
            counts = tree.counts[stop:]
            if (kept := counts >= baskets.min_count).any():
                trie = trie.extended(parents[kept], items[kept], counts[kept])
            budget.check(Counter(dict(enumerate(np.diff(trie.levels).tolist()))))
            advance(int(kept.sum()))
    return trie


@kernel
def _join(
    start: int,
    stop: int,
    candidates: Ints,
    total: Longs,
    parents: Ints,
    items: Ints,
    children: Longs,
    starts: Longs,
    subsets: Ints,
) -> int:
    work, values = 0, advance(items, 0)
    while start < stop and work < SLICE // 16:
        for sibling in range(children[parents[start]], start):
            for place in range(starts[start], starts[start + 1] - 1):
                work += 1
                stem = subsets[place]
                if find(values, children[stem], children[stem + 1], values[sibling]) < 0:
                    break
            else:
                if total[0] < len(candidates):
                    candidates[total[0], 0], candidates[total[0], 1] = start, values[sibling]
                total[0] += 1
        work += 1
        start += 1
    return start


@kernel
def _count(
    start: int,
    stop: int,
    starts: Longs,
    contents: Ints,
    items: Ints,
    children: Longs,
    counts: Ints,
    length: int,
) -> int:
    """Follow each basket down the trie, and count the sets of `length` items that it reaches."""
    work, values, held = 0, advance(items, 0), advance(contents, 0)
    # For each depth: the children that are left, and the end of the items that are left.
    lows, highs, ends = (
        np.empty(length, np.int64),
        np.empty(length, np.int64),
        np.empty(length, np.int64),
    )
    while start < stop and work < SLICE // 4:
        first, depth = starts[start], 0
        lows[0], highs[0], ends[0] = children[0], children[1], starts[start + 1]
        while depth >= 0:
            work += 1
            low, high, end = lows[depth], highs[depth], ends[depth]
            if low == high or end - first < length - depth:
                depth -= 1
                continue
            if high - low < end - first:  # look up the shorter list in the longer
                own = highs[depth] = high - 1
                place = find(held, first, end, values[own])
            else:
                place = end - 1
                own = find(values, low, high, held[place])
            if own >= 0:
                highs[depth] = own
            if place >= 0:
                ends[depth] = place
            if own < 0 or place < 0:
                continue
            if depth == length - 1:
                counts[own] += 1
            else:
                depth += 1
                lows[depth], highs[depth], ends[depth] = children[own], children[own + 1], place
        start += 1
    return start
