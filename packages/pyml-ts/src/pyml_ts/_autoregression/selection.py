"""From partial autocorrelations to each series' order and coefficients."""

import math
from typing import NamedTuple

import numpy as np

from pyml_array.jit import inlined, kernel
from pyml_ts._series import Floats
from pyml_ts._statistics.partial import Partials, add_lag

_VALUES_PER_LAG = 4  # with fewer, the AIC takes ever higher orders for ever better ones
_WORK_PER_CALL = 2**27
GIVEN, UP_TO_LAST, UP_TO_USUAL = range(3)


class Selection(NamedTuple):
    """A model for each series. The tables have a column for each lag, and are padded with zeros.

    Attributes:
        aic: NaN if gaps rule out the given order, and minus infinity for an exact fit.
        latest: The last values less the mean, newest first.
    """

    order: Floats
    variance: Floats
    aic: Floats
    coef: Floats
    parcor: Floats
    latest: Floats


def selected(series: Floats, found: Partials, rule: int) -> tuple[Selection, bool]:
    """Choose each order by `rule`. Also return whether all in `variance` and `latest` is finite."""
    count, lags = found.correlations.shape
    facts, tables = np.empty((3, count)), np.zeros((3, count, lags))
    step, is_finite = _WORK_PER_CALL // (lags + 1) ** 2 + 1, True
    for start in range(0, count, step):
        is_finite &= _select(series, found, rule, start, min(start + step, count), facts, tables)
    most = int(facts[0, 0] if count == 1 else facts[0].max())
    tables = tables[..., :most].copy()
    return Selection(facts[0], facts[1], facts[2], tables[0], tables[1], tables[2]), is_finite


@kernel
def _select(
    series: Floats, found: Partials, rule: int, start: int, stop: int, facts: Floats, tables: Floats
) -> bool:
    is_finite = True
    for own in range(start, stop):
        order, variance, aic = _best_order(found, own, rule)
        facts[0, own], facts[1, own], facts[2, own] = order, variance, aic
        is_finite &= math.isfinite(variance)
        for lag in range(order):
            add_lag(tables[0, own], lag, found.correlations[own, lag])
            tables[1, own, lag] = found.correlations[own, lag]
            tables[2, own, lag] = series[own, -1 - lag] - found.mean[own]
            is_finite &= math.isfinite(tables[2, own, lag])
    return is_finite


@inlined
def _best_order(found: Partials, own: int, rule: int) -> tuple[int, float, float]:
    count, scale, variance = found.counts[own], found.scale[own], found.variance[own]
    most = min(found.correlations.shape[1], int(count) - 2)
    if rule == UP_TO_USUAL:
        most = min(most, int(10 * math.log10(count) + 0.5), int(count) // _VALUES_PER_LAG)
    elif rule == UP_TO_LAST:
        most = min(most, int(count) // 2)
    aic = count * (math.log(math.tau * variance) + 2 * math.log(scale) + 1) + 2
    best = 0, variance * scale * scale, aic
    for lag in range(most):
        share = (1 - found.correlations[own, lag]) * (1 + found.correlations[own, lag])
        variance *= share
        aic += found.evidence[own, lag] * math.log(share) + 2
        if aic < best[2] or rule == GIVEN:
            best = lag + 1, variance * scale * scale, aic
    return best
