"""Statistics that are added up batch by batch, and can be merged.

Keyword arguments become a counter's `attributes`, which label it when it is printed.

>>> counter = Mean(data="test")
>>> counter.add([1, 2, 6])
>>> print(counter)
test mean: 3.0000e+00 (3)
"""

import math
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats, as_weights, is_sparse

__all__ = ["RMSE", "Accuracy", "Concatenation", "Counter", "CrossEntropy", "Mean", "table"]

_LEAST_PROBABILITY = 1e-15


class Counter:
    """What the counters here share. For a `Monitor`, any object with `add` and `reset` will do.

    Attributes:
        attributes: Labels by name. "type" comes last, and says what is counted.
        count: The total weight of what was added.
    """

    kind: ClassVar[str]
    count: float

    def __init__(self, **attributes: object) -> None:
        self.attributes = attributes | {"type": attributes.pop("type", self.kind)}
        self.reset()

    @property
    def value(self) -> Any:
        raise NotImplementedError

    def reset(self) -> None:
        """Forget all that was added."""
        raise NotImplementedError

    def merge(self, other: Self) -> Self:
        """Add all that `other` has counted, and return this counter."""
        if type(other) is not type(self):
            raise InputError(f"can't merge a {type(other).__name__} into a {type(self).__name__}")
        self._absorb(other)
        return self

    def _absorb(self, other: Self) -> None:
        raise NotImplementedError

    def _summary(self) -> str:
        return f"{self.value:.4e} ({self.count:,.10g})"

    def __repr__(self) -> str:
        return table([self])


class _Ratio(Counter):
    def reset(self) -> None:
        self.total = self.count = 0.0

    @property
    def value(self) -> float:
        """NaN while nothing has been added."""
        return self.total / self.count if self.count else math.nan

    def add_total(self, total: float, count: float) -> None:
        """Add a sum that is already known, and the weight of its terms."""
        self.total, self.count = self.total + float(total), self.count + float(count)

    def _absorb(self, other: Self) -> None:
        self.add_total(other.total, other.count)

    def _add_rows(self, values: NDArray[Any], weights: Any) -> None:
        if values.size:
            rows = values.reshape(len(values), -1)
            weights = _row_weights(weights, len(rows))
            self.add_total(np.einsum("ij,i->", rows, weights), weights.sum() * rows.shape[1])


class Mean(_Ratio):
    """The mean of all numbers added."""

    kind = "mean"

    def add(self, values: Any, weights: Any = None) -> None:
        """Add numbers, with a weight for each row if given."""
        self._add_rows(_numbers(values, "values"), weights)


class RMSE(_Ratio):
    """The root of the mean squared error."""

    kind = "rmse"

    def add(self, truths: Any, predictions: Any, weights: Any = None) -> None:
        truths, predictions = _paired(
            _numbers(truths, "truths"), _numbers(predictions, "predictions")
        )
        self._add_rows(np.subtract(truths, predictions, dtype=np.float64) ** 2, weights)

    @property
    def value(self) -> float:
        return math.sqrt(super().value)


class Accuracy(_Ratio):
    """The share of instances whose class was predicted."""

    kind = "accuracy"

    def add(self, truths: Any, predictions: Any, weights: Any = None) -> None:
        """`truths` are labels, or rows of 0 with one 1. `predictions` are labels, a score per class
        along the last axis, or the probability of class 1.
        """
        truths, predictions = _dense(truths, "truths"), _dense(predictions, "predictions")
        if predictions.ndim > 1 and predictions.shape[-1] > 1:
            shares = _distributions(truths, predictions)
            if not np.allclose(shares.sum(axis=-1), 1):
                raise InputError(
                    "each row of truths must sum to 1. Count flags one column at a time"
                )
            truths, predictions = shares.argmax(-1), _numbers(predictions, "predictions").argmax(-1)
        elif predictions.dtype.kind == "f" and (_numbers(predictions, "predictions") % 1).any():
            truths, predictions = _of_class_1(truths, predictions) >= 0.5
        truths, predictions = _paired(truths, predictions)
        if (truths.dtype.kind in "biuf") != (predictions.dtype.kind in "biuf"):
            raise InputError("the truths and predictions must both be numbers, or both be text")
        self._add_rows(truths == predictions, weights)

    def _summary(self) -> str:
        return f"{self.value:.2%} ({self.count:,.10g})"


class CrossEntropy(_Ratio):
    """The mean of minus the log of the true class's probability, which counts as at least 1e-15."""

    kind = "cross-entropy"

    def reset(self) -> None:
        super().reset()
        self._classes = np.zeros((2, 0))

    @property
    def by_class(self) -> NDArray[np.float64]:
        """The value among the instances of each class, NaN for one that never came."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self._classes[0] / self._classes[1])

    def add(self, truths: Any, probabilities: Any, weights: Any = None) -> None:
        """`truths` are class numbers or distributions. One probability is that of class 1."""
        truths, predicted = _dense(truths, "truths"), _probabilities(probabilities)
        if predicted.ndim == 1 or predicted.shape[-1] == 1:
            both = _of_class_1(truths, predicted)
            truths, predicted = np.stack([1 - both, both], axis=-1)
        shares, classes = _distributions(truths, predicted), predicted.shape[-1]
        mass = (shares.T * _row_weights(weights, len(shares))).T.reshape(-1, classes)
        floored = np.maximum(predicted.reshape(-1, classes), _LEAST_PROBABILITY)
        surprise = -np.log(floored, dtype=np.float64)
        self._add_classes(np.stack([(mass * surprise).sum(axis=0), mass.sum(axis=0)]))

    def _absorb(self, other: Self) -> None:
        self._add_classes(other._classes)
        self.add_total(*np.subtract([other.total, other.count], other._classes.sum(axis=1)))

    def _add_classes(self, sums: NDArray[np.float64]) -> None:
        both = np.zeros((2, max(sums.shape[1], self._classes.shape[1])))
        for each in (self._classes, sums):
            both[:, : each.shape[1]] += each
        self._classes = both
        self.add_total(*sums.sum(axis=1))


class Concatenation(Counter):
    """All rows added, in order."""

    kind = "rows"

    def reset(self) -> None:
        self._parts: list[NDArray[Any]] = []
        self.count = 0

    def add(self, *sequences: Any) -> None:
        for rows in sequences:
            self._parts.append(_dense(rows, "rows").copy())
            self.count += len(self._parts[-1])

    @property
    def value(self) -> NDArray[Any]:
        return np.concatenate(self._parts or [np.zeros(0)])

    def _absorb(self, other: Self) -> None:
        self.add(*other._parts)

    def _summary(self) -> str:
        return f"{self.count:,}"


def table(counters: Iterable[object]) -> str:
    """Return a line for each counter, with equally named attributes under each other.

    >>> print(table([RMSE(data="training"), Accuracy(data="test")]))
    training rmse    : nan (0)
    test     accuracy: nan% (0)
    """
    counters = list(counters)
    widths: dict[str, int] = {}
    for counter in counters:
        for name, label in counter.attributes.items() if isinstance(counter, Counter) else ():
            widths[name] = max(widths.get(name, 0), len(str(label)))

    def line(counter: Counter) -> str:
        names = sorted(widths, key=lambda name: name == "type")
        labels = (str(counter.attributes.get(name, "")).ljust(widths[name]) for name in names)
        return f"{' '.join(labels)}: {counter._summary()}"

    return "\n".join(line(each) if isinstance(each, Counter) else str(each) for each in counters)


def _dense(values: Any, name: str) -> NDArray[Any]:
    return np.atleast_1d(as_array(values.toarray() if is_sparse(values) else values, name))


def _numbers(values: Any, name: str) -> NDArray[Any]:
    return as_floats(_dense(values, name), name)


def _row_weights(weights: Any, rows: int) -> NDArray[np.float64]:
    if weights is None:
        return np.ones(rows)
    weights = _dense(weights, "weights").reshape(-1)
    if len(weights) == rows and not weights.any():  # fine for one batch of many
        return np.zeros(rows)
    return np.asarray(as_weights(weights, rows, "weights"))


def _paired(truths: NDArray[Any], predictions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Let a column stand for a vector, and broadcast nothing."""
    first, second = (a[:, 0] if a.shape[1:] == (1,) else a for a in (truths, predictions))
    if first.shape != second.shape:
        raise InputError(
            f"the truths have shape {truths.shape}, the predictions {predictions.shape}"
        )
    return first, second


def _probabilities(values: Any) -> NDArray[Any]:
    array = _numbers(values, "probabilities")
    if array.min(initial=0) < 0 or array.max(initial=0) > 1:
        raise InputError("probabilities must lie from 0 to 1. Apply Softmax or Sigmoid first")
    return array


def _of_class_1(truths: NDArray[Any], predicted: NDArray[Any]) -> NDArray[Any]:
    """Return the true and the predicted probabilities, stacked."""
    both = np.stack(_paired(_numbers(truths, "truths"), _probabilities(predicted)))
    if both.min(initial=0) < 0 or both.max(initial=0) > 1:
        raise InputError("against one probability, the truths must lie from 0 to 1")
    return both


def _distributions(truths: NDArray[Any], scores: NDArray[Any]) -> NDArray[Any]:
    """Return the true share of each class, in the shape of `scores`."""
    truths, classes = _numbers(truths, "truths"), np.arange(scores.shape[-1])
    if truths.shape == scores.shape:
        is_valid = truths.min(initial=0) >= 0 and truths.max(initial=0) <= 1
    else:
        labels = truths[..., 0] if truths.shape == (*scores.shape[:-1], 1) else truths
        if labels.shape != scores.shape[:-1]:
            raise InputError(
                f"the truths have shape {truths.shape}, the predictions {scores.shape}"
            )
        truths = labels[..., np.newaxis] == classes
        is_valid = truths.any(axis=-1).all()
    if not is_valid:
        raise InputError(f"truths must be class numbers from 0 to {classes[-1]}, or probabilities")
    return truths
