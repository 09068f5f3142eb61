"""Ordinary least squares, with what its standard errors need."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, qr, solve_triangular

from pyml_data._linear import dependence
from pyml_data._linear.design import EPSILON, Floats
from pyml_data._linear.problem import LEAST_RECIPROCAL_CONDITION, Problem, cholesky
from pyml_data._linear.rounding import column_noise

Indices = NDArray[np.intp]


class Solution(NamedTuple):
    """Arrays have a row for each kept column.

    Attributes:
        whitener: Its product with its own transpose is the inverse of the Gram matrix.
        groups: Columns that depend on each other, each group with whether the intercept joins it.
    """

    coef: Floats
    residual_squares: Floats
    whitener: Floats
    singular: Floats
    groups: list[tuple[Indices, bool]]


def solve(problem: Problem) -> Solution:
    """Of all best fits, return the one with the shortest coefficients."""
    if not len(problem.kept):
        nothing = np.zeros((0, len(problem.y_squares)))
        return Solution(nothing, problem.y_squares, np.zeros((0, 0)), np.zeros(0), [])
    if not problem.has_gram:
        return _interpolating(problem) or _by_pivoting(problem)
    if (factored := cholesky(problem.gram)) is None:
        return _by_pivoting(problem)
    coef = factored.solve(problem.cross)
    residual_squares = _residual_squares(problem, coef, (coef * problem.cross).sum(axis=0))
    whitener = lapack.dtrtri(factored.factor)[0] / factored.scale
    singular = _singular_values(problem.gram, factored.factor * factored.scale.T)
    return Solution(coef, residual_squares, whitener, singular, [])


def spans_constant(problem: Problem, solution: Solution) -> bool:
    """Return whether columns without an intercept make one, as all levels of a category do."""
    design, whitener = problem.design, solution.whitener
    if whitener.shape[1] == design.rows:
        return True
    if np.square(whitener.T @ problem.column_sums()).sum() < 0.999 * design.total_weight:
        return False
    ones = solve(problem.against_ones())
    slack = np.linalg.norm(ones.coef[:, 0] * _rounding(problem))
    return bool(ones.residual_squares[0] <= (4 * slack) ** 2)


def _rounding(problem: Problem) -> Floats:
    """Return how far the input's rounding and the solver's may have moved each kept column."""
    means = problem.x_mean[problem.kept]
    shares = column_noise(problem.design, problem.kept, means, problem.squares)
    return np.asarray((shares + 2 * (16 + len(means)) * EPSILON) * np.sqrt(problem.squares))


def _residual_squares(problem: Problem, coef: Floats, explained: Floats) -> Floats:
    """Subtract what is explained, unless that cancels too many digits."""
    rest = problem.y_squares - explained
    cancelled = problem.y_squares + np.square(coef * np.sqrt(problem.squares)[:, np.newaxis]).sum(0)
    is_accurate = (rest >= LEAST_RECIPROCAL_CONDITION * cancelled).all()
    return rest if is_accurate else problem.residual_squares(coef)


def _interpolating(problem: Problem) -> Solution | None:
    """Fit each row of a wide table exactly, if the rows are clearly independent."""
    design, products = problem.design, problem.row_products()
    values = np.linalg.eigvalsh(products)[::-1][: design.rows - design.is_centred]
    if len(problem.kept) <= len(values) or not values[-1] > LEAST_RECIPROCAL_CONDITION * values[0]:
        return None
    problem.penalise(products, 0)
    coef = problem.transposed_times(np.asarray(np.linalg.solve(products, problem.targets())))
    unknown = np.broadcast_to(0.0, (len(coef), len(values)))
    group = np.arange(len(coef)), bool(problem.x_mean.any())
    return Solution(coef, np.zeros(coef.shape[1]), unknown, np.sqrt(values), [group])


def _singular_values(gram: Floats, root: Floats) -> Floats:
    values = np.linalg.eigvalsh(gram)[::-1]  # several times faster, where it is accurate
    is_accurate = values[-1] > LEAST_RECIPROCAL_CONDITION * values[0]
    return np.asarray(np.sqrt(values) if is_accurate else np.linalg.svd(root, compute_uv=False))


def _by_pivoting(problem: Problem) -> Solution:
    rounding, (root, targets) = _rounding(problem), problem.reduced()
    factored = dependence.pivoted(root / rounding, targets)
    order, rank, means = factored.order, len(factored.inverse), problem.x_mean[problem.kept]
    whitener = np.zeros((len(rounding), rank))
    whitener[order[:rank]] = factored.inverse / rounding[order[:rank], np.newaxis]
    coef = whitener @ factored.targets
    residual_squares = _residual_squares(problem, coef, np.square(factored.targets).sum(axis=0))

    groups = []
    for group in dependence.groups(factored):
        basic, dependent = order[group.basic], order[group.dependent]
        shares = group.shares * rounding[dependent] / rounding[basic, np.newaxis]
        members = np.append(basic, dependent)
        coef[members] = _shortest(np.hstack([np.eye(len(basic)), shares]), coef[basic])
        # The intercept joins if the means don't follow the same rule, beyond its uncertainty.
        reach = np.linalg.norm(means[basic] @ whitener[basic]) + problem.design.total_weight**-0.5
        excess = np.abs(means[dependent] - means[basic] @ shares)
        excess -= 8 * EPSILON * np.abs(means[basic]) @ np.abs(shares)
        joins = (excess > reach * group.slack * rounding[dependent]).any()
        groups.append((np.sort(members), bool(joins)))
    groups.sort(key=lambda group: group[0][0])
    singular: Any = np.linalg.svd(root.T, compute_uv=False)[:rank]
    return Solution(coef, residual_squares, whitener, singular, groups)


def _shortest(rules: Floats, values: Floats) -> Floats:
    """Return the shortest coefficients which `rules` turn into `values`."""
    order = np.argsort(-np.abs(rules).max(axis=0))  # QR keeps small rows accurate after large ones
    basis, triangle, pivots = qr(rules.T[order], mode="economic", pivoting=True)
    shortest: Floats = basis @ solve_triangular(triangle, values[pivots], trans="T")
    return shortest[np.argsort(order)]
