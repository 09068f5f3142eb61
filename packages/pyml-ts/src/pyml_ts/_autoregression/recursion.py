"""Running an autoregression on from the end of its series."""

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.memory import read_only, require_memory
from pyml_ts._series import Floats

_WORK_PER_CALL = 2**26
_NEGLIGIBLE = 1e-12  # of the one-step variance
_TINY = 1e-290  # a forecast that decays further would crawl through the denormal numbers


def extended(coef: Floats, latest: Floats, steps: int) -> Floats:
    """Return the next `steps` values of each series, given its `latest` ones, newest first."""
    order = coef.shape[1]
    values = np.zeros((len(coef), order + steps))
    values[:, :order] = latest[:, ::-1]
    weights, step = read_only(coef.astype(np.float64)), _WORK_PER_CALL // (coef.size + 1) + 1
    for start in range(order, order + steps, step):
        _extend(weights, values, start, min(start + step, order + steps))
    return values[:, order:]


def estimate_latest(
    series: Floats, means: Floats, coef: Floats, orders: NDArray[np.int64], latest: Floats
) -> Floats:
    """Fill the gaps in `latest`, and return the estimates' errors: (series, sources, lags)."""
    count, lags = coef.shape
    sources = {}
    for own in np.flatnonzero(np.isnan(latest).any(axis=1)):
        order = orders[own]
        latest[own, :order], sources[own] = _filtered(series[own] - means[own], coef[own, :order])
    most = max(map(len, sources.values()), default=0)
    require_memory(8 * count * most * lags, "estimating the gaps", "Lower the order")
    errors = np.zeros((count, most, lags))
    for own, rows in sources.items():
        errors[own, : len(rows), : orders[own]] = rows
    return errors


def _filtered(values: Floats, coef: Floats) -> tuple[Floats, Floats]:
    """Condition the latest values on all that follows the last complete run of them."""
    order, gaps = len(coef), np.append(-1, np.flatnonzero(np.isnan(values)))
    start = gaps[1:][np.diff(gaps) > order][-1]
    latest, covariance = values[start - order : start][::-1], np.zeros((order, order))
    for value in values[start:]:
        ties = coef @ covariance
        ties = np.append(ties @ coef + 1, ties[:-1])
        latest = np.append(coef @ latest, latest[:-1])
        covariance[1:, 1:] = covariance[:-1, :-1]
        covariance[0] = covariance[:, 0] = ties
        if not np.isnan(value):
            latest += ties * ((value - latest[0]) / ties[0])
            covariance -= np.outer(ties, ties / ties[0])
    variances, directions = np.linalg.eigh(covariance)
    counts = variances > _NEGLIGIBLE
    return latest, (directions[:, counts] * np.sqrt(variances[counts])).T


@kernel
def _extend(coef: Floats, values: Floats, start: int, stop: int) -> None:
    for own in range(len(coef)):
        for t in range(start, stop):
            value = 0.0
            for lag in range(coef.shape[1] - 1, -1, -1):
                value += coef[own, lag] * values[own, t - 1 - lag]
            values[own, t] = 0.0 if abs(value) < _TINY else value
