"""The heights at which rows first share a cluster."""

from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.jit import kernel
from pyml_array.memory import read_only, require_memory
from pyml_array.parameters import flag
from pyml_array.slices import in_slices
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._distances.sources import pair_place
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._hierarchy.linkage import read_points
from pyml_cluster._hierarchy.merges import leaf_spans, read_linkage
from pyml_cluster._neighbors.tree import Ints

_BLOCK_CELLS = 2**21


class _Heights:
    """Two leaves meet at the latest merge among those between neighbouring leaves on the way."""

    def __init__(self, Z: Any) -> None:
        children, self.heights = read_linkage(Z)
        self.count = len(children) + 1
        starts = leaf_spans(children)[0]
        self.places, self.between = starts[: self.count], np.empty(self.count - 1, np.int64)
        self.between[starts[children[:, 1]] - 1] = np.arange(self.count - 1)

    def write(self, row: int, first: int, out: Floats) -> None:
        """Write the cophenetic distances from `row` to the rows from `first` on."""
        _write_row(self.heights, self.between, self.places, row, first, out)


def cophenetic_distances(Z: Any, *, square: bool = False) -> Floats:
    """Return the height at which each pair of rows meets, as a condensed or a `square` matrix.

    `Z` is a linkage matrix or a fitted `AgglomerativeClustering`.

    >>> cophenetic_distances([[0, 1, 1, 2], [2, 3, 4.5, 3]])
    array([1. , 4.5, 4.5])
    """
    tree, square = _Heights(Z), flag(square, "square")
    count = tree.count
    cells = count * count if square else count * (count - 1) // 2
    way_out = "cophenetic_correlation needs no matrix."
    require_memory(8 * cells, f"the cophenetic distances of {count:,} rows", way_out)
    out = np.empty(cells)

    def write(start: int, stop: int) -> None:
        for row in range(start, stop):
            place = row * count if square else pair_place(count, row, row + 1)
            tree.write(row, 0 if square else row + 1, out[place:])

    in_slices(count, 16 * count, write)
    return out.reshape(count, count) if square else out


def cophenetic_correlation(
    Z: Any, X: Any, metric: Any = "euclidean", *, metric_params: dict[str, Any] | None = None
) -> float:
    """Return Pearson's r between the distances in `X`, given as to `linkage`, and those in `Z`."""
    tree = _Heights(Z)
    measure, data, count = read_points(X, Metric.of(metric, parameters=metric_params))
    if count != tree.count:
        raise InputError(f"Z is a tree of {tree.count:,} rows, but X has {count:,}")
    step, moments, heights = (
        max(1, _BLOCK_CELLS // count),
        np.empty((count - 1, 5)),
        np.empty(count),
    )
    for row in range(count - 1):
        if data.ndim == 1:
            distances = data[pair_place(count, row, row + 1) :]
        elif measure.is_precomputed:
            distances = data[row, row + 1 :]
        else:
            if row % step == 0:
                block = distance_block(measure, data[row : row + step], data[row:])
            distances = block[row % step, row % step + 1 :]
        tree.write(row, row + 1, heights)
        moments[row] = _moments(read_only(distances), heights[: count - 1 - row])
    pairs = np.arange(count - 1, 0, -1)
    means = moments[:, :2] - moments[0, :2]
    x, y = (means - np.average(means, 0, pairs)).T
    xx, yy, xy = moments[:, 2:].sum(axis=0) + np.array([x * x, y * y, x * y]) @ pairs
    if not xx or not yy:
        raise InputError(
            f"there is no correlation, since all {'heights in Z' if xx else 'distances in X'} "
            "are equal"
        )
    return float(np.clip(xy / np.sqrt(xx) / np.sqrt(yy), -1, 1))


@kernel
def _write_row(
    heights: Floats, between: Ints, places: Ints, row: int, first: int, out: Floats
) -> None:
    by_place = np.empty(len(places))
    by_place[places[row]], latest = 0, 0
    for place in range(places[row], len(between)):
        latest = max(latest, between[place])
        by_place[place + 1] = heights[latest]
    latest = 0
    for place in range(places[row] - 1, -1, -1):
        latest = max(latest, between[place])
        by_place[place] = heights[latest]
    for other in range(first, len(places)):
        out[other - first] = by_place[places[other]]


@kernel
def _moments(xs: Floats, ys: Floats) -> tuple[float, float, float, float, float]:
    """Return the means of `ys` and as many `xs`, and the sums of products about them."""
    x = y = xx = yy = xy = 0.0
    for place in range(len(ys)):
        a, b = xs[place] - xs[0], ys[place] - ys[0]
        x, y, xx, yy, xy = x + a, y + b, xx + a * a, yy + b * b, xy + a * b
    a, b = x / len(ys), y / len(ys)
    return xs[0] + a, ys[0] + b, xx - x * a, yy - y * b, xy - x * b
