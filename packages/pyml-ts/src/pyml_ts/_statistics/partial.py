"""Partial autocorrelations by Burg's method and by Yule-Walker."""

from typing import Any, NamedTuple

import numpy as np

from pyml_array import InputError
from pyml_array.formula import equal, where
from pyml_array.jit import kernel, subroutine
from pyml_array.machine.vector import first, lanes, load, native, splat, store, total
from pyml_array.parameters import choice
from pyml_array.threads import parallel_for, threads_for
from pyml_ts._series import Floats, Panel
from pyml_ts._statistics.centering import centered
from pyml_ts._statistics.products import own_lag_products

MOST_LAGS = 10_000
_WORK_PER_PART, _WORK_PER_CALL, _MOST_SHARED_WORK = 2**20, 2**26, 2**30
_EXACT = 1e-28  # a fit that leaves so little of the variance leaves only rounding
_FEWEST_RUNS = 10  # of values without a gap, to estimate a lag from


class Partials(NamedTuple):
    """Facts about several series.

    Attributes:
        variance: In units of `scale` squared.
        correlations: Shape (series, lags), from lag 1. NaN where gaps leave too little to go by.
        evidence: For each of those, the length of a series without gaps that would tell as much.
    """

    mean: Floats
    scale: Floats
    variance: Floats
    counts: Floats
    correlations: Floats
    evidence: Floats


def method_for(panel: Panel, method: object) -> str:
    """Check the name of a method, and that it can take the series' gaps."""
    name = choice(method, "method", ("burg", "yule-walker"))
    if name == "yule-walker" and panel.has_gaps:
        try:
            panel.require_no_gaps(late_starts=True)
        except InputError as error:
            raise InputError(f"{error}, or use method='burg', which allows for them") from None
    return name


def partials(series: Floats, lags: int, method: str, demean: bool = True) -> Partials:
    """Estimate the rows of `series`, in parallel. Yule-Walker allows gaps only at the start."""
    count, length = series.shape
    work = (length + lags) * (lags + 1)
    step = max(1, _WORK_PER_PART // work)
    if step >= count:
        return _estimated(series, lags, method, demean)
    parts: list[Any] = [None] * -(-count // step)

    def estimate(part: int) -> None:
        parts[part] = _estimated(series[part * step : (part + 1) * step], lags, method, demean)

    # Only the calling thread hears Ctrl-C, and it would wait for the others' series.
    threads = threads_for(count * work, _WORK_PER_PART) if work < _MOST_SHARED_WORK else 1
    parallel_for(len(parts), estimate, threads)
    return Partials(*map(np.concatenate, zip(*parts, strict=True)))


def _estimated(series: Floats, lags: int, method: str, demean: bool) -> Partials:
    values, mean, scale, counts = centered(series, demean)
    shape = len(series), lags
    found = Partials(mean, scale, np.zeros(len(series)), counts, np.zeros(shape), np.zeros(shape))
    if method == "burg":
        backward, step = values.copy(), max(1, _WORK_PER_CALL // values.size)
        for lag in range(0, lags + 1, step):
            _burg(values, backward, lag, min(lag + step, lags + 1), found)
    else:
        _levinson(own_lag_products(values, counts, lags), found)
    return found


@kernel
def _burg(
    forward: Floats, backward: Floats, first_lag: int, stop_lag: int, found: Partials
) -> None:
    """Take the forward and backward errors through some lags. Those that touch a gap are NaN."""
    _, _, variance, counts, correlations, evidence = found
    kind, length = native(forward), forward.shape[1]
    width = lanes(kind)
    for own in range(len(forward)):
        for lag in range(first_lag, stop_lag):
            start, pairs = own * length, length - lag
            products = squares = present = splat(kind, 0.0)
            for t in range(0, pairs, width):
                ahead = load(kind, forward, start + lag + t, pairs - t)
                behind = load(kind, backward, start + t, pairs - t)
                square = ahead * ahead + behind * behind
                usable = equal(square, square) & first(kind, pairs - t)
                products += where(usable, ahead * behind, 0.0)
                squares += where(usable, square, 0.0)
                present += where(usable, splat(kind, 1.0), 0.0)
            runs, most_runs = total(present), counts[own] - lag
            if lag == 0:
                variance[own] = total(squares) / (2 * runs)
                continue
            if runs < max(1, min(most_runs, _FEWEST_RUNS)):
                correlations[own, lag - 1] = np.nan
                continue
            is_exact = total(squares) <= _EXACT * runs * variance[own]
            partial = 0.0 if is_exact else min(max(2 * total(products) / total(squares), -1), 1)
            correlations[own, lag - 1] = partial
            evidence[own, lag - 1] = runs * counts[own] / most_runs
            for t in range(0, pairs, width):
                ahead = load(kind, forward, start + lag + t, pairs - t)
                behind = load(kind, backward, start + t, pairs - t)
                store(forward, start + lag + t, ahead - partial * behind, pairs - t)
                store(backward, start + t, behind - partial * ahead, pairs - t)


@kernel
def _levinson(covariances: Floats, found: Partials) -> None:
    correlations = found.correlations
    coef = np.empty(correlations.shape[1])
    for own in range(len(covariances)):
        variance = covariances[own, 0]
        found.variance[own] = variance / found.counts[own]
        for order in range(len(coef)):
            found.evidence[own, order] = found.counts[own]
            if variance <= _EXACT * covariances[own, 0]:
                break
            rest = covariances[own, order + 1]
            for lag in range(order):
                rest -= coef[lag] * covariances[own, order - lag]
            partial = correlations[own, order] = min(max(rest / variance, -1), 1)
            variance *= (1 - partial) * (1 + partial)
            add_lag(coef, order, partial)


@subroutine
def add_lag(coef: Floats, order: int, partial: float) -> None:
    """Turn the coefficients of one order into those of the next."""
    for low in range((order + 1) // 2):
        high = order - 1 - low
        coef[low], coef[high] = coef[low] - partial * coef[high], coef[high] - partial * coef[low]
    coef[order] = partial
