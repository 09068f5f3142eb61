"""The singular values and right singular vectors of a centred table.

Eigenvectors of its squares are far quicker than an SVD, but rounding hides the weak ones behind the
strong. So whatever comes out weak is found again with the strong ones taken away.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyml_array.errors import ConvergenceWarning, also_sklearn
from pyml_cluster._algebra.krylov import (
    Operator,
    column_norms,
    leading_eigenpairs,
    orthonormal,
    without,
)
from pyml_cluster._algebra.lapack import eigenpairs, gram_schmidt
from pyml_cluster._algebra.products import Floats, product
from pyml_cluster._algebra.scatter import gram
from pyml_cluster._pca.centring import Centred

MOST_PASSES = 3000
DENSE_WIDTH, SPARSE_WIDTH = 16, 8  # so many columns are multiplied about as quickly as one
_WEAK, _WEAK_IN_FLOAT32 = 1e-6, 1e-3  # of the largest sum of squares
_NOTHING = 1e-28  # likewise; what rounding leaves of zero
_WORTH_ITERATING = 1000  # rows of a Gram matrix


class Iteration(NamedTuple):
    """How far the truncated solver goes."""

    rng: np.random.Generator
    tolerance: float
    passes: int
    width: int


def direct_axes(
    table: Centred, wanted: int | Callable[[Floats], int], iteration: Iteration
) -> tuple[Floats, Floats]:
    """Return sums of squares, largest first, and a column for each of the `wanted` axes.

    `wanted` may be a function of all the sums. There may be more sums than axes.
    """
    matrix = table.gram()
    weak = _WEAK if table.rounding < 1e-10 else _WEAK_IN_FLOAT32
    unit = table.total or 1.0
    if callable(wanted):
        squares, vectors = eigenpairs(matrix)
        count = wanted(np.maximum(squares, 0))
    elif len(matrix) > max(_WORTH_ITERATING, 30 * (count := wanted)):
        squares, vectors, converged = leading_eigenpairs(
            lambda block: product(matrix, block) / unit,
            (len(matrix), count),
            iteration.rng,
            1e-10,
            200,
            DENSE_WIDTH,
        )
        squares, vectors = (squares * unit, vectors) if converged else eigenpairs(matrix)
    else:
        squares, vectors = eigenpairs(matrix, count)
    if squares[count - 1] < weak * squares[0]:
        if len(squares) < len(matrix):
            squares, vectors = eigenpairs(matrix)
        _refine(squares, vectors, _along_long_side(table), weak, _NOTHING * squares[0])
    return np.maximum(squares, 0), _axes(table, squares[:count], vectors[:, :count], iteration)


def truncated_axes(table: Centred, count: int, iteration: Iteration) -> tuple[Floats, Floats]:
    """Return the `count` largest sums of squares and their axes, from products alone."""
    forward = _along_long_side(table)
    back = table.transposed_times if _is_tall(table) else table.times
    size, unit = min(table.shape), table.total or 1.0
    squares, found = np.empty(0), np.empty((size, 0))

    def apply(block: Floats) -> Floats:
        return without(back(forward(without(block, found))), found) / unit

    while len(squares) < count:
        values, vectors, converged = leading_eigenpairs(
            apply, (size, count - len(squares)), *iteration
        )
        if not converged and iteration.passes == MOST_PASSES:
            warnings.warn(
                f"the truncated solver had not converged after {MOST_PASSES} passes. Raise tol, "
                "or set svd_solver='full'",
                also_sklearn(ConvergenceWarning),
                stacklevel=4,
            )
        if values[0] <= _NOTHING:
            values, vectors = np.zeros_like(values), orthonormal(vectors, found, iteration.rng)
        strong = values >= _WEAK * values[0]
        squares, found = np.append(squares, values[strong]), np.hstack([found, vectors[:, strong]])
    return squares * unit, _axes(table, squares, found, iteration)


def _is_tall(table: Centred) -> bool:
    return table.shape[0] >= table.shape[1]


def _along_long_side(table: Centred) -> Operator:
    return table.times if _is_tall(table) else table.transposed_times


def _refine(squares: Floats, vectors: Floats, apply: Operator, weak: float, nothing: float) -> None:
    """Find the weak eigenpairs again, in place, from the data's own scores along them."""
    first = int(np.count_nonzero(squares >= weak * squares[0]))
    if first < len(squares) and squares[0] > nothing:
        squares[first:], turns = eigenpairs(gram(apply(vectors[:, first:])))
        vectors[:, first:] = product(vectors[:, first:], turns)
        _refine(squares[first:], vectors[:, first:], apply, _WEAK, nothing)
        np.minimum.accumulate(squares, out=squares)


def _axes(table: Centred, squares: Floats, vectors: Floats, iteration: Iteration) -> Floats:
    """Return the axes that belong to eigenvectors on the table's shorter side."""
    if _is_tall(table):
        return vectors
    axes = table.transposed_times(vectors)
    axes /= np.maximum(column_norms(axes), np.finfo(float).tiny)
    strong = int(np.count_nonzero(squares > _WEAK * squares[0]))
    empty = squares <= _NOTHING * squares[0]
    axes[:, empty] = iteration.rng.normal(size=(len(axes), np.count_nonzero(empty)))
    for _ in range(2 if strong < len(squares) else 0):
        axes[:, strong:] = gram_schmidt(without(axes[:, strong:], axes[:, :strong]))
    return axes
