"""pyml-ts beside statsmodels, ruptures, and the lines of NumPy or pandas that a user would write.

Holt-Winters and the seasonal model are in `forecasting`. Autoregression, ChangeFinder, the
correlations of single series, moving averages and the periodogram are in `detectors`.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

import pyml_ts as ts
from bench.calls import at_two_sizes
from bench.harness import Comparison

_MEAN = "mean", lambda result, *_: float(np.nanmean(np.asarray(result, float)))
_LENGTH = "rows", lambda result, *_: len(result)
_STEP_EVERY = 1000


def _seasonal(length: int) -> tuple[Any]:
    rng, t = np.random.default_rng(0), np.arange(length)
    walk = rng.normal(0, 0.02, length).cumsum()
    return (100 + walk + 5 * np.sin(2 * np.pi * t / 24) + rng.normal(size=length),)


def _dated(length: int) -> tuple[Any]:
    """As read from a file, the dates have no `freq`."""
    hours = pd.date_range("2000", periods=length, freq="h").to_numpy()
    return (pd.Series(_seasonal(length)[0], hours),)


def _with_gaps(length: int) -> tuple[Any]:
    return (_dated(length)[0][np.arange(length) % 50 != 7],)


def _columns(length: int) -> tuple[Any]:
    rng = np.random.default_rng(0)
    return (20 + rng.normal(size=(length, 3)) @ rng.normal(size=(3, 8)) + rng.random((length, 8)),)


def _steps(length: int) -> tuple[Any]:
    return (
        3 * (np.arange(length) // _STEP_EVERY % 2) + np.random.default_rng(0).normal(size=length),
    )


def _series() -> Iterator[Comparison]:
    def stamped(y: Any) -> Any:
        cycles, positions = np.divmod(np.arange(len(y)), 12)
        return pd.Series(y, pd.MultiIndex.from_arrays([cycles + 1, positions + 1]))

    def lagged(table: Any) -> Any:
        standard = (table - table.mean(axis=0)) / table.std(axis=0)
        return standard[1:].T @ standard[:-1] / len(table)

    def by_blocks(y: Any) -> Any:
        blocks = y[: len(y) // 15 * 15].reshape(-1, 15)
        blocks = blocks - blocks.mean(axis=1, keepdims=True)
        late, early = blocks[:, 1:], blocks[:, :-1]
        return np.abs(2 * (late * early).sum(axis=1) / (late**2 + early**2).sum(axis=1))

    # The row of `difference` serves `ratio`, and that of `log_transform` serves `logit`.
    yield from at_two_sizes(
        "difference, {:,} dated values",
        20_000,
        _dated,
        {"pyml": ts.difference, "pandas": lambda y: y.diff().dropna()},
        _MEAN,
    )
    yield from at_two_sizes(
        "log_transform, {:,} dated values",
        20_000,
        _dated,
        {"pyml": ts.log_transform, "NumPy": np.log},
        _MEAN,
    )
    # It also serves `calendar_periods`.
    yield from at_two_sizes(
        "evenly_spaced, {:,} hours with gaps",
        20_000,
        _with_gaps,
        {"pyml": ts.evenly_spaced, "pandas, told the step": lambda y: y.asfreq("h")},
        _LENGTH,
    )
    yield from at_two_sizes(
        "time_range, {:,} dated values",
        20_000,
        _dated,
        {
            "pyml": partial(ts.time_range, start="2000-03-01"),
            "pandas": lambda y: y.sort_index().loc["2000-03-01":].copy(),
        },
        _LENGTH,
    )
    yield from at_two_sizes(
        "time_series, {:,} values",
        20_000,
        _seasonal,
        {"pyml": partial(ts.time_series, frequency=12), "pandas": stamped},
        _LENGTH,
    )
    # It also serves `lagged_covariance`, and `acf` of a table.
    yield from at_two_sizes(
        "lagged_correlation, {:,} rows of 8",
        20_000,
        _columns,
        {"pyml": partial(ts.lagged_correlation, lag=1), "NumPy": lagged},
        _MEAN,
    )
    yield from at_two_sizes(
        "parcor_filter, {:,} values",
        20_000,
        _seasonal,
        {"pyml": partial(ts.parcor_filter, steps=0), "NumPy": by_blocks},
        _MEAN,
    )
    yield from at_two_sizes(
        "find_period, {:,} values", 2000, _seasonal, {"pyml": ts.find_period}, ("period", _MEAN[1])
    )


def _forecasters() -> Iterator[Comparison]:
    from statsmodels.tsa.holtwinters import ExponentialSmoothing
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    def naive(y: Any) -> Any:
        error = np.sqrt(np.mean((y[24:] - y[:-24]) ** 2) * (1 + np.arange(48) // 24))
        return np.resize(y[-24:], 48) + 1.959964 * error

    def rolling(y: Any) -> Any:
        fits = (
            ExponentialSmoothing(y[:cut], "add", seasonal="add", seasonal_periods=24).fit()
            for cut in range(len(y) - 6, len(y) - 3)
        )
        return np.abs([fit.forecast(4) for fit in fits] - sliding_window_view(y[-6:], 4))

    yield from at_two_sizes(
        "SeasonalNaive with an interval, {:,} values",
        20_000,
        _seasonal,
        {"pyml": lambda y: ts.SeasonalNaive(24).fit(y).forecast_interval(48).upper, "NumPy": naive},
        _MEAN,
    )
    yield from at_two_sizes(
        "TrendModel, {:,} values",
        500,
        lambda length: (np.random.default_rng(1).normal(size=length).cumsum() + _steps(length)[0],),
        {
            "pyml": lambda y: ts.TrendModel().fit(y).forecast(12),
            "statsmodels": lambda y: UnobservedComponents(y, "llevel").fit(disp=False).forecast(12),
        },
        _MEAN,
    )
    yield from at_two_sizes(
        "backtest of Holt-Winters from 3 origins, {:,} values",
        120,
        _seasonal,
        {
            "pyml": lambda y: ts.backtest(ts.HoltWinters(24), y, 4, origins=3).mae,
            "statsmodels": rolling,
        },
        ("MAE", _MEAN[1]),
    )


def _detectors() -> Iterator[Comparison]:
    def segmented(y: Any) -> Any:
        ruptures = import_module("ruptures")
        return ruptures.KernelCPD("linear", min_size=5).fit(y).predict(pen=3 * np.log(len(y)))[:-1]

    detectors = ts.PeriodicDetector(24), ts.DirectionDetector(), ts.SNNDetector(), ts.EECDetector()
    for detector in detectors:
        title = f"{type(detector).__name__}, {{:,}} rows of 8"
        yield from at_two_sizes(title, 2000, _columns, {"pyml": detector.detect}, _MEAN)
    yield from at_two_sizes(
        f"change_points, {{:,}} values with a step every {_STEP_EVERY:,}",
        5000,
        _steps,
        {"pyml": ts.change_points, "ruptures": segmented},
        ("found", _LENGTH[1]),
    )


def comparisons() -> Iterator[Comparison]:
    yield from _series()
    yield from _forecasters()
    yield from _detectors()
