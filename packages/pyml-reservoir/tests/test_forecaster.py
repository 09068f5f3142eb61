import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml_array import InputError, load, save
from pyml_data import Ridge
from pyml_reservoir import Reservoir, ReservoirForecaster

T = np.arange(600)
# A trend with a season, and a variable that stays level.
PAIR = np.column_stack([0.05 * T + np.sin(T / 3), np.cos(T / 7)])
NOISY = PAIR + np.random.default_rng(0).normal(0, 0.05, PAIR.shape)


@pytest.mark.parametrize("horizon", [1, 7, 100])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1e9)])
def test_a_trend_and_a_season_go_on(horizon, scale, offset):
    model = ReservoirForecaster(horizon=horizon, random_state=0).fit(PAIR[:500] * scale + offset)
    assert model.differenced_.tolist() == [True, False]
    assert_allclose((model.forecast(100) - offset) / scale, PAIR[500:], atol=0.01)


def test_the_readout_is_ridge_on_the_activations_and_the_last_value():
    y, options = NOISY[:, 1], {"boot": 50, "feeding": "time_point", "random_state": 0}
    reservoir = Reservoir(30, sections="activations", **options)
    model = ReservoirForecaster(lags=1, reservoir=reservoir).fit(y[:500])
    states = np.vstack([reservoir.fit_transform(y[:500]), reservoir.transform(y[500:])])
    table = np.column_stack([states, y / y[:500].std()])
    ridge = Ridge(model.alpha_.item() * 449).fit(table[50:499], y[51:500])
    assert_allclose(model.predict(y[500:]), ridge.predict(table[500:]), atol=1e-6)


@pytest.mark.parametrize(("horizon", "ahead"), [(1, 1), (5, 3), (5, 5), (1, 4), (3, 8)])
def test_predict_is_a_forecast_from_each_row(horizon, ahead):
    model = ReservoirForecaster(40, horizon=horizon, random_state=0).fit(NOISY[:500])
    predicted = model.predict(NOISY[500:510], ahead)
    expected = [model.update(row[np.newaxis]).forecast(ahead)[-1] for row in NOISY[500:510]]
    assert_allclose(predicted, expected, atol=1e-9)


def test_state_is_carried_only_on_request():
    """Pitfall 18."""
    series = np.sin(np.arange(400) / 5)
    model = ReservoirForecaster(30, random_state=1).fit(series[:200])
    future, whole = model.forecast(5), model.predict(series[200:])
    assert_array_equal(model.predict(series[200:]), whole)
    assert_array_equal(model.forecast(5), future)
    halves = [model.predict(series[start : start + 100], carry=True) for start in (200, 300)]
    assert_allclose(np.concatenate(halves), whole, atol=1e-12)
    assert_allclose(model.forecast(5), np.sin(np.arange(400, 405) / 5), atol=1e-3)


def test_one_variable_informs_another_and_frames_match_by_name():
    lead = np.random.default_rng(0).normal(size=1003)
    frame = pd.DataFrame({"lead": lead[3:], "follow": lead[:-3]})
    model = ReservoirForecaster(random_state=0).fit(frame[:900])
    predicted = model.predict(frame[900:][["follow", "lead"]])
    assert_allclose(predicted.follow.iloc[:-1], frame.follow[901:], atol=1e-4)
    assert predicted.lead.std() < 0.3  # noise is not mistaken for a pattern


@pytest.mark.parametrize("seed", range(8))
def test_long_forecasts_of_noise_stay_in_range(seed):
    rng = np.random.default_rng(seed)
    y = rng.standard_t(3, rng.integers(12, 200))
    future = ReservoirForecaster(difference=False, random_state=seed).fit(y).forecast(300)
    assert abs(future[1:] - y.mean()).max() <= 1.5 * np.ptp(y)


@pytest.mark.parametrize("y", [np.full(30, 0.1), 3.0 * np.arange(30)])
def test_straight_lines(y):
    assert_allclose(ReservoirForecaster().fit(y[:20]).forecast(10), y[20:])


def test_bad_input():
    model = ReservoirForecaster(horizon=10)
    with pytest.raises(InputError, match="needs at least 30"):
        model.fit(PAIR[:29])
    with pytest.raises(InputError, match=r"y contains NaN .* row 40"):
        model.fit(np.where(T == 40, np.nan, T))
    with pytest.raises(InputError, match="y has 1 variable, but it must have 2"):
        model.fit(PAIR).predict(T)
    with pytest.raises(InputError, match="such as 'Fall 1900', which can't be read"):
        model.fit(pd.Series(T[:60], [f"Fall {1900 + t}" for t in T[:60]]))
    with pytest.raises(InputError, match="GiB"):
        model.forecast(10**13)


def test_forecasts_follow_an_update_out_of_the_training_range():
    y = np.sin(T / 3) * np.where(T < 300, 1, 4)
    model = ReservoirForecaster(random_state=0).fit(y[:300]).update(y[300:580])
    assert_allclose(model.forecast(20), y[580:], atol=0.4)


def test_an_update_to_a_new_level_asks_for_a_refit():
    y = np.sin(T / 3) + 10 * (T >= 300)
    with pytest.warns(UserWarning, match="Fit it again"):
        ReservoirForecaster(random_state=0).fit(y[:300]).update(y[300:])


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2001-01-31", periods=70, freq="ME", name="month"),
        pd.DatetimeIndex(pd.bdate_range("2024-01-01", periods=70).tolist()),
        pd.date_range("2024-01-28", periods=70, freq="D", tz="Europe/Berlin"),
        pd.date_range("2024-03-28 12:00", periods=70, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-01-01T00:00+05:30", periods=70, freq="15min"),
        pd.period_range("2000", periods=70, freq="Q"),
        pd.Index(np.arange(1700, 2050, 5), name="year"),
        pd.date_range("2020-01-15", periods=70, freq=pd.DateOffset(months=1)),
        pd.bdate_range("2024-01-01", periods=70, freq="C", holidays=["2024-02-19", "2024-03-29"]),
        pd.to_timedelta(np.arange(70), "s"),
        pd.Index(np.arange(70) / 4, name="seconds"),
    ],
)
def test_times_go_on_whatever_the_order_of_the_rows(times, tmp_path):
    y = pd.Series(NOISY[:70, 0], times, name="sales")
    save(ReservoirForecaster(random_state=0).fit(y.iloc[:60].iloc[::-1]), tmp_path / "model")
    model, plain = load(tmp_path / "model"), ReservoirForecaster(random_state=0).fit(NOISY[:60, 0])
    future = model.forecast_interval(10).mean
    assert (future.name, future.index.name) == ("sales", times.name)
    assert future.index.tolist() == times[60:].tolist()
    assert_array_equal(future, plain.forecast(10))
    assert model.predict(y.iloc[60:65], ahead=2).index.tolist() == times[62:67].tolist()
    assert model.update(y.iloc[60:65]).forecast(1).index[0] == times[65]
    with pytest.raises(InputError, match="must go on from where the series stands"):
        model.update(y.iloc[66:])
    with pytest.raises(InputError, match=r"y has a row for .* not one of the stream's next times"):
        model.update(y.iloc[64:])
    with pytest.raises(InputError, match=r"a date with no row.* Fill the gaps"):
        model.fit(y.drop(times[30]))


@pytest.mark.parametrize(
    "times",
    [
        pd.to_timedelta(np.arange(60), "s"),
        pd.Index(np.arange(60) / 4, name="seconds"),
        pd.MultiIndex.from_product([["shop"], pd.date_range("2024-01-01", periods=60)]),
    ],
)
def test_other_times_order_the_rows_too(times):
    newest_first = pd.Series(NOISY[:60, 0], times).iloc[::-1]
    model = ReservoirForecaster(random_state=0)
    assert_array_equal(model.fit(newest_first).forecast(3), model.fit(NOISY[:60, 0]).forecast(3))


def test_stacked_series_are_not_taken_for_one():
    index = pd.MultiIndex.from_product([["a", "b"], pd.date_range("2024-01-01", periods=30)])
    with pytest.raises(InputError, match="several rows for 2024-01-01"):
        ReservoirForecaster().fit(pd.Series(NOISY[:60, 0], index))


# pandas 2.2 can't make dates in a zone of today's dateutil.
BERLIN = "dateutil/" * (pd.__version__ >= "3") + "Europe/Berlin"


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (pd.date_range("2020", periods=61, freq="MS").shift(14, "D"), "2025-02-15"),
        (pd.date_range("2020", periods=61, freq="MS").strftime("%b %Y"), "2025-02"),
        (
            pd.date_range("2024-02", periods=61, tz=BERLIN),
            "2024-04-02 00:00:00+02",
        ),
    ],
)
def test_dates_are_read_as_by_the_other_forecasters(times, following):
    y = pd.Series(NOISY[:61, 0], times)
    model = ReservoirForecaster(20).fit(y.iloc[:60]).update(y.iloc[60:])
    assert str(model.forecast(1).index[0]).startswith(following)


def test_later_gaps_are_refused_by_a_model_without_times():
    y = pd.Series(NOISY[60:70, 0], pd.date_range("2024", periods=10))
    model = ReservoirForecaster(20).fit(NOISY[:60, 0])
    assert_array_equal(model.predict(y.iloc[:1]), model.predict(NOISY[60:61, 0]))
    with pytest.raises(InputError, match="2024-01-04"):
        model.update(y.drop(y.index[3]))


@pytest.mark.parametrize("names", [["a", "b"], [1, 0]])
def test_later_tables_may_hold_more_columns(names):
    frame = pd.DataFrame(NOISY[:70], pd.date_range("2024", periods=70), names)
    model = ReservoirForecaster(20).fit(dict(frame[:60].items()))
    later = frame[60:].iloc[:, ::-1].assign(note="text")
    assert_array_equal(model.predict(later), model.predict(NOISY[60:70]))


def test_arrays_need_no_pandas():
    code = """
import sys, numpy, pyml_reservoir
assert "pyml_ts" not in sys.modules
y = numpy.sin(numpy.arange(60.0))
pyml_reservoir.ReservoirForecaster(20).fit(y).update(y).forecast_interval(1)
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_of_dates_is_the_time(library):
    days = pd.date_range("2024-01-01", periods=61)
    frame = library.DataFrame({"a": NOISY[:60, 0], "day": [*days.date[:60]], "b": NOISY[:60, 1]})
    future = ReservoirForecaster().fit(frame[:55][::-1]).update(frame[55:][::-1]).forecast(1)
    assert (list(future), future.index[0]) == (["a", "b"], days[60])


@pytest.mark.parametrize("horizon", [1, 4])
@pytest.mark.parametrize("is_walk", [False, True])
def test_standard_errors_are_those_of_the_process(horizon, is_walk):
    noise = np.random.default_rng(0).normal(0, 3, 1500)
    model = ReservoirForecaster(20, horizon=horizon, random_state=0)
    band = model.fit(noise.cumsum() if is_walk else noise).forecast_interval(9, 0.9)
    assert_allclose(band.std_error, 3 * np.sqrt(1 + is_walk * np.arange(9)), rtol=0.2)
    assert_allclose(band.upper - band.lower, 2 * 1.6449 * band.std_error, rtol=1e-4)
    assert_array_equal(band.mean, model.forecast(9))


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
@pytest.mark.parametrize("spelling", [lambda day: day, lambda day: int(f"{day:%Y%m%d}")])
def test_one_row_is_one_step_in_any_form(names, spelling):
    days = pd.date_range("2024", periods=62, name="day").map(spelling)
    frame = pd.DataFrame(NOISY[:62, : len(names)], days, names)
    model = ReservoirForecaster(20).fit(frame[:60])
    expected, rows = model.predict(NOISY[60:61, : len(names)]), frame[60:].reset_index()
    for row in frame[60:61], frame.iloc[60], rows[:1], rows.iloc[0], rows.iloc[0].to_dict():
        assert model.predict(row).equals(expected)
    with pytest.raises(InputError, match="no row for 2024-03-01"):
        model.update(rows.iloc[1])
