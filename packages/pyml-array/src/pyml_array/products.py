"""Matrix products for kernels, with no BLAS and so no second pool of threads.

Each element is summed in a fixed order. The result is therefore the same, to the last bit,
however the rows and columns are shared among threads.
"""

from typing import NamedTuple

from pyml_array.jit import subroutine
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import Pointer, advance, prefetch
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile, transpose_square
from pyml_array.machine.vector import lanes, load, native, splat, store, total

# A block of B stays in the second-level cache while all rows of A pass over it.
_BLOCK_DEPTH, _BLOCK_ROW_BYTES = 16 * VECTOR_BYTES, 256
SCRATCH_BYTES = _BLOCK_DEPTH * _BLOCK_ROW_BYTES
_PANEL_DEPTH = 128  # so much of a panel stays in the first-level cache
_STREAMED_DEPTH = 16  # so many rows of B can the processor follow at once
_WORTH_PACKING = 2**15  # elements that a block of B spans; fewer stay cached where they lie


class Matrix(NamedTuple):
    """Element (i, j) is `data[i * row + j * column]`. One of the two strides must be 1."""

    data: Pointer
    row: int
    column: int


@subroutine
def share(count: int, unit: int, part: int, parts: int) -> tuple[int, int]:
    """Return the range of one of `parts` even shares of `count`, cut at multiples of `unit`."""
    units = (count + unit - 1) // unit
    return units * part // parts * unit, min(count, units * (part + 1) // parts * unit)


@subroutine
def share_block(
    rows: int, columns: int, size: int, part: int, parts: int
) -> tuple[int, int, int, int]:
    """Return top, bottom, left and right of one share of a matrix, for vectors of `size`."""
    if parts == 1:
        return 0, rows, 0, columns
    across = max(1, min(parts, columns // (size * TILE_VECTORS))) if columns > rows else 1
    while parts % across:
        across -= 1
    top, bottom = share(rows, 1, part // across, parts // across)
    left, right = share(columns, size, part % across, across)
    return top, bottom, left, right


@subroutine
def multiply(
    c: Matrix,
    a: Matrix,
    b: Matrix,
    shape: tuple[int, int, int],
    add: bool,
    scratch: Pointer,
    part: int,
    parts: int,
) -> None:
    """Set one share of C to A·B, or add that to it. `shape` is (rows, columns, depth).

    C's rows are contiguous. B must be readable for one vector past its end, as all that
    `aligned_zeros` returns is. `scratch` has `SCRATCH_BYTES`, and belongs to this thread.
    """
    rows, columns, depth = shape
    if columns == 1 and a.column == 1 and b.row == 1:
        top, bottom = share(rows, 1, part, parts)
        for i in range(top, bottom):
            dot = _dot(advance(a.data, i * a.row), b.data, depth)
            c.data[i * c.row] = c.data[i * c.row] + dot if add else dot
        return
    if columns == 1 and c.row == 1:  # as one row, the result fills its vectors
        a, b = Matrix(b.data, b.column, b.row), Matrix(a.data, a.column, a.row)
        rows, columns = columns, rows
    size = lanes(native(scratch))
    top, bottom, first, last = share_block(rows, columns, size, part, parts)
    block_depth, block_width = _BLOCK_DEPTH, _BLOCK_ROW_BYTES // VECTOR_BYTES * size
    if bottom - top <= TILE_ROWS and b.column == 1 and depth * b.row > _WORTH_PACKING:
        block_depth, block_width = _STREAMED_DEPTH, columns
    for left in range(first, last if top < bottom else first, block_width):
        for front in range(0, max(depth, 1), block_depth):
            _multiply_block(
                _shifted(c, top, left),
                _shifted(a, top, front),
                _shifted(b, front, left),
                (bottom - top, min(block_width, last - left), min(block_depth, depth - front)),
                add or front > 0,
                scratch,
            )


@subroutine
def _dot(a: Pointer, b: Pointer, count: int) -> float:
    kind = native(a)
    size, sums = lanes(kind), splat(kind, 0.0)
    whole = count - count % size
    for k in range(0, whole, size):
        sums += load(kind, a, k, size) * load(kind, b, k, size)
    result: float = total(
        sums + load(kind, a, whole, count - whole) * load(kind, b, whole, count - whole)
    )
    return result


@subroutine
def _shifted(matrix: Matrix, i: int, j: int) -> Matrix:
    start = advance(matrix.data, i * matrix.row + j * matrix.column)
    return Matrix(start, matrix.row, matrix.column)


@subroutine
def _multiply_block(
    c: Matrix, a: Matrix, b: Matrix, shape: tuple[int, int, int], add: bool, scratch: Pointer
) -> None:
    rows, columns, depth = shape
    size = lanes(native(scratch))
    panel = size * TILE_VECTORS
    padded_depth = (depth + size - 1) // size * size
    packed = b.column != 1 or (rows > 4 * TILE_ROWS and depth * b.row > _WORTH_PACKING)
    if packed:
        pack(scratch, b, depth, columns)
    panels, panel_step, b_row = (scratch, padded_depth, panel) if packed else (b.data, 1, b.row)
    for i in range(0, rows, TILE_ROWS):
        for j in range(0, columns, panel):
            multiply_tile(
                advance(c.data, i * c.row + j),
                advance(a.data, i * a.row),
                advance(panels, j * panel_step),
                (c.row, a.row, a.column, b_row),
                (min(TILE_ROWS, rows - i), min(panel, columns - j), depth),
                add,
            )


@subroutine
def multiply_panels(c: Matrix, a: Matrix, panels: Pointer, shape: tuple[int, int, int]) -> None:
    """Set C to A·B, for a B that `pack` has copied. That pays where one B serves many products."""
    rows, columns, depth = shape
    size = lanes(native(panels))
    panel, padded_depth = size * TILE_VECTORS, (depth + size - 1) // size * size
    for j in range(0, columns, panel):
        for front in range(0, depth, _PANEL_DEPTH):
            for i in range(0, rows, TILE_ROWS):
                multiply_tile(
                    advance(c.data, i * c.row + j),
                    _shifted(a, i, front).data,
                    advance(panels, j * padded_depth + front * panel),
                    (c.row, a.row, a.column, panel),
                    (
                        min(TILE_ROWS, rows - i),
                        min(panel, columns - j),
                        min(_PANEL_DEPTH, depth - front),
                    ),
                    front > 0,
                )


@subroutine
def pack(scratch: Pointer, b: Matrix, depth: int, columns: int) -> None:
    """Copy B into contiguous panels, each one tile wide and a whole number of vectors deep."""
    kind = native(scratch)
    size = lanes(kind)
    panel, padded_depth = size * TILE_VECTORS, (depth + size - 1) // size * size
    if b.column == 1:
        for k in range(depth):
            for j in range(0, columns, size):
                prefetch(b.data, (k + 8) * b.row + j)
                place = (j - j % panel) * padded_depth + k * panel + j % panel
                store(scratch, place, load(kind, b.data, k * b.row + j, columns - j), size)
    else:
        for j in range(0, columns, size):
            for k in range(0, depth, size):
                transpose_square(
                    advance(scratch, (j - j % panel) * padded_depth + k * panel + j % panel),
                    advance(b.data, j * b.column + k),
                    (panel, b.column),
                    (columns - j, depth - k),
                )
