"""Merges, as the algorithms find them and as SciPy's linkage matrix lists them."""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.checks import saved_array
from pyml_array.disjoint_sets import root_of
from pyml_array.errors import InputError
from pyml_array.estimator import Estimator
from pyml_array.jit import kernel
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._neighbors.tree import Ints


class Merges(NamedTuple):
    """Each merge names any one row of each of its two clusters."""

    first: Ints
    second: Ints
    heights: Floats


def room_for_merges(rows: int) -> Merges:
    return Merges(np.zeros(rows - 1, np.int64), np.zeros(rows - 1, np.int64), np.zeros(rows - 1))


def linkage_matrix(merges: Merges, by_height: bool) -> Floats:
    """Number the clusters of merges, taken in their own order or `by_height`."""
    count = len(merges.heights)
    order = np.argsort(merges.heights) if by_height else np.arange(count)
    if by_height and not np.diff(merges.heights[order]).all():
        order = np.argsort(merges.heights, kind="stable")  # which is several times slower
    matrix, sets = np.empty((count, 4)), np.ones((3, count + 1), np.int64)
    sets[:2] = np.arange(count + 1)
    _number_clusters(merges, order, sets, matrix)
    return matrix


@kernel
def _number_clusters(merges: Merges, order: Ints, sets: Ints, matrix: Floats) -> None:
    """`sets` has a parent, a cluster's number and a size for each row. A root's are up to date."""
    parents, numbers, sizes = sets[0], sets[1], sets[2]
    for step in range(len(order)):
        a = root_of(parents, merges.first[order[step]])
        b = root_of(parents, merges.second[order[step]])
        matrix[step, 0], matrix[step, 1] = min(numbers[a], numbers[b]), max(numbers[a], numbers[b])
        matrix[step, 2], matrix[step, 3] = merges.heights[order[step]], sizes[a] + sizes[b]
        root = parents[a] = parents[b] = b + (a - b) * (sizes[a] > sizes[b])
        numbers[root], sizes[root] = len(parents) + step, sizes[a] + sizes[b]


def read_linkage(Z: Any, name: str = "Z") -> tuple[Ints, Floats]:
    """Return the checked children and heights of a linkage matrix or a fitted model."""
    if isinstance(Z, Estimator):
        Z._require_fitted()
        Z = getattr(Z, "linkage_matrix_", Z)
    matrix = saved_array(Z, name, (None, 4))
    pairs, rows = matrix[:, :2], len(matrix) + 1
    is_early = pairs < rows + np.arange(rows - 1)[:, np.newaxis]
    if not (is_early.all() and np.array_equal(np.sort(pairs, None), np.arange(2 * rows - 2))):
        raise InputError(
            f"{name} is not a linkage matrix: its first two columns must name each cluster once, "
            "after it is formed"
        )
    if matrix[:, 2].min() < 0:
        raise InputError(f"{name} has a negative height in row {matrix[:, 2].argmin()}")
    return pairs.astype(np.int64), matrix[:, 2].astype(np.float64)


@kernel
def leaf_spans(children: Ints) -> tuple[Ints, Ints]:
    """Return where each cluster starts among the leaves of the dendrogram, and its size."""
    rows = len(children) + 1
    starts, sizes = np.empty(2 * rows - 1, np.int64), np.empty(2 * rows - 1, np.int64)
    for row in range(rows):
        sizes[row] = 1
    for step in range(rows - 1):
        sizes[rows + step] = sizes[children[step, 0]] + sizes[children[step, 1]]
    starts[-1] = 0
    for step in range(rows - 2, -1, -1):
        starts[children[step, 0]] = starts[rows + step]
        starts[children[step, 1]] = starts[rows + step] + sizes[children[step, 0]]
    return starts, sizes
