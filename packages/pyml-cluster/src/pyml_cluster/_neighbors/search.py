"""Searching the tree, nearest box first."""

from typing import NamedTuple

import numpy as np

from pyml_array.formula import equal, where
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.bits import lowest_one
from pyml_array.machine.pointers import Pointer, advance, prefetch, unpacked
from pyml_array.machine.vector import first, largest, load, native, store
from pyml_array.memory import aligned_zeros
from pyml_cluster._distances.lanes import least_of_four, without_lowest
from pyml_cluster._distances.tiles import (
    FARTHEST,
    LANES,
    PANEL,
    Floats,
    Norm,
    slot_start,
    to_boxes,
    to_panel,
)
from pyml_cluster._neighbors.best import is_nearer, offer, sort_few, sort_heap, within
from pyml_cluster._neighbors.tree import Ints, Tree

_FEW = 40  # up to so many neighbours are kept in order, and more in a heap
_ROOM = _FEW + PANEL + LANES


class Walk(NamedTuple):
    """One thread's scratch space.

    Attributes:
        bounds: A panel for each level: the distances to the children that are still to be seen.
        row: Room for a query.
    """

    bounds: Floats
    row: Floats
    values: Floats
    rows: Floats


def new_walk(tree: Tree) -> Walk:
    bounds = aligned_zeros((tree.top + 1) * PANEL + 4 * _ROOM, np.float64)
    few = bounds[-4 * _ROOM :]
    return Walk(bounds, np.empty(tree.panels.shape[1]), few[: 2 * _ROOM], few[2 * _ROOM :])


@inlined
def read_slot(tree: Tree, slot: int, row: Pointer, columns: int) -> None:
    """Copy the row in a slot of an unpacked tree."""
    for column in range(columns):
        row[column] = tree.panels[slot_start(slot, columns) + column * PANEL]


@inlined
def _measure(norm: Norm, tree: Tree, out: Pointer, row: Pointer, level: int, panel: int) -> None:
    if level == 0:
        to_panel(norm, out, row, advance(tree.panels, panel * PANEL * norm.columns))
    else:
        start = (tree.starts[level] - tree.starts[1] + panel * PANEL) * norm.columns
        to_boxes(norm, out, row, advance(tree.lows, start), advance(tree.highs, start))


@inlined
def _next_panel(
    tree: Tree, bounds: Pointer, level: int, panel: int, value: float, row: float
) -> tuple[int, int]:
    """Return the level and panel to measure after these, or level -1.

    It is the nearest one left that could hold something nearer than `row` at `value`.
    """
    if level == 0:
        level, panel = 1, panel // PANEL
    while level <= tree.top:
        children = advance(bounds, level * PANEL)
        close = within(children, value)
        if close:
            if without_lowest(close):
                close = within(children, 0.0)
                if not close:
                    close = within(children, -largest(-least_of_four(children, 0)))
            lane = lowest_one(close)
            least, child = children[lane], panel * PANEL + lane
            _strike(children, lane)
            if least < value or tree.ids[tree.starts[level] + child] < row:
                return level - 1, child
        else:
            level, panel = level + 1, panel // PANEL
    return -1, 0


@inlined
def _strike(children: Pointer, lane: int) -> None:
    # A whole vector is written, because reading one just after a single lane's store stalls.
    kind, start = native(children), lane // LANES * LANES
    values = load(kind, children, start, LANES)
    struck = where(first(kind, lane - start + 1), np.inf, values)
    store(children, start, where(first(kind, lane - start), values, struck), LANES)


@kernel
def search_tree(
    norm: Norm, packed: Tree, room: Walk, queries: Floats, which: Ints, values: Floats, rows: Floats
) -> int:
    """Fill rows `which` of `values` and `rows` with the nearest, and return the panels measured."""
    tree, walk, k, measured = unpacked(packed), unpacked(room), values.shape[1], 0
    for turn in range(len(which)):
        query, ahead = which[turn], which[min(turn + 4, len(which) - 1)]
        prefetch(queries, ahead * norm.columns)
        for place in range(0, min(k, _FEW) + 7, 8):
            prefetch(values, ahead * k + place)
            prefetch(rows, ahead * k + place)
        row = advance(queries, query * norm.columns)
        best, ids = advance(values, query * k), advance(rows, query * k)
        for place in range(k if k > _FEW else 0):
            best[place], ids[place] = FARTHEST, np.inf
        level, panel, worst, worst_row, count, side = tree.top, 0, FARTHEST, np.inf, 0, 0
        while level >= 0:
            found = advance(walk.bounds, level * PANEL)
            _measure(norm, tree, found, row, level, panel)
            measured += 1
            if level == 0 and k > _FEW:
                offer(best, ids, k, found, advance(tree.ids, panel * PANEL))
                worst, worst_row = best[0], ids[0]
            elif level == 0 and within(found, worst):
                few, few_rows = advance(walk.values, side), advance(walk.rows, side)
                bound = worst
                if k == 1 or (count == 0 and k <= LANES):  # no more of the leaf can be needed
                    least = least_of_four(found, 0)
                    bound = min(worst, -largest(-least) if k == 1 else largest(least))
                close = within(found, bound)
                while close:
                    lane, close = lowest_one(close), without_lowest(close)
                    few[count], few_rows[count] = found[lane], tree.ids[panel * PANEL + lane]
                    count += 1
                sort_few(few, few_rows, count, _ROOM - 2 * side)
                side = _ROOM - side
                if count >= k:
                    count, worst, worst_row = k, walk.values[side + k - 1], walk.rows[side + k - 1]
            level, panel = _next_panel(tree, walk.bounds, level, panel, worst, worst_row)
        if k > _FEW:
            sort_heap(best, ids, k)
        for place in range(count):
            best[place], ids[place] = walk.values[side + place], walk.rows[side + place]
    return measured


@kernel
def find_leaves(norm: Norm, packed: Tree, room: Walk, queries: Floats, leaves: Ints) -> None:
    """Find a leaf near each query."""
    tree, bounds = unpacked(packed), advance(room.bounds, 0)
    for query in range(len(queries)):
        panel = 0
        for level in range(tree.top, 0, -1):
            _measure(norm, tree, bounds, advance(queries, query * norm.columns), level, panel)
            least = -largest(-least_of_four(bounds, 0))
            panel = panel * PANEL + lowest_one(within(bounds, least))
        leaves[query] = panel


@subroutine
def nearest_tagged(
    norm: Norm, tree: Tree, walk: Walk, tags: Pointer, own: float, bound: float, divides: bool
) -> tuple[float, int]:
    """Return the distance and slot of what is nearest to `walk.row`; slot -1 if beyond `bound`.

    Each entry of the unpacked tree has a tag. If `divides`, distances are divided by the sum of
    that tag and `own`. Otherwise entries with the tag `own` are left out.
    """
    level, panel, slot, row, kind = tree.top, 0, -1, np.inf, native(tags)
    while level >= 0:
        found, entry = advance(walk.bounds, level * PANEL), tree.starts[level] + panel * PANEL
        _measure(norm, tree, found, walk.row, level, panel)
        for start in range(0, PANEL, LANES):
            values, tag = load(kind, found, start, LANES), load(kind, tags, entry + start, LANES)
            values = values / (tag + own) if divides else where(equal(tag, own), np.inf, values)
            store(found, start, values, LANES)
        if level == 0 and within(found, bound):
            least = -largest(-least_of_four(found, 0))
            close = within(found, least)
            while close:
                place, close = entry + lowest_one(close), without_lowest(close)
                if is_nearer(least, tree.ids[place], bound, row):
                    bound, row, slot = least, tree.ids[place], place
        level, panel = _next_panel(tree, walk.bounds, level, panel, bound, row)
    return bound, slot
