"""The penalised logistic loss, and what its minimisers need to know of its shape."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.memory import require_memory
from pyml_data._linear.curvature import Curvature, Solver
from pyml_data._linear.design import EPSILON, Design, Floats
from pyml_data._linear.problem import cholesky

MEMORY = 10  # steps that L-BFGS keeps
SLACK = 1000  # by which a proven bound on the remaining gain may exceed `enough_gain`
_ENOUGH_DECREASE = 1e-4
_SMALL_LOSS = 1e-3  # down to here the tolerance shrinks with the loss
_DAMPING = 1e-10  # of the covariances' diagonal, for directions in which they are flat
_LEAST_CURVATURE = 1e-6  # the share of its own that a term which isn't stiff is taken to keep
_LEAST_OWN_CHANCE = 1e-10
_CALL_WORK = 200_000  # what Python adds to a step, in the time that a pass takes for one cell
_MOST_EXACT_SIZE, _MOST_STIFF_SIZE, _FEWEST_STIFF_COLUMNS = 3000, 700, 8
_MOST_COVARIANCE_STEPS, _MOST_HESSIAN_STEPS = 8, 400  # what each may cost
_STIFF_HESSIAN_STEPS = 25
_ROWS_PER_STIFF_COLUMN = 8  # with fewer they could fit all rows alone, and so mislead


class Fit(NamedTuple):
    """`coef` has a column for each score. Its last row is the intercept."""

    coef: Floats
    steps: int
    converged: bool


class Point(NamedTuple):
    """The `loss` includes the lasso, and the `gradient` does not."""

    coef: Floats
    loss: float
    gradient: Floats

    def gains_on(self, start: "Point", promise: float) -> bool:
        return self.loss < start.loss - _ENOUGH_DECREASE * max(promise, 0)


class Objective:
    """The mean loss on the shifted rows, with half of `ridge` for squares and `lasso` for sizes.

    Attributes:
        compliances: The reciprocal of each centred coefficient's curvature at the start.
        stiff: The terms that the Hessian covers: all that vary, if the table `is_narrow`. Else the
            intercept and the columns that vary most, where the penalty bounds the curvature least.
        hessian_steps: How many steps cost as much as the Hessian.
        latest: The point that `at` last returned.
    """

    latest: Point

    def __init__(
        self, design: Design, labels: NDArray[np.intp], classes: int, ridge: float, lasso: float
    ) -> None:
        self.design, self._labels, self._classes = design, labels, classes
        self.shape = design.columns + 1, classes if classes > 2 else 1
        size = self.shape[0] * self.shape[1]
        job = f"{size:,} coefficients"
        require_memory(8 * (2 * MEMORY + 12) * size, job, "Use fewer columns or classes.")
        step_work = design.gradient_work(self.shape[1]) + _CALL_WORK
        self._gram = None
        if _factoring_work(design, 1, design.columns) < _MOST_COVARIANCE_STEPS * step_work:
            self._gram = design.gram(design.weights)
        self._offset, squares = design.column_moments(self._gram)
        weights = design.weights if len(design.weights) else None
        self._shares = np.bincount(labels, weights, classes) / design.total_weight
        variances, means = squares / design.total_weight, design.shift + self._offset
        is_free = np.append(variances > (8 * EPSILON * means) ** 2, design.is_centred)
        # Constant columns keep a coefficient of 0. Usually there is none, and a slice is quicker.
        self._free: Any = slice(len(is_free)) if is_free.all() else np.flatnonzero(is_free)
        is_penalised = np.arange(self.shape[0])[:, np.newaxis] < design.columns
        self._ridge, self.prices = ridge * is_penalised, lasso * is_penalised
        self._strength, self.has_lasso = ridge, bool(lasso)
        self._spread = (self._shares * (1 - self._shares)).mean()
        curvatures = self._spread * np.append(variances, 1)[:, np.newaxis] + self._ridge
        self.compliances = np.zeros_like(curvatures)
        self.compliances[self._free] = 1 / curvatures[self._free]
        cost = _factoring_work(design, math.comb(classes, 2), size) / step_work
        most = max(_MOST_STIFF_SIZE // self.shape[1], _FEWEST_STIFF_COLUMNS)
        most = min(most, _MOST_EXACT_SIZE // self.shape[1])
        is_cheap = cost < _MOST_HESSIAN_STEPS and not lasso
        self.is_narrow = is_cheap or design.columns <= most
        self.hessian_steps = cost if is_cheap else _STIFF_HESSIAN_STEPS
        if not self.is_narrow:
            most = min(most, design.rows // _ROWS_PER_STIFF_COLUMN + 2)
            is_free[np.argpartition(-variances, most)[most:]] = False
        self.stiff = np.flatnonzero(is_free)
        self._chances = np.empty((self.shape[1], design.rows))

    def start(self) -> Floats:
        """Return the best model that has only intercepts."""
        coef, odds = np.zeros(self.shape), np.log(np.maximum(self._shares, EPSILON))
        if self.design.is_centred:
            coef[-1] = odds[1] - odds[0] if self._classes == 2 else odds - odds.mean()
        return coef

    def __call__(self, coef: Floats) -> tuple[float, Floats]:
        loss, gradient = self.design.gradient(coef, self._labels, self._chances)
        pull, weight = self._ridge * coef, self.design.total_weight
        return loss / weight + dot(pull, coef) / 2, gradient / weight + pull

    def at(self, coef: Floats) -> Point:
        loss, gradient = self(coef)
        self.latest = Point(coef, loss + self.price(coef), gradient)
        return self.latest

    def price(self, coef: Floats) -> float:
        """Return the lasso's part of the loss."""
        return float((self.prices * np.abs(coef)).sum()) if self.has_lasso else 0.0

    def cheapest(self, coef: Floats) -> Floats:
        """Of coefficients with the same probabilities, return those that a pure lasso prefers."""
        if self._strength or not self.has_lasso or self.shape[1] == 1:
            return coef
        ordered, classes = np.sort(coef[:-1]), self._classes
        low, high = ordered[:, (classes - 1) // 2], ordered[:, classes // 2]
        return np.vstack([coef[:-1] - np.where(-low < high, low, high)[:, np.newaxis], coef[-1]])

    def centring(self, coef: Floats, sign: int = 1) -> Floats:
        """Turn coefficients of the exactly centred columns into the shifted ones', or back."""
        coef[-1] -= sign * np.einsum("j,jk", self._offset, coef[:-1])
        return coef

    def centred_gradient(self, gradient: Floats) -> Floats:
        centred = gradient.copy()
        centred[:-1] -= self._offset[:, np.newaxis] * gradient[-1]
        return centred

    def gain_bound(self, gradient: Floats) -> float:
        """Return the most that the coefficients can gain, given that the ridge alone curves."""
        slopes = self.centred_gradient(gradient)[:-1]
        return dot(slopes, slopes) / 2 / self._strength if self._strength else math.inf

    def soft_gain(self, gradient: Floats) -> float:
        """Like `gain_bound`, for the terms that aren't stiff."""
        soft = self._soft_compliances
        weakest = soft / np.maximum(self._strength * soft, _LEAST_CURVATURE)
        slopes = self.centred_gradient(gradient)
        return dot(slopes, weakest * slopes) / 2

    def first_guess(self) -> Solver:
        """Return the inverse of about the Hessian at the start, the same for each class."""
        free, factored = self._free, None
        if self._gram is not None and len(self.stiff):
            matrix = self._gram[free][:, free] * (self._spread / self.design.total_weight)
            np.fill_diagonal(matrix, matrix.diagonal() * (1 + _DAMPING) + self._ridge[free, 0])
            factored = cholesky(matrix, 0)
        if factored is None:
            return lambda gradient: self._by_diagonal(gradient, self.compliances)

        def solve(gradient: Floats) -> Floats:
            step = np.zeros(gradient.shape)
            step[free] = factored.solve(gradient[free])
            return step

        return solve

    def by_hessian(self) -> Solver:
        """Return its inverse at the latest point, with a guess for the terms that aren't stiff."""
        terms, solver, soft = self.stiff, self.curvature().solver(), self._soft_compliances
        if not self.is_narrow:  # the loss flattens as the probabilities near 0 and 1
            left = max(float(np.mean(self._chances * (1 - self._chances))) / self._spread, EPSILON)
            soft = soft / (left + (1 - left) * self._strength * soft)

        def solve(gradient: Floats) -> Floats:
            step = np.zeros(gradient.shape)
            step[terms] = solver(gradient[terms].ravel()).reshape(len(terms), -1)
            if not self.is_narrow:
                step += self._by_diagonal(gradient, soft)
            return step - step.mean(axis=1, keepdims=True) if self.shape[1] > 1 else step

        return solve

    def curvature(self, stride: int = 1) -> Curvature:
        """Return the stiff terms' at the latest point, summed over every so many rows."""
        (design, terms), rows = self._stiff_part, slice(None, None, stride)
        chances = self._chances[:, rows]
        if not self._strength:  # a row that is surely misjudged must not look like a flat loss
            chances, labels = chances.copy(), self._labels[rows]
            if len(chances) == 1:
                least = _LEAST_OWN_CHANCE
                chances = np.clip(chances, least * labels, 1 - least * (1 - labels))
            else:
                own = labels, np.arange(len(labels))
                chances[own] = np.maximum(chances[own], _LEAST_OWN_CHANCE)
        if stride > 1:
            design = design.part(np.arange(0, design.rows, stride), keeps_shift=True)
        weight = self.design.total_weight
        return Curvature(design, terms, chances, weight, self._strength, self.has_lasso)

    def _by_diagonal(self, gradient: Floats, compliances: Floats) -> Floats:
        return self.centring(self.centred_gradient(gradient) * compliances)

    @cached_property
    def _soft_compliances(self) -> Floats:
        compliances: Floats = self.compliances.copy()
        compliances[self.stiff] = 0
        return compliances

    @cached_property
    def _stiff_part(self) -> tuple[Design, NDArray[np.intp]]:
        """A design that has the stiff terms, and their places in it."""
        columns = self.stiff[self.stiff < self.design.columns]
        if self.is_narrow or not len(columns):
            return self.design, self.stiff
        return self.design.part(columns=columns, keeps_shift=True), np.arange(len(self.stiff))


def enough_gain(loss: float, tol: float) -> float:
    """Return the promise below which a step is not worth taking: about `tol` squared."""
    return max(tol**2 * min(1, max(2 * loss, _SMALL_LOSS)), 8 * EPSILON * loss)


def _factoring_work(design: Design, grams: int, size: int) -> float:
    if size > _MOST_EXACT_SIZE:
        return math.inf
    return grams * (design.product_work + _CALL_WORK / 2) + size**3 / 200 + 8 * size**2


def dot(left: Floats, right: Floats) -> float:
    return float(np.vdot(left, right))
