"""Dates, stamps and many series, as they pass through a forecaster."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pyml_array import InputError, load, save
from pyml_ts import SeasonalNaive, calendar_periods, evenly_spaced, time_range, time_series

STEPS = ["D", "3D", "B", "W-MON", "2W-FRI", "MS", "ME", "BME", "QS", "QE", "YS", "h", "15min"]
STEPS += ["SMS", "WOM-2TUE"]
OTHER_STEPS = [pd.DateOffset(months=1), pd.offsets.CustomBusinessDay(weekmask="1111110")]


def following(y, steps=3):
    return SeasonalNaive(1).fit(y).forecast(steps).index


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(STEPS + OTHER_STEPS),
    st.dates(dt.date(1990, 1, 1), dt.date(2030, 1, 1)).filter(lambda day: day.day < 29),
    st.sampled_from([None, "America/New_York"]),
    st.sets(st.integers(2, 38), max_size=4),
    st.randoms(use_true_random=False),
)
def test_missing_dates_become_gaps_in_any_order(step, start, zone, dropped, random):
    dates = pd.date_range(start, periods=43, freq=step, tz=zone)
    rows = [row for row in range(40) if row not in dropped]
    random.shuffle(rows)
    y = pd.Series(np.array(rows, float), pd.DatetimeIndex(dates[rows].tolist()))
    assert_array_equal(evenly_spaced(y), [np.nan if row in dropped else row for row in range(40)])
    assert following(y).tolist() == dates[40:].tolist()


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-03-01", periods=43, freq="D", tz="Europe/Paris", name="day"),
        pd.date_range("2020-01-15", periods=43, freq=OTHER_STEPS[0]),
        pd.bdate_range("2020-01-01", periods=43, freq="C", holidays=["2020-02-27"]),
        pd.period_range("2020Q2", periods=43, freq="Q"),
        pd.timedelta_range("1s", periods=43, freq="250ms"),
        pd.Index(range(1900, 2115, 5), name="year"),
        time_series(range(43), 12, (1960, 7)).index,
    ],
)
def test_times_go_on_also_after_saving(index, tmp_path):
    model = SeasonalNaive(1).fit(pd.Series(range(40), index[:40], name="sales"))
    save(model, tmp_path / "model")
    for each in (model, load(tmp_path / "model")):
        assert each.forecast(3).index.equals(index[40:])
        assert each.forecast(3).index.names == index.names
        assert each.forecast(3).name == "sales"


def test_a_day_late_in_the_month_survives_february():
    dates = pd.to_datetime(["2020-11-30", "2020-12-30", "2021-01-30"])
    assert following(pd.Series([1, 2, 3], dates)).day.tolist() == [28, 30, 30]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_dates_is_the_time(frame):
    days = [dt.datetime(2024, 1, day) for day in (5, 1, 2, 3)]
    forecast = SeasonalNaive(1).fit(frame({"day": days, "a": [5, 1, 2, 3]})).forecast(1)
    assert forecast.to_dict() == {"a": {pd.Timestamp("2024-01-06"): 5}}


def test_dates_left_as_text_still_count():
    y = pd.Series([1, 2, 4], ["2024-01-01", "2024-01-02", "2024-01-04"])
    assert_array_equal(evenly_spaced(y), [1, 2, np.nan, 4])


def test_row_numbers_left_by_sorting_do_not_reorder():
    assert SeasonalNaive(1).fit(pd.Series([1, 2, 3], [2, 0, 1])).forecast(1).item() == 3


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (pd.to_datetime(["2024-01-01 00:00", "2024-01-01 01:00", "2024-01-01 02:07"]), "irregular"),
        (pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-02"]), "rows for 2024-01-02"),
        (pd.to_datetime(["2024-01-01", None, "2024-01-02"]), "no time in row 1"),
        ([0, 1, 3], "skips from 1 to 3"),
    ],
)
def test_uneven_times_are_never_closed_up(index, message):
    with pytest.raises(InputError, match=message):
        following(pd.Series([1, 2, 3], index))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([], "empty"),
        (3.0, "shape"),
        (np.ones((2, 2, 2)), "shape"),
        ([1, np.inf, 2], "infinity at row 1"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "column 'b'"),
        ({"a": [1, 2, 3], "b": [None, None]}, "column 'b' of y is too short"),
    ],
)
def test_bad_series_are_named(y, message):
    with pytest.raises(InputError, match=message):
        SeasonalNaive(1).fit(y)


def test_many_series_end_together_or_are_matched_by_date():
    model = SeasonalNaive(1)
    assert_array_equal(model.fit([[1, 2, 3], [7, 8]]).forecast(1), [[3, 8]])
    assert_array_equal(model.fit([np.array([1, 2]), np.array([7, 8])]).forecast(1), [[2, 8]])
    days = pd.date_range("2024-01-01", periods=4)
    model.fit({"a": pd.Series([0, 1, 2, 3], days), "b": pd.Series([0, 1], days[:2])})
    assert_array_equal(model.forecast_interval(1).std_error, [[1, np.sqrt(3)]])


@pytest.mark.parametrize(
    ("step", "periods"), [("h", (24, 168)), ("B", (5,)), ("W", (52,)), ("ME", (12,)), ("YS", ())]
)
def test_dates_suggest_periods(step, periods):
    assert calendar_periods(pd.Series(1, pd.date_range("2020", periods=9, freq=step))) == periods


def test_stamps_of_the_manual(shared_data):
    table = pd.read_csv(shared_data / "clml" / "msi-access.csv")
    hits = time_series(table, 24, (18, 3), label=0)
    assert (list(hits), len(hits), hits.index[-1][:2]) == (["hits"], 168, (25, 2))
    assert hits.index[0] == (18, 3, "12/May/2008 03:00-03:59")
    assert len(time_series(table, 24, (18, 3), (18, 24), columns=[1])) == 22
    assert time_series(table, 3, exclude=["date/time"]).index[-1] == (56, 3)
    day = time_range(hits, (18, 3), (18, 24))
    assert (len(day), calendar_periods(day), following(day)[0]) == (22, (24,), (19, 1))


def test_ranges_include_both_ends():
    y = pd.Series(range(5), pd.date_range("2024-01-01", periods=5))
    assert time_range(y, "2024-01-02", "2024-01-04").tolist() == [1, 2, 3]
    assert time_range(y.to_numpy(), 1, 3).tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="no rows"):
        time_range(y, "2025")
    with pytest.raises(InputError, match="position of start"):
        time_series(y, 4, (1, 5))
