"""Minimising the penalised logistic loss.

L-BFGS starts from the columns' covariances as its guess of the curvature, or on a wide table from
their variances. It swaps that for the exact Hessian whenever its progress suggests that the
remaining steps would cost more. So easy problems never pay for Newton's method, and none needs
scaled columns.
"""

import math
from collections import deque
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.memory import require_memory
from pyml_data._linear.design import EPSILON, Design, Floats
from pyml_data._linear.problem import cholesky

Preconditioner = Callable[[Floats], Floats]
_MEMORY = 10
_MOST_HALVINGS = 50
_ENOUGH_DECREASE = 1e-4
_SMALL_LOSS = 1e-3  # down to here the tolerance shrinks with the loss
_DAMPING = 1e-10  # of the Hessian's diagonal, for directions in which it is flat
_CALL_WORK = 200_000  # what Python adds to a step, in the time that a pass takes for one cell
_MOST_EXACT_SIZE = 3000
_MOST_COVARIANCE_STEPS, _MOST_HESSIAN_STEPS = 8, 400  # what each may cost
_LONGEST_WAIT = 15  # steps between Hessians


class Fit(NamedTuple):
    """`coef` has a column for each score. Its last row is the intercept."""

    coef: Floats
    steps: int
    converged: bool


class Objective:
    """The mean loss plus half of `ridge` times the squared coefficients, on the shifted rows.

    Attributes:
        compliances: The reciprocal of each centred coefficient's curvature at the start.
        hessian_steps: How many steps cost as much as the Hessian; infinite if it is out of reach.
    """

    def __init__(
        self, design: Design, labels: NDArray[np.intp], classes: int, ridge: float
    ) -> None:
        self.design, self._labels, self._classes = design, labels, classes
        self.shape = design.columns + 1, classes if classes > 2 else 1
        size = self.shape[0] * self.shape[1]
        job = f"{size:,} coefficients"
        require_memory(8 * (2 * _MEMORY + 12) * size, job, "Use fewer columns or classes.")
        step_work = design.gradient_work(self.shape[1]) + _CALL_WORK
        self._gram = None
        if _factoring_work(design, 1, design.columns) < _MOST_COVARIANCE_STEPS * step_work:
            self._gram = self._products(design.weights)
        self._offset, squares = design.column_moments(self._gram)
        weights = design.weights if len(design.weights) else None
        self._shares = np.bincount(labels, weights, classes) / design.total_weight
        variances, means = squares / design.total_weight, design.shift + self._offset
        is_free = np.append(variances > (8 * EPSILON * means) ** 2, design.is_centred)
        # Constant columns keep a coefficient of 0. Usually there is none, and a slice is quicker.
        self._free: Any = slice(len(is_free)) if is_free.all() else np.flatnonzero(is_free)
        self._ridge = np.append(np.full(design.columns, ridge), 0)[:, np.newaxis]
        self._spread = (self._shares * (1 - self._shares)).mean()
        curvatures = self._spread * np.append(variances, 1)[:, np.newaxis] + self._ridge
        self.compliances = np.zeros_like(curvatures)
        self.compliances[self._free] = 1 / curvatures[self._free]
        cost = _factoring_work(design, math.comb(classes, 2), size) / step_work
        self.hessian_steps = cost if cost < _MOST_HESSIAN_STEPS else math.inf
        self._chances = np.empty((self.shape[1], design.rows * (cost < _MOST_HESSIAN_STEPS)))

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
        return np.asarray(gradient - np.outer(np.append(self._offset, 0), gradient[-1]))

    def first_guess(self) -> Preconditioner:
        """Return the inverse of about the Hessian at the start, the same for each class."""
        gram, free = self._gram, self._free
        if gram is not None and (solve := self._inverse(self._spread * gram[free][:, free], 1)):
            return solve
        return lambda gradient: self.centring(self.centred_gradient(gradient) * self.compliances)

    def by_hessian(self) -> Preconditioner | None:
        """Return the inverse of the Hessian where the loss was last taken, if it has one."""
        free, outputs, chances = self._free, self.shape[1], self._chances
        weights = self.design.weights if len(self.design.weights) else 1

        def block(curvatures: Floats) -> Floats:
            return np.asarray(self._products(curvatures * weights)[free][:, free])

        if outputs == 1:
            return self._inverse(block(chances[0] * (1 - chances[0])), 1)
        size = len(self._ridge[free])
        hessian = np.zeros((size, outputs) * 2)
        for k, m in combinations(range(outputs), 2):
            pair = block(chances[k] * chances[m])
            hessian[:, k, :, m] = hessian[:, m, :, k] = -pair
            hessian[:, k, :, k] += pair
            hessian[:, m, :, m] += pair
        # Adding the same to all classes changes no probability, so forbid it.
        stiffness = np.einsum("jkjk->j", hessian) / outputs**2
        np.einsum("jkjm->jkm", hessian)[:] += stiffness[:, np.newaxis, np.newaxis]
        return self._inverse(hessian.reshape(size * outputs, -1), outputs)

    def _inverse(self, summed: Floats, coupled: int) -> Preconditioner | None:
        """Invert the summed loss's curvature, which has `coupled` rows for each free column."""
        free, matrix = self._free, summed / self.design.total_weight
        diagonal = matrix.diagonal() * (1 + _DAMPING) + np.repeat(self._ridge[free], coupled)
        np.fill_diagonal(matrix, diagonal)
        if not (len(matrix) and diagonal.all()) or (factored := cholesky(matrix, 0)) is None:
            return None

        def solve(gradient: Floats) -> Floats:
            step = np.zeros(gradient.shape)
            solved = factored.solve(gradient[free].reshape(len(matrix), -1))
            step[free] = solved.reshape(-1, gradient.shape[1])
            return step - step.mean(axis=1, keepdims=True) if coupled > 1 else step

        return solve

    def _products(self, weights: Floats) -> Floats:
        return self.design.products(weights, np.empty((self.design.rows, 0)), np.empty(0))


def minimise(objective: Objective, tol: float, max_iter: int) -> Fit:
    """Stop when the next step's slope promises to gain less than about `tol` squared."""
    coef = objective.start()
    loss, gradient = objective(coef)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    precondition, stretch = objective.first_guess(), 1.0
    promises: list[float] = []  # since the preconditioner was made
    for steps in range(max_iter + 1):
        direction = _direction(gradient, history, precondition, stretch)
        promises.append(-_dot(gradient, direction))
        enough = max(tol**2 * min(1, max(2 * loss, _SMALL_LOSS)), 8 * EPSILON * loss)
        is_due = _is_slow(promises, enough, objective.hessian_steps, max_iter - steps)
        if is_due and (exact := objective.by_hessian()):
            precondition, stretch, direction = exact, 1.0, -exact(gradient)
            promises = [-_dot(gradient, direction)]
            history.clear()
        if promises[-1] <= enough:
            return Fit(coef + direction, steps, True)
        if steps == max_iter:
            break
        for halvings in range(_MOST_HALVINGS):
            step = direction * 0.5**halvings
            new_loss, new_gradient = objective(coef + step)
            if new_loss < loss - _ENOUGH_DECREASE * promises[-1] * 0.5**halvings:
                break
        else:
            return Fit(coef, steps, promises[-1] < np.sqrt(EPSILON))  # rounding hides the rest
        change = new_gradient - gradient
        if (curvature := _dot(step, change)) > 0:
            history.append((step, change, curvature))
            stretch = curvature / _dot(change, precondition(change))
        coef, loss, gradient = coef + step, new_loss, new_gradient
    return Fit(coef, max_iter, False)


def _is_slow(promises: list[float], enough: float, hessian_steps: float, steps_left: int) -> bool:
    """Judge by the latest rate of progress whether the Hessian would pay."""
    waited = len(promises) - 1
    if math.isinf(hessian_steps) or promises[-1] <= enough:
        return False
    if waited < max(1, min(round(hessian_steps), _LONGEST_WAIT, steps_left // 8)):
        return False
    span = (waited + 1) // 2
    rate = math.log(promises[-1 - span] / promises[-1]) / span
    return math.log(promises[-1] / enough) > rate * min(2 * hessian_steps + 4, steps_left / 2)


def _factoring_work(design: Design, grams: int, size: int) -> float:
    if size > _MOST_EXACT_SIZE:
        return math.inf
    return grams * (design.product_work + _CALL_WORK / 2) + size**3 / 200 + 8 * size**2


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
    return float(np.vdot(left, right))
