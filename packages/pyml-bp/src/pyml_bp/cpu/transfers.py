"""Kernels that bring the batch's rows into the arena, and results out of it."""

from functools import cache
from typing import Any

from numba import types

from pyml_array.jit import subroutine
from pyml_array.machine.pointers import Pointer, advance, pointer, prefetch
from pyml_array.machine.vector import Vector, lanes, load, native_vector, store
from pyml_bp.cpu.calling import (
    FACTOR,
    INDICES,
    INDPTR,
    ITEM_BYTES,
    PART,
    ROWS,
    SHIFT,
    START,
    STEP,
    STEPS_BEFORE,
    STOP,
    STRIDE,
    VALUES,
    compiled,
    matrix_row,
    own_rows,
    source_row,
)
from pyml_bp.cpu.products import stored_value

_FETCH_AHEAD = 2048  # elements; shuffled rows are too far apart for the processor to foresee


@cache
def gather(real: Any) -> Any:
    """Arguments: port, target, its stride, columns."""
    wide = Vector(types.float64, native_vector(real).lanes)

    def kernel(arguments: Pointer, context: Pointer) -> None:
        port, target = pointer(arguments[0], types.int64), pointer(arguments[1], real)
        if port[ITEM_BYTES] == 4:
            _gather(wide, pointer(port[VALUES], types.float32), target, arguments, context)
        else:
            _gather(wide, pointer(port[VALUES], types.float64), target, arguments, context)

    return compiled(kernel, real)


@subroutine
def _gather(
    wide: Any, source: Pointer, target: Pointer, arguments: Pointer, context: Pointer
) -> None:
    port, stride, columns = pointer(arguments[0], types.int64), arguments[2], arguments[3]
    shift, factor = pointer(port[SHIFT], types.float64), pointer(port[FACTOR], types.float64)
    ahead, size = 1 + _FETCH_AHEAD // (columns + 64), lanes(wide)
    start, last, source_stride = context[START], context[STOP] - 1, port[STRIDE]
    top, bottom = own_rows(context[ROWS], context)
    if columns == 1:
        for i in range(top, bottom):
            value = source[source_row(context, start + i) * source_stride]
            target[i] = (value - shift[0]) * factor[0]
        return
    for i in range(top, bottom):
        row = advance(source, source_row(context, start + i) * source_stride)
        coming = advance(source, source_row(context, min(start + i + ahead, last)) * source_stride)
        prefetch(coming, columns - 1)
        for j in range(0, columns, size):
            prefetch(coming, j)
            prefetch(coming, j + size // 2)
            left = columns - j
            centred = load(wide, row, j, left) - load(wide, shift, j, left)
            # The arena pads each row to whole vectors.
            store(target, i * stride + j, centred * load(wide, factor, j, left), size)


@cache
def sparse_gather(real: Any) -> Any:
    """Arguments: port, target, its stride, columns."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        port = pointer(arguments[0], types.int64)
        indptr, indices = pointer(port[INDPTR], types.int64), pointer(port[INDICES], types.int32)
        top, bottom = own_rows(context[ROWS], context)
        for i in range(top, bottom):
            target, row = matrix_row(arguments, 1, i, real), source_row(context, context[START] + i)
            for j in range(arguments[3]):
                target[j] = 0
            for k in range(indptr[row], indptr[row + 1]):
                target[indices[k]] += stored_value(port, k, indices[k])

    return compiled(kernel, real)


@cache
def fetch(real: Any) -> Any:
    """Arguments: port, target, its stride, columns."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        table = pointer(pointer(arguments[0], types.int64)[VALUES], types.float64)
        row = advance(table, (context[STEP] - context[STEPS_BEFORE] - 1) * arguments[3])
        for j in range(0 if context[PART] else arguments[3]):
            pointer(arguments[1], real)[j] = row[j]

    return compiled(kernel, real)


@cache
def emit(real: Any) -> Any:
    """Arguments: port, source, its stride, columns."""
    kind = native_vector(real)

    def kernel(arguments: Pointer, context: Pointer) -> None:
        source, stride, columns = pointer(arguments[1], real), arguments[2], arguments[3]
        result = pointer(pointer(arguments[0], types.int64)[VALUES], real)
        top, bottom = own_rows(context[ROWS], context)
        source, target = advance(source, top * stride), advance(result, context[START] * columns)
        target, rows = advance(target, top * columns), bottom - top
        if stride == columns:
            rows, columns = 1, rows * columns
        for i in range(rows):
            for j in range(0, columns, lanes(kind)):
                values = load(kind, source, i * stride + j, columns - j)
                store(target, i * columns + j, values, columns - j)

    return compiled(kernel, real)
