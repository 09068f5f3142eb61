"""One reservoir that serves many tasks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import as_array, match_columns
from pyml_array.errors import counted, quoted
from pyml_array.parameters import generator
from pyml_array.schema import require
from pyml_data import RegressionErrors
from pyml_reservoir._base import own_copy
from pyml_reservoir._kinship import Kinship
from pyml_reservoir._multiscale import MultiScaleReservoir
from pyml_reservoir._supervised import ReservoirModel
from pyml_reservoir._tasks import (
    FittedTask,
    ReservoirTask,
    checked_targets,
    require_variety,
    sections_of,
)
from pyml_reservoir._wiring import Floats


@register("reservoir.ReservoirComputer")
class ReservoirComputer(ReservoirModel):
    """A reservoir that runs once, and a readout for each of any number of tasks.

    Targets `y` are a dict by task name, or a table whose columns are dealt to the tasks in order.
    Of a data frame, columns are taken by name. Results are dicts by task name.

    With time points, the rows that boot the reservoir are left out of training. Later calls go on
    from where training ended, and only `carry=True` moves that point on.

    Args:
        tasks: The `ReservoirTask`s.
        reservoir: The reservoir to copy. By default a `MultiScaleReservoir` with all sections.

    Attributes:
        reservoir_: The fitted reservoir.
        classes_: For each categorical task, its labels.
    """

    tasks_: tuple[FittedTask, ...]
    target_names_: tuple[str, ...] | None

    def __init__(self, tasks: Any, reservoir: Any = None, *, random_state: Any = None) -> None:
        self.tasks = tasks
        self.reservoir = reservoir
        self.random_state = random_state

    @property
    def classes_(self) -> dict[str, NDArray[Any]]:
        return {each.task.name: each.classes for each in self.tasks_ if each.classes is not None}

    def fit(self, X: Any, y: Any) -> Self:
        """Run the reservoir over `X`, and train every task."""
        tasks, rng = _checked_tasks(self.tasks), generator(self.random_state)
        default = MultiScaleReservoir(sections=None)
        reservoir = own_copy(default if self.reservoir is None else self.reservoir, rng)
        data = reservoir._prepare(X)
        names = _target_names(tasks, y) if hasattr(y, "columns") else None
        targets = [each[reservoir.boot_ :] for each in _targets(tasks, y, names, data.shape[0])]
        for task, target in zip(tasks, targets, strict=True):
            with _naming(task):
                sections_of(task, reservoir)
                require_variety(task, target)
        table, fitted = reservoir._learn(data)[reservoir.boot_ :], []
        kin = Kinship.of(data, table)
        for task, target in zip(tasks, targets, strict=True):
            with _naming(task):
                fitted.append(FittedTask.fitted(task, reservoir, table, target, rng, kin))
        self._adopt(reservoir)
        self.tasks_, self.target_names_ = tuple(fitted), names
        return self

    def predict(self, X: Any, *, carry: bool = False) -> dict[str, NDArray[Any]]:
        """Return each task's labels, 0/1 flags or numbers."""
        return {task.task.name: task.decided(values) for task, values in self._values(X, carry)}

    def predict_proba(self, X: Any, *, carry: bool = False) -> dict[str, Floats]:
        """Return the probability of each class or flag, for the tasks that have those."""
        results = self._values(X, carry)
        return {
            each.task.name: values for each, values in results if each.task.kind != "regression"
        }

    def outputs(self, X: Any, *, carry: bool = False) -> Floats:
        """Return all tasks' probabilities and numbers side by side, in the order of the tasks."""
        return np.hstack([values for _, values in self._values(X, carry)])

    def evaluate(self, X: Any, y: Any) -> dict[str, RegressionErrors]:
        """Return each task's `CategoricalErrors`, `BinaryErrors` or `RegressionErrors`."""
        results, errors = self._values(X, carry=False), {}
        tasks, rows = [each.task for each in self.tasks_], len(results[0][1])
        targets = _targets(tasks, y, self.target_names_, rows)
        for (fitted, values), truth in zip(results, targets, strict=True):
            with _naming(fitted.task):
                errors[fitted.task.name] = fitted.errors(truth, values)
        return errors

    def _values(self, X: Any, carry: bool) -> list[tuple[FittedTask, Floats]]:
        self._require_fitted()
        blocks = self._answers(X, lambda table: [each.values(table) for each in self.tasks_], carry)
        return list(zip(self.tasks_, map(np.concatenate, zip(*blocks, strict=True)), strict=True))

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(all(isinstance(each, FittedTask) for each in self.tasks_), "the tasks")
        for each in self.tasks_:
            each.check(int(self.reservoir_.kept_.sum()))


@contextmanager
def _naming(task: ReservoirTask) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in the task {task.name!r}, {error}") from None


def _checked_tasks(given: Any) -> list[ReservoirTask]:
    tasks = list(given) if isinstance(given, list | tuple) else [given]
    if not tasks or not all(isinstance(task, ReservoirTask) for task in tasks):
        raise InputError(f"tasks must be a list of one ReservoirTask or more, got {given!r}")
    if len({task.name for task in tasks}) < len(tasks):
        raise InputError(f"tasks must have different names, got {quoted(t.name for t in tasks)}")
    return tasks


def _target_names(tasks: list[ReservoirTask], frame: Any) -> tuple[str, ...]:
    """Return the frame's column for each output. Tasks that name none share the rest in order."""
    present = [str(column) for column in frame.columns]
    named = {}
    for task in tasks:
        if task.names or (task.width == 1 and task.name in present):
            places = match_columns(task.names or [task.name], present)
            named[task.name] = [present[place] for place in places]
    rest = [name for name in present if not any(name in names for names in named.values())]
    if others := [task for task in tasks if task.name not in named]:
        _require_width(len(rest), others)
        named |= {task.name: rest[span] for task, span in zip(others, _spans(others), strict=True)}
    return tuple(name for task in tasks for name in named[task.name])


def _require_width(columns: int, tasks: list[ReservoirTask]) -> None:
    if columns != (needed := sum(task.width for task in tasks)):
        raise InputError(
            f"y has {counted(columns, 'column')} for {quoted(task.name for task in tasks)}, "
            f"which must have {needed}"
        )


def _spans(tasks: list[ReservoirTask]) -> list[slice]:
    ends = accumulate(task.width for task in tasks)
    return [slice(end - task.width, end) for task, end in zip(tasks, ends, strict=True)]


def _targets(
    tasks: list[ReservoirTask], y: Any, names: tuple[str, ...] | None, rows: int
) -> list[NDArray[Any]]:
    targets = []
    for task, part in zip(tasks, _dealt(tasks, y, names), strict=True):
        with _naming(task):
            targets.append(checked_targets(task, part, rows))
    return targets


def _dealt(tasks: list[ReservoirTask], y: Any, names: tuple[str, ...] | None) -> list[Any]:
    if isinstance(y, Mapping):
        if missing := [task.name for task in tasks if task.name not in y]:
            raise InputError(f"y has no targets for {quoted(missing)}, only for {quoted(y)}")
        own = ((task, y[task.name]) for task in tasks)
        return [
            _columns(part, task.names) if task.names and hasattr(part, "columns") else part
            for task, part in own
        ]
    spans = _spans(tasks)
    if hasattr(y, "columns"):
        names = names or _target_names(tasks, y)
        return [_columns(y, names[span]) for span in spans]
    if y is None:
        raise InputError("this model requires y to be passed, but the target y is None")
    table = as_array(y, "y")
    table = table.reshape(-1, 1) if table.ndim < 2 else table
    _require_width(table.shape[1], tasks)
    return [table[:, span] for span in spans]


def _columns(frame: Any, names: Any) -> NDArray[Any]:
    """Take columns one by one, so that labels in others don't turn numbers into text."""
    present = list(frame.columns)
    return np.column_stack([np.asarray(frame[present[at]]) for at in match_columns(names, present)])
