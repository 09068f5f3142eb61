"""One fitted tree, seen through scikit-learn's names."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_trees._nodes import BY_CATEGORY, FLAG_BITS, IN_POOL, MISSING_RIGHT

ROWS, WEIGHT, IMPURITY = range(3)
Indices = NDArray[np.int64]


@dataclass(eq=False, repr=False)
class Tree:
    """A binary tree. Node 0 is the root, and each array has an entry per node.

    A row goes left if its value is at most `threshold`, or its category's code is among those of
    `left_categories`. A leaf has the children -1, and the feature and threshold -2.
    """

    nodes: NDArray[Any]  # laid out as `_nodes` says
    pool: NDArray[np.float64]
    stats: NDArray[np.floating[Any]]
    width: int  # classes or outputs
    scale: float = 1.0  # of the values, and squared of the impurities
    weight_scale: float = 1.0
    output: int = 0  # that a leaf of one number adds to

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    @property
    def n_leaves(self) -> int:
        return (len(self.nodes) + 1) // 2

    @property
    def max_depth(self) -> int:
        return int(self.depths.max())

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.asarray(self.nodes["test"] < 0)

    @property
    def is_categorical(self) -> NDArray[np.bool_]:
        return np.asarray(self.nodes["test"] & BY_CATEGORY > 0)

    @cached_property
    def children_left(self) -> Indices:
        return np.where(self.is_leaf, -1, self.nodes["link"]).astype(np.int64)

    @cached_property
    def children_right(self) -> Indices:
        return np.where(self.is_leaf, -1, self.children_left + 1)

    @cached_property
    def feature(self) -> Indices:
        return np.where(self.is_leaf, -2, self.nodes["test"] >> FLAG_BITS).astype(np.int64)

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        """NaN for categories, and infinite where a split only sets the gaps apart."""
        numbers = np.where(self.is_categorical, np.nan, self.nodes["value"])
        return np.where(self.is_leaf, -2.0, numbers)

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.bool_]:
        return np.asarray((self.nodes["test"] & MISSING_RIGHT == 0) & ~self.is_leaf)

    @cached_property
    def n_node_samples(self) -> Indices:
        return self.stats[:, ROWS].astype(np.int64)

    @cached_property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return self.stats[:, WEIGHT].astype(np.float64) * self.weight_scale

    @cached_property
    def impurity(self) -> NDArray[np.float64]:
        return self.stats[:, IMPURITY].astype(np.float64) * self.scale * self.scale

    @cached_property
    def depths(self) -> Indices:
        return _depths(self.children_left)

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """Each node's class shares or mean targets, of shape (nodes, 1, classes or outputs)."""
        return self.means()[:, np.newaxis] * self.scale

    def categories(self, node: int) -> Indices:
        """Return the codes that a split lists. They go to the side that gaps and others don't."""
        return listed_categories(self.nodes[node : node + 1], self.pool)[1]

    def with_columns(self, numbers: NDArray[Any]) -> Self:
        """Return the tree for a table in which its column `j` is column `numbers[j]`."""
        nodes, splits = self.nodes.copy(), ~self.is_leaf
        columns = nodes["test"][splits] >> FLAG_BITS
        nodes["test"][splits] += (numbers[columns] - columns) << FLAG_BITS
        return replace(self, nodes=nodes)

    def means(self) -> NDArray[np.float64]:
        """Return each node's unscaled values, of shape (nodes, `width`)."""
        leaves = np.flatnonzero(self.is_leaf)
        counts, outputs, values = leaf_values(self.nodes[leaves], self.pool, self.output)
        means = np.zeros((len(self.nodes), self.width))
        means[np.repeat(leaves, counts), outputs] = values
        _average_upward(self.children_left, self.stats[:, WEIGHT].astype(np.float64), means)
        return means

    def risks(self) -> NDArray[np.float64]:
        """Return each node's unscaled impurity times its weight."""
        return self.stats[:, WEIGHT].astype(np.float64) * self.stats[:, IMPURITY]

    def gains(self) -> NDArray[np.float64]:
        """Return by how much each split lowers the risk; 0 for a leaf."""
        risks, splits = self.risks(), np.flatnonzero(~self.is_leaf)
        left, gains = self.nodes["link"][splits], np.zeros(len(risks))
        gains[splits] = np.maximum(risks[splits] - risks[left] - risks[left + 1], 0)
        return gains


def spans(starts: NDArray[Any], counts: NDArray[Any]) -> Indices:
    """Return the ranges of `counts` numbers from each of `starts` on, joined."""
    before = np.cumsum(counts, dtype=np.int64) - counts
    return np.asarray(np.repeat(starts - before, counts) + np.arange(counts.sum()))


def listed_categories(splits: NDArray[Any], pool: NDArray[np.float64]) -> tuple[Indices, Indices]:
    """Return how many categories each of these splits lists, and all their codes."""
    in_pool = splits["test"] & IN_POOL > 0
    masks = splits["value"][~in_pool].view(np.uint64).astype("<u8").view(np.uint8)
    bits = np.unpackbits(masks, bitorder="little").reshape(-1, 64)
    at = splits["value"][in_pool].astype(np.int64)
    counts = np.empty(len(splits), np.int64)
    counts[in_pool], counts[~in_pool] = pool[at], bits.sum(axis=1)
    codes, pooled = np.empty(counts.sum(), np.int64), np.repeat(in_pool, counts)
    codes[pooled], codes[~pooled] = pool[spans(at + 1, counts[in_pool])], np.nonzero(bits)[1]
    return counts, codes


def leaf_values(
    leaves: NDArray[Any], pool: NDArray[np.float64], output: int
) -> tuple[Indices, Indices, NDArray[np.float64]]:
    """Return to how many outputs each of these leaves adds, those outputs, and the values."""
    if not leaves["test"][0] & IN_POOL:  # a tree's leaves are all of one kind
        return np.ones(len(leaves), np.int64), np.full(len(leaves), output), leaves["value"]
    at = leaves["value"].astype(np.int64)
    counts = pool[at].astype(np.int64)
    return (
        counts,
        pool[spans(at + 1, counts)].astype(np.int64),
        pool[spans(at + 1 + counts, counts)],
    )


def pooled(counts: Indices, *sections: NDArray[Any]) -> tuple[Indices, NDArray[np.float64]]:
    """Return where each list starts in a new pool, and that pool."""
    sizes = 1 + len(sections) * counts
    starts, pool = np.cumsum(sizes) - sizes, np.empty(sizes.sum())
    pool[starts] = counts
    for index, section in enumerate(sections):
        pool[spans(starts + 1 + index * counts, counts)] = section
    return starts, pool


@kernel
def _depths(left: Indices) -> Indices:
    depths = np.zeros(len(left), np.int64)
    for node in range(len(left)):  # children come after their parent
        if left[node] >= 0:
            depths[left[node]] = depths[left[node] + 1] = depths[node] + 1
    return depths


@kernel
def _average_upward(left: Indices, weights: NDArray[np.float64], means: NDArray[Any]) -> None:
    for node in range(len(left) - 1, -1, -1):
        if left[node] >= 0:
            first, second = left[node], left[node] + 1
            share = weights[second] / (weights[first] + weights[second])
            for output in range(means.shape[1]):
                step = means[second, output] - means[first, output]
                means[node, output] = means[first, output] + share * step
