"""Kernels whose values come from outside: a function, or a matrix that the user computed."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.slices import in_slices
from pyml_svm._gram.points import Indices, Points

_CALL_CELLS = 2**18


class FunctionPoints(Points):
    """Rows for a function of two tables."""

    def __init__(self, function: Callable[[Any, Any], Any], rows: Any) -> None:
        self.function, self.rows = function, rows
        self.cost = 20 + rows.shape[1] * isinstance(rows, np.ndarray)

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    def take(self, indices: Indices) -> Self:
        return type(self)(self.function, self.rows[indices])

    def fill(self, rows: Self, out: NDArray[Any], slots: Indices) -> None:
        step = max(1, _CALL_CELLS // len(self))

        def run(start: int, stop: int) -> None:
            for front in range(start, stop, step):
                part = slice(front, min(stop, front + step))
                out[slots[part], : len(self)] = self.function(rows.rows[part], self.rows)

        in_slices(len(rows), len(self) * self.cost, run)


class PrecomputedPoints(Points):
    """Some of the training rows, known only by their places in a symmetric matrix."""

    cost = 3.0

    def __init__(self, matrix: NDArray[Any], places: Indices) -> None:
        self.matrix, self.places = matrix, places

    def __len__(self) -> int:
        return len(self.places)

    def take(self, indices: Indices) -> Self:
        return type(self)(self.matrix, self.places[indices])

    def fill(self, rows: Self, out: NDArray[Any], slots: Indices) -> None:
        for slot, place in zip(slots, rows.places, strict=True):
            out[slot, : len(self)] = self.matrix[place].take(self.places)
