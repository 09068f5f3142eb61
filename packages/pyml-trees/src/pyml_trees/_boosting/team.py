"""The kernel in which a leader grows a tree best first, and the other threads help it."""

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel
from pyml_array.machine.control import atomic_increment, atomic_read
from pyml_array.machine.pointers import unpacked
from pyml_array.machine.teams import PATIENCE, idle, next_part
from pyml_trees._boosting import growth
from pyml_trees._boosting.losses import differentiate
from pyml_trees._boosting.splits import search
from pyml_trees._boosting.stripes import add_tree, partition, start_tree, sum_rows
from pyml_trees._boosting.work import (
    GRADIENTS,
    ROOT,
    SEARCH,
    SEARCHES,
    TASK,
    UPDATE,
    Data,
    Problem,
    Rules,
    Work,
)

ANNOUNCED, DISBANDED = -16, -8  # from the board's end


@kernel
def take_part(
    shared: tuple[Data, Problem, Rules, Work], board: NDArray[np.int64], member: int, seed: int
) -> None:
    """Member 0 leads the task in `work.orders` and all that follows from it, and returns.

    Any other member helps with whatever is announced, until the team is disbanded.
    """
    data, problem, work = unpacked(shared[0]), unpacked(shared[1]), unpacked(shared[3])
    rules, team = shared[2], (member, member + 1, work.parts)
    announced, disbanded = len(board) + ANNOUNCED, len(board) + DISBANDED
    if member == 0 and work.orders[TASK] == ROOT:
        growth.begin(data, problem, rules, work)
    while True:
        turn, spins = atomic_read(board, 0) // work.parts, 0
        if member == 0:
            atomic_increment(board, announced)
        while atomic_read(board, announced) <= turn:
            if atomic_read(board, disbanded):
                return
            spins = idle(spins)
        part, tried = next_part(board, turn, team, 0, PATIENCE)
        while part >= 0:
            _do(data, problem, rules, work, part)
            atomic_increment(board, 0)
            part, tried = next_part(board, turn, team, tried, PATIENCE)
        if member == 0 and not growth.proceed(data, rules, work, seed):
            return


@inlined
def _do(data: Data, problem: Problem, rules: Rules, work: Work, part: int) -> None:
    task = work.orders[TASK]
    if task == GRADIENTS:
        differentiate(problem, work.stripe_starts[part], work.stripe_starts[part + 1])
    elif task == SEARCH:
        search(data, rules, work, part)
    elif task == UPDATE:
        add_tree(problem, work, part)
    else:
        if task == ROOT:
            start_tree(work, part)
        else:
            partition(data, work, part)
        if work.orders[SEARCHES]:
            sum_rows(data, problem, rules, work, part)
