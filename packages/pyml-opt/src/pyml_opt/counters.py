"""Statistics that are added up batch by batch, and can be merged.

Keyword arguments become a counter's `attributes`, which label it when it is printed.

>>> counter = Mean(data="test")
>>> counter.add([1, 2, 6])
>>> print(counter)
test mean: 3.0000e+00 (3)
>>> print(table([RMSE(data="training"), Accuracy(data="test")]))
training rmse    : nan (0)
test     accuracy: nan% (0)
"""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.counting import Counter, table
from pyml_array.predictions import (
    as_decisions,
    dense_rows,
    number_rows,
    paired,
    row_weights,
    true_chances,
)
from pyml_array.scores import surprise

__all__ = ["RMSE", "Accuracy", "Concatenation", "Counter", "CrossEntropy", "Mean", "table"]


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
        if weights is None:
            self.add_total(values.sum(dtype=np.float64), values.size)
        elif values.size:
            rows = values.reshape(len(values), -1)
            weights = row_weights(weights, len(rows))
            self.add_total(np.einsum("ij,i->", rows, weights), weights.sum() * rows.shape[1])


class Mean(_Ratio):
    """The mean of all numbers added."""

    kind = "mean"

    def add(self, values: Any, weights: Any = None) -> None:
        """Add numbers, with a weight for each row if given."""
        self._add_rows(number_rows(values, "values"), weights)


class RMSE(_Ratio):
    """The root of the mean squared error."""

    kind = "rmse"

    def add(self, truths: Any, predictions: Any, weights: Any = None) -> None:
        """Add the errors of predictions, with a weight for each row if given."""
        given = {"truths": truths, "predictions": predictions}
        arrays = {name: _unchecked_numbers(values, name) for name, values in given.items()}
        with np.errstate(invalid="ignore"):
            errors = np.subtract(*paired(*arrays.values()), dtype=np.float64)
        if not math.isfinite(np.square(errors, out=errors).max(initial=0)):
            for name, values in arrays.items():
                number_rows(values, name)  # names the row
        self._add_rows(errors, weights)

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
        truths, predictions = as_decisions(truths, predictions)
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
        (rows, *rest), places, classes, mass, given = true_chances(truths, probabilities)
        if weights is not None:
            weights = row_weights(weights, rows)[places // math.prod(rest)]
            mass = weights if mass is None else mass * weights
        surprises = surprise(given) if mass is None else surprise(given) * mass
        self._add_classes(np.array([np.bincount(classes, x, rest[-1]) for x in (surprises, mass)]))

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
        """Append the rows of each."""
        for rows in sequences:
            self._parts.append(dense_rows(rows, "rows").copy())
            self.count += len(self._parts[-1])

    @property
    def value(self) -> NDArray[Any]:
        """The rows, as one array."""
        return np.concatenate(self._parts or [np.zeros(0)])

    def _absorb(self, other: Self) -> None:
        self.add(*other._parts)

    def _summary(self) -> str:
        return f"{self.count:,}"


def _unchecked_numbers(values: Any, name: str) -> NDArray[Any]:
    """Leave real numbers where they lie, finite or not."""
    rows = dense_rows(values, name)
    return rows if rows.dtype.kind in "biuf" else number_rows(rows, name)
