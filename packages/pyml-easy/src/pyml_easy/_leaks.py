"""Finding a column that gives the target away, such as one that was computed from it."""

import numpy as np

from pyml_array.schema import Column
from pyml_easy._examples import Examples

LEAK_ADVICE = (
    "If it won't be known when you need a prediction, the figures are too good: leave it out "
    "with --drop."
)
_FEWEST_ROWS, _MOST_ROWS = 30, 20_000
_FEWEST_OF_A_CLASS = 10  # outside the commonest
_SUSPECT = 0.02  # of the disagreement between any two rows


def leak_warnings(examples: Examples, rng: np.random.Generator) -> list[str]:
    """Sorted by such a column, neighbours agree on the target. Dates may do that honestly."""
    rows = rng.permutation(len(examples))[:_MOST_ROWS]
    target = examples.target.take(rows)
    counts = target.distinct()[1]
    if len(rows) < _FEWEST_ROWS or len(rows) - counts.max() < _FEWEST_OF_A_CLASS:
        return []
    if target.kind == "number":  # ranks, so that a few large values don't decide
        ranks = (np.cumsum(counts) - counts / 2)[np.unique(target.values, return_inverse=True)[1]]
        target = Column(target.name, "number", ranks)
    return [
        f"The column {column.name!r} alone gives {target.name!r} away. {LEAK_ADVICE}"
        for column in examples.inputs
        if column.kind != "date"
        and _disagreement(target.take(np.argsort(column.values[rows], kind="stable"))) < _SUSPECT
    ]


def _disagreement(target: Column) -> float:
    values = target.values
    if target.kind == "number":
        return float(np.square(np.diff(values)).mean() / (2 * values.var()))
    shares = target.distinct()[1] / len(values)
    changes = np.count_nonzero(np.diff(values)) - (len(shares) - 1)  # each class must begin once
    return float(changes / len(values) / (1 - shares @ shares))
