"""Checks of a batch of truths and predictions, in the forms that models give them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, as_floats, as_weights, is_sparse
from pyml_array.errors import InputError
from pyml_array.targets import as_given, without_gaps


class TrueChances(NamedTuple):
    """Some flat `places` in distributions of that `shape`. Without `shares`, each is 1."""

    shape: tuple[int, ...]
    places: NDArray[np.intp]
    classes: NDArray[np.intp]
    shares: NDArray[Any] | None
    predicted: NDArray[Any]


def as_decisions(truths: Any, predictions: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return true and predicted labels.

    `truths` are labels, or rows of 0 with one 1. `predictions` are labels, a score per class along
    the last axis, or the probability of class 1.
    """
    truths, predictions = _complete(truths, "truths"), _complete(predictions, "predictions")
    if predictions.ndim > 1 and predictions.shape[-1] > 1:
        if truths.shape == predictions.shape:
            shares = _true_shares(truths, predictions)
            if not np.allclose(shares.sum(axis=-1), 1):
                raise InputError(
                    "each row of truths must sum to 1. Count flags one column at a time"
                )
            truths = shares.argmax(-1)
        else:
            truths = _true_classes(truths, predictions)
        is_numbers = predictions.dtype.kind in "biuf"
        scores = predictions if is_numbers else number_rows(predictions, "predictions")
        predictions = scores.argmax(-1)
    elif any(each.dtype.kind == "f" and (each % 1).any() for each in (predictions, truths)):
        truths, predictions = of_class_1(truths, predictions) >= 0.5
    truths, predictions = paired(truths, predictions)
    if (truths.dtype.kind in "biuf") != (predictions.dtype.kind in "biuf"):
        raise InputError("the truths and predictions must both be numbers, or both be text")
    return truths, predictions


def as_distributions(truths: Any, probabilities: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the true and the predicted share of each class. One probability is that of class 1."""
    return _distributions(dense_rows(truths, "truths"), as_probabilities(probabilities))


def true_chances(truths: Any, probabilities: Any) -> TrueChances:
    """Like `as_distributions`, but only where the truth has a share, which is seldom."""
    truths, predicted = dense_rows(truths, "truths"), as_probabilities(probabilities)
    count = predicted.shape[-1]
    if predicted.ndim > 1 and count > 1 and truths.shape != predicted.shape:
        classes = _true_classes(truths, predicted).reshape(-1)
        places, shares = np.arange(0, predicted.size, count) + classes, None
    else:
        truths, predicted = _distributions(truths, predicted)
        places = np.flatnonzero(truths)
        classes, shares = places % predicted.shape[-1], truths.take(places)
    return TrueChances(predicted.shape, places, classes, shares, predicted.take(places))


def dense_rows(values: Any, name: str) -> NDArray[Any]:
    return np.atleast_1d(as_array(values.toarray() if is_sparse(values) else values, name))


def number_rows(values: Any, name: str) -> NDArray[Any]:
    return as_floats(dense_rows(values, name), name)


def row_weights(weights: Any, rows: int) -> NDArray[np.float64]:
    if weights is None:
        return np.ones(rows)
    weights = dense_rows(weights, "weights").reshape(-1)
    if len(weights) == rows and not weights.any():  # fine for one batch of many
        return np.zeros(rows)
    return np.asarray(as_weights(weights, rows, "weights"))


def paired(truths: NDArray[Any], predictions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Let a column stand for a vector, and broadcast nothing."""
    first, second = (a[:, 0] if a.shape[1:] == (1,) else a for a in (truths, predictions))
    if first.shape != second.shape:
        raise InputError(
            f"the truths have shape {truths.shape}, the predictions {predictions.shape}"
        )
    return first, second


def as_probabilities(values: Any, name: str = "probabilities") -> NDArray[Any]:
    array = number_rows(values, name)
    if array.min(initial=0) < 0 or array.max(initial=0) > 1:
        raise InputError(f"{name} must lie from 0 to 1. Apply Softmax or Sigmoid first")
    return array


def of_class_1(truths: NDArray[Any], predicted: NDArray[Any]) -> NDArray[Any]:
    """Return the true and the predicted probabilities, stacked."""
    both = np.stack(paired(number_rows(truths, "truths"), as_probabilities(predicted)))
    if both.min(initial=0) < 0 or both.max(initial=0) > 1:
        raise InputError("against one probability, the truths must lie from 0 to 1")
    return both


def _complete(values: Any, name: str) -> NDArray[Any]:
    given = values if is_sparse(values) else as_given(values, name)
    return without_gaps(dense_rows(given, name), name)


def _distributions(
    truths: NDArray[Any], predicted: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    if predicted.ndim == 1 or predicted.shape[-1] == 1:
        both = of_class_1(truths, predicted)
        truths, predicted = np.stack([1 - both, both], axis=-1)
    return _true_shares(truths, predicted), predicted


def _true_shares(truths: NDArray[Any], scores: NDArray[Any]) -> NDArray[Any]:
    """Return the true share of each class, in the shape of `scores`."""
    if truths.shape != scores.shape:
        shares = np.zeros(scores.shape, bool)
        np.put_along_axis(shares, _true_classes(truths, scores)[..., np.newaxis], True, -1)
        return shares
    truths = number_rows(truths, "truths")
    if truths.min(initial=0) < 0 or truths.max(initial=0) > 1:
        raise _no_truths(scores)
    return truths


def _true_classes(truths: NDArray[Any], scores: NDArray[Any]) -> NDArray[np.intp]:
    labels = truths if truths.dtype.kind in "iu" else number_rows(truths, "truths")
    labels = labels[..., 0] if truths.shape == (*scores.shape[:-1], 1) else labels
    if labels.shape != scores.shape[:-1]:
        raise InputError(f"the truths have shape {truths.shape}, the predictions {scores.shape}")
    if labels.min(initial=0) < 0 or labels.max(initial=0) >= scores.shape[-1]:
        raise _no_truths(scores)
    classes = labels.astype(np.intp, copy=False)
    if labels.dtype.kind == "f" and (classes != labels).any():
        raise _no_truths(scores)
    return classes


def _no_truths(scores: NDArray[Any]) -> InputError:
    last = scores.shape[-1] - 1
    return InputError(f"truths must be class numbers from 0 to {last}, or probabilities")
