"""A vector autoregression that forgets, and scores each row before it learns from it."""

import math
from typing import NamedTuple

import numpy as np

from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import Pointer, advance, unpacked
from pyml_ts._detectors.gaussian import blend_product, factorize, log_loss, whiten
from pyml_ts._series import Floats
from pyml_ts._statistics.correlation import lagged_sums


class Stage(NamedTuple):
    """One of ChangeFinder's two models, for rows of `size` values."""

    mean: Pointer
    covariances: Pointer  # at lags 0 to the order
    coef: Pointer  # a matrix for each lag from 1
    noise: Pointer  # the covariance of the errors
    history: Pointer  # the last rows, newest first
    recent: Pointer  # the last scores, newest first


def stage_shapes(size: int, order: int, window: int) -> tuple[tuple[int, ...], ...]:
    """Return the shapes of a stage's arrays."""
    square = size, size
    return (size,), (order + 1, *square), (order, *square), square, (order, size), (window,)


def first_stage(rows: Floats, order: int, window: int, stabilizer: float) -> Stage:
    """Estimate a stage from `rows`, ready to replay them from row `order` on."""
    size, mean = rows.shape[1], np.nanmean(rows, axis=0)
    centred = np.nan_to_num(rows - mean)
    covariances = np.array([lagged_sums(centred, lag) for lag in range(order + 1)])
    covariances /= np.count_nonzero(~np.isnan(rows[:, 0]))
    coef = np.zeros((order, size, size))
    _solve_once(covariances, stabilizer, coef, _scratch(size, order))
    noise = covariances[0] - np.einsum("lab,lcb->ac", coef, covariances[1:])
    history = centred[order - 1 :: -1] + mean
    return Stage(mean, covariances, coef, (noise + noise.T) / 2, history, np.zeros(window))


def run_stage(
    stage: Stage, rows: Floats, rate: float, stabilizer: float, hellinger: bool
) -> Floats:
    """Learn from `rows`. Return their scores, and below those the scores' moving means."""
    scores, size = np.empty((2, len(rows))), rows.shape[1]
    run = _run_single if size == 1 else _run_several
    run(stage, rows, rate, stabilizer, hellinger, _scratch(size, len(stage.coef)), scores)
    return scores


def _scratch(size: int, order: int) -> Floats:
    return np.empty(order * (order + 1) * size**2 + 2 * size**2 + 4 * size)


@kernel
def _solve_once(
    covariances: Floats,
    stabilizer: float,
    coef: Floats,
    scratch: Floats,
) -> None:
    order, size, _ = coef.shape
    system = advance(scratch, 0)
    _solve(advance(covariances, 0), stabilizer, advance(coef, 0), system, size, order)


@kernel
def _run_single(
    stage: Stage,
    rows: Floats,
    rate: float,
    stabilizer: float,
    hellinger: bool,
    scratch: Floats,
    scores: Floats,
) -> None:
    """With a constant for the size, the compiler removes most loops."""
    _run(stage, rows, rate, stabilizer, hellinger, scratch, scores, 1)


@kernel
def _run_several(
    stage: Stage,
    rows: Floats,
    rate: float,
    stabilizer: float,
    hellinger: bool,
    scratch: Floats,
    scores: Floats,
) -> None:
    _run(stage, rows, rate, stabilizer, hellinger, scratch, scores, rows.shape[1])


@inlined
def _run(
    arrays: Stage,
    rows: Floats,
    rate: float,
    stabilizer: float,
    hellinger: bool,
    scratch: Floats,
    scores: Floats,
    size: int,
) -> None:
    stage, order, window = unpacked(arrays), len(arrays.coef), len(arrays.recent)
    before, after = advance(scratch, 0), advance(scratch, size)
    error, other = advance(after, size), advance(after, 2 * size)
    lower = advance(other, size)
    old_noise = advance(lower, size * size)
    system = advance(old_noise, size * size)
    for t in range(len(rows)):
        row = advance(rows, t * size)
        _predict(stage, before, size, order)
        if math.isnan(row[0]):
            _stand_in(stage, before, size)
            _push(stage.history, order * size, before, size)
            scores[0, t] = scores[1, t] = math.nan
            continue
        log_determinant = factorize(stage.noise, stabilizer, lower, size)
        for i in range(size):
            error[i] = row[i] - before[i]
        score = log_loss(log_determinant, whiten(lower, error, size), size)

        for i in range(size):
            stage.mean[i] += rate * (row[i] - stage.mean[i])
            error[i] = row[i] - stage.mean[i]
        for lag in range(order + 1):
            for i in range(size):
                other[i] = stage.history[(lag - 1) * size + i] - stage.mean[i] if lag else error[i]
            blend_product(advance(stage.covariances, lag * size * size), rate, error, other, size)
        _solve(stage.covariances, stabilizer, stage.coef, system, size, order)
        _predict(stage, after, size, order)
        for i in range(size):
            error[i], other[i] = row[i] - after[i], after[i] - before[i]
        for i in range(size * size):
            old_noise[i] = stage.noise[i]
        blend_product(stage.noise, rate, error, error, size)
        if hellinger:
            score = _hellinger(
                old_noise, stage.noise, log_determinant, other, stabilizer, lower, size
            )

        _push(stage.history, order * size, row, size)
        scores[0, t], summed = score, 0.0
        for age in range(window):
            summed += score
            score, stage.recent[age] = stage.recent[age], score
        scores[1, t] = summed / window


@inlined
def _predict(stage: Stage, prediction: Pointer, size: int, order: int) -> None:
    for i in range(size):
        summed = 0.0
        for lag in range(order):
            for j in range(size):
                past = stage.history[lag * size + j] - stage.mean[j]
                summed += stage.coef[(lag * size + i) * size + j] * past
        prediction[i] = stage.mean[i] + summed


@inlined
def _stand_in(stage: Stage, prediction: Pointer, size: int) -> None:
    """Bound the prediction that fills a gap, since a discounted model need not be stable."""
    for i in range(size):
        usual = 4 * math.sqrt(abs(stage.covariances[i * size + i]))
        reach = max(usual, abs(stage.history[i] - stage.mean[i]))
        prediction[i] = min(max(prediction[i], stage.mean[i] - reach), stage.mean[i] + reach)


@inlined
def _push(queue: Pointer, length: int, values: Pointer, size: int) -> None:
    for i in range(size):
        value = values[i]
        for place in range(i, length, size):
            value, queue[place] = queue[place], value


@inlined
def _solve(
    covariances: Pointer, stabilizer: float, coef: Pointer, system: Pointer, size: int, order: int
) -> None:
    """Solve the Yule-Walker equations. Discounting can make them indefinite, so it pivots."""
    count = size * order
    width = count + size
    for i in range(order):
        for a in range(size):
            row = advance(system, (i * size + a) * width)
            for j in range(order):
                for b in range(size):
                    cell = a * size + b if j >= i else b * size + a
                    row[j * size + b] = covariances[abs(j - i) * size * size + cell]
            row[i * size + a] += stabilizer
            for b in range(size):
                row[count + b] = covariances[((i + 1) * size + b) * size + a]
    for i in range(count):
        row, best = advance(system, i * width), i
        for j in range(i + 1, count):
            if abs(system[j * width + i]) > abs(system[best * width + i]):
                best = j
        if best != i:
            for k in range(i, width):
                row[k], system[best * width + k] = system[best * width + k], row[k]
        row[i] = 1 / (row[i] if row[i] else stabilizer)
        for j in range(i + 1, count):
            below = advance(system, j * width)
            factor = below[i] * row[i]
            for k in range(i + 1, width):
                below[k] -= factor * row[k]
    for i in range(count - 1, -1, -1):
        row = advance(system, i * width)
        for b in range(size):
            rest = row[count + b]
            for k in range(i + 1, count):
                rest -= row[k] * system[k * width + count + b]
            row[count + b] = rest * row[i]
            coef[(i // size * size + b) * size + i % size] = row[count + b]


@inlined
def _hellinger(
    old: Pointer,
    new: Pointer,
    old_log_determinant: float,
    shift: Pointer,
    stabilizer: float,
    lower: Pointer,
    size: int,
) -> float:
    """Return ∫(√p - √q)² for normal densities whose means are `shift` apart."""
    for i in range(size * size):
        lower[i] = (old[i] + new[i]) / 2
    spread = factorize(lower, stabilizer, lower, size)
    distance = whiten(lower, shift, size) / 8
    if size == 1:
        # The second stage's steps are so small that a difference of logarithms would lose them.
        step = (new[0] - old[0]) / 2
        spread = math.log1p(step / (old[0] + stabilizer) * step / (new[0] + stabilizer)) / 4
    else:
        spread -= (old_log_determinant + factorize(new, stabilizer, lower, size)) / 2
    return -2 * math.expm1(-distance - max(spread, 0.0))
