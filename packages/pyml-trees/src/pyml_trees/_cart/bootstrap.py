"""Drawing the rows that a tree learns from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.shuffling import random_bits

_MOST_DRAWS = 2  # expected, of one row; about one tree in seven then misses it


class Bootstrap:
    """Draws rows with replacement, each as likely as its weight says.

    A heavy row is drawn less often and counted several times, so that some trees still miss it.
    """

    def __init__(self, rows: int, draws: int, weights: NDArray[np.float64] | None) -> None:
        self.rows, self.draws = rows, draws
        self._ends, self._guide = np.empty(0), np.empty(0, np.int64)
        if weights is not None:
            expected = weights / weights.sum() * draws
            self._multiples = np.maximum(np.ceil(expected / _MOST_DRAWS), 1).astype(np.int32)
            expected /= self._multiples
            self.draws = max(1, round(expected.sum()))
            self._ends = np.cumsum(expected / expected.sum() * rows)
            self._ends[np.flatnonzero(expected)[-1] :] = np.inf
            self._guide = np.searchsorted(self._ends, np.arange(rows), side="right")

    def counts(self, seed: int) -> NDArray[np.int32]:
        """Return how often each row is drawn."""
        counts = np.zeros(self.rows, np.int32)
        _draw(counts, self.draws, self._ends, self._guide, seed)
        return counts * self._multiples if len(self._ends) else counts


@kernel
def _draw(
    counts: NDArray[np.int32], draws: int, ends: NDArray[Any], guide: NDArray[Any], seed: int
) -> None:
    rows, half = np.uint64(len(counts)), np.uint64(32)
    for draw in range(draws):
        bits = random_bits(seed, -1 - draw)  # the positive positions choose the tree's columns
        fixed_point = (bits >> half) * rows + (((bits << half >> half) * rows) >> half)
        row = fixed_point >> half
        if len(ends):
            position, row = fixed_point / 2.0**32, np.uint64(guide[row])
            while ends[row] <= position:
                row += np.uint64(1)
        counts[row] += 1


@kernel
def list_rows(weights: NDArray[Any], rows: NDArray[np.int32], amounts: NDArray[Any]) -> int:
    """Copy the rows that have any weight, with that weight, and return their number."""
    count = np.uint64(0)
    for row in range(len(weights)):
        rows[count], amounts[count] = row, weights[row]
        count += np.uint64(amounts[count] > 0)
    return int(count)
