"""Kernels that move rows along time, and between steps and instances.

The first argument of each is the table of its axis, and the second the number of columns.
"""

from functools import cache
from typing import Any

from pyml_array.machine.pointers import Pointer, advance, pointer
from pyml_bp.cpu import calling as at
from pyml_bp.cpu.calling import VALUES, compiled, matrix_row
from pyml_bp.cpu.lanes import INSTANCES, STEPS, integers, own_lanes, piece, step_rows
from pyml_bp.cpu.rows import add_multiple, clear, copy
from pyml_bp.plan.steps import DESTINATION, ELAPSED, LENGTH

WHICH = "all", "first", "last"
FACTS = "time", "step", "left", "lanes"


@cache
def shift(real: Any) -> Any:
    """Then: the steps; address and stride of the result, source, initial and carried rows."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        table, width, steps = integers(arguments[0]), arguments[1], arguments[2]
        earlier, low = context[at.TIME] - steps, context[at.LANE]
        first, lanes = step_rows(table, earlier)
        known = max(0, min(context[at.ROWS], lanes - low))
        count, length = (
            (1, known * width) if arguments[4] == arguments[6] == width else (known, width)
        )
        for i in range(count):
            source = matrix_row(arguments, 5, first + low + i, real)
            copy(matrix_row(arguments, 3, i, real), source, length)
        for i in range(known, context[at.ROWS]):
            target, instance = (
                matrix_row(arguments, 3, i, real),
                integers(table[INSTANCES])[low + i],
            )
            time = piece(table, instance)[ELAPSED] + earlier
            if arguments[9] and time >= 0:
                carried = matrix_row(arguments, 9, instance, real)
                copy(target, advance(carried, time % steps * width), width)
            elif arguments[7]:
                copy(target, matrix_row(arguments, 7, instance, real), width)
            else:
                clear(target, width)

    return compiled(kernel, real)


@cache
def carry(real: Any) -> Any:
    """Then: the steps; address and stride of the source and of the carried rows."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        table, width, steps = integers(arguments[0]), arguments[1], arguments[2]
        low, high = own_lanes(table, context)
        for lane in range(low, high):
            instance = integers(table[INSTANCES])[lane]
            length, elapsed = piece(table, instance)[LENGTH], piece(table, instance)[ELAPSED]
            for step in range(max(0, length - steps), length):
                source = matrix_row(arguments, 3, step_rows(table, step)[0] + lane, real)
                place = (elapsed + step) % steps * width
                copy(advance(matrix_row(arguments, 5, instance, real), place), source, width)

    return compiled(kernel, real)


@cache
def between(real: Any, to_steps: bool) -> Any:
    """Then: the place of which steps in `WHICH`; address and stride of the steps and instances."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        table, width, which = integers(arguments[0]), arguments[1], arguments[2]
        (low, high), instances = own_lanes(table, context), integers(table[INSTANCES])
        cleared = min(high, step_rows(table, 0)[1]) if which == 2 else high
        for lane in range(low, low if to_steps else cleared):
            clear(matrix_row(arguments, 5, instances[lane], real), width)
        for step in range(table[STEPS]):
            (first, lanes), going_on = step_rows(table, step), step_rows(table, step + 1)[1]
            chosen = 0 if which == 0 else going_on if which == 2 else lanes if step else 0
            for lane in range(low if to_steps else max(low, chosen), min(lanes, high)):
                row = matrix_row(arguments, 3, first + lane, real)
                own = matrix_row(arguments, 5, instances[lane], real)
                if not to_steps:
                    add_multiple(own, row, 1.0, width)
                elif lane >= chosen:
                    copy(row, own, width)
                else:
                    clear(row, width)

    return compiled(kernel, (real, to_steps))


@cache
def emit_steps(real: Any) -> Any:
    """Then: the result's port; address and stride of the source."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        table, width = integers(arguments[0]), arguments[1]
        result = pointer(integers(arguments[2])[VALUES], real)
        low, high = own_lanes(table, context)
        for lane in range(low, high):
            own = piece(table, integers(table[INSTANCES])[lane])
            for step in range(own[LENGTH]):
                source = matrix_row(arguments, 3, step_rows(table, step)[0] + lane, real)
                copy(advance(result, (own[DESTINATION] + step) * width), source, width)

    return compiled(kernel, real)


@cache
def clock(real: Any) -> Any:
    """Then: the place of the fact in `FACTS`, the cycle's start and period; the result."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        table, fact, start = integers(arguments[0]), arguments[2], arguments[3]
        low, high = own_lanes(table, context)
        for lane in range(low, high):
            own = piece(table, integers(table[INSTANCES])[lane])
            for step in range(own[LENGTH]):
                (first, lanes), time = step_rows(table, step), own[ELAPSED] + step
                time = time if time < start else start + (time - start) % arguments[4]
                facts = time, step, own[LENGTH] - 1 - step, lanes
                pointer(arguments[5], real)[first + lane] = facts[fact]

    return compiled(kernel, real)


@cache
def step_sums(real: Any) -> Any:
    """Then: address and stride of the source and the result."""

    def kernel(arguments: Pointer, context: Pointer) -> None:
        width, total = arguments[1], matrix_row(arguments, 4, 0, real)
        copy(total, matrix_row(arguments, 2, 0, real), width)
        for i in range(1, context[at.ROWS]):
            add_multiple(total, matrix_row(arguments, 2, i, real), 1.0, width)
        for i in range(1, context[at.ROWS]):
            copy(matrix_row(arguments, 4, i, real), total, width)

    return compiled(kernel, real)
