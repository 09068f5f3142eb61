"""Finding a column that gives the target away, such as one that was computed from it."""

import numpy as np

from pyml_array.schema import Column
from pyml_easy._examples.examples import Examples

LEAK_ADVICE = (
    "If it won't be known when you need a prediction, the figures are too good: leave it out "
    "with --drop."
)
_FEWEST_ROWS, _MOST_ROWS = 30, 20_000
_FEWEST_OF_A_CLASS = 5  # outside the commonest
_SUSPECT = {"number": 0.02, "category": 0.05}  # of the disagreement between any two rows
_MANY_LABELS = 20


def leak_warnings(examples: Examples, rng: np.random.Generator) -> list[str]:
    """Return a sentence for each column that settles the target by its values or by its gaps."""
    rows = rng.permutation(len(examples))[:_MOST_ROWS]
    target, warnings = examples.target.take(rows), []
    if target.kind == "number":  # ranks, so that a few large values don't decide
        _, places, counts = np.unique(target.values, return_inverse=True, return_counts=True)
        target = Column(target.name, "number", (np.cumsum(counts) - counts / 2)[places])
    for column in (each.take(rows) for each in examples.inputs):
        has_value = column.present
        # A date may honestly order the target, so only its presence counts.
        presence = Column(column.name, "number", has_value.astype(np.float64))
        own = presence if column.kind == "date" else column
        is_mostly_there = column.kind != "date" and 0.5 < has_value.mean() < 1
        if _settles(own, target) or (
            is_mostly_there and _settles(own.take(has_value), target.take(has_value))
        ):
            names_things = len(column.labels) > _MANY_LABELS
            hint = (
                "If it names people or things, and new ones will come, use --group. " * names_things
            )
            warnings.append(
                f"The column {column.name!r} alone gives {target.name!r} away. {hint}{LEAK_ADVICE}"
            )
    return warnings


def _settles(column: Column, target: Column) -> bool:
    """Return whether rows that are neighbours in the column agree on the target."""
    counts = target.distinct()[1]
    if counts.sum() < _FEWEST_ROWS or counts.sum() - counts.max() < _FEWEST_OF_A_CLASS:
        return False
    order = np.argsort(column.values, kind="stable")
    steps = np.diff(target.values[order])
    starts = len(counts) - 1  # along a number, each class must begin once
    if column.kind == "category":
        steps, starts = steps[np.diff(np.nan_to_num(column.values[order], nan=-1)) == 0], 0
    if len(steps) < max(_FEWEST_ROWS - _FEWEST_OF_A_CLASS, len(order) / 2):
        return False
    if target.kind == "number":
        return bool(np.square(steps).mean() < _SUSPECT["number"] * 2 * target.values.var())
    chance = 1 - np.square(counts / counts.sum()).sum()
    return bool(np.count_nonzero(steps) - starts < _SUSPECT["category"] * chance * len(steps))
