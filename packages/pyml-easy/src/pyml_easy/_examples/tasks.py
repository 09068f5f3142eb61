"""What there is to predict, and how a target column is coded."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.errors import counted, quoted
from pyml_array.parameters import choice
from pyml_array.schema import Column, Kind, Label, Record, label_positions, require

_MOST_NUMBERED_CLASSES = 10
_ROWS_PER_NUMBERED_CLASS = 4


@register("easy.Regression")
@dataclass(frozen=True)
class Regression(Record):
    """Predict a number. `median` and `mean` are those of the training rows."""

    name: ClassVar[str] = "regression"
    kind: ClassVar[Kind] = "number"
    median: float
    mean: float

    def __post_init__(self) -> None:
        require(math.isfinite(self.median + self.mean), "the target")

    @classmethod
    def learn(cls, target: Column) -> Self:
        return cls(float(np.median(target.values)), float(target.values.mean()))

    def encode(self, target: Column) -> NDArray[Any]:
        return target.values

    def decode(self, predicted: NDArray[Any]) -> NDArray[Any]:
        return predicted.astype(np.float64).reshape(len(predicted))


@register("easy.Classification")
@dataclass(frozen=True)
class Classification(Record):
    """Predict one of `classes`, which had these `shares` of the training rows."""

    name: ClassVar[str] = "classification"
    kind: ClassVar[Kind] = "category"
    classes: tuple[Label, ...]
    shares: tuple[float, ...]

    def __post_init__(self) -> None:
        labels = all(isinstance(label, Label) for label in self.classes)
        shares = all(0 < share <= 1 for share in self.shares)
        require(labels and shares and len(self.classes) == len(self.shares) > 1, "the target")

    @classmethod
    def learn(cls, target: Column) -> Self:
        codes, counts = target.distinct()
        classes = tuple(target.labels[int(code)] for code in codes)
        return cls(classes, tuple((counts / counts.sum()).tolist()))

    def encode(self, target: Column) -> NDArray[Any]:
        """Number the classes from 0. One that training never saw is -1, and so always missed."""
        return label_positions(target, self.classes).astype(np.int64)

    def decode(self, predicted: NDArray[Any]) -> NDArray[Any]:
        has_text = any(isinstance(label, str) for label in self.classes)
        classes = np.array(self.classes, dtype=object if has_text else None)
        return classes[predicted.astype(np.intp).reshape(len(predicted))]


Task = Regression | Classification
_TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}


def choose_task(target: Column, asked: str | None, why: str = "as asked") -> tuple[type[Task], str]:
    """Return the task that was asked for or else suits `target`, and a sentence that says so."""
    if target.kind == "date":
        raise InputError(f"the target {target.name!r} holds dates; pyml predicts numbers or labels")
    values, counts = target.distinct()
    rows = int(counts.sum())
    if asked is not None:
        task, reason = _TASKS[choice(asked, "task", _TASKS)], why
    elif target.kind == "category":
        task, reason = Classification, "as it holds labels"
    elif numbers_classes(values, rows):
        task, reason = Classification, "as it has few values (--task regression overrides)"
    else:
        task, reason = Regression, "as it holds numbers (--task classification overrides)"
    if task is Regression:
        return task, f"Task: regression of {target.name!r}, {reason}."
    if len(values) > max(_MOST_NUMBERED_CLASSES, rows / 2):
        raise InputError(
            f"the target {target.name!r} has {len(values):,} different values in "
            f"{counted(rows, 'row')}, which is too many to learn as classes"
        )
    labels = target.as_kind("category").labels
    return task, (
        f"Task: classification of {target.name!r}, {reason}. "
        f"Its {len(labels):,} classes are {quoted(labels)}."
    )


def numbers_classes(values: NDArray[np.float64], rows: int) -> bool:
    """Whether these distinct numbers look like class codes, not measurements."""
    if np.any(values % 1):
        return False
    few = len(values) <= min(_MOST_NUMBERED_CLASSES, rows / _ROWS_PER_NUMBERED_CLASS)
    return len(values) == 2 or bool(few and np.ptp(values) < 2 * _MOST_NUMBERED_CLASSES)
