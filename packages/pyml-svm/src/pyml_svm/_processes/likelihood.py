"""The marginal likelihood of a kernel's hyperparameters, its gradient, and its maximum."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pyml_array import ConvergenceWarning
from pyml_array.errors import also_sklearn
from pyml_array.progress import progress
from pyml_array.threads import parallel_for
from pyml_svm._gram.points import Floats
from pyml_svm._processes.factor import block_size, factorise, solve, solve_few
from pyml_svm.kernels import Kernel
from pyml_svm.kernels._base import row_blocks

Objective = Callable[..., Any]
_ONE_PIECE = 256  # rows


def log_likelihood(lower: Floats, targets: Floats, weights: Floats) -> float:
    """`weights` are the inverse of the covariance times `targets`, with a column per output."""
    rows, outputs = targets.shape
    constant = np.log(lower.diagonal()).sum() + rows / 2 * math.log(2 * math.pi)
    return float(-np.vdot(targets, weights) / 2 - outputs * constant)


class Likelihood:
    """The likelihood of fixed evidence. All calls work in one matrix, `lower`."""

    def __init__(self, X: Floats, targets: Floats, noise: Floats) -> None:
        self.X, self.targets, self.noise = X, targets, noise
        self.lower: Any = None

    def value(self, kernel: Kernel) -> float:
        self.lower, self.jitter = factorise(kernel, self.X, self.noise, out=self.lower)
        self.weights = solve_few(self.lower, self.targets)
        return log_likelihood(self.lower, self.targets, self.weights)

    def value_and_gradient(self, kernel: Kernel) -> tuple[float, Floats]:
        at_once = self._in_one_piece(kernel) if len(self.X) <= _ONE_PIECE else None
        return at_once or (self.value(kernel), self._gradient(kernel))

    def _in_one_piece(self, kernel: Kernel) -> tuple[float, Floats] | None:
        """Compute few rows' kernel values only once. None means that they need more care."""
        from scipy.linalg.lapack import dpotrf, dpotri, dpotrs

        count, outputs = self.targets.shape
        with np.errstate(all="ignore"):
            values, pullback = kernel.block(self.X, self.X, True)
            matrix = np.empty((count, count))
            matrix[:] = values
            matrix.ravel()[:: count + 1] += self.noise
            lower, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
            weights = dpotrs(lower, self.targets, lower=True)[0]
            value = log_likelihood(lower, self.targets, weights)
            if failed or not math.isfinite(value):
                return None
            triangle = dpotri(lower, lower=True, overwrite_c=True)[0].T
            triangle.ravel()[:: count + 1] /= 2  # the rest also stands for its mirror image
            pulls = np.dot(weights / 2, weights.T)
            pulls -= outputs * triangle
            return value, kernel.gradient(pullback, pulls)

    def _gradient(self, kernel: Kernel) -> Floats:
        """Return the gradient in `theta`, after `value` for the same kernel.

        It needs the inverse of the covariance, of which only a few rows exist at a time.
        """
        X, weights, count = self.X, self.weights, len(self.X)
        tops = range(0, count, block_size(count))
        parts: list[Any] = [0.0] * len(tops)

        def run(index: int) -> None:
            top = tops[index]
            height = min(tops.step, count - top)
            inverse = solve(self.lower[top:, top:], np.eye(height, count - top, order="F"))
            for own in row_blocks(top, top + height, count - top):
                left, size = own.start - top, own.stop - own.start
                pulls = np.dot(weights[own], weights[own.start :].T)
                pulls -= weights.shape[1] * inverse[left : left + size, left:]
                pulls[:, :size] /= 2  # the rest also stands for its mirror image
                with np.errstate(all="ignore"):
                    pullback = kernel.block(X[own], X[own.start :], True)[1]
                    parts[index] += kernel.gradient(pullback, pulls)

        parallel_for(len(tops), run)
        return np.asarray(sum(parts))


def tuned(
    kernel: Kernel,
    likelihood: Likelihood,
    optimizer: Callable[..., Any] | None,
    restarts: int,
    rng: np.random.Generator,
) -> Kernel:
    """Return the likeliest kernel found from the given one, and from random ones in its bounds."""
    bounds, candidate = kernel.bounds, kernel.copied()
    low, high = bounds.T
    starts = [kernel.theta.clip(low, high), *rng.uniform(low, high, (restarts, len(bounds)))]
    with progress(None, "tuning the kernel", "step") as advance:

        def objective(theta: Floats, eval_gradient: bool = True) -> Any:
            candidate.assign(np.exp(theta))
            advance(1)
            if not eval_gradient:
                return -likelihood.value(candidate)
            value, gradient = likelihood.value_and_gradient(candidate)
            return -value, -gradient

        results = [(optimizer or _descend)(objective, start, bounds=bounds) for start in starts]
    best = kernel.clone_with_theta(min(results, key=lambda result: result[1])[0])
    _warn_of_bounds(best)
    return best


def _descend(objective: Objective, start: Floats, bounds: Floats) -> tuple[Floats, float]:
    from scipy.optimize import minimize

    result = minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds.tolist())
    return result.x, float(result.fun)


def _warn_of_bounds(kernel: Kernel) -> None:
    for owner, name in kernel.hyperparameters():
        if owner.is_fixed(name) or name == "roughness":  # whose highest value is a good answer
            continue
        values = np.reshape(getattr(owner, name), (-1, 1))
        # One column's length at its bound says only that the column doesn't matter.
        if np.isclose(owner.limits(name), values, atol=0).any(axis=1).all():
            warnings.warn(
                f"{name} ended at one of its bounds in {kernel!r}. Wider {name}_bounds, "
                "scaled columns, normalize_y or a WhiteKernel may fit better",
                also_sklearn(ConvergenceWarning),
                stacklevel=5,
            )
