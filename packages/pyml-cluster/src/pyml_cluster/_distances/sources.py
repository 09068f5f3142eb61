"""Distances by row, whether they are computed from vectors or read from a matrix."""

from typing import NamedTuple

import numpy as np

from pyml_array.jit import inlined
from pyml_array.machine.pointers import Pointer, advance, prefetch
from pyml_array.memory import read_only
from pyml_cluster._distances.tiles import Floats

_AHEAD = 24  # rows of a condensed matrix whose cell is asked for early


class Stored(NamedTuple):
    """A flat matrix of distances: square, with rows `stride` apart, or else condensed."""

    cells: Floats
    rows: int
    stride: int
    is_condensed: bool


def stored(distances: Floats) -> Stored:
    """Describe a contiguous square or condensed matrix."""
    is_condensed = distances.ndim == 1
    count = rows_of_pairs(len(distances)) if is_condensed else len(distances)
    return Stored(read_only(distances.reshape(-1)), count, count, is_condensed)


def rows_of_pairs(pairs: int) -> int:
    """Return how many rows make so many pairs, rounded down."""
    return int((1 + np.sqrt(1 + 8 * pairs)) / 2)


@inlined
def pair_place(count: int, first: int, second: int) -> int:
    """Return where the distance of two rows is in a condensed matrix, for `first < second`."""
    return (first * (2 * count - first - 3) >> 1) + second - 1


@inlined
def stored_distance(matrix: Stored, row: int, other: int) -> float:
    """Return the distance between two different rows."""
    place = row * matrix.stride + other
    if matrix.is_condensed:
        place = pair_place(matrix.rows, min(row, other), max(row, other))
    distance: float = matrix.cells[place]
    return distance


@inlined
def read_row(matrix: Stored, row: int, out: Pointer) -> None:
    """Write the distances from a row to all the others."""
    first, start = 0, row * matrix.stride
    if matrix.is_condensed:
        first, start = row + 1, pair_place(matrix.rows, row, 0)
        for other in range(row):
            prefetch(matrix.cells, pair_place(matrix.rows, other + _AHEAD, row))
            out[other] = matrix.cells[pair_place(matrix.rows, other, row)]
    cells = advance(matrix.cells, start)
    for other in range(first, matrix.rows):
        out[other] = cells[other]
