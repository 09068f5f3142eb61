"""The heights at which rows first share a cluster."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyml_array.errors import InputError
from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import advance
from pyml_array.memory import read_only, require_memory
from pyml_array.parameters import flag
from pyml_array.slices import in_slices
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._distances.sources import pair_place
from pyml_cluster._distances.tiles import MANY, Floats
from pyml_cluster._hierarchy.linkage import read_points
from pyml_cluster._hierarchy.merges import leaf_spans, read_linkage
from pyml_cluster._neighbors.tree import Ints

_BLOCK_CELLS = 2**19


class _Dendrogram(NamedTuple):
    """Two leaves meet at the latest merge among those between neighbouring leaves on the way.

    Attributes:
        between: The merge that joins each two neighbouring leaves.
        places: Where each row is among the leaves.
    """

    heights: Floats
    between: Ints
    places: Ints


def _dendrogram(Z: Any) -> _Dendrogram:
    children, heights = read_linkage(Z)
    starts, between = leaf_spans(children)[0], np.empty(len(heights), np.int64)
    between[starts[children[:, 1]] - 1] = np.arange(len(heights))
    return _Dendrogram(heights, between, starts[: len(heights) + 1])


def _row_starts(count: int, is_square: bool) -> Ints:
    """Return where each row of a flat matrix has its column 0, or would have if it is condensed."""
    rows = np.arange(count)
    return rows * count if is_square else np.asarray(pair_place(count, rows, 0))  # type: ignore[arg-type]


def cophenetic_distances(Z: Any, *, square: bool = False) -> Floats:
    """Return the height at which each pair of rows meets, as a condensed or a `square` matrix.

    `Z` is a linkage matrix or a fitted `AgglomerativeClustering`.

    >>> cophenetic_distances([[0, 1, 1, 2], [2, 3, 4.5, 3]])
    array([1. , 4.5, 4.5])
    """
    tree, square = _dendrogram(Z), flag(square, "square")
    count = len(tree.places)
    cells = count * count if square else count * (count - 1) // 2
    way_out = "cophenetic_correlation needs no matrix."
    require_memory(8 * cells, f"the cophenetic distances of {count:,} rows", way_out)
    out = np.empty(cells)
    in_slices(count, 4 * count, partial(_write_rows, tree, out, _row_starts(count, square), square))
    return out.reshape(count, count) if square else out


def cophenetic_correlation(
    Z: Any, X: Any, metric: Any = "euclidean", *, metric_params: dict[str, Any] | None = None
) -> float:
    """Return Pearson's r between the distances in `X`, given as to `linkage`, and those in `Z`."""
    tree = _dendrogram(Z)
    measure, data, count = read_points(X, Metric.of(metric, parameters=metric_params))
    if count != len(tree.places):
        raise InputError(f"Z is a tree of {len(tree.places):,} rows, but X has {count:,}")
    moments = np.empty((count - 1, 5))

    def compare(distances: Floats, starts: Ints, first: int) -> None:
        flat = read_only(distances.reshape(-1))
        in_slices(
            len(starts),
            8 * count,
            lambda a, b: _moments(tree, flat, starts[a:b], first + a, moments),
        )

    if measure.is_precomputed:
        compare(data, _row_starts(count, data.ndim == 2)[:-1], 0)
    else:
        step = max(MANY, _BLOCK_CELLS // count)
        for first in range(0, count - 1, step):
            block = distance_block(
                measure, data[first : min(first + step, count - 1)], data[first:]
            )
            compare(block, np.arange(len(block)) * block.shape[1] - first, first)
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


@inlined
def _from_row(tree: _Dendrogram, row: int, by_place: Floats) -> None:
    """Write the height at which a row meets each leaf."""
    heights, between, places = tree
    by_place[places[row]], latest = 0, 0
    for place in range(places[row], len(between)):
        latest = max(latest, between[np.uint64(place)])
        by_place[np.uint64(place + 1)] = heights[np.uint64(latest)]
    latest = 0
    for place in range(places[row] - 1, -1, -1):
        latest = max(latest, between[np.uint64(place)])
        by_place[np.uint64(place)] = heights[np.uint64(latest)]


@kernel
def _write_rows(
    tree: _Dendrogram, out: Floats, starts: Ints, is_square: bool, start: int, stop: int
) -> None:
    places, by_place = advance(tree.places, 0), np.empty(len(starts))
    for row in range(start, stop):
        _from_row(tree, row, by_place)
        cells = advance(out, starts[row])
        for other in range(0 if is_square else row + 1, len(starts)):
            cells[other] = by_place[np.uint64(places[other])]


@kernel
def _moments(tree: _Dendrogram, flat: Floats, starts: Ints, first: int, moments: Floats) -> None:
    """Write rows' mean distance and height to later rows, and the sums of products about those."""
    places, count = advance(tree.places, 0), len(tree.places)
    by_place = np.empty(count)
    for row in range(first, first + len(starts)):
        _from_row(tree, row, by_place)
        distances = advance(flat, starts[row - first])
        x0, y0 = distances[row + 1], by_place[places[row + 1]]
        x = y = xx = yy = xy = 0.0
        for other in range(row + 1, count):
            a, b = distances[other] - x0, by_place[np.uint64(places[other])] - y0
            x, y, xx, yy, xy = x + a, y + b, xx + a * a, yy + b * b, xy + a * b
        a, b = x / (count - 1 - row), y / (count - 1 - row)
        for column, value in enumerate((x0 + a, y0 + b, xx - x * a, yy - y * b, xy - x * b)):
            moments[row, column] = value
