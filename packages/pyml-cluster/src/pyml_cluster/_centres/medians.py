"""Each cluster's weighted median, which is the centre with the least Manhattan distance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.memory import require_memory
from pyml_array.slices import in_slices
from pyml_cluster._centres.assignment import Assignment, Labels
from pyml_cluster._distances.tiles import Floats

_WORK_PER_CELL = 16
_EPSILON = float(np.finfo(np.float64).eps)
_MOST_ROUNDINGS = 2**24  # allowing for more could swallow a whole row's weight


class Medians:
    """Sorts each column once. All clusters' medians then take one walk through it."""

    def __init__(self, rows: NDArray[Any]) -> None:
        require_memory(8 * rows.size, "sorting each column for its medians", "Use fewer rows.")
        self._orders = np.empty(rows.shape[::-1], np.int64)

        def sort(start: int, stop: int) -> None:
            self._orders[start:stop] = np.argsort(np.ascontiguousarray(rows[:, start:stop].T))

        in_slices(rows.shape[1], _WORK_PER_CELL * len(rows), sort)

    def of(self, assignment: Assignment) -> Floats:
        """Return the medians. A cluster with no weight keeps its centre."""
        rows, labels, weights = assignment.rows, assignment.labels, assignment.weights
        medians = assignment.centres.copy()
        halves = np.bincount(labels, weights, len(medians)) / 2

        def walk(start: int, stop: int) -> None:
            for column in range(start, stop):
                _walk(medians, column, self._orders[column], rows, labels, weights, halves)

        in_slices(rows.shape[1], _WORK_PER_CELL * len(rows), walk)
        return medians


@kernel
def _walk(
    medians: Floats,
    column: int,
    order: NDArray[np.int64],
    rows: NDArray[Any],
    labels: Labels,
    weights: Floats,
    halves: Floats,
) -> None:
    """Where the weight splits evenly between two values, the median is halfway between them."""
    missing, slacks = halves.copy(), halves * (_EPSILON * min(len(order) + 4, _MOST_ROUNDINGS))
    for i in order:
        label = labels[i]
        before, slack = missing[label], slacks[label]
        missing[label] = after = before - weights[i]
        if (after <= slack) & (before >= -slack):
            value = np.float64(rows[i, column])
            if before > slack:
                medians[label, column] = value
            elif after < -slack:
                medians[label, column] = (medians[label, column] + value) / 2
