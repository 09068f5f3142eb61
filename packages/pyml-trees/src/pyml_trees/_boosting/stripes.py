"""What a thread does with its stripe of the rows: sum it, split it, and add a tree to it."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from pyml_array.jit import inlined, subroutine
from pyml_array.machine.bits import count_ones
from pyml_array.machine.emitter import I64
from pyml_array.machine.pointers import Pointer, advance, instruction, prefetch, recast, widened
from pyml_array.machine.vector import Vector
from pyml_trees._boosting.work import (
    CHUNK,
    COLUMN,
    NODE_COUNT,
    OUTPUT,
    PARENT,
    RECORD_SIZE,
    SCRATCH,
    SMALLER,
    Data,
    Problem,
    Rules,
    Work,
)
from pyml_trees._lanes import LANES, as_bits, deal, gather, ramp, write
from pyml_trees._nodes import TEST

_GROUP = 8  # columns: their codes are one word of a row, and their cells fit the nearest cache
_AHEAD = 32  # rows
_PAIR = ir.VectorType(I64, 2)


@instruction
def _pair_at(typing: Any, source: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = builder.bitcast(args[0], _PAIR.as_pointer())
        return builder.load(builder.gep(pairs, [args[1]]), align=8)

    return Vector(types.int64, 2)(source, types.int64), generate


@instruction
def _add_pair(typing: Any, target: Any, index: Any, pair: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cell = builder.gep(builder.bitcast(args[0], _PAIR.as_pointer()), [args[1]])
        builder.store(builder.add(builder.load(cell, align=16), args[2]), cell, align=16)

    return types.void(target, types.int64, pair), generate


@inlined
def range_of(work: Work, node: int, stripe: int) -> Pointer:
    """Return the place of the start and the stop of a node's rows."""
    return advance(work.ranges, 2 * (stripe * work.most_nodes + node))


@subroutine
def start_tree(work: Work, stripe: int) -> None:
    """Put all of a stripe's rows in the root."""
    start, stop = work.stripe_starts[stripe], work.stripe_starts[stripe + 1]
    for row in range(start, stop):
        work.rows[row] = row
    bounds = range_of(work, 0, stripe)
    bounds[0], bounds[1] = start, stop


@subroutine
def partition(data: Data, work: Work, stripe: int) -> None:
    """Divide the parent's rows between its children, in their order."""
    parent = work.orders[PARENT]
    column = work.records[parent * RECORD_SIZE + COLUMN]
    bounds = range_of(work, parent, stripe)
    start, stop = bounds[0], bounds[1]
    codes, entry, end = advance(data.codes, data.column_starts[column]), 0, 0
    if data.is_sparse:
        codes = work.expanded
        entry = _first_entry(data, column, work.stripe_starts[stripe])
        end = _first_entry(data, column, work.stripe_starts[stripe + 1])
    for stored in range(entry, end):
        codes[data.entry_rows[stored]] = data.codes[stored] ^ data.zero_codes[column]
    keys = recast(advance(work.scratch, stripe * SCRATCH), np.int32)
    spare = data.rows + LANES + start
    left, right = start, spare
    for begin in range(start, stop, CHUNK):
        size = min(CHUNK, stop - begin)
        for at in range(0, size, LANES):
            write(keys, at, gather(codes, work.rows, begin + at))
        for at in range(0, size, LANES):
            count = min(LANES, size - at)
            goes_left = (gather(work.goes_left, keys, at) > 0) & (ramp() < count)
            deal(work.rows, (left, right), advance(work.rows, begin + at), goes_left, count)
            moved = count_ones(as_bits(goes_left))
            left, right = left + moved, right + count - moved
    for index in range(stop - left):
        work.rows[left + index] = work.rows[spare + index]
    for stored in range(entry, end):
        codes[data.entry_rows[stored]] = 0
    children = range_of(work, work.orders[NODE_COUNT] - 2, stripe)
    children[0], children[1], children[2], children[3] = start, left, left, stop


@inlined
def _first_entry(data: Data, column: int, row: int) -> int:
    entry, end = data.column_starts[column], data.column_starts[column + 1]
    while entry < end:
        middle = (entry + end) >> 1
        if data.entry_rows[middle] < row:
            entry = middle + 1
        else:
            end = middle
    return int(entry)


@subroutine
def sum_rows(data: Data, problem: Problem, rules: Rules, work: Work, stripe: int) -> None:
    """Make the stripe's histogram of the smaller child. Its last cell is the sum of all rows."""
    histogram = advance(work.partial, 2 * stripe * work.cells)
    for index in range(2 * work.cells):
        histogram[index] = 0
    gradients = advance(problem.gradients, 2 * work.orders[OUTPUT] * data.rows)
    hessians, pairs = advance(gradients, data.rows), advance(work.scratch, stripe * SCRATCH)
    per_gradient, per_hessian = 1 / work.units[0], 1 / work.units[1]
    bounds = range_of(work, work.orders[SMALLER], stripe)
    whole = packed = 0
    for begin in range(bounds[0], bounds[1], CHUNK):
        rows, size = advance(work.rows, begin), min(CHUNK, bounds[1] - begin)
        for index in range(size):
            gradient = widened(gradients[rows[index]] * per_gradient)
            hessian = widened(hessians[rows[index]] * per_hessian) << rules.count_bits | 1
            pairs[2 * index], pairs[2 * index + 1] = gradient, hessian
            whole, packed = whole + gradient, packed + hessian
        for index in range(size if data.is_sparse else 0):
            pair = _pair_at(pairs, index)
            for entry in range(data.row_starts[rows[index]], data.row_starts[rows[index] + 1]):
                _add_pair(histogram, data.cells[entry], pair)
        groups = 0 if data.is_sparse else (data.columns + _GROUP - 1) // _GROUP
        for group in range(groups):
            span = group * data.columns // groups, (group + 1) * data.columns // groups
            _sum_group(data, span, rows, size, pairs, histogram)
    histogram[2 * work.cells - 2], histogram[2 * work.cells - 1] = whole, packed


@inlined
def _sum_group(
    data: Data, span: tuple[int, int], rows: Pointer, size: int, pairs: Pointer, histogram: Pointer
) -> None:
    codes, count, at = (
        advance(data.by_row, span[0]),
        span[1] - span[0],
        advance(data.cell_starts, span[0]),
    )
    starts = at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
    reach = min(data.columns - span[0] - 1, 64)
    following = recast(advance(codes, rows[0] * data.columns), np.int64)[0]
    for index in range(size):
        word, pair = following, _pair_at(pairs, index)
        following = recast(advance(codes, rows[index + 1] * data.columns), np.int64)[0]
        ahead = rows[index + _AHEAD] * data.columns
        prefetch(codes, ahead)
        prefetch(codes, ahead + reach)
        for column in range(_GROUP):
            if column < count:
                _add_pair(advance(histogram, 2 * starts[column]), word >> 8 * column & 255, pair)


@subroutine
def add_tree(problem: Problem, work: Work, stripe: int) -> None:
    """Add each leaf's value to the scores of its rows."""
    scores = advance(problem.scores, work.orders[OUTPUT] * problem.rows)
    for node in range(work.orders[NODE_COUNT]):
        if recast(work.nodes, np.int32)[4 * node + TEST] < 0:
            bounds, value = range_of(work, node, stripe), work.nodes[2 * node]
            for index in range(bounds[0], bounds[1]):
                scores[work.rows[index]] += value
