"""Visiting next the row that is nearest to those visited: Prim's algorithm, and OPTICS's order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import equal, maximum, minimum, where
from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import advance, unpacked
from pyml_array.machine.vector import largest, load, native, splat, store
from pyml_array.memory import aligned_zeros, read_only, round_up
from pyml_array.slices import in_turns
from pyml_cluster._distances.lanes import least_of_four, true_lanes
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._distances.sources import stored, stored_distance
from pyml_cluster._distances.tiles import (
    LANES,
    PANEL,
    Floats,
    Norm,
    as_panels,
    slot_start,
    to_panel,
)


class Visits(NamedTuple):
    """The rows in the order visited and, by row, how far each was and from which; -1 for none."""

    order: NDArray[np.int64]
    reach: Floats
    predecessor: NDArray[np.int64]


class _Waiting(NamedTuple):
    """The rows not yet visited. They fill the first slots, and `slots` says which each has."""

    panels: Floats
    reach: Floats
    predecessor: Floats
    ids: Floats
    slots: NDArray[np.int64]
    row: Floats
    found: Floats


def expand(metric: Metric, X: Floats, floors: Floats, radius: float, label: str) -> Visits:
    """Start at row 0. A row reaches those within `radius`, at no less than its own floor.

    `X` holds prepared rows or a matrix of distances. Those of a compiled metric are reduced.
    """
    count = len(floors)
    matrix = stored(X if metric.is_precomputed else np.empty(0))
    panels = as_panels(X if metric.is_compiled else np.empty((count, 0)))
    reach, predecessor, ids, found = aligned_zeros((4, round_up(count, PANEL)), np.float64)
    reach[:], predecessor[:], ids[:count], ids[count:] = np.inf, -1, np.arange(count), np.inf
    row, norm = np.empty(panels.shape[1]), metric.norm(max(1, panels.shape[1]))
    waiting = _Waiting(panels, reach, predecessor, ids, np.arange(count), row, found)
    visits = Visits(np.zeros(count, np.int64), np.empty(count), np.empty(count, np.int64))

    def visit(start: int, stop: int) -> None:
        if metric.is_compiled or metric.is_precomputed:
            _visit(norm, matrix, waiting, visits, floors, radius, start, stop)
            return
        cells = np.zeros(count)
        given = matrix._replace(cells=read_only(cells), stride=0, is_condensed=False)
        for turn in range(start, stop):
            others = ids[: count - turn].astype(np.intp)
            cells[others] = distance_block(metric, X[visits.order[turn : turn + 1]], X[others])
            _visit(norm, given, waiting, visits, floors, radius, turn, turn + 1)

    in_turns(count, count * (len(row) * metric.cost + 4), visit, label)
    return visits


@kernel
def _visit(
    norm: Norm,
    matrix: Any,
    packed: _Waiting,
    visits: Visits,
    floors: Floats,
    radius: float,
    start: int,
    stop: int,
) -> None:
    waiting, columns, kind = unpacked(packed), len(packed.row), native(floors)
    for turn in range(start, stop):
        current, left = visits.order[turn], len(floors) - turn - 1
        slot = waiting.slots[current]
        visits.reach[current] = waiting.reach[slot]
        visits.predecessor[current] = int(waiting.predecessor[slot])
        _take_out(waiting, slot, left, columns)
        floor, least = floors[current], splat(kind, np.inf)
        for first in range(0, left, PANEL):
            if floor < np.inf and columns:
                panel = advance(waiting.panels, first * columns)
                to_panel(norm, waiting.found, waiting.row, panel)
            elif floor < np.inf:
                for lane in range(PANEL):
                    waiting.found[lane] = np.inf
                for lane in range(min(PANEL, left - first)):
                    other = int(waiting.ids[first + lane])
                    waiting.found[lane] = stored_distance(matrix, current, other)
            for lane in range(0, PANEL, LANES):
                distance = load(kind, waiting.found, lane, LANES)
                offered = maximum(distance, floor)
                reach = load(kind, waiting.reach, first + lane, LANES)
                is_better = (offered < reach) & (distance <= radius)
                if true_lanes(is_better):
                    reach = where(is_better, offered, reach)
                    before = load(kind, waiting.predecessor, first + lane, LANES)
                    after = where(is_better, float(current), before)
                    store(waiting.reach, first + lane, reach, LANES)
                    store(waiting.predecessor, first + lane, after, LANES)
                least = minimum(least, reach)
        if left:
            visits.order[turn + 1] = _earliest_at(waiting, left, -largest(-least))


@inlined
def _take_out(waiting: _Waiting, slot: int, last: int, columns: int) -> None:
    """Move a slot's row to `waiting.row`, and the last one to its place."""
    here, there = slot_start(slot, columns), slot_start(last, columns)
    for column in range(columns):
        waiting.row[column] = waiting.panels[here + column * PANEL]
        waiting.panels[here + column * PANEL] = waiting.panels[there + column * PANEL]
        waiting.panels[there + column * PANEL] = np.inf
    waiting.slots[int(waiting.ids[last])] = slot
    waiting.reach[slot], waiting.ids[slot] = waiting.reach[last], waiting.ids[last]
    waiting.predecessor[slot] = waiting.predecessor[last]
    waiting.reach[last] = waiting.ids[last] = np.inf


@inlined
def _earliest_at(waiting: _Waiting, count: int, reach: float) -> int:
    kind = native(waiting.reach)
    earliest = splat(kind, np.inf)
    for first in range(0, count, PANEL):
        if true_lanes(least_of_four(waiting.reach, first) <= reach):
            for start in range(first, first + PANEL, LANES):
                is_tied = equal(load(kind, waiting.reach, start, LANES), reach)
                ids = where(is_tied, load(kind, waiting.ids, start, LANES), np.inf)
                earliest = minimum(earliest, ids)
    return int(-largest(-earliest))
