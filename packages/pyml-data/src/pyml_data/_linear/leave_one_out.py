"""Ridge's leave-one-out errors for many penalties, from one decomposition and no refits.

A row's error when it is left out is its residual over one minus its leverage.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from pyml_array.memory import require_memory
from pyml_data._linear.design import Floats
from pyml_data._linear.penalised import singular_values
from pyml_data._linear.problem import Problem

_LEAST_SPREAD = 1e-7  # of the eigenvalues plus the penalty, which leaves nine digits
_LEAST_COMPLEMENT = 1e-5  # of a leverage, below which subtracting from 1 loses too many
_LEAST_ROW_SHARE = 1e-8  # of the usual complement, below which its sum is mostly rounding
_DENSE_CELLS = 2**22  # how much of a sparse matrix may be made dense, or a square if that is more


class Path(NamedTuple):
    """What each penalty gives. Errors are multiplied by the root of their row's weight.

    Attributes:
        squares: The summed squared errors, with shape (targets, penalties).
        errors: Shape (rows, targets, penalties), if they were asked for.
        coef: Returns the kept columns' coefficients, given a penalty for each target.
    """

    squares: Floats
    errors: Floats
    coef: Callable[[Floats], Floats]


def path(problem: Problem, alphas: Floats, keeps_errors: bool) -> Path:
    rows, outputs = problem.design.rows, len(problem.y_mean)
    if keeps_errors or not problem.has_gram:
        job = f"keeping the errors of {len(alphas):,} alphas"
        require_memory(24 * rows * outputs * len(alphas), job, "Try fewer alphas.")
    if problem.has_gram:
        return _by_columns(problem, alphas, keeps_errors)
    return _by_rows(problem, alphas)


def _by_columns(problem: Problem, alphas: Floats, keeps_errors: bool) -> Path:
    values, vectors = np.linalg.eigh(problem.gram)
    along = vectors.T @ problem.cross
    if not _is_accurate(values, alphas):
        root, targets = problem.reduced()
        left, singular, vectors = singular_values(root)
        values, along = singular**2, singular[:, np.newaxis] * (left.T @ targets)
    design, shape = problem.design, (along.shape[1], len(alphas))
    inverses = 1 / (values[:, np.newaxis] + alphas)
    turned_coef = (along[..., np.newaxis] * inverses[:, np.newaxis]).reshape(-1, np.prod(shape))
    kept_errors = np.empty((design.rows * keeps_errors, *shape))
    is_lone = np.zeros(design.rows, bool)

    def of_block(rows: slice) -> Any:
        # Rows run along the last axis, where NumPy's loops are long.
        turned = problem.times(vectors, rows).T
        errors = (turned_coef.T @ turned).reshape(*shape, -1)
        np.subtract(problem.targets(rows).T[:, np.newaxis], errors, out=errors)
        leverages = inverses.T @ np.square(turned, out=turned)
        own_share = np.transpose(problem.roots(rows)) ** 2 * design.is_centred / design.total_weight
        complements = np.subtract(1 - own_share, leverages, out=leverages)
        if complements.min() < _LEAST_COMPLEMENT:
            is_lone[rows] = complements.min(axis=0) < _LEAST_COMPLEMENT
            complements[:, is_lone[rows]] = np.inf
        errors /= complements
        if keeps_errors:
            kept_errors[rows] = errors.transpose(2, 0, 1)
        return np.einsum("kai,kai->ka", errors, errors)

    squares = design.sum_blocks(of_block, shape, len(values) + int(np.prod(shape)))
    if is_lone.all():
        return _by_rows(problem, alphas)
    if is_lone.any():
        errors = _lone_errors(problem, is_lone, alphas)
        squares += np.square(errors).sum(axis=0)
        if keeps_errors:
            kept_errors[is_lone] = errors
    return Path(squares, kept_errors, lambda own: vectors @ (along / (values[:, np.newaxis] + own)))


def _lone_errors(problem: Problem, is_lone: NDArray[np.bool_], alphas: Floats) -> Floats:
    """Return the errors of rows whose leverage is nearly 1, from a fit to all the others.

    That fit's misses have the covariance I + ZZ', by which each is corrected for the other misses.
    """
    design, lone = problem.design, np.flatnonzero(is_lone)
    rest, columns = problem.part(np.flatnonzero(~is_lone), has_gram=True), len(problem.kept)
    root, targets = rest.reduced()
    reduced = np.hstack([rest.widened(root.T)[problem.kept].T, targets])
    X, Y = problem.about_means_of(rest, lone)
    X, roots = X[:, problem.kept], np.ones((len(lone), 1)) * problem.roots(lone)
    of_intercept = roots.T * design.is_centred / np.sqrt(rest.design.total_weight)
    errors, identity = [], np.eye(len(lone))
    for alpha in alphas:
        penalty = np.sqrt(alpha) * np.eye(columns, reduced.shape[1])
        triangle = np.asarray(np.linalg.qr(np.vstack([reduced, penalty]), mode="r"))[:columns]
        Z = solve_triangular(triangle[:, :columns], X.T, trans="T").T
        factor = np.linalg.qr(np.vstack([Z.T, of_intercept, identity]), mode="r")
        whitener = solve_triangular(factor, identity)
        duals = whitener @ (whitener.T @ (Y - Z @ triangle[:, columns:]))
        errors.append(duals / np.square(whitener).sum(axis=1, keepdims=True))
    return np.stack(errors, axis=-1)


def _by_rows(problem: Problem, alphas: Floats) -> Path:
    """With more columns than rows a leverage is nearly 1, so its complement is summed directly."""
    values, left, along, coef = _row_spectrum(problem, alphas)
    inverses = 1 / (values[:, np.newaxis] + alphas)
    duals = np.tensordot(left, along[..., np.newaxis] * inverses[:, np.newaxis], axes=1)
    complements = left**2 @ inverses
    errors = duals / complements[:, np.newaxis]
    is_lone = (complements < _LEAST_ROW_SHARE * np.median(complements, axis=0)).any(axis=1)
    for row in np.flatnonzero(is_lone):
        rest = problem.part(np.delete(np.arange(len(left)), row), has_gram=False)
        X, Y = problem.about_means_of(rest, np.array([row]))
        refit = _row_spectrum(rest, alphas)[-1]
        errors[row] = np.vstack([Y - X[:, rest.kept] @ refit(own) for own in alphas]).T
    return Path(np.square(errors).sum(axis=0), errors, coef)


def _row_spectrum(
    problem: Problem, alphas: Floats
) -> tuple[Floats, Floats, Floats, Callable[[Floats], Floats]]:
    """Return the eigenvalues and vectors of XX', the targets along those, and a path's `coef`."""
    design = problem.design
    fitted = int(design.is_centred)  # the direction of the intercept, which is not penalised
    axis = np.ones((design.rows, 1)) * problem.roots() * fitted / np.sqrt(design.total_weight)
    axis[0] += fitted

    def reflected(table: Floats) -> Floats:
        """Swap the intercept's direction with the first row's."""
        return np.asarray(table - axis @ (axis.T @ table / axis[0])) if fitted else table

    def decomposed(chosen: Any) -> tuple[Floats, Floats]:
        products = reflected(reflected(problem.row_products(chosen)).T)
        values, vectors = np.linalg.eigh(products[fitted:, fitted:])
        return np.maximum(values, 0), vectors

    values, left = decomposed(slice(None))
    is_large, right = np.zeros(len(problem.kept), bool), np.zeros((0, len(values)))
    if not _is_accurate(values, alphas) and (is_large := _large_columns(problem, alphas)).any():
        table = reflected(problem.table(is_large))[fitted:]
        columns = table.shape[1]
        if not is_large.all():  # a root of the small columns' products stands in for them
            values, left = decomposed(~is_large)
            table = np.hstack([table, left * np.sqrt(values)])
        padding = (0, 0), (0, max(0, len(table) - table.shape[1]))  # many may have been constant
        left, singular, right = singular_values(np.pad(table, padding))
        values, right = singular**2, right[:columns] * singular
    left = reflected(np.pad(left, ((fitted, 0), (0, 0))))
    along = left.T @ problem.targets()

    def coef(own: Floats) -> Floats:
        shrunk = along / (values[:, np.newaxis] + own)
        coef = problem.transposed_times(left @ shrunk)
        coef[is_large] = right @ shrunk
        return coef

    return values, left, along, coef


def _large_columns(problem: Problem, alphas: Floats) -> NDArray[np.bool_]:
    """Choose the columns to decompose as they are, since their products would drown the others'."""
    if not problem.design.is_sparse:
        return np.ones(len(problem.kept), bool)
    is_large: NDArray[np.bool_] = problem.squares * np.sqrt(_LEAST_SPREAD) > alphas.min()
    most = max(problem.design.rows, _DENSE_CELLS // problem.design.rows)
    is_large[np.argsort(-problem.squares)[most:]] = False
    return is_large


def _is_accurate(values: Floats, alphas: Floats) -> bool:
    return not len(values) or bool(values[0] + alphas.min() > _LEAST_SPREAD * values[-1])
