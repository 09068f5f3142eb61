"""A reservoir computer's tasks: what each one reads, and how its targets are coded."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import as_array
from pyml_array.errors import counted, quoted
from pyml_array.parameters import choice, whole
from pyml_array.schema import Record, require
from pyml_array.targets import as_labels, as_targets, class_codes, coded
from pyml_data import BinaryErrors, CategoricalErrors, RegressionErrors
from pyml_reservoir._base import BaseReservoir, section_names
from pyml_reservoir._own_readout import (
    Readout,
    check_template,
    readout_for_classes,
    readout_for_numbers,
)
from pyml_reservoir._wiring import Floats, Indices

_KINDS = ("categorical", "binary", "regression")


@register("reservoir.ReservoirTask")
@dataclass(frozen=True)
class ReservoirTask(Record):
    """One thing for a `ReservoirComputer` to predict.

    Args:
        kind: "categorical" for one of several classes, "binary" for 0/1 flags, or "regression".
        outputs: The names of its target columns, or how many there are. A categorical task has
            one column of labels, or a 0/1 column for each class.
        sections: The predictors that it reads. By default the spike traces for classes and flags
            of patterns, and otherwise all that the reservoir gives.
        readout: An estimator to copy. By default ridge regression.
    """

    name: str
    kind: str
    outputs: Any = 1
    sections: Any = None
    readout: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError(f"a task's name must be text, got {self.name!r}")
        choice(self.kind, f"the kind of task {self.name!r}", _KINDS)
        if self.names is None:
            whole(self.outputs, f"outputs of task {self.name!r}, unless it lists names,", 1)
        elif not 0 < len(set(self.names)) == len(self.names):
            raise InputError(f"the outputs of task {self.name!r} must be some different names")
        if self.sections is not None:
            section_names(self.sections)
        check_template(self.readout)

    @property
    def names(self) -> list[str] | None:
        """The target columns' names, if they were given."""
        if isinstance(self.outputs, str):
            return [self.outputs]
        return list(map(str, self.outputs)) if np.iterable(self.outputs) else None

    @property
    def width(self) -> int:
        """The number of target columns."""
        return len(self.names) if self.names else int(self.outputs)


@register("reservoir.FittedTask")
@dataclass(frozen=True, eq=False)
class FittedTask(Record):
    """A task with its readouts: one for each flag, or else one in all.

    Attributes:
        columns: Which of the reservoir's predictors they read.
        classes: The labels of a categorical task.
    """

    task: ReservoirTask
    columns: Indices
    classes: NDArray[Any] | None
    readouts: tuple[Readout, ...]

    @classmethod
    def fitted(
        cls,
        task: ReservoirTask,
        reservoir: BaseReservoir,
        table: Floats,
        targets: NDArray[Any],
        rng: np.random.Generator,
    ) -> Self:
        """`targets` come from `checked_targets` and have passed `require_variety`."""
        sections = sections_of(task, reservoir)
        columns = reservoir.columns(sections)
        if not len(columns):
            raise InputError(f"no predictor varies in {' or '.join(sections)}")
        table, mode = table.take(columns, axis=1), reservoir.feeding_.mode
        if task.kind == "regression":
            groups = reservoir._groups(sections)
            readout = readout_for_numbers(task.readout, table, targets, groups, rng, mode)
            return cls(task, columns, None, (readout,))
        if task.kind == "binary":
            readouts = (
                readout_for_classes(task.readout, table, of, 2, rng, mode) for of in targets.T
            )
            return cls(task, columns, None, tuple(readouts))
        classes, codes = coded(targets)
        if task.width > 1 and task.names:
            classes = np.array(task.names)
        readout = readout_for_classes(task.readout, table, codes, len(classes), rng, mode)
        return cls(task, columns, classes, (readout,))

    def values(self, predictors: Floats) -> Floats:
        """Return the numbers, or the probability of each flag or class."""
        table = predictors.take(self.columns, axis=1)
        if self.task.kind == "binary":
            return np.column_stack([each.probabilities(table)[:, 1] for each in self.readouts])
        (readout,) = self.readouts
        return readout.numbers(table) if self.classes is None else readout.probabilities(table)

    def decided(self, values: Floats) -> NDArray[Any]:
        if self.classes is not None:
            return self.classes[values.argmax(axis=1)]  # type: ignore[no-any-return]
        answers = (values > 0.5).astype(np.int64) if self.task.kind == "binary" else values
        return answers[:, 0] if self.task.width == 1 else answers

    def errors(self, targets: NDArray[Any], values: Floats) -> RegressionErrors:
        if self.classes is None:
            return (BinaryErrors if self.task.kind == "binary" else RegressionErrors)(
                targets, values
            )
        codes = targets if self.task.width > 1 else class_codes(targets, self.classes)
        return CategoricalErrors(codes, values)

    def check(self, predictors: int) -> None:
        task, columns = self.task, self.columns
        require(isinstance(task, ReservoirTask), "a task")
        outputs = 2 if task.kind == "binary" else task.width
        outputs = outputs if self.classes is None else len(self.classes)
        require(
            (columns.dtype.kind, columns.ndim) == ("i", 1)
            and 0 <= columns.min() <= columns.max() < predictors
            and (self.classes is not None) == (task.kind == "categorical")
            and len(self.readouts) == (task.width if task.kind == "binary" else 1)
            and all(
                isinstance(r, Readout) and r.fits(len(columns), outputs) for r in self.readouts
            ),
            f"the task {task.name!r}",
        )


def sections_of(task: ReservoirTask, reservoir: BaseReservoir) -> tuple[str, ...]:
    if task.sections is not None:
        reservoir.columns(task.sections)  # refuses one that the reservoir lacks
        return section_names(task.sections)
    is_of_patterns = task.kind != "regression" and reservoir.feeding_.mode != "time_point"
    has_traces = "spike_traces" in reservoir.sections_
    return ("spike_traces",) if is_of_patterns and has_traces else reservoir.sections_


def checked_targets(task: ReservoirTask, y: Any, rows: int) -> NDArray[Any]:
    """Return a table of numbers or flags, or else each row's label or the position of its 1."""
    if task.kind == "categorical" and task.width == 1:
        given = as_array(y, "y")
        labels = as_labels(given[:, 0] if given.shape[1:] == (1,) else y, rows)
        if labels.ndim == 1:
            return labels
    table = as_targets(y, rows).reshape(rows, -1).astype(np.float64)
    if table.shape[1] != task.width:
        raise InputError(f"y has {counted(table.shape[1], 'column')}, but outputs is {task.width}")
    if task.kind == "regression":
        return table
    if len(odd := np.argwhere((table != 0) & (table != 1))):
        raise InputError(f"y must hold 0 or 1, but row {odd[0, 0]} has {table[tuple(odd[0])]:g}")
    if task.kind == "binary":
        return table.astype(np.int64)
    if len(wrong := np.flatnonzero(table.sum(axis=1) != 1)):
        raise InputError(f"each row of y must have exactly one 1, but row {wrong[0]} does not")
    return table.argmax(axis=1)  # type: ignore[no-any-return]


def require_variety(task: ReservoirTask, targets: NDArray[Any]) -> None:
    """Refuse a class or a flag that training would never see."""
    names = np.array(task.names or range(task.width))
    if task.kind == "binary" and (is_fixed := np.ptp(targets, axis=0) == 0).any():
        raise InputError(f"the flag {quoted(names[is_fixed])} is the same in all training rows")
    if task.kind == "categorical" and task.width > 1:
        if (is_unseen := np.bincount(targets, minlength=task.width) == 0).any():
            raise InputError(f"no training row has the class {quoted(names[is_unseen])}")
    elif task.kind == "categorical" and (targets == targets[0]).all():
        raise InputError(f"y has only one class, {targets[:1].tolist()[0]!r}")
