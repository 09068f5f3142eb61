"""The figures behind every estimator's `score`, and behind every cross-entropy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError

LEAST_PROBABILITY = 1e-15
_BLOCK_CELLS = 2**15  # temporary arrays of this size stay in the cache


def accuracy(
    truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64] | None = None
) -> float:
    """Return the share of rows whose labels are all right."""
    truth, predicted = _aligned(truth, predicted)
    hits = truth == predicted
    hits = hits[:, 0] if hits.shape[1] == 1 else hits.all(axis=1)
    if weights is None:
        return float(np.count_nonzero(hits) / len(hits))
    return float(np.average(hits, weights=weights))


def r_squared(
    truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64] | None = None
) -> float:
    """Return R², averaged over outputs. A constant output scores 1 if exactly right, else 0."""
    truth, predicted = _aligned(truth, predicted)
    # Measuring from a row that counts makes a constant column exactly 0.
    origin = truth[0 if weights is None else weights.argmax()].astype(np.float64)
    centre = origin + mean_gap(truth, origin, weights, None)
    error = mean_gap(truth, predicted, weights, np.square)
    return float(explained_share(error, mean_gap(truth, centre, weights, np.square)).mean())


def explained_share(error: NDArray[Any], spread: NDArray[Any]) -> NDArray[np.float64]:
    """Return each output's R², from its mean squared error and its variance."""
    unexplained = np.divide(error, spread, out=np.sign(error), where=spread != 0)
    return np.asarray(1 - unexplained)


def mean_gap(
    left: NDArray[Any],
    right: NDArray[Any],
    weights: NDArray[np.float64] | None,
    measure: Callable[..., Any] | None,
) -> NDArray[np.float64]:
    """Return each column's mean of the ufunc `measure` of `left - right`. `right` may be a row."""
    total, step = np.zeros(left.shape[1]), max(1, _BLOCK_CELLS // left.shape[1])
    for start in range(0, len(left), step):
        rows = slice(start, start + step)
        gap = np.subtract(left[rows], right[rows] if right.ndim == 2 else right, dtype=np.float64)
        if measure is not None:
            measure(gap, out=gap)
        if weights is not None:
            gap *= weights[rows, np.newaxis]
        total += np.einsum("ij->j", gap)
    return total / (len(left) if weights is None else weights.sum())


def surprise(given: NDArray[Any], least: float = LEAST_PROBABILITY) -> NDArray[np.float64]:
    """Return minus the log of each probability, which counts as at least `least`."""
    floored = np.maximum(given, least, dtype=np.float64)
    return np.asarray(np.subtract(0, np.log(floored, out=floored), out=floored))


def _aligned(truth: NDArray[Any], predicted: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return both as (rows, outputs), so that (n,) and (n, 1) never broadcast to (n, n)."""
    left, right = truth.reshape(len(truth), -1), predicted.reshape(len(predicted), -1)
    if left.shape != right.shape:
        raise InputError(
            f"y has shape {truth.shape}, but the predictions have shape {predicted.shape}"
        )
    return left, right
