"""Series statistics, autoregression and ChangeFinder against statsmodels and others."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import Comparison, Job

Floats = NDArray[np.float64]
LAGS = 30
_LEVEL_LENGTH = 1000


def _simulated(length: int, count: int = 1) -> Floats:
    from scipy.signal import lfilter

    noise = np.random.default_rng(0).normal(size=(count, length))
    return np.asarray(lfilter([1], [1, -0.6, 0.3, -0.2], noise))


def autoregression(peer: str, method: str, length: int, count: int, step: str = "") -> Job:
    import pandas as pd

    series = _simulated(length, count)
    each: Any = series
    if step:  # as read from a file, the dates have no `freq`
        each = [pd.Series(series[0], pd.date_range("2000", periods=length, freq=step).to_numpy())]
    order = min(LAGS, length // 20)

    def one_step_error(coef: Any) -> float:
        errors = np.convolve(series[0], np.append(1, -np.atleast_2d(coef)[0]), "valid")
        return float(errors.var())

    if peer == "pyml":
        from pyml_ts import AutoRegression

        y = each[0] if count == 1 else series.T
        return Job(lambda: AutoRegression(order, method).fit(y).coef_, one_step_error)
    from statsmodels.regression.linear_model import burg, yule_walker

    fit = burg if method == "burg" else partial(yule_walker, method="mle")
    return Job(lambda: [fit(y, order)[0] for y in each], one_step_error)


def statistic(peer: str, name: str, length: int) -> Job:
    import pandas as pd
    import polars as pl
    from scipy import signal
    from statsmodels.tsa import stattools

    import pyml_ts as ts

    x, y = _simulated(length, 2)
    calls: dict[tuple[str, str], Callable[[], Any]] = {
        ("acf", "pyml"): lambda: ts.acf(y, LAGS),
        ("acf", "statsmodels"): lambda: stattools.acf(y, nlags=LAGS),
        ("pacf", "pyml"): lambda: ts.pacf(y, LAGS),
        ("pacf", "statsmodels"): lambda: stattools.pacf(y, LAGS, "ywm"),
        ("ccf", "pyml"): lambda: ts.ccf(x, y, LAGS)[LAGS:],
        ("ccf", "statsmodels"): lambda: stattools.ccf(x, y, adjusted=False, nlags=LAGS + 1),
        ("moving average", "pyml"): lambda: ts.moving_average(y, 12),
        ("moving average", "pandas"): lambda: pd.Series(y).rolling(25, 1, center=True).mean(),
        ("moving average", "polars"): lambda: pl.Series(y).rolling_mean(
            25, min_samples=1, center=True
        ),
        ("periodogram", "pyml"): lambda: ts.periodogram(y).power,
        ("periodogram", "SciPy"): lambda: signal.periodogram(y, fs=2)[1],
    }
    return Job(calls[name, peer], lambda result: float(np.asarray(result)[1]))


def changes(peer: str, levels: int, order: int, singly: bool) -> Job:
    rng = np.random.default_rng(0)
    y = np.repeat(rng.normal(0, 5, levels), _LEVEL_LENGTH) + rng.normal(size=levels * _LEVEL_LENGTH)

    def shifts_found(scores: Any) -> float:
        """How many shifts reach the top 2% of the scores within 30 steps."""
        high = np.asarray(scores) >= np.nanquantile(scores, 0.98)
        return float(high.reshape(levels, -1)[1:, :30].any(axis=1).sum())

    def theirs(values: Floats) -> list[float]:
        import changefinder

        np.random.seed(0)  # noqa: NPY002 - it draws its start from there
        finder = changefinder.ChangeFinder(r=0.02, order=order, smooth=7)
        return [finder.update(value) for value in values.tolist()]

    def ours(values: Floats) -> Any:
        from pyml_ts import ChangeFinder

        finder = ChangeFinder(order, discount=0.02, outlier_window=7, score_window=4)
        if not singly:
            return finder.detect(values)
        finder.fit(values[:50])
        return [np.nan] * 50 + [finder.update(value) for value in values[50:].tolist()]

    score = ours if peer == "pyml" else theirs
    return Job(partial(score, y), shifts_found, partial(score, y[:200]))


def comparisons() -> Iterator[Comparison]:
    def each(peers: tuple[str, ...], job: Callable[..., Job], *settings: Any) -> dict[str, Any]:
        return {peer: partial(job, peer, *settings) for peer in ("pyml", *peers)}

    for method in ("burg", "yule-walker"):
        for length, count in ((200, 1), (5000, 1), (500_000, 1), (200, 1000)):
            contenders = each(("statsmodels",), autoregression, method, length, count)
            title = f"autoregression by {method}, {count:,} x {length:,} points"
            yield Comparison(title, "error variance", contenders, rounds=2)
        for length, step, unit in ((144, "MS", "months"), (200_000, "h", "hours")):
            contenders = each(("statsmodels",), autoregression, method, length, 1, step)
            title = f"autoregression by {method}, {length:,} dated {unit}"
            yield Comparison(title, "error variance", contenders, rounds=2)
    statistics = dict.fromkeys(("acf", "pacf", "ccf"), ("statsmodels",))
    others = {"moving average": ("pandas", "polars"), "periodogram": ("SciPy",)}
    for name, peers in {**statistics, **others}.items():
        for length in (1000, 1_000_000):
            contenders = each(peers, statistic, name, length)
            yield Comparison(f"{name}, {length:,} points", "second value", contenders, rounds=2)
    for levels, order, singly in ((5, 2, False), (20, 2, False), (100, 4, False), (20, 2, True)):
        title = f"ChangeFinder, order {order}, {levels * _LEVEL_LENGTH:,} points"
        contenders = each(("changefinder",), changes, levels, order, singly)
        yield Comparison(title + ", one by one" * singly, "shifts found", contenders, rounds=2)
