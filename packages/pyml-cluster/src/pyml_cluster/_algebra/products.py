"""Products of whole arrays, on all threads. Each element is summed in the same order on any."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import Pointer, advance, pointer, prefetch, widened
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile
from pyml_array.machine.vector import lanes, load, native, splat, store
from pyml_array.memory import aligned_zeros, read_only, round_up
from pyml_array.slices import in_slices

Floats = NDArray[np.float64]
SMALL_PRODUCT = 2**18  # multiply-adds; BLAS gives so few to one thread, and needs no compiling
SPARSE_COST = 8  # a stored entry takes as long as so many dense ones
PER_STEP = 8  # multiply-adds in one step of work, as `in_slices` counts it
_AHEAD = 1024  # values that are fetched before their turn
_BLOCK_WIDTH, _BLOCK_DEPTH = 32, 1024  # so much of the right operand stays in the cache
_STREAMED_DEPTH = 32  # so many rows of a transposed operand are followed at once


def padded(matrix: NDArray[Any], dtype: Any = np.float64) -> NDArray[Any]:
    """Return a copy whose rows are filled up with zeros to whole vectors."""
    rows, columns = matrix.shape
    copy = aligned_zeros((rows, round_up(columns, VECTOR_BYTES // np.dtype(dtype).itemsize)), dtype)
    copy[:, :columns] = matrix
    return copy


def product(left: Any, right: NDArray[Any]) -> Floats:
    """Return `left @ right`. `left` may be a CSR matrix; `right` is copied, so keep it narrow."""
    (rows, depth), columns = left.shape, right.shape[1]
    is_dense = isinstance(left, np.ndarray)
    if is_dense and rows * depth * max(columns, 32 * (min(rows, columns) == 1)) <= SMALL_PRODUCT:
        return np.asarray(np.matmul(left, right, dtype=np.float64))
    if is_dense:
        left = np.asarray(left, np.float64)
        left = left if 8 in left.strides and min(left.strides) > 0 else left.copy()
        result, work = np.empty((rows, columns)), depth * max(columns, 16) / PER_STEP
        fill = partial(_multiply_into, result, left, _in_blocks(right))
        in_slices(rows, work, fill, 8 * TILE_ROWS)
        return result
    right = padded(right)
    result, stored = np.empty((rows, right.shape[1])), stored_arrays(left)
    work = SPARSE_COST * max(left.nnz / rows, 1) * right.shape[1] / PER_STEP
    in_slices(rows, work, lambda a, b: sparse_rows(stored, right, result[a:b], a))
    return result[:, :columns]


def stored_arrays(matrix: Any) -> tuple[NDArray[Any], ...]:
    """Return a CSR matrix's arrays. Indices get 32 bits if they fit, to spare compiling twice."""
    kind = np.int32 if max(matrix.nnz, matrix.shape[1]) < 2**31 else np.int64
    return np.asarray(matrix.indptr, kind), np.asarray(matrix.indices, kind), matrix.data


def centred_product(table: NDArray[Any], mean: Floats, right: Floats) -> Floats:
    """Return `(table - mean) @ right`, with no copy of the table. Subtracting comes first."""
    if table.size * right.shape[1] <= SMALL_PRODUCT:
        return product(table - mean, right)
    result, blocks = np.empty((len(table), right.shape[1])), _in_blocks(right)
    table, mean = read_only(table), read_only(mean)

    def fill(start: int, stop: int) -> None:
        room = np.empty((TILE_ROWS * max(2, 2**9 // table.shape[1]), table.shape[1]))
        _centred_rows(result[start:stop], table[start:stop], mean, blocks, room)

    in_slices(len(table), table.shape[1] * max(right.shape[1], 16) / PER_STEP, fill, TILE_ROWS)
    return result


def _in_blocks(matrix: NDArray[Any]) -> Floats:
    """Return a copy in blocks of columns, each contiguous and a whole number of vectors wide."""
    depth, columns = matrix.shape
    width = min(_BLOCK_WIDTH, round_up(columns, VECTOR_BYTES // 8))
    whole, rest = divmod(columns, width)
    blocks = aligned_zeros((whole + (rest > 0), depth, width), np.float64)
    blocks[:whole] = matrix[:, : columns - rest].reshape(depth, whole, width).swapaxes(0, 1)
    blocks[-1, :, :rest] = matrix[:, columns - rest :]
    return blocks


def _multiply_into(result: Floats, left: Floats, blocks: Floats, start: int, stop: int) -> None:
    """Set some rows of `result` to those of `left` times a matrix that is `_in_blocks`."""
    row, column = (stride // 8 for stride in left.strides)
    _dense_rows(result[start:stop], (left[start:].ctypes.data, row, column), blocks)


@kernel
def _dense_rows(result: Floats, left: tuple[int, int, int], blocks: Floats) -> None:
    # `pyml_array.products.multiply` would take four times as long to compile.
    (address, row, column), (rows, columns), (_, depth, width) = left, result.shape, blocks.shape
    step = _BLOCK_DEPTH if column == 1 else _STREAMED_DEPTH
    panel = TILE_VECTORS * lanes(native(blocks))
    for first in range(0, columns, width):
        for front in range(0, depth, step):
            for i in range(0, rows, TILE_ROWS):
                for j in range(first, min(first + width, columns), panel):
                    multiply_tile(
                        advance(result, i * columns + j),
                        advance(pointer(address, np.float64), i * row + front * column),
                        advance(blocks, first * depth + front * width + j - first),
                        (columns, row, column, width),
                        (
                            min(TILE_ROWS, rows - i),
                            min(panel, columns - j),
                            min(step, depth - front),
                        ),
                        front > 0,
                    )


@kernel
def _centred_rows(
    result: Floats, table: NDArray[Any], mean: Floats, blocks: Floats, room: Floats
) -> None:
    depth, kind = table.shape[1], native(room)
    for top in range(0, len(table), len(room)):
        rows = min(len(room), len(table) - top)
        for i in range(rows):
            for j in range(0, depth, lanes(kind)):
                prefetch(table, (top + i) * depth + j + _AHEAD)
                values = load(kind, table, (top + i) * depth + j, depth - j)
                store(room, i * depth + j, values - load(kind, mean, j, depth - j), depth - j)
        left = widened(room.ctypes.data), depth, widened(1)
        _dense_rows(result[top : top + rows], left, blocks)


@inlined
def weighted_rows(
    indices: Pointer, weights: Pointer, first: int, last: int, rows: Pointer, width: int
) -> Any:
    """Return one vector of the sum of `weights[k] * rows[indices[k]]` over a range of k."""
    kind = native(rows)
    size, even, odd = lanes(kind), splat(kind, 0.0), splat(kind, 0.0)
    while first + 1 < last:
        even += weights[first] * load(kind, rows, widened(indices[first]) * width, size)
        odd += weights[first + 1] * load(kind, rows, widened(indices[first + 1]) * width, size)
        first += 2
    if first < last:
        even += weights[first] * load(kind, rows, widened(indices[first]) * width, size)
    return even + odd


@kernel
def sparse_rows(
    stored: tuple[NDArray[Any], ...], right: NDArray[Any], result: NDArray[Any], start: int
) -> None:
    """Fill `result` with the rows from `start` on of a CSR matrix times a `padded` one."""
    indptr, indices, data = stored[0], advance(stored[1], 0), advance(stored[2], 0)
    size, width = lanes(native(right)), right.shape[1]
    for i in range(len(result)):
        first, last = widened(indptr[start + i]), widened(indptr[start + i + 1])
        for j in range(0, width, size):
            sums = weighted_rows(indices, data, first, last, advance(right, j), width)
            store(result, i * width + j, sums, size)
