"""Products of whole arrays, on all threads. `pyml_array.products` does the dense arithmetic."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import Pointer, advance, pointer, prefetch, widened
from pyml_array.machine.tiles import TILE_ROWS
from pyml_array.machine.vector import lanes, load, native, splat, store
from pyml_array.memory import aligned_zeros, read_only, round_up
from pyml_array.products import SCRATCH_BYTES, Matrix, multiply
from pyml_array.slices import in_slices

Floats = NDArray[np.float64]
SMALL_PRODUCT = 2**18  # multiply-adds; BLAS gives so few to one thread, and needs no compiling
SPARSE_COST = 8  # a stored entry takes as long as so many dense ones
PER_STEP = 8  # multiply-adds in one step of work, as `in_slices` counts it
_AHEAD = 1024  # values that are fetched before their turn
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
    right = padded(right)
    if is_dense:
        left = np.asarray(left, np.float64)
        left = left if 8 in left.strides and min(left.strides) > 0 else left.copy()
        result = _result(rows, columns)
        work = depth * max(right.shape[1], 16) / PER_STEP
        in_slices(rows, work, partial(_multiply_into, result, left, right), 8 * TILE_ROWS)
        return result[:, :columns]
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
    columns = right.shape[1]
    result, right, table = _result(len(table), columns), padded(right), read_only(table)
    mean = read_only(mean)

    def fill(start: int, stop: int) -> None:
        block = np.empty((TILE_ROWS * max(2, 2**9 // table.shape[1]), table.shape[1]))
        _centred_rows(result[start:stop], table[start:stop], mean, right, block, _scratch())

    in_slices(len(table), table.shape[1] * max(right.shape[1], 16) / PER_STEP, fill, TILE_ROWS)
    return result[:, :columns]


def _result(rows: int, columns: int) -> Floats:
    # For a single column, `multiply` would swap the operands and read past the end of the left.
    return np.empty((rows, max(columns, 2)))


def _multiply_into(result: Floats, left: Floats, right: Floats, start: int, stop: int) -> None:
    """Set some rows of `result` to those of `left @ right`, for a `padded` right operand."""
    row, column = (stride // 8 for stride in left.strides)
    _dense_rows(
        result[start:stop],
        (left[start:].ctypes.data, row, column),
        left.shape[1],
        right,
        _scratch(),
    )


def _scratch() -> Floats:
    return np.empty(SCRATCH_BYTES // 8)


@kernel
def _dense_rows(
    result: Floats, left: tuple[int, int, int], depth: int, right: Floats, scratch: Floats
) -> None:
    address, row, column = left
    rows, columns = result.shape
    step = depth if column == 1 else _STREAMED_DEPTH
    for front in range(0, depth, step):
        multiply(
            Matrix(advance(result, 0), columns, 1),
            Matrix(advance(pointer(address, np.float64), front * column), row, column),
            Matrix(advance(right, front * right.shape[1]), right.shape[1], 1),
            (rows, columns, min(step, depth - front)),
            front > 0,
            advance(scratch, 0),
            widened(0),
            widened(1),
        )


@kernel
def _centred_rows(
    result: Floats, table: NDArray[Any], mean: Floats, right: Floats, block: Floats, scratch: Floats
) -> None:
    depth, kind = table.shape[1], native(block)
    for top in range(0, len(table), len(block)):
        rows = min(len(block), len(table) - top)
        for i in range(rows):
            for j in range(0, depth, lanes(kind)):
                prefetch(table, (top + i) * depth + j + _AHEAD)
                values = load(kind, table, (top + i) * depth + j, depth - j)
                store(block, i * depth + j, values - load(kind, mean, j, depth - j), depth - j)
        left = widened(block.ctypes.data), depth, widened(1)
        _dense_rows(result[top : top + rows], left, depth, right, scratch)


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
