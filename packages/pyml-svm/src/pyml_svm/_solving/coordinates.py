"""The linear kernel's problem on wide sparse rows, one coefficient at a time (Hsieh et al., 2008).

A step on one β changes Σβ, so the method of multipliers holds that to its start, and its multiplier
becomes the intercept. The rows count as centred, which keeps common words from slowing each step.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance, prefetch
from pyml_array.shuffling import random_below
from pyml_svm._gram.points import Floats, Indices
from pyml_svm._gram.sparse import squared_lengths
from pyml_svm._solving.problem import Problem, Settings, Solution, judged, offsets, response

_MOST_PASSES = 300  # visits of each row, on average; Newton's method is then the better bet
_PENALTY = 0.02  # on the square of Σβ's drift, against a centred row's squared length
_OVERSHOOT = 1.15  # over-relaxation, which saves a tenth of the passes
# The columns of a row's record, which fills a cache line.
_BETA, _TARGET, _LOW, _HIGH, _ALONG_MEAN, _REACH, _START, _STOP = range(8)
_DRIFT, _SHIFT = range(2)  # of Σβ, and of all residuals


class _Rows(NamedTuple):
    records: Floats
    features: NDArray[np.uint32]
    values: Floats


def solve_by_coordinates(
    X: Any, problem: Problem, settings: Settings, report: Callable[[int], object]
) -> Solution | None:
    """Return None if the problem is too hard for it. A step is a pass over the active rows."""
    count, (targets, low, high, epsilon, start) = X.shape[0], problem
    beta = np.zeros(count) if start is None else start
    mean = np.full(count, 1 / count) @ X
    along, offset = X @ mean, float(mean @ mean)
    lengths = squared_lengths(X) - 2 * along + offset
    if not lengths.mean() > 1e-6 * offset:  # centring would leave only rounding errors
        return None
    penalty, total = _PENALTY * float(lengths.mean()), beta.sum()
    reaches = _OVERSHOOT / (lengths + penalty)
    columns = beta, targets, low, high, along, reaches, X.indptr[:-1], X.indptr[1:]
    rows = _Rows(np.stack(columns, axis=1), X.indices.astype(np.uint32), X.data)
    weights, sums = beta @ X, np.array([0.0, total * offset])
    active, size, gap, wanted = np.arange(count), count, np.inf, settings.tol
    steps = visits = 0
    while visits < _MOST_PASSES * count and steps < settings.most_steps(count):
        if settings.stopped.is_set():
            break
        steps, visits, is_whole = steps + 1, visits + size + 100, size == count
        size, gap = _pass(rows, active[:size], weights, sums, offset + penalty, epsilon, gap, steps)
        sums[_SHIFT] -= penalty * sums[_DRIFT]
        report(1)
        if gap >= wanted:
            continue
        if is_whole:
            state = np.stack([rows.records[:, _BETA], targets, low, high])
            if _restore_sum(state, total):
                exact = state[0] @ X
                state[1] -= X @ exact
                gap, intercept = judged(state, epsilon)
                if gap < settings.tol:
                    return Solution(state[0], state[1], intercept, steps, True, 0.0, exact)
            wanted *= 0.7
        size, gap = count, np.inf
    return None


def _restore_sum(state: Floats, total: float) -> bool:
    """Share what Σβ has drifted among the free rows. Return whether they had room for it."""
    beta, _, low, high = state
    drift = beta.sum() - total
    room = np.minimum(np.minimum(beta - low, high - beta), np.abs(beta))
    if abs(drift) >= room.sum():
        return bool(abs(drift) <= 1e-12 * np.abs(beta).sum())
    beta -= room * (drift / room.sum())
    return True


@kernel
def _pass(
    rows: _Rows,
    active: Indices,
    weights: Floats,
    sums: Floats,
    stiffness: float,
    epsilon: float,
    last_gap: float,
    seed: int,
) -> tuple[int, float]:
    """Visit rows in random order. Return how many stay active, now at the front, and the gap."""
    features, values, w = advance(rows.features, 0), advance(rows.values, 0), advance(weights, 0)
    order, count = advance(active, 0), len(active)
    for place in range(count):
        other = place + random_below(seed, place, count - place)
        order[place], order[other] = order[other], order[place]
    drift, shift, top, bottom, kept = sums[_DRIFT], sums[_SHIFT], 0.0, 0.0, 0
    for place in range(count):
        prefetch(rows.records, 8 * order[min(place + 8, count - 1)])
        coming = advance(rows.records, 8 * order[min(place + 2, count - 1)])
        for entry in range(int(coming[_START]), int(coming[_STOP]), 8):
            prefetch(values, entry)
            prefetch(features, entry)
        row = advance(rows.records, 8 * order[place])
        beta, start, stop = row[_BETA], int(row[_START]), int(row[_STOP])
        even = odd = 0.0
        for entry in range(start, stop - 1, 2):
            even += w[features[entry]] * values[entry]
            odd += w[features[entry + 1]] * values[entry + 1]
        if (stop - start) & 1:
            even += w[features[stop - 1]] * values[stop - 1]
        residual = row[_TARGET] - (even + odd) + shift + (row[_ALONG_MEAN] - stiffness) * drift
        up, down = offsets(beta, row[_LOW], row[_HIGH], epsilon)
        if max(residual + up, -(residual + down)) < -last_gap / 2:
            continue
        order[kept], order[place] = order[place], order[kept]
        kept += 1
        top, bottom = max(top, residual + up), min(bottom, residual + down)
        reach = row[_REACH]
        row[_BETA] = response(beta + reach * residual, reach * epsilon, row[_LOW], row[_HIGH])[0]
        change = row[_BETA] - beta
        if change:
            drift, shift = drift + change, shift + change * row[_ALONG_MEAN]
            for entry in range(start, stop):
                w[features[entry]] += change * values[entry]
    sums[_DRIFT], sums[_SHIFT] = drift, shift
    return kept, top - bottom
