"""The loops behind ROC AUC and average precision. Sorting values beats sorting indices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine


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
def tag_rows(scores: NDArray[Any], keys: NDArray[np.float64]) -> None:
    """Write each score with its row's number in place of its last bits."""
    bits, mask = keys.view(np.int64), _row_mask(len(keys))
    for i in range(len(keys)):
        keys[i] = scores[i]
    for i in range(len(keys)):
        bits[i] = bits[i] & ~mask | i if np.isfinite(keys[i]) else bits[i]


@kernel
def gather(
    keys: NDArray[np.float64],
    cut: int,
    scores: NDArray[Any],
    weights: NDArray[np.float64],
    ranked: NDArray[Any],
) -> tuple[float, float, bool]:
    """Turn tagged keys, sorted on either side of `cut`, into scores in `ranked` and their weights.

    Return each side's weight, which is NaN for bad weights, and whether the scores are in order.
    Those that differ only in the lost bits are put in order here, unless that takes long.
    """
    bits, mask = keys.view(np.int64), _row_mask(len(keys))
    totals, moves, lightest = np.zeros(2), 0, 0.0
    for i in range(len(keys)):
        row = np.uint64(bits[i] & mask)
        ranked[i], keys[i] = scores[row], weights[row]
    for side, (start, stop) in enumerate(((0, cut), (cut, len(keys)))):
        total = 0.0
        for i in range(start, stop):
            total, lightest, j = total + keys[i], min(lightest, keys[i]), i
            while j > start and ranked[j - 1] > ranked[j] and moves < len(keys):
                ranked[j - 1], ranked[j] = ranked[j], ranked[j - 1]
                keys[j - 1], keys[j] = keys[j], keys[j - 1]
                j, moves = j - 1, moves + 1
        totals[side] = total
    whole = totals[0] + totals[1] if lightest == 0 else np.nan
    for i in range(len(keys)):  # shares, whose products can't overflow
        keys[i] /= whole
    return totals[0] / whole, totals[1] / whole, moves < len(keys)


@subroutine
def _row_mask(rows: int) -> int:
    mask = 1
    while mask < rows:
        mask = 2 * mask + 1
    return mask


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
