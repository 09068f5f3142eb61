"""The Newton step of the linear solver, from the rows that lie on the margin."""

from typing import Any

import numpy as np

from pyml_svm._gram.points import Floats
from pyml_svm._gram.sparse import squared_lengths

_MOST_DIRECT_WORK = 2e10  # multiply-adds
_MOST_DIRECT_SPARSE = 500  # unknowns
_JITTER = 1e-14


def newton_direction(
    rows: Any, stiffness: float, slope: Floats, imbalance: float
) -> tuple[Floats, float]:
    """Return the changes of the weights and of the intercept, given the gradient in each."""
    count, columns = rows.shape
    if not count:
        return -slope, -imbalance / stiffness
    # Centring the rows takes the intercept out of the system.
    centre = mean = np.asarray(rows.sum(axis=0)) / count
    wanted, size = mean * imbalance - slope, min(count, columns)
    if is_dense := isinstance(rows, np.ndarray):
        rows, mean = rows - mean, np.zeros(columns)
    if count * columns * size > _MOST_DIRECT_WORK if is_dense else size > _MOST_DIRECT_SPARSE:
        way = _iterated(rows, mean, stiffness, wanted)
    elif columns <= count:
        gram = _dense(rows.T @ rows) - count * np.outer(mean, mean)
        way = _solved(gram, stiffness, wanted / stiffness)
    else:
        along = rows @ mean
        gram = _dense(rows @ rows.T) - np.add.outer(along, along) + mean @ mean
        parts = _solved(gram, stiffness, rows @ wanted - mean @ wanted)
        way = wanted - parts @ rows + parts.sum() * mean
    return way, float(-imbalance / (stiffness * count) - centre @ way)


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def _solved(gram: Floats, stiffness: float, wanted: Floats) -> Floats:
    from scipy.linalg.lapack import dposv

    diagonal, jitter = np.abs(gram.diagonal()), _JITTER
    while True:
        np.fill_diagonal(gram, diagonal * (1 + jitter) + 1 / stiffness)
        _, solution, failed = dposv(gram.T, wanted)
        if not failed or jitter > 1:
            return np.asarray(solution)
        jitter *= 100


def _iterated(rows: Any, mean: Floats, stiffness: float, wanted: Floats) -> Floats:
    from scipy.sparse.linalg import LinearOperator, cg

    columns = rows.T

    def product(way: Floats) -> Floats:
        change = rows @ way - mean @ way
        return np.asarray(way + stiffness * (columns @ change))

    if isinstance(rows, np.ndarray):
        squares = squared_lengths(columns)
    else:
        squares = np.asarray(np.bincount(rows.indices, np.square(rows.data), len(mean)), np.float64)
    scales = 1 + stiffness * np.maximum(squares - rows.shape[0] * mean**2, 0)
    # With few rows, most eigenvalues are 1, and scaling the columns in full would spread them.
    scales = scales if rows.shape[0] > len(mean) else 1 + 0.1 * scales
    shape = len(mean), len(mean)
    system, guess = (LinearOperator(shape, f, dtype=float) for f in (product, lambda v: v / scales))
    return np.asarray(cg(system, wanted, rtol=0.1, maxiter=200, M=guess)[0])
