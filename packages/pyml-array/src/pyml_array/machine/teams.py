"""Threads that share work inside a kernel, turn by turn, with no trip through Python.

Each turn has the same number of parts. A member takes its own parts, and then any that nobody has
begun. So members wait only for work in progress, never for a thread that is asleep or absent, and
a busy machine slows a team down without stalling it.
"""

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined
from pyml_array.machine.control import atomic_claim, atomic_read, pause, yield_core

# The team's board counts the parts finished, then the turns that each part was claimed for.
# Each counter has cache lines to itself.
SPACING = 16
PATIENCE = 100  # spins, before a member helps with the parts of others
_SPINS_BEFORE_YIELDING = 4000


@inlined
def next_part(
    board: NDArray[np.int64], turn: int, team: tuple[int, int, int], tried: int, patience: int
) -> tuple[int, int]:
    """Claim a part of a turn, and return it with the new `tried`; -1 once all are finished.

    `team` is this member's first part, the one after its last, and the number of parts. `tried`
    starts each turn at 0. The caller adds 1 to `board[0]` when it has done the part.
    """
    home, own, parts = team[0], team[1] - team[0], team[2]
    spins = 0
    while atomic_read(board, 0) < (turn + 1) * parts:
        if tried < parts and (tried != own or spins >= patience):
            part = (home + tried) % parts
            tried += 1
            if atomic_claim(board, (1 + part) * SPACING, turn):
                return part, tried
        else:
            spins = idle(spins)
    return -1, tried


@inlined
def idle(spins: int) -> int:
    """Wait a moment, and after many let other threads run. Returns the new count of spins."""
    if spins < _SPINS_BEFORE_YIELDING:
        pause()
    else:
        yield_core()
    return spins + 1
