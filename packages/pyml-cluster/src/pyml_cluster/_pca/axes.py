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
_BLOCK_CELLS = 2**21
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
    weak = _WEAK_IN_FLOAT32 if table.is_rough else _WEAK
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
    if squares[count - 1] < weak * squares[0] or _leaves_little(table, squares[:count], weak):
        if table.is_rough:
            table.measure_exactly()
            return direct_axes(table, wanted, iteration)
        if len(squares) < len(matrix):
            squares, vectors = eigenpairs(matrix)
        _refine(squares, vectors, _along_long_side(table), _NOTHING * squares[0])
        if callable(wanted):
            floors = table.rounding_along(vectors) if _is_tall(table) else 0
            is_real = squares > np.minimum(floors, _WEAK * squares[0])
            count = wanted(np.where(is_real, squares, 0))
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
        elif found.size:  # the least trace of a strong axis would swamp a weak one's scores
            vectors = gram_schmidt(without(without(vectors, found), found))
        strong = values >= _WEAK * values[0]
        squares, found = np.append(squares, values[strong]), np.hstack([found, vectors[:, strong]])
    return squares * unit, _axes(table, squares, found, iteration)


def squares_left_out(table: Centred, squares: Floats, axes: Floats) -> float:
    """Return the sum of squares that lies off the `axes`, or 0 if it is only the input's rounding.

    The arguments are what `direct_axes` or `truncated_axes` returned.
    """
    count = axes.shape[1]
    if len(squares) == min(table.shape):
        rest = squares[count:].sum()
    elif _leaves_little(table, squares[:count], _WEAK):
        rest = _squared_residuals(table, gram_schmidt(table.times(axes)))
    else:
        rest = table.total - squares[:count].sum()
    floor = table.rounding.sum() - table.rounding_along(axes).sum()
    share = (min(table.shape) - count) / max(table.shape[1] - count, 1)
    return float(rest) if rest > max(floor * share, 0) else 0.0


def _leaves_little(table: Centred, kept: Floats, weak: float) -> bool:
    """Return whether subtracting from the total would lose what is left out."""
    return len(kept) < min(table.shape) and bool(table.total - kept.sum() < weak * table.total)


def _squared_residuals(table: Centred, basis: Floats) -> float:
    """Return the sum of squares that the columns have outside an orthonormal `basis`."""
    whole = table.squares / table.scale**2
    rests = whole - np.square(table.transposed_times(basis)).sum(axis=1)
    # Only the columns that the basis all but explains need to be made dense.
    lost, step = np.flatnonzero(rests < _WEAK * whole), max(1, _BLOCK_CELLS // len(basis))
    for start in range(0, len(lost), step):
        chosen = lost[start : start + step]
        rests[chosen] = column_norms(without(without(table.columns(chosen), basis), basis)) ** 2
    return float(rests.sum())


def _is_tall(table: Centred) -> bool:
    return table.shape[0] >= table.shape[1]


def _along_long_side(table: Centred) -> Operator:
    return table.times if _is_tall(table) else table.transposed_times


def _refine(squares: Floats, vectors: Floats, apply: Operator, nothing: float) -> None:
    """Find the weak eigenpairs again, in place, from the data's own scores along them."""
    first = int(np.count_nonzero(squares >= _WEAK * squares[0]))
    if first < len(squares) and squares[0] > nothing:
        squares[first:], turns = eigenpairs(gram(apply(vectors[:, first:])))
        vectors[:, first:] = product(vectors[:, first:], turns)
        _refine(squares[first:], vectors[:, first:], apply, nothing)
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
