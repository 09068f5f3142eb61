"""Metrics of predicted labels and probabilities."""

from typing import Any

import numpy as np

from pyml_array import InputError, scores
from pyml_array.checks import as_weights
from pyml_array.parameters import real
from pyml_array.predictions import as_distributions, as_probabilities
from pyml_array.targets import coded
from pyml_data._metrics.inputs import (
    columns_of,
    labels_of,
    require_comparable,
    require_same_rows,
    require_same_shape,
    rows_of,
)

_ROUNDED_SUM = 0.01  # by how much a row of printed probabilities may miss 1


def accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the share of rows whose label is right. A row of flags must be right in all of them.

    >>> accuracy(["cat", "dog", "dog", "cat"], ["cat", "dog", "cat", "cat"])
    0.75
    """
    truth, predicted = _label_pair(y_true, y_pred)
    return scores.accuracy(truth, predicted, as_weights(sample_weight, len(truth)))


def balanced_accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the mean recall of the classes in `y_true`."""
    truth, predicted = _label_pair(y_true, y_pred)
    if truth.ndim != 1:
        raise InputError(f"y_true must hold one label for each row, got shape {truth.shape}")
    classes, codes = coded(truth)
    cells = 2 * codes + (truth == predicted)
    counts = np.bincount(cells, as_weights(sample_weight, len(truth)), 2 * len(classes))
    hits, sizes = counts[1::2], counts[::2] + counts[1::2]
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))


def cross_entropy(
    y_true: Any,
    y_prob: Any,
    sample_weight: Any = None,
    *,
    labels: Any = None,
    min_probability: float | None = None,
) -> float:
    """Return the mean of minus the natural log of the true class's probability: the log loss.

    Args:
        y_true: A label for each row, or a distribution over the classes.
        y_prob: A column for each class, or only the probability of the second of two.
        sample_weight: A weight for each row.
        labels: The class of each column. By default they are the sorted classes of `y_true`.
        min_probability: Smaller probabilities count as this one. By default it is the precision
            of their type, as in scikit-learn.

    >>> round(cross_entropy([[0, 1, 0]], [[0.1, 0.7, 0.2]]), 6)
    0.356675
    """
    truth, given = rows_of(y_true, "y_true"), as_probabilities(rows_of(y_prob, "y_prob"), "y_prob")
    require_same_rows(truth, given, "y_prob")
    weights = as_weights(sample_weight, len(truth))
    least = float(np.finfo(given.dtype).eps)
    if min_probability is not None:
        least = real(min_probability, "min_probability", 0, 1, "()")
    if given.ndim == 2:
        sums = np.einsum("ij->i", given)
        if max(sums.max() - 1, 1 - sums.min()) > _ROUNDED_SUM:
            row = np.abs(sums - 1).argmax()
            raise InputError(f"each row of y_prob must sum to 1, but row {row} has {sums[row]:.6g}")
    if truth.ndim == 2:
        shares, given = as_distributions(truth, given)
        losses = np.einsum("ij,ij->i", shares, scores.surprise(given, least))
    else:
        width = given.shape[1] if given.ndim == 2 else 2
        columns = columns_of(labels_of(y_true, "y_true"), width, labels, "y_prob")
        if given.ndim == 2:
            own = given.reshape(-1).take(np.arange(0, given.size, width) + columns)
        else:
            own = np.abs((1 - columns) - given)
        losses = scores.surprise(own, least)
    return float(np.average(losses, weights=weights))


def _label_pair(y_true: Any, y_pred: Any) -> tuple[Any, Any]:
    truth, predicted = labels_of(y_true, "y_true"), labels_of(y_pred, "y_pred")
    require_same_shape(truth, predicted)
    require_comparable(truth, predicted)
    return truth, predicted
