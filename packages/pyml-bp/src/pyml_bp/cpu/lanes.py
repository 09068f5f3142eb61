"""Kernels that sort a stripe's sequences into lanes, and run other kernels on their steps."""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from pyml_array.jit import subroutine
from pyml_array.machine.pointers import Pointer, advance, invoke, pointer
from pyml_array.products import share
from pyml_bp.cpu import calling as at
from pyml_bp.cpu.calling import VALUES, compiled
from pyml_bp.plan.steps import LENGTH, PIECE_SIZE, SOURCE, Span

# A table starts with the numbers of rows, steps and lanes. Then come the addresses of the stripe's
# pieces, of each lane's instance, of each step's first row, and of each row's place in the feeds.
ALL_ROWS, STEPS, LANES, PIECES, INSTANCES, OFFSETS, SOURCES, _TALLIES = range(8)


def new_table(span: Span, lanes: int) -> NDArray[np.int64]:
    """Return room for what `arrange` works out."""
    sizes = [_TALLIES + 1, lanes, span.longest + 1, span.room(lanes), span.longest + 1]
    table = np.zeros(sum(sizes), np.int64)
    table[INSTANCES : _TALLIES + 1] = table.ctypes.data + table.itemsize * np.cumsum(sizes[:-1])
    return table


@subroutine
def integers(address: int) -> Pointer:
    return pointer(address, types.int64)


@subroutine
def piece(table: Pointer, instance: int) -> Pointer:
    """Return an instance's row of the axis's feed."""
    return advance(integers(table[PIECES]), PIECE_SIZE * instance)


@subroutine
def step_rows(table: Pointer, step: int) -> tuple[int, int]:
    """Return a step's first row and its number of lanes, which is 0 before and after all steps."""
    if not 0 <= step < table[STEPS]:
        return 0, 0
    offsets = integers(table[OFFSETS])
    return offsets[step], offsets[step + 1] - offsets[step]


@cache
def arrange() -> Any:
    """Arguments: the table, the port of the axis's feed."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        if context[at.PART]:
            return
        table, lanes, steps = integers(arguments[0]), context[at.ROWS], 0
        table[PIECES] = integers(arguments[1])[VALUES] + PIECE_SIZE * 8 * context[at.START]
        offsets, longer = integers(table[OFFSETS]), integers(table[_TALLIES])
        for i in range(lanes):
            steps = max(steps, piece(table, i)[LENGTH])
        for step in range(steps + 1):
            longer[step] = 0
        for i in range(lanes):
            if piece(table, i)[LENGTH]:
                longer[piece(table, i)[LENGTH] - 1] += 1
        for step in range(steps - 1, -1, -1):
            longer[step] += longer[step + 1]
        for step in range(steps):
            offsets[step + 1] = offsets[step] + longer[step]
        table[ALL_ROWS], table[STEPS], table[LANES] = offsets[steps], steps, lanes
        for i in range(lanes):  # a counting sort: the next lane after all the longer ones
            length, source = piece(table, i)[LENGTH], piece(table, i)[SOURCE]
            lane = longer[length]
            longer[length] += 1
            integers(table[INSTANCES])[lane] = i
            for step in range(length):
                integers(table[SOURCES])[offsets[step] + lane] = source + step

    return compiled(kernel, "")


@cache
def on_all_steps() -> Any:
    """Arguments: the table; then a kernel and its arguments, which takes the steps as its batch."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        table = integers(arguments[0])
        before = context[at.ORDER], context[at.START], context[at.STOP], context[at.ROWS]
        context[at.ORDER], context[at.START] = table[SOURCES], 0
        context[at.STOP] = context[at.ROWS] = table[ALL_ROWS]
        invoke(arguments[1], advance(arguments, 2), context)
        context[at.ORDER], context[at.START], context[at.STOP], context[at.ROWS] = before

    return compiled(kernel, "")


@cache
def loop() -> Any:
    """Arguments: the table, the body, whether it runs backwards, whether lanes can be shared out.

    The body is its number of calls, then for each its length, the kernel and its arguments for row
    0, and what each of those gains per row. A negative gain counts lanes instead.
    """

    def kernel(arguments: Pointer, context: Pointer) -> None:
        table, body = integers(arguments[0]), integers(arguments[1])
        before = context[at.PART], context[at.PARTS], context[at.ROWS]
        low, high = 0, 0 if context[at.PART] else table[LANES]
        if arguments[3] and context[at.PARTS] > 1:
            low, high = own_lanes(table, context)
        context[at.PART], context[at.PARTS], context[at.LANE] = 0, 1, low
        steps = piece(table, integers(table[INSTANCES])[low])[LENGTH] if low < high else 0
        for turn in range(steps):
            context[at.TIME] = steps - 1 - turn if arguments[2] else turn
            first, lanes = step_rows(table, context[at.TIME])
            context[at.ROWS] = min(lanes, high) - low
            run_body(body, context, first + low, low)
        context[at.PART], context[at.PARTS], context[at.ROWS] = before

    return compiled(kernel, "")


@cache
def repeat(real: Any) -> Any:
    """Arguments: a body as for `loop`, the most turns; address and stride of the pending column."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        before = context[at.PART], context[at.PARTS], context[at.ROWS], context[at.POSITION]
        top, bottom = at.own_rows(context[at.ROWS], context)
        context[at.PART], context[at.PARTS], context[at.ROWS] = 0, 1, bottom - top
        context[at.POSITION] += top
        for _ in range(arguments[1]):
            is_pending = False
            for i in range(top, bottom):
                is_pending |= at.matrix_row(arguments, 2, i, real)[0] > 0
            if not is_pending:
                break
            run_body(integers(arguments[0]), context, top, top)
        context[at.PART], context[at.PARTS], context[at.ROWS], context[at.POSITION] = before

    return compiled(kernel, real)


@subroutine
def run_body(body: Pointer, context: Pointer, row: int, lane: int) -> None:
    """Make a body's calls on the rows from `row` on, which are the lanes from `lane` on."""
    call, own = advance(body, 1), advance(context, at.SPARE)
    for _ in range(body[0]):
        length = call[0]
        for j in range(length):
            gain = call[1 + length + j]
            own[j] = call[1 + j] + gain * (row if gain > 0 else -lane)
        invoke(own[0], advance(own, 1), context)
        call = advance(call, 1 + 2 * length)


@subroutine
def own_lanes(table: Pointer, context: Pointer) -> tuple[int, int]:
    """Return the range of lanes that holds this call's even share of the rows."""
    start, stop = share(table[ALL_ROWS] + table[LANES], 1, context[at.PART], context[at.PARTS])
    low = high = rows = 0
    for lane in range(table[LANES]):
        low, high = low + (rows < start), high + (rows < stop)
        rows += 1 + piece(table, integers(table[INSTANCES])[lane])[LENGTH]
    return low, high
