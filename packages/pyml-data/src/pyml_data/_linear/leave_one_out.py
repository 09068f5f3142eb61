"""Ridge's leave-one-out errors for many penalties, from one decomposition and no refits.

A row's error when it is left out is its residual over one minus its leverage.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pyml_array.memory import require_memory
from pyml_data._linear.design import Floats
from pyml_data._linear.penalised import singular_values
from pyml_data._linear.problem import Problem

_LEAST_SPREAD = 1e-7  # of the eigenvalues plus the penalty, which leaves nine digits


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

    def of_block(rows: slice) -> Any:
        # Rows run along the last axis, where NumPy's loops are long.
        turned = problem.times(vectors, rows).T
        errors = (turned_coef.T @ turned).reshape(*shape, -1)
        np.subtract(problem.targets(rows).T[:, np.newaxis], errors, out=errors)
        leverages = inverses.T @ np.square(turned, out=turned)
        own_share = np.transpose(problem.roots(rows)) ** 2 * design.is_centred / design.total_weight
        with np.errstate(divide="ignore", invalid="ignore"):
            errors /= np.subtract(1 - own_share, leverages, out=leverages)
        if keeps_errors:
            kept_errors[rows] = errors.transpose(2, 0, 1)
        return np.einsum("kai,kai->ka", errors, errors)

    squares = design.sum_blocks(of_block, shape, len(values) + int(np.prod(shape)))
    return Path(squares, kept_errors, lambda own: vectors @ (along / (values[:, np.newaxis] + own)))


def _by_rows(problem: Problem, alphas: Floats) -> Path:
    """With more columns than rows a leverage is nearly 1, so its complement is summed directly."""
    design, right = problem.design, None
    fitted = int(design.is_centred)  # the direction of the intercept, which is not penalised
    axis = np.ones((design.rows, 1)) * problem.roots() * fitted / np.sqrt(design.total_weight)
    axis[0] += fitted

    def reflected(table: Floats) -> Floats:
        """Swap the intercept's direction with the first row's."""
        return np.asarray(table - axis @ (axis.T @ table / axis[0])) if fitted else table

    values, left = np.linalg.eigh(reflected(reflected(problem.row_products()).T)[fitted:, fitted:])
    if not (design.is_sparse or _is_accurate(values, alphas)):
        table = reflected(problem.table())[fitted:]
        columns = table.shape[1]  # fewer than rows, if many were constant
        padding = (0, 0), (0, max(0, len(table) - columns))
        left, singular, right = singular_values(np.pad(table, padding))
        values, right = singular**2, right[:columns] * singular
    left, values = reflected(np.pad(left, ((fitted, 0), (0, 0)))), np.maximum(values, 0)
    along, inverses = left.T @ problem.targets(), 1 / (values[:, np.newaxis] + alphas)
    duals = np.tensordot(left, along[..., np.newaxis] * inverses[:, np.newaxis], axes=1)
    errors = duals / (left**2 @ inverses)[:, np.newaxis]

    def coef(own: Floats) -> Floats:
        shrunk = along / (values[:, np.newaxis] + own)
        return problem.transposed_times(left @ shrunk) if right is None else right @ shrunk

    return Path(np.square(errors).sum(axis=0), errors, coef)


def _is_accurate(values: Floats, alphas: Floats) -> bool:
    return not len(values) or bool(values[0] + alphas.min() > _LEAST_SPREAD * values[-1])
