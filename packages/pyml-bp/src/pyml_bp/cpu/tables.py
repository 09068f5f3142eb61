"""Kernels that read numbered rows of a table, and add to them."""

from functools import cache
from typing import Any

from pyml_array.machine.pointers import Pointer, advance, prefetch
from pyml_bp.cpu.calling import PART, ROWS, compiled, matrix_row, own_rows
from pyml_bp.cpu.rows import add_multiple, clear, copy

_FETCH_AHEAD = 8  # rows of the batch


@cache
def lookup(real: Any) -> Any:
    """Arguments: the table's rows and columns, numbers per row; address and stride of the table,
    the numbers and the result.
    """

    def kernel(arguments: Pointer, context: Pointer) -> None:
        length, width, count = arguments[0], arguments[1], arguments[2]
        top, bottom = own_rows(context[ROWS], context)
        for i in range(top, bottom):
            numbers, result = matrix_row(arguments, 5, i, real), matrix_row(arguments, 7, i, real)
            coming = matrix_row(arguments, 5, min(i + _FETCH_AHEAD, bottom - 1), real)
            for k in range(count):
                prefetch(matrix_row(arguments, 3, int(coming[k]), real), 0)
                if 0 <= numbers[k] < length:
                    row = matrix_row(arguments, 3, int(numbers[k]), real)
                    copy(advance(result, k * width), row, width)
                else:
                    clear(advance(result, k * width), width)

    return compiled(kernel, real)


@cache
def scatter(real: Any) -> Any:
    """Arguments: the table's rows and columns, numbers per row; address and stride of the rows,
    the numbers, the table and the remembered numbers; how many rows of those there are.
    """

    def kernel(arguments: Pointer, context: Pointer) -> None:
        length, width, count = arguments[0], arguments[1], arguments[2]
        if context[PART]:
            return  # the table's rows come in no order, so they are not shared out
        for i in range(arguments[11]):
            remembered = matrix_row(arguments, 9, i, real)
            for k in range(count):
                clear(matrix_row(arguments, 7, int(remembered[k]), real), width)
        for i in range(context[ROWS]):
            rows, numbers = matrix_row(arguments, 3, i, real), matrix_row(arguments, 5, i, real)
            for k in range(count):
                if 0 <= numbers[k] < length:
                    matrix_row(arguments, 9, i, real)[k] = numbers[k]
                    target = matrix_row(arguments, 7, int(numbers[k]), real)
                    add_multiple(target, advance(rows, k * width), 1.0, width)

    return compiled(kernel, real)
