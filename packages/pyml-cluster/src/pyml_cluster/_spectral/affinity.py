"""The matrix of similarities between rows: a dense array, or a CSR matrix."""

from contextlib import suppress
from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.formula import exp, maximum, where
from pyml_array.jit import kernel
from pyml_array.machine.vector import lanes, load, native, store
from pyml_array.memory import require_memory
from pyml_array.slices import in_slices
from pyml_cluster._algebra.products import Floats
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._inputs import nonnegative_table
from pyml_cluster._neighbors.base import NearestNeighbors

DECAYING = {"rbf": "sqeuclidean", "laplacian": "manhattan"}
_LEAST_EXPONENT = -600.0  # below which products would turn into denormals


def require_room(rows: int) -> None:
    """Refuse a dense affinity matrix that can't fit beside its normalised copy."""
    way_out = "Set affinity='nearest_neighbors', which needs no dense matrix."
    require_memory(16 * rows**2, f"An affinity matrix of {rows:,} rows", way_out)


def function_of(affinity: object) -> Any:
    """Return the function that `affinity` is, or is the registered name of; else None."""
    with suppress(InputError):
        if (metric := Metric.of(affinity)).name == "function":
            return metric.function
    return None


def measured(features: Features, affinity: Any, gamma: float) -> Floats:
    """Return the similarities of all pairs of rows, by a kernel's name or by a function."""
    require_room(features.shape[0])
    metric = Metric.of(affinity if callable(affinity) else DECAYING.get(affinity, affinity))
    rows = metric.prepared(features.dense(np.float64))
    try:
        matrix = distance_block(metric, rows, rows)
    except InputError as error:
        raise InputError(
            str(error).replace("metric", "affinity", 1).replace("distances", "values", 1)
        ) from error
    if metric.name == "function":
        return _symmetric(matrix, "affinity")
    if metric.name == "cosine":
        np.maximum(np.subtract(1, matrix, out=matrix), 0, out=matrix)
    else:
        in_slices(len(rows), 8 * len(rows), lambda a, b: _decay(matrix[a:b].reshape(-1), gamma))
    return matrix


def given(features: Features) -> Any:
    """Return a checked matrix of the user's own similarities."""
    rows, columns = features.shape
    matrix = nonnegative_table(features)
    if rows != columns:
        raise InputError(
            f"with affinity='precomputed', X must be square, got shape {features.shape}"
        )
    if features.sparse is None:
        require_room(rows)
        return _symmetric(matrix, "X")
    _check_gaps(abs(matrix - matrix.T), 0, matrix.max(), "X")
    return matrix / 2 + matrix.T / 2


def _symmetric(matrix: Any, name: str) -> Floats:
    """Return the mean of a matrix and its transpose, which may differ only by rounding."""
    mean, peak = np.empty(matrix.shape), matrix.max()

    def fill(start: int, stop: int) -> None:
        gaps = np.subtract(matrix[:, start:stop].T, matrix[start:stop], dtype=float)
        np.add(matrix[start:stop], gaps / 2, out=mean[start:stop])
        _check_gaps(np.abs(gaps, out=gaps), start, peak, name)

    in_slices(len(matrix), 64 * len(matrix), fill)
    return mean


def _check_gaps(gaps: Any, first_row: int, peak: float, name: str) -> None:
    if gaps.max() > 1e-5 * peak:
        row, column = np.add(np.unravel_index(gaps.argmax(), gaps.shape), (first_row, 0))
        raise InputError(
            f"{name} must be symmetric, but its values for rows {row} and {column} differ by "
            f"{gaps.max():g} with their order"
        )


def neighbor_graph(features: Features, count: int, is_precomputed: bool, n_jobs: int | None) -> Any:
    """Return 1 for rows that are among each other's nearest, and ½ if that holds one way."""
    from scipy.sparse import csr_array

    rows = features.shape[0]
    if is_precomputed and features.sparse is not None:
        nearest = _nearest_stored(features, count)
    else:
        table = features.dense(np.float64)
        metric = "precomputed" if is_precomputed else "euclidean"
        index = NearestNeighbors(count, metric=metric, n_jobs=n_jobs)
        nearest = index.fit(table).kneighbors(table, return_distance=False)
    starts = np.arange(0, nearest.size + 1, count)
    graph = csr_array((np.full(nearest.size, 0.5), nearest.ravel(), starts), shape=(rows, rows))
    return graph + graph.T


def _nearest_stored(features: Features, count: int) -> Any:
    """Return each row's nearest columns, among those for which it stores a distance."""
    nonnegative_table(features)
    graph, stored = features.sparse, np.diff(features.sparse.indptr)
    if graph.shape[0] != graph.shape[1] or stored.min() < count:
        raise InputError(
            f"X must be square and store n_neighbors={count} distances in each row, but it has "
            f"shape {graph.shape} and row {stored.argmin()} stores {stored.min()}"
        )
    order = np.lexsort((graph.data[: graph.nnz], np.repeat(np.arange(len(stored)), stored)))
    return graph.indices[order[graph.indptr[:-1, np.newaxis] + np.arange(count)]]


@kernel
def _decay(values: Floats, gamma: float) -> None:
    kind = native(values)
    for i in range(0, len(values), lanes(kind)):
        power = -gamma * load(kind, values, i, len(values) - i)
        result = where(power > _LEAST_EXPONENT, exp(maximum(power, _LEAST_EXPONENT)), 0.0)
        store(values, i, result, len(values) - i)
