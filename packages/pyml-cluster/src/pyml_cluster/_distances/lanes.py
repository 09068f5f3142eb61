"""Finding values in vectors."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from pyml_array.formula import equal, minimum
from pyml_array.jit import inlined, subroutine
from pyml_array.machine.bits import lowest_one
from pyml_array.machine.emitter import I64
from pyml_array.machine.pointers import Pointer, instruction
from pyml_array.machine.vector import lanes, largest, load, native, splat


@instruction
def true_lanes(typing: Any, condition: Any) -> Any:
    """Return a word with a bit set for each lane in which `condition` holds."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(condition.lanes)), I64)

    return types.uint64(condition), generate


@inlined
def without_lowest(word: Any) -> Any:
    """Return `word` with its lowest set bit cleared."""
    return word & (word - np.uint64(1))


@inlined
def least_of_four(values: Pointer, start: int) -> Any:
    """Return the lane-wise minimum of the four vectors from `values[start]` on."""
    kind = native(values)
    size = lanes(kind)
    a, b = load(kind, values, start, size), load(kind, values, start + size, size)
    c, d = load(kind, values, start + 2 * size, size), load(kind, values, start + 3 * size, size)
    return minimum(minimum(a, b), minimum(c, d))


@subroutine
def first_least(values: Pointer, count: int) -> int:
    """Return where the first smallest value is. `count` is a multiple of four vectors."""
    kind = native(values)
    size = lanes(kind)
    least, where = np.inf, 0
    for start in range(0, count, 4 * size):
        here = least_of_four(values, start)
        if true_lanes(here < least):
            least, where = -largest(-here), start
    for start in range(where, where + 4 * size, size):
        found = true_lanes(equal(load(kind, values, start, size), splat(kind, least)))
        if found:
            return start + int(lowest_one(found))
    return where
