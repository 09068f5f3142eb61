"""Which columns matter: how much worse a model does when one of them is shuffled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, is_sparse
from pyml_array.errors import counted
from pyml_array.parameters import choice, generator, whole
from pyml_array.progress import progress
from pyml_array.schema import Columns, column_names, is_frame
from pyml_easy._assessing.answers import LOSSES, Figures
from pyml_easy._assessing.arrays import rows_of
from pyml_easy._assessing.evaluation import Evaluation, exam_of
from pyml_easy._assessing.figures import spelled, tabulated
from pyml_easy._assessing.measuring import from_evaluations

Rows = NDArray[np.intp]
Gather = Callable[[Rows, dict[int, Rows]], Any]

REPEATS = 5
_ROW_RANGE = (100, 2000)
_SHUFFLED_ROWS = 400_000  # within that range, what the model is asked about in all
_ROWS_PER_CALL, _CELLS_PER_CALL = 20_000, 2**22
_COLUMNS_SHOWN = 20


@dataclass(frozen=True)
class Importances:
    """How much worse `metric` gets when a column is shuffled. `print` shows a table.

    Attributes:
        rows: How many test rows were used.
        score: The metric on those rows, with no column shuffled.
        mean: Each column's mean harm over the repeats, in the metric's units, largest first.
        spread: Its standard deviation over the repeats.
    """

    metric: str
    rows: int
    score: float
    mean: Figures
    spread: Figures

    def __str__(self) -> str:
        rows = [
            (name, spelled(self.metric, mean), spelled(self.metric, self.spread[name]))
            for name, mean in list(self.mean.items())[:_COLUMNS_SHOWN]
        ]
        rest = len(self.mean) - len(rows)
        return (
            f"Shuffling a column in {counted(self.rows, 'test row')} makes {self.metric}, which is "
            f"{spelled(self.metric, self.score)}, worse by:\n"
            + tabulated([("column", "mean", "spread"), *rows])
            + f"\nand {rest:,} more" * (rest > 0)
        )


def column_importances(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    metric: str | None = None,
    repeats: int = REPEATS,
    max_rows: int | None = None,
    random_state: int | None = 0,
) -> Any:
    """Shuffle each column of the test rows in turn, and return the harm as `Importances`.

    The first three arguments are `evaluate`'s. Columns that say the same cover for each other,
    so each of them may seem to matter little.

    Args:
        metric: One of the evaluation's `metrics`. By default "rmse", or "cross_entropy", or
            for a model without probabilities "accuracy".
        repeats: How often each column is shuffled.
        max_rows: The size of the sample of test rows. By default 2,000, and fewer beyond 40
            columns, down to 100.
    """
    measure = partial(
        importances_of,
        metric=metric,
        repeats=whole(repeats, "repeats", 1, 10_000),
        max_rows=None if max_rows is None else whole(max_rows, "max_rows", 2),
        random_state=random_state,
    )
    return from_evaluations(measure, model, X, y)


def importances_of(
    evaluation: Evaluation,
    metric: str | None = None,
    repeats: int = REPEATS,
    max_rows: int | None = None,
    random_state: int | None = 0,
) -> Importances:
    exam, rng = exam_of(evaluation), generator(random_state)
    usual = next(n for n in ("rmse", "cross_entropy", "accuracy") if n in evaluation.metrics)
    metric = choice(usual if metric is None else metric, "metric", evaluation.metrics)
    if evaluation.rows < 2:
        raise InputError("shuffling a column takes at least 2 test rows")
    names, gather = _gatherer(exam.inputs)
    most = max_rows or int(np.clip(_SHUFFLED_ROWS // (REPEATS * len(names)), *_ROW_RANGE))
    rows = np.sort(rng.permutation(evaluation.rows)[:most])
    size, score = len(rows), exam.answers.take(rows).metrics()[metric]
    orders = [rng.permutation(rows) for _ in range(repeats)]

    # Many shuffled copies go into one call, since a call has a cost for each column.
    jobs = [(column, order) for column in range(len(names)) for order in orders]
    step = max(1, min(_ROWS_PER_CALL, _CELLS_PER_CALL // len(names)) // size)
    scores = []
    with progress(len(jobs), "Shuffling columns", "shuffle") as advance:
        for batch in (jobs[start : start + step] for start in range(0, len(jobs), step)):
            copies, shuffled = np.tile(rows, len(batch)), dict[int, Rows]()
            spans = [slice(copy * size, (copy + 1) * size) for copy in range(len(batch))]
            for span, (column, order) in zip(spans, batch, strict=True):
                shuffled.setdefault(column, copies.copy())[span] = order
            X = exam.code(gather(copies, shuffled))
            answers = exam.answers.take(copies).of(exam.estimator, X, metric == "cross_entropy")
            scores += [answers.take(span).metrics()[metric] for span in spans]
            advance(len(batch))

    harm = (np.reshape(scores, (-1, repeats)) - score) * (1 if metric in LOSSES else -1)
    mean, spread = harm.mean(axis=1) + 0.0, harm.std(axis=1, ddof=int(repeats > 1))
    ranked = np.argsort(-mean, kind="stable").tolist()
    means, spreads = ({names[at]: float(each[at]) for at in ranked} for each in (mean, spread))
    return Importances(metric, size, score, means, spreads)


def has_columns(inputs: Any) -> bool:
    """Return whether the inputs are a dense table, and not sequences or a sparse matrix."""
    if is_frame(inputs):
        return True
    try:
        return not is_sparse(inputs) and as_array(inputs, "X").ndim == 2
    except InputError:
        return False


def _gatherer(inputs: Any) -> tuple[list[str], Gather]:
    """Return the columns' names, and a way to take rows, with other rows for some columns."""
    if not has_columns(inputs):
        raise InputError("to shuffle its columns, X must be a data frame or a dense 2-D array")
    if isinstance(inputs, Columns):
        return column_names(inputs), partial(_of_columns, inputs)
    if is_frame(inputs):
        return column_names(inputs), partial(_of_frame, inputs)
    array = as_array(inputs, "X")
    return [f"x{place}" for place in range(array.shape[1])], partial(_of_array, array)


def _of_columns(columns: Columns, rows: Rows, others: dict[int, Rows]) -> Columns:
    return Columns(column.take(others.get(place, rows)) for place, column in enumerate(columns))


def _of_array(array: NDArray[Any], rows: Rows, others: dict[int, Rows]) -> NDArray[Any]:
    taken: NDArray[Any] = rows_of(array, rows)
    for place, own in others.items():
        taken[:, place] = array[own, place]
    return taken


def _of_frame(frame: Any, rows: Rows, others: dict[int, Rows]) -> Any:
    if not hasattr(frame, "iloc"):  # polars
        return frame[rows].with_columns(frame.to_series(at)[own] for at, own in others.items())
    taken = frame.iloc[rows].reset_index(drop=True)
    for place, own in others.items():
        taken.isetitem(place, frame.iloc[own, place].array)
    return taken
