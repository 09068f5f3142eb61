"""Indexes that are read by a shortcut, or from fractions and text."""

import numpy as np
import pandas as pd
import pytest

from pyml_array import InputError
from pyml_ts import PeriodicDetector, SeasonalNaive, ccf, difference


@pytest.mark.parametrize("step", ["D", "h", "7min", "MS", "ME", "30D", "B"])
@pytest.mark.parametrize("dropped", [[], [1], [20]])
def test_a_series_is_read_like_a_frame(step, dropped):
    dates = pd.date_range("2024-01-01", periods=50, freq=step).delete(dropped)
    y = pd.Series(np.arange(len(dates)), pd.DatetimeIndex(dates.to_numpy()), name="v")
    one, other = (SeasonalNaive(1).fit(each).form_ for each in (y, y.to_frame()))
    assert (one.timeline, one.length) == (other.timeline, 50)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index((1990 + np.arange(40) / 12).round(2)),
        pd.date_range("2024", periods=40).strftime("%m/%d/%Y"),
        pd.date_range("2024", periods=40).strftime("%d.%m.%Y"),
        pd.date_range("2024", periods=40, freq="MS").strftime("%b %Y"),
    ],
)
def test_fractions_and_text_are_not_closed_up(index):
    y = pd.Series(np.arange(40), index)
    assert difference(y).tolist() == [1] * 39
    assert difference(y.drop(index[20])).isna().sum() == 2


def test_a_stream_goes_on_in_rounded_fractions():
    y = pd.Series(np.sin(np.arange(90)), pd.Index((1990 + np.arange(90) / 12).round(3), name="t"))
    assert len(PeriodicDetector(12).fit(y.iloc[:80]).update_all(y.iloc[82:])) == 10


def test_named_numbers_must_agree():
    y = pd.Series(np.sin(np.arange(100)), pd.RangeIndex(1900, 2000, name="year"))
    assert ccf(y, y.reset_index(drop=True), 0) == pytest.approx([1])
    with pytest.raises(InputError, match="must run from 1900"):
        ccf(y, y.set_axis(y.index + 10))


DAYS = pd.date_range("2024", periods=30)


@pytest.mark.parametrize("days", [DAYS, DAYS.date, DAYS.astype(str), DAYS.to_period()])
def test_a_level_of_dates_is_the_time_in_any_spelling(days):
    index = pd.MultiIndex.from_product([["a", "b"], pd.Index(days)])
    y = pd.Series(np.arange(60), index)
    assert difference(y.iloc[:30].iloc[::-1]).tolist() == [1] * 29
    with pytest.raises(InputError, match="several rows for 2024-01-01"):
        difference(y)
