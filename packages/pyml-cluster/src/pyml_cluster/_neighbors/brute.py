"""Comparing queries with every row: directly, or after a screen of float32 products.

The screen gives each pair a lower bound that allows for all its rounding. The rows with the
lowest bounds are then measured exactly. A query is settled if no other row's bound is as low as
its k-th distance, so the screen never changes an answer.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import maximum, minimum, where
from pyml_array.jit import inlined, kernel
from pyml_array.machine.bits import lowest_one
from pyml_array.machine.pointers import Pointer, advance
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile, transpose_square
from pyml_array.machine.vector import lanes, load, native, splat, store, total
from pyml_array.memory import aligned_zeros, round_up
from pyml_array.slices import in_slices
from pyml_cluster._distances.lanes import true_lanes, without_lowest
from pyml_cluster._distances.tiles import (
    FARTHEST,
    LANES,
    MANY,
    PANEL,
    Floats,
    Norm,
    many_to_panel,
    to_panel,
)
from pyml_cluster._neighbors.best import offer, replace_farthest, sort_heap, within
from pyml_cluster._neighbors.tree import Ints

Singles = NDArray[np.float32]
_SINGLE_LANES = 2 * LANES
_WIDTH = TILE_VECTORS * _SINGLE_LANES
_QUERY_BLOCK = 16 * TILE_ROWS
_UNDERFLOW, _OVERFLOW = 1e-30, 1e30


class Screen(NamedTuple):
    """Rows less `centre` and times `scale`, with a last column of nearly half their squares."""

    panels: Singles
    centre: Floats
    scale: float
    error: float


def scan(
    norm: Norm, panels: Floats, queries: Floats, which: Ints, values: Floats, rows: Floats
) -> None:
    """Fill rows `which` of `values` and `rows` with the nearest among `panels`."""
    values[which], rows[which] = FARTHEST, np.inf
    _scan(norm, panels, queries, which, values, rows, aligned_zeros(MANY * PANEL, np.float64))


@kernel
def _scan(
    norm: Norm, panels: Any, queries: Any, which: Ints, values: Floats, rows: Floats, room: Floats
) -> None:
    k, asked = values.shape[1], advance(queries, 0)
    for top in range(0, len(which), MANY):
        some, height = advance(which, top), min(MANY, len(which) - top)
        for start in range(0, len(panels) * PANEL, PANEL):
            panel = advance(panels, start * norm.columns)
            many_to_panel(norm, advance(room, 0), asked, some, height, panel)
            for place in range(height):
                best, ids = advance(values, some[place] * k), advance(rows, some[place] * k)
                found = advance(room, place * PANEL)
                close = within(found, best[0])
                while close:
                    lane, close = lowest_one(close), without_lowest(close)
                    if found[lane] < best[0]:
                        replace_farthest(best, ids, k, found[lane], float(start + lane))
    for query in which:
        sort_heap(advance(values, query * k), advance(rows, query * k), k)


def build_screen(rows: Floats) -> Screen:
    """Prepare the screen for rows under the Euclidean norm."""
    count, columns = rows.shape
    sample = rows[:: max(1, count // 64)]
    centre = np.median(sample, axis=0)
    spread = float(np.abs(sample - centre).max())
    scale = 1 / spread if spread > 1e-100 else 1.0
    shape = round_up(count, _WIDTH) // _WIDTH, round_up(columns + 1, _SINGLE_LANES), _WIDTH
    screen = Screen(aligned_zeros(shape, np.float32), centre, scale, (columns + 8) * 2.0**-23)

    def fill(start: int, stop: int) -> None:
        _pack(screen, rows, start, stop, aligned_zeros((_WIDTH, columns + 1), np.float32))

    in_slices(count, 32 * columns, fill, _WIDTH)
    return screen


@kernel
def _pack(screen: Screen, rows: Floats, start: int, stop: int, room: Singles) -> None:
    columns = rows.shape[1]
    for top in range(start, stop, _WIDTH):
        for row in range(top, top + _WIDTH):
            cells, square = advance(room, (row - top) * (columns + 1)), np.inf
            if row < stop:
                square = _convert(screen, advance(rows, row * columns), cells, screen.scale)
            cells[columns] = (0.5 - screen.error) * square
            if not square < _OVERFLOW:  # a row too far out is always a candidate, and padding never
                for column in range(columns):
                    cells[column] = 0
                cells[columns] = -np.inf if row < stop else np.inf
        panel = advance(screen.panels, top * screen.panels.shape[1])
        _transpose(panel, _WIDTH, advance(room, 0), _WIDTH, columns + 1)


@inlined
def _transpose(target: Pointer, width: int, source: Pointer, rows: int, columns: int) -> None:
    """Write rows as columns of `target`, in whole squares."""
    size = lanes(native(target))
    for top in range(0, rows, size):
        for left in range(0, columns, size):
            out, square = advance(target, left * width + top), advance(source, top * columns + left)
            transpose_square(out, square, (width, columns), (rows - top, columns - left))


@inlined
def _convert(screen: Screen, row: Pointer, out: Pointer, scale: float) -> float:
    kind, squares = native(row), splat(native(row), 0.0)
    for start in range(0, len(screen.centre), LANES):
        count = len(screen.centre) - start
        values = (load(kind, row, start, count) - load(kind, screen.centre, start, count)) * scale
        store(out, start, values, count)
        squares += values * values
    square: float = total(squares)
    return square


def screened(
    norm: Norm,
    screen: Screen,
    known: Floats,
    queries: Floats,
    which: Ints,
    out: tuple[Floats, Floats],
    candidates: int,
) -> Ints:
    """Do as `scan` does, keeping so many `candidates`. Returns the queries that are not settled."""
    bounds = np.full((len(which), 1 + round_up(candidates, LANES)), np.inf)
    bounds[:, 0] = -np.inf  # every place then has one below it
    picks, offsets = np.zeros_like(bounds), np.empty(len(which))
    singles = np.ones((round_up(len(which), TILE_ROWS), norm.columns + 1), np.float32)
    limits = np.full(len(singles), -np.inf, np.float32)
    _convert_queries(screen, queries, which, singles, offsets, limits)
    tile = aligned_zeros((TILE_ROWS, _WIDTH), np.float32)
    _sift(screen.panels, singles, limits, bounds, picks, tile)
    values, rows = out
    values[which], rows[which] = FARTHEST, np.inf
    room = aligned_zeros((2 + norm.columns + round_up(norm.columns, LANES), PANEL), np.float64)
    _measure_picks(norm, known, queries, which, picks, values, rows, room)
    with np.errstate(over="ignore"):
        farthest = values[which, -1] * (screen.scale**2 / 2)
    is_settled = (farthest < bounds[:, -1] + offsets) & (bounds[:, -1] < np.inf)
    return np.compress(~is_settled, which)


@kernel
def _convert_queries(
    screen: Screen, queries: Floats, which: Ints, singles: Singles, offsets: Floats, limits: Singles
) -> None:
    for place in range(len(which)):
        row = advance(queries, which[place] * queries.shape[1])
        square = _convert(screen, row, advance(singles, place * singles.shape[1]), -screen.scale)
        offsets[place] = (0.5 - screen.error) * square - _UNDERFLOW
        limits[place] = np.inf if square < _OVERFLOW else -np.inf


@kernel
def _sift(
    panels: Singles, queries: Singles, limits: Singles, bounds: Floats, picks: Floats, tile: Singles
) -> None:
    """Keep each query's lowest bounds in order, with the highest of them in `limits`."""
    depth, size, kind, out = queries.shape[1], bounds.shape[1], native(tile), advance(tile, 0)
    strides, shape = (_WIDTH, depth, 1, _WIDTH), (TILE_ROWS, _WIDTH, depth)
    for block in range(0, len(queries), _QUERY_BLOCK):
        for left in range(0, len(panels) * _WIDTH, _WIDTH):
            panel = advance(panels, left * panels.shape[1])
            for top in range(block, min(len(queries), block + _QUERY_BLOCK), TILE_ROWS):
                multiply_tile(out, advance(queries, top * depth), panel, strides, shape, False)
                hits = np.uint64(0)
                for i in range(TILE_ROWS):
                    least = load(kind, out, i * _WIDTH, _SINGLE_LANES)
                    for j in range(_SINGLE_LANES, _WIDTH, _SINGLE_LANES):
                        least = minimum(least, load(kind, out, i * _WIDTH + j, _SINGLE_LANES))
                    is_hit = true_lanes(least < splat(kind, limits[top + i])) != 0
                    hits |= np.uint64(is_hit) << np.uint64(i)
                while hits:
                    i, hits = lowest_one(hits), without_lowest(hits)
                    values, rows = (
                        advance(bounds, (top + i) * size),
                        advance(picks, (top + i) * size),
                    )
                    limits[top + i] = _take(values, rows, size - 1, advance(out, i * _WIDTH), left)


@inlined
def _take(values: Pointer, rows: Pointer, keep: int, found: Pointer, left: int) -> float:
    """Insert what is low enough among the values `found`, and return the highest that is kept."""
    singles, doubles, close = native(found), native(values), np.uint64(0)
    for j in range(0, _WIDTH, _SINGLE_LANES):
        is_low = load(singles, found, j, _SINGLE_LANES) < splat(singles, values[keep])
        close |= true_lanes(is_low) << np.uint64(j)
    while close:
        lane, close = lowest_one(close), without_lowest(close)
        value, row = splat(doubles, found[lane]), splat(doubles, left + lane)
        for start in range(keep + 1 - LANES, 0, -LANES):
            own, below = (
                load(doubles, values, start, LANES),
                load(doubles, values, start - 1, LANES),
            )
            moved = where(below <= value, row, load(doubles, rows, start - 1, LANES))
            store(rows, start, where(own <= value, load(doubles, rows, start, LANES), moved), LANES)
            store(values, start, minimum(own, maximum(below, value)), LANES)
    highest: float = values[keep]
    return highest


@kernel
def _measure_picks(
    norm: Norm, known: Any, queries: Any, which: Ints, picks: Any, values: Any, rows: Any, room: Any
) -> None:
    k, columns, found, ids = values.shape[1], norm.columns, advance(room, 0), advance(room, PANEL)
    gathered, panel = advance(room, 2 * PANEL), advance(room, (2 + columns) * PANEL)
    for place in range(len(which)):
        best, nearest = advance(values, which[place] * k), advance(rows, which[place] * k)
        for first in range(1, picks.shape[1], PANEL):
            count = min(PANEL, picks.shape[1] - first)
            for lane in range(count):
                ids[lane] = picks[place, first + lane]
                source = advance(known, int(ids[lane]) * columns)
                for start in range(0, columns, LANES):
                    part = load(native(room), source, start, columns - start)
                    store(gathered, lane * columns + start, part, columns - start)
            _transpose(panel, PANEL, gathered, count, columns)
            to_panel(norm, found, advance(queries, which[place] * columns), panel)
            for lane in range(count, PANEL):
                found[lane] = np.inf
            offer(best, nearest, k, found, ids)
        sort_heap(best, nearest, k)
