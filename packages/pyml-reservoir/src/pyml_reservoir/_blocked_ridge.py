"""Ridge regression that is tested on runs of rows left out, all from one decomposition."""

import numpy as np

from pyml_array.threads import interruptible, parallel_for
from pyml_reservoir._wiring import Floats

_MOST_LOST = 1.6  # or one wild block would hide any gain
_SURE = 2.5  # deviations by which a fit must beat the highest penalty, which learns nothing


def blocked_ridge(
    X: Floats, Y: Floats, weights: Floats | None, alphas: Floats, blocks: list[tuple[slice, slice]]
) -> tuple[Floats, Floats, Floats]:
    """Return the best penalty's coefficients, intercepts and left-out predictions.

    `alphas` rise. Each block is the rows to predict and the rows to leave out. Rows in none are
    predicted as NaN.
    """
    x_mean, y_mean = np.average(X, 0, weights), np.average(Y, 0, weights)
    roots = (np.ones(len(X)) if weights is None else np.sqrt(weights))[:, np.newaxis]
    X, centred = (X - x_mean) * roots, (Y - y_mean) * roots
    is_wide = len(X) <= X.shape[1]
    squares, vectors = interruptible(lambda: np.linalg.eigh(X @ X.T if is_wide else X.T @ X))
    squares = squares.clip(0)
    # Orthogonal columns, in which every penalty is diagonal. The first is the free intercept's.
    turned = vectors * np.sqrt(squares) if is_wide else interruptible(lambda: X @ vectors)
    turned = np.hstack([roots / np.linalg.norm(roots), turned])
    moments = turned.T @ centred
    misses = np.full((len(alphas), *Y.shape), np.nan)

    def attempt(index: int) -> None:
        shrink = np.append(1, 1 / (squares + alphas[index]))
        residuals = centred - turned @ (moments * shrink[:, np.newaxis])
        for tested, out in blocks:
            found = _left_out(turned[out] * np.sqrt(shrink), residuals[out])
            misses[index, tested] = found[tested.start - out.start : tested.stop - out.start]

    parallel_for(len(alphas), attempt)
    errors = np.array([np.square(misses[:, tested]).sum(axis=(1, 2)) for tested, _ in blocks])
    best = _cautious(errors)
    projected = vectors.T @ centred if is_wide else moments[1:]
    solution = vectors @ (projected / (squares + alphas[best])[:, np.newaxis])
    coef = X.T @ solution if is_wide else solution
    return coef, y_mean - x_mean @ coef, Y - misses[best] / roots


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
