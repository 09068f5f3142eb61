"""Fitting a recipe on some of the rows, and its answers for rows that it has not seen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import register
from pyml_array.folds import Split
from pyml_array.schema import Columns, Record, Schema, require
from pyml_easy._examples.coding import Coding, coded, taken, takes_columns
from pyml_easy._examples.text_schema import Form, TextSchema
from pyml_easy._learners.penalty_search import Floats, validation_folds
from pyml_easy._learners.recipes import Recipe

Rows = NDArray[np.intp]
VALIDATION_ROWS = 4000
_MOST_ANSWERS = 4_000_000  # validation rows times classes


@register("easy.Member")
@dataclass(frozen=True, eq=False)
class Member(Record):
    """An estimator with its own coding of the columns.

    Attributes:
        is_seen: For each class, whether the estimator knows it. It is empty for a number.
    """

    schema: Schema | TextSchema
    estimator: Any
    is_seen: NDArray[np.bool_]

    def __post_init__(self) -> None:
        is_valid = isinstance(self.schema, Schema | TextSchema) and hasattr(
            self.estimator, "predict"
        )
        require(is_valid and self.is_seen.dtype == bool and self.is_seen.ndim == 1, "the member")

    def parts(self) -> list[tuple[str, "Member"]]:
        inner = self.estimator.parts() if hasattr(self.estimator, "parts") else []
        return [(name, replace(self, estimator=member)) for name, member in inner]

    def predict(self, columns: Columns) -> NDArray[Any]:
        answers = self.predict_proba(columns)
        return answers.argmax(axis=1) if len(self.is_seen) else answers[:, 0]

    def predict_proba(self, columns: Columns) -> Floats:
        return self.answers(coded(self.schema, columns, takes_columns(self.estimator)))

    def answers(self, X: Any) -> Floats:
        """Return a column of numbers, or one of probabilities for each class."""
        if not len(self.is_seen):
            return np.asarray(self.estimator.predict(X), np.float64).reshape(-1, 1)
        known = self.estimator.predict_proba(X)
        shares = np.zeros((len(known), len(self.is_seen)))
        shares[:, self.is_seen] = known
        return shares


def fitted(recipe: Recipe, coding: Coding, form: Form, rows: Rows | None = None) -> Member:
    """Fit on all rows or on some, which in time order may lack a class."""
    (schema, X), y, examples = coding.inputs(form), coding.y, coding.examples
    if rows is not None:
        X, y, examples = taken(X, rows), y[rows], examples.take(rows)
    is_seen = np.zeros(coding.classes, bool)
    if coding.classes:
        is_seen[y] = True
        y = np.cumsum(is_seen)[y] - 1
    return Member(schema, recipe.fit(X, y, examples), is_seen)


def judging_folds(
    coding: Coding, rng: np.random.Generator, enough: int = VALIDATION_ROWS
) -> list[Split]:
    """Return folds that respect the examples' ties, and on which there is something to learn."""
    most = max(VALIDATION_ROWS, min(_MOST_ANSWERS // max(1, coding.classes), 10 * VALIDATION_ROWS))
    return [
        (train, test if len(test) <= most else np.sort(rng.choice(test, most, replace=False)))
        for train, test in validation_folds(coding.examples, rng, enough)
        if np.ptp(coding.y[train])
    ]


def sample(coding: Coding, rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """Return about `most` of the rows, with every class that they have."""
    if len(rows) <= most:
        return rows
    order = rng.permutation(rows)
    firsts: Any = np.unique(coding.y[order], return_index=True)[1] if coding.classes else []
    return np.union1d(order[:most], order[firsts])
