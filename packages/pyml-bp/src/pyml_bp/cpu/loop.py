"""The compiled loop that runs a program for many steps, alone or as one of a team.

A team splits every call into parts. Each member takes its own, and then any that nobody has
begun. So members wait only for work in progress, never for a thread that is asleep or absent,
and a busy machine slows a team down without stalling it.
"""

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.control import (
    FLUSH_DENORMALS,
    atomic_claim,
    atomic_increment,
    atomic_read,
    pause,
    swap_float_mode,
    yield_core,
)
from pyml_array.machine.pointers import advance, invoke
from pyml_bp.cpu.calling import PART, PARTS, ROWS, START, STEP, STOP

# The team's board counts the parts finished, then the turns that each part was claimed for.
# Each counter has cache lines to itself.
SPACING = 16
_SPINS_BEFORE_HELPING, _SPINS_BEFORE_YIELDING = 100, 4000


@kernel
def run_steps(
    program: NDArray[np.int64], context: NDArray[np.int64], board: NDArray[np.int64], batch: int
) -> None:
    """Run `program` once per batch of the rows from `context[START]` to `context[STOP]`."""
    # Decaying optimizer state would otherwise sink into denormals, which are very slow.
    float_mode = swap_float_mode(FLUSH_DENORMALS)
    member, parts, start, step = context[PART], context[PARTS], context[START], context[STEP]
    calls, width = program.shape
    turns = (context[STOP] - start + batch - 1) // batch * calls
    turn, patience = 0, _SPINS_BEFORE_HELPING
    while turn < turns:
        steps_done, call = divmod(turn, calls)
        context[START], context[STEP] = start + steps_done * batch, step + steps_done
        context[ROWS] = min(batch, context[STOP] - context[START])
        address, arguments = program[call, 0], advance(program, call * width + 1)
        if parts == 1:
            invoke(address, arguments, advance(context, 0))
            turn += 1
            continue
        tried = spins = helped = 0
        while atomic_read(board, 0) < (turn + 1) * parts:
            if tried == 0 or (tried < parts and spins >= patience):
                context[PART] = (member + tried) % parts
                if atomic_claim(board, (1 + context[PART]) * SPACING, turn):
                    invoke(address, arguments, advance(context, 0))
                    atomic_increment(board, 0)
                    helped += tried
                tried += 1
            elif spins < _SPINS_BEFORE_YIELDING:
                spins += 1
                pause()
            else:
                yield_core()
        turn = atomic_read(board, 0) // parts
        patience = 0 if helped else _SPINS_BEFORE_HELPING
    swap_float_mode(float_mode)
