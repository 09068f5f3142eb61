"""Cutting a grown tree back: to a number of leaves, or by cost and complexity."""

import heapq
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_trees._nodes import IN_POOL, LEAF
from pyml_trees._tree import WEIGHT, Indices, Tree, pooled


def pruned(tree: Tree, max_leaves: int, alpha: float) -> Tree:
    """Return the tree that best-first growth would give, less the splits not worth `alpha`."""
    if tree.n_leaves > max_leaves:
        tree = _with_splits(tree, _best_first(tree.children_left, tree.gains(), max_leaves - 1))
    if alpha > 0 and tree.node_count > 1:
        tree = _with_splits(tree, weakest_links(tree)[0] > alpha)
    return tree


def weakest_links(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the alpha at which each split goes, and the impurity that its going adds.

    Splits that go together all have their impurity on the highest one; the others have NaN.
    """
    unit = tree.scale * (tree.scale / float(tree.stats[0, WEIGHT]))
    alphas, added = _link_strengths(tree.children_left, tree.gains())
    return alphas * unit, added * unit


def _with_splits(tree: Tree, stays: NDArray[np.bool_]) -> Tree:
    """Keep the splits that `stays` marks, which must include each one's parent."""
    is_kept = np.zeros(tree.node_count, bool)
    is_kept[0] = is_kept[tree.children_left[stays]] = is_kept[tree.children_right[stays]] = True
    new_leaves = np.flatnonzero(is_kept & ~stays & ~tree.is_leaf)
    nodes, pool, means = tree.nodes.copy(), tree.pool, tree.means()[new_leaves]
    in_pool = nodes["test"][-1] & IN_POOL
    nodes["test"][new_leaves], nodes["link"][new_leaves] = LEAF | in_pool, new_leaves
    if in_pool:
        listed = means != 0
        listed[:, 0] |= ~listed.any(axis=1)
        starts, lists = pooled(listed.sum(axis=1), np.nonzero(listed)[1], means[listed])
        nodes["value"][new_leaves], pool = len(pool) + starts, np.concatenate([pool, lists])
    else:
        nodes["value"][new_leaves] = means[:, 0]
    nodes["link"] = (np.cumsum(is_kept) - 1)[nodes["link"]]
    return replace(tree, nodes=nodes[is_kept], pool=pool, stats=tree.stats[is_kept])


@kernel
def _best_first(left: Indices, gains: NDArray[np.float64], splits: int) -> NDArray[np.bool_]:
    stays = np.zeros(len(left), np.bool_)
    waiting = [(-gains[0], 0)]
    for _ in range(splits):
        node = heapq.heappop(waiting)[1]
        stays[node] = True
        for child in range(left[node], left[node] + 2):
            if left[child] >= 0:
                heapq.heappush(waiting, (-gains[child], child))
    return stays


@kernel
def _link_strengths(left: Indices, gains: NDArray[np.float64]) -> tuple[Any, Any]:
    """Group the splits, strongest first: a group stronger than its parent's goes with that one.

    It gives Breiman's sequence in n log n steps, where pruning link by link takes n squared.
    """
    count = len(left)
    parents, heads = np.full(count, -1), np.arange(count)
    sizes, totals = np.ones(count), gains.copy()
    alphas, added = np.zeros(count), np.full(count, np.nan)
    waiting = [(-gains[node], node) for node in range(count) if left[node] >= 0]
    for _, node in waiting:
        parents[left[node]] = parents[left[node] + 1] = node
    heapq.heapify(waiting)
    while waiting:
        node = heapq.heappop(waiting)[1]
        if heads[node] != node or not np.isnan(added[node]):
            continue
        above = parents[node]
        while above >= 0 and heads[above] != above:
            heads[above] = heads[heads[above]]
            above = heads[above]
        if above < 0 or not np.isnan(added[above]):
            added[node], alphas[node] = totals[node], totals[node] / sizes[node]
        else:
            heads[node] = above
            totals[above] += totals[node]
            sizes[above] += sizes[node]
            heapq.heappush(waiting, (-totals[above] / sizes[above], above))
    for node in range(1, count):
        if left[node] >= 0:
            own = alphas[node] if heads[node] == node else np.inf
            alphas[node] = min(own, alphas[parents[node]])
    return alphas, added
