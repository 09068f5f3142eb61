"""What a model predicts. All members of an ensemble share one `Target`.

A model's *outputs* have a column for each class, flag or number: probabilities, or the numbers.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import register
from pyml_array.checks import as_array, is_sparse
from pyml_array.parameters import whole
from pyml_array.schema import Record, require
from pyml_array.targets import as_labels, as_targets, coded, require_two_classes
from pyml_easy._examples.tasks import numbers_classes

Floats = NDArray[np.float64]
CLASSIFICATION, REGRESSION = TASKS = "classification", "regression"
LEAST_PROBABILITY = 1e-6
_LEAST_ERROR = 1e-150
_ROWS_PER_CLASS, _MOST_UNEVEN = 4, 10


@register("easy.Target")
@dataclass(frozen=True, eq=False)
class Target(Record):
    """One of some `classes`, or `width` flags, or `width` numbers."""

    kind: str
    width: int
    classes: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        whole(self.width, "the number of outputs", 1)
        listed = isinstance(self.classes, np.ndarray) and self.classes.shape == (self.width,)
        require(self.kind in ("flags", "numbers", "classes"), "the target")
        require(listed if self.kind == "classes" else self.classes is None, "the target")

    @classmethod
    def learn(cls, y: Any, rows: int, task: str) -> tuple[Self, NDArray[Any]]:
        """Also return `y` as class numbers, or as a table of flags or of numbers."""
        if task == REGRESSION:
            numbers = as_targets(y, rows).reshape(rows, -1).astype(np.float64, copy=False)
            return cls("numbers", numbers.shape[1]), numbers
        labels = as_labels(y, rows)
        if labels.ndim == 2:
            return cls("flags", labels.shape[1]), labels.astype(np.int64)
        classes, codes = coded(labels)
        require_two_classes(classes, codes, None)
        return cls("classes", len(classes), classes), codes

    @property
    def task(self) -> str:
        return REGRESSION if self.kind == "numbers" else CLASSIFICATION

    def decided(self, outputs: Floats) -> NDArray[Any]:
        """Return labels, 0/1 flags or numbers."""
        if self.classes is not None:
            return np.asarray(self.classes[outputs.argmax(axis=1)])
        if self.kind == "flags":
            return (outputs >= 0.5).astype(np.int64)
        return outputs[:, 0] if self.width == 1 else outputs

    def confidence(self, outputs: Floats, y: NDArray[Any]) -> Floats:
        """Return each output's F0.5 or 1/RMSE; NaN for a class or flag that never occurs in `y`."""
        if self.kind == "numbers":
            return np.asarray(1 / np.sqrt(np.square(outputs - y).mean(axis=0)).clip(_LEAST_ERROR))
        if self.kind == "flags":
            said = outputs >= 0.5
            hits, claimed, actual = (each.sum(axis=0) for each in (said & (y == 1), said, y))
        else:
            said = outputs.argmax(axis=1)
            hits, claimed, actual = (
                np.bincount(each, minlength=self.width) for each in (y[said == y], said, y)
            )
        return np.asarray(1.25 * hits / np.where(actual, claimed + 0.25 * actual, np.nan))

    def linear(self, outputs: Floats) -> Floats:
        """Return outputs on the scale on which they add up: probabilities become logits."""
        if self.kind == "numbers":
            return outputs
        clipped = outputs.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return np.asarray(np.log(clipped / (1 - clipped)))

    def from_linear(self, values: Floats) -> Floats:
        """Undo `linear`, such that the classes' probabilities sum to 1."""
        if self.kind == "numbers":
            return values
        chances = logistic(values)
        return chances if self.kind == "flags" else normalised(chances)


def logistic(logits: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-logits)))


def normalised(chances: Floats) -> Floats:
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def softmax(logits: Floats) -> Floats:
    return normalised(np.exp(logits - logits.max(axis=1, keepdims=True)))


def suitable_task(y: Any) -> str:
    """Return the task that targets look like. They may still be unfit for it."""
    values = as_array(y.toarray() if is_sparse(y) else y, "y")
    if values.dtype == object:
        values = as_array(values.tolist(), "y")
    if values.dtype.kind not in "iuf":
        return CLASSIFICATION
    if not np.isfinite(values).all() or values.ndim not in (1, 2) or not values.size:
        return REGRESSION
    if values.size > len(values):
        return CLASSIFICATION if np.isin(values, (0, 1)).all() else REGRESSION
    distinct, counts = np.unique(values, return_counts=True)
    # Many classes are numbered without a hole. So are counts of events, but those have a thin tail.
    are_codes = (
        values.dtype.kind != "f"
        and distinct[0] in (0, 1)
        and np.ptp(distinct) == len(distinct) - 1
        and counts.min() >= max(_ROWS_PER_CLASS, counts.mean() / _MOST_UNEVEN)
    )
    is_labels = are_codes or numbers_classes(distinct.astype(np.float64), len(values))
    return CLASSIFICATION if is_labels else REGRESSION
