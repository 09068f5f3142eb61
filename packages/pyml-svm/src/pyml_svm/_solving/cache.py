"""Keeping rows of kernel values, where they cost more to compute than to read."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.slices import in_slices
from pyml_svm._gram.points import Floats, Indices, Mixture, Points
from pyml_svm._solving.pairs import add_rows

READING_CYCLES = 0.5
_STORING_CYCLES = 4.0  # mostly the first touch of the memory
_WORTH_GATHERING = 4.0
_COLUMN_UNIT = 256


def add_stored(table: NDArray[Any], slots: Indices, weights: Floats, sums: Floats) -> None:
    """Add weighted rows of `table` to `sums`."""

    def run(start: int, stop: int) -> None:
        add_rows(table, slots, weights, sums, start, stop)

    in_slices(len(sums), len(slots) * READING_CYCLES, run, _COLUMN_UNIT)


class RowCache:
    """Stores a row once computing it has cost more than storing does.

    A free coefficient's row stays until it reaches a bound. The solver visits rows in cycles, so
    dropping the oldest would drop just what comes next.
    """

    def __init__(self, points: Points, most_bytes: int) -> None:
        self._points = points
        row_bytes = points.new_table(0).shape[1] * points.dtype.itemsize
        size = min(len(points), most_bytes // row_bytes)
        self.holds_every_row = size == len(points)
        self._table = points.new_table(size)
        self._owners, self._slots = np.full(size, -1), np.full(len(points), -1)
        self._visits = np.zeros(len(points), np.intp)

    def count_stored(self, rows: Indices) -> int:
        return int(np.count_nonzero(self._slots[rows] >= 0))

    def square(self, rows: Indices) -> NDArray[Any]:
        """Return the values among some rows."""
        chosen, slots = self._points.take(rows), self._slots[rows]
        missing = np.flatnonzero(slots < 0)
        if len(missing) == len(rows) or chosen.cost < _WORTH_GATHERING:
            return chosen.square()
        square = chosen.new_table(len(rows))
        in_slices(
            len(rows),
            _WORTH_GATHERING * len(rows),
            partial(_gather, square, self._table, slots, rows),
        )
        if len(missing):
            chosen.fill(chosen.take(missing), square, missing)
        square[:, len(rows) :] = 0
        return square

    def add(
        self, rows: Indices, weights: Floats, sums: Floats, is_free: NDArray[np.bool_]
    ) -> float:
        """Add weighted rows of kernel values to `sums`. Return the cycles that will recur."""
        points = self._points
        self._visits[rows] += 1
        is_stored = self._slots[rows] >= 0
        is_due = self._visits[rows] * (points.cost - READING_CYCLES) >= _STORING_CYCLES
        if len(due := rows[is_due & ~is_stored]):
            self._admit(due, rows[is_stored], is_free)
            is_stored = self._slots[rows] >= 0
        stored, missing = rows[is_stored], rows[~is_stored]
        if len(stored):
            add_stored(self._table, self._slots[stored], weights[is_stored], sums)
        if len(missing):
            mixture = Mixture.single(weights[~is_stored])
            points.add_sums(points.take(missing), mixture, sums[np.newaxis])
        return len(points) * (len(missing) * points.cost + len(stored) * READING_CYCLES)

    def _admit(self, rows: Indices, needed: Indices, is_free: NDArray[np.bool_]) -> None:
        """Give empty slots to any rows, and those of rows at a bound only to free ones."""
        is_used = self._owners >= 0
        is_spare = is_used & ~is_free[self._owners]
        is_spare[self._slots[needed]] = False
        empty, free = np.flatnonzero(~is_used), rows[is_free[rows]]
        rows = np.concatenate([free, rows[~is_free[rows]]])[: max(len(free), len(empty))]
        slots = np.concatenate([empty, np.flatnonzero(is_spare)])[: len(rows)]
        rows = rows[: len(slots)]
        if len(rows):
            self._slots[self._owners[slots[is_used[slots]]]] = -1
            self._owners[slots], self._slots[rows] = rows, slots
            self._points.fill(self._points.take(rows), self._table, slots)


@kernel
def _gather(
    square: NDArray[Any], table: NDArray[Any], slots: Indices, rows: Indices, start: int, stop: int
) -> None:
    for i in range(start, stop):
        if slots[i] >= 0:
            for j in range(len(rows)):
                square[i, j] = table[slots[i], rows[j]]
