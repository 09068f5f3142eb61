"""The losses, with their gradients and hessians."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import equal, exp, log, maximum, softplus, where
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.pointers import advance, unpacked
from pyml_array.machine.vector import first, lanes, largest, load, native, splat, store, total
from pyml_trees._boosting.work import CHUNK, LOGISTIC, QUANTILE, SOFTMAX, SQUARED, Problem


def quantile_of(values: NDArray[Any], weights: NDArray[Any] | None, share: float) -> float:
    """Return the middle of the numbers that minimise the quantile loss."""
    slack = 1e-12
    if weights is None:
        count = len(values)
        places = math.ceil(share * count * (1 - slack)) - 1, int(share * count * (1 + slack))
        low, high = (min(max(place, 0), count - 1) for place in places)
        ordered = np.partition(values, high)
        return float(ordered[: low + 1 if low < high else high + 1].max() / 2 + ordered[high] / 2)
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    ends = np.searchsorted(running[:-1], share * running[-1] * np.array([1 - slack, 1 + slack]))
    return float(np.sum(values[order[ends]] / 2))


def first_scores(problem: Problem) -> NDArray[np.float64]:
    """Return the constants with the lowest loss."""
    weights = problem.weights if problem.is_weighted else None
    if problem.loss == SQUARED:
        return np.array([np.average(problem.targets, weights=weights)])
    if problem.loss == QUANTILE:
        return np.array([quantile_of(problem.targets, weights, problem.quantile)])
    sizes = np.bincount(problem.targets.astype(np.intp), weights, max(problem.outputs, 2))
    logs = np.log(np.maximum(sizes / sizes.sum(), np.finfo(float).eps))
    return np.asarray(np.diff(logs) if problem.loss == LOGISTIC else logs - logs.mean())


def mean_loss(problem: Problem) -> float:
    """Return the loss at `problem.scores`. It must have been made with `wants_loss`."""
    _differentiate_all(problem)
    return float(problem.losses.sum() / problem.rows)


@kernel
def _differentiate_all(problem: Problem) -> None:
    differentiate(unpacked(problem), 0, problem.rows)


@subroutine
def differentiate(problem: Problem, start: int, stop: int) -> None:
    """Work out the gradients, their peaks and the losses of some whole chunks."""
    kind, rows, outputs = native(problem.scores), problem.rows, problem.outputs
    step = lanes(kind)
    for begin in range(start, stop, CHUNK):
        end, chunk = min(begin + CHUNK, stop), begin // CHUNK
        losses = splat(kind, 0)
        for at in range(begin, end if problem.loss == SOFTMAX else begin, step):
            losses += _softmax(problem, at, end - at)
        for output in range(outputs):
            gradients = advance(problem.gradients, 2 * output * rows)
            steepest = sharpest = splat(kind, 0)
            for at in range(begin, end, step):
                count, target = end - at, load(kind, problem.targets, at, end - at)
                score, weight = (
                    load(kind, problem.scores, output * rows + at, count),
                    _weights(problem, at, count),
                )
                gradient, hessian = score - target, splat(kind, 1)
                if problem.loss == SQUARED:
                    losses += weight * gradient * gradient * 0.5
                elif problem.loss == QUANTILE:
                    slope = where(
                        gradient > 0, 1 - problem.quantile, splat(kind, -problem.quantile)
                    )
                    slope = where(equal(gradient, 0), 0, slope)
                    losses, gradient = losses + weight * gradient * slope, slope
                elif problem.loss == LOGISTIC:
                    against = where(target > 0, -score, score)
                    small = exp(-abs(score))
                    large = 1 / (1 + small)
                    wrong = where(against > 0, large, small * large)
                    gradient, hessian = where(target > 0, -wrong, wrong), small * large * large
                    if problem.wants_loss:
                        losses += weight * softplus(against)
                else:
                    chance = load(kind, gradients, at, count)
                    gradient = where(equal(target, output), chance - 1, chance)
                    hessian = chance * (1 - chance)
                gradient, hessian = gradient * weight, hessian * weight
                store(gradients, at, gradient, count)
                store(gradients, rows + at, hessian, count)
                steepest, sharpest = maximum(steepest, abs(gradient)), maximum(sharpest, hessian)
            peaks = advance(problem.peaks, 2 * (chunk * outputs + output))
            peaks[0], peaks[1] = largest(steepest), largest(sharpest)
        problem.losses[chunk] = total(losses)


@inlined
def _weights(problem: Problem, at: int, count: int) -> Any:
    kind = native(problem.scores)
    if problem.is_weighted:
        return load(kind, problem.weights, at, count)
    return where(first(kind, count), splat(kind, 1), 0)


@inlined
def _softmax(problem: Problem, at: int, count: int) -> Any:
    """Leave the classes' probabilities in the place of their gradients, and return the losses."""
    kind, rows = native(problem.scores), problem.rows
    target = load(kind, problem.targets, at, count)
    top, own, whole = splat(kind, -math.inf), splat(kind, 0), splat(kind, 0)
    for output in range(problem.outputs):
        score = load(kind, problem.scores, output * rows + at, count)
        top, own = maximum(top, score), where(equal(target, output), score, own)
    for output in range(problem.outputs):
        odds = exp(load(kind, problem.scores, output * rows + at, count) - top)
        store(problem.gradients, 2 * output * rows + at, odds, count)
        whole += odds
    for output in range(problem.outputs):
        odds = load(kind, problem.gradients, 2 * output * rows + at, count)
        store(problem.gradients, 2 * output * rows + at, odds / whole, count)
    return _weights(problem, at, count) * (log(whole) + top - own)
