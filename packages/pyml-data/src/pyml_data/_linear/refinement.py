"""Ridge on a large, wide table: the rows' products in float32, and corrections in float64.

The products take most of the time, and half as long in float32. Each correction takes two passes.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from pyml_array.memory import require_memory
from pyml_data._linear.design import Floats
from pyml_data._linear.problem import Problem

_FEWEST_ROWS = 400  # below which the passes cost more than is saved
_LEAST_RECIPROCAL_CONDITION = 2e-6
_MOST_CORRECTIONS, _SETTLED = 8, 1e-10
_FARTHEST_MEAN = 100  # in standard deviations, for a table that is used without centring it first
_SAFE_SIZES = 1e-20, 1e20  # of squares in float32


def solve(problem: Problem, alpha: float) -> Floats | None:
    """Return the kept columns' coefficients, or None if the table doesn't suit this way."""
    design, roots = problem.design, problem.roots()
    if problem.has_gram or design.is_sparse or design.rows < _FEWEST_ROWS or not alpha:
        return None
    if not _SAFE_SIZES[0] < problem.squares.max() < _SAFE_SIZES[1] > alpha:
        return None
    require_memory(12 * (design.cells + design.rows**2), "a copy of X", "Use fewer columns.")
    table, mean = design.given, problem.x_mean
    spreads = np.sqrt(problem.squares / design.total_weight)
    if table.dtype != np.float64 or (np.abs(mean[problem.kept]) > _FARTHEST_MEAN * spreads).any():
        table, mean = design.shifted(slice(None)), problem.offset

    with np.errstate(all="ignore"):  # the sizes above are weighted, and only of the kept columns
        single = np.subtract(table, mean, out=np.empty_like(table, np.float32))
        if len(design.weights):
            single *= roots
        matrix = single @ single.T
        problem.penalise(matrix, alpha)
    if not np.isfinite(norm := float(linalg.norm(matrix, 1, check_finite=False))):
        return None
    factor, failed = lapack.spotrf(matrix.T, overwrite_a=True)
    if failed or not lapack.spocon(factor, norm)[0] >= _LEAST_RECIPROCAL_CONDITION:
        return None

    targets = misses = problem.targets()
    duals = np.zeros_like(targets)
    for _ in range(_MOST_CORRECTIONS):
        sizes = np.abs(misses).max(axis=0) + np.finfo(np.float64).tiny
        correction = lapack.spotrs(factor, (misses / sizes).astype(np.float32))[0] * sizes
        if design.is_centred:  # what falls in the direction that `penalise` filled would linger
            correction -= roots * ((roots * correction).sum(axis=0) / design.total_weight)
        duals += correction
        weighted = duals * roots
        coef = (table.T @ weighted - np.outer(mean, weighted.sum(axis=0)))[problem.kept]
        if (np.abs(correction).max(axis=0) <= _SETTLED * np.abs(duals).max(axis=0)).all():
            return np.asarray(coef)
        whole = problem.widened(coef)
        misses = targets - roots * (table @ whole - mean @ whole) - alpha * duals
    return None
