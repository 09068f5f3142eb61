"""Partial autocorrelations by Burg's method and by Yule-Walker, and the coefficients they imply."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.formula import equal, where
from pyml_array.jit import kernel, subroutine
from pyml_array.machine.vector import first, lanes, load, native, splat, store, total
from pyml_array.parameters import choice
from pyml_array.threads import parallel_for, threads_for
from pyml_ts._series import Floats, Panel
from pyml_ts._statistics.centering import centered
from pyml_ts._statistics.products import lag_products

MOST_LAGS = 10_000
_WORK_PER_PART, _WORK_PER_CALL = 2**20, 2**26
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
    count: Floats
    correlations: Floats
    evidence: Floats


def method_for(panel: Panel, method: object) -> str:
    """Check the name of a method, and that it can take the series' gaps."""
    name = choice(method, "method", ("burg", "yule-walker"))
    if name == "yule-walker":
        try:
            panel.require_no_gaps(late_starts=True)
        except InputError as error:
            raise InputError(f"{error}, or use method='burg', which allows for them") from None
    return name


def partials(series: Floats, lags: int, method: str, demean: bool = True) -> Partials:
    """Estimate the rows of `series`, in parallel. Yule-Walker allows gaps only at the start."""
    count, length = series.shape
    facts, (correlations, evidence) = np.empty((4, count)), np.zeros((2, count, lags))
    work = (length + lags) * (lags + 1)
    step = max(1, _WORK_PER_PART // work)

    def estimate(part: int) -> None:
        own = slice(part * step, (part + 1) * step)
        values, facts[0, own], facts[1, own], facts[3, own] = centered(series[own], demean)
        counts = facts[3, own]
        if method == "burg":
            errors, lags_per_call = (values, values.copy()), max(1, _WORK_PER_CALL // values.size)
            results = facts[2, own], correlations[own], evidence[own]
            for lag in range(0, lags + 1, lags_per_call):
                _burg(errors, lag, min(lag + lags_per_call, lags + 1), counts, results)
        else:
            present = (row[length - int(size) :] for row, size in zip(values, counts, strict=True))
            sums = np.array([lag_products(row, row, lags) for row in present])
            facts[2, own], evidence[own] = sums[:, 0] / counts, counts[:, np.newaxis]
            _levinson(sums, correlations[own])

    parallel_for(-(-count // step), estimate, threads_for(count * work, _WORK_PER_PART))
    mean, scale, variance, counts = facts
    return Partials(mean, scale, variance, counts, correlations, evidence)


def coefficients(correlations: Floats, orders: NDArray[np.int64]) -> Floats:
    """Return each series' coefficients at its own order, padded with zeros to the largest."""
    coef = np.zeros((len(orders), orders.max()))
    step = max(1, _WORK_PER_CALL // (1 + coef.shape[1] ** 2))
    for start in range(0, len(coef), step):
        _coefficients(correlations[start:], orders[start:], coef[start : start + step])
    return coef


@kernel
def _burg(
    errors: tuple[Floats, Floats],
    first_lag: int,
    stop_lag: int,
    counts: Floats,
    results: tuple[Floats, Floats, Floats],
) -> None:
    """Take the forward and backward errors through some lags. Those that touch a gap are NaN."""
    (forward, backward), (variance, correlations, evidence) = errors, results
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
def _levinson(covariances: Floats, correlations: Floats) -> None:
    coef = np.empty(correlations.shape[1])
    for own in range(len(covariances)):
        variance = covariances[own, 0]
        for order in range(len(coef)):
            if variance <= _EXACT * covariances[own, 0]:
                break
            rest = covariances[own, order + 1]
            for lag in range(order):
                rest -= coef[lag] * covariances[own, order - lag]
            partial = correlations[own, order] = min(max(rest / variance, -1), 1)
            variance *= (1 - partial) * (1 + partial)
            _add_lag(coef, order, partial)


@kernel
def _coefficients(correlations: Floats, orders: NDArray[np.int64], coef: Floats) -> None:
    for own in range(len(coef)):
        for order in range(orders[own]):
            _add_lag(coef[own], order, correlations[own, order])


@subroutine
def _add_lag(coef: Floats, order: int, partial: float) -> None:
    for low in range((order + 1) // 2):
        high = order - 1 - low
        coef[low], coef[high] = coef[low] - partial * coef[high], coef[high] - partial * coef[low]
    coef[order] = partial
