"""The loops behind ROC AUC and average precision. Sorting values beats sorting indices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel


@kernel
def separate(labels: NDArray[Any], values: NDArray[Any], out: NDArray[Any]) -> int:
    """Write the values of the lower label to the front of `out`, and the others to its back.

    Return how many are in front: -1 unless there are exactly two labels and all values are finite.
    """
    low = high = labels[0]
    for i in range(len(labels)):
        low, high = min(low, labels[i]), max(high, labels[i])
    known = 0
    for i in range(len(labels)):
        known += ((labels[i] == low) != (labels[i] == high)) & (values[i] - values[i] == 0)
    if known != len(labels):
        return -1
    front, back, one = np.uint64(0), np.uint64(len(labels) - 1), np.uint64(1)
    for i in range(len(labels)):
        is_low = np.uint64(labels[i] == low)
        out[front] = out[back] = values[i]  # writing both spares a branch that nothing can predict
        front += is_low
        back -= one - is_low
    return int(np.int64(front))


@kernel
def ordered_pairs(
    positives: NDArray[Any],
    negatives: NDArray[Any],
    positive_weights: NDArray[np.float64] | None,
    negative_weights: NDArray[np.float64] | None,
) -> float:
    """Return the weight of the pairs whose positive is the higher, with half for a tie.

    Both classes are sorted. Without weights, each row weighs 1.
    """
    pairs = below = tied = 0.0
    j, one = np.uint64(0), np.uint64(1)
    for i in range(len(positives)):
        value = positives[i]
        if i == 0 or value != positives[i - 1]:
            below, tied = below + tied, 0.0
            while j < len(negatives) and negatives[j] < value:
                below += 1.0 if negative_weights is None else negative_weights[j]
                j += one
            while j < len(negatives) and negatives[j] == value:
                tied += 1.0 if negative_weights is None else negative_weights[j]
                j += one
        pairs += (below + 0.5 * tied) * (1.0 if positive_weights is None else positive_weights[i])
    return pairs


@kernel
def summed_precision(
    positives: NDArray[Any],
    negatives: NDArray[Any],
    positive_weights: NDArray[np.float64] | None,
    negative_weights: NDArray[np.float64] | None,
) -> float:
    """Return the weighted sum, over the sorted positives, of the precision at their score."""
    total = hits = alarms = tied = 0.0
    j = len(negatives)
    for i in range(len(positives) - 1, -1, -1):
        tied += 1.0 if positive_weights is None else positive_weights[i]
        if tied > 0 and (i == 0 or positives[i - 1] != positives[i]):
            while j > 0 and negatives[j - 1] >= positives[i]:
                j -= 1
                alarms += 1.0 if negative_weights is None else negative_weights[j]
            hits += tied
            total += tied * hits / (hits + alarms)
            tied = 0.0
    return total
