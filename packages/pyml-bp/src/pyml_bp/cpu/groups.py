"""Kernels on groups of neighbouring columns, and on the order of a row's values."""

import math
from functools import cache
from typing import Any

from pyml_array.machine.pointers import Pointer, advance, pointer
from pyml_bp.cpu.calling import compiled, matrix_row, own_rows

MOST_UNROLLED = 8  # a group up to this size is compiled in, so that its loop vectorises


@cache
def pool(real: Any, how: str, unrolled: int) -> Any:
    """Arguments: rows, groups, a group's size; address and stride of source, result and places."""
    is_sum, is_max = how == "sum", how == "max"

    def kernel(arguments: Pointer, context: Pointer) -> None:
        top, bottom = own_rows(arguments[0], context)
        groups, size = arguments[1], unrolled or arguments[2]
        for i in range(top, bottom):
            source, result = matrix_row(arguments, 3, i, real), matrix_row(arguments, 5, i, real)
            places = result if is_sum else matrix_row(arguments, 7, i, real)
            for j in range(groups):
                best, place = source[j * size], real(0)
                for k in range(1, size):
                    value = source[j * size + k]
                    if is_sum:
                        best += value
                    elif (value > best if is_max else value < best) | (value != value):
                        best, place = value, real(k)
                if not is_sum:
                    places[j] = place
                result[j] = best

    return compiled(kernel, (real, how, unrolled))


@cache
def unpool(real: Any, has_places: bool, unrolled: int) -> Any:
    """Arguments: rows, groups, a group's size; address and stride of result, source and places."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        top, bottom = own_rows(arguments[0], context)
        groups, size = arguments[1], unrolled or arguments[2]
        for i in range(top, bottom):
            result, source = matrix_row(arguments, 3, i, real), matrix_row(arguments, 5, i, real)
            places = matrix_row(arguments, 7, i, real) if has_places else source
            for j in range(groups):
                value, place = source[j], places[j]
                for k in range(size):
                    result[j * size + k] = value if not has_places or place == real(k) else real(0)

    return compiled(kernel, (real, has_places, unrolled))


@cache
def pick(real: Any, reverse: bool) -> Any:
    """Arguments: rows, numbers, columns; address and stride of values, numbers and result."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        top, bottom = own_rows(arguments[0], context)
        for i in range(top, bottom):
            values, numbers = matrix_row(arguments, 3, i, real), matrix_row(arguments, 5, i, real)
            result = matrix_row(arguments, 7, i, real)
            for j in range(arguments[2] if reverse else arguments[1]):
                result[j] = 0
            for j in range(arguments[1]):
                if 0 <= numbers[j] < arguments[2]:
                    if reverse:
                        result[int(numbers[j])] += values[j]
                    else:
                        result[j] = values[int(numbers[j])]

    return compiled(kernel, (real, reverse))


@cache
def nth_largest(real: Any) -> Any:
    """Arguments: lines, their length, n; the source's address and its strides from line to line
    and along one; the result's address and stride; likewise for the n largest.
    """

    def kernel(arguments: Pointer, context: Pointer) -> None:
        top, bottom = own_rows(arguments[0], context)
        last = arguments[2] - 1
        for i in range(top, bottom):
            line = advance(pointer(arguments[3], real), i * arguments[4])
            heap = matrix_row(arguments, 8, i, real)
            for k in range(last + 1):
                heap[k] = -math.inf
            for j in range(arguments[1]):
                value, k = line[j * arguments[5]], 0
                if value > heap[0]:  # it takes the place of the least, and sinks
                    while 2 * k < last:
                        child = 2 * k + 1
                        if child < last and heap[child + 1] < heap[child]:
                            child += 1
                        if heap[child] >= value:
                            break
                        heap[k] = heap[child]
                        k = child
                    heap[k] = value
            matrix_row(arguments, 6, i, real)[0] = heap[0]

    return compiled(kernel, real)
