"""The figures behind every estimator's `score`, and behind every cross-entropy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.memory import read_only

LEAST_PROBABILITY = 1e-15
_MOST_CANCELLED = 0.999  # of a sum of squares, before it is taken again about the mean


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
    _, error, spread = mean_errors(truth, predicted, weights)
    return float(explained_share(error, spread).mean())


def explained_share(error: NDArray[Any], spread: NDArray[Any]) -> NDArray[np.float64]:
    """Return each output's R², from its mean squared error and its variance."""
    unexplained = np.divide(error, spread, out=np.sign(error), where=spread != 0)
    return np.asarray(1 - unexplained)


def mean_errors(
    truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """Return each output's mean absolute error, mean squared error and variance, as three rows."""
    from pyml_array._error_sums import error_sums

    def means(actual: NDArray[Any], given: NDArray[Any]) -> tuple[float, float, float]:
        # Measuring from a row that counts makes a constant column's variance exactly 0.
        origin = float(actual[0 if weights is None else weights.argmax()])
        for _ in range(2):
            absolute, squared, shift, spread = error_sums(actual, given, shares, origin)
            shift, spread = shift / total, spread / total
            if not shift * shift > _MOST_CANCELLED * spread:
                break
            origin += shift
        return absolute / total, squared / total, spread - shift * shift

    shares = np.empty(0) if weights is None else weights / weights.sum()
    total = len(truth) if weights is None else 1
    columns = (map(_float_vector, table.T) for table in _aligned(truth, predicted))
    return np.array(list(map(means, *columns))).T


def _float_vector(values: NDArray[Any]) -> NDArray[Any]:
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    return read_only(values.astype(dtype, copy=False))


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
