"""A trained model that takes data frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.errors import counted
from pyml_array.schema import Column, Columns, Record, Schema, require
from pyml_easy._assessing.evaluation import Evaluation
from pyml_easy._auto.blend import Blend
from pyml_easy._auto.ranking import Ranking
from pyml_easy._building.intervals import Intervals
from pyml_easy._examples.coding import coded, takes_columns
from pyml_easy._examples.fingerprints import Fingerprints
from pyml_easy._examples.tasks import Classification, Task
from pyml_easy._examples.text_schema import TextSchema
from pyml_easy._preparing.spelt_dates import as_trained


@register("easy.TableModel")
@dataclass(frozen=True, eq=False, repr=False)
class TableModel(Record):
    """What `build` returns: an estimator, with all that it takes to feed it a data frame.

    Attributes:
        target: The name of the column that it predicts.
        estimator: The fitted estimator. Trees take a frame, and others the matrix that
            `schema` makes. A classifier answers with positions in `classes_`.
        training_rows: How many rows it learnt from.
        target_gaps: Marks such as NA that stand for a missing target, and not for a class.
        notes: What `build` inferred, left out and did, in sentences.
        evaluation: The figures on `build`'s test rows, if it had any.
        formats: How the training file spelled each column, for `read_table(formats=...)`.
        ranking: What automatic choice tried, if it chose the model.
    """

    target: str
    objective: Task
    schema: Schema | TextSchema
    estimator: Any
    training_rows: int
    training_sample: Fingerprints
    target_gaps: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    evaluation: Evaluation | None = None
    formats: dict[str, dict[str, Any]] = field(default_factory=dict)
    ranking: Ranking | None = None
    intervals: Intervals | None = None

    def __post_init__(self) -> None:
        require(
            isinstance(self.target, str)
            and isinstance(self.objective, Task)
            and isinstance(self.schema, Schema | TextSchema)
            and hasattr(self.estimator, "predict")
            and isinstance(self.evaluation, Evaluation | None)
            and isinstance(self.ranking, Ranking | None)
            and isinstance(self.intervals, Intervals | None)
            and self.training_sample.ndim == 1
            and all(isinstance(mark, str) for mark in self.target_gaps)
            and all(isinstance(spelling, dict) for spelling in self.formats.values()),
            "the model",
        )

    def __repr__(self) -> str:
        columns = counted(len(self.inputs), "column")
        return f"<TableModel: {self.task} of {self.target!r} from {columns}>"

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return self.objective.name

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that a frame must have, each a "number", "category", "date" or "text"."""
        return {**self.schema.kinds, **dict.fromkeys(getattr(self.schema, "bags", ()), "text")}

    @property
    def importances(self) -> dict[str, float] | None:
        """For a model of trees, each column's share of what the splits gained, largest first."""
        if not takes_columns(self.estimator):
            return None
        shares, owners = (
            dict.fromkeys(self.inputs, 0.0),
            getattr(self.schema, "owners", self.inputs),
        )
        for name, share in zip(owners, self.estimator.feature_importances_.tolist(), strict=True):
            shares[name] += share
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return labels_of(self.objective)

    def rules(self, max_depth: int | None = None) -> str | None:
        """For a single tree, return its rules as text, down to `max_depth` splits."""
        if not (takes_columns(self.estimator) and hasattr(self.estimator, "tree_")):
            return None
        from pyml_trees import export_text

        labels = getattr(self, "classes_", None)
        return export_text(self.estimator, class_names=labels, max_depth=max_depth)

    def predict(self, frame: object) -> NDArray[Any]:
        """Return one answer for each row of a pandas or polars frame, in order."""
        return self.objective.decode(np.asarray(self.estimator.predict(self._read(frame))))

    def predict_proba(self, frame: object) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`, with shape (rows, classes)."""
        if not (hasattr(self, "classes_") and hasattr(self.estimator, "predict_proba")):
            raise InputError(f"this {self.task} model gives no probabilities; use predict")
        return np.asarray(self.estimator.predict_proba(self._read(frame)), np.float64)

    def predict_interval(self, frame: object, level: float = 0.9) -> NDArray[np.float64]:
        """Return bounds that hold the share `level` of new rows' targets, with shape (rows, 2)."""
        if self.intervals is None:
            cause = (
                "predicts classes" if hasattr(self, "classes_") else "had no rows to validate on"
            )
            raise InputError(f"this model gives no intervals, as it {cause}")
        return self.intervals.around(self.predict(frame), level)

    def _read(self, frame: object) -> Any:
        columns = input_columns(self, frame)
        if not len(columns[0].values):
            raise InputError("the table has no rows")
        return estimator_input(self, columns)


def labels_of(objective: Task) -> NDArray[Any]:
    if not isinstance(objective, Classification):
        raise AttributeError("a regression model has no classes")
    return objective.decode(np.arange(len(objective.classes)))


def input_columns(model: TableModel, frame: object) -> list[Column]:
    return model.schema.read(as_trained(frame, model.schema.kinds, model.formats))


def estimator_input(model: TableModel, columns: Sequence[Column]) -> Any:
    if isinstance(model.estimator, Blend):
        return Columns(columns)
    return coded(model.schema, columns, takes_columns(model.estimator))
