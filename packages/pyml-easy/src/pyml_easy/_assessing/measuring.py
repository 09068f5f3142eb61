"""Measuring a model on rows that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.memory import keep_freed_memory
from pyml_array.schema import Column, Columns, read_columns
from pyml_easy._assessing.answers import Answers, ClassAnswers, NumberAnswers
from pyml_easy._assessing.arrays import array_answers
from pyml_easy._assessing.evaluation import ByTarget, Evaluation
from pyml_easy._assessing.exam import Exam
from pyml_easy._assessing.grading import graded
from pyml_easy._building.multi_model import MultiModel
from pyml_easy._building.table_model import TableModel, estimator_input, input_columns
from pyml_easy._examples.fingerprints import fingerprints, share_seen
from pyml_easy._examples.tasks import Classification, Task
from pyml_easy._preparing.prepare import rows_with_target, without_labels

_Result = TypeVar("_Result")
_NOTABLE_OVERLAP = 0.02


def evaluate(model: Any, X: Any = None, y: Any = None) -> Any:
    """Measure a model on new rows, and return an `Evaluation`.

    Args:
        model: A model from `build`, or any fitted classifier or regressor. A `MultiModel` gives
            a dict with an evaluation for each target.
        X: For a model from `build`, a frame that has the target column; by default, the rows
            that `build` tested it on. For an estimator, its inputs.
        y: For an estimator, the truth: labels, a table of 0/1 flags, or one or more numbers a row.
    """
    return from_evaluations(lambda evaluation: evaluation, model, X, y)


def from_evaluations(
    result_of: Callable[[Evaluation], _Result], model: Any, X: Any, y: Any
) -> _Result | ByTarget[_Result]:
    """Evaluate the model, and return the result for its target or for each of them."""
    if isinstance(model, MultiModel):
        pairs = model.models.items()
        return ByTarget({name: result_of(evaluated(each, X, y)) for name, each in pairs})
    return result_of(evaluated(model, X, y))


def evaluated(model: Any, X: Any, y: Any) -> Evaluation:
    """Evaluate an estimator, or a model of one target."""
    if isinstance(model, TableModel):
        if y is not None:
            raise InputError(f"a model from build takes no y, but the column {model.target!r}")
        if X is not None:
            return _on_frame(model, X)
        if model.evaluation is None:
            raise InputError("this model was built without test rows, so pass a frame of some")
        return model.evaluation
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise InputError(
            f"the model must be from build, or a fitted estimator; got a {type(model).__name__}"
        )
    if X is None or y is None:
        raise InputError(f"a {type(model).__name__} is no model from build, so it needs X and y")
    keep_freed_memory()
    return graded(Exam(array_answers(model, X, y), model, X))


def _on_frame(model: TableModel, frame: object) -> Evaluation:
    notes: list[str] = []
    [target] = read_columns(frame, {model.target: model.objective.kind})
    target = without_labels(target, model.target_gaps)
    rows = rows_with_target(target, notes.append)
    inputs = [column.take(rows) for column in input_columns(model, frame)]
    target = target.take(rows)
    seen = share_seen(fingerprints([*inputs, target]), model.training_sample)
    notes += overlap_notes(seen)
    evaluation = measure(model, inputs, target, rows)
    return replace(evaluation, notes=(*evaluation.notes, *notes))


def overlap_notes(seen: float) -> list[str]:
    """Warn if this share of the test rows, which were also trained on, is notable."""
    note = (
        f"About {seen:.0%} of these rows also occur in the training table. Unless they are "
        "alike by chance, the figures flatter the model."
    )
    return [note] if seen >= _NOTABLE_OVERLAP else []


def measure(
    model: TableModel, inputs: Sequence[Column], target: Column, places: NDArray[Any] | None = None
) -> Evaluation:
    """Measure `model` on columns that have been read already, from these `places` in a table."""
    tasks, code = [model.objective], partial(estimator_input, model)
    answers = questions(tasks, [target], places).of(model.estimator, code(inputs))
    return graded(Exam(answers, model.estimator, Columns(inputs), code), tasks)


def questions(
    tasks: Sequence[Task], targets: Sequence[Column], places: NDArray[Any] | None = None
) -> Answers:
    """Return the right answers to one classification, or to any number of regressions."""
    task, target = tasks[0], targets[0]
    places = np.arange(len(target.values)) if places is None else places
    if not isinstance(task, Classification):
        numbers = np.column_stack([each.values for each in targets])
        return NumberAnswers(tuple(each.name for each in targets), places, numbers, numbers)
    truth, known = task.encode(target), tuple(range(len(task.classes)))
    unseen, codes = np.unique(target.values[truth < 0], return_inverse=True)
    truth[truth < 0] = len(known) + codes
    names = (*task.classes, *(target.labels[int(code)] for code in unseen))
    return ClassAnswers(names, places, truth, truth, known=known)
