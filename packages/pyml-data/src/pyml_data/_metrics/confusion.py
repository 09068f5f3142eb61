"""The confusion matrix, and the figures that follow from it."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.counting import Counter
from pyml_array.errors import quoted
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, real
from pyml_array.predictions import as_decisions, dense_rows, row_weights
from pyml_array.targets import coded, distinct
from pyml_data._metrics.inputs import (
    labels_of,
    listed_classes,
    positions_in,
    require_comparable,
    require_same_shape,
)
from pyml_data._text import aligned

if TYPE_CHECKING:
    import pandas as pd

_MOST_PRINTED_CLASSES = 30


class ConfusionMatrix(Counter):
    """Counts how often each true class was given each prediction, at once or batch by batch.

    Args:
        y_true: The first rows to `add`, with `y_pred` and `sample_weight`.
        labels: All classes, in the order to show them. By default those seen, sorted.
        attributes: Words that label it when it is printed among other counters.

    Attributes:
        classes: The class of each row and column.
        matrix: A row for each true class, and a column for each predicted one.

    >>> counts = ConfusionMatrix(["cat", "dog", "dog"], ["cat", "cat", "dog"])
    >>> counts["dog", "cat"], counts.precision("cat"), counts.recall("cat")
    (1, 0.5, 1.0)
    """

    kind = "confusion"
    classes: NDArray[Any]
    matrix: NDArray[Any]

    def __init__(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        *,
        labels: Any = None,
        **attributes: object,
    ) -> None:
        self._labels = None if labels is None else listed_classes(labels).copy()
        super().__init__(**attributes)
        if y_true is not None or y_pred is not None:
            self._add_labels(y_true, y_pred, sample_weight)

    def reset(self) -> None:
        self.classes = np.zeros(0, np.int64) if self._labels is None else self._labels
        self.matrix = np.zeros((len(self.classes),) * 2, np.int64)
        self.count = 0

    @property
    def value(self) -> NDArray[Any]:
        return self.matrix

    def add(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        """Count more rows.

        Besides labels, `y_pred` may be what a network puts out: a score for each class, or the
        probability of class 1. `y_true` then holds class numbers, or rows of 0 with one 1.
        """
        predicted = dense_rows(y_pred, "y_pred")
        is_output = predicted.dtype.kind == "f" and bool((predicted != np.rint(predicted)).any())
        if is_output or math.prod(predicted.shape[1:]) > 1:
            y_true, y_pred = (
                each.astype(np.int64).reshape(-1) for each in as_decisions(y_true, predicted)
            )
        if predicted.size or np.size(y_true):
            self._add_labels(y_true, y_pred, sample_weight)

    def __getitem__(self, cell: tuple[Any, Any]) -> Any:
        """Return the count of `matrix[true_class, predicted_class]`."""
        if not isinstance(cell, tuple) or len(cell) != 2:
            raise InputError(f"name a true and a predicted class, as in ['a', 'b']; got {cell!r}")
        return self.matrix[self._position(cell[0]), self._position(cell[1])].item()

    def accuracy(self, where: Callable[[Any, Any], bool] | None = None) -> float:
        """Return the share of hits, among the cells for which `where(true, predicted)` holds."""
        matrix, classes = self.matrix, self.classes.tolist()
        if where is not None:
            matrix = matrix * np.array([[bool(where(a, b)) for b in classes] for a in classes])
        return float(np.trace(matrix) / matrix.sum()) if matrix.any() else math.nan

    def precision(self, label: Any = None, *, average: str | None = None) -> Any:
        """Return the share of a class's predictions that are right; 0 if it is never predicted.

        Args:
            label: One class. Without it or `average`, an array has the figure of each class.
            average: "macro" for the mean over the classes, "weighted" to weigh each by its rows,
                or "micro" to pool their counts.
        """
        return self._share(self.matrix.sum(axis=0), label, average)

    def recall(self, label: Any = None, *, average: str | None = None) -> Any:
        """Return the share of a class's rows that are found. Arguments are `precision`'s."""
        return self._share(self.matrix.sum(axis=1), label, average)

    def f_score(self, label: Any = None, *, beta: float = 1.0, average: str | None = None) -> Any:
        """Return the harmonic mean of both, in which recall matters `beta` times as much."""
        sizes = f_denominator(self.matrix.sum(axis=1), self.matrix.sum(axis=0), beta)
        return self._share(sizes, label, average)

    def to_frame(self) -> "pd.DataFrame":
        """Return the counts with their classes."""
        import pandas as pd

        rows, columns = (pd.Index(self.classes, name=name) for name in ("true", "predicted"))
        return pd.DataFrame(self.matrix, rows, columns, copy=True)

    def _summary(self) -> str:
        line = f"{self.accuracy():.2%} right ({self.count:,.10g})"
        if not 0 < len(self.classes) <= _MOST_PRINTED_CLASSES:
            return line
        names = list(map(str, self.classes))
        rows = [["true \\ predicted", *names, "recall"]]
        for name, counts, recall in zip(names, self.matrix, self.recall(), strict=True):
            rows.append([name, *(f"{count:,.10g}" for count in counts), f"{recall:.1%}"])
        rows.append(["precision", *(f"{each:.1%}" for each in self.precision()), ""])
        return f"{line}\n{aligned(rows)}"

    def _add_labels(self, y_true: Any, y_pred: Any, sample_weight: Any) -> None:
        truth, predicted = labels_of(y_true, "y_true"), labels_of(y_pred, "y_pred")
        require_same_shape(truth, predicted)
        require_comparable(truth, predicted)
        if truth.ndim != 1:
            raise InputError(f"y_true must hold one label for each row, got shape {truth.shape}")
        weights = None if sample_weight is None else row_weights(sample_weight, len(truth))
        (rows, row), (columns, column) = coded(truth), coded(predicted)
        _require_room(max(len(rows), len(columns)))
        cells = row * len(columns)
        cells += column
        counts = np.bincount(cells, weights, len(rows) * len(columns))
        self._add_counts(rows, columns, counts.reshape(len(rows), -1))

    def _absorb(self, other: Self) -> None:
        if len(other.classes):
            self._add_counts(other.classes, other.classes, other.matrix)

    def _add_counts(self, rows: NDArray[Any], columns: NDArray[Any], counts: NDArray[Any]) -> None:
        classes, old = self.classes, np.arange(len(self.classes))
        if self._labels is None:
            if len(old):
                require_comparable(rows, classes)
            classes = distinct(np.concatenate([rows, columns, *[classes][: len(old)]]))
            old = positions_in(classes, self.classes, "classes") if len(old) else old
        cells = np.ix_(
            positions_in(classes, rows, "y_true"), positions_in(classes, columns, "y_pred")
        )
        _require_room(len(classes))
        matrix = np.zeros((len(classes),) * 2, np.result_type(self.matrix, counts))
        matrix[np.ix_(old, old)] = self.matrix
        matrix[cells] += counts
        self.classes, self.matrix, self.count = classes, matrix, matrix.sum().item()

    def _position(self, label: Any) -> int:
        try:
            return list(self.classes.tolist()).index(label)
        except ValueError:
            raise InputError(f"{label!r} is not among the classes {quoted(self.classes)}") from None

    def _share(self, sizes: NDArray[Any], label: Any, average: str | None) -> Any:
        average = choice(average, "average", (None, "macro", "weighted", "micro"))
        shares = ratio(self.matrix.diagonal(), sizes)
        if label is not None:
            if average is not None:
                raise InputError("give either label or average, not both")
            return float(shares[self._position(label)])
        if average is None:
            return shares
        if average == "micro" or not self.count:  # pooled, all three figures are the accuracy
            return self.accuracy()
        weights = self.matrix.sum(axis=1) if average == "weighted" else None
        return float(np.average(shares, weights=weights))


def f_denominator(true: NDArray[Any], predicted: NDArray[Any], beta: float) -> NDArray[Any]:
    """Return what a class's hits are divided by to give its F-score, from its two sizes."""
    weight = real(beta, "beta", 0, 1e100) ** 2
    return np.asarray((weight * true + predicted) / (weight + 1))


def ratio(part: NDArray[Any], whole: NDArray[Any]) -> NDArray[np.float64]:
    """Divide, with 0 where there is no whole."""
    return np.asarray(np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0))


def _require_room(classes: int) -> None:
    job = f"a confusion matrix of {classes:,} classes"
    require_memory(24 * classes**2, job, "If the labels are quantities, use mae or rmse.")
