"""The kernel for softmax and its cross-entropy."""

import math
from functools import cache
from typing import Any

from pyml_array.formula import exp, maximum, where
from pyml_array.machine.pointers import Pointer, advance, pointer
from pyml_array.machine.vector import first, largest, load, native_vector, splat, store, total
from pyml_array.products import share
from pyml_bp.cpu.calling import PART, PARTS, compiled, extent


@cache
def softmax(real: Any) -> Any:
    """Arguments: rows, columns; address and stride of logits and result; then 0, or the addresses
    of the labels, the sums and the margins.
    """
    kind = native_vector(real)
    size = kind.lanes

    def kernel(arguments: Pointer, context: Pointer) -> None:
        columns, labels = arguments[1], arguments[6]
        top, bottom = share(extent(arguments[0], context), 1, context[PART], context[PARTS])
        for i in range(top, bottom):
            logits = advance(pointer(arguments[2], real), i * arguments[3])
            result = advance(pointer(arguments[4], real), i * arguments[5])
            peaks, sums = splat(kind, -math.inf), splat(kind, 0.0)
            for j in range(0, columns, size):
                values = load(kind, logits, j, columns - j)
                peaks = where(first(kind, columns - j), maximum(values, peaks), peaks)
            peak = largest(peaks)
            # The result's rows are padded to whole vectors, unless they have one column.
            written = size if columns > 1 else 1
            for j in range(0, columns, size):
                powers = exp(load(kind, logits, j, columns - j) - peak)
                sums += where(first(kind, columns - j), powers, 0.0)
                store(result, j, powers, written)
            divisor = total(sums)
            for j in range(0, columns, size):
                store(result, j, load(kind, result, j, written) / divisor, written)
            if labels:
                label = min(max(int(pointer(labels, real)[i]), 0), columns - 1)
                pointer(arguments[7], real)[i] = divisor
                pointer(arguments[8], real)[i] = peak - logits[label]

    return compiled(kernel, real)
