"""Comparing queries with every row: directly, or after a screen of float32 products.

The screen gives each pair a lower bound that allows for all its rounding. The rows with the
lowest bounds are then measured exactly. A query is settled if no other row's bound is as low as
its k-th distance, so the screen never changes an answer.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import minimum
from pyml_array.jit import inlined, kernel
from pyml_array.machine.bits import lowest_one
from pyml_array.machine.pointers import Pointer, advance
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile
from pyml_array.machine.vector import load, native, splat
from pyml_array.memory import aligned_zeros, round_up
from pyml_cluster._distances.lanes import true_lanes, without_lowest
from pyml_cluster._distances.slices import in_slices
from pyml_cluster._distances.tiles import FARTHEST, LANES, PANEL, Floats, Norm, to_panel
from pyml_cluster._neighbors.best import offer, replace_farthest, sort_heap, within
from pyml_cluster._neighbors.tree import Ints

Singles = NDArray[np.float32]
_SINGLE_LANES = 2 * LANES
_WIDTH = TILE_VECTORS * _SINGLE_LANES
_CACHED_CELLS = 2**11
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
    _scan(norm, panels, queries, which, values, rows, aligned_zeros(PANEL, np.float64))


@kernel
def _scan(
    norm: Norm, panels: Any, queries: Any, which: Ints, values: Floats, rows: Floats, room: Floats
) -> None:
    k, found, step = values.shape[1], advance(room, 0), max(1, _CACHED_CELLS // panels[0].size)
    for first in range(0, len(panels), step):
        for query in which:
            row = advance(queries, query * norm.columns)
            best, ids = advance(values, query * k), advance(rows, query * k)
            for start in range(first * PANEL, min(first + step, len(panels)) * PANEL, PANEL):
                to_panel(norm, found, row, advance(panels, start * norm.columns))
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
    panels = aligned_zeros((round_up(count, _WIDTH) // _WIDTH, columns + 1, _WIDTH), np.float32)
    panels[-1, -1] = np.inf
    screen = Screen(panels, centre, scale, (columns + 8) * 2.0**-23)
    in_slices(count, 32 * columns, lambda a, b: _pack(screen, rows, a, b), _WIDTH)
    return screen


@kernel
def _pack(screen: Screen, rows: Floats, start: int, stop: int) -> None:
    columns = rows.shape[1]
    for row in range(start, stop):
        cells = advance(screen.panels, row // _WIDTH * _WIDTH * (columns + 1) + row % _WIDTH)
        square = _convert(screen, advance(rows, row * columns), cells, _WIDTH, screen.scale)
        cells[columns * _WIDTH] = (0.5 - screen.error) * square
        if not square < _OVERFLOW:  # a bound that is always too low keeps the row a candidate
            for column in range(columns):
                cells[column * _WIDTH] = 0
            cells[columns * _WIDTH] = -np.inf


@inlined
def _convert(screen: Screen, row: Pointer, out: Pointer, step: int, scale: float) -> float:
    square = 0.0
    for column in range(len(screen.centre)):
        value = (row[column] - screen.centre[column]) * scale
        out[column * step] = value
        square += value * value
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
    bounds = np.full((len(which), candidates), np.inf)
    picks, offsets = np.full_like(bounds, np.inf), np.empty(len(which))
    singles = np.ones((round_up(len(which), TILE_ROWS), norm.columns + 1), np.float32)
    limits = np.full(len(singles), -np.inf, np.float32)
    _convert_queries(screen, queries, which, singles, offsets, limits)
    tile = aligned_zeros((TILE_ROWS, _WIDTH), np.float32)
    _sift(screen.panels, singles, limits, bounds, picks, tile)
    values, rows = out
    values[which], rows[which] = FARTHEST, np.inf
    room = aligned_zeros((norm.columns + 2, PANEL), np.float64)
    _measure_picks(norm, known, queries, which, picks, values, rows, room)
    with np.errstate(over="ignore"):
        farthest = values[which, -1] * (screen.scale**2 / 2)
    is_settled = (farthest < bounds[:, 0] + offsets) & (bounds[:, 0] < np.inf)
    return which[~is_settled]


@kernel
def _convert_queries(
    screen: Screen, queries: Floats, which: Ints, singles: Singles, offsets: Floats, limits: Singles
) -> None:
    for place in range(len(which)):
        row = advance(queries, which[place] * queries.shape[1])
        square = _convert(screen, row, advance(singles, place * singles.shape[1]), 1, -screen.scale)
        offsets[place] = (0.5 - screen.error) * square - _UNDERFLOW
        limits[place] = np.inf if square < _OVERFLOW else -np.inf


@kernel
def _sift(
    panels: Singles, queries: Singles, limits: Singles, bounds: Floats, picks: Floats, tile: Singles
) -> None:
    """Keep a heap of the lowest bounds for each query, with its top in `limits`."""
    depth, keep, kind, out = queries.shape[1], bounds.shape[1], native(tile), advance(tile, 0)
    strides, shape = (_WIDTH, depth, 1, _WIDTH), (TILE_ROWS, _WIDTH, depth)
    for block in range(0, len(queries), _QUERY_BLOCK):
        for left in range(0, len(panels) * _WIDTH, _WIDTH):
            panel = advance(panels, left * depth)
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
                    heap = advance(bounds, (top + i) * keep), advance(picks, (top + i) * keep)
                    limits[top + i] = _take(heap, keep, advance(out, i * _WIDTH), left)


@inlined
def _take(heap: tuple[Pointer, Pointer], keep: int, found: Pointer, left: int) -> float:
    (values, rows), kind, close = heap, native(found), np.uint64(0)
    for j in range(0, _WIDTH, _SINGLE_LANES):
        is_low = load(kind, found, j, _SINGLE_LANES) < splat(kind, values[0])
        close |= true_lanes(is_low) << np.uint64(j)
    while close:
        lane, close = lowest_one(close), without_lowest(close)
        if found[lane] < values[0]:
            replace_farthest(values, rows, keep, np.float64(found[lane]), float(left + lane))
    top: float = values[0]
    return top


@kernel
def _measure_picks(
    norm: Norm, known: Any, queries: Any, which: Ints, picks: Any, values: Any, rows: Any, room: Any
) -> None:
    k, found, ids, panel = values.shape[1], advance(room, 0), room[1], advance(room, 2 * PANEL)
    for place in range(len(which)):
        row = advance(queries, which[place] * norm.columns)
        best, nearest = advance(values, which[place] * k), advance(rows, which[place] * k)
        for first in range(0, picks.shape[1], PANEL):
            for lane in range(PANEL):
                ids[lane] = picks[place, first + lane] if first + lane < picks.shape[1] else np.inf
                if ids[lane] == np.inf:
                    panel[lane] = np.inf
                    continue
                source = advance(known, int(ids[lane]) * norm.columns)
                for column in range(norm.columns):
                    panel[column * PANEL + lane] = source[column]
            to_panel(norm, found, row, panel)
            offer(best, nearest, k, found, advance(ids, 0))
        sort_heap(best, nearest, k)
