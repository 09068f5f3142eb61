"""Maximum likelihood for the Kalman filter's variances, with the regressors profiled out.

The search holds a standard deviation as `unit * sinh(x)`, where the unit is about the least that
the series could reveal. That is a logarithm for large ones, and still reaches 0.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.pointers import advance, unpacked
from pyml_ts._forecasting.kalman import (
    LEVEL,
    NOISE,
    PARTS,
    Filter,
    filter_covariances,
    filter_means,
    read_state,
    smooth,
)
from pyml_ts._forecasting.search import minimize
from pyml_ts._series import Floats

LEAST_NOISE = 1e-13  # of the series' variance; below it, rounding would swamp the covariances
_TOLERANCE = 1e-4
# Where searches may start: for the noise, the level, the trend and the seasons, how far each
# variance lies from its unit (0) towards the size of the one-step errors (1), in logarithms.
_PROBES = np.array(
    [
        [1.0, 0.6, 0.25, 0.3],
        [1.0, 0.3, 0.55, 0.3],
        [1.0, 0.3, 0.8, 0.6],
        [0.6, 0.95, 0.3, 0.5],
        [0.6, 0.6, 0.95, 0.5],
        [0.6, 0.6, 0.4, 0.95],
    ]
)
_DESCENTS = 2


class Results(NamedTuple):
    """Each array has an entry per series."""

    variances: Any  # on entry, NaN for those to estimate
    sums: Any  # of the squared standardised errors, and of the logarithms of their variances
    coefficients: Any
    triangle: Any  # R of the filtered regressors' QR factors
    states: Any  # the last state of each regressor's filter, and then the series'
    covariance: Any
    parts: Any
    one_step: Any  # predictions, and their variances


class _Problem(NamedTuple):
    work: Any
    length: int
    columns: Any  # the regressors, and last the series
    errors: Any  # for each of those
    triangle: Any
    sums: Any
    given: Any
    units: Any
    variances: Any
    nothing: Any


@kernel
def fit_filters(
    model: Filter, values: Floats, starts: Any, regressors: Floats, results: Results
) -> None:
    """Fit and smooth each row of `values`. `sums` is left as it was if that fails."""
    work, count, size = unpacked(model), len(regressors), results.variances.shape[1]
    for row in range(len(values)):
        start = starts[row]
        length = values.shape[1] - start
        columns, errors = np.empty((count + 1, length)), np.empty((count + 1, length))
        for t in range(length):
            value = columns[count, t] = values[row, start + t]
            for i in range(count):
                columns[i, t] = np.nan if math.isnan(value) else regressors[i, start + t]
        triangle, variances, nothing = results.triangle[row], np.empty(size), np.empty((0, 0))
        given, units, sums = results.variances[row], np.empty(size), np.empty(2)
        problem = _Problem(
            work, length, columns, errors, triangle, sums, given, units, variances, nothing
        )
        if not _search(problem) < np.inf:
            continue
        for i in range(size):
            given[i] = variances[i]
        results.sums[row, 0], results.sums[row, 1] = sums[0], sums[1]

        coefficients, y = results.coefficients[row], advance(columns, count * length)
        for i in range(count - 1, -1, -1):
            rest = triangle[i, count]
            for j in range(i + 1, count):
                rest -= triangle[i, j] * coefficients[j]
            coefficients[i] = rest / triangle[i, i]
            for t in range(length):
                y[t] -= coefficients[i] * columns[i, t]
        parts, scratch = np.empty((work.parts, length)), advance(errors, 0)
        for i in range(count + 1):
            filter_means(work, advance(columns, i * length), length, scratch, parts)
            read_state(work, length, results.states[row, i], results.covariance[row])
        for t in range(length):
            prediction = 0.0
            for part in range(work.parts):
                prediction += parts[part, t]
            results.one_step[row, 0, start + t] = prediction
            results.one_step[row, 1, start + t] = work.spreads[t]
        smooth(work, y, length, scratch, units)
        filter_covariances(work, y, length, variances, parts)
        for part in range(work.parts):
            for t in range(length):
                results.parts[row, part, start + t] = parts[part, t]


@subroutine
def _cost_at(problem: Any, x: Floats) -> float:
    """Return minus the log-likelihood, but for a constant, and leave the errors of the series."""
    work, length, errors, variances = (
        problem.work,
        problem.length,
        problem.errors,
        problem.variances,
    )
    for i in range(len(x)):
        is_free = math.isnan(problem.given[i])
        variances[i] = problem.units[i] * math.sinh(x[i]) ** 2 if is_free else problem.given[i]
    variances[NOISE] += LEAST_NOISE
    last = len(errors) - 1
    y = advance(problem.columns, last * length)
    if not filter_covariances(work, y, length, variances, problem.nothing):
        return np.inf
    squares = 0.0
    for i in range(last + 1):
        column, own = advance(problem.columns, i * length), advance(errors, i * length)
        filter_means(work, column, length, own, problem.nothing)
        for j in range(i + 1):  # Gram-Schmidt, weighted by the errors' precisions
            squares = 0.0
            for t in range(length):
                squares += errors[j, t] * errors[i, t] / work.spreads[t]
            if j < i:
                problem.triangle[j, i] = squares / problem.triangle[j, j]
                share = problem.triangle[j, i] / problem.triangle[j, j]
                for t in range(length):
                    errors[i, t] -= share * errors[j, t]
        problem.triangle[i, i] = math.sqrt(squares)
    logarithms = 0.0
    for t in range(length):
        if not math.isnan(y[t]):
            logarithms += math.log(work.spreads[t])
    problem.sums[0], problem.sums[1] = squares, logarithms
    return (squares + logarithms) / 2 if squares < np.inf else np.inf


@subroutine
def _objective(problem: Any, x: Floats, gradient: Floats) -> float:
    cost = _cost_at(problem, x)
    if cost < np.inf:
        last = (len(problem.errors) - 1) * problem.length
        y, errors = advance(problem.columns, last), advance(problem.errors, last)
        smooth(problem.work, y, problem.length, errors, gradient)
        for i in range(len(x)):
            gradient[i] *= -problem.units[i] * math.sinh(2 * x[i])
    return cost


@subroutine
def _place(problem: Any, probe: int, error_size: float, x: Floats) -> None:
    """Set the units for one-step errors of about this variance, and put `x` at a probe."""
    length, order = float(problem.length), problem.work.sizes[0]
    for i in range(len(x)):
        if i == NOISE:
            span = math.sqrt(length)
        elif i > PARTS:
            span = length * length / (problem.work.sizes[i - PARTS] + 1)
        else:
            span = length * length if i == LEVEL else 40 * (length / 6 + 1) ** (2 * order)
        problem.units[i] = error_size / span
        x[i] = math.asinh(span ** (_PROBES[probe, min(i, PARTS + 1)] / 2))


@subroutine
def _error_size(problem: Any) -> float:
    """Return the factor by which the last run's variances should grow, its start aside."""
    y, errors = problem.columns[-1], problem.errors[-1]
    squares, count = 0.0, 0
    for part in range(problem.work.parts):
        count -= problem.work.sizes[part]
    for t in range(problem.length):
        if not math.isnan(y[t]):
            count += 1
            squares += errors[t] ** 2 / problem.work.spreads[t] if count > 0 else 0.0
    return squares / max(count, 1)


@subroutine
def _search(problem: Any) -> float:
    """Descend from the likeliest probes, and end with a run at the best variances."""
    size, free = len(problem.given), 0
    x, best, curvature, reach = np.zeros(size), np.zeros(size), np.empty(size), np.empty(size)
    for i in range(size):
        free += math.isnan(problem.given[i])
    costs, error_sizes, error_size = np.empty(len(_PROBES)), np.empty(len(_PROBES)), 1e-3
    for probe in range(len(_PROBES) if free else 0):
        for _ in range(3):
            _place(problem, probe, error_size, x)
            costs[probe], error_sizes[probe] = _cost_at(problem, x), error_size
            if not costs[probe] < np.inf:
                break
            factor = _error_size(problem)
            error_size = error_sizes[probe] = min(
                max(error_size * factor, LEAST_NOISE / 100), 100.0
            )
            if 0.2 < factor < 5:  # near enough to tell what the right size would gain
                costs[probe] -= problem.length * (factor - 1 - math.log(factor)) / 2
                break
    lowest, chosen = np.inf, 0
    for _ in range(_DESCENTS if free else 0):
        probe = 0
        for other in range(len(_PROBES)):
            probe = other if costs[other] < costs[probe] else probe
        costs[probe] = np.inf
        _place(problem, probe, error_sizes[probe], x)
        for i in range(size):
            share = problem.units[i] * math.sinh(x[i]) ** 2 / error_sizes[probe]
            power = 1 / (2 * problem.work.sizes[0]) if i == PARTS else 1.0 if i == NOISE else 0.5
            guess = 1 + problem.length * share**power * (1.0 if i == NOISE else 0.3)
            curvature[i], reach[i] = guess if math.isnan(problem.given[i]) else np.inf, 1.5
        cost = np.inf
        for rough in range(int(lowest < np.inf), -1, -1):  # a rival is polished only if it wins
            if cost == np.inf or cost < lowest:
                tolerance = _TOLERANCE * (500 if rough else 1)
                cost = minimize(_objective, problem, x, curvature, reach, tolerance)
        if cost < lowest:
            lowest, chosen = cost, probe
            for i in range(size):
                best[i] = x[i]
    if free:
        _place(problem, chosen, error_sizes[chosen], x)
    return _cost_at(problem, best)
