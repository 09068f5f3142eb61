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


@settings(max_examples=30, deadline=None, derandomize=True)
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
