"""The kernel for softmax and its cross-entropy."""

import math
from functools import cache
from typing import Any

from pyml_array.formula import exp, maximum, where
from pyml_array.machine.pointers import Pointer, advance
from pyml_array.machine.vector import first, largest, load, native_vector, splat, store, total
from pyml_bp.cpu.calling import compiled, matrix_row, own_rows


@cache
def softmax(real: Any) -> Any:
    """Arguments: rows, groups, a group's size; address and stride of the logits, the result, the
    sums, the margins and the labels. The labels' address may be 0.
    """
    kind = native_vector(real)
    size = kind.lanes

    def kernel(arguments: Pointer, context: Pointer) -> None:
        groups, columns = arguments[1], arguments[2]
        # The result's rows are padded to whole vectors, unless they have one column.
        padded = columns + (size if groups == 1 < columns else 0)
        top, bottom = own_rows(arguments[0], context)
        for i in range(top, bottom):
            for group in range(groups):
                logits = advance(matrix_row(arguments, 3, i, real), group * columns)
                result = advance(matrix_row(arguments, 5, i, real), group * columns)
                peaks, sums = splat(kind, -math.inf), splat(kind, 0.0)
                for j in range(0, columns, size):
                    values = load(kind, logits, j, columns - j)
                    peaks = where(first(kind, columns - j), maximum(values, peaks), peaks)
                peak = largest(peaks)
                for j in range(0, columns, size):
                    powers = exp(load(kind, logits, j, columns - j) - peak)
                    sums += where(first(kind, columns - j), powers, 0.0)
                    store(result, j, powers, padded - j)
                divisor = total(sums)
                for j in range(0, columns, size):
                    store(result, j, load(kind, result, j, padded - j) / divisor, padded - j)
                if arguments[11]:
                    label = int(matrix_row(arguments, 11, i, real)[group])
                    peak -= logits[min(max(label, 0), columns - 1)]
                matrix_row(arguments, 7, i, real)[group] = divisor
                matrix_row(arguments, 9, i, real)[group] = peak

    return compiled(kernel, real)
