"""Lloyd's iteration: assign the rows, then move each centre to the middle of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_cluster._centres.assignment import Assignment, Labels, weighted_sum
from pyml_cluster._centres.medians import Medians
from pyml_cluster._distances.tiles import Floats

# From the middles of the clusters, their weights, the present centres and the iteration.
Adjustment = Callable[[Floats, Floats, Floats, int], Floats]


class Outcome(NamedTuple):
    centres: Floats
    labels: Labels
    cost: float
    iterations: int


class Lloyd:
    """Runs on one set of rows. `adjust` may put the centres elsewhere than in the middles."""

    def __init__(
        self,
        rows: NDArray[Any],
        weights: Floats,
        manhattan: bool = False,
        adjust: Adjustment | None = None,
    ) -> None:
        self._rows, self._weights, self._adjust = rows, weights, adjust
        self._medians = Medians(rows) if manhattan else None

    def start(self, centres: Floats) -> Assignment:
        return Assignment(self._rows, self._weights, centres, self._medians is not None)

    def middles(self, assignment: Assignment) -> tuple[Floats, Floats, int]:
        """Return each cluster's mean or median, its weight, and how many clusters are empty."""
        means, masses, empty = assignment.means()
        return means if self._medians is None else self._medians.of(assignment), masses, empty

    def run(
        self,
        seeds: Floats,
        max_iter: int,
        tolerance: float,
        advance: Callable[[int], object] = int,
        until_still: bool = False,
    ) -> Outcome:
        """Iterate until the squared steps add up to `tolerance` at most, or no row moves.

        With `until_still` the second rule is off, for centres that move by themselves.
        """
        assignment = self.start(seeds)
        for iteration in range(1, max_iter + 1):
            if not assignment.assign() and not until_still:
                break
            centres, masses, empty = self.middles(assignment)
            if empty:
                _refill(assignment, masses)
                centres, masses, _ = self.middles(assignment)
            if self._adjust:
                centres = self._adjust(centres, masses, assignment.centres, iteration)
            advance(1)
            if assignment.move(centres) <= tolerance or iteration == max_iter:
                assignment.assign()
                break
        cost = weighted_sum(assignment.costs(), self._weights)
        return Outcome(assignment.centres, assignment.labels, cost, iteration)


def _refill(assignment: Assignment, masses: Floats) -> None:
    """Give each empty cluster one of the costliest rows: no two alike, and no cluster's last."""
    counted = assignment.weights > 0
    costs, empty = assignment.costs() * counted, np.flatnonzero(masses == 0).tolist()
    sizes = np.bincount(assignment.labels[counted], minlength=len(masses))
    enough = min(len(costs), 64 * len(empty))
    costliest = np.argpartition(-costs, enough - 1)[:enough]
    taken = set()
    for row in costliest[np.argsort(-costs[costliest], kind="stable")]:
        if not empty or costs[row] == 0:
            return
        owner, values = assignment.labels[row], assignment.rows[row].tobytes()
        if sizes[owner] > 1 and values not in taken:
            sizes[owner] -= 1
            taken.add(values)
            assignment.hand_over(row, empty.pop(0))


def few_distinct(rows: NDArray[Any], weights: Floats, count: int) -> Floats | None:
    """Return the distinct rows that have weight, if there are at most `count` of them."""
    found: dict[bytes, None] = {}
    whole_row = np.dtype((np.void, rows.shape[1] * rows.itemsize))
    start, step = 0, 2 * count
    while start < len(rows):
        some = rows[start : start + step][weights[start : start + step] > 0] + 0.0  # no -0.0
        found |= dict.fromkeys(some.view(whole_row).ravel().tolist())
        if len(found) > count:
            return None
        start, step = start + step, min(2 * step, 2**16)
    return np.frombuffer(b"".join(found), rows.dtype).reshape(len(found), -1).astype(np.float64)
