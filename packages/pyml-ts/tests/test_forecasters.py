"""What every forecaster must do, with back-tests, periods and plots."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from pyml_array import InputError, NotFittedError, load, save, set_threads
from pyml_ts import (
    AutoRegression,
    HoltWinters,
    SeasonalModel,
    SeasonalNaive,
    TrendModel,
    backtest,
    find_period,
    plot_decomposition,
    plot_forecast,
    time_series,
)

MODELS = [HoltWinters(12), HoltWinters(12, "multiplicative"), SeasonalModel(12), SeasonalNaive(12)]


@pytest.fixture(params=[*MODELS, TrendModel(2)], ids=repr)
def model(request):
    return clone(request.param)


def simulated(length, count=1, period=12, seed=0):
    rng, t = np.random.default_rng(seed), np.arange(length)[:, np.newaxis]
    walk, noise = rng.normal(0, 0.2, (length, count)).cumsum(0), rng.normal(size=(length, count))
    return np.squeeze(100 + 0.01 * t + walk + 5 * np.sin(2 * np.pi * t / period) + noise)


def smoothed(rng, length, count, multiplies):
    """Draw from Holt-Winters' own model, with errors of 1% if the season multiplies."""
    level, slope, rows = np.full(count, 100.0), np.full(count, 0.5), []
    wave = np.outer(np.sin(np.arange(12) * np.pi / 6), np.ones(count))
    season, part = (1 + 0.3 * wave, np.divide) if multiplies else (5 * wave, np.subtract)
    for t in range(length):
        base, term, shock = level + slope, season[t % 12], rng.normal(size=count)
        rows.append(base * term * (1 + 0.01 * shock) if multiplies else base + term + shock)
        level = base + 0.3 * (part(rows[-1], term) - base)
        slope = slope + 0.02 * (level - base)
        term += 0.2 * (part(rows[-1], level) - term)
    return np.array(rows)


@pytest.mark.parametrize("length", [120, 300])
@pytest.mark.parametrize(
    ("forecaster", "draw"),
    [
        (MODELS[0], lambda rng, shape: smoothed(rng, *shape, False)),
        (MODELS[1], lambda rng, shape: smoothed(rng, *shape, True)),
        (MODELS[2], lambda rng, shape: simulated(*shape, seed=5)),
        (SeasonalNaive(1), lambda rng, shape: rng.normal(size=shape).cumsum(0)),
        (
            TrendModel(),
            lambda rng, shape: rng.normal(size=shape).cumsum(0) + rng.normal(size=shape),
        ),
    ],
)
def test_intervals_cover_95_percent(forecaster, draw, length):
    y = draw(np.random.default_rng(7), (length + 12, 600))
    assert 0.93 <= backtest(forecaster, y, 12, origins=1).coverage.mean() <= 0.97


def test_many_series_are_fitted_as_each_alone_on_any_threads(model):
    table = pd.DataFrame(simulated(80, 40), pd.period_range("2000", periods=80, freq="M"))
    table.iloc[:17, 1] = table.iloc[40:43, 2] = table.iloc[-1, 3] = np.nan
    before = table.copy()
    together = model.fit(table).forecast_interval(5)
    assert together.mean.index[0] == pd.Period("2006-09")
    assert table.equals(before)
    set_threads(1)
    try:
        assert_array_equal(model.fit(table).forecast_interval(5), together)
    finally:
        set_threads(None)
    for column, start in enumerate([0, 17, 0, 0]):
        alone = model.fit(table[column].to_numpy()[start:]).forecast_interval(5)
        assert_allclose(alone, np.array(together)[..., column], rtol=1e-3)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_matter(model, scale, shift):
    y, shift = simulated(100), shift * (getattr(model, "seasonal", "") != "multiplicative")
    plain, moved = (model.fit(each).forecast_interval(6) for each in (y, y * scale + shift))
    assert_allclose((moved.mean - shift) / scale, plain.mean, atol=5e-3)
    assert_allclose(moved.std_error / scale, plain.std_error, rtol=5e-3)


def test_a_constant_stays_constant(model):
    assert_allclose(model.fit([0.1] * 30).forecast_interval(3)[:3], 0.1, rtol=1e-12)


@pytest.mark.parametrize("forecaster", MODELS[:3])
def test_two_periods_are_needed_and_enough(forecaster):
    fitted = clone(forecaster).fit(simulated(24))
    before = fitted.forecast(3)
    with pytest.raises(InputError, match=r"too short: it has 23 values.*24"):
        fitted.fit(simulated(23))
    assert_array_equal(fitted.forecast(3), before)


def test_saving_and_pickling(model, tmp_path):
    expected = model.fit(pd.DataFrame(simulated(60, 2), columns=["a", "b"])).forecast_interval(4)
    save(model, tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert all(map(pd.DataFrame.equals, copy.forecast_interval(4), expected))
    name = "state_" if hasattr(model, "state_") else "season_"
    setattr(model, name, getattr(model, name)[:, 1:])
    save(model, tmp_path / "model")
    with pytest.raises(InputError, match="shape"):
        load(tmp_path / "model")


@pytest.mark.parametrize("forecaster", [*MODELS[:3], AutoRegression(2)])
def test_a_model_file_holds_no_row_for_each_value(forecaster, tmp_path):
    fitted = clone(forecaster).fit(simulated(3000))
    save(fitted, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 8 * 3000 / 2
    with pytest.raises(NotFittedError, match="model file"):
        _ = load(tmp_path / "model").fitted_
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).fitted_, fitted.fitted_)


@pytest.mark.parametrize(
    ("name", "value"),
    [("steps_behind_", -1), ("steps_behind_", 0.5), ("std_", -1.0), ("level_", "x")],
)
def test_a_loaded_state_is_checked(name, value, tmp_path):
    fitted = HoltWinters(12).fit(simulated(40))
    setattr(fitted, name, value)
    save(fitted, tmp_path / "model")
    with pytest.raises(InputError, match=name):
        load(tmp_path / "model")


def test_bad_requests(model):
    with pytest.raises(NotFittedError):
        model.forecast(1)
    model.fit(simulated(40))
    for steps, level, message in (0, 0.9, "steps"), (3, 95, "level"), (10**13, 0.9, "memory"):
        with pytest.raises(InputError, match=message):
            model.forecast_interval(steps, level)


def test_results_line_up_with_a_sorted_frame():
    y = pd.Series(simulated(40), np.random.default_rng(0).permutation(40))
    assert TrendModel().fit(y).trend_.index.equals(y.index)


def test_a_long_fit_hears_ctrl_c(assert_stops_on_ctrl_c):
    TrendModel().fit(simulated(30))
    forecaster, y = SeasonalModel(1200), simulated(5000)
    assert_stops_on_ctrl_c(lambda: forecaster.fit(y))  # the whole fit takes minutes
    assert not hasattr(forecaster, "form_")


def test_a_back_test_sees_only_the_past():
    y = np.arange(20.0) ** 2
    y[18] = np.nan
    test = backtest(SeasonalNaive(1), y, 2, origins=3, stride=4)
    assert_array_equal(test.origins, [10, 14, 18])
    assert_array_equal(test.forecast, [[81, 81], [169, 169], [289, 289]])
    assert_allclose(test.table().mae, [(19 + 27) / 2, (40 + 56 + 72) / 3])
    assert_allclose(test.rmse[0], np.sqrt((19**2 + 27**2) / 2))
    assert_allclose(test.coverage, [1, 0])
    with pytest.raises(InputError, match="none to learn from"):
        backtest(SeasonalNaive(1), y, 2, origins=19)
    with pytest.raises(InputError, match="first 10 rows, y is too short"):
        backtest(HoltWinters(12), y, 2, origins=3, stride=4)


def test_a_back_test_takes_regressors_and_foreign_models():
    class Mean:
        def fit(self, y):
            self.mean = y.mean()

        def forecast(self, steps):
            return [self.mean] * steps

    x = np.random.default_rng(0).normal(size=40)
    assert backtest(TrendModel(), 5 + 3 * x, 2, X=x).mae.max() < 1e-6
    test = backtest(Mean(), x, origins=1)
    assert_allclose([test.forecast[0, 0], test.coverage[0]], [x[:-1].mean(), np.nan])


@pytest.mark.parametrize(("length", "period"), [(36, 12), (90, 7), (300, 52), (1500, 365)])
def test_the_period_is_found(length, period):
    y = simulated(length, period=period)
    y[[5, 20]] = np.nan
    assert find_period(y) == period


def test_noise_and_trends_have_no_period():
    noises = np.random.default_rng(0).normal(size=(10, 150))
    assert {find_period(y) for y in (*noises, *noises.cumsum(1), [3] * 20, [1, 2])} == {1}


def test_plots_show_the_results():
    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    y = time_series(pd.DataFrame(simulated(48, 2), columns=["a", "$b_$"]), 12, 2000)
    fitted = SeasonalModel().fit(y)
    ax = plot_forecast(fitted, y, 6, series="$b_$")
    band = fitted.forecast_interval(6)
    assert_allclose(ax.lines[1].get_xydata().T, [2004 + np.arange(6) / 12, band.mean["$b_$"]])
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == band.upper["$b_$"].max()
    ax.figure.canvas.draw()
    axes = plot_decomposition(fitted, series=0)
    assert [each.get_ylabel() for each in axes] == ["observed", "trend", "seasonal", "residual"]
    assert_allclose(axes[1].lines[0].get_ydata(), fitted.trend_.a)
    with pytest.raises(InputError, match="series="):
        plot_decomposition(fitted)
    plt.close("all")


def test_plots_match_series_by_name_and_show_lone_values():
    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    y = pd.DataFrame(simulated(48, 2), pd.to_timedelta(range(48), "h"), ["a", "b"])
    y.iloc[1::2, 0] = np.nan
    fitted = TrendModel().fit(y)
    ax = plot_forecast(fitted, y[["b", "a"]], 6, series=0)
    assert_array_equal(ax.lines[0].get_xydata().T, [range(48), y.a])
    assert (ax.get_xlabel(), sum(ax.lines[0].get_markevery())) == ("hours", 24)
    ax.figure.canvas.draw()
    with pytest.raises(InputError, match="whole series"):
        plot_forecast(fitted, y.to_numpy()[-12:], 6, series=0)
    plt.close("all")


def test_a_backtest_starts_where_the_model_can_be_fitted():
    y = simulated(36)
    assert backtest(HoltWinters(12), y).origins.tolist() == list(range(24, 36))
    for wrong, options, message in [
        (HoltWinters(12), {"origins": 13}, "origins="),
        (HoltWinters(18), {}, "too short"),
        (HoltWinters(12), {"X": y}, "no regressors"),
        (HoltWinters, {}, "class"),
        (None, {}, "NoneType"),
    ]:
        with pytest.raises(InputError, match=message):
            backtest(wrong, y, **options)
