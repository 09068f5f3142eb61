"""The compiled loop that runs a program for many steps, alone or as one of a team.

A step is a series of turns, and each turn has several parts: a turn is either one call split by its
output, or the whole pass over one stripe of the batch. Each member takes its own parts, and then
any that nobody has begun. So members wait only for work in progress, never for a thread that is
asleep or absent, and a busy machine slows a team down without stalling it.
"""

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.control import (
    FLUSH_DENORMALS,
    atomic_claim,
    atomic_increment,
    atomic_read,
    pause,
    swap_float_mode,
    yield_core,
)
from pyml_array.machine.pointers import Pointer, advance, invoke
from pyml_array.products import share
from pyml_bp.cpu.calling import BATCH_ROWS, FIRST_ROW, PART, PARTS, ROWS, START, STEP, STOP

# The team's board counts the parts finished, then the turns that each part was claimed for.
# Each counter has cache lines to itself.
SPACING = 16
_SPINS_BEFORE_HELPING, _SPINS_BEFORE_YIELDING = 100, 4000


@kernel
def run_steps(
    program: NDArray[np.int64],
    turns: NDArray[np.int64],
    context: NDArray[np.int64],
    board: NDArray[np.int64],
    batch: int,
    team: tuple[int, int, int],
) -> None:
    """Run `program` once per batch of the rows from `context[START]` to `context[STOP]`.

    `program` has the shape (stripes, calls, arguments). Each of `turns` is a first call, the one
    after its last, and the number of stripes. `team` is this member's first part, the one
    after its last, and the number of parts, a multiple of the stripes.
    """
    # Decaying optimizer state would otherwise sink into denormals, which are very slow.
    float_mode = swap_float_mode(FLUSH_DENORMALS)
    home, own, parts = team[0], team[1] - team[0], team[2]
    origin = context[START], context[STEP], batch
    count = (context[STOP] - context[START] + batch - 1) // batch * len(turns)
    turn, patience = 0, _SPINS_BEFORE_HELPING
    while turn < count:
        tried = spins = helped = 0
        while atomic_read(board, 0) < (turn + 1) * parts:
            if tried < own or (tried < parts and spins >= patience):
                part = (home + tried) % parts
                if atomic_claim(board, (1 + part) * SPACING, turn):
                    _run_part(program, turns, advance(context, 0), origin, turn, part, parts)
                    atomic_increment(board, 0)
                    helped += tried >= own
                tried += 1
            elif spins < _SPINS_BEFORE_YIELDING:
                spins += 1
                pause()
            else:
                yield_core()
        turn = atomic_read(board, 0) // parts
        patience = 0 if helped else _SPINS_BEFORE_HELPING
    swap_float_mode(float_mode)


@subroutine
def _run_part(
    program: NDArray[np.int64],
    turns: NDArray[np.int64],
    context: Pointer,
    origin: tuple[int, int, int],
    turn: int,
    part: int,
    parts: int,
) -> None:
    start, step, batch = origin
    steps_done, turn = divmod(turn, len(turns))
    start += steps_done * batch
    rows = min(batch, context[STOP] - start)
    stripes = turns[turn, 2]
    context[PARTS] = parts // stripes
    stripe, context[PART] = divmod(part, context[PARTS])
    first, last = share(rows, 1, stripe, stripes)
    context[START], context[STEP] = start + first, step + steps_done
    context[ROWS], context[FIRST_ROW], context[BATCH_ROWS] = last - first, first, rows
    _, calls, width = program.shape
    for call in range(turns[turn, 0], turns[turn, 1]):
        row = advance(program, (stripe * calls + call) * width)
        invoke(row[0], advance(row, 1), context)
