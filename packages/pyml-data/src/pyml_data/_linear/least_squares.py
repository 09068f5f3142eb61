"""Ordinary least squares, with what its standard errors need."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from pyml_data._linear.design import EPSILON, Floats
from pyml_data._linear.problem import LEAST_RECIPROCAL_CONDITION, Problem, cholesky

Indices = NDArray[np.intp]
_NOTICEABLE = 1e-6  # a column's part in a dependency, among columns of length 1
_MOST_GROUPED_COLUMNS = 1000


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
    design, scale = problem.design, np.sqrt(problem.squares)
    # How far rounding the input may have moved each column, once it is scaled to length 1.
    levels = problem.x_mean[problem.kept] / scale
    noise = design.precision * np.sqrt(1 + design.total_weight * levels**2)
    least = max(LEAST_RECIPROCAL_CONDITION, float(noise @ noise))
    if not problem.has_gram:
        return _interpolating(problem, least) or _by_singular_values(problem, noise, levels)
    if (factored := cholesky(problem.gram, least)) is None:
        return _by_singular_values(problem, noise, levels)
    coef = factored.solve(problem.cross)
    residual_squares = _residual_squares(problem, coef, (coef * problem.cross).sum(axis=0))
    whitener = lapack.dtrtri(factored.factor)[0] / factored.scale
    singular = _singular_values(problem.gram, factored.factor * scale)
    return Solution(coef, residual_squares, whitener, singular, [])


def _residual_squares(problem: Problem, coef: Floats, explained: Floats) -> Floats:
    """Subtract what is explained, unless that cancels too many digits."""
    rest = problem.y_squares - explained
    cancelled = problem.y_squares + np.square(coef * np.sqrt(problem.squares)[:, np.newaxis]).sum(0)
    is_accurate = (rest >= LEAST_RECIPROCAL_CONDITION * cancelled).all()
    return rest if is_accurate else problem.residual_squares(coef)


def _interpolating(problem: Problem, least: float) -> Solution | None:
    """Fit each row of a wide table exactly, if the rows are clearly independent."""
    design, products = problem.design, problem.row_products()
    values = np.linalg.eigvalsh(products)[::-1][: design.rows - design.is_centred]
    if len(problem.kept) <= len(values) or not values[-1] > least * values[0]:
        return None
    if design.is_centred:  # centring has emptied this direction, and the targets have no part in it
        roots = np.ones((design.rows, 1)) * problem.roots()
        products += roots * roots.T * (values[-1] / design.total_weight)
    coef = problem.transposed_times(np.asarray(np.linalg.solve(products, problem.targets())))
    unknown = np.broadcast_to(0.0, (len(coef), len(values)))
    group = np.arange(len(coef)), bool(problem.x_mean.any())
    return Solution(coef, np.zeros(coef.shape[1]), unknown, np.sqrt(values), [group])


def _singular_values(gram: Floats, root: Floats) -> Floats:
    values = np.linalg.eigvalsh(gram)[::-1]  # several times faster, where it is accurate
    is_accurate = values[-1] > LEAST_RECIPROCAL_CONDITION * values[0]
    return np.asarray(np.sqrt(values) if is_accurate else np.linalg.svd(root, compute_uv=False))


def _by_singular_values(problem: Problem, noise: Floats, levels: Floats) -> Solution:
    scale, (root, targets) = np.sqrt(problem.squares)[:, np.newaxis], problem.reduced()
    right, values, left = np.linalg.svd(root.T / scale, full_matrices=False)
    rounding = np.sqrt(noise**2 @ right**2) + (16 + len(scale)) * EPSILON * values[0]
    is_real = values > rounding
    right, values, left = right[:, is_real], values[is_real], left[is_real]
    whitener = right / values / scale
    along = left @ targets
    coef = whitener @ along
    residual_squares = _residual_squares(problem, coef, np.square(along).sum(axis=0))

    groups = []
    involved = np.flatnonzero(1 - np.square(right).sum(axis=1) > _NOTICEABLE**2)
    if len(values) < len(scale):
        seen = right[involved]
        if len(involved) < len(scale):
            kept = len(involved) - (len(scale) - len(values))
            seen = np.linalg.svd(seen, full_matrices=False)[0][:, :kept]
        coef[involved] = _shortest(coef[involved], seen, scale[involved])
        groups = [(involved[own], joins) for own, joins in _groups(seen, levels[involved])]
    singular: Any = np.linalg.svd(root.T, compute_uv=False)[: len(values)]
    return Solution(coef, residual_squares, whitener, singular, groups)


def _shortest(coef: Floats, seen: Floats, scale: Floats) -> Floats:
    """Return the shortest coefficients that agree with `coef` in the scaled directions `seen`."""
    order = np.argsort(-scale[:, 0])  # QR keeps small rows accurate if the large ones come first
    basis, triangle = np.linalg.qr((seen * scale)[order])
    shortest: Floats = basis @ np.linalg.solve(triangle.T, seen.T @ (coef * scale))
    return shortest[np.argsort(order)]


def _groups(seen: Floats, levels: Floats) -> list[tuple[Indices, bool]]:
    """Sort dependent columns into groups. The intercept joins one whose means don't cancel too."""
    from scipy.sparse.csgraph import connected_components

    group = np.zeros(len(seen), np.int32)
    if len(seen) <= _MOST_GROUPED_COLUMNS:
        group = connected_components(np.abs(seen @ seen.T) > _NOTICEABLE, directed=False)[1]
    excess = levels - seen @ (seen.T @ levels)
    members = (np.flatnonzero(group == each) for each in np.unique(group))
    return [
        (own, bool(np.abs(excess[own]).max() > _NOTICEABLE * np.abs(levels[own]).max() + EPSILON))
        for own in members
    ]
