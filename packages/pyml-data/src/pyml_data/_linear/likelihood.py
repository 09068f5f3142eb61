"""Minimising the penalised logistic loss.

L-BFGS starts from the columns' variances as its guess of the curvature. It swaps that for the exact
Hessian whenever the steps since the last swap have cost as much as the Hessian does. So narrow
tables get Newton's method, wide ones never pay for it, and neither needs scaled columns.
"""

from collections import deque
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.memory import require_memory
from pyml_data._linear.design import EPSILON, Design, Floats
from pyml_data._linear.problem import cholesky

Preconditioner = Callable[[Floats], Floats]
_MEMORY = 10
_MOST_HALVINGS = 50
_ENOUGH_DECREASE = 1e-4
_DAMPING = 1e-10  # of the Hessian's diagonal, for directions in which it is flat
_CALL_WORK = 200_000  # what Python adds to a step, in the time that a pass takes for one cell
_MOST_EXACT_SIZE, _MOST_EXACT_COST, _LONGEST_WAIT = 3000, 400, 20


class Fit(NamedTuple):
    """`coef` has a column for each score. Its last row is the intercept."""

    coef: Floats
    steps: int
    converged: bool


class Objective:
    """The mean loss plus half of `ridge` times the squared coefficients, on the shifted rows."""

    def __init__(
        self, design: Design, labels: NDArray[np.intp], classes: int, ridge: float
    ) -> None:
        self.design, self._labels, self._classes = design, labels, classes
        self.shape = design.columns + 1, classes if classes > 2 else 1
        size = self.shape[0] * self.shape[1]
        job = f"{size:,} coefficients"
        require_memory(8 * (2 * _MEMORY + 12) * size, job, "Use fewer columns or classes.")
        self._offset, squares = design.column_moments()
        weights = design.weights if len(design.weights) else None
        self._shares = np.bincount(labels, weights, classes) / design.total_weight
        variances, means = squares / design.total_weight, design.shift + self._offset
        self._is_free = np.append(variances > (8 * EPSILON * means) ** 2, design.is_centred)
        self._ridge = np.append(np.full(design.columns, ridge), 0)[:, np.newaxis]
        spread = (self._shares * (1 - self._shares)).mean()
        curvatures = spread * np.append(variances, 1)[:, np.newaxis] + self._ridge
        self.compliances = np.zeros_like(curvatures)
        self.compliances[self._is_free] = 1 / curvatures[self._is_free]
        self.patience = self._patience(size)
        self._chances = np.empty((self.shape[1], design.rows if self.patience else 0))

    def start(self) -> Floats:
        """Return the best model that has only intercepts."""
        coef, odds = np.zeros(self.shape), np.log(np.maximum(self._shares, EPSILON))
        if self.design.is_centred:
            coef[-1] = odds[1] - odds[0] if self._classes == 2 else odds - odds.mean()
        return coef

    def __call__(self, coef: Floats) -> tuple[float, Floats]:
        loss, gradient = self.design.gradient(coef, self._labels, self._chances)
        pull, weight = self._ridge * coef, self.design.total_weight
        return loss / weight + _dot(pull, coef) / 2, gradient / weight + pull

    def centring(self, coef: Floats) -> Floats:
        """Turn coefficients of the exactly centred columns into those of the shifted ones."""
        coef[-1] -= np.einsum("j,jk", self._offset, coef[:-1])
        return coef

    def centred_gradient(self, gradient: Floats) -> Floats:
        return gradient - np.append(self._offset, 0)[:, np.newaxis] * gradient[-1]

    def by_variances(self, gradient: Floats) -> Floats:
        return self.centring(self.centred_gradient(gradient) * self.compliances)

    def by_hessian(self) -> Preconditioner | None:
        """Return the inverse of the Hessian where the loss was last taken, if it has one."""
        free, outputs = np.flatnonzero(self._is_free), self.shape[1]
        hessian, cells = np.zeros((len(free), outputs) * 2), np.ix_(free, free)
        if outputs == 1:
            hessian[:, 0, :, 0] = self._products(self._chances[0] * (1 - self._chances[0]))[cells]
        for k, m in combinations(range(outputs), 2):
            block = self._products(self._chances[k] * self._chances[m])[cells]
            hessian[:, k, :, m] = hessian[:, m, :, k] = -block
            hessian[:, k, :, k] += block
            hessian[:, m, :, m] += block
        if outputs > 1:  # adding the same to all classes changes nothing, so forbid it
            stiffness = np.einsum("jkjk->j", hessian) / outputs**2
            np.einsum("jkjm->jkm", hessian)[:] += stiffness[:, np.newaxis, np.newaxis]
        matrix = hessian.reshape(len(free) * outputs, -1)
        diagonal = matrix.diagonal() * (1 + _DAMPING) + np.repeat(self._ridge[free], outputs)
        np.fill_diagonal(matrix, diagonal)
        if not diagonal.all() or (factored := cholesky(matrix, 0)) is None:
            return None

        def solve(gradient: Floats) -> Floats:
            step = np.zeros_like(gradient)
            step[free] = factored.solve(gradient[free].reshape(-1, 1)).reshape(-1, outputs)
            return step - step.mean(axis=1, keepdims=True) if outputs > 1 else step

        return solve

    def _products(self, curvatures: Floats) -> Floats:
        design = self.design
        if len(design.weights):
            curvatures *= design.weights
        nothing = np.empty((design.rows, 0))
        return design.products(curvatures, nothing, np.empty(0)) / design.total_weight

    def _patience(self, size: int) -> int:
        """Return after how many steps the Hessian is due, or 0 if it never is."""
        if size > _MOST_EXACT_SIZE:
            return 0
        pairs = self._classes * (self._classes - 1) / 2
        work = pairs * (self.design.product_work + _CALL_WORK / 2) + size**3 / 200 + 8 * size**2
        cost = work / (self.design.gradient_work(self.shape[1]) + _CALL_WORK)
        return 0 if cost > _MOST_EXACT_COST else min(max(1, round(cost)), _LONGEST_WAIT)


def minimise(objective: Objective, tol: float, max_iter: int) -> Fit:
    """Stop when the next step's slope promises to gain less than `tol` squared."""
    coef = objective.start()
    loss, gradient = objective(coef)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    precondition: Preconditioner = objective.by_variances
    stretch = 1.0
    for steps in range(max_iter + 1):
        is_due = objective.patience and steps and steps % objective.patience == 0
        if is_due and gradient.any() and (exact := objective.by_hessian()):
            precondition, stretch = exact, 1.0
            history.clear()
        direction = _direction(gradient, history, precondition, stretch)
        promise = -_dot(gradient, direction)
        if promise <= max(tol**2, 8 * EPSILON * loss):
            return Fit(coef + direction if history or is_due else coef, steps, True)
        if steps == max_iter:
            break
        for halvings in range(_MOST_HALVINGS):
            step = direction * 0.5**halvings
            new_loss, new_gradient = objective(coef + step)
            if new_loss < loss - _ENOUGH_DECREASE * promise * 0.5**halvings:
                break
        else:
            return Fit(coef, steps, promise < np.sqrt(EPSILON))  # rounding hides any further gain
        change = new_gradient - gradient
        if (curvature := _dot(step, change)) > 0:
            history.append((step, change, curvature))
            stretch = curvature / _dot(change, precondition(change))
        coef, loss, gradient = coef + step, new_loss, new_gradient
    return Fit(coef, max_iter, False)


def minimise_with_lasso(objective: Objective, lasso: float, tol: float, max_iter: int) -> Fit:
    """Add `lasso` times the coefficients' sizes, as differences of parts that are at least 0."""
    from scipy.optimize import Bounds, minimize

    units, start = np.sqrt(objective.compliances), objective.start()
    prices = np.repeat(lasso * units, start.shape[1], axis=1)
    prices[-1] = 0

    def coef_of(parts: Floats) -> Floats:
        positive, negative = parts.reshape(2, *start.shape)
        return objective.centring(start + units * (positive - negative))

    def cost(parts: Floats) -> tuple[float, Floats]:
        loss, gradient = objective(coef_of(parts))
        gradient = units * objective.centred_gradient(gradient)
        price = _dot(prices, parts.reshape(2, *start.shape).sum(axis=0))
        return loss + price, np.concatenate([prices + gradient, prices - gradient]).ravel()

    options = {"maxiter": max_iter, "maxfun": 20 * max_iter, "gtol": tol, "ftol": 64 * EPSILON}
    found = minimize(  # type: ignore[call-overload]
        cost, np.zeros(2 * start.size), jac=True, bounds=Bounds(0, np.inf), options=options
    )
    return Fit(coef_of(found.x), found.nit, found.status != 1)


def _direction(
    gradient: Floats,
    history: deque[tuple[Floats, Floats, float]],
    precondition: Preconditioner,
    stretch: float,
) -> Floats:
    direction, factors = -gradient, []
    for step, change, curvature in reversed(history):
        factors.append(_dot(step, direction) / curvature)
        direction -= factors[-1] * change
    direction = stretch * precondition(direction)
    for (step, change, curvature), factor in zip(history, reversed(factors), strict=True):
        direction += (factor - _dot(change, direction) / curvature) * step
    return direction


def _dot(left: Floats, right: Floats) -> float:
    """Not through BLAS, whose idle threads would spin on the cores that the kernels need."""
    return float(np.einsum("ij,ij", left, right))
