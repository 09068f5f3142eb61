"""Measuring a model on rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_array.schema import Column, read_columns
from pyml_easy._evaluation import Evaluation
from pyml_easy._fingerprints import fingerprints, share_seen
from pyml_easy._prepare import rows_with_target, without_labels
from pyml_easy._table_model import TableModel, estimator_input
from pyml_easy._tasks import Classification, Task

_FEW_ROWS = 30
_NOTABLE_OVERLAP = 0.02


def evaluate(model: TableModel, frame: object) -> Evaluation:
    """Measure `model` on a frame of new rows that has the target column."""
    if not isinstance(model, TableModel):
        raise InputError(f"evaluate takes a model from build, not a {type(model).__name__}")
    notes: list[str] = []
    [target] = read_columns(frame, {model.target: model.objective.kind})
    target = without_labels(target, model.target_gaps)
    rows = rows_with_target(target, notes.append)
    inputs, target = [column.take(rows) for column in model.schema.read(frame)], target.take(rows)
    seen = share_seen(fingerprints([*inputs, target]), model.training_sample)
    notes += overlap_notes(seen)
    evaluation = measure(model, inputs, target)
    return replace(evaluation, notes=(*evaluation.notes, *notes))


def overlap_notes(seen: float) -> list[str]:
    """Warn if this share of the test rows, which were also trained on, is notable."""
    note = (
        f"About {seen:.0%} of these rows also occur in the training table. Unless they are "
        "alike by chance, the figures flatter the model."
    )
    return [note] if seen >= _NOTABLE_OVERLAP else []


def measure(model: TableModel, inputs: Sequence[Column], target: Column) -> Evaluation:
    """Measure `model` on columns that have been read already."""
    return measured(model.objective, model.estimator, estimator_input(model, inputs), target)


def measured(task: Task, estimator: Any, X: Any, target: Column) -> Evaluation:
    """Measure an estimator's answers for `X`."""
    truth = task.encode(target)
    notes = [task.describe_baseline()]
    if isinstance(task, Classification) and np.any(truth < 0):
        first = target.labels[int(target.values[np.argmin(truth)])]
        notes.append(
            f"Counted as wrong: {counted(int(np.sum(truth < 0)), 'row')} of a class that "
            f"training never saw, such as {first!r}."
        )
    if len(truth) < _FEW_ROWS:
        notes.append(f"With only {counted(len(truth), 'test row')}, these figures are rough.")
    metrics = task.measure(estimator, X, truth)
    baseline = task.baseline(truth)
    if not task.beats(metrics, baseline):
        notes.append("On these rows, the model does no better than the baseline.")
    return Evaluation(task.name, len(truth), metrics, baseline, tuple(notes))
