"""Turning a table and its targets into what the kernel takes, and driving that kernel."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.memory import round_up
from pyml_trees._cart import work as at
from pyml_trees._cart.bootstrap import list_rows
from pyml_trees._cart.grow import Growth, grow
from pyml_trees._cart.work import Data, Limits, allocate
from pyml_trees._coding import Coded, power_of_two_near
from pyml_trees._lanes import LANES
from pyml_trees._nodes import NODE
from pyml_trees._tree import Tree

_CACHED_CELLS = 2**20
_LARGEST_SLAB = 2**25


def training_data(
    coded: Coded, targets: NDArray[Any], classes: int, is_exact: bool
) -> tuple[Data, float]:
    """Return the kernel's data, and the power of two that the targets were divided by.

    `targets` are class numbers in ascending order, or without `classes` of shape (rows, outputs).
    """
    labels = np.ascontiguousarray(targets if classes else [], np.int32)
    scale = 1.0 if classes else power_of_two_near(float(np.abs(targets).max()))
    kinds = np.where(
        coded.is_category, at.CATEGORY, np.where(coded.has_gaps, at.WITH_GAPS, at.PLAIN)
    )
    is_large = not coded.is_sparse and _CACHED_CELLS < len(coded.codes) < 2**31
    needs_rows = is_large or not (is_exact or coded.is_sparse)
    data = Data(
        codes=coded.codes.view(np.uint16),
        codes_by_row=(coded.by_row() if needs_rows else coded.codes[:0]).view(np.uint16),
        column_starts=coded.column_starts,
        entry_rows=coded.entry_rows,
        zero_codes=coded.zero_codes,
        levels=coded.highs,
        level_starts=coded.level_starts,
        kinds=kinds.astype(np.uint8),
        labels=labels,
        class_ends=np.searchsorted(labels, np.arange(classes), side="right").astype(np.int32),
        targets=np.empty(0) if classes else np.ravel(targets).astype(np.float64) / scale,
        columns=len(kinds),
        outputs=0 if classes else targets.shape[1],
        few_rows=min(len(targets) // 32, 8192) if is_large else 0,
        is_wide=coded.codes.itemsize == 4,
        is_sparse=coded.is_sparse,
        has_categories=bool(coded.is_category.any()),
    )
    return data, scale


class Grower:
    """Grows one tree after another in the same memory. Each thread needs its own."""

    def __init__(self, data: Data, scale: float, rows: int, real: type[np.floating[Any]]) -> None:
        self._data, self._scale = data, scale
        self._work = allocate(data, rows, real)
        self._width = data.outputs or len(data.class_ends)
        self._longest_list = rows + 2 * self._width + 2
        self._nodes, self._stats = np.empty(2 * rows, NODE), np.empty((2 * rows, 3), real)
        # All pure leaves of a class share one list, which is there from the start.
        classes = np.arange(len(data.class_ends))
        pure = np.column_stack([np.ones_like(classes), classes, np.ones_like(classes)]).ravel()
        self._pool = np.concatenate([pure, np.zeros(2 * self._longest_list)])
        self._slab, self._kept = np.empty(0, np.uint8), 0
        self._columns = np.arange(data.columns + LANES, dtype=np.int32) % data.columns

    def grow(
        self, weights: NDArray[Any], limits: Limits, seed: int, stop: threading.Event | None = None
    ) -> Tree:
        """Grow a tree on the rows that have weight. `stop` leaves an unusable one."""
        work, state = self._work, self._work.state
        work.stack[:4] = 0, 0, list_rows(weights, work.rows, work.amounts), 0
        work.order[:], work.constant_in[:] = self._columns, 0
        state[:] = 1, 1, 3 * len(self._data.class_ends)
        while state[at.WAITING] and not (stop and stop.is_set()):
            if state[at.POOL] > len(self._pool) - self._longest_list:
                self._pool = np.concatenate([self._pool, self._pool])
            room = len(self._pool) - self._longest_list
            growth = Growth(self._nodes.view(np.float64), self._stats, self._pool, room)
            grow(self._data, work, limits, growth, seed)
        count = state[at.NODES]
        parts = self._nodes[:count], self._pool[: state[at.POOL]], self._stats[:count]
        nodes, pool, stats = map(self._keep, parts)
        return Tree(nodes, pool, stats, self._width, self._scale)

    def _keep(self, part: NDArray[Any]) -> NDArray[Any]:
        """Copy into ever larger slabs, which get huge pages and so far fewer page faults."""
        size = round_up(part.nbytes, 16)
        if size > len(self._slab):
            self._slab = np.empty(max(size, min(self._kept, _LARGEST_SLAB)), np.uint8)
        copy, self._slab = self._slab[: part.nbytes], self._slab[size:]
        copy[:] = part.reshape(-1).view(np.uint8)
        self._kept += 2 * size
        return copy.view(part.dtype).reshape(part.shape)
