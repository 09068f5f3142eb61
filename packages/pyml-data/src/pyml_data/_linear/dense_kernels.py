"""Sums over some rows of a dense table, each in one pass.

A block of rows is first copied to a cached panel as float64, less `shift`, with a column of ones
behind it. So no centred copy of the table is made, and values near 1e9 keep their digits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import advance, prefetch
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile
from pyml_array.machine.vector import load, native, splat, store, total
from pyml_data._linear.link import BLOCK, LANES, residuals_in_place

Floats = NDArray[np.float64]
Table = tuple[NDArray[Any], bool]  # a C-ordered array, and whether it is the table's transpose
_TILE_COLUMNS = TILE_VECTORS * LANES
_PREFETCH_CELLS = 1024
_PANEL_CELLS = 2**15
_FEWEST_PANEL_ROWS = 8  # fewer would waste a transposed table's cache lines


@subroutine
def _padded(width: int) -> int:
    """Return a row length of whole vectors, and an odd number of them, which spreads the cache."""
    return ((width + LANES - 1) // LANES | 1) * LANES


@kernel
def add_column_sums(
    X: Table, shift: Floats, weights: Floats, start: int, stop: int, out: Floats
) -> None:
    """Add each column's weighted sum to `out[0]`, and that of its squares to `out[1]`."""
    sums, squares, row = out[0], out[1], _padded(len(shift) + 1)
    block = min(BLOCK, max(_FEWEST_PANEL_ROWS, _PANEL_CELLS // row))
    panel, ones = _aligned(min(block, stop - start) * row), np.ones(block)
    for top in range(start, stop, block):
        depth = min(block, stop - top)
        _fill(panel, row, X, shift, ones, top, depth)
        for i in range(depth):
            values, weight = panel[i * row :], weights[top + i] if len(weights) else 1.0
            for j in range(len(shift)):
                sums[j] += weight * values[j]
                squares[j] += weight * values[j] * values[j]


@kernel
def add_products(
    X: Table,
    shift: Floats,
    Y: Floats,
    y_shift: Floats,
    weights: Floats,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    """Add the upper triangle of [X 1]' W [X 1 Y] to `out`, and Y's squares to its last row."""
    columns, outputs = len(shift), Y.shape[1]
    width = columns + 1 + outputs
    row = _padded(width)
    panel, roots = _aligned(min(BLOCK, stop - start) * row), np.ones(BLOCK)
    for top in range(start, stop, BLOCK):
        depth = min(BLOCK, stop - top)
        for i in range(depth if len(weights) else 0):
            roots[i] = np.sqrt(weights[top + i])
        _fill(panel, row, X, shift, roots, top, depth)
        for k in range(outputs):
            squares = 0.0
            for i in range(depth):
                value = roots[i] * (Y[top + i, k] - y_shift[k])
                panel[i * row + columns + 1 + k] = value
                squares += value * value
            out[columns + 1, columns + 1 + k] += squares
        strides = (out.shape[1], 1, row, row)
        shape = (columns + 1, width, depth)
        _add_product(advance(out, 0), advance(panel, 0), advance(panel, 0), strides, shape, True)


@kernel
def mirror(sums: Floats) -> None:
    """Complete the triangle that `add_products` leaves."""
    for i in range(len(sums) - 1):
        for j in range(i):
            sums[i, j] = sums[j, i]


@kernel
def add_gradient(
    X: Table,
    shift: Floats,
    coef: Floats,
    labels: NDArray[np.intp],
    weights: Floats,
    chances: Floats,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    """Add the logistic loss's gradient to `out`, and the loss to the first cell of its last row.

    `coef` and `out` have a column for each score, and a row for each of X's and for the intercept.
    """
    width, outputs = coef.shape
    row, kind = _padded(width), native(out)
    panel, scores, ones = (
        _aligned(min(BLOCK, stop - start) * row),
        _aligned(outputs * BLOCK),
        np.ones(BLOCK),
    )
    across = _padded(outputs) if outputs > 1 else 1
    factor, products = _aligned(row * across), _aligned(BLOCK * across)
    gradient = _aligned(outputs * row)
    for j in range(width):
        for k in range(outputs):
            factor[j * across + k] = coef[j, k]
    for top in range(start, stop, BLOCK):
        depth = min(BLOCK, stop - top)
        _fill(panel, row, X, shift, ones, top, depth)
        if outputs == 1:
            for i in range(depth):
                sums = splat(kind, 0.0)
                for j in range(0, width, LANES):
                    sums += load(kind, panel, i * row + j, LANES) * load(kind, factor, j, LANES)
                scores[i] = total(sums)
        else:
            products[:] = 0
            strides, shape = (across, row, 1, across), (depth, outputs, width)
            _add_product(
                advance(products, 0), advance(panel, 0), advance(factor, 0), strides, shape, False
            )
            for k in range(outputs):
                for i in range(depth):
                    scores[k * BLOCK + i] = products[i * across + k]
        out[width, 0] += residuals_in_place(scores, labels, weights, chances, top, depth)
        strides, shape = (row, BLOCK, 1, row), (outputs, width, depth)
        _add_product(
            advance(gradient, 0), advance(scores, 0), advance(panel, 0), strides, shape, False
        )
    for j in range(width):
        for k in range(outputs):
            out[j, k] += gradient[k * row + j]


@subroutine
def _aligned(size: int) -> Floats:
    raw = np.zeros(size + LANES)
    start = (VECTOR_BYTES - np.int64(raw.ctypes.data) % VECTOR_BYTES) % VECTOR_BYTES // 8
    return raw[start : start + size]


@subroutine
def _fill(
    panel: Floats, row: int, X: Table, shift: Floats, factors: Floats, top: int, depth: int
) -> None:
    (cells, is_transposed), kind, columns = X, native(panel), len(shift)
    for j in range(columns if is_transposed else 0):
        column, target = cells[j, top : top + depth], panel[j:]
        for i in range(0, depth, LANES):
            prefetch(cells, j * cells.shape[1] + top + BLOCK + i)
        for i in range(depth):
            target[np.uint64(i * row)] = (column[i] - shift[j]) * factors[i]
    for i in range(depth):
        source, factor = (top + i) * columns, splat(kind, factors[i])
        for j in range(0, 0 if is_transposed else columns, LANES):
            prefetch(cells, source + j + _PREFETCH_CELLS)
            centred = load(kind, cells, source + j, columns - j) - load(kind, shift, j, columns - j)
            store(panel, i * row + j, centred * factor, LANES)
        panel[i * row + columns] = factors[i]


@subroutine
def _add_product(c: Any, a: Any, b: Any, strides: Any, shape: Any, is_upper: bool) -> None:
    """Add A·B to C, given as for `multiply_tile`; if it `is_upper`, surely only that triangle."""
    rows, columns, depth = shape
    for left in range(0, columns, _TILE_COLUMNS):
        right = min(left + _TILE_COLUMNS, columns)
        for i in range(0, min(rows, right) if is_upper else rows, TILE_ROWS):
            j = max(left, i // LANES * LANES) if is_upper else left
            multiply_tile(
                advance(c, i * strides[0] + j),
                advance(a, i * strides[1]),
                advance(b, j),
                strides,
                (min(TILE_ROWS, rows - i), right - j, depth),
                True,
            )
