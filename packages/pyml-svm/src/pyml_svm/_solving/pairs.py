"""Sequential minimal optimisation on a working set whose kernel values are all at hand.

Each step moves the pair that a second-order rule picks (Fan, Chen and Lin, 2005).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import equal, maximum, where
from pyml_array.jit import inlined, kernel
from pyml_array.machine.control import FLUSH_DENORMALS, swap_float_mode
from pyml_array.machine.pointers import Pointer, advance
from pyml_array.machine.vector import lanes, largest, load, native, splat, store
from pyml_array.memory import aligned_zeros
from pyml_svm._gram.points import Floats, Indices
from pyml_svm._solving.problem import BETA, HIGH, LOW, RESIDUAL, offsets

_LEAST_CURVATURE = 1e-12  # for duplicate rows, and kernels that are not positive definite
_RESIDUAL, _UP, _DOWN, _DIAGONAL, _PLACE, WORK_ROWS = range(6)


def optimise_pairs(
    square: NDArray[Any], state: Floats, epsilon: float, level: float, tol: float, most_steps: int
) -> int:
    """Improve `state[BETA]`, and return the number of steps. The residuals stay as they were.

    `level` is near the intercept, so that float32 spends its digits on what decides.
    """
    work = aligned_zeros((WORK_ROWS, square.shape[1]), square.dtype)
    return optimise_within(square, state, work, epsilon, level, tol, most_steps)


@inlined
def _best(values: Any, places: Any) -> tuple[float, int]:
    top = largest(values)
    return top, int(largest(where(equal(values, top), places, 0.0)))


@inlined
def _room(beta: float, bound: float, epsilon: float) -> float:
    """Return how far β can rise before a bound, or the kink of |β|."""
    return -beta if epsilon > 0 and beta < 0 < bound else bound - beta


@kernel
def optimise_within(
    square: NDArray[Any],
    state: Floats,
    work: NDArray[Any],
    epsilon: float,
    level: float,
    tol: float,
    most_steps: int,
) -> int:
    """Unless it takes `most_steps`, the first row of `work` ends as the residuals less `level`."""
    count, stride = square.shape
    beta, low, high = state[BETA], state[LOW], state[HIGH]
    residual, diagonal = advance(work, _RESIDUAL * stride), advance(work, _DIAGONAL * stride)
    up, down = advance(work, _UP * stride), advance(work, _DOWN * stride)
    place = advance(work, _PLACE * stride)
    for i in range(stride):
        up[i], down[i] = -np.inf, np.inf
    for i in range(count):
        residual[i], diagonal[i], place[i] = state[RESIDUAL, i] - level, square[i, i], i
        up[i], down[i] = offsets(beta[i], low[i], high[i], epsilon)
    kind = native(work)
    size, mode = lanes(kind), swap_float_mode(FLUSH_DENORMALS)
    rising: Pointer = advance(square, 0)
    falling, step, steps = rising, 0.0, 0
    while steps < most_steps:
        best, places = splat(kind, -np.inf), splat(kind, 0.0)
        for k in range(0, count, size):
            change = load(kind, rising, k, size) - load(kind, falling, k, size)
            value = load(kind, residual, k, size) - change * step
            store(residual, k, value, size)
            value += load(kind, up, k, size)
            places = where(best < value, load(kind, place, k, size), places)
            best = maximum(best, value)
        top, i = _best(best, places)
        rising, own = advance(square, i * stride), diagonal[i]
        best, widest = splat(kind, 0.0), splat(kind, 0.0)
        for k in range(0, count, size):
            gap = maximum(0.0, top - (load(kind, residual, k, size) + load(kind, down, k, size)))
            curvature = load(kind, diagonal, k, size) + own - load(kind, rising, k, size) * 2.0
            value = gap * gap / maximum(curvature, _LEAST_CURVATURE)
            places = where(best < value, load(kind, place, k, size), places)
            best, widest = maximum(best, value), maximum(widest, gap)
        gain, j = _best(best, places)
        if not (largest(widest) >= tol and gain > 0):
            break
        falling = advance(square, j * stride)
        bend = np.float64(own) + diagonal[j] - 2.0 * rising[j]
        step = np.float64(top - (residual[j] + down[j])) / max(bend, _LEAST_CURVATURE)
        above, below = _room(beta[i], high[i], epsilon), _room(-beta[j], -low[j], epsilon)
        step = min(step, above, below)
        beta[i] = high[i] if step == high[i] - beta[i] else beta[i] + step
        beta[j] = low[j] if step == beta[j] - low[j] else beta[j] - step
        up[i], down[i] = offsets(beta[i], low[i], high[i], epsilon)
        up[j], down[j] = offsets(beta[j], low[j], high[j], epsilon)
        steps += 1
    swap_float_mode(mode)
    return steps


@kernel
def add_rows(
    table: NDArray[Any], slots: Indices, weights: Floats, sums: Floats, start: int, stop: int
) -> None:
    """Add some columns of weighted rows of kernel values to `sums`."""
    kind = native(sums)
    size, stride = lanes(kind), table.shape[1]
    for first in range(0, len(slots), 4):
        last = len(slots) - 1
        a, b = slots[first] * stride, slots[min(first + 1, last)] * stride
        c, d = slots[min(first + 2, last)] * stride, slots[min(first + 3, last)] * stride
        wa, wb = weights[first], weights[first + 1] if first + 1 <= last else 0.0
        wc = weights[first + 2] if first + 2 <= last else 0.0
        wd = weights[first + 3] if first + 3 <= last else 0.0
        for k in range(start, stop, size):
            part = load(kind, table, a + k, size) * wa + load(kind, table, b + k, size) * wb
            part += load(kind, table, c + k, size) * wc + load(kind, table, d + k, size) * wd
            store(sums, k, part + load(kind, sums, k, stop - k), stop - k)
