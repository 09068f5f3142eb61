"""The sum, least or greatest of the distances from each row to each cluster's rows.

No matrix of pairs is held. Blocks of rows meet as in a tournament, so that each pair is measured
once, no two threads write to one place, and every sum has a fixed order.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import maximum, minimum, where
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance, unpacked
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile
from pyml_array.machine.vector import first, largest, load, native, splat, store, total
from pyml_array.memory import round_up
from pyml_array.progress import progress
from pyml_array.slices import in_slices
from pyml_cluster._distances.lanes import true_lanes
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._distances.tiles import LANES, PANEL, Floats, Norm, as_panels, finish, to_panel
from pyml_cluster._validity.partition import Partition

SUM, LEAST, GREATEST = range(3)
UFUNCS = np.add, np.minimum, np.maximum
_TABLE_CELLS = 2**24
_PLAIN_CELLS = 2**16  # pairs in one call of a metric that is not compiled
_BLOCK_WORK = 2**27
_CHUNK = 256  # distances from one row that are held at a time
_CACHED_CELLS = 2**15
_WORTH_PRODUCTS = 24  # columns
_CANCELLED = 1e-4  # a squared distance below this share of the squared lengths is measured again


class _Points(NamedTuple):
    """Rows in order of cluster. For products they are centred, and `squares` has their lengths."""

    rows: Floats
    panels: Floats
    squares: Floats
    codes: NDArray[np.int32]
    bounds: NDArray[np.int64]
    by_products: bool


def to_clusters(partition: Partition, reduction: int) -> Iterator[tuple[slice, Floats]]:
    """Yield stretches of `partition.order`, each with its table of shape (clusters, rows)."""
    with progress(len(partition.rows) ** 2, "distances", "pair") as advanced:
        tables = _compiled if partition.metric.is_compiled else _plain
        yield from tables(partition, reduction, advanced)


def _plain(partition: Partition, reduction: int, advanced: Any) -> Iterator[tuple[slice, Floats]]:
    metric, order = partition.metric, partition.order
    rows = partition.rows if metric.is_precomputed else metric.prepared(partition.rows)[order]
    step = max(1, _PLAIN_CELLS // len(rows))
    for start in range(0, len(rows), step):
        some = slice(start, min(start + step, len(rows)))
        if metric.is_precomputed:
            block = rows[order[some]][:, order]
        else:
            block = distance_block(metric, rows[some], rows)
        np.fill_diagonal(block[:, some], 0)
        advanced(block.size)
        yield some, UFUNCS[reduction].reduceat(block, partition.bounds[:-1], axis=1).T


def _compiled(
    partition: Partition, reduction: int, advanced: Any
) -> Iterator[tuple[slice, Floats]]:
    rows = partition.metric.prepared(partition.rows)[partition.order]
    (count, columns), clusters = rows.shape, len(partition.sizes)
    norm = partition.metric.norm(columns)
    by_products = norm.power == 2 and norm.is_plain and columns >= _WORTH_PRODUCTS
    squares = np.zeros(round_up(count, PANEL))
    if by_products:
        rows -= np.median(rows[:: 1 + count // 15], axis=0)
        squares[:count] = np.einsum("ij,ij->i", rows, rows)
    codes = partition.codes[partition.order]
    points = _Points(rows, as_panels(rows), squares, codes, partition.bounds, by_products)
    longest = min(2048, (_BLOCK_WORK / columns) ** 0.5, _TABLE_CELLS / clusters)
    size = round_up(1 + int(min(longest, max(count / 12, _CHUNK))), 32)
    stretch = max(1, _TABLE_CELLS // (clusters * size)) * size
    for start in range(0, count, stretch):
        stop = min(count, start + stretch)
        table = np.full((clusters, stop - start), np.inf if reduction == LEAST else 0.0)
        for meetings in _rounds(start, stop, count, size):

            def meet(low: int, high: int, job: Any = (table, start, meetings)) -> None:
                for meeting in job[2][low:high]:
                    _meet(job[0], job[1], points, norm, reduction, *meeting)

            pairs = sum((a[1] - a[0]) * (b[1] - b[0]) * (1 + both) for a, b, both in meetings)
            in_slices(len(meetings), pairs * (columns + 8) / 2 / len(meetings), meet)
            advanced(pairs)
        yield slice(start, stop), table


def _rounds(start: int, stop: int, count: int, size: int) -> Iterator[list[Any]]:
    """Yield meetings of two blocks that can go on at once, and whether each serves both."""
    blocks = [(top, min(count, top + size)) for top in range(0, count, size)]
    own = blocks[start // size : -(-stop // size)]
    for turn in range(len(own)):
        pairs = ((i, (turn - i) % len(own)) for i in range(len(own)))
        yield [(own[i], own[j], i != j) for i, j in pairs if i <= j]
    for other in blocks:
        if not start <= other[0] < stop:
            yield [(block, other, False) for block in own]


@kernel
def _meet(
    table: Floats,
    start: int,
    shared: _Points,
    norm: Norm,
    reduction: int,
    own: tuple[int, int],
    others: tuple[int, int],
    both: bool,
) -> None:
    """Enter the distances between two blocks for the rows of the first, or of both."""
    points, stride = unpacked(shared), table.shape[1]
    width = min(_CHUNK, max(1, _CACHED_CELLS // (PANEL * norm.columns)) * PANEL)
    room = np.empty(TILE_ROWS * _CHUNK + LANES)
    tile = advance(room, -np.int64(room.ctypes.data) // 8 % LANES)
    for left in range(others[0], others[1], width):
        right = min(others[1], left + width)
        for top in range(own[0], own[1], TILE_ROWS):
            height = min(TILE_ROWS, own[1] - top)
            _measure(tile, points, norm, top, height, left, right)
            for i in range(top, top + height):
                found = advance(tile, (i - top) * _CHUNK)
                finish(norm, found, right - left)
                for code in range(points.codes[left], points.codes[right - 1] + 1):
                    a, b = max(left, points.bounds[code]), min(right, points.bounds[code + 1])
                    cell = advance(table, code * stride + i - start)
                    cell[0] = _reduced(cell[0], advance(found, a - left), b - a, reduction)
                if both:
                    cells = advance(table, points.codes[i] * stride + left - start)
                    for j in range(0, right - left, LANES):
                        rest = right - left - j
                        held = load(native(cells), cells, j, rest)
                        value = load(native(cells), found, j, LANES)
                        store(cells, j, _combined(held, value, reduction), rest)
    room[0] = 0  # keeps it alive while pointers lead into it


@inlined
def _measure(
    tile: Pointer, points: Any, norm: Norm, top: int, height: int, left: int, right: int
) -> None:
    kind, columns = native(tile), norm.columns
    for front in range(left, right, PANEL):
        panel = advance(points.panels, front * columns)
        if points.by_products:
            _multiply(advance(tile, front - left), points.rows, top, height, panel, columns)
        for i in range(top, top + height):
            out, is_due = advance(tile, (i - top) * _CHUNK + front - left), not points.by_products
            if points.by_products:
                for j in range(0, PANEL, LANES):
                    lengths = load(kind, points.squares, front + j, LANES) + points.squares[i]
                    square = lengths - load(kind, out, j, LANES) * 2.0
                    store(out, j, square, LANES)
                    is_due |= true_lanes(square < lengths * _CANCELLED) != 0
            if is_due:
                to_panel(norm, out, advance(points.rows, i * columns), panel)


@subroutine
def _multiply(
    out: Pointer, rows: Pointer, top: int, height: int, panel: Pointer, columns: int
) -> None:
    for j in range(0, PANEL, TILE_VECTORS * LANES):
        multiply_tile(
            advance(out, j),
            advance(rows, top * columns),
            advance(panel, j),
            (_CHUNK, columns, 1, PANEL),
            (height, TILE_VECTORS * LANES, columns),
            False,
        )


@inlined
def _combined(a: Any, b: Any, reduction: int) -> Any:
    return a + b if reduction == SUM else minimum(a, b) if reduction == LEAST else maximum(a, b)


@inlined
def _reduced(held: float, values: Pointer, count: int, reduction: int) -> float:
    kind, neutral = native(values), np.inf if reduction == LEAST else 0.0
    whole = count - count % LANES
    last = load(kind, values, whole, count - whole)
    lanes = where(first(kind, count - whole), last, splat(kind, neutral))
    for j in range(0, whole, LANES):
        lanes = _combined(lanes, load(kind, values, j, LANES), reduction)
    if reduction == SUM:
        return float(held + total(lanes))
    return float(min(held, -largest(-lanes)) if reduction == LEAST else max(held, largest(lanes)))
