"""From a tree of merges to flat clusters."""

from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.jit import kernel
from pyml_array.parameters import real, whole
from pyml_cluster._hierarchy.merges import read_linkage
from pyml_cluster._neighbors.tree import Ints


def cut_tree(Z: Any, n_clusters: int | None = None, height: float | None = None) -> Ints:
    """Return a label per row, numbered in order of appearance.

    Args:
        Z: A linkage matrix or a fitted `AgglomerativeClustering`.
        n_clusters: Undo the last merges, until there are so many clusters.
        height: Or undo those above this height, and all that build on them.

    >>> cut_tree([[0, 2, 1, 2], [1, 3, 4.5, 3]], height=2)
    array([0, 1, 0])
    """
    children, heights = read_linkage(Z)
    if (n_clusters is None) == (height is None):
        raise InputError("give either n_clusters or height")
    if height is None:
        rows = len(heights) + 1
        is_kept = np.arange(rows - 1) < rows - cluster_count(n_clusters, rows)
    else:
        is_kept = heights <= real(height, "height", 0, np.inf, "[]")
    return _labels(children, is_kept, np.arange(2 * len(heights) + 1))


def cluster_count(n_clusters: object, rows: int) -> int:
    """Check `n_clusters` for so many rows."""
    count = whole(n_clusters, "n_clusters", 1)
    if count > rows:
        raise InputError(f"n_clusters is {count:,}, but there are only {rows:,} rows")
    return count


@kernel
def _labels(children: Ints, is_kept: Any, roots: Ints) -> Ints:
    rows = len(children) + 1
    for step in range(rows - 1):
        for side in range(2):
            if children[step, side] >= rows and not is_kept[children[step, side] - rows]:
                is_kept[step] = False
    for step in range(rows - 2, -1, -1):
        if is_kept[step]:
            roots[children[step, 0]] = roots[children[step, 1]] = roots[rows + step]
    labels, numbers, used = np.empty(rows, np.int64), np.zeros(len(roots), np.int64), 0
    for row in range(rows):
        if not numbers[roots[row]]:
            used += 1
            numbers[roots[row]] = used
        labels[row] = numbers[roots[row]] - 1
    return labels
