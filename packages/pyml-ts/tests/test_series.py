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


@settings(max_examples=80)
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


MONTHS = pd.date_range("2019", periods=60, freq="MS")
SPELLINGS = ["%Y/%m/%d", "%b %Y", "%b-%y", "%YM%m", "%Y年%m月", "%m/%Y", "%m.%Y", "%b '%y", "%Y%m"]


@pytest.mark.parametrize(
    "index",
    [
        *(MONTHS.strftime(each).rename("when") for each in SPELLINGS),
        MONTHS.strftime("%m/%d/%Y"),
        (MONTHS + pd.offsets.MonthEnd()).strftime("%d.%m.%Y"),
        pd.CategoricalIndex(MONTHS),
        pd.Index((2019 + np.arange(60) / 12).round(3), name="time"),
        pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month], names=["year", "month"]),
        pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month]),
        pd.date_range("2024", periods=60).strftime("%Y%m%d").astype(int).rename("day"),
        pd.date_range("2021-06-07", periods=60, freq="7D").strftime("%G%V").astype(int).rename("w"),
        pd.period_range("1960", periods=60, freq="Q").strftime("%qQ%y"),
        pd.date_range("2024-01-01 20:00", periods=60, freq="15min").strftime("%H:%M"),
        pd.Index([f"{year}/{(year + 1) % 100:02}" for year in range(1960, 2020)]),
    ],
    ids=lambda index: str(index[1]),
)
def test_times_in_any_form_are_ordered_and_keep_their_gaps(index):
    y = pd.Series(np.arange(60.0), index)
    is_kept = ~y.between(50, 54)
    assert_array_equal(evenly_spaced(y[is_kept].iloc[::-1]), y.where(is_kept))


@pytest.mark.parametrize(
    "labels", [["01/02/2024", "02/02/2024"], ["Fall 2020", "Spring 2020"], ["Jan 30", "Jan 31"]]
)
def test_times_that_cannot_be_read_are_refused(labels):
    with pytest.raises(InputError, match="can't be read"):
        evenly_spaced(pd.Series(1, labels))
    assert evenly_spaced(pd.Series([1, 2], ["b", "a"])).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("step", "hours", "days", "periods"),
    [("h", range(9, 17), 7, (8, 56)), ("30min", [8, 9, 10, 13, 14], 5, (10, 50))],
)
def test_closed_hours_are_no_steps(step, hours, days, periods, tmp_path):
    times = pd.date_range("2024-03-11", "2024-04-30", freq=step, tz="Europe/Berlin")
    times = times[times.hour.isin(hours) & (times.day_of_week < days)]
    y = pd.Series(1.0, times[:-70].delete(17))
    assert (evenly_spaced(y).isna().sum(), calendar_periods(y)) == (1, periods)
    save(SeasonalNaive(1).fit(y), tmp_path / "model")
    assert load(tmp_path / "model").forecast(70).index.equals(times[-70:])


def test_fractions_go_on_after_saving(tmp_path):
    y = pd.Series(1.0, pd.Index((2019 + np.arange(24) / 12).round(3), name="time"))
    save(SeasonalNaive().fit(y), tmp_path / "model")
    assert load(tmp_path / "model").forecast(4).index[[0, 3]].tolist() == [2021, 2021.25]


def test_a_time_of_day_that_the_clocks_skip():
    days = pd.date_range("2024-03-20 02:30", periods=20)
    days = days.tz_localize("Europe/Berlin", nonexistent="shift_forward")
    for known in (9, 15):
        assert following(pd.Series(1, days[:known]), 5).equals(days[known:][:5])


def test_a_mistyped_month_is_named():
    dates = pd.DatetimeIndex([*MONTHS[:-1], "2042-12-01"])
    with pytest.raises(InputError, match=r"2042-12-01, but the usual step is 1 month"):
        evenly_spaced(pd.Series(1, dates))


def test_a_column_of_date_objects_is_the_time():
    frame = pd.DataFrame({"day": MONTHS.date, "a": 1})
    assert following(frame)[0] == pd.Timestamp("2024-01-01")
    assert frame.day.dtype == object


def test_equal_lists_could_be_rows_or_series():
    with pytest.raises(InputError, match="series or rows"):
        SeasonalNaive(1).fit([[1, 2, 3], [4, 5, 6]])
