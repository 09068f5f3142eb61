"""The compiled loop that runs a program for many steps, alone or as one of a team.

A step is a series of turns, and each turn has several parts: a part is either a share of the output
of its calls, or all that they do for one stripe of the batch.
The team shares them out as `pyml_array.machine.teams` says.
"""

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.control import (
    FLUSH_DENORMALS,
    atomic_increment,
    atomic_read,
    swap_float_mode,
)
from pyml_array.machine.pointers import Pointer, advance, invoke
from pyml_array.machine.teams import PATIENCE, next_part
from pyml_array.products import share
from pyml_bp.cpu import calling as at


@kernel
def run_turns(
    program: NDArray[np.int64],
    turns: NDArray[np.int64],
    context: NDArray[np.int64],
    board: NDArray[np.int64],
    span: tuple[int, int, int],
    team: tuple[int, int, int],
) -> None:
    """Do some of the turns of a run.

    `program` has the shape (stripes, calls, arguments), and `turns` is the table of a `Turns`.
    `span` is the first turn, the one after the last, and the turns per pass. `team` is this
    member's first part, the one after its last, and the number of parts, a multiple of the stripes.
    """
    # Decaying optimizer state would otherwise sink into denormals, which are very slow.
    float_mode = swap_float_mode(FLUSH_DENORMALS)
    parts, count = team[2], span[1] - span[0]
    turn, patience = 0, PATIENCE
    while turn < count:
        tried = helped = 0
        while True:
            part, tried = next_part(board, turn, team, tried, patience)
            if part < 0:
                break
            row = _locate(turns, advance(context, 0), span[0] + turn, span[2])
            _run_part(program, row, advance(context, 0), part, parts)
            atomic_increment(board, 0)
            helped += tried > team[1] - team[0]
        turn = atomic_read(board, 0) // parts
        patience = 0 if helped else PATIENCE
    swap_float_mode(float_mode)


@subroutine
def _locate(turns: NDArray[np.int64], context: Pointer, turn: int, per_pass: int) -> Pointer:
    """Enter a turn's step and pass in the context, and return its row of the table."""
    last_pass = context[at.PASSES] - 1
    steps_done, turn = divmod(turn, last_pass * per_pass + len(turns))
    context[at.PASS] = min(turn // per_pass, last_pass) if last_pass else 0
    context[at.STEP] = context[at.STEPS_BEFORE] + steps_done + 1
    start, skipped = steps_done * context[at.BATCH_SIZE], context[at.PASS] * context[at.CAPACITY]
    context[at.BATCH_ROWS] = min(context[at.BATCH_SIZE], context[at.STOP] - start)
    context[at.PASS_ROWS] = max(0, min(context[at.CAPACITY], context[at.BATCH_ROWS] - skipped))
    context[at.START] = start + skipped
    return advance(turns, 3 * (turn - context[at.PASS] * per_pass))


@subroutine
def _run_part(
    program: NDArray[np.int64], turn: Pointer, context: Pointer, part: int, parts: int
) -> None:
    stripes = turn[2]
    context[at.PARTS] = parts // stripes
    stripe, context[at.PART] = divmod(part, context[at.PARTS])
    first, last = share(context[at.PASS_ROWS], 1, stripe, stripes)
    context[at.START] += first
    context[at.POSITION] = context[at.ORIGIN] + context[at.START]
    context[at.ROWS], context[at.FIRST_ROW] = last - first, first
    _, calls, width = program.shape
    for call in range(turn[0], turn[1]):
        row = advance(program, (stripe * calls + call) * width)
        invoke(row[0], advance(row, 1), context)
