"""Ridge regression on rows that come in time order, and that need not all be held."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

import numpy as np

from pyml_array.threads import parallel_for
from pyml_reservoir._wiring import Floats

BLOCKS_AT_ONCE = 4
# Per row, for predictors and targets of about unit size. The last all but ignores the predictors.
PENALTIES = np.array([1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 10, 1e3])


class Sums:
    """The sums of products of some rows, about an origin near their mean."""

    def __init__(self, columns: int, outputs: int) -> None:
        self._rows = 0
        self._origin, self._x, self._y = np.zeros(columns), np.zeros(columns), np.zeros(outputs)
        self._xx, self._xy = np.zeros((columns, columns)), np.zeros((columns, outputs))

    def add(self, blocks: Iterable[tuple[Floats, Floats]]) -> None:
        """Add blocks of predictors, which are overwritten, and of their targets."""
        pending = iter(blocks)
        while some := list(islice(pending, BLOCKS_AT_ONCE)):
            self._add(some)

    def _add(self, blocks: list[tuple[Floats, Floats]]) -> None:
        if not self._rows:
            self._origin = blocks[0][0].mean(axis=0)
        products: dict[int, tuple[Floats, ...]] = {}

        def multiply(index: int) -> None:
            X, Y = blocks[index][0], np.ascontiguousarray(blocks[index][1])
            X -= self._origin
            products[index] = X.sum(axis=0), Y.sum(axis=0), X.T @ X, X.T @ Y

        parallel_for(len(blocks), multiply)
        for index, (X, _) in enumerate(blocks):  # in an order that no number of threads changes
            self._rows += len(X)
            totals = self._x, self._y, self._xx, self._xy
            for total, part in zip(totals, products[index], strict=True):
                total += part

    def best_penalties(self, X: Floats, Y: Floats, kept: int) -> tuple[Floats, Floats]:
        """Return each output's best penalty for some later rows, and its last `kept` misses."""
        misses = np.zeros((len(PENALTIES), *Y[-kept:].shape))
        errors = np.full((len(PENALTIES), Y.shape[1]), np.inf)
        moments = self._moments()

        def attempt(index: int) -> None:
            with suppress(np.linalg.LinAlgError):
                coef, intercept = self._solved(*moments, PENALTIES[index])
                missed = Y - (X @ coef + intercept)
                errors[index], misses[index] = np.square(missed).sum(axis=0), missed[-kept:]

        parallel_for(len(PENALTIES), attempt)
        best = errors.argmin(axis=0)
        return PENALTIES[best], misses[best, :, np.arange(len(best))].T.copy()

    def solved(self, penalties: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients and the intercepts, given a penalty for each output."""
        xx, xy = self._moments()
        coef, intercept = np.empty(xy.shape), np.empty(xy.shape[1])
        pending = np.ones(len(penalties), bool)
        for penalty in PENALTIES:  # one that rounding drowns leaves its outputs to the next
            if (own := pending & (penalties <= penalty)).any():
                with suppress(np.linalg.LinAlgError):
                    found, offset = self._solved(xx, xy, penalty)
                    coef[:, own], intercept[own], pending[own] = found[:, own], offset[own], False
        return coef, intercept

    def _moments(self) -> tuple[Floats, Floats]:
        x, y = self._x / self._rows, self._y / self._rows
        return self._xx / self._rows - np.outer(x, x), self._xy / self._rows - np.outer(x, y)

    def _solved(self, xx: Floats, xy: Floats, penalty: float) -> tuple[Floats, Floats]:
        from scipy.linalg import cho_solve

        penalised = xx.copy()
        penalised.flat[:: len(xx) + 1] += penalty
        coef = cho_solve((np.linalg.cholesky(penalised).T, False), xy, check_finite=False)
        return coef, self._y / self._rows - (self._origin + self._x / self._rows) @ coef
