"""The problems between one small class and many others, in one call.

Each takes a few microseconds, which is much less than Python needs to set it up.
"""

from typing import NamedTuple

import numpy as np

from pyml_array.jit import kernel
from pyml_array.memory import aligned_zeros, round_up
from pyml_array.slices import in_slices
from pyml_svm._gram.points import Floats, Indices, Points
from pyml_svm._solving.pairs import WORK_ROWS, optimise_within
from pyml_svm._solving.problem import BETA, HIGH, LOW, RESIDUAL, judged
from pyml_svm._solving.training import Trainer

FOLDS = 5
_STEPS_PER_ROW = 30  # a problem that needs more is left to the solver for large ones
_CYCLES_PER_VALUE = 20
_WIDEST_VECTOR = 8


class Roster(NamedTuple):
    """The rows, sorted by class.

    Attributes:
        starts: Where each class begins, and the last one ends.
        bounds: The most that each row's coefficient can be.
        folds: The fold that holds each row out. It is empty if probabilities are not wanted.
    """

    starts: Indices
    bounds: Floats
    folds: Indices


class Results(NamedTuple):
    """What duels have found. The first class of a duel has the positive sign.

    Attributes:
        betas: For each opposing class and row, the row's coefficient.
        held_out: In the same way, the row's decision when its fold was left out.
        intercepts: For each first and second class; NaN until their duel is over.
    """

    betas: Floats
    held_out: Floats
    intercepts: Floats
    steps: Indices


def fight_small(
    trainer: Trainer, points: Points, roster: Roster, classes: Indices, results: Results
) -> None:
    """Solve the duels among `classes`, whose rows are the `points`, but for the hard ones."""
    settings, sizes = trainer.settings, np.zeros_like(roster.starts)
    tol = trainer.linear_tol if trainer.is_linear else settings.tol
    sizes[classes + 1] = np.diff(roster.starts)[classes]
    seats, largest = sizes.cumsum(), int(sizes.max())
    stride, within = round_up(2 * largest, _WIDEST_VECTOR), np.empty((len(points), largest))
    members = [points.take(np.arange(seats[code], seats[code + 1])) for code in classes]
    for code, own in zip(classes, members, strict=True):
        within[seats[code] : seats[code + 1], : len(own)] = own.square()[:, : len(own)]

    def challenge(index: int) -> None:
        own, others = members[index], classes[index + 1 :]
        across = points.new_table(len(own))
        points.fill(own, across, np.arange(len(own)))

        def run(start: int, stop: int) -> None:
            if settings.stopped.is_set():
                return
            cells = aligned_zeros((stride + 4 + WORK_ROWS, stride), np.float64)
            values = within, across, seats
            scratch = cells[:stride], cells[stride:-WORK_ROWS], cells[-WORK_ROWS:]
            pairs = classes[index], others[start:stop]
            _fight(roster, *pairs, values, scratch, results, tol, settings.most_steps(0))

        solves = 1 + FOLDS * bool(len(roster.folds))
        in_slices(len(others), _CYCLES_PER_VALUE * solves * stride**2, run)

    trainer.side_by_side(len(classes) - 1, challenge)


@kernel
def _fight(
    roster: Roster,
    first: int,
    seconds: Indices,
    values: tuple[Floats, Floats, Indices],
    scratch: tuple[Floats, Floats, Floats],
    results: Results,
    tol: float,
    most_steps: int,
) -> None:
    """`values` are those of each point with its own class, those of the `first` class with all
    points, and where each class begins among the points.
    """
    (starts, bounds, folds), (square, state, work) = roster, scratch
    within, across, seats = values
    own, size = starts[first], starts[first + 1] - starts[first]
    for i in range(size):
        for j in range(size):
            square[i, j] = within[seats[first] + i, j]
    for second in seconds:
        other, count = starts[second] - size, size + starts[second + 1] - starts[second]
        for i in range(size, count):
            point = seats[second] + i - size
            for j in range(size):
                square[i, j] = square[j, i] = across[j, point]
            for j in range(size, count):
                square[i, j] = within[point, j - size]
        for fold in range(FOLDS if len(folds) else 0, -1, -1):  # at 0, no row is held out
            for i in range(state.shape[1]):
                state[BETA, i] = state[LOW, i] = state[HIGH, i] = 0.0
            for i in range(count):
                row, sign = (own + i, 1.0) if i < size else (other + i, -1.0)
                state[RESIDUAL, i] = sign
                if not fold or folds[row] != fold - 1:
                    state[HIGH if i < size else LOW, i] = sign * bounds[row]
            most = min(most_steps, _STEPS_PER_ROW * (count + 20))
            steps = optimise_within(square[:count], state, work, 0.0, 0.0, tol * 0.99, most)
            for i in range(count):
                state[RESIDUAL, i] = work[0, i]
            gap, intercept = judged(state, 0.0)
            if steps == most or not gap < tol:
                break
            for i in range(count):
                row, opponent, sign = (own + i, second, 1) if i < size else (other + i, first, -1)
                if not fold:
                    results.betas[opponent, row] = state[BETA, i]
                elif folds[row] == fold - 1:
                    results.held_out[opponent, row] = sign - state[RESIDUAL, i] + intercept
            if not fold:
                results.intercepts[first, second], results.steps[first, second] = intercept, steps
