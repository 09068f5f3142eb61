"""Rows assigned to their nearest centres, and kept so while the centres move."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.memory import read_only, round_up
from pyml_array.slices import in_slices
from pyml_array.threads import parallel_for, threads_for
from pyml_cluster._centres.screening import (
    Ledger,
    Targets,
    assign_blocks,
    measure_rows,
    move_targets,
    take_means,
)
from pyml_cluster._distances.tiles import Floats

Labels = NDArray[np.int32]
_MOST_PARTS = 64
_ROUND_WORK = 2**32  # multiply-adds, after which Python can notice Ctrl-C
_WORTH_A_THREAD = 2**22


class Assignment:
    """Follows which of `centres` is nearest to each row, and the sums of each one's rows.

    The number of threads changes no bit of either.
    """

    def __init__(
        self, rows: NDArray[Any], weights: Floats, centres: Floats, manhattan: bool = False
    ) -> None:
        self.rows, self.weights = read_only(rows), read_only(weights)
        count, columns = centres.shape
        # A median, because one distant centre should not cost the others their precision.
        middle = np.partition(centres, count // 2, axis=0)[count // 2]
        origin = np.clip(middle, -np.finfo(rows.dtype).max, np.finfo(rows.dtype).max)
        reach = float(np.abs(centres - origin).max())
        self.centres = np.array(centres, np.float64, order="C")
        self._targets = Targets(
            self.centres,
            np.empty(centres.shape, np.float32),
            np.empty(count, np.float32),
            origin.astype(rows.dtype),
            np.zeros(count),
            math.ldexp(1, -max(math.frexp(reach)[1], -1000)),
            manhattan,
            count,
            columns,
        )
        self._work_each = (count + 16) * (columns + 8)
        parts = max(1, min(_MOST_PARTS, len(rows) // 512, max(2, len(rows) // (16 * count))))
        block = min(-(-len(rows) // parts), 1 + _ROUND_WORK // (parts * self._work_each))
        self.labels: Labels = np.full(len(rows), -1, np.int32)
        self._ledger = Ledger(
            self.labels,
            np.zeros(len(rows)),
            self.weights,
            np.zeros((parts, count, columns + 2)),
            parts,
            round_up(block, 64),
        )
        self._measured = len(rows)
        self.move(self.centres)

    def move(self, centres: Floats) -> float:
        """Move the centres, and return the sum of their squared steps. Rows stay as assigned."""
        return move_targets(self._targets, centres)

    def assign(self) -> int:
        """Give each row to its nearest centre. Returns how many rows with weight moved."""
        ledger, outcomes = self._ledger, []
        blocks = -(-len(self.rows) // ledger.block)
        work = self._measured * self._work_each + 64 * len(self.rows)
        if work < 2 * _WORTH_A_THREAD and blocks <= ledger.parts:
            moved, self._measured = assign_blocks(self.rows, self._targets, ledger, 0, blocks)
            return moved
        threads = threads_for(work, _WORTH_A_THREAD)
        step = ledger.parts if threads == 1 else -(-ledger.parts // (4 * threads))
        for first in range(0, blocks, ledger.parts):
            last = min(blocks, first + ledger.parts)

            def run(index: int, first: int = first, last: int = last) -> None:
                start = first + index * step
                stop = min(last, start + step)
                outcomes.append(assign_blocks(self.rows, self._targets, ledger, start, stop))

            parallel_for(-(-(last - first) // step), run, threads)
        moved, self._measured = map(sum, zip(*outcomes, strict=True))
        return int(moved)

    def means(self) -> tuple[Floats, Floats, int]:
        """Return each cluster's mean and weight, and how many have none and keep their centre."""
        means, masses = np.empty_like(self.centres), np.empty(len(self.centres))
        return means, masses, take_means(means, masses, self._targets, self._ledger)

    def hand_over(self, row: int, label: int) -> None:
        """Give a row to another centre, until the next `assign`."""
        ledger, weight = self._ledger, self.weights[row]
        entry = np.r_[weight * (self.rows[row].astype(float) - self._targets.origin), weight, 1]
        ledger.accounts[0, self.labels[row]] -= entry
        ledger.accounts[:, label] = 0
        ledger.accounts[0, label] = entry
        self.labels[row], ledger.margins[row] = label, -np.inf

    def is_sound(self) -> bool:
        """Return whether all rows could be measured, which they can't if they are not finite."""
        return not np.isnan(self._ledger.margins).any()

    def costs(self) -> Floats:
        """Return each row's Manhattan or squared Euclidean distance from its centre."""
        return costs_at(self.rows, self.labels, self.centres, self._targets.manhattan)


def costs_at(rows: NDArray[Any], labels: Labels, centres: Floats, manhattan: bool) -> Floats:
    """Return each row's Manhattan or squared Euclidean distance from `centres[label]`."""
    costs, rows = np.empty(len(rows)), read_only(rows)

    def measure(start: int, stop: int) -> None:
        measure_rows(costs[start:stop], rows[start:stop], labels[start:stop], centres, manhattan)

    in_slices(len(rows), rows.shape[1] + 8, measure)
    return costs


def nearest(rows: NDArray[Any], centres: Floats, manhattan: bool = False) -> Assignment:
    """Assign rows once, and keep no sums."""
    assignment = Assignment(rows, np.zeros(len(rows)), centres, manhattan)
    assignment.assign()
    return assignment


def weighted_sum(values: Floats, weights: Floats) -> float:
    """Unlike `@`, this wakes none of BLAS's threads, and does not depend on their number."""
    return float(np.einsum("i,i", values, weights))
