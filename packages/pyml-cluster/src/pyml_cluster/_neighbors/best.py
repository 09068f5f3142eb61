"""The k nearest rows so far: reduced distances and row numbers, both as floats.

Of two rows at the same distance the earlier is the nearer.
"""

import numpy as np

from pyml_array.formula import equal
from pyml_array.jit import inlined, subroutine
from pyml_array.machine.bits import count_ones, lowest_one
from pyml_array.machine.pointers import Pointer
from pyml_array.machine.vector import load, native, splat, store
from pyml_cluster._distances.lanes import true_lanes, without_lowest
from pyml_cluster._distances.tiles import LANES


@inlined
def is_nearer(value: float, row: float, other_value: float, other_row: float) -> bool:
    return (value < other_value) | ((value == other_value) & (row < other_row))


@inlined
def within(values: Pointer, bound: float) -> np.uint64:
    """Return a bit for each of four vectors' values that is at most `bound`."""
    kind, found = native(values), np.uint64(0)
    for start in range(0, 4 * LANES, LANES):
        found |= true_lanes(load(kind, values, start, LANES) <= bound) << np.uint64(start)
    return found


@subroutine
def replace_farthest(values: Pointer, rows: Pointer, k: int, value: float, row: float) -> None:
    """Put a row in place of the top of a heap of `k`, which has the farthest on top."""
    place = 0
    while 2 * place + 1 < k:
        child = 2 * place + 1
        other = min(child + 1, k - 1)
        child += is_nearer(values[child], rows[child], values[other], rows[other])
        if not is_nearer(value, row, values[child], rows[child]):
            break
        values[place], rows[place], place = values[child], rows[child], child
    values[place], rows[place] = value, row


@inlined
def offer(values: Pointer, rows: Pointer, k: int, found: Pointer, ids: Pointer) -> None:
    """Offer a heap the distances that were `found` to a panel of the rows `ids`."""
    close = within(found, values[0])
    while close:
        lane, close = lowest_one(close), without_lowest(close)
        if is_nearer(found[lane], ids[lane], values[0], rows[0]):
            replace_farthest(values, rows, k, found[lane], ids[lane])


@subroutine
def sort_heap(values: Pointer, rows: Pointer, k: int) -> None:
    """Order a heap from the nearest on."""
    for last in range(k - 1, 0, -1):
        value, row = values[last], rows[last]
        values[last], rows[last] = values[0], rows[0]
        replace_farthest(values, rows, last, value, row)


@inlined
def sort_few(values: Pointer, rows: Pointer, count: int, sorted_at: int) -> None:
    """Write distinct rows in order, `sorted_at` places further on. It overwrites a vector behind.

    Counting how many precede each row takes no branch that could be mispredicted.
    """
    kind = native(values)
    store(values, count, splat(kind, np.inf), LANES)
    for place in range(count):
        value, row, rank = splat(kind, values[place]), splat(kind, rows[place]), sorted_at
        for start in range(0, count, LANES):
            others = load(kind, values, start, LANES)
            earlier = equal(others, value) & (load(kind, rows, start, LANES) < row)
            rank += count_ones(true_lanes((others < value) | earlier))
        values[rank], rows[rank] = values[place], rows[place]
