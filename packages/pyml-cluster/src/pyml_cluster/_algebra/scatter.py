"""The sums of products of a table's columns, in one pass and with half the multiplications."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile
from pyml_array.machine.vector import lanes, load, native, splat, store
from pyml_array.memory import aligned_zeros, round_up
from pyml_array.products import Matrix, pack
from pyml_array.threads import parallel_for
from pyml_cluster._algebra.products import SMALL_PRODUCT, Floats

_DEPTH = 128  # rows that are packed at once; float32 sums go no further
_BAND = 512  # columns that are packed at once; a multiple of every panel's width
_TASKS = 8
_WORTH_A_STRIPE = 2**23  # multiply-adds
_ROWS_A_WAVE = 2**15  # of each stripe, before Python may see a Ctrl-C
_SAMPLED_ROWS = 256


def scatter(table: NDArray[Any]) -> tuple[Floats, Floats]:
    """Return the mean of a C-ordered table's rows, and their scatter matrix about it.

    Values that are not finite, or too large, leave their mark on the diagonal.
    """
    sample = table[:: -(-len(table) // _SAMPLED_ROWS)]
    with np.errstate(all="ignore"):
        # Any point amid the rows will do to keep the sums from cancelling.
        origin = (sample[0] + (sample - sample[0]).mean(axis=0, dtype=float)).astype(table.dtype)
        sums, products = _sums(table, origin)
        products -= np.outer(sums / len(table) ** 0.5, sums / len(table) ** 0.5)
        return origin + sums / len(table), products


def gram(table: NDArray[Any]) -> Floats:
    """Return `table.T @ table`."""
    table = table if table.flags.f_contiguous else np.ascontiguousarray(table)
    return _sums(table, np.zeros(table.shape[1], table.dtype))[1]


def _sums(table: NDArray[Any], origin: NDArray[Any]) -> tuple[Floats, Floats]:
    rows, columns = table.shape
    if table.size * columns <= SMALL_PRODUCT:
        moved = np.subtract(table, origin, dtype=np.float64)
        return moved.sum(axis=0), moved.T @ moved
    bands = range(0, columns, _BAND)
    pairs = [(top, left) for top in bands for left in bands if left <= top]
    worth = min(table.size * max(columns, 64) // _WORTH_A_STRIPE, rows // (2 * columns))
    stripes = 2 ** (max(1, min(-(-_TASKS // len(pairs)), worth)).bit_length() - 1)
    sums, products = np.zeros((stripes, columns)), np.zeros((stripes, columns, columns))
    flat, strides = table.ravel("K").view(), (columns, 1) if table.flags.c_contiguous else (1, rows)
    flat.flags.writeable = False  # one compiled version serves all
    room = (_DEPTH + TILE_ROWS) * round_up(min(columns, _BAND), 64)
    waves = -(-rows // (stripes * _ROWS_A_WAVE))
    cuts = np.linspace(0, rows, waves * stripes + 1).astype(int).tolist()
    for wave in range(0, waves * stripes, stripes):

        def add(task: int, wave: int = wave) -> None:
            pair, stripe = divmod(task, stripes)
            span = cuts[wave + stripe], cuts[wave + stripe + 1]
            scratch = aligned_zeros((1 + (len(set(pairs[pair])) > 1), room), table.dtype)
            totals = sums[stripe], products[stripe]
            _add_products(flat, strides, origin, span, pairs[pair], totals, scratch)

        parallel_for(stripes * len(pairs), add)
    _join_triangles(products)
    return sums.sum(axis=0), products[0]


@kernel
def _add_products(
    flat: NDArray[Any],
    strides: tuple[int, int],
    origin: NDArray[Any],
    span: tuple[int, int],
    corner: tuple[int, int],
    totals: tuple[Floats, Floats],
    scratch: NDArray[Any],
) -> None:
    """Add what a span of rows gives to one square of the lower triangle."""
    (top, left), (sums, products) = corner, totals
    columns, panel = len(origin), lanes(native(flat)) * TILE_VECTORS
    height, width = min(_BAND, columns - top), min(_BAND, columns - left)
    first, second = advance(scratch, 0), advance(scratch, scratch.size - scratch.shape[1])
    tile = advance(scratch, scratch.shape[1] - TILE_ROWS * panel)
    for front in range(span[0], span[1], _DEPTH):
        depth = min(_DEPTH, span[1] - front)
        stride = (depth + lanes(native(flat)) - 1) // lanes(native(flat)) * lanes(native(flat))
        for side in range(len(scratch)):
            panels, start, count = (second, left, width) if side else (first, top, height)
            source = advance(flat, front * strides[0] + start * strides[1])
            pack(panels, Matrix(source, strides[0], strides[1]), depth, count)
            summed = count if top == left else 0
            _centre(
                panels, advance(origin, start), advance(sums, start), (depth, stride, count, summed)
            )
        for i in range(0, height, panel):
            tall = min(panel, height - i)
            tiles = (tall + TILE_ROWS - 1) // TILE_ROWS
            for j in range(0, i + 1 if top == left else width, panel):
                for part in range(tiles):
                    low, high = tall * part // tiles, tall * (part + 1) // tiles
                    wide = high if top == left and i == j else min(panel, width - j)
                    a, b = advance(first, i * stride + low), advance(second, j * stride)
                    multiply_tile(
                        tile, a, b, (panel, 1, panel, panel), (high - low, wide, depth), False
                    )
                    target = advance(products, (top + i + low) * columns + left + j)
                    _add_tile(target, columns, tile, panel, (high - low, wide))


@subroutine
def _centre(
    panels: Pointer, origin: Pointer, sums: Pointer, sizes: tuple[int, int, int, int]
) -> None:
    depth, stride, count, summed = sizes
    kind = native(panels)
    size, panel = lanes(kind), lanes(kind) * TILE_VECTORS
    for j in range(0, count, size):
        column = advance(panels, (j - j % panel) * stride + j % panel)
        middle, added = load(kind, origin, j, count - j), splat(kind, 0.0)
        for k in range(depth):
            moved = load(kind, column, k * panel, size) - middle
            store(column, k * panel, moved, size)
            added += moved
        if summed:
            kept = load(kind, column, 0, size)  # its place is borrowed to widen the sums
            store(column, 0, added, size)
            for lane in range(min(size, count - j)):
                sums[j + lane] += column[lane]
            store(column, 0, kept, size)


@subroutine
def _add_tile(target: Pointer, row: int, tile: Pointer, panel: int, shape: tuple[int, int]) -> None:
    kind = native(target)
    for i in range(shape[0]):
        for j in range(0, shape[1], lanes(kind)):
            count = shape[1] - j
            both = load(kind, target, i * row + j, count) + load(kind, tile, i * panel + j, count)
            store(target, i * row + j, both, count)


@kernel
def _join_triangles(products: Floats) -> None:
    """Sum the stripes' lower triangles into the first, and mirror it."""
    stripes, size, _ = products.shape
    for stripe in range(1, stripes):
        for i in range(size):
            for j in range(i + 1):
                products[0, i, j] += products[stripe, i, j]
    for left in range(0, size, 16):
        for i in range(left, size):
            for j in range(left, min(left + 16, i)):
                products[0, j, i] = products[0, i, j]
