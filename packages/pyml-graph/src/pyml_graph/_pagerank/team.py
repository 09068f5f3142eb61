"""Running a solver's steps on a team of threads, which meet inside its kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyml_array.jit import inlined
from pyml_array.machine.teams import SPACING
from pyml_array.progress import progress
from pyml_array.threads import parallel_for, thread_count
from pyml_graph._adjacency import SLICE, Adjacency, Floats

CONVERGED = 1  # the place on the board where a member says so
_WORTH_A_PART = 2**16  # edges
_MOST_PARTS = 32


def part_count(rows: Adjacency) -> int:
    """It follows from the size alone, so the threads at hand change no sum."""
    worth = len(rows.ends) // _WORTH_A_PART
    return min(_MOST_PARTS, 1 << worth.bit_length() - 1) if worth else 1


def converges(
    solver: Callable[..., None], rows: Adjacency, work: Any, turns_a_step: int, max_iter: int
) -> bool:
    """Call `solver(rows, work, board, team, first_turn, last_turn)` until it says it is done."""
    parts = part_count(rows)
    members = min(parts, thread_count())
    board = np.zeros((1 + parts) * SPACING, np.int64)
    stride = max(1, 8 * SLICE * turns_a_step // (rows.n_nodes + len(rows.ends)))
    turns = range(0, max_iter * turns_a_step + 1, stride)

    def take_part(member: int) -> None:
        team = member * parts // members, (member + 1) * parts // members, parts
        solver(rows, work, board, team, first, min(first + stride, turns.stop))

    with progress(None, "PageRank", "step") as report:
        for first in turns:
            parallel_for(members, take_part)
            if board[CONVERGED]:
                return True
            report((first + stride) // turns_a_step - first // turns_a_step)
    return False


@inlined
def total(sums: Floats, row: int, column: int) -> float:
    """Add up one of the sums that the parts have each taken over their own nodes."""
    result = 0.0
    for part in range(sums.shape[1]):
        result += sums[row, part, column]
    return result
