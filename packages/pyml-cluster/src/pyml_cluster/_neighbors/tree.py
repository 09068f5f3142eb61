"""A k-d tree whose nodes have `PANEL` children, so that one tile measures all their boxes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import maximum, where
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance
from pyml_array.machine.vector import largest, load, native, splat
from pyml_array.memory import aligned_zeros, read_only, round_up
from pyml_array.slices import in_slices
from pyml_cluster._distances.lanes import least_of_four
from pyml_cluster._distances.tiles import (
    LANES,
    PANEL,
    Floats,
    Norm,
    as_panels,
    slot_start,
)

Ints = NDArray[np.int64]
_SAMPLE = 32  # rows that choose the column to split on
_ONE_PIECE = 2**14  # rows that one call orders completely


class Tree(NamedTuple):
    """Level 0 has the rows, in *slots*. Entry i of a level is the parent of panel i below it.

    Attributes:
        top: The level that is a single panel.
        starts: Where each level begins among all entries, and where the last ends.
        lows, highs: The corners of the boxes of the entries from level 1 on, as panels.
        ids: For each entry, the earliest row in it.
    """

    top: int
    starts: Ints
    panels: Floats
    lows: Floats
    highs: Floats
    ids: Floats


def build_tree(norm: Norm, rows: Floats) -> tuple[Tree, Ints]:
    """Return a tree of prepared rows, and the row in each slot."""
    order = _spatial_order(read_only(rows), norm.numeric)
    sizes = [round_up(len(rows), PANEL)]
    while sizes[-1] > PANEL:
        sizes.append(round_up(sizes[-1] // PANEL, PANEL))
    starts = np.cumsum([0, *sizes])
    corners = aligned_zeros((2, sum(sizes[1:]) // PANEL, rows.shape[1], PANEL), np.float64)
    corners[0], corners[1] = np.inf, -np.inf
    ids = np.full(starts[-1], np.inf)
    ids[: len(rows)] = order
    tree = Tree(len(sizes) - 1, starts, as_panels(rows, order), corners[0], corners[1], ids)
    _fit_boxes(tree)
    spread_least(tree, ids)
    return tree, order


def spread_least(tree: Tree, values: Floats) -> None:
    """Give each node the least of its rows' `values`, which has a place for each entry."""
    _spread_least(tree.starts, values)


@kernel
def _spread_least(starts: Ints, values: Floats) -> None:
    for level in range(1, len(starts) - 1):
        for node in range((starts[level] - starts[level - 1]) // PANEL):
            least = least_of_four(advance(values, starts[level - 1]), node * PANEL)
            values[starts[level] + node] = -largest(-least)


@kernel
def _fit_boxes(tree: Tree) -> None:
    columns, kind = tree.panels.shape[1], native(tree.panels)
    lows, highs = advance(tree.lows, 0), advance(tree.highs, 0)
    low = high = advance(tree.panels, 0)
    for level in range(1, tree.top + 1):
        first = tree.starts[level] - tree.starts[1]
        for node in range((tree.starts[level] - tree.starts[level - 1]) // PANEL):
            for column in range(columns):
                start, most = (node * columns + column) * PANEL, splat(kind, -np.inf)
                for part in range(start, start + PANEL, LANES):
                    values = load(kind, high, part, LANES)
                    most = maximum(most, where(values < np.inf, values, most))
                place = slot_start(first + node, columns) + column * PANEL
                lows[place], highs[place] = -largest(-least_of_four(low, start)), largest(most)
        low, high = advance(lows, first * columns), advance(highs, first * columns)


@inlined
def widen_boxes(tree: Tree, slot: int, row: Pointer, columns: int) -> None:
    """Make the boxes above `slot` hold `row`. The tree is unpacked."""
    for level in range(1, tree.top + 1):
        slot //= PANEL
        start = slot_start(tree.starts[level] - tree.starts[1] + slot, columns)
        for column in range(columns):
            place = start + column * PANEL
            tree.lows[place] = min(tree.lows[place], row[column])
            tree.highs[place] = max(tree.highs[place], row[column])


def _spatial_order(rows: Floats, numeric: int) -> Ints:
    order, keys = np.arange(len(rows)), np.empty(len(rows))
    pieces = [(0, len(rows))]

    def arrange(start: int, stop: int) -> None:
        for first, last in pieces[start:stop]:
            _arrange(rows, numeric, order, keys, first, last)

    while pieces:
        in_slices(len(pieces), 64 * (pieces[0][1] - pieces[0][0]), arrange)
        cuts = [(a, a + _left_size(b - a), b) for a, b in pieces if b - a > _ONE_PIECE]
        pieces[:] = [half for a, middle, b in cuts for half in ((a, middle), (middle, b))]
    return order


@inlined
def _left_size(size: int) -> int:
    """Split near the middle, but between whole nodes."""
    unit = PANEL
    while unit * PANEL < size:
        unit *= PANEL
    return (size + unit - 1) // unit // 2 * unit


@kernel
def _arrange(rows: Floats, numeric: int, order: Ints, keys: Floats, first: int, last: int) -> None:
    """Split a large range of `order` once, and a small one down to its leaves."""
    stops = np.empty(64, np.int64)
    start, stops[0], depth = first, last, 0
    while depth >= 0:
        stop = stops[depth]
        if stop - start <= PANEL:
            start, depth = stop, depth - 1
            continue
        ids, values, size = advance(order, start), advance(keys, start), stop - start
        column = _widest_column(advance(rows, 0), rows.shape[1], numeric, ids, size)
        cells = advance(rows, column)
        for place in range(size):
            values[place] = cells[ids[place] * rows.shape[1]]
        _select(values, ids, size, _left_size(size))
        if size > _ONE_PIECE:
            return
        depth += 1
        stops[depth] = start + _left_size(size)


@inlined
def _widest_column(rows: Pointer, columns: int, numeric: int, ids: Pointer, size: int) -> int:
    step, widest, most = size // min(size, _SAMPLE), 0, -1.0
    for column in range(columns):
        origin, total, squares, count = rows[ids[0] * columns + column], 0.0, 0.0, 0
        for place in range(0, size, step):
            gap = rows[ids[place] * columns + column] - origin
            total, squares, count = total + gap, squares + gap * gap, count + 1
        spread = squares / count - (total / count) ** 2
        spread = spread if column < numeric else min(spread, 0.25)
        if spread > most:
            widest, most = column, spread
    return widest


@inlined
def _select(keys: Pointer, ids: Pointer, size: int, rank: int) -> None:
    """Move the `rank` smallest keys to the front."""
    low, high, draw = 0, size, size
    while low < rank < high:
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        span = high - low
        first = low + (draw * (span // 3) >> 31)
        a, b, c = keys[first], keys[first + span // 3], keys[first + 2 * span // 3]
        pivot = max(min(a, b), min(max(a, b), c))
        cut = _partition(keys, ids, low, high, pivot)
        if cut == low:
            cut = _partition(keys, ids, low, high, np.nextafter(pivot, np.inf))
            if cut >= rank:
                return
        low, high = (cut, high) if cut <= rank else (low, cut)


@subroutine
def _partition(keys: Pointer, ids: Pointer, low: int, high: int, pivot: float) -> int:
    for place in range(low, high):
        key, row = keys[place], ids[place]
        keys[place], ids[place] = keys[low], ids[low]
        keys[low], ids[low] = key, row
        low += key < pivot
    return low
