"""Ridge regression that is tested on rows or runs of rows left out, all from one decomposition."""

from collections.abc import Callable

import numpy as np

from pyml_array.threads import interruptible, parallel_for
from pyml_reservoir._wiring import Floats

_ROWS = 512
_LEAST_COMPLEMENT = 1e-15  # of a leverage, which rounding may take to 1
_MOST_LOST = 1.6  # or one wild block would hide any gain
_SURE = 2.5  # deviations by which a fit must beat the highest penalty, which learns nothing


Blocks = list[tuple[slice, slice]]


def blocked_ridge(
    X: Floats, Y: Floats, weights: Floats | None, alphas: Floats, blocks: Blocks | None
) -> tuple[Floats, Floats, Floats]:
    """Return the best penalty's coefficients, intercepts and left-out predictions.

    `X` is overwritten, and `alphas` rise. Each block is the rows to predict and the rows to leave
    out, and rows in none are predicted as NaN. Without blocks, each row is left out alone.
    `RidgeCV` does that too, but on predictors so alike it pays several times as much for digits
    that a readout doesn't need.
    """
    roots = (np.ones(len(X)) if weights is None else np.sqrt(weights))[:, np.newaxis]
    shares = roots[:, 0] ** 2 / np.sum(roots**2)
    x_mean, y_mean = shares @ X, shares @ Y
    X -= x_mean
    X *= roots
    centred, is_wide = (Y - y_mean) * roots, len(X) <= X.shape[1]
    squares, vectors = interruptible(lambda: np.linalg.eigh(X @ X.T if is_wide else X.T @ X))
    squares = squares.clip(0)
    # Orthogonal columns, in which every penalty is diagonal. The first is the free intercept's.
    turned = np.empty((len(X), 1 + len(squares)))
    turned[:, 0] = np.sqrt(shares)
    if is_wide:
        np.multiply(vectors, np.sqrt(squares), out=turned[:, 1:])
    else:
        _by_rows(lambda rows: np.matmul(X[rows], vectors, out=turned[rows, 1:]), len(X))
    moments = turned.T @ centred
    shrinks = np.column_stack([np.ones(len(alphas)), 1 / (squares + alphas[:, np.newaxis])])
    misses = np.full((len(alphas), *Y.shape), np.nan)

    def leave_out_rows(rows: slice) -> None:
        residuals = centred[rows] - turned[rows] @ (moments * shrinks[..., np.newaxis])
        complements = (1 - shrinks @ np.square(turned[rows]).T).clip(_LEAST_COMPLEMENT)
        misses[:, rows] = residuals / complements[..., np.newaxis]

    def leave_out_block(index: int) -> None:
        assert blocks is not None
        (tested, out), shrink = blocks[index // len(alphas)], shrinks[index % len(alphas)]
        residuals = centred[out] - turned[out] @ (moments * shrink[:, np.newaxis])
        found = _left_out(turned[out] * np.sqrt(shrink), residuals)
        misses[index % len(alphas), tested] = found[
            tested.start - out.start : tested.stop - out.start
        ]

    if blocks is None:
        _by_rows(leave_out_rows, len(X))
        best = int(np.square(misses).sum(axis=(1, 2)).argmin())
    else:
        parallel_for(len(blocks) * len(alphas), leave_out_block)
        best = _cautious(np.array([np.square(misses[:, rows]).sum((1, 2)) for rows, _ in blocks]))
    projected = vectors.T @ centred if is_wide else moments[1:]
    solution = vectors @ (projected * shrinks[best, 1:, np.newaxis])
    coef = X.T @ solution if is_wide else solution
    return coef, y_mean - x_mean @ coef, Y - misses[best] / roots


def _by_rows(body: Callable[[slice], object], rows: int) -> None:
    """The cuts don't depend on the number of threads, so neither does the rounding."""
    parallel_for(-(-rows // _ROWS), lambda index: body(slice(index * _ROWS, (index + 1) * _ROWS)))


def is_clear_gain(before: Floats, after: Floats, deviations: float = 2) -> bool:
    """Whether errors, given for each block, fall by more than the blocks differ."""
    gains = before - after
    return len(gains) < 2 or gains.mean() > deviations * gains.std(ddof=1) / np.sqrt(len(gains))


def _cautious(errors: Floats) -> int:
    """Return the highest penalty whose column of errors is not clearly worse than the best.

    Related rows are worth few independent ones, so the lowest error is often luck.
    """
    totals, last = errors.sum(axis=0), errors.shape[1] - 1
    best = int(totals.argmin())
    for index in range(last, best, -1):
        is_worse = is_clear_gain(errors[:, index], errors[:, best], _SURE if index == last else 1)
        if not is_worse and totals[index] < _MOST_LOST * totals[best]:
            return index
    return best


def _left_out(part: Floats, residuals: Floats) -> Floats:
    """Return some rows' residuals in a fit without them, given their hat matrix `part @ part.T`."""
    rows, columns = part.shape
    if rows <= columns:
        return np.asarray(np.linalg.solve(np.eye(rows) - part @ part.T, residuals), np.float64)
    inner = np.linalg.solve(np.eye(columns) - part.T @ part, part.T @ residuals)
    return np.asarray(residuals + part @ inner)
