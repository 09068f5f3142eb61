"""Least squares with a ridge penalty, at one strength."""

import numpy as np
from scipy.linalg import lapack

from pyml_data._linear import least_squares, refinement
from pyml_data._linear.design import EPSILON, Floats
from pyml_data._linear.problem import Problem, cholesky

_GRADED = 1e10  # between the columns' squares, from where a usual SVD loses the small ones
_LEAST_CURVATURE = 1e-8  # the share of its own that a column is taken to keep beside the others
_LEAST_LOSS, _ROUNDING = 1e-10, 1e-24  # of the loss and of the residual's size at the start


def solve(problem: Problem, alphas: Floats) -> Floats:
    """Return the coefficients of the kept columns, for one penalty for each target."""
    coef = np.zeros((len(problem.kept), len(alphas)))
    if not len(coef):
        return coef
    if (alphas == alphas[0]).all() and (quick := refinement.solve(problem, alphas[0])) is not None:
        return quick
    products = problem.gram if problem.has_gram else problem.row_products()
    spectrum = None
    for alpha in set(alphas.tolist()):
        own = alphas == alpha
        if alpha == 0:
            coef[:, own] = least_squares.solve(problem).coef[:, own]
            continue
        matrix = products.copy()
        problem.penalise(matrix, alpha)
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
            problem, cross[:, k], problem.y_squares[k], alpha, tol, max_iter
        )
        steps.append(count)
        converged &= is_done
    return coef, steps, converged


def _conjugate_gradients(
    problem: Problem, cross: Floats, loss: float, alpha: float, tol: float, max_iter: int
) -> tuple[Floats, int, bool]:
    """A small residual is not enough to stop: what large columns explain would hide the rest.

    So the most that can be gained, given the penalty's curvature, must be small beside the `loss`.
    """
    diagonal = problem.squares + alpha
    weakest = np.maximum(alpha, _LEAST_CURVATURE * diagonal)
    coef, residual = np.zeros_like(cross), cross.copy()
    direction = residual / diagonal
    size = start = residual @ direction
    least_loss = _LEAST_LOSS * loss

    def is_done() -> bool:
        if size > tol**2 * start:
            return False
        gain = residual @ (residual / weakest)
        return bool(gain <= tol * max(loss, least_loss) or size <= _ROUNDING * start)

    for step in range(max_iter):
        if is_done():
            return coef, step, True
        product = problem.normal_product(direction) + alpha * direction
        curvature = direction @ product
        if curvature <= 0:  # only rounding is left
            return coef, step, True
        loss -= float(size / curvature * size)
        coef += size / curvature * direction
        residual -= size / curvature * product
        preconditioned = residual / diagonal
        size, before = residual @ preconditioned, size
        direction = preconditioned + size / before * direction
    return coef, max_iter, is_done()


def singular_values(table: Floats) -> tuple[Floats, Floats, Floats]:
    """Return U, s and V of a thin SVD that is accurate however the columns are scaled.

    A value that is only rounding comes as 0, since a tiny penalty would not hold it down.
    """
    squares = np.square(table).sum(axis=0)
    if squares.max() <= _GRADED * squares.min():
        right, values, left = np.linalg.svd(table.T, full_matrices=False)
        left, sizes = left.T, values[0]
    else:
        left, values, right = _graded_singular_values(table)
        sizes = np.sqrt(squares @ np.square(right))
    return left, values * (values > 4 * EPSILON * np.sqrt(max(table.shape)) * sizes), right


def _graded_singular_values(table: Floats) -> tuple[Floats, Floats, Floats]:
    """Jacobi's method, with LAPACK's pivoting for matrices whose rows or columns are graded."""
    rows, columns = table.shape
    if columns <= 2 * rows:  # this way round, V's small entries are accurate too
        square = np.pad(table, ((0, max(0, columns - rows)), (0, 0)))
        values, left, right, work, *_ = lapack.dgejsv(square, joba=2, jobr=0, jobp=1)
    else:
        values, right, left, work, *_ = lapack.dgejsv(table.T, joba=2, jobr=0, jobp=1)
    return left[:rows, :rows], values[:rows] * (work[0] / work[1]), right[:, :rows]
