"""The two figures behind every estimator's `score`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError


def accuracy(
    truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64] | None = None
) -> float:
    """Return the share of rows whose labels are all right."""
    truth, predicted = _aligned(truth, predicted)
    return float(np.average((truth == predicted).all(axis=1), weights=weights))


def r_squared(
    truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64] | None = None
) -> float:
    """Return R², averaged over outputs. A constant output scores 1 if exactly right, else 0."""
    truth, predicted = _aligned(truth.astype(np.float64, copy=False), predicted)
    error = np.average((truth - predicted) ** 2, axis=0, weights=weights)
    shifted = truth - truth[0]  # makes a constant column exactly 0
    deviation = shifted - np.average(shifted, axis=0, weights=weights)
    spread = np.average(deviation**2, axis=0, weights=weights)
    unexplained = np.divide(error, spread, out=(error > 0).astype(np.float64), where=spread > 0)
    return float(np.mean(1 - unexplained))


def _aligned(truth: NDArray[Any], predicted: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return both as (rows, outputs), so that (n,) and (n, 1) never broadcast to (n, n)."""
    left, right = truth.reshape(len(truth), -1), predicted.reshape(len(predicted), -1)
    if left.shape != right.shape:
        raise InputError(
            f"y has shape {truth.shape}, but the predictions have shape {predicted.shape}"
        )
    return left, right
