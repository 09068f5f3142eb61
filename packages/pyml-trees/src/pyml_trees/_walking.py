"""Taking rows down trees.

All rows of a block take one step at a time, so that their loads overlap, and no branch depends on
the way that a row goes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import Pointer, advance, pointer, recast, widened
from pyml_trees._nodes import (
    BY_CATEGORY,
    FLAG_BITS,
    IN_POOL,
    INLINE_CATEGORIES,
    LINK,
    MISSING_RIGHT,
    TEST,
)
from pyml_trees._tree import IMPURITY, Tree

SUM, MOMENTS, LEAVES = range(3)
EVERY_ROW = np.empty((0, 0), bool)
_NODES, _POOL, _STATS, _DEPTH, _OUTPUT = range(5)
_STEPS = 4  # between two clear-outs of the rows that have arrived


def addresses_of(trees: Sequence[Tree]) -> NDArray[np.int64]:
    """Return where the trees lie, for `walk`. The caller must keep them alive."""
    addresses = np.empty((len(trees), 5), np.int64)
    for row, tree in zip(addresses, trees, strict=True):
        places = (part.ctypes.data for part in (tree.nodes, tree.pool, tree.stats))
        row[:] = *places, tree.n_leaves.bit_length(), tree.output
    return addresses


def _padded(block: NDArray[Any]) -> NDArray[np.float64]:
    """Return rows each after the cell that leaves look at."""
    cells = np.empty((len(block), 1 + block.shape[1]))
    cells[:, 0], cells[:, 1:] = -np.inf, block
    return cells


def walk(
    addresses: NDArray[np.int64],
    block: NDArray[np.float64],
    has_categories: bool,
    out: NDArray[np.float64],
    mode: int,
    skipped: NDArray[np.bool_],
) -> None:
    """Add the leaves that the rows reach to `out`, but for the (tree, row) pairs in `skipped`.

    With `LEAVES`, it writes their numbers. With `MOMENTS`, for a regression forest, a row of `out`
    is the count of leaves, the first one's value, and the sums of the targets' distances from that
    and of their squares.
    """
    memory = np.empty((4, len(block) + 1), np.int64)
    _walk(addresses, _padded(block), has_categories, out, mode, skipped, memory)


@kernel
def _walk(
    addresses: NDArray[np.int64],
    block: NDArray[np.float64],
    has_categories: bool,
    out: NDArray[np.float64],
    mode: int,
    skipped: NDArray[np.bool_],
    memory: NDArray[np.int64],
) -> None:
    rows, width = block.shape
    origin = widened(block.ctypes.data) + 8
    cells, gaps = advance(block, 1), 0
    for index in range(-1, block.size - 1):
        gaps += cells[index] != cells[index]
    starts, places = advance(memory, 0), advance(memory, rows + 1)
    numbers, leaves = advance(memory, 2 * (rows + 1)), advance(memory, 3 * (rows + 1))
    for tree in range(len(addresses)):
        nodes, pool = (
            pointer(addresses[tree, _NODES], np.float64),
            pointer(addresses[tree, _POOL], np.float64),
        )
        words, count = recast(nodes, np.int32), rows
        for row in range(rows):
            starts[row], places[row], numbers[row], leaves[row] = (
                origin + 8 * row * width,
                0,
                row,
                -1,
            )
        if len(skipped):
            count = 0
            for row in range(rows):
                starts[count], numbers[count] = origin + 8 * row * width, row
                count += 1 - skipped[tree, row]
        steps = addresses[tree, _DEPTH]  # about as deep as a balanced tree
        while count:
            for _ in range(steps):
                if has_categories or gaps:
                    for index in range(count):
                        row_cells = pointer(starts[index], np.float64)
                        places[index] = _any_step(nodes, pool, places[index], row_cells)
                else:
                    for index in range(count):
                        places[index] = _step(
                            nodes, places[index], pointer(starts[index], np.float64)
                        )
            for index in range(count):
                places[index] = 2 * places[index] + (words[4 * places[index] + TEST] >= 0)
            kept = 0
            for index in range(count):
                row, place = numbers[index], places[index]
                leaves[row] = place >> 1
                starts[kept], numbers[kept], places[kept] = (
                    origin + 8 * row * width,
                    row,
                    place >> 1,
                )
                kept += place & 1
            count, steps = kept, _STEPS
        results, columns = advance(out, 0), out.shape[1]
        for row in range(rows):
            leaf, own = leaves[row], advance(results, row * columns)
            if leaf < 0:
                continue
            if mode == LEAVES:
                own[tree] = leaf
            elif mode == MOMENTS:
                own[1] = own[1] if own[0] else nodes[2 * leaf]
                distance = nodes[2 * leaf] - own[1]
                variance = pointer(addresses[tree, _STATS], np.float32)[3 * leaf + IMPURITY]
                own[0] += 1
                own[2] += distance
                own[3] += distance * distance + variance
            elif words[4 * leaf + TEST] & IN_POOL:
                at = int(nodes[2 * leaf])
                size = int(pool[at])
                for entry in range(at + 1, at + 1 + size):
                    own[int(pool[entry])] += pool[entry + size]
            else:
                own[addresses[tree, _OUTPUT]] += nodes[2 * leaf]


@inlined
def _step(nodes: Pointer, node: int, row: Pointer) -> int:
    """Return the child that a row goes to, if it has only numbers and no gaps."""
    words = advance(recast(nodes, np.int32), 4 * node)
    value = row[widened(words[TEST]) >> FLAG_BITS]
    return int(words[LINK] + (not value <= nodes[2 * node]))  # spelt so, it is one instruction


@inlined
def _any_step(nodes: Pointer, pool: Pointer, node: int, row: Pointer) -> int:
    words = advance(recast(nodes, np.int32), 4 * node)
    test, threshold = widened(words[TEST]), nodes[2 * node]
    value, missing_right = row[test >> FLAG_BITS], test & MISSING_RIGHT
    code = widened(value if (value < INLINE_CATEGORIES) & (value >= 0) else -1.0)
    listed = recast(nodes, np.int64)[2 * node] >> (code & 63) & (code >= 0)
    if test & (IN_POOL | BY_CATEGORY) == IN_POOL | BY_CATEGORY:
        listed = _is_listed(advance(pool, int(threshold)), value)
    by_category = (test & BY_CATEGORY) // BY_CATEGORY
    above = (value > threshold) | (value != value) & missing_right
    return int(words[LINK] + ((listed ^ missing_right) & by_category | above & ~by_category))


@inlined
def _is_listed(entries: Pointer, value: float) -> int:
    place, span = 1, int(entries[0])
    while span > 1:
        half = span >> 1
        place += half * (entries[place + half] <= value)
        span -= half
    return int(entries[place] == value)
