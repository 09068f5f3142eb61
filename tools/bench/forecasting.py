"""Holt-Winters and state-space fits, against statsmodels and statsforecast.

Every contender fits the same model from its own defaults, and forecasts a season. Quality is the
mean squared one-step error, or statsmodels' log-likelihood per value at the variances found.
statsforecast's state-space model is statsmodels' own behind a wrapper. A peer's fit uses one
thread, so pyml is held to one as well.

`python -m bench.forecasting` prints back-tests on the real series instead.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import ROOT, Comparison, Job
from pyml_array import set_threads

Floats = NDArray[np.float64]
# A fit returns a row for each series: its one-step predictions, or for state space its variances.
Fit = Callable[[Floats, int, str], Any]
PLAIN = {"single": "ANN", "double": "AAN"}  # smoothing without a season, by its name in ETS
REAL = {  # the column and the period
    "UKgas": ("UKgas", 4),
    "bls-food": ("food labor", 12),
    "msi-access": ("hits", 24),
    "traffic-balance": ("IF1", 12),
    "sunspot": ("wolf sunspot number", 1),
    "tokyo-temperature": ("temperature", 1),
    "exchange": ("EUR/USD", 1),
}


def series(length: int, period: int, count: int) -> Floats:
    """A drifting random walk, a sine and unit noise, in each column."""
    rng, t = np.random.default_rng(0), np.arange(length)[:, np.newaxis]
    walk = rng.normal(0, 0.2, (length, count)).cumsum(axis=0)
    signal = 100 + 0.01 * t + walk + 5 * np.sin(2 * np.pi * t / period)
    return np.asarray(rng.normal(signal))


def real(name: str) -> Floats:
    import pandas as pd

    table = pd.read_csv(ROOT.parent / "shared" / "data" / "clml" / f"{name}.csv")
    return table[[REAL[name][0]]].to_numpy(np.float64)


def with_pyml(table: Floats, period: int, form: str) -> Any:
    from pyml_ts import HoltWinters, SeasonalModel

    model: Any = SeasonalModel(period) if form == "state space" else HoltWinters(period, form)
    if form in PLAIN:
        model = HoltWinters(1, trend=form == "double")
    model.fit(table).forecast(period)
    if form != "state space":
        return model.fitted_.T
    parts = "noise", "level", "trend", "seasonal"
    return np.column_stack([getattr(model, f"{part}_variance_") for part in parts])


def with_statsmodels(table: Floats, period: int, form: str) -> Any:
    from statsmodels.tsa.holtwinters import ExponentialSmoothing
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    fitted = []
    for y in table.T:
        if form == "state space":
            result = UnobservedComponents(y, "local linear trend", seasonal=period).fit(disp=False)
        elif form in PLAIN:
            result = ExponentialSmoothing(y, "add" if form == "double" else None).fit()
        else:
            result = ExponentialSmoothing(y, "add", seasonal=form, seasonal_periods=period).fit()
        result.forecast(period)
        fitted.append(result.params if form == "state space" else result.fittedvalues)
    return fitted


def with_statsforecast(table: Floats, period: int, form: str) -> Any:
    from statsforecast.models import UCM, AutoETS

    fitted = []
    for y in np.ascontiguousarray(table.T):
        if form == "state space":
            model = UCM("local linear trend", seasonal=period).fit(y)
        elif form in PLAIN:
            model = AutoETS(1, PLAIN[form], damped=False).fit(y)
        else:
            model = AutoETS(period, "AAA" if form == "additive" else "MAM", damped=False).fit(y)
        model.predict(period)
        found = model.model_
        fitted.append(found["results"].params if form == "state space" else found["fitted"])
    return fitted


def job(fit: Fit, load: Callable[[], Floats], period: int, form: str) -> Job:
    set_threads(1)
    table = load()

    def quality(fitted: Any) -> float:
        from statsmodels.tsa.statespace.structural import UnobservedComponents

        if form != "state space":
            return float(np.mean((table.T - fitted) ** 2))
        models = (UnobservedComponents(y, "lltrend", seasonal=period) for y in table.T)
        return float(sum(m.loglike(v) for m, v in zip(models, fitted, strict=True)) / table.size)

    warm_up = partial(fit, table[: max(6 * period, 24), :1], period, form)
    return Job(partial(fit, table, period, form), quality, warm_up)


def comparison(
    title: str, load: Callable[[], Floats], period: int, form: str, rounds: int
) -> Comparison:
    fits = {"pyml": with_pyml, "statsforecast": with_statsforecast, "statsmodels": with_statsmodels}
    if form == "state space" and "series" in title:
        del fits["statsmodels"]  # it is the same code
    return Comparison(
        f"{form if form == 'state space' else f'{form} Holt-Winters'}, {title}, period {period}",
        "log-likelihood" if form == "state space" else "MSE",
        {name: partial(job, fit, load, period, form) for name, fit in fits.items()},
        rounds=rounds,
        own_packages={"statsforecast": "statsforecast"},
    )


def comparisons() -> Iterator[Comparison]:
    for name, form in (
        ("UKgas", "multiplicative"),
        ("bls-food", "additive"),
        ("bls-food", "state space"),
    ):
        yield comparison(name, partial(real, name), REAL[name][1], form, 2)
    for form, length, period, count in [
        ("additive", 5000, 24, 1),
        ("additive", 30_000, 7, 1),
        ("additive", 100, 12, 200),
        ("single", 100, 1, 1),
        ("single", 20_000, 1, 1),
        ("double", 20_000, 1, 1),
        ("state space", 2000, 12, 1),
        ("state space", 300, 52, 1),
        ("state space", 60, 4, 200),
    ]:
        title = f"{length:,} values" if count == 1 else f"{count:,} series of {length}"
        yield comparison(title, partial(series, length, period, count), period, form, 1)


def print_backtests() -> None:
    from pyml_ts import (
        AutoRegression,
        HoltWinters,
        SeasonalModel,
        SeasonalNaive,
        TrendModel,
        backtest,
    )

    print("| series | model | MAE, 1 / 4 / 12 steps on | coverage |\n| --- | --- | --- | --- |")
    for name, (_, period) in REAL.items():
        y, form = real(name)[:, 0], "multiplicative" if name == "UKgas" else "additive"
        filtered = SeasonalModel(period) if period > 1 else TrendModel()
        for model in SeasonalNaive(period), HoltWinters(period, form), filtered, AutoRegression():
            test = backtest(model, y, 12, origins=len(y) // 2 - 12)
            errors = " / ".join(f"{test.mae[step]:.3g}" for step in (0, 3, 11))
            shares = " / ".join(f"{test.coverage[step]:.0%}" for step in (0, 3, 11))
            print(f"| {name} | `{model}` | {errors} | {shares} |")


if __name__ == "__main__":
    print_backtests()
