"""L-BFGS inside a kernel, for fits that take less time than a few calls from Python."""

from typing import Any

import numpy as np

from pyml_array.jit import inlined, subroutine
from pyml_ts._series import Floats

_MEMORY = 24
_MOST_STEPS = 400
_MOST_TRIALS = 20
_PATIENCE = 3  # steps in a row that gain less than the tolerance


@subroutine
def minimize(
    objective: Any, problem: Any, x: Floats, curvature: Floats, reach: Floats, tolerance: float
) -> float:
    """Move `x` to a minimum of `objective(problem, x, gradient)`, and return the cost there.

    `curvature` is a guess at the Hessian's diagonal, and is infinite for an entry that must stay.
    No step moves an entry by more than its `reach`. The line search asks only for the weak Wolfe
    conditions, which lets it cross the kinks of an absolute error.
    """
    size = len(x)
    moves, changes = np.empty((_MEMORY, size)), np.empty((_MEMORY, size))
    inverses, shares = np.empty(_MEMORY), np.empty(_MEMORY)
    gradient, direction = np.empty(size), np.empty(size)
    trial, trial_gradient = np.empty(size), np.empty(size)
    cost: float = objective(problem, x, gradient)
    pairs, idle, trust = 0, 0, 1.0
    for _ in range(_MOST_STEPS):
        for i in range(size):
            direction[i] = -gradient[i]
        oldest = max(0, pairs - _MEMORY)
        for pair in range(pairs - 1, oldest - 1, -1):
            k = pair % _MEMORY
            shares[k] = inverses[k] * _row_times(moves, k, direction)
            for i in range(size):
                direction[i] -= shares[k] * changes[k, i]
        for i in range(size):
            direction[i] *= trust / curvature[i]
        for pair in range(oldest, pairs):
            k = pair % _MEMORY
            share = shares[k] - inverses[k] * _row_times(changes, k, direction)
            for i in range(size):
                direction[i] += share * moves[k, i]
        slope, longest = 0.0, np.inf
        for i in range(size):
            slope += gradient[i] * direction[i]
            longest = min(longest, reach[i] / abs(direction[i]))
        if not (slope < -1e-3 * tolerance and cost < np.inf):
            break

        step, low, high, new_cost = min(1.0, longest), 0.0, np.inf, cost
        for attempt in range(_MOST_TRIALS):
            for i in range(size):
                trial[i] = x[i] + step * direction[i]
            new_cost, new_slope = objective(problem, trial, trial_gradient), 0.0
            for i in range(size):
                new_slope += trial_gradient[i] * direction[i]
            if not new_cost <= cost + 1e-4 * step * slope:
                high = step
            elif new_slope < 0.9 * slope and step < longest and attempt < _MOST_TRIALS // 2:
                low = step
            else:
                break
            step = low + (high - low) * (0.5 if low else 0.3) if high < np.inf else 3 * step
            step = min(step, longest)
        if not new_cost < cost:
            break

        along, across = 0.0, 0.0
        for i in range(size):
            change = trial_gradient[i] - gradient[i]
            along += (trial[i] - x[i]) * change
            across += change * change / curvature[i]
        if along > 0:
            k = pairs % _MEMORY
            for i in range(size):
                moves[k, i], changes[k, i] = trial[i] - x[i], trial_gradient[i] - gradient[i]
            inverses[k], trust, pairs = 1 / along, max(along / across, 0.3), pairs + 1
        for i in range(size):
            x[i], gradient[i] = trial[i], trial_gradient[i]
        idle = idle + 1 if cost - new_cost < tolerance else 0
        cost = new_cost
        if idle == _PATIENCE:
            break
    return cost


@inlined
def _row_times(matrix: Floats, row: int, vector: Floats) -> float:
    total = 0.0
    for i in range(len(vector)):
        total += matrix[row, i] * vector[i]
    return total
