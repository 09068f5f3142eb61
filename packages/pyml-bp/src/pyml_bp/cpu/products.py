"""Kernels for dense and sparse matrix products."""

from functools import cache
from typing import Any

from numba import types

from pyml_array.jit import subroutine
from pyml_array.machine.pointers import Pointer, advance, pointer
from pyml_array.products import Matrix, multiply, multiply_panels, pack
from pyml_bp.cpu.calling import (
    FACTOR,
    INDICES,
    INDPTR,
    ITEM_BYTES,
    PART,
    PARTS,
    ROWS,
    SCRATCH,
    START,
    VALUES,
    compiled,
    extent,
    own_rows,
    source_row,
)
from pyml_bp.cpu.rows import add_multiple, clear


@cache
def dense_product(real: Any) -> Any:
    """Arguments: address, row stride and column stride of C, A and B; rows, columns, depth."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        c = Matrix(pointer(arguments[0], real), arguments[1], arguments[2])
        a = Matrix(pointer(arguments[3], real), arguments[4], arguments[5])
        b = Matrix(pointer(arguments[6], real), arguments[7], arguments[8])
        rows, depth = extent(arguments[9], context), extent(arguments[11], context)
        scratch = pointer(context[SCRATCH], real)
        shape = rows, arguments[10], depth
        multiply(c, a, b, shape, False, scratch, context[PART], context[PARTS])

    return compiled(kernel, real)


@cache
def pack_panels(real: Any) -> Any:
    """Arguments: the panels' address; address, row and column stride of B; its rows, columns."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        if not context[PART]:
            b = Matrix(pointer(arguments[1], real), arguments[2], arguments[3])
            pack(pointer(arguments[0], real), b, arguments[4], arguments[5])

    return compiled(kernel, real)


@cache
def panel_product(real: Any) -> Any:
    """Arguments: address and stride of C, A and the panels; columns, depth. It is never shared."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        c = Matrix(pointer(arguments[0], real), arguments[1], 1)
        a = Matrix(pointer(arguments[2], real), arguments[3], 1)
        shape = context[ROWS], arguments[6], arguments[7]
        multiply_panels(c, a, pointer(arguments[4], real), shape)

    return compiled(kernel, real)


@cache
def sparse_product(real: Any) -> Any:
    """Arguments: port; address and stride of result and factor; rows, columns; whether it is
    transposed, and whether it is counting.
    """

    def kernel(arguments: Pointer, context: Pointer) -> None:
        port = pointer(arguments[0], types.int64)
        result, factor = pointer(arguments[1], real), pointer(arguments[3], real)
        result_stride, factor_stride, columns = arguments[2], arguments[4], arguments[6]
        indptr, indices = pointer(port[INDPTR], types.int64), pointer(port[INDICES], types.int32)
        # Each share owns some rows of the result, so no two threads add to the same place.
        top, bottom = own_rows(arguments[5], context)
        for i in range(top, bottom):
            clear(advance(result, i * result_stride), columns)
        transposed = arguments[7] != 0
        for i in range(0 if transposed else top, context[ROWS] if transposed else bottom):
            row = source_row(context, context[START] + i)
            for k in range(indptr[row], indptr[row + 1]):
                j = indices[k]
                written, read = (j, i) if transposed else (i, j)
                if top <= written < bottom:
                    add_multiple(
                        advance(result, written * result_stride),
                        advance(factor, read * factor_stride),
                        1.0 if arguments[8] else stored_value(port, k, j),
                        columns,
                    )

    return compiled(kernel, real)


@subroutine
def stored_value(port: Pointer, index: int, column: int) -> Any:
    """Return an entry of a sparse feed, scaled."""
    factor = pointer(port[FACTOR], types.float64)[column]
    if port[ITEM_BYTES] == 4:
        return factor * pointer(port[VALUES], types.float32)[index]
    return factor * pointer(port[VALUES], types.float64)[index]
