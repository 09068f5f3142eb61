"""Least squares with a ridge penalty, at one strength."""

import numpy as np
from scipy.linalg import lapack

from pyml_data._linear import least_squares
from pyml_data._linear.design import Floats
from pyml_data._linear.problem import Problem, cholesky

_GRADED = 1e10  # between the columns' squares, from where a usual SVD loses the small ones


def solve(problem: Problem, alphas: Floats) -> Floats:
    """Return the coefficients of the kept columns, for one penalty for each target."""
    coef = np.zeros((len(problem.kept), len(alphas)))
    if not len(coef):
        return coef
    products = problem.gram if problem.has_gram else problem.row_products()
    spectrum = None
    for alpha in set(alphas.tolist()):
        own = alphas == alpha
        if alpha == 0:
            coef[:, own] = least_squares.solve(problem).coef[:, own]
            continue
        matrix = products.copy()
        matrix.flat[:: len(matrix) + 1] += alpha
        if (factored := cholesky(matrix)) is None:
            if spectrum is None:
                root, targets = problem.reduced()
                spectrum = singular_values(root)
            left, values, right = spectrum
            coef[:, own] = right * (values / (values**2 + alpha)) @ (left.T @ targets[:, own])
        elif problem.has_gram:
            coef[:, own] = factored.solve(problem.cross[:, own])
        else:
            coef[:, own] = problem.transposed_times(factored.solve(problem.targets()[:, own]))
    return coef


def solve_positive(problem: Problem, alphas: Floats) -> Floats:
    """Like `solve`, with no coefficient below 0."""
    from scipy.optimize import nnls

    scale = np.sqrt(problem.squares)
    coef = np.zeros((len(scale), len(alphas)))
    if len(scale):
        root, targets = problem.reduced()
        for k, alpha in enumerate(alphas):
            table = np.vstack([root, np.sqrt(alpha) * np.eye(len(scale))]) if alpha else root
            target = np.pad(targets[:, k], (0, len(table) - len(root)))
            coef[:, k] = nnls(table / scale, target, maxiter=30 * len(scale))[0] / scale
    return coef


def solve_iteratively(
    problem: Problem, alphas: Floats, tol: float, max_iter: int
) -> tuple[Floats, list[int], bool]:
    """Return the coefficients, the steps for each target, and whether all converged."""
    cross = problem.transposed_times(problem.targets())
    coef, steps, converged = np.zeros_like(cross), [], True
    for k, alpha in enumerate(alphas):
        coef[:, k], count, is_done = _conjugate_gradients(
            problem, cross[:, k], alpha, tol, max_iter
        )
        steps.append(count)
        converged &= is_done
    return coef, steps, converged


def _conjugate_gradients(
    problem: Problem, cross: Floats, alpha: float, tol: float, max_iter: int
) -> tuple[Floats, int, bool]:
    """SciPy's would judge the unscaled residual, in which one large column hides the rest."""
    diagonal = problem.squares + alpha
    coef, residual = np.zeros_like(cross), cross.copy()
    direction = residual / diagonal
    size = residual @ direction
    enough = tol**2 * size
    for step in range(max_iter):
        if size <= enough:
            return coef, step, True
        product = problem.normal_product(direction) + alpha * direction
        curvature = direction @ product
        if curvature <= 0:  # only rounding is left
            return coef, step, True
        coef += size / curvature * direction
        residual -= size / curvature * product
        preconditioned = residual / diagonal
        size, before = residual @ preconditioned, size
        direction = preconditioned + size / before * direction
    return coef, max_iter, bool(size <= enough)


def singular_values(table: Floats) -> tuple[Floats, Floats, Floats]:
    """Return U, s and V of a thin SVD that is accurate however the columns are scaled."""
    squares = np.square(table).sum(axis=0)
    if squares.max() <= _GRADED * squares.min():
        right, values, left = np.linalg.svd(table.T, full_matrices=False)
        return left.T, values, right
    # Jacobi's method, with LAPACK's pivoting for matrices whose rows or columns are graded.
    values, right, left, work, *_ = lapack.dgejsv(table.T, joba=2, jobr=0, jobp=1)
    return left, values * (work[0] / work[1]), right
