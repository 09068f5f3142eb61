"""Examples in the forms that estimators take."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from pyml_array.schema import Column, Columns, Schema
from pyml_easy._examples.examples import Examples
from pyml_easy._examples.tasks import Task
from pyml_easy._examples.text_schema import Form, TextSchema
from pyml_easy._examples.wild_targets import tamed


class Coding:
    """Learns all about the columns from `examples` alone, and codes each form once."""

    def __init__(self, examples: Examples, kind: type[Task]) -> None:
        target = tamed(examples.target)
        self.examples, self.task = examples, kind.learn(target)
        self.y = self.task.encode(target)
        self.classes = len(getattr(self.task, "classes", ()))
        self._inputs: dict[Form, tuple[Schema | TextSchema, Any]] = {}

    def inputs(self, form: Form) -> tuple[Schema | TextSchema, Any]:
        """Return the schema, and what it makes of the examples. Only words make a table sparse."""
        columns, texts = self.examples.inputs, self.examples.texts
        form = "dense" if form == "sparse" and not texts else form
        if form not in self._inputs:
            is_raw = form == "columns"
            schema = (
                TextSchema.learn(columns, texts, form) if texts else Schema.learn(columns, is_raw)
            )
            self._inputs[form] = schema, coded(schema, columns, is_raw)
        return self._inputs[form]


def takes_columns(estimator: object) -> bool:
    """Return whether an estimator handles categories and gaps by itself."""
    return bool(getattr(estimator, "takes_columns", False))


def coded(schema: Schema | TextSchema, columns: Sequence[Column], as_columns: bool) -> Any:
    """Return the columns in the form that an estimator takes."""
    if isinstance(schema, TextSchema):
        return schema.code(columns)
    return Columns(columns) if as_columns else schema.dense(columns)


def taken(X: Any, rows: NDArray[Any]) -> Any:
    """Return some rows of coded inputs."""
    return Columns(column.take(rows) for column in X) if isinstance(X, Columns) else X[rows]
