"""Covariances and correlations across time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, whole
from pyml_ts._series import Floats, Panel, as_panel
from pyml_ts._statistics.centering import centered
from pyml_ts._statistics.partial import MOST_LAGS, method_for, partials
from pyml_ts._statistics.products import lag_products

_KINDS = "correlation", "covariance"


def acf(y: Any, max_lag: int | None = None, *, kind: str = "correlation") -> Floats:
    """Return the autocorrelations, or with `kind="covariance"` the autocovariances, from lag 0.

    For a table, entry `[k, i, j]` is between column i at time t + k and column j at time t.
    Pairs with a missing value are left out. `max_lag` is 10 log10(n) by default.

    >>> acf([1, 2, 3, 4], 2)
    array([ 1.  ,  0.25, -0.3 ])
    """
    panel = as_panel(y, gaps=True)
    last = _last_lag(max_lag, panel.form.length)
    if panel.form.single:
        series = _Standard(panel, kind)
        return series.against(series, last)
    return _matrices(panel, range(last + 1), kind)


def ccf(x: Any, y: Any, max_lag: int | None = None, *, kind: str = "correlation") -> Floats:
    """Return the correlations of `x[t + lag]` with `y[t]`, for lags from `-max_lag` to `max_lag`.

    So a peak at a positive lag means that `y` leads `x`. `kind` and gaps are as in `acf`.
    """
    first = as_panel(x, "x", gaps=True)
    later, earlier = (_Standard(each.only_series(), kind) for each in (first, first.beside(y, "y")))
    last = _last_lag(max_lag, first.form.length)
    return np.concatenate([earlier.against(later, last)[:0:-1], later.against(earlier, last)])


def pacf(y: Any, max_lag: int | None = None, *, method: str = "yule-walker") -> Floats:
    """Return the partial autocorrelations from lag 0, with a column for each series of a table.

    `method` is "yule-walker", or "burg", which allows for missing values.
    """
    panel = as_panel(y, gaps=True)
    panel.require_values(2, "a correlation")
    last = _last_lag(max_lag, panel.form.length - int(panel.starts.max()))
    found = partials(panel.values, whole(last, "max_lag", 0, MOST_LAGS), method_for(panel, method))
    _require_spread(panel, found.variance)
    table = np.vstack([np.ones(panel.form.count), found.correlations.T])
    return table[:, 0] if panel.form.single else table


def lagged_covariance(y: Any, lag: int = 0) -> Any:
    """Return the covariances of column i at time t + `lag` with column j at time t, over n."""
    return _matrix(y, lag, "covariance")


def lagged_correlation(y: Any, lag: int = 0) -> Any:
    """Return `lagged_covariance`, divided by the columns' standard deviations."""
    return _matrix(y, lag, "correlation")


def usual_lags(length: int) -> int:
    """Return how many lags are looked at, unless the user says."""
    return min(round(10 * math.log10(length)), length - 1)


def lagged_sums(rows: Floats, lag: int) -> Floats:
    """Return the sum of the outer products of each row with the one `lag` before it."""
    return rows[lag:].T @ rows[: len(rows) - lag]


class _Standard:
    """Centred series, with zeros in their gaps. Their covariances times `units` are of `kind`."""

    def __init__(self, panel: Panel, kind: str) -> None:
        self.is_correlation = choice(kind, "kind", _KINDS) == "correlation"
        self.values, _, self.units, counts = centered(panel.values)
        self.present: Floats | None = None
        if counts.min() < max(panel.form.length, 2):
            panel.require_values(2, f"a {kind}")
            self.present = 1.0 - np.isnan(self.values)
            np.nan_to_num(self.values, copy=False)
        if self.is_correlation:
            variances = np.array([lag_products(row, row, 0)[0] for row in self.values]) / counts
            _require_spread(panel, variances)
            self.units = 1 / np.sqrt(variances)

    def against(self, earlier: "_Standard", last: int) -> Floats:
        """Pair the first series with that of `earlier`, at lags up to `last`."""
        own = self.values[0]
        sums = lag_products(own, own if earlier is self else earlier.values[0], last)
        pairs = None
        if self.present is not None or earlier.present is not None:
            masks = (each.present for each in (self, earlier))
            one, other = (np.ones(len(own)) if mask is None else mask[0] for mask in masks)
            pairs = np.rint(lag_products(one, other, last))
        result = self.finished(sums, pairs, np.arange(last + 1), self.units[0] * earlier.units[0])
        if self.is_correlation and earlier is self:
            result[0] = 1
        return result

    def finished(self, sums: Floats, pairs: Floats | None, lags: Any, units: Any) -> Floats:
        """Without gaps, the number of pairs plus the lag is n."""
        length = self.values.shape[1]
        divisor = length if pairs is None else np.where(pairs > 0, pairs + lags, np.nan)
        result = np.asarray(sums / divisor * units)
        return result.clip(-1, 1) if self.is_correlation else result


def _matrices(panel: Panel, lags: Sequence[int], kind: str) -> Floats:
    size = panel.form.count
    require_memory(8 * (len(lags) + 4) * size**2, f"the {kind}s", "Use fewer columns or lags")
    series, result = _Standard(panel, kind), np.empty((len(lags), size, size))
    units = np.outer(series.units, series.units)
    for matrix, lag in zip(result, lags, strict=True):
        pairs = None if series.present is None else lagged_sums(series.present.T, lag)
        matrix[:] = series.finished(lagged_sums(series.values.T, lag), pairs, lag, units)
    return result


def _matrix(y: Any, lag: int, kind: str) -> Any:
    panel = as_panel(y, gaps=True)
    lag = whole(lag, "lag", 1 - panel.form.length, panel.form.length - 1)
    matrix = _matrices(panel, [abs(lag)], kind)[0]
    matrix, names = matrix.T if lag < 0 else matrix, panel.form.names
    if panel.form.single:
        return float(matrix[0, 0])
    if names is None:
        return matrix
    import pandas as pd

    return pd.DataFrame(matrix, pd.Index(names), pd.Index(names))


def _last_lag(max_lag: object, length: int) -> int:
    last = usual_lags(length) if max_lag is None else whole(max_lag, "max_lag", 0)
    if last >= length:
        raise InputError(
            f"max_lag must be less than the series' length, {counted(length, 'value')}, got {last}"
        )
    return last


def _require_spread(panel: Panel, variances: Floats) -> None:
    for series in np.flatnonzero(variances == 0)[:1]:
        raise InputError(f"{panel.subject(series)} is constant, so it has no correlations")
