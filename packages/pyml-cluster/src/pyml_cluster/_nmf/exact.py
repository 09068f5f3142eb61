"""Exact weights for components that are too alike for coordinate descent to tell apart."""

import numpy as np

from pyml_array.threads import interruptible
from pyml_cluster._algebra.krylov import column_norms
from pyml_cluster._algebra.lapack import eigenpairs, one_blas_thread
from pyml_cluster._algebra.products import Floats, product
from pyml_cluster._nmf.data import Data
from pyml_cluster._nmf.factor import Terms

_RIDGE = 1e-13  # holds W where it is in the directions that rounding hides
_RIDGE_WITH_L1 = 1e-7  # L1 pulls along those directions too, and is divided by this


def condition(products: Floats) -> float:
    """Return the condition number of the components' cosines, given their Gram matrix."""
    lengths = np.sqrt(products.diagonal())
    if not np.isfinite(products).all() or not (alive := lengths > 0).any():
        return 1.0
    values = eigenpairs(products[np.ix_(alive, alive)] / np.outer(*[lengths[alive]] * 2))[0]
    return float(values[0] / max(values[-1], _RIDGE))


def solve_rows(data: Data, W: Floats, H: Floats, terms: Terms) -> None:
    """Make each row of an unscaled W the best for H and the penalties, by an active-set method."""
    from scipy.optimize import nnls

    if not (alive := H.any(axis=1)).any():
        return
    unit, count = data.unit, int(alive.sum())
    stacked = np.vstack([H[alive].T / unit, np.sqrt(terms.l2) * np.eye(count)])
    lengths = np.maximum(column_norms(stacked), np.finfo(float).tiny)
    with one_blas_thread(len(stacked)):
        # The Gram matrix would square the condition.
        left, values, right = interruptible(lambda: np.linalg.svd(stacked / lengths, False))
    ridge = values[0] * (_RIDGE_WITH_L1 if terms.l1 else _RIDGE)
    roots = np.hypot(values, ridge)
    matrix, basis = right * roots[:, np.newaxis], left[: H.shape[1]] * (values / roots / unit**2)
    step = data.block_rows(count)
    for start in range(0, len(W), step):
        rows = slice(start, start + step)
        pulls = ridge**2 * W[rows, alive] * (lengths / unit) - terms.l1 / lengths
        targets = product(data.table[rows], basis) + product(pulls, right.T / roots)
        sizes = np.maximum(np.abs(targets).max(axis=1, keepdims=True), np.finfo(float).tiny)
        with one_blas_thread(count):
            best = [nnls(matrix, target, maxiter=100 * count)[0] for target in targets / sizes]
        W[rows, alive] = best * sizes * (unit / lengths)
