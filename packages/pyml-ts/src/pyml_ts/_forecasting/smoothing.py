"""The Holt-Winters recursion, its exact gradient, and the search over both weights and start.

A *point* is alpha, beta and gamma, then the level, the slope and the season at the start. The
search holds each weight as an angle whose squared sine it is, so it needs no bounds.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.control import atomic_read
from pyml_array.machine.pointers import advance, unpacked
from pyml_ts._forecasting.search import minimize
from pyml_ts._series import Floats

SQUARED, SYMMETRIC, ABSOLUTE, RELATIVE, SQUARED_RELATIVE = range(5)
LEVEL, SLOPE, SEASON = 3, 4, 5
_EXACT = 1e-28  # a mean squared error that is only rounding
_TOLERANCE = 1e-5  # in units of log-likelihood
_ROUGH_TOLERANCE = 1e-4  # for each value
_MOST_ROUNDS = 6
# Each search's weights, and how many cycles its start is averaged over; 0 is all of them.
_SEARCHES = np.array(
    [
        [0.3, 0.02, 0.03, 0],
        [0.02, 0.02, 0.02, 0],
        [0.15, 0.5, 0.4, 2],
        [0.8, 0.15, 0.3, 2],
        [0.95, 0.9, 0.3, 2],
    ]
)
_SHORT = 48  # values; only such series have been seen to need the last search
_GRID = np.array([0.02, 0.1, 0.3, 0.6, 0.95])
_LANES, _ZOOMS = 64, 4


class Smoother(NamedTuple):
    """A model's settings and scratch arrays. `given` holds the weights, NaN where searched."""

    period: int
    has_slope: bool
    is_multiplicative: bool
    estimates_start: bool
    measure: int
    given: Any
    point: Any
    season: Any
    bases: Any  # level plus slope, before each value
    seasons: Any  # the seasonal term used for each value
    pulls: Any  # the derivative of the loss by each prediction
    flag: Any


class _Series(NamedTuple):
    """Values, of which `first` is the first to be predicted. Adding `offset` undoes centring."""

    y: Any
    first: int
    length: int
    offset: float


@kernel
def fit_smoothers(
    smoother: Smoother,
    values: Floats,
    starts: Any,
    offsets: Floats,
    points: Floats,
    ends: Floats,
    fitted: Floats,
    losses: Floats,
) -> None:
    """For each row of `values`, find the best point, the point after its last value, and more."""
    work = unpacked(smoother)
    length, size = values.shape[1], points.shape[1]
    for row in range(len(values)):
        first, y = (
            0 if work.estimates_start else work.period,
            advance(values, row * length + starts[row]),
        )
        series = _Series(y, first, length - starts[row], offsets[row])
        is_single = work.period == 1 and not work.has_slope and math.isnan(work.given[0])
        if is_single and work.estimates_start and work.measure == SQUARED:
            _search_single(series, points[row])
        else:
            _search(work, series, points[row])
        for i in range(size):
            work.point[i] = ends[row, i] = points[row, i]
        losses[row], ends[row, LEVEL], ends[row, SLOPE] = _smooth(work, series)
        for i in range(work.period):
            ends[row, SEASON + i] = work.season[(series.length + i) % work.period]
        for t in range(first, series.length):
            fitted[row, starts[row] + t] = _joined(work, work.bases[t], work.seasons[t])


@inlined
def _joined(work: Any, base: float, season: float) -> float:
    return base * season if work.is_multiplicative else base + season


@inlined
def _without(work: Any, value: float, part: float) -> float:
    return value / part if work.is_multiplicative else value - part


@inlined
def _loss(measure: int, error: float, actual: float) -> tuple[float, float]:
    """Return one value's loss, and its derivative by the prediction."""
    if measure == SQUARED:
        return error * error, -2 * error
    if measure == SQUARED_RELATIVE:
        return (error / actual) ** 2, -2 * error / actual**2
    pull = -math.copysign(1.0, error)
    if measure == SYMMETRIC:
        weight = 2 / max(abs(actual) + abs(actual - error), 1e-100)
        loss = weight * abs(error)
        return loss, weight * (pull - loss / 2 * math.copysign(1.0, actual - error))
    weight = 1 / abs(actual) if measure == RELATIVE else 1.0
    return weight * abs(error), weight * pull


@subroutine
def _smooth(work: Any, series: Any) -> tuple[float, float, float]:
    """Run from `work.point`. Return the summed loss, and the last level and slope."""
    point, season = work.point, work.season
    alpha, beta, gamma, level, slope = point[0], point[1], point[2], point[LEVEL], point[SLOPE]
    if atomic_read(work.flag, 0):
        return np.inf, level, slope
    for i in range(work.period):
        season[i] = point[SEASON + i]
    total, phase, is_positive = 0.0, 0, True
    for t in range(series.first, series.length):
        value, term = series.y[t], season[phase]
        level += slope
        work.bases[t], work.seasons[t] = level, term
        if not math.isnan(value):
            is_positive &= (level > 0) & (term > 0)
            error = value - _joined(work, level, term)
            loss, work.pulls[t] = _loss(work.measure, error, value + series.offset)
            total += loss
            surprise = _without(work, value, term) - level
            level += alpha * surprise
            slope += alpha * beta * surprise
            if work.period > 1:
                season[phase] = term + gamma * (_without(work, value, level) - term)
        phase = phase + 1 if phase + 1 < work.period else 0
    is_valid = total < np.inf and (is_positive or not work.is_multiplicative)
    return total if is_valid else np.inf, level, slope


@subroutine
def _differentiate(work: Any, series: Any, gradient: Floats) -> None:
    """Go back over the last run, for the summed loss's gradient by the point."""
    alpha, beta, gamma = work.point[0], work.point[1], work.point[2]
    by_alpha = by_beta = by_gamma = by_level = by_slope = 0.0
    for i in range(work.period):
        gradient[SEASON + i] = 0
    phase = (series.length - 1) % work.period
    for t in range(series.length - 1, series.first - 1, -1):
        value, base, term, pull = series.y[t], work.bases[t], work.seasons[t], work.pulls[t]
        if not math.isnan(value):
            adjusted = _without(work, value, term)
            surprise = adjusted - base
            level = base + alpha * surprise
            seen, by_term = _without(work, value, level), gradient[SEASON + phase]
            if work.period > 1:
                by_gamma += by_term * (seen - term)
                by_level -= by_term * gamma * (seen / level if work.is_multiplicative else 1.0)
            by_step = by_level + beta * by_slope
            by_alpha += surprise * by_step
            by_beta += alpha * surprise * by_slope
            if work.is_multiplicative:
                through = pull * base - alpha * by_step * (adjusted / term)
                by_level += pull * term - alpha * by_step
            else:
                through = pull - alpha * by_step
                by_level += through
            if work.period > 1:
                gradient[SEASON + phase] = by_term * (1 - gamma) + through
        by_slope += by_level
        phase = phase - 1 if phase else work.period - 1
    gradient[0], gradient[1], gradient[2] = by_alpha, by_beta, by_gamma
    gradient[LEVEL], gradient[SLOPE] = by_level, by_slope


@subroutine
def _cost_at(work: Any, series: Any, x: Floats) -> tuple[float, float]:
    """Return a cost in units of log-likelihood, and its derivative by the summed loss."""
    for i in range(len(x)):
        work.point[i] = x[i]
    for i in range(LEVEL):
        work.point[i] = math.sin(x[i]) ** 2 if math.isnan(work.given[i]) else work.given[i]
    total = _smooth(work, series)[0] + _EXACT * series.length
    count = series.length / (2 if work.measure in (SQUARED, SQUARED_RELATIVE) else 1)
    return count * math.log(total), count / total


@subroutine
def _objective(problem: Any, x: Floats, gradient: Floats) -> float:
    work, series = problem
    cost, factor = _cost_at(work, series, x)
    if cost < np.inf:
        _differentiate(work, series, gradient)
        for i in range(len(x)):
            gradient[i] *= factor * math.sin(2 * x[i]) if i < LEVEL else factor
    return cost


@subroutine
def _cycle_mean(work: Any, series: Any, cycle: int) -> float:
    total, count = 0.0, 0
    for t in range(cycle * work.period, (cycle + 1) * work.period):
        if not math.isnan(series.y[t]):
            total, count = total + series.y[t], count + 1
    return total / np.float64(count)


@subroutine
def _guess_start(work: Any, series: Any, cycles: int, x: Floats) -> None:
    """Take the slope from `cycles` cycles. The classical start has its season from the first."""
    period, slope = work.period, 0.0
    level = _cycle_mean(work, series, 0)
    for later in range(cycles - 1, series.length // period if work.has_slope else 0):
        mean = _cycle_mean(work, series, later)
        if not math.isnan(mean):
            slope = (mean - level) / (later * period)
            break
    counts = np.zeros(period)
    for i in range(period):
        x[SEASON + i] = 0
    drift = slope if work.estimates_start and not work.is_multiplicative else 0.0
    for cycle in range(series.length // period):
        mean = _cycle_mean(work, series, cycle)
        for i in range(period):
            value = series.y[cycle * period + i]
            is_wanted = counts[i] < (cycles if work.estimates_start else 1)
            if is_wanted and not math.isnan(value):
                x[SEASON + i] += _without(work, value, mean + drift * (i - (period - 1) / 2))
                counts[i] += 1
    for i in range(period):
        x[SEASON + i] = x[SEASON + i] / counts[i] if counts[i] else 1.0 * work.is_multiplicative
    x[LEVEL], x[SLOPE] = level, slope
    if work.estimates_start:
        before = level - slope * (period + 1) / 2
        x[LEVEL] = max(before, level / 2) if work.is_multiplicative else before


@subroutine
def _measure_curvature(work: Any, series: Any, x: Floats, curvature: Floats) -> None:
    """Estimate the Hessian's diagonal from how far a nudge to each entry moves the predictions."""
    predictions, squares = np.empty(series.length), _EXACT * series.length
    _cost_at(work, series, x)
    for t in range(series.first, series.length):
        predictions[t] = _joined(work, work.bases[t], work.seasons[t])
        if not math.isnan(series.y[t]):
            squares += (series.y[t] - predictions[t]) ** 2
    variance = squares / series.length
    for i in range(SEASON + 1):
        if i < LEVEL:
            is_free, nudge = math.isnan(work.given[i]), 0.01
        else:
            exists = (i != SLOPE or work.has_slope) and (i != SEASON or work.period > 1)
            is_free, nudge = work.estimates_start and exists, 1e-4 * math.sqrt(variance)
        curvature[i] = np.inf
        if is_free:
            kept, moved = x[i], 0.0
            x[i] += nudge
            _cost_at(work, series, x)
            x[i] = kept
            for t in range(series.first, series.length):
                moved += (_joined(work, work.bases[t], work.seasons[t]) - predictions[t]) ** 2
            curvature[i] = moved / (nudge**2 * variance) + (10 if i < LEVEL else 1e-3 / variance)
    for i in range(SEASON + 1, len(x)):
        curvature[i] = curvature[SEASON]


@subroutine
def _move_to_best_of_grid(work: Any, series: Any, x: Floats) -> None:
    lowest, best, size = np.inf, 0, len(_GRID)
    for number in range(size**LEVEL + 1):
        digits, is_new = number if number < size**LEVEL else best, True
        for i in range(LEVEL):
            x[i] = math.asin(math.sqrt(_GRID[digits % size]))
            is_new &= math.isnan(work.given[i]) or digits % size == 0
            digits //= size
        if is_new:
            cost = _cost_at(work, series, x)[0]
            if cost < lowest:
                lowest, best = cost, number


@subroutine
def _search_single(series: Any, best: Floats) -> None:
    """Zoom in on single smoothing's weight, trying a row of them in each pass.

    The errors are linear in the first level, so the best one for each weight follows from sums.
    """
    weights, levels, shares = np.empty(_LANES), np.empty(_LANES), np.empty(_LANES)
    squares, products, norms = np.empty(_LANES), np.empty(_LANES), np.empty(_LANES)
    low, high = 0.0, math.pi / 2
    for i in range(len(best)):
        best[i] = 0
    for zoom in range(_ZOOMS):
        lanes = _LANES // 4 if zoom else _LANES  # a minimum near 0 can be narrow
        gap = (high - low) / (lanes - 1)
        for i in range(lanes):
            weights[i], levels[i], shares[i] = math.sin(low + i * gap) ** 2, series.y[0], 1.0
            squares[i] = products[i] = norms[i] = 0.0
        for t in range(series.length):
            value = series.y[t]
            if not math.isnan(value):
                for i in range(lanes):
                    error, share = value - levels[i], shares[i]
                    squares[i] += error * error
                    products[i] += error * share
                    norms[i] += share * share
                    levels[i] += weights[i] * error
                    shares[i] = share * (1 - weights[i]) if share > 1e-30 else 0.0
        chosen = 0
        for i in range(lanes):
            squares[i] -= products[i] ** 2 / norms[i]
            chosen = i if squares[i] < squares[chosen] else chosen
        best[0], best[LEVEL] = weights[chosen], series.y[0] + products[chosen] / norms[chosen]
        low, high = low + max(chosen - 1, 0) * gap, low + min(chosen + 1, lanes - 1) * gap


@subroutine
def _search(work: Any, series: Any, best: Floats) -> None:
    """Descend from several points, since short series often have several minima."""
    size, lowest = len(best), np.inf
    x, curvature, reach = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        reach[i] = 0.3 if i < LEVEL else np.inf
    listed = len(_SEARCHES) - (series.length > _SHORT)
    for attempt in range(listed + (0 if work.estimates_start else 1)):
        is_listed = attempt < listed
        uses_all = is_listed and work.estimates_start and not _SEARCHES[attempt, LEVEL]
        _guess_start(work, series, series.length // work.period if uses_all else 2, x)
        if is_listed:
            for i in range(LEVEL):
                x[i] = math.asin(math.sqrt(_SEARCHES[attempt, i]))
        else:
            _move_to_best_of_grid(work, series, x)
        for _ in range(20 if work.is_multiplicative else 0):  # a slope may take the level below 0
            if _cost_at(work, series, x)[0] < np.inf:
                break
            x[1] /= 2
            if work.estimates_start:
                x[SLOPE] = 0
        for _ in range(4):  # with a long season, a large beta makes the errors explode
            if _cost_at(work, series, x)[0] > lowest + series.length:
                x[1] /= 2
        cost, tolerance = np.inf, _ROUGH_TOLERANCE * series.length
        for _ in range(_MOST_ROUNDS):  # the scales change on the way, so they are measured anew
            _measure_curvature(work, series, x, curvature)
            before = cost
            cost = minimize(_objective, (work, series), x, curvature, reach, tolerance)
            tolerance, distance = _TOLERANCE, 0.0
            for i in range(LEVEL):
                distance += abs(math.asin(math.sqrt(work.point[i])) - math.asin(math.sqrt(best[i])))
            is_futile = cost > lowest + 4 or (cost > lowest and distance < 0.08)
            if is_futile or not cost < before - 0.05:
                break
        if cost < lowest or attempt == 0:
            lowest = _cost_at(work, series, x)[0]
            for i in range(size):
                best[i] = work.point[i]
