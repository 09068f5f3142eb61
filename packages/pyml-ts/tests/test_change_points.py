import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.datasets import nile

from pyml_array import InputError
from pyml_ts import change_points

T = np.arange(600)
ORDINARY = {
    "white noise": lambda rng: rng.normal(size=600),
    "heavy tails": lambda rng: rng.standard_t(3, 600),
    "correlated noise": lambda rng: lfilter([1], [1, -0.7], rng.normal(size=600)),
    "random walk": lambda rng: rng.normal(size=600).cumsum(),
    "trend and season": lambda rng: T / 3 + 5 * np.sin(T / 4) + rng.normal(size=600),
    "rare events": lambda rng: rng.poisson(0.1, 600),
    "outlier": lambda rng: rng.normal(size=600) + 50 * (T == 300),
}


def test_the_nile_fell_in_1899():
    flow = nile.load().data.set_index("year")["volume"]
    [change] = change_points(flow)
    assert (change.time, change.column, change.kind) == (1899, "volume", "level")
    assert change.before - change.after == pytest.approx(250, abs=100)


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_series_seldom_have_any(name):
    found = [change_points(ORDINARY[name](np.random.default_rng(seed))) for seed in range(50)]
    assert sum(map(bool, found)) <= 3


@pytest.mark.parametrize("y", [[0.1] * 50, [0] * 10, 0.1 * T, T**2, np.sin(T / 9), T % 2])
def test_exact_curves_have_none(y):
    assert change_points(y) == []


@settings(max_examples=30)
@given(
    st.integers(10, 590),
    st.sampled_from([(1, 0), (-1e-9, 0), (1, 1e9), (1e200, 0)]),
    st.integers(0, 2),
)
def test_a_step_is_dated(row, units, slope):
    y = np.random.default_rng(row).normal(size=600) + 15 * (row <= T) + slope * T / 4
    assert [change.row for change in change_points(y * units[0] + units[1])] == [row]


@pytest.mark.parametrize("wild", [1e9, 1e30])
def test_a_wild_value_hides_nothing(wild):
    y = np.random.default_rng(0).normal(size=600) + 4 * (T >= 400)
    y[100] = wild
    assert [change.row for change in change_points(y)] == [400]


def test_columns_gaps_and_spread():
    noise = np.random.default_rng(0).normal(size=(2, 600))
    columns = {"a": noise[0] + 8 * ((T >= 100) & (T < 130)), "b": noise[1] * (1 + 5 * (T >= 400))}
    frame = pd.DataFrame(columns, pd.date_range("2024-01-01", periods=600))
    frame.iloc[50:60] = np.nan
    up, down, wider = change_points(frame[::-1])
    assert (up.row, down.row, down.time, down.column) == (100, 130, frame.index[130], "a")
    assert (wider.column, wider.kind, wider.row) == ("b", "spread", pytest.approx(400, abs=5))
    assert (wider.before, wider.after) == pytest.approx((1, 6), rel=0.25)


def test_a_season_is_removed():
    y = 20 * (T % 120 < 50) + np.random.default_rng(0).normal(size=600) + 8 * (T >= 310)
    assert [change.row for change in change_points(y, period=120)] == [310]
    with pytest.raises(InputError, match="too short"):
        change_points(y, period=300)


def noises(count=20, length=1000):
    return np.random.default_rng(0).normal(size=(count, length))


def rows_of(y, **options):
    return [change.row for change in change_points(y, **options)]


@pytest.mark.parametrize(("stop", "level", "idle"), [(400, 50, 0.01), (200, 50, 0.03), (500, 0, 0)])
def test_a_quiet_stretch_leaves_the_loud_one_alone(stop, level, idle):
    found = [rows_of(np.where(np.arange(1000) < stop, level + z, idle * z)) for z in noises()]
    assert all(any(abs(row - stop) < 3 for row in rows) for rows in found)
    assert sum(map(len, found)) <= 22


@pytest.mark.parametrize("name", [*ORDINARY, "line", "meter", "late rise"])
@pytest.mark.parametrize("gap", [3, 24, 150])
def test_an_outage_is_no_change(name, gap):
    kinds = ORDINARY | {
        "line": lambda rng: T + rng.normal(size=600),
        "meter": lambda rng: rng.uniform(5, 15, 600).cumsum().round(),
        "late rise": lambda rng: np.maximum(T - 300, 0) / 4 + rng.normal(size=600),
    }
    hours, alarms = pd.date_range("2024-03-01", periods=600, freq="h"), 0
    for seed in range(20):
        y = pd.Series(kinds[name](np.random.default_rng(seed)), hours)
        holed = y.drop(hours[380 : 380 + gap])
        times = [change.time for change in change_points(holed)]
        assert times == [change.time for change in change_points(holed.reindex(hours))]
        alarms += any(time >= hours[350] for time in times)
    assert alarms <= 2


@pytest.mark.parametrize("gap", [3, 24, 150])
@pytest.mark.parametrize("slope", [0, 0.01])
def test_a_step_during_an_outage_is_found(gap, slope):
    y = noises(length=600) + 8 * (T > 300) + slope * T
    y[:, 300 : 300 + gap] = np.nan
    assert sum(rows_of(each) == [300 + gap] for each in y) >= 19


def test_uneven_times_are_not_closed_up():
    seconds = np.random.default_rng(0).uniform(50, 70, 600).cumsum() + 3000 * (T >= 300)
    y = pd.Series(seconds / 60 + noises(1, 600)[0], pd.to_datetime(seconds, unit="s"))
    assert rows_of(y) == rows_of(y.set_axis(seconds)) == []


def test_rows_count_what_was_given():
    y = pd.Series(noises(1, 600)[0] + 8 * (T >= 300), pd.date_range("2024", periods=600))
    assert rows_of(y.drop(y.index[:50:5]), period=7) == rows_of(y.drop(y.index[:50:5])) == [290]


@pytest.mark.parametrize("levels", [[0, 10, 0], [1, 5, 9], [0, 9, 4, 12, 0]])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_few_clean_steps_do_not_hide_each_other(levels, noise):
    y = np.repeat(levels, 10) + noise * noises(1, 10 * len(levels))[0]
    found = change_points(y)
    assert [change.row for change in found] == list(range(10, len(y), 10))
    assert [change.after for change in found] == pytest.approx(levels[1:], abs=0.5)


def test_held_readings_count_once():
    readings = noises(1, 200)[0]
    assert rows_of(np.repeat(readings, 10)) == []
    assert rows_of(np.repeat(readings + 8 * (np.arange(200) >= 120), 10)) == [1200]


def test_levels_leave_out_the_slope():
    [change] = change_points(T + 0.3 * noises(1, 600)[0] - 10 * (T >= 300))
    assert (change.before, change.after) == pytest.approx((300, 290), abs=0.6)
